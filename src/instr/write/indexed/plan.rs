//! Sizing an indexed profile: the length of every stretch of chains, what orders the chains, and the summaries.

use super::item;
use super::ranks::{RankSearch, SampledNames};
use crate::codec::hash_table::{Geometry, epoch_starts};
use crate::codec::name_order::Dividers;
use crate::codec::summary::{CUTOFFS, WantedBins};
use crate::diagnostic::{Error, Printable, Result};
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::record::{NamedRecords, STRETCH_BUCKETS, Unpacker};
use crate::instr::record::RecordRef;
use crate::instr::summary::{Summary, SummaryBuilder};
use crate::instr::target::WriteTarget;
use crate::instr::write::losses::Losses;
use crate::instr::write::selection::OutputSelection;
use crate::profile::store::{CELLS, Cells, LoadBuffer};

/// What a thread holds in a pass, apart from the records.
const BYTES_PER_PASS: usize = 256 << 10;
/// The most memory for sampled names. A larger sample would not save a pass.
const MOST_SAMPLE_BYTES: usize = 256 << 20;

pub(super) struct TablePlan {
    pub slicing: Slicing,
    pub names: usize,
    /// The bytes of the chains of each stretch.
    pub stretch_sizes: Vec<u64>,
    /// The first name that LLVM inserts after each doubling of its table.
    pub epoch_starts: Dividers,
    /// The summaries of the records from before inlining, and of those from after it.
    pub summaries: [Summary; 2],
    pub losses: Losses,
}

/// How the table of the output falls into slices, each of which is whole cells and whole stretches.
#[derive(Clone, Copy)]
pub(super) struct Slicing {
    pub geometry: Geometry,
    pub stretches: usize,
    pub slices: usize,
}

impl Slicing {
    fn new(names: usize) -> Self {
        let geometry = Geometry::new(names);
        let stretches = geometry.buckets().div_ceil(STRETCH_BUCKETS);
        Self { geometry, stretches, slices: stretches.min(CELLS) }
    }

    pub fn cells(self, slice: usize) -> impl Iterator<Item = usize> + Clone {
        (slice..CELLS).step_by(self.slices)
    }

    /// The packed bytes of the largest slice of `cells`.
    pub fn largest_slice(self, cells: &Cells) -> usize {
        let bytes_of = |slice| self.cells(slice).map(|cell| cells.bytes_of(cell)).sum();
        (0..self.slices).map(bytes_of).max().unwrap_or(0)
    }

    pub fn stretches(self, slice: usize) -> impl Iterator<Item = usize> {
        (slice..self.stretches).step_by(self.slices)
    }

    pub fn buckets_per_slice(self) -> usize {
        self.geometry.buckets() / self.slices
    }

    /// The place of a name's bucket among those of its slice.
    #[inline]
    pub fn bucket_in_slice(self, name_hash: u64) -> usize {
        let bucket = self.geometry.bucket(name_hash);
        (bucket >> self.slices.ilog2()) / STRETCH_BUCKETS * STRETCH_BUCKETS + bucket % STRETCH_BUCKETS
    }
}

/// What the first pass learns.
#[derive(Default)]
struct FirstPass {
    names: usize,
    summaries: [SummaryBuilder; 2],
    losses: Losses,
    seen: SampledNames,
}

/// What the second pass learns, once the number of buckets is known.
#[derive(Default)]
struct SecondPass {
    stretch_sizes: Vec<(usize, u64)>,
    /// For each summary, the counts that it wants to know exactly.
    exact_counts: [Vec<u64>; 2],
    seen: SampledNames,
}

impl TablePlan {
    pub fn new(selection: &OutputSelection<'_>, target: WriteTarget) -> Result<Self> {
        let cells = selection.cells;
        // The sampled names take half of this, and the histograms of the summaries less.
        let sample_bytes = (cells.budget().largest_buffer() / 2).min(MOST_SAMPLE_BYTES);
        let _samples = cells.budget().overdraw(sample_bytes.min(cells.bytes()));
        let bytes_per_name = 64 + cells.bytes() / cells.records().max(1);
        let mut search = RankSearch::new(cells.records(), sample_bytes / 2 / bytes_per_name);
        let mut names = 0;
        let mut builders = <[SummaryBuilder; 2]>::default();
        let mut losses = Losses::default();
        let mut seen = Vec::new();
        for survey in survey(selection, target, &search, sample_bytes / 4)? {
            names += survey.names;
            losses = losses.combine(survey.losses);
            let mut theirs = survey.summaries.into_iter();
            builders = builders.map(|ours| ours.combine(theirs.next().unwrap_or_default()));
            seen.push(survey.seen);
        }
        search.narrow(&std::mem::take(&mut seen), epoch_starts(names));

        let slicing = Slicing::new(names);
        let wanted = builders.each_mut().map(|builder| builder.histogram.wanted_bins(&CUTOFFS));
        let mut stretch_sizes = vec![0; slicing.stretches];
        for measures in measure(selection, target, slicing, &search, &wanted)? {
            measures.stretch_sizes.into_iter().for_each(|(stretch, size)| stretch_sizes[stretch] = size);
            builders
                .iter_mut()
                .zip(measures.exact_counts)
                .for_each(|(builder, counts)| builder.histogram.refine(counts));
            seen.push(measures.seen);
        }
        let summarise = || builders.map(|builder| builder.finish(&CUTOFFS));
        let (summaries, epoch_starts) = rayon::join(summarise, || end_search(selection, search, seen, names));
        Ok(Self { slicing, names, stretch_sizes, epoch_starts: Dividers::new(epoch_starts?), summaries, losses })
    }
}

fn survey(
    selection: &OutputSelection<'_>,
    target: WriteTarget,
    search: &RankSearch,
    bytes: usize,
) -> Result<Vec<FirstPass>> {
    let histogram_bytes = bytes / 2 / rayon::current_num_threads();
    selection.cells.scan(FirstPass::default, |survey, cell| {
        let mut unpacker = Unpacker::default();
        for name in cell.names().filter(|&name| selection.keeps(name)) {
            survey.names += 1;
            search.see(&mut survey.seen, name.text(), name.hash());
            for packed in name.records() {
                let is_blank = packed.is_idle() && !packed.has_extras();
                let record = if is_blank { packed.heading() } else { unpacker.unpack(packed) };
                survey.losses.note(&record, target);
                match &mut survey.summaries[usize::from(record.is_context_sensitive())] {
                    summary if packed.is_idle() => summary.add_idle(packed.counters()),
                    summary if target.has_markers() => summary.add(&record),
                    summary => summary.add_without_markers(&record),
                }
            }
        }
        survey.summaries.iter_mut().for_each(|summary| summary.histogram.limit_memory(histogram_bytes));
        Ok(())
    })
}

fn measure(
    selection: &OutputSelection<'_>,
    target: WriteTarget,
    slicing: Slicing,
    search: &RankSearch,
    wanted: &[Option<WantedBins>; 2],
) -> Result<Vec<SecondPass>> {
    let is_searching = !search.is_done();
    let wants_counts = wanted.iter().any(Option::is_some);
    let measure_slice = |(measures, buffer): &mut (SecondPass, LoadBuffer), slice| {
        let mut chain_lengths = vec![0u16; slicing.buckets_per_slice()];
        let mut unpacker = Unpacker::default();
        let mut sizes = vec![0; chain_lengths.len().div_ceil(STRETCH_BUCKETS)];
        for name in selection.cells.load(slicing.cells(slice), buffer)?.names().filter(|&name| selection.keeps(name)) {
            if is_searching {
                search.see(&mut measures.seen, name.text(), name.hash());
            }
            let mut size = item::name_size(name.text()) as u64;
            for packed in name.records() {
                if !packed.has_extras() && (packed.is_idle() || !wants_counts) {
                    size += item::bare_record_size(packed.counters(), target) as u64;
                    continue;
                }
                let record = unpacker.unpack(packed);
                size += item::record_size(&record, target) as u64;
                keep_wanted_counts(&record, target, wanted, &mut measures.exact_counts);
            }
            let bucket = slicing.bucket_in_slice(name.hash());
            let length = &mut chain_lengths[bucket];
            if size > u32::MAX.into() {
                return Err(too_large(name, "its records are past the limit of 4 GiB"));
            }
            *length = length.checked_add(1).ok_or_else(|| too_large(name, "over 65535 names share its bucket"))?;
            sizes[bucket / STRETCH_BUCKETS] += size + if *length == 1 { size_of::<u16>() as u64 } else { 0 };
        }
        measures.stretch_sizes.extend(slicing.stretches(slice).zip(sizes));
        Ok(())
    };
    let cells = selection.cells;
    let (workers, _workspace) = cells.reserve_workers_with(slicing.largest_slice(cells) + BYTES_PER_PASS)?;
    let states = cells.resources().pass(0..slicing.slices, workers, Default::default, measure_slice)?;
    Ok(states.into_iter().map(|(measures, _)| measures).collect())
}

fn keep_wanted_counts(
    record: &RecordRef<'_>,
    target: WriteTarget,
    wanted: &[Option<WantedBins>; 2],
    kept: &mut [Vec<u64>; 2],
) {
    let summary = usize::from(record.is_context_sensitive());
    if let Some(bins) = wanted[summary].as_ref().filter(|_| !(target.has_markers() && record.is_pseudo())) {
        let is_count = |count| target.has_markers() || count != u64::MAX;
        kept[summary].extend(record.counts().filter(|&count| bins.contains(count) && is_count(count)));
    }
}

/// Narrows the search by what the last pass has `seen`, and makes further passes until it is finished.
fn end_search(
    selection: &OutputSelection<'_>,
    mut search: RankSearch,
    mut seen: Vec<SampledNames>,
    names: usize,
) -> Result<Vec<Vec<u8>>> {
    loop {
        search.narrow(&std::mem::take(&mut seen), epoch_starts(names));
        if search.is_done() {
            return Ok(search.into_names());
        }
        seen = selection.cells.scan(SampledNames::default, |seen, cell| {
            cell.names()
                .filter(|&name| selection.keeps(name))
                .for_each(|name| search.see(seen, name.text(), name.hash()));
            Ok(())
        })?;
    }
}

fn too_large(name: NamedRecords<'_>, cause: &str) -> Error {
    Error::limit(cause).context(Printable::name(name.text()))
}
