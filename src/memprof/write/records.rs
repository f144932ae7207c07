//! The table of records. Its items are cut where the cells of the result are, so that one large record is shared out.

use std::ops::Range;

use super::hotness::RandomHotness;
use super::id_tables::ContentIds;
use super::options::SectionEncoding;
use super::radix::RadixArrays;
use super::survey::SiteSurvey;
use super::table::TableLayout;
use super::windows::{Unfilled, WindowItems};
use crate::diagnostic::Result;
use crate::memprof::chains::KeySize;
use crate::memprof::data::{HeapData, RecordPart};
use crate::memprof::mem_info::{HOTNESS_FIELDS, MemInfo};
use crate::memprof::packed::{HOTNESS_SIZE, PackedSite};
use crate::memprof::records::HeapRecord;
use crate::memprof::stacks::StackIndex;
use crate::memprof::summary::{HeapSummary, Thresholds};
use crate::memprof::version::Version;
use crate::profile::store::LoadBuffer;

/// How records name their stacks.
pub(super) enum StackNames {
    /// Versions 0 and 1 list the ids of a stack's frames, and version 2 gives the id of the stack.
    Ids(ContentIds),
    Positions(RadixArrays),
}

pub(super) struct RecordEncoder<'a> {
    pub data: &'a HeapData,
    pub encoding: SectionEncoding,
    pub survey: SiteSurvey,
    pub names: StackNames,
    pub hotness: Option<RandomHotness>,
}

pub(super) struct RecordLayout {
    pub table: TableLayout,
    /// How much of the chains each cell gives.
    cell_sizes: Vec<u64>,
}

/// The chains of the table, cell by cell.
pub(super) struct RecordChains<'a>(pub &'a RecordEncoder<'a>, pub &'a RecordLayout);

impl RecordEncoder<'_> {
    pub fn summary(&self, thresholds: Thresholds) -> Result<HeapSummary> {
        let summaries = self.data.scan(|summary: &mut HeapSummary, _, part| {
            for (rank, site) in (self.survey.first_rank(&part)..).zip(part.sites()) {
                if self.survey.first_use(site.stack()) == Some(rank) {
                    summary.add(&self.info_of(site, rank), thresholds);
                }
            }
        })?;
        Ok(summaries.into_iter().fold(HeapSummary::default(), HeapSummary::combine))
    }

    /// Lays the table out at `offset`.
    pub fn place(&self, offset: u64) -> Result<RecordLayout> {
        let HeapData { records, slots, .. } = self.data;
        let record_at = |place: usize| &records.list[slots.records[place].index];
        let keys = (0..slots.records.len()).map(|place| record_at(place).function).collect();
        let data_size = |place| {
            let record = record_at(place);
            8 + self.sites_size(record.sites, self.survey.record_frames[place]) + self.calls_size(record)
        };
        let table = TableLayout::new(offset, keys, KeySize::Stated, data_size)?;

        let sites_in = |cell| self.sites_size(self.data.cells.records_of(cell) as u64, self.survey.cell_frames[cell]);
        let mut cell_sizes: Vec<_> = (0..slots.cells).map(sites_in).collect();
        for (place, placed) in slots.records.iter().enumerate() {
            let record = record_at(place);
            cell_sizes[slots.cell_of(placed.first_slot)] += table.head_size(place) + 8;
            cell_sizes[slots.cell_of(placed.first_slot + record.sites)] += self.calls_size(record);
        }
        Ok(RecordLayout { table, cell_sizes })
    }

    /// The size of the names of so many `stacks`, which have so many `frames` in all.
    fn names_size(&self, stacks: u64, frames: u64) -> u64 {
        match self.encoding.version {
            Version::V0 | Version::V1 => 8 * (stacks + frames),
            Version::V2 => 8 * stacks,
            Version::V3 | Version::V4 => 4 * stacks,
        }
    }

    fn sites_size(&self, sites: u64, frames: u64) -> u64 {
        self.names_size(sites, frames) + sites * self.encoding.schema.size() as u64
    }

    fn calls_size(&self, record: &HeapRecord) -> u64 {
        let mut size = 8;
        for call in &record.calls {
            size += self.names_size(1, self.data.stacks.depth(call.stack).into());
            if self.encoding.version >= Version::V4 {
                size += 8 * (1 + call.callees.len() as u64);
            }
        }
        size
    }

    #[inline]
    fn info_of(&self, site: PackedSite<'_>, rank: u64) -> MemInfo {
        let mut info = site.unpack();
        if let Some(hotness) = &self.hotness {
            hotness.mark(rank, &mut info);
        }
        info
    }

    #[inline]
    fn put_stack(&self, stack: StackIndex, out: &mut Unfilled<'_>) {
        match &self.names {
            StackNames::Positions(arrays) => out.put(&arrays.positions[stack as usize].to_le_bytes()),
            StackNames::Ids(ids) if self.encoding.version == Version::V2 => out.put_word(ids.stack_ids[stack as usize]),
            StackNames::Ids(ids) => {
                out.put_word(self.data.stacks.depth(stack).into());
                ids.put_frame_ids(&self.data.stacks, stack, out);
            }
        }
    }

    fn put_part(&self, part: &RecordPart<'_>, table: &TableLayout, out: &mut Unfilled<'_>) {
        if part.has_start {
            table.put_head(part.place, out);
            out.put_word(part.record.sites);
        }
        let schema = &self.encoding.schema;
        let is_as_packed = self.hotness.is_none() && schema.fields() == HOTNESS_FIELDS;
        for (rank, site) in (self.survey.first_rank(part)..).zip(part.sites()) {
            self.put_stack(site.stack(), out);
            if is_as_packed {
                out.take(HOTNESS_SIZE).copy_from_slice(site.hotness_bytes());
            } else {
                schema.pack(&self.info_of(site, rank), out.take(schema.size()));
            }
        }
        if part.has_calls {
            out.put_word(part.record.calls.len() as u64);
            for call in &part.record.calls {
                self.put_stack(call.stack, out);
                if self.encoding.version >= Version::V4 {
                    out.put_word(call.callees.len() as u64);
                    call.callees.iter().for_each(|&callee| out.put_word(callee));
                }
            }
        }
    }
}

impl WindowItems for RecordChains<'_> {
    type Buffer = LoadBuffer;

    fn count(&self) -> usize {
        self.1.cell_sizes.len()
    }

    fn size(&self, cell: usize) -> u64 {
        self.1.cell_sizes[cell]
    }

    /// A cell is held as it was loaded, and as a list of runs.
    fn workspace(&self) -> usize {
        2 * (0..self.count()).map(|cell| self.0.data.cells.bytes_of(cell)).max().unwrap_or(0)
    }

    fn fill(&self, cells: Range<usize>, buffer: &mut LoadBuffer, out: &mut Unfilled<'_>) -> Result<()> {
        let Self(encoder, layout) = self;
        for cell in cells {
            encoder.data.for_each_part(cell, buffer, |part| {
                encoder.put_part(&part, &layout.table, out);
                Ok(())
            })?;
        }
        Ok(())
    }
}
