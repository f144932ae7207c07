//! One recording, checked whole and reduced to counts by program and address.

use super::context::{GrowingReservation, RecordingContext};
use super::counter::{CountedSamples, ProgramSamples, SampleCounter};
use super::counts::{AddressCounts, increase};
use super::matching::{MatchedProgram, Matches};
use super::symbolize;
use crate::binary::sampled::SourceMap;
use crate::diagnostic::{Error, ErrorKind, Result, Warning};
use crate::profile::{CheckedInput, Property, Variant, Weight};
use crate::system::{Reservation, share_out};
use crate::text::percent;

/// How many bytes of a recording a thread reads before it gives their pages back.
pub(super) const PART_SIZE: usize = 1 << 20;

/// With fewer ranges than this, a large share of invalid ones may be chance.
const FEWEST_TO_JUDGE: u64 = 100;

pub(crate) struct Recording {
    /// The wanted programs that it has samples of.
    pub(super) programs: Vec<(MatchedProgram, AddressCounts<u64>)>,
    pub(super) shares: SampleShares,
    pub(crate) has_call_stacks: bool,
    /// The build ids of `programs`.
    build_ids: Vec<Vec<u8>>,
    _memory: Reservation,
}

/// What became of the samples of some recordings, before any weight.
#[derive(Clone, Copy, Default)]
pub(super) struct SampleShares {
    pub samples: u64,
    /// The samples that are in a wanted program and are used.
    pub taken: u64,
    /// The samples that are in a wanted program, but are dropped because their recording has a better kind of sample.
    pub outranked: u64,
    /// The ranges, or else the addresses, of the samples that were taken.
    pub ranges: u64,
    pub invalid_ranges: u64,
}

impl Recording {
    /// How many of the wanted programs it has samples of.
    pub fn program_count(&self) -> usize {
        self.programs.len()
    }

    /// Says which of its samples do not count.
    pub fn warnings(&self) -> Vec<Warning> {
        self.shares.warnings()
    }
}

impl CheckedInput for Recording {
    fn variant(&self) -> Option<Variant> {
        let (matched, _) = self.programs.first()?;
        let positions = if matched.code.has_probes() { Property::Probes } else { Property::Lines };
        Some(Variant::default().with(Property::Sampled).with(Property::NoContexts).with(positions))
    }

    fn total(&self) -> u128 {
        let mut total = 0;
        for (matched, counts) in &self.programs {
            let mut unrounded = AddressCounts::default();
            unrounded.add_weighted(counts, Weight::ONE);
            total += symbolize::total(&matched.code, &unrounded);
        }
        total
    }

    fn build_ids(&self) -> &[Vec<u8>] {
        &self.build_ids
    }
}

/// Calls `count` for each of the numbered parts of a recording, on all threads, and combines and checks the counts.
pub(super) fn count_parts<'a>(
    context: RecordingContext<'a>,
    matches: &'a Matches,
    parts: usize,
    count: impl Fn(&mut SampleCounter<'a>, usize) -> Result<()> + Sync,
) -> Result<Recording> {
    let workers = context.resources.budget.affordable_threads();
    let new_counter = || SampleCounter::new(&matches.programs, GrowingReservation::new(context));
    let mut counters = share_out(0..parts, workers, new_counter, count)?;
    let mut counter = counters.swap_remove(0);
    for other in counters {
        counter.absorb(&other);
        counter.charge()?;
    }

    let mut shares = SampleShares { samples: counter.samples, ..SampleShares::default() };
    let mut kinds = counter.kinds.into_iter().filter(|kind| kind.taken != 0);
    let CountedSamples { taken, programs: counted } = kinds.next().unwrap_or_default();
    shares.taken = taken;
    shares.outranked = saturating_sum(kinds.map(|kind| kind.taken));
    let mut programs = Vec::new();
    for (matched, samples) in matches.programs.iter().zip(counted) {
        let valid = saturating_sum(samples.counts.ranges.values().chain(samples.counts.addresses.values()).copied());
        check_build(matched, samples.seen, valid)?;
        check_split_debug_info(matched, &samples, valid)?;
        increase(&mut shares.ranges, samples.seen);
        increase(&mut shares.invalid_ranges, samples.seen.saturating_sub(valid));
        if !samples.counts.is_empty() {
            programs.push((matched.clone(), samples.counts));
        }
    }
    check_kinds(&programs)?;
    let build_ids = programs.iter().filter_map(|(matched, _)| matched.program.build_id.clone()).collect();
    let has_call_stacks = counter.has_call_stacks;
    Ok(Recording { programs, shares, has_call_stacks, build_ids, _memory: counter.memory.held })
}

fn check_kinds(programs: &[(MatchedProgram, AddressCounts<u64>)]) -> Result<()> {
    let first_of_kind = |has_probes| programs.iter().find(|(matched, _)| matched.code.has_probes() == has_probes);
    let (Some((with, _)), Some((without, _))) = (first_of_kind(true), first_of_kind(false)) else { return Ok(()) };
    let cause = format!(
        "{} has pseudo-probes and {} has none, so they cannot share a profile; merge once for each",
        with.program.path.display(),
        without.program.path.display()
    );
    Err(Error::new(ErrorKind::Incompatible, cause))
}

/// Fails if a program that was matched only by name seems to be another build. Most addresses of another build do not
/// fall on the start of an instruction.
fn check_build(matched: &MatchedProgram, seen: u64, valid: u64) -> Result<()> {
    if matched.is_confirmed || seen < FEWEST_TO_JUDGE || valid >= seen / 2 {
        return Ok(());
    }
    Err(Error::unavailable(format_args!(
        "the recording seems to be of another build than {}: it has no build id, and {} of its addresses do not fit the code",
        matched.program.path.display(),
        percent(1.0 - valid as f64 / seen as f64),
    )))
}

/// Fails if most of the samples would be lost because `.dwo` files are missing. Those of a prebuilt library often are.
fn check_split_debug_info(matched: &MatchedProgram, samples: &ProgramSamples, valid: u64) -> Result<()> {
    let SourceMap::Lines(tables) = &matched.code.source_map else { return Ok(()) };
    let Some(cause) = &tables.missing_cause else { return Ok(()) };
    let range_starts = samples.counts.ranges.iter().map(|(range, count)| (range.from(), *count));
    let starts = range_starts.chain(samples.counts.addresses.iter().map(|(offset, count)| (*offset, *count)));
    let lost = saturating_sum(starts.filter(|&(offset, _)| tables.is_missing(offset)).map(|(_, count)| count));
    if lost <= valid / 2 {
        return Ok(());
    }
    let program = matched.program.path.display();
    Err(Error::unavailable(format_args!("most samples of {program} need debug info that is split off: {cause}")))
}

fn saturating_sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

impl SampleShares {
    pub fn add(&mut self, other: &Self) {
        increase(&mut self.samples, other.samples);
        increase(&mut self.taken, other.taken);
        increase(&mut self.outranked, other.outranked);
        increase(&mut self.ranges, other.ranges);
        increase(&mut self.invalid_ranges, other.invalid_ranges);
    }
}
