//! The sums of counts that came with a fractional weight, until the end of the merge rounds them.

use std::ops::Range;

use super::marker::MAX_COUNT;
use super::values::Values;
use crate::codec::vector::Word;
use crate::profile::{Unrounded, Weight};

/// The sums of the inputs with fractional weights, for a record or for the whole counter section of a program. Inputs
/// with whole weights are summed separately.
#[derive(Clone, Debug, Default)]
pub(super) struct UnroundedSums {
    pub counters: Vec<Unrounded>,
    pub values: Values<Unrounded>,
}

impl UnroundedSums {
    pub fn add_scaled(&mut self, counters: &[Word], values: &Values, weight: Weight) {
        const BLOCK: usize = 8;
        self.counters.resize(counters.len(), Unrounded::default());
        // Most code does not run in most inputs.
        let blocks = self.counters.chunks_mut(BLOCK).zip(counters.chunks(BLOCK));
        for (sums, counts) in blocks.filter(|(_, counts)| counts.iter().fold(0, |bits, count| bits | count.get()) != 0)
        {
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.saturating_add(weight.scale(count.get())));
        }
        self.values.merge(&values.map(|count| weight.scale(count)), 1);
    }

    pub fn add(&mut self, other: &Self) {
        self.counters.resize(other.counters.len(), Unrounded::default());
        self.counters.iter_mut().zip(&other.counters).for_each(|(sum, &count)| *sum = sum.saturating_add(count));
        self.values.merge(&other.values, 1);
    }

    /// The share of one function in the sums of a program.
    pub fn of_function(&self, function: usize, counters: Range<usize>) -> Self {
        Self { counters: self.counters[counters].to_vec(), values: self.values.of_function(function) }
    }

    /// Adds these to the sums of whole weights and rounds each. Returns whether one saturated.
    pub fn round_into(mut self, counters: &mut [Word], values: &mut Values) -> bool {
        let mut overflowed = false;
        for (count, unrounded) in counters.iter_mut().zip(self.counters) {
            let sum = unrounded.saturating_add(Unrounded::new(count.get(), 0)).round();
            overflowed |= sum > MAX_COUNT;
            count.set(sum.min(MAX_COUNT));
        }
        self.values.merge(&values.map(|count| Unrounded::new(count, 0)), 1);
        self.values.flatten();
        overflowed |= self.values.entries().iter().any(|entry| entry.count.is_saturated());
        *values = self.values.map(Unrounded::round);
        overflowed
    }
}
