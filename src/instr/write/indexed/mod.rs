//! Writing an indexed profile with the bytes of LLVM's `InstrProfWriter`.
//!
//! The output is sized first. Each task then takes a run of neighbouring slices. The stretches of those adjoin in the
//! file, so the task fills a few large windows in place. The header comes last.

use std::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use self::chains::SortedSlice;
use self::item::Filler;
use self::plan::TablePlan;
use super::selection::OutputSelection;
use crate::codec::names;
use crate::codec::vector::Word;
use crate::diagnostic::{Result, Warning};
use crate::instr::binary_ids;
use crate::instr::header::{MAGIC, Offsets};
use crate::instr::kind::Kind;
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::record::STRETCH_BUCKETS;
use crate::instr::summary::Summary;
use crate::instr::target::{WriteTarget, first_version};
use crate::memprof::HeapSection;
use crate::profile::store::LoadBuffer;
use crate::system::{Output, Region, WINDOW_BYTES, Written};

mod chains;
mod item;
mod plan;
mod ranks;
mod slots;

/// With fewer tasks for each thread, some threads would be idle long before the others finish.
const TASKS_PER_THREAD: usize = 8;

/// Where everything goes, and all but the chains and their buckets.
struct FileLayout<'a> {
    plan: TablePlan,
    header: Vec<Word>,
    /// Where each stretch of chains starts, and the last one ends.
    stretch_offsets: Vec<u64>,
    buckets_offset: u64,
    buckets_end: u64,
    heap: Option<HeapSection<'a>>,
    tail_offset: u64,
    tail: Vec<u8>,
    warnings: Vec<Warning>,
}

/// How many bytes [`write()`] would write.
pub(in crate::instr) fn size(selection: &OutputSelection<'_>, target: WriteTarget) -> Result<u64> {
    FileLayout::new(selection, target).map(|layout| layout.size())
}

pub(in crate::instr) fn write(
    selection: &OutputSelection<'_>,
    target: WriteTarget,
    output: Output<'_>,
) -> Result<Written> {
    let layout = FileLayout::new(selection, target)?;
    let written = output.fill(layout.size(), selection.cells.budget(), |file| layout.fill(selection, target, file))?;
    Ok(Written { warnings: layout.warnings, ..written })
}

/// The work of one task: some neighbouring slices, and their windows in the chains and in the table of buckets.
struct SliceRun<'a> {
    slices: Range<usize>,
    /// One pair for each stretch that a slice has.
    windows: Vec<[Region<'a>; 2]>,
}

impl<'s> FileLayout<'s> {
    fn new(selection: &OutputSelection<'s>, target: WriteTarget) -> Result<Self> {
        let plan = TablePlan::new(selection, target)?;
        let kind = target.kind(selection.sections.kind);
        let summaries = &plan.summaries[..1 + usize::from(kind.contains(Kind::CONTEXT_SENSITIVE))];
        let mut offsets = Offsets::default();
        let mut end = (8 * (4 + offsets.in_header(target.version).count()) + summaries.len() * Summary::SIZE) as u64;
        let mut stretch_offsets = vec![end];
        for size in &plan.stretch_sizes {
            end += size;
            stretch_offsets.push(end);
        }
        offsets.buckets = end.next_multiple_of(8);
        // The table starts with its numbers of buckets and of names.
        let buckets_offset = offsets.buckets + 16;
        let buckets_end = buckets_offset + 8 * plan.slicing.geometry.buckets() as u64;

        let mut warnings = plan.losses.warnings(selection.sections, target);
        let mut heap = None;
        if let Some(data) = selection.sections.heap.as_ref().filter(|_| kind.contains(Kind::MEMPROF)) {
            let section = heap.insert(HeapSection::new(data, buckets_end, &selection.options.memprof, target.release)?);
            warnings.extend(section.warnings());
            offsets.memprof = buckets_end;
        }
        let tail_offset = heap.as_ref().map_or(buckets_end, HeapSection::end);
        let mut tail = Vec::new();
        append_sections(selection, target, kind, &mut tail, tail_offset, &mut offsets)?;
        let header = [MAGIC, kind.version_word(target.version), 0, 0]
            .into_iter()
            .chain(offsets.in_header(target.version).map(|offset| *offset))
            .chain(summaries.iter().flat_map(Summary::words));
        let header = header.map(Word::new).collect();
        Ok(Self { plan, header, stretch_offsets, buckets_offset, buckets_end, heap, tail_offset, tail, warnings })
    }

    fn size(&self) -> u64 {
        self.tail_offset + self.tail.len() as u64
    }

    fn fill(&self, selection: &OutputSelection<'_>, target: WriteTarget, mut file: Region<'_>) -> Result<()> {
        let slicing = self.plan.slicing;
        let cells = selection.cells;
        let chains_end = self.stretch_offsets[slicing.stretches];
        let header = file.split_until(self.stretch_offsets[0]);
        let chains = file.split_until(chains_end);
        let table_sizes = file.split_until(self.buckets_offset);
        let buckets = file.split_until(self.buckets_end);
        if let Some(heap) = &self.heap {
            heap.fill(file.split_until(self.tail_offset))?;
        }

        // A task holds the records of its slices, a sorted list of them, and one window.
        let stretch_bytes = self.plan.stretch_sizes.iter().max().map_or(0, |&size| size as usize);
        let slice_bytes = 2 * slicing.largest_slice(cells) + stretch_bytes;
        let threads = rayon::current_num_threads();
        let affordable = cells.budget().largest_buffer() / threads / slice_bytes.max(1);
        let run_length = (WINDOW_BYTES / stretch_bytes.max(1))
            .min(affordable)
            .min(slicing.slices / TASKS_PER_THREAD / threads)
            .max(1);
        let (workers, _workspace) = cells.reserve_workers_with(run_length * slice_bytes)?;
        let runs = self.split_into_runs(run_length, chains, buckets);
        let fill_run = |buffers: &mut Vec<LoadBuffer>, run| self.fill_run(selection, target, run, buffers);
        cells.resources().pass(runs.into_iter(), workers, Vec::new, fill_run)?;

        let sizes = [0, slicing.geometry.buckets() as u64, self.plan.names as u64].map(Word::new);
        let padded_sizes = &sizes.as_bytes()[size_of_val(&sizes) - (self.buckets_offset - chains_end) as usize..];
        table_sizes.copy_from(padded_sizes)?;
        file.copy_from(&self.tail)?;
        // The header comes last, so that a file that was cut off is never taken for a profile.
        header.copy_from(self.header.as_bytes())
    }

    fn split_into_runs<'a>(&self, length: usize, mut chains: Region<'a>, mut buckets: Region<'a>) -> Vec<SliceRun<'a>> {
        let slicing = self.plan.slicing;
        let new_run =
            |first: usize| SliceRun { slices: first..slicing.slices.min(first + length), windows: Vec::new() };
        let mut runs: Vec<_> = (0..slicing.slices).step_by(length).map(new_run).collect();
        for first_stretch in (0..slicing.stretches).step_by(slicing.slices) {
            for run in &mut runs {
                let end = first_stretch + run.slices.end;
                let end_bucket = (end * STRETCH_BUCKETS).min(slicing.geometry.buckets());
                let of_chains = chains.split_until(self.stretch_offsets[end]);
                let of_buckets = buckets.split_until(self.buckets_offset + 8 * end_bucket as u64);
                run.windows.push([of_chains, of_buckets]);
            }
        }
        runs
    }

    fn fill_run(
        &self,
        selection: &OutputSelection<'_>,
        target: WriteTarget,
        run: SliceRun<'_>,
        buffers: &mut Vec<LoadBuffer>,
    ) -> Result<()> {
        let slicing = self.plan.slicing;
        buffers.resize_with(run.slices.len(), LoadBuffer::default);
        let mut slices = Vec::new();
        for (slice, buffer) in run.slices.zip(buffers) {
            let cells = selection.cells.load(slicing.cells(slice), buffer)?;
            slices.push(SortedSlice::new(cells.names().filter(|&name| selection.keeps(name)).collect(), &self.plan));
        }
        let buckets_per_stretch = slicing.geometry.buckets().min(STRETCH_BUCKETS);
        for (nth, [chains, buckets]) in run.windows.into_iter().enumerate() {
            let offset = chains.range().start;
            buckets.fill(|buckets| {
                let buckets = <[Word]>::mut_from_bytes(buckets).unwrap_or_default();
                chains.fill(|window| {
                    let mut filler = Filler::new(window, offset, target);
                    for (slice, buckets) in slices.iter().zip(buckets.chunks_mut(buckets_per_stretch)) {
                        slice.fill_stretch(nth, buckets, &mut filler);
                    }
                    assert!(filler.is_full(), "sizing and writing disagree");
                    Ok(())
                })
            })?;
        }
        Ok(())
    }
}

/// Appends the binary ids, vtable names and traces to the bytes that start at `tail_offset`.
fn append_sections(
    selection: &OutputSelection<'_>,
    target: WriteTarget,
    kind: Kind,
    tail: &mut Vec<u8>,
    tail_offset: u64,
    offsets: &mut Offsets,
) -> Result<()> {
    let mut append_sized = |section: Vec<u8>| {
        let offset = tail_offset + tail.len() as u64;
        tail.extend((section.len() as u64).to_le_bytes());
        tail.extend(&section);
        tail.extend(&[0; 8][..section.len().wrapping_neg() % 8]);
        offset
    };
    if target.version >= first_version::BINARY_IDS {
        offsets.binary_ids = append_sized(binary_ids::write(&selection.sections.binary_ids));
    }
    if target.version >= first_version::VTABLE_NAMES {
        offsets.vtable_names = append_sized(names::write(&selection.vtable_names().collect::<Vec<_>>())?);
    }
    if kind.contains(Kind::TEMPORAL) {
        offsets.traces = tail_offset + tail.len() as u64;
        let traces = &selection.sections.traces;
        let words = traces.traces.iter().flat_map(|trace| {
            [trace.weight, trace.functions.len() as u64].into_iter().chain(trace.functions.iter().copied())
        });
        tail.extend(
            [traces.traces.len() as u64, traces.stream_size].into_iter().chain(words).flat_map(u64::to_le_bytes),
        );
    }
    Ok(())
}
