//! One function's counters from the profile, and the counts that they give its mapping.

use crate::codec::vector::Word;
use crate::coverage::findings::Rules;
use crate::coverage::instance::Executions;
use crate::coverage::mapping::{Counter, Mapping, TestVectors};
use crate::diagnostic::Result;
use crate::instr::RecordRef;

#[derive(Clone)]
pub(in crate::coverage) struct ProfileRecord {
    /// The hash of the function's structure.
    pub hash: u64,
    pub counters: Vec<Word>,
    pub bitmap: Vec<u8>,
}

impl ProfileRecord {
    pub(super) fn of(record: &RecordRef<'_>) -> Self {
        Self { hash: record.hash, counters: record.counters.to_vec(), bitmap: record.bitmap().to_vec() }
    }

    /// The one of `records` that has this hash. They must be in order of their hashes.
    pub fn with_hash(records: &[Self], hash: u64) -> Option<&Self> {
        records.get(records.partition_point(|record| record.hash < hash)).filter(|record| record.hash == hash)
    }

    pub(super) fn any_has_run(counters: &[Word], bitmap: &[u8]) -> bool {
        counters.iter().any(|counter| counter.get() != 0) || bitmap.iter().any(|&byte| byte != 0)
    }

    pub fn has_run(&self) -> bool {
        Self::any_has_run(&self.counters, &self.bitmap)
    }

    /// Adds another run of the function. One with another number of counters is of other code, and is left out.
    pub(super) fn add(&mut self, other: &Self) {
        if self.counters.len() == other.counters.len() {
            for (sum, count) in self.counters.iter_mut().zip(&other.counters) {
                *sum = sum.get().saturating_add(count.get()).into();
            }
            for (bits, more) in self.bitmap.iter_mut().zip(&other.bitmap) {
                *bits |= more;
            }
        }
    }

    /// Whether the record has all the counters that `mapping` refers to.
    pub fn fits(&self, mapping: &Mapping) -> bool {
        self.counters.len() >= mapping.counters_needed()
    }

    /// What ran of `mapping`, if anything did.
    pub fn executions(&self, mapping: &Mapping, rules: Rules) -> Result<Option<Box<Executions>>> {
        if !self.has_run() {
            return Ok(None);
        }
        let mut counts = mapping.evaluate(&self.counters);
        let inexact_slots = match rules {
            Rules::Exact => replace_negative_counts(mapping, &mut counts),
            Rules::Llvm => Vec::new(),
        };
        let vectors = mapping.decisions.iter().map(|decision| TestVectors::new(decision, &self.bitmap));
        let vectors = vectors.collect::<Result<_>>()?;
        Ok(Some(Box::new(Executions { counts, inexact_slots: inexact_slots.into(), vectors })))
    }
}

/// Replaces each count below zero by a lower bound, and returns the slots of those.
///
/// The bound is 1 for a region in which something else is known to have run, and otherwise 0.
fn replace_negative_counts(mapping: &Mapping, counts: &mut [u64]) -> Vec<u32> {
    let mut negative_slots = Vec::new();
    for ((slot, counter), count) in (0..).zip(mapping.slot_counters()).zip(&mut *counts) {
        if matches!(counter, Counter::Expression(_)) && count.cast_signed() < 0 {
            negative_slots.push(slot);
            *count = 0;
        }
    }
    if negative_slots.is_empty() {
        return negative_slots;
    }
    let regions =
        mapping.regions.iter().zip(&*counts).filter(|(region, count)| region.kind.holds_code() && **count > 0);
    let mut known_to_run: Vec<_> = regions.map(|(region, _)| (region.file_id, region.span.start)).collect();
    for (index, branch) in mapping.branches.iter().enumerate() {
        if counts[mapping.slot_of_branch(index)] > 0 {
            known_to_run.push((branch.file_id, branch.span.start));
        }
    }
    known_to_run.sort_unstable();
    for &slot in &negative_slots {
        let Some(region) = mapping.regions.get(slot as usize) else { break };
        let next = known_to_run.partition_point(|&place| place < (region.file_id, region.span.start));
        if known_to_run.get(next).is_some_and(|&place| place < (region.file_id, region.span.end)) {
            counts[slot as usize] = 1;
        }
    }
    negative_slots
}
