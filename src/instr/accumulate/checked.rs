//! An instrumentation profile that has passed, and the part of it that waits for its turn.

use std::cell::Cell;

use rayon::prelude::*;

use super::facts::News;
use super::slices::Deferred;
use crate::instr::contents::{Contents, Encoding};
use crate::instr::kind::Traits;
use crate::instr::record::Record;
use crate::instr::traces::Traces;
use crate::memprof;
use crate::profile::{CheckedInput, Form, OrderedPart, Weight};

pub(crate) struct Checked<'a> {
    pub(super) contents: Contents<'a>,
    /// Its records, if they are not in `contents` because they are to be read by slices.
    pub(super) deferred: Option<Deferred>,
    pub(super) heap: Option<memprof::CheckedHeap>,
    pub(super) gave_total: Cell<bool>,
}

#[derive(Default)]
pub(crate) struct Ordered {
    pub(super) news: Option<News>,
    pub(super) traces: Traces,
    pub(super) heap: Option<memprof::CheckedHeap>,
    pub(super) traced: Option<TracedRecords>,
}

/// The records of one input whose overflows are being traced.
pub(super) struct TracedRecords {
    pub records: Vec<Record>,
    pub name: String,
    pub order: u64,
    pub weight: Weight,
}

impl<'a> Checked<'a> {
    pub(super) fn new(contents: Contents<'a>) -> Self {
        Self { contents, deferred: None, heap: None, gave_total: Cell::new(false) }
    }

    /// What other inputs must suit. An input without records suits any.
    pub fn traits(&self) -> Traits {
        Traits::of(&if self.has_records() { self.contents.kinds() } else { Vec::new() }, self.contents.stated)
    }

    pub(super) fn has_records(&self) -> bool {
        self.deferred.is_some() || self.contents.record_count() != 0
    }
}

impl CheckedInput for Checked<'_> {
    fn is_empty(&self) -> bool {
        !self.has_records() && self.contents.traces.traces.is_empty() && self.heap.iter().all(|heap| heap.empty)
    }

    fn total(&self) -> u128 {
        self.gave_total.set(true);
        let contents = &self.contents;
        let of_set = |set: usize| contents.sets[set].total();
        let of_sets = || (0..contents.sets.len()).into_par_iter().with_min_len(8).map(of_set).sum();
        self.deferred.as_ref().map_or_else(of_sets, |deferred| deferred.total)
    }

    fn build_ids(&self) -> &[Vec<u8>] {
        self.heap
            .as_ref()
            .map(|heap| &heap.build_ids)
            .filter(|ids| !ids.is_empty())
            .unwrap_or(&self.contents.binary_ids)
    }

    fn form(&self) -> Form {
        match self.contents.encoding {
            Encoding::Raw(_) => Form::Raw,
            Encoding::Indexed(_) => Form::Indexed,
            Encoding::Text => Form::Other,
        }
    }
}

impl Ordered {
    pub(super) fn is_empty(&self) -> bool {
        self.news.is_none() && self.traces.traces.is_empty() && self.heap.is_none() && self.traced.is_none()
    }
}

impl OrderedPart for Ordered {
    fn held_bytes(&self) -> usize {
        let traced = self.traced.iter().flat_map(|traced| &traced.records);
        let traced = traced.map(|record| size_of_val(record) + record.name.len() + size_of_val(&*record.counters));
        let heap = self.heap.as_ref().map_or(0, |heap| heap.held_bytes);
        self.news.as_ref().map_or(0, News::held_bytes) + self.traces.heap_bytes() + heap + traced.sum::<usize>()
    }
}
