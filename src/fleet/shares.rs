//! How much of the total each operand and the largest inputs gave, in memory that does not grow with the inputs.

use std::cmp::Reverse;
use std::ops::AddAssign;

use hashbrown::HashSet;

use crate::profile::Weight;

const MOST_OPERANDS: usize = 1000;
const MOST_INPUTS: usize = 10;

/// Weighted totals are integers in this unit, so that their sum does not depend on how the threads grouped them.
const UNITS_PER_COUNT: f64 = (1u64 << 32) as f64;

/// What some inputs gave to a merge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contribution {
    total: u128,
    weighted_units: u128,
}

impl Contribution {
    pub(super) fn new(total: u128, weight: Weight) -> Self {
        Self { total, weighted_units: (total as f64 * weight.to_f64() * UNITS_PER_COUNT).ceil() as u128 }
    }

    /// Their total as it was read.
    pub fn total(self) -> u128 {
        self.total
    }

    /// Their total after normalising and weights, before it is rounded.
    pub fn weighted(self) -> f64 {
        self.weighted_units as f64 / UNITS_PER_COUNT
    }
}

impl AddAssign for Contribution {
    fn add_assign(&mut self, other: Self) {
        self.total = self.total.saturating_add(other.total);
        self.weighted_units = self.weighted_units.saturating_add(other.weighted_units);
    }
}

/// What one of the caller's paths gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperandShare {
    /// Its place among the paths, from 0.
    pub position: usize,
    /// What all its profiles gave.
    pub gave: Contribution,
}

/// What one file, or one member of an archive, gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputShare {
    /// Its path, or `archive:member`.
    pub name: String,
    /// What it gave.
    pub gave: Contribution,
    order: u64,
}

/// Where the total of a merge came from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Shares {
    /// What all the inputs gave.
    pub all: Contribution,
    /// The paths that had a sound input, in their order. Of more than 1,000, it has those that gave most.
    pub operands: Vec<OperandShare>,
    /// The 10 inputs with the largest totals as they were read, largest first.
    pub largest_inputs: Vec<InputShare>,
}

impl Shares {
    /// The part of the weighted total that `some` is, from 0 to 1.
    pub fn share_of(&self, some: Contribution) -> f64 {
        if self.all.weighted_units == 0 { 0.0 } else { some.weighted() / self.all.weighted() }
    }

    pub(super) fn add(&mut self, position: usize, order: u64, name: &str, gave: Contribution) {
        self.add_operand(OperandShare { position, gave });
        self.add_input(order, name, gave);
    }

    /// Counts more inputs. The last operand may go on in later ones, and so may those that are `unfinished`.
    pub(super) fn append(&mut self, later: Self, unfinished: &HashSet<usize>) {
        for operand in later.operands {
            self.add_operand(operand);
        }
        for input in later.largest_inputs {
            self.add_input(input.order, &input.name, input.gave);
        }
        if self.operands.len() > 2 * (MOST_OPERANDS + unfinished.len()) {
            let last = self.operands.pop();
            self.keep_largest_operands(unfinished);
            self.operands.extend(last);
        }
    }

    /// Leaves one entry for each of the largest operands and for each `unfinished` one, in their order.
    pub(super) fn keep_largest_operands(&mut self, unfinished: &HashSet<usize>) {
        self.operands.sort_by_key(|operand| operand.position);
        self.operands.dedup_by(|later, first| {
            let is_same = later.position == first.position;
            if is_same {
                first.gave += later.gave;
            }
            is_same
        });
        if self.operands.len() > MOST_OPERANDS {
            let rank = |operand: &OperandShare| (Reverse(operand.gave.weighted_units), operand.position);
            let mut ranks: Vec<_> = self.operands.iter().map(rank).collect();
            let first_dropped = *ranks.select_nth_unstable(MOST_OPERANDS).1;
            self.operands.retain(|operand| rank(operand) < first_dropped || unfinished.contains(&operand.position));
        }
    }

    fn add_operand(&mut self, operand: OperandShare) {
        self.all += operand.gave;
        match self.operands.last_mut() {
            Some(last) if last.position == operand.position => last.gave += operand.gave,
            _ => self.operands.push(operand),
        }
    }

    fn add_input(&mut self, order: u64, name: &str, gave: Contribution) {
        let ranks_higher = |other: &InputShare| (other.gave.total, Reverse(other.order)) > (gave.total, Reverse(order));
        let place = self.largest_inputs.partition_point(ranks_higher);
        if place < MOST_INPUTS && gave.total > 0 {
            self.largest_inputs.truncate(MOST_INPUTS - 1);
            self.largest_inputs.insert(place, InputShare { name: name.to_owned(), gave, order });
        }
    }
}
