//! What the samples say about one program, by address.

use std::hash::Hash;

use hashbrown::HashMap;

use crate::binary::sampled::CodeOffset;
use crate::profile::{Unrounded, Weight};

/// The source of a branch that comes from outside the program.
pub(super) const EXTERNAL: CodeOffset = CodeOffset::MAX;

/// Counts by place in a program. Their number follows the size of the program, however many samples there are.
#[derive(Default)]
pub(super) struct AddressCounts<Count> {
    /// The first and the last instruction of code that ran without a taken branch.
    pub ranges: HashMap<OffsetPair, Count>,
    /// The source and the target of branches to the entry of a function. No other branch shows in a profile.
    pub calls: HashMap<OffsetPair, Count>,
    /// The instructions that were interrupted, in recordings without branch records.
    pub addresses: HashMap<CodeOffset, Count>,
}

/// Two offsets in one word, which is hashed in one step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct OffsetPair(u64);

impl OffsetPair {
    #[inline]
    pub fn new(from: CodeOffset, to: CodeOffset) -> Self {
        Self(u64::from(from) << 32 | u64::from(to))
    }

    pub fn from(self) -> CodeOffset {
        (self.0 >> 32) as CodeOffset
    }

    pub fn to(self) -> CodeOffset {
        self.0 as CodeOffset
    }
}

impl<Count: Default> AddressCounts<Count> {
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.calls.is_empty() && self.addresses.is_empty()
    }

    pub fn held_bytes(&self) -> usize {
        self.ranges.allocation_size() + self.calls.allocation_size() + self.addresses.allocation_size()
    }

    /// Adds each count of `other` to the one of the same place, by calling `add` with both.
    pub fn add_all(&mut self, other: &AddressCounts<u64>, add: impl Fn(&mut Count, u64)) {
        fn add_table<Key: Copy + Eq + Hash, Count: Default>(
            sums: &mut HashMap<Key, Count>,
            counts: &HashMap<Key, u64>,
            add: impl Fn(&mut Count, u64),
        ) {
            for (&key, &count) in counts {
                add(sums.entry(key).or_default(), count);
            }
        }
        add_table(&mut self.ranges, &other.ranges, &add);
        add_table(&mut self.calls, &other.calls, &add);
        add_table(&mut self.addresses, &other.addresses, &add);
    }
}

impl AddressCounts<Unrounded> {
    pub fn add_weighted(&mut self, other: &AddressCounts<u64>, weight: Weight) {
        self.add_all(other, |sum, count| *sum = sum.saturating_add(weight.scale(count)));
    }
}

/// Adds to a count, which stays at its ceiling once it is there.
#[inline]
pub(super) fn increase(count: &mut u64, amount: u64) {
    *count = count.saturating_add(amount);
}
