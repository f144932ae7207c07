//! Weighing and adding up the measurements of one context, without changing what a compiler makes of them.
//!
//! LLVM's `getAllocType` calls a context cold by two means: its total lifetime and its total density, each divided by
//! `AllocCount`. That count has only 32 bits, which a fleet soon fills, and a weight can make it a fraction. So wherever
//! the count has to be rounded or cut, the totals that are divided by it are scaled in the same proportion.

use super::mem_info::{
    ACCESS_DENSITY, ALLOC_COUNT, ALLOC_CPU, ALLOC_TIMESTAMP, DEALLOC_CPU, DEALLOC_TIMESTAMP, FieldRule,
    LIFETIME_DENSITY, LIFETIME_OVERLAPS, MIGRATIONS, MemInfo, MemInfoField, SAME_ALLOC_CPU, SAME_DEALLOC_CPU,
    TOTAL_LIFETIME, fields_with, for_each_field,
};
use crate::diagnostic::{Warning, WarningKind};
use crate::profile::{Unrounded, Weight};

/// The fields that are added up. The first of them is [`ALLOC_COUNT`].
const TOTALS: [MemInfoField; 6] = fields_with(FieldRule::Total);
const MINIMA: [MemInfoField; 5] = fields_with(FieldRule::Minimum);
const MAXIMA: [MemInfoField; 6] = fields_with(FieldRule::Maximum);
const EVENTS: [MemInfoField; 4] = fields_with(FieldRule::Events);
const FIRST: [MemInfoField; 2] = fields_with(FieldRule::First);
const LAST: [MemInfoField; 4] = fields_with(FieldRule::Last);

/// The totals that mean something only once they are divided by the count.
const AVERAGED: [MemInfoField; 3] = [TOTAL_LIFETIME, ACCESS_DENSITY, LIFETIME_DENSITY];

/// A sum that does not depend on the order in which it is added up.
#[derive(Clone)]
pub(super) struct MemInfoSum {
    /// The fields that are not among the totals.
    others: MemInfo,
    totals: [Unrounded; TOTALS.len()],
}

/// Counts the sites that have a total which is too large for its field.
#[derive(Clone, Copy, Default)]
pub(super) struct SiteOverflows(u64);

#[inline(always)]
fn weighted(value: u64, weight: Weight) -> Unrounded {
    if weight == Weight::ONE { Unrounded::new(value, 0) } else { weight.scale(value) }
}

fn to_float(value: Unrounded) -> f64 {
    value.whole() as f64 + value.fraction() as f64 / 2f64.powi(64)
}

impl MemInfoSum {
    #[inline]
    pub fn new(info: &MemInfo, weight: Weight) -> Self {
        let mut sum = Self { others: *info, totals: Default::default() };
        for_each_field!(place, field in TOTALS, { sum.totals[place] = weighted(info.get(field), weight) });
        for_each_field!(_, field in EVENTS, { sum.others.set(field, weighted(info.get(field), weight).round()) });
        sum
    }

    /// Sets the allocation count, which may be too large for its field.
    pub fn set_count(&mut self, count: u64) {
        self.totals[0] = Unrounded::new(count, 0);
    }

    /// Adds to all the fields but those that belong to the first or the last input.
    #[inline]
    pub fn add(&mut self, info: &MemInfo, weight: Weight) {
        let Self { others, totals } = self;
        for_each_field!(place, field in TOTALS, {
            totals[place] = totals[place].saturating_add(weighted(info.get(field), weight));
        });
        for_each_field!(_, field in MINIMA, { others.set(field, others.get(field).min(info.get(field))) });
        for_each_field!(_, field in MAXIMA, { others.set(field, others.get(field).max(info.get(field))) });
        for_each_field!(_, field in EVENTS, {
            others.set(field, others.get(field).saturating_add(weighted(info.get(field), weight).round()));
        });
    }

    /// Takes the fields that belong to the first input from `info`.
    #[inline]
    pub fn set_first(&mut self, info: &MemInfo) {
        for_each_field!(_, field in FIRST, { self.others.set(field, info.get(field)) });
    }

    /// Takes the fields that belong to the last input from `info`.
    #[inline]
    pub fn set_last(&mut self, info: &MemInfo) {
        for_each_field!(_, field in LAST, { self.others.set(field, info.get(field)) });
    }

    /// The sum as a file can hold it.
    pub fn rounded(&self, overflows: &mut SiteOverflows) -> MemInfo {
        let true_count = self.totals[0];
        let count = true_count.round().min(ALLOC_COUNT.max());
        let is_count_exact = true_count == Unrounded::new(count, 0);
        let mut info = self.others;
        for_each_field!(place, field in TOTALS, {
            let total = self.totals[place];
            if is_count_exact || !AVERAGED.contains(&field) {
                info.set(field, total.round());
            } else {
                let mean = to_float(total) / to_float(true_count);
                info.set(field, (mean * count as f64).round() as u64);
            }
        });
        if true_count.round() > count || self.totals.iter().any(|total| total.is_saturated()) {
            overflows.0 += 1;
        }
        info
    }
}

/// Adds what a later dump of the same process says of a context, as the runtime's `MemInfoBlock::Merge` does.
///
/// Only within one process can timestamps and CPUs be compared, so only here do they count as events.
pub(super) fn add_later_dump(older: &mut MemInfo, newer: &MemInfo, overflows: &mut SiteOverflows) {
    let mut sum = MemInfoSum::new(older, Weight::ONE);
    sum.add(newer, Weight::ONE);
    sum.set_last(newer);
    let mut merged = sum.rounded(overflows);
    for (field, has_happened) in [
        (MIGRATIONS, false),
        (LIFETIME_OVERLAPS, newer.get(ALLOC_TIMESTAMP) < older.get(DEALLOC_TIMESTAMP)),
        (SAME_ALLOC_CPU, newer.get(ALLOC_CPU) == older.get(ALLOC_CPU)),
        (SAME_DEALLOC_CPU, newer.get(DEALLOC_CPU) == older.get(DEALLOC_CPU)),
    ] {
        merged.set(field, older.get(field) + u64::from(has_happened));
    }
    *older = merged;
}

impl SiteOverflows {
    pub fn warning(self) -> Option<Warning> {
        let finding = "Counter overflow: a total of an allocation site stays at the largest value of its field; \
                       where that is AllocCount, the mean lifetime and density are kept";
        (self.0 != 0).then(|| Warning::new(WarningKind::Overflow, finding).repeated(self.0))
    }
}
