//! How much one input gives to the functions in question.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::binary::Binaries;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::inspect::NamedProfile;
use crate::inspect::explain::breakdown::total_of;
use crate::inspect::explain::{Attribution, Breakdown, BreakdownOptions};
use crate::inspect::heap::AllocationReader;
use crate::inspect::report::{NameSearch, ReportSubject};
use crate::inspect::source::{InstrFile, RecordingConverter};
use crate::instr::{self, Kind, RecordRef};
use crate::profile::Input;

/// The slots in the cache of pattern matches. Two megabytes are enough for the functions that run in most programs.
const REMEMBERED_NAMES: usize = 1 << 18;

/// Which counts to attribute to the inputs.
#[derive(Clone, Copy)]
pub(crate) struct BlameQuestion<'a> {
    /// The functions whose counts are added, or `None` for all.
    pub pattern: Option<&'a NameSearch>,
    pub by: Attribution,
    pub reading: &'a BreakdownOptions,
}

/// What one input adds to a merge.
#[derive(Default)]
pub(super) struct InputContribution {
    /// The kind of the input, or `None` for an empty file.
    pub subject: Option<ReportSubject>,
    /// The sum of the matching counts, times the input's weight.
    pub total: u128,
    pub warnings: Vec<Warning>,
}

/// Weighs inputs on any thread, and remembers what the runs of one program have in common.
pub(super) struct InputWeigher<'a> {
    question: BlameQuestion<'a>,
    checker: instr::Checker,
    heap_reader: AllocationReader,
    recordings: RecordingConverter,
    /// A direct-mapped cache of which names match the pattern. Each slot holds an MD5 whose lowest bit is replaced by
    /// the answer. No information is lost, because the low bits of the MD5 choose the slot.
    match_cache: Vec<AtomicU64>,
}

/// The sums of the records from before and after inlining. A sum is `None` if there is no such record.
#[derive(Default)]
struct StageSums {
    before_inlining: Option<u128>,
    after_inlining: Option<u128>,
}

impl<'a> InputWeigher<'a> {
    pub fn new(question: BlameQuestion<'a>) -> Self {
        let places = if question.pattern.is_some() { REMEMBERED_NAMES } else { 0 };
        Self {
            question,
            // A merge refuses an impossibly large counter, but finding its input is what `blame` is for.
            checker: instr::Checker::keeping_wild_counters(),
            heap_reader: AllocationReader::new(question.reading.binaries.clone()),
            recordings: RecordingConverter::new(&question.reading.binaries),
            match_cache: (0..places as u64).map(|place| AtomicU64::new(!place)).collect(),
        }
    }

    pub fn weigh(&self, input: &Input<'_>) -> Result<InputContribution> {
        if input.bytes.is_empty() {
            return Ok(InputContribution::default());
        }
        let named = NamedProfile { name: input.name, bytes: input.bytes };
        let reading = self.question.reading;
        let subject = reading.subject_of(input.bytes);
        let (total, warnings) = match subject {
            ReportSubject::Instr => {
                self.of_counters(input, &reading.binaries).map_err(|error| error.in_file(input.name))?
            }
            ReportSubject::Sample => match self.recordings.convert(named)? {
                Some(recorded) if recorded.profiles.is_empty() => (0, Vec::new()),
                Some(recorded) => self.of_breakdown(Breakdown::of_recording(input.name, recorded, reading)?),
                None => self.of_breakdown(Breakdown::read(named, reading)?),
            },
            ReportSubject::Memory => self.of_breakdown(Breakdown::of_heap(named, &self.heap_reader, reading)?),
        };
        let total = match input.weight.as_whole() {
            _ if total == 0 => total,
            Some(weight) => total.saturating_mul(weight.into()),
            None => ((total as f64 * input.weight.to_f64()).round() as u128).max(1),
        };
        Ok(InputContribution { subject: Some(subject), total, warnings })
    }

    fn of_breakdown(&self, profile: Breakdown) -> (u128, Vec<Warning>) {
        let counted = profile.functions.iter().filter(|function| function.count(self.question.by) != 0);
        let chosen = counted.filter(|function| self.matches(profile.name(function), function.md5));
        (chosen.map(|function| u128::from(function.count(self.question.by))).sum(), profile.warnings)
    }

    fn of_counters(&self, input: &Input<'_>, binaries: &Binaries) -> Result<(u128, Vec<Warning>)> {
        let contents = self.checker.read(input.bytes, binaries)?;
        let is_ir = contents.kind.contains(Kind::IR);
        let file = InstrFile::new(input.bytes, contents);
        let parts = file.in_parts(|records| self.sum(records, is_ir));
        let sum = |stage: fn(&StageSums) -> Option<u128>| parts.iter().filter_map(stage).reduce(|a, b| a + b);
        // The runs of a build with -fcs-profile-generate have only the counts from after inlining.
        let before_inlining = sum(|sums| sums.before_inlining).filter(|_| !self.question.reading.context_sensitive);
        let total = before_inlining.or(sum(|sums| sums.after_inlining)).unwrap_or(0);
        let lacks_them =
            self.question.reading.context_sensitive && !file.contents.kind.contains(Kind::CONTEXT_SENSITIVE);
        let lack = lacks_them.then(|| Warning::new(WarningKind::Notice, "the profile has no context-sensitive counts"));
        let warnings = file.contents.warnings.iter().cloned().chain(lack);
        let warnings = warnings.map(|warning| warning.in_input(input.name, input.order)).collect();
        drop(file);
        self.checker.tidy();
        Ok((total, warnings))
    }

    fn sum(&self, records: &[RecordRef<'_>], is_ir: bool) -> StageSums {
        let mut sums = StageSums::default();
        for record in records {
            let is_later = is_ir && record.is_context_sensitive();
            let sum = if is_later { &mut sums.after_inlining } else { &mut sums.before_inlining }.get_or_insert(0);
            let total = total_of(record);
            if total != 0 && self.matches(record.name, record.name_hash) {
                *sum += u128::from(total);
            }
        }
        sums
    }

    #[inline]
    fn matches(&self, name: &[u8], md5: u64) -> bool {
        let remembering = |pattern: &NameSearch| {
            let place = &self.match_cache[md5 as usize % REMEMBERED_NAMES];
            let remembered = place.load(Relaxed);
            if remembered >> 1 == md5 >> 1 {
                return remembered & 1 != 0;
            }
            let matches = pattern.matches(name, md5);
            place.store(md5 & !1 | u64::from(matches), Relaxed);
            matches
        };
        self.question.pattern.is_none_or(remembering)
    }
}
