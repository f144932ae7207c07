//! A running sum of either kind, which learns the kind from its inputs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::options::Options;
use super::profile::{Kind, Profile};
use super::recordings::RecordedSamples;
use crate::diagnostic::{Deny, Error, Result, Warning};
use crate::instr::{CheckedInstr, InstrSum, OrderedInstr};
use crate::perf::{Recording, RecordingReader};
use crate::profile::{Accumulator, CheckedInput, FileFormat, Input, OrderedPart, RunningMerge, Variant};
use crate::sample::{CheckedSamples, OrderedSamples, SampleSum};
use crate::system::Resources;

/// A running merge of either kind.
pub(crate) type Merge = RunningMerge<Router>;

/// Sends each input to the sum of its kind. A stream cannot be looked at ahead of the merge, and a bad first file must
/// not decide the kind for the sound ones, so there is a sum for each.
pub(crate) struct Router {
    pub(super) instr: InstrSum,
    samples: SampleSum,
    recordings: RecordedSamples,
    /// The kind that the caller expects. An input of the other kind is then simply a bad one.
    expected: Option<Kind>,
    /// Whether any input looked like a sample profile, which decides the kind where none holds data.
    has_met_samples: AtomicBool,
    deny: Deny,
}

#[allow(clippy::large_enum_variant, reason = "it lives on the stack, for one input")]
pub(crate) enum CheckedProfile<'a> {
    Instr(CheckedInstr<'a>),
    Samples(CheckedSamples<'a>),
    Recording(Recording),
}

#[allow(clippy::large_enum_variant, reason = "a batch boxes the few that it holds")]
pub(crate) enum OrderedProfile {
    Instr(OrderedInstr),
    Samples(OrderedSamples),
}

impl Merge {
    pub fn start(options: &Options, resources: &Resources) -> Self {
        Self::around(InstrSum::new(options.instr.clone(), options.rules.clone(), resources), options, resources)
    }

    pub(super) fn around(instr: InstrSum, options: &Options, resources: &Resources) -> Self {
        let router = Router {
            instr,
            samples: SampleSum::new(options.sample.clone(), options.rules.clone(), resources),
            recordings: RecordedSamples::new(options, resources),
            expected: options.kind,
            has_met_samples: AtomicBool::new(false),
            deny: options.rules.deny,
        };
        Self::new(router, &options.rules, &resources.budget)
    }

    /// The kind that was asked for, or else that of the inputs so far.
    pub fn kind(&self) -> Option<Kind> {
        let router = self.sum().ok()?;
        let of_empty_inputs = router.has_met_samples.load(Relaxed).then_some(Kind::Sample);
        router.expected.or(self.variant().map(Kind::of)).or(of_empty_inputs)
    }

    /// The result that [`Self::finish`] would give now. The caller must see that no input is being added meanwhile.
    pub fn snapshot(&self) -> Result<Profile> {
        let router = self.sum()?;
        let profile = match self.kind() {
            Some(Kind::Sample) => Profile::Sample(router.recordings.snapshot(&router.samples)?),
            Some(Kind::Instr) | None => Profile::Instr(router.instr.snapshot()?),
        };
        router.deny.check(profile.warnings())?;
        Ok(profile)
    }

    /// Resolves the conflicts between inputs. It fails if the rules deny one of the findings.
    pub fn finish(self) -> Result<Profile> {
        let deny = self.sum()?.deny;
        let profile = self.resolve()?;
        deny.check(profile.warnings())?;
        Ok(profile)
    }

    /// Resolves the conflicts like [`Self::finish`], but does not fail for a denied finding.
    pub(super) fn resolve(self) -> Result<Profile> {
        match self.kind() {
            Some(Kind::Sample) => {
                let (samples, warnings) = self.into_samples()?;
                Ok(Profile::Sample(samples.finish()?.with_warnings(warnings)))
            }
            Some(Kind::Instr) | None => self.into_sum()?.instr.finish().map(Profile::Instr),
        }
    }

    /// Loses nothing to a conflict: profile `k` has the `k`th shape of each function, in input order.
    pub fn resolve_by_shape(self) -> Result<Vec<Profile>> {
        Ok(match self.kind() {
            Some(Kind::Sample) => {
                let (samples, mut warnings) = self.into_samples()?;
                let profiles = samples.finish_by_shape()?.into_iter();
                profiles.map(|profile| Profile::Sample(profile.with_warnings(std::mem::take(&mut warnings)))).collect()
            }
            Some(Kind::Instr) | None => {
                self.into_sum()?.instr.finish_by_shape()?.into_iter().map(Profile::Instr).collect()
            }
        })
    }

    /// The sum of samples with the profiles of the recordings added to it, and the warnings about those recordings.
    fn into_samples(self) -> Result<(SampleSum, Vec<Warning>)> {
        let Router { samples, recordings, .. } = self.into_sum()?;
        let warnings = recordings.finish(&samples)?;
        Ok((samples, warnings))
    }
}

impl Router {
    pub fn recording_reader(&self) -> &Arc<RecordingReader> {
        &self.recordings.sum.reader
    }

    /// Whether `input` is a file that is added faster at the end, by slices.
    pub(super) fn is_better_sliced(&self, input: &Input<'_>) -> bool {
        self.expected != Some(Kind::Sample) && self.instr.is_better_sliced(input)
    }
}

impl Accumulator for Router {
    type Checked<'a> = CheckedProfile<'a>;
    type Ordered = OrderedProfile;

    fn check<'a>(&self, input: &Input<'a>) -> Result<CheckedProfile<'a>> {
        if let FileFormat::Recording(format) = input.format {
            if self.expected == Some(Kind::Instr) {
                let cause = "a perf recording, where an instrumentation profile was expected";
                return Err(Error::malformed(cause).in_file(input.name));
            }
            self.has_met_samples.store(true, Relaxed);
            return self.recording_reader().read(input, format).map(CheckedProfile::Recording);
        }
        input.format.refuse_foreign().map_err(|error| error.in_file(input.name))?;
        let is_sample = input.format.is_sample();
        if self.expected.map_or(is_sample, |kind| kind == Kind::Sample) {
            self.has_met_samples.store(true, Relaxed);
            return self.samples.check(input).map(CheckedProfile::Samples);
        }
        match self.instr.check(input) {
            Err(error) if is_sample => {
                Err(error.context("a sample profile, where an instrumentation profile was expected"))
            }
            checked => checked.map(CheckedProfile::Instr),
        }
    }

    fn take_ordered(&self, checked: &mut CheckedProfile<'_>, input: &Input<'_>) -> Result<Option<OrderedProfile>> {
        Ok(match checked {
            CheckedProfile::Instr(checked) => self.instr.take_ordered(checked, input)?.map(OrderedProfile::Instr),
            CheckedProfile::Samples(checked) => self.samples.take_ordered(checked, input)?.map(OrderedProfile::Samples),
            CheckedProfile::Recording(_) => None,
        })
    }

    fn commit(&self, ordered: OrderedProfile) -> Result<()> {
        match ordered {
            OrderedProfile::Instr(ordered) => self.instr.commit(ordered),
            OrderedProfile::Samples(ordered) => self.samples.commit(ordered),
        }
    }

    fn add(&self, checked: CheckedProfile<'_>, input: &Input<'_>) -> Result<()> {
        match checked {
            CheckedProfile::Instr(checked) => self.instr.add(checked, input),
            CheckedProfile::Samples(checked) => {
                self.recordings.note_finished_profile(&checked, input);
                self.samples.add(checked, input)
            }
            CheckedProfile::Recording(recording) => self.recordings.add(&recording, input),
        }
    }
}

impl CheckedProfile<'_> {
    fn of_its_kind(&self) -> &dyn CheckedInput {
        match self {
            Self::Instr(checked) => checked,
            Self::Samples(checked) => checked,
            Self::Recording(recording) => recording,
        }
    }
}

impl CheckedInput for CheckedProfile<'_> {
    fn variant(&self) -> Option<Variant> {
        self.of_its_kind().variant()
    }

    fn total(&self) -> u128 {
        self.of_its_kind().total()
    }

    fn build_ids(&self) -> &[Vec<u8>] {
        self.of_its_kind().build_ids()
    }
}

impl OrderedPart for OrderedProfile {
    fn held_bytes(&self) -> usize {
        match self {
            Self::Instr(ordered) => ordered.held_bytes(),
            Self::Samples(ordered) => ordered.held_bytes(),
        }
    }
}
