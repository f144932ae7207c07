//! A decoded mapping, and working out its counts from the counters of a profile.

use std::ops::Range;

use super::decision::Decision;
use super::expression::Expressions;
use super::region::{Branch, Counter, Region};
use crate::codec::vector::Word;

/// The regions, branches and decisions of a function. Regions and branches are each in order of file id.
///
/// Each count of the function has a *slot*: first one for each region, then two for each branch.
pub(in crate::coverage) struct Mapping {
    pub regions: Box<[Region]>,
    pub branches: Box<[Branch]>,
    pub decisions: Box<[Decision]>,
    /// The file id of the function's own text: the first that no region expands. It is nearly always 0.
    pub main_id: Option<u32>,
    pub(super) expressions: Expressions,
}

impl Mapping {
    /// The indices of the regions that lie in a file id.
    pub fn regions_in(&self, file_id: u32) -> Range<usize> {
        let first_from = |id: u32| self.regions.partition_point(|region| region.file_id < id);
        first_from(file_id)..first_from(file_id + 1)
    }

    /// The indices of the branches that lie in a file id.
    pub fn branches_in(&self, file_id: u32) -> Range<usize> {
        let first_from = |id: u32| self.branches.partition_point(|branch| branch.file_id < id);
        first_from(file_id)..first_from(file_id + 1)
    }

    /// The slot of a branch's true side. That of its false side is the next.
    pub fn slot_of_branch(&self, index: usize) -> usize {
        self.regions.len() + 2 * index
    }

    /// The counter of each slot.
    pub fn slot_counters(&self) -> impl Iterator<Item = Counter> {
        let sides = self.branches.iter().flat_map(|branch| branch.counters.true_then_false());
        self.regions.iter().map(|region| region.counter).chain(sides)
    }

    /// The two counters that `counter` adds, if it is a sum.
    pub fn summands(&self, counter: Counter) -> Option<[Counter; 2]> {
        self.expressions.summands(counter)
    }

    /// How many counters a profile's record must have.
    pub fn counters_needed(&self) -> usize {
        self.expressions.counters_needed()
    }

    /// Whether the mapping is one region that never runs, as Clang writes for a function that is not used.
    pub fn is_lone_zero(&self) -> bool {
        matches!(&*self.regions, [region] if region.counter == Counter::Zero) && self.branches.is_empty()
    }

    /// The count of each slot. A difference below zero wraps around, as in LLVM.
    pub fn evaluate(&self, counters: &[Word]) -> Box<[u64]> {
        let values = self.expressions.evaluate(counters);
        let mut counts = Vec::with_capacity(self.slot_of_branch(self.branches.len()));
        counts.extend(self.slot_counters().map(|counter| values.of(counter)));
        counts.into()
    }
}
