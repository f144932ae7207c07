//! An instrumentation or heap profile that has been checked, and the part of it that must be committed in input order.

use crate::instr::read::contents::Contents;
use crate::instr::traces::Traces;
use crate::memprof::{CheckedHeap, OrderedHeap};
use crate::profile::store::Packer;
use crate::profile::{CheckedInput, OrderedPart, Property, Variant};
use crate::system::Reservation;

/// A raw or text profile has only counts, a heap profile has only heap data, and an indexed profile may have both.
pub(crate) struct CheckedInstr<'a> {
    pub(super) counts: Option<CheckedCounts<'a>>,
    pub(super) heap: Option<CheckedHeap>,
}

pub(super) struct CheckedCounts<'a> {
    pub contents: Contents<'a>,
    /// The bytes of the input.
    pub file: &'a [u8],
    /// The sum of its counts, if its records have been added by slices and so are not in `contents`.
    pub sliced_total: Option<u128>,
    /// The memory that `contents` holds.
    pub _reservations: Vec<Reservation>,
}

#[derive(Default)]
pub(crate) struct OrderedInstr {
    pub(super) traces: Traces,
    pub(super) heap: Option<OrderedHeap>,
    /// The records of the functions whose overflows are being traced.
    pub(super) traced: Packer,
}

impl CheckedCounts<'_> {
    pub fn has_records(&self) -> bool {
        self.sliced_total.is_some() || self.contents.has_records()
    }
}

impl CheckedInput for CheckedInstr<'_> {
    /// An input with only traces or heap data is compatible with any kind of instrumentation.
    fn variant(&self) -> Option<Variant> {
        let has_heap = self.heap.as_ref().is_some_and(|heap| heap.variant().is_some());
        let has_traces = self.counts.as_ref().is_some_and(|counts| !counts.contents.traces.traces.is_empty());
        match &self.counts {
            Some(counts) if counts.has_records() => Some(counts.contents.variant()),
            _ => (has_heap || has_traces).then(|| Variant::default().with(Property::Instrumented)),
        }
    }

    fn total(&self) -> u128 {
        let Some(counts) = &self.counts else { return 0 };
        counts.sliced_total.unwrap_or_else(|| counts.contents.total(counts.file))
    }

    fn build_ids(&self) -> &[Vec<u8>] {
        match (&self.counts, &self.heap) {
            (Some(counts), _) => &counts.contents.binary_ids,
            (None, Some(heap)) => heap.build_ids(),
            (None, None) => &[],
        }
    }
}

impl OrderedInstr {
    pub(super) fn is_empty(&self) -> bool {
        self.traces.traces.is_empty() && self.heap.is_none() && self.traced.len() == 0
    }
}

impl OrderedPart for OrderedInstr {
    fn held_bytes(&self) -> usize {
        self.traces.heap_bytes() + self.heap.as_ref().map_or(0, OrderedHeap::held_bytes) + self.traced.len()
    }
}
