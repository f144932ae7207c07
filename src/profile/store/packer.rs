//! Packing records on their way into a store.

use zerocopy::{Immutable, IntoBytes};

use crate::codec::grouping::Grouped;

/// Enough that one cell of a result of millions of functions stays in a core's cache.
pub(crate) const CELLS: usize = 1 << 10;

/// A thread's buffer of packed records, each of which knows its cell.
#[derive(Default)]
pub(crate) struct Packer {
    bytes: Vec<u8>,
    runs: Vec<PackedRun>,
}

/// Consecutive records of one cell. A run is never split, so records that were packed together stay together.
#[derive(Clone, Copy, Default)]
pub(super) struct PackedRun {
    pub cell: usize,
    pub records: usize,
    start: usize,
    end: usize,
}

impl Packer {
    /// Lets `append` add the bytes of so many `records`, which are to go into `cell`.
    #[inline(always)]
    pub fn pack(&mut self, cell: usize, records: usize, append: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        append(&mut self.bytes);
        let end = self.bytes.len();
        match self.runs.last_mut() {
            Some(last) if last.cell == cell => {
                last.end = end;
                last.records += records;
            }
            _ => self.runs.push(PackedRun { cell, records, start, end }),
        }
    }

    /// Packs a record of a fixed size, which [`Loaded::values`](super::Loaded::values) reads back.
    #[inline]
    pub fn pack_value(&mut self, cell: usize, value: &(impl IntoBytes + Immutable)) {
        self.pack(cell, 1, |out| out.extend_from_slice(value.as_bytes()));
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.runs.clear();
    }

    /// By cell, and within a cell in their own order.
    pub(super) fn sorted_runs(&mut self) -> Vec<PackedRun> {
        if self.runs.len() > CELLS / 8 {
            return Grouped::new(self.runs.iter().copied(), CELLS, |run| run.cell).into_items();
        }
        self.runs.sort_by_key(|run| run.cell);
        self.runs.clone()
    }

    pub(super) fn bytes_of(&self, run: &PackedRun) -> &[u8] {
        &self.bytes[run.start..run.end]
    }
}
