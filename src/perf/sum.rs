//! The sum of recordings, by program and address, and its conversion into sample profiles.

use std::sync::{Arc, Mutex};

use super::counts::AddressCounts;
use super::matching::MatchedProgram;
use super::reader::RecordingReader;
use super::recording::{Recording, SampleShares};
use super::symbolize::symbolize;
use crate::diagnostic::{Error, ErrorKind, Result, Warning, WarningKind, counted};
use crate::profile::{Input, MergeRules, Unrounded};
use crate::sample;
use crate::system::{Budget, Memory, Output, Priority, Reservation, lock};
use crate::text::{grouped, percent};

/// Adds up recordings in any order.
///
/// The count of a line is the largest count of its instructions, and a maximum cannot be added up across recordings. So
/// counts are kept by address, and are turned into lines only once all recordings are in.
pub(crate) struct RecordingSum {
    pub reader: Arc<RecordingReader>,
    totals: Mutex<RecordingTotals>,
}

#[derive(Default)]
struct RecordingTotals {
    programs: Vec<ProgramSum>,
    recordings: u64,
    shares: SampleShares,
    /// The first recording that has call stacks.
    with_call_stacks: Option<NumberedInput>,
}

struct ProgramSum {
    matched: MatchedProgram,
    counts: AddressCounts<Unrounded>,
    /// The first recording that has samples of it.
    first: NumberedInput,
    memory: Reservation,
}

/// The order and the name of an input.
type NumberedInput = (u64, String);

/// The sample profiles that were made from some recordings.
#[derive(Default)]
pub(crate) struct RecordedProfiles {
    /// One for each program that has samples, in the order of their first recordings.
    pub profiles: Vec<RecordedProfile>,
    pub warnings: Vec<Warning>,
    /// A warning for each program that was named and has no samples.
    pub idle_programs: Vec<Warning>,
    /// Why there is no profile, if there are recordings and none of their samples counts.
    pub emptiness: Option<Error>,
}

/// The sample profile of one program, which a merge takes like any other.
pub(crate) struct RecordedProfile {
    /// The name of its first recording.
    pub name: String,
    pub build_id: Option<Vec<u8>>,
    /// In the extensible binary format.
    pub bytes: Vec<u8>,
    _memory: Reservation,
}

impl RecordingSum {
    pub fn new(reader: Arc<RecordingReader>) -> Self {
        Self { reader, totals: Mutex::default() }
    }

    fn budget(&self) -> &Budget {
        &self.reader.resources.budget
    }

    pub fn add(&self, recording: &Recording, input: &Input<'_>) -> Result<()> {
        let numbered = (input.order, input.name.to_owned());
        let totals = &mut *lock(&self.totals);
        totals.recordings += 1;
        totals.shares.add(&recording.shares);
        if recording.has_call_stacks && totals.with_call_stacks.as_ref().is_none_or(|first| numbered < *first) {
            totals.with_call_stacks = Some(numbered.clone());
        }
        for (matched, counts) in &recording.programs {
            let known = totals.programs.iter().position(|sum| Arc::ptr_eq(&sum.matched.program, &matched.program));
            let index = known.unwrap_or_else(|| {
                let memory = self.budget().nothing(Priority::Work);
                let counts = AddressCounts::default();
                totals.programs.push(ProgramSum { matched: matched.clone(), counts, first: numbered.clone(), memory });
                totals.programs.len() - 1
            });
            let sum = &mut totals.programs[index];
            if numbered < sum.first {
                sum.first = numbered.clone();
            }
            sum.counts.add_weighted(counts, input.weight);
            // The tables are counted twice, for their copies when they next grow.
            let missing = (2 * sum.counts.held_bytes()).saturating_sub(sum.memory.bytes());
            sum.memory.join(self.budget().reserve("counting the addresses of the recordings", missing)?);
        }
        Ok(())
    }

    /// Makes the profile of each program, and leaves the sum as it is. No recording may be added meanwhile.
    pub fn profiles(&self) -> Result<RecordedProfiles> {
        let totals = &mut *lock(&self.totals);
        let mut result = RecordedProfiles::default();
        if totals.recordings == 0 {
            return Ok(result);
        }
        totals.programs.sort_by(|one, other| (one.first.0, one.path()).cmp(&(other.first.0, other.path())));
        result.warnings = totals.shares.warnings();
        if let Some((order, name)) = &totals.with_call_stacks {
            let finding = "call stacks are not used, so the profile has no calling contexts";
            result.warnings.push(Warning::new(WarningKind::Notice, finding).in_input(name, *order));
        }
        for sum in &totals.programs {
            self.reader.resources.progress.check_cancelled()?;
            let profile = sum.profile(self.budget(), &mut result.warnings);
            result.profiles.extend(profile.map_err(|error| error.in_file(sum.path().display()))?);
        }
        if result.profiles.is_empty() {
            result.emptiness = Some(self.why_empty(totals)?);
        }
        for program in self.reader.wanted()?.named() {
            if !totals.programs.iter().any(|sum| Arc::ptr_eq(&sum.matched.program, program)) {
                let finding = Warning::new(WarningKind::Notice, "no recording has samples of this program");
                result.idle_programs.push(finding.in_input(&program.path.to_string_lossy(), u64::MAX));
            }
        }
        Ok(result)
    }

    fn why_empty(&self, totals: &RecordingTotals) -> Result<Error> {
        let named: Vec<_> =
            self.reader.wanted()?.named().iter().map(|program| program.path.to_string_lossy()).collect();
        let programs = if named.is_empty() { "the programs that were found".to_owned() } else { named.join(" or ") };
        let SampleShares { samples, taken, .. } = totals.shares;
        let cause = if let Some(sum) = totals.programs.first() {
            let program = sum.path().display();
            format!("all samples are in code without debug info; build {program} with -gline-tables-only or -g")
        } else if taken != 0 {
            format!("the samples in {programs} give no range of code that can have run; is it another build?")
        } else if samples != 0 {
            format!(
                "none of the {} is in {programs}; a recording finds its program by build id, or else by file name",
                counted(grouped(samples), "sample")
            )
        } else {
            "the recordings hold no samples".to_owned()
        };
        Ok(Error::new(ErrorKind::Denied, cause))
    }
}

impl ProgramSum {
    fn path(&self) -> &std::path::Path {
        &self.matched.program.path
    }

    /// The program's profile, or `None` if no sample has a source location.
    fn profile(&self, budget: &Budget, warnings: &mut Vec<Warning>) -> Result<Option<RecordedProfile>> {
        let code = &self.matched.code;
        let symbolized = symbolize(code, &self.counts, budget)?;
        if symbolized.unplaced != 0 {
            let share = percent(symbolized.unplaced as f64 / symbolized.executed as f64);
            let finding = format!("left out {share} of the instructions that ran, which {}", code.lack_of_source());
            warnings.push(
                Warning::new(WarningKind::DataDropped, finding).in_input(&self.path().to_string_lossy(), u64::MAX),
            );
        }
        if symbolized.functions.is_empty() {
            return Ok(None);
        }
        if symbolized.functions.has_saturated_count() {
            let finding =
                Warning::new(WarningKind::Overflow, "a count of the recordings overflowed, and stays at its ceiling");
            warnings.push(finding.in_input(&self.first.1, self.first.0));
        }

        let mut merger = sample::Merger::with_rules(Default::default(), MergeRules::default(), &Memory::of(budget));
        let mut kind = sample::Kind::default();
        kind.flow_sensitive = code.is_flow_sensitive;
        kind.probe_based = code.has_probes();
        merger.add_kind(kind);
        symbolized.functions.finish(|function| merger.add_function(&function, 1))?;
        drop(symbolized.memory);

        let bytes = to_bytes(&merger.finish()?)?;
        let _memory = budget.reserve("the profile of this program", bytes.capacity())?;
        let build_id = self.matched.program.build_id.clone();
        Ok(Some(RecordedProfile { name: self.first.1.clone(), build_id, bytes, _memory }))
    }
}

impl RecordingReader {
    /// The profiles of one recording alone, without its weight.
    pub fn profiles_of(self: &Arc<Self>, recording: &Recording, name: &str) -> Result<RecordedProfiles> {
        let sum = RecordingSum::new(self.clone());
        sum.add(recording, &Input::new(name, &[], 0, Default::default()))?;
        sum.profiles()
    }
}

impl RecordedProfiles {
    /// The profile of all the programs together, for a report. It is an error if there is none.
    pub fn into_one(mut self) -> Result<(Vec<u8>, Vec<Warning>)> {
        if let Some(emptiness) = self.emptiness {
            return Err(emptiness);
        }
        if let [only] = &mut self.profiles[..] {
            return Ok((std::mem::take(&mut only.bytes), self.warnings));
        }
        let mut merger = sample::Merger::new(sample::MergeOptions::default());
        for profile in &self.profiles {
            merger.add_bytes(&profile.name, &profile.bytes, 1)?;
        }
        let merged = merger.finish()?;
        self.warnings.extend_from_slice(merged.warnings());
        Ok((to_bytes(&merged)?, self.warnings))
    }
}

fn to_bytes(profile: &sample::Profile) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    profile.write(Output::stream(&mut bytes), &sample::WriteOptions::lossless())?;
    Ok(bytes)
}

impl SampleShares {
    /// Says what was left out.
    pub(super) fn warnings(&self) -> Vec<Warning> {
        let share = |part: u64, whole: u64, noun: &str| {
            format!("{} of {} ({})", grouped(part), counted(grouped(whole), noun), percent(part as f64 / whole as f64))
        };
        let mut warnings = Vec::new();
        if self.taken.saturating_add(self.outranked) < self.samples {
            let taken = share(self.taken, self.samples, "sample");
            let finding = format!("took {taken}; the others are in other programs or libraries, or in the kernel");
            warnings.push(Warning::new(WarningKind::Notice, finding));
        }
        if self.outranked != 0 {
            let left_out = share(self.outranked, self.samples, "sample");
            let finding =
                format!("left out {left_out}, which lack the branches that others have or do not measure time");
            warnings.push(Warning::new(WarningKind::DataDropped, finding));
        }
        if self.invalid_ranges != 0 {
            let dropped = share(self.invalid_ranges, self.ranges, "range");
            let finding = format!("dropped {dropped}, which run backwards, pass a jump or start inside an instruction");
            warnings.push(Warning::new(WarningKind::DataDropped, finding));
        }
        warnings
    }
}
