//! The heap data of a finished merge.
//!
//! Its sites lie in the cells of a store in the order of the file, so that a task can write a stretch of the output
//! from a few cells, however unevenly the sites are shared among the functions. For that, each site and call has a
//! slot, and each cell takes the same number of slots:
//!
//! ```text
//! slots   | sites of f      | calls of f | sites of g                          | calls of g |
//! cells   | 0                    | 1                    | 2                    | 3                    |
//! ```
//!
//! The calls themselves stay with their record. Their slots only keep a cell from standing for too many of them.

use super::mem_info::MemInfo;
use super::packed::{PackedSite, SiteRun};
use super::records::{HeapCall, HeapRecord, HeapRecords};
use super::sink::HeapSink;
use super::stacks::{EMPTY_STACK, StackTree};
use crate::diagnostic::Result;
use crate::profile::store::{Cells, LoadBuffer};
use crate::profile::{Release, since};
use crate::system::Reservation;

pub(crate) struct HeapData {
    pub(super) stacks: StackTree,
    pub(super) records: HeapRecords,
    pub(super) slots: SlotLayout,
    pub(super) cells: Cells,
    /// Each field is non-zero if it is non-zero in any site.
    pub(super) used_fields: MemInfo,
    /// The oldest LLVM release that could have written every input.
    pub(super) first_release: u32,
    /// Whether it has what only version 4 can hold, and the rules say to keep that.
    pub(super) needs_version_4: bool,
    pub(super) _memory: Reservation,
}

pub(super) struct SlotLayout {
    /// The records, in the order of the file.
    pub records: Vec<PlacedRecord>,
    pub slots_per_cell: u64,
    pub cells: usize,
}

#[derive(Clone, Copy)]
pub(super) struct PlacedRecord {
    /// Its index in [`HeapRecords::list`].
    pub index: usize,
    pub first_slot: u64,
}

/// What one cell has of one record.
pub(super) struct RecordPart<'a> {
    /// The record's place in the order of the file.
    pub place: usize,
    /// Its index in [`HeapRecords::list`].
    pub index: usize,
    pub record: &'a HeapRecord,
    /// Whether the record starts in this cell.
    pub has_start: bool,
    /// Whether its calls, which end it, belong to this cell.
    pub has_calls: bool,
    /// How many of its sites are in earlier cells.
    pub earlier_sites: u64,
    runs: &'a [SiteRun<'a>],
}

impl<'a> RecordPart<'a> {
    #[inline]
    pub fn sites(&self) -> impl Iterator<Item = PackedSite<'a>> + use<'a> {
        self.runs.iter().flat_map(|run| run.sites())
    }
}

impl SlotLayout {
    #[inline]
    pub fn cell_of(&self, slot: u64) -> usize {
        (slot / self.slots_per_cell) as usize
    }
}

impl HeapData {
    /// The oldest LLVM release that could have made every input and can hold all of the result.
    pub fn oldest_release(&self) -> Release {
        let holding_all = if self.needs_version_4 { since::HEAP_VERSION_4 } else { 0 };
        Release::at_least(self.first_release.max(holding_all))
    }

    /// Calls `visit` with the parts of records that a cell has, in the order of the file.
    pub(super) fn for_each_part(
        &self,
        cell: usize,
        buffer: &mut LoadBuffer,
        mut visit: impl FnMut(RecordPart<'_>) -> Result<()>,
    ) -> Result<()> {
        let loaded = self.cells.load([cell], buffer)?;
        let mut runs: Vec<_> = loaded.items(SiteRun::split_off).collect();
        runs.sort_unstable_by_key(|run| run.key);
        let mut runs = &runs[..];

        let SlotLayout { records, slots_per_cell, .. } = &self.slots;
        let slots = cell as u64 * slots_per_cell..(cell as u64 + 1) * slots_per_cell;
        let first = records.partition_point(|record| record.first_slot <= slots.start).saturating_sub(1);
        let end = records.partition_point(|record| record.first_slot < slots.end);
        for (place, &PlacedRecord { index, first_slot }) in (first..end).zip(&records[first..]) {
            let record = &self.records.list[index];
            let calls_slot = first_slot + record.sites;
            let (own_runs, later_runs) = runs.split_at(runs.iter().take_while(|run| run.key < calls_slot).count());
            runs = later_runs;
            visit(RecordPart {
                place,
                index,
                record,
                has_start: slots.contains(&first_slot),
                has_calls: slots.contains(&calls_slot),
                earlier_sites: slots.start.saturating_sub(first_slot),
                runs: own_runs,
            })?;
        }
        Ok(())
    }

    /// The same for all cells, on this thread.
    pub(super) fn for_all_parts(&self, mut visit: impl FnMut(RecordPart<'_>) -> Result<()>) -> Result<()> {
        let mut buffer = LoadBuffer::default();
        (0..self.slots.cells).try_for_each(|cell| self.for_each_part(cell, &mut buffer, &mut visit))
    }

    /// The same in parallel. `visit` also gets the number of the cell, and one of the states that are returned.
    pub(super) fn scan<S: Default + Send>(
        &self,
        visit: impl Fn(&mut S, usize, RecordPart<'_>) + Sync,
    ) -> Result<Vec<S>> {
        let (workers, _workspace) = self.cells.reserve_workers()?;
        let scan_cell = |(state, buffer): &mut (S, LoadBuffer), cell| {
            self.for_each_part(cell, buffer, |part| {
                visit(state, cell, part);
                Ok(())
            })
        };
        let states = self.cells.resources().pass(0..self.slots.cells, workers, Default::default, scan_cell)?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }

    /// Gives all of it to `sink`, as the reader of a file would.
    pub(super) fn read_into(&self, sink: &mut dyn HeapSink) -> Result<()> {
        sink.hold(size_of::<u32>() * (self.stacks.frames.len() + self.stacks.nodes.len()))?;
        let frames: Vec<_> = self.stacks.frames.iter().map(|&frame| sink.frame(frame)).collect::<Result<_>>()?;
        let mut stacks = vec![EMPTY_STACK];
        for node in &self.stacks.nodes[1..] {
            stacks.push(sink.node(stacks[node.callers as usize], frames[node.frame as usize])?);
        }
        // The records come first without their sites, because the order of the file is not the one that they came in.
        for record in &self.records.list {
            sink.record(record.function)?;
            for call in &record.calls {
                sink.call(HeapCall { stack: stacks[call.stack as usize], callees: call.callees.clone() })?;
            }
        }
        self.for_all_parts(|part| {
            sink.record(part.record.function)?;
            part.sites().try_for_each(|site| sink.site(stacks[site.stack() as usize], &site.unpack()))
        })?;
        self.records.accesses.facts().try_for_each(|fact| sink.access(fact))?;
        sink.end_profile(self.records.order)
    }
}
