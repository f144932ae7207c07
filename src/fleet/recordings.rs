//! Recordings in a merge. They wait in a sum of their own, and join the sample profiles at the end.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::options::Options;
use crate::diagnostic::{Result, Warning};
use crate::perf::{ProgramNeed, RecordedProfiles, Recording, RecordingReader, RecordingSum};
use crate::profile::{Accumulator, CheckedInput, Input, MergeRules, Weight};
use crate::sample::{self, CheckedSamples, SampleSum};
use crate::system::Resources;

pub(super) struct RecordedSamples {
    pub sum: RecordingSum,
    /// The highest order of any input so far. The profiles of the recordings come after it.
    last_order: AtomicU64,
    /// Whether any sample profile among the inputs holds data.
    has_finished_profiles: AtomicBool,
    options: sample::MergeOptions,
    rules: MergeRules,
    resources: Resources,
}

impl RecordedSamples {
    pub fn new(options: &Options, resources: &Resources) -> Self {
        let need = if options.waits_for_programs { ProgramNeed::Recorded } else { ProgramNeed::Named };
        Self {
            sum: RecordingSum::new(Arc::new(RecordingReader::new(&options.instr.binaries, need, resources))),
            last_order: AtomicU64::new(0),
            has_finished_profiles: AtomicBool::new(false),
            options: options.sample.clone(),
            rules: options.rules.clone(),
            resources: resources.clone(),
        }
    }

    pub fn add(&self, recording: &Recording, input: &Input<'_>) -> Result<()> {
        self.last_order.fetch_max(input.order, Relaxed);
        self.sum.add(recording, input)
    }

    pub fn note_finished_profile(&self, checked: &CheckedSamples<'_>, input: &Input<'_>) {
        self.last_order.fetch_max(input.order, Relaxed);
        self.has_finished_profiles.fetch_or(checked.variant().is_some(), Relaxed);
    }

    /// Adds the profile of each program to `samples`, and returns the warnings about the recordings.
    pub fn finish(self, samples: &SampleSum) -> Result<Vec<Warning>> {
        let mut recorded = self.sum.profiles()?;
        // A part of the inputs may well lack some or all of the programs, as long as other parts have them.
        if !self.rules.is_partial {
            if let Some(emptiness) = recorded.emptiness.take()
                && !self.has_finished_profiles.load(Relaxed)
            {
                return Err(emptiness);
            }
            recorded.warnings.append(&mut recorded.idle_programs);
        }
        let first_order = self.last_order.load(Relaxed) + 1;
        // Freeing the debug info of the programs leaves more memory for the sum.
        drop(self);
        add_profiles(recorded, first_order, samples)
    }

    /// What `samples` would give after [`Self::finish`]. Neither sum changes.
    pub fn snapshot(&self, samples: &SampleSum) -> Result<sample::Profile> {
        let recorded = self.sum.profiles()?;
        let finished = samples.snapshot()?;
        if recorded.profiles.is_empty() {
            return Ok(finished.with_warnings(recorded.warnings));
        }
        let both = SampleSum::new(self.options.clone(), self.rules.clone(), &self.resources);
        let input = Input { is_result: true, ..Input::new("the sample profiles", &[], 0, Weight::ONE) };
        both.add_in_order(CheckedSamples::of_profile(&finished, false)?, &input)?;
        let warnings = add_profiles(recorded, 1, &both)?;
        Ok(both.finish()?.with_warnings(warnings))
    }
}

fn add_profiles(recorded: RecordedProfiles, first_order: u64, samples: &SampleSum) -> Result<Vec<Warning>> {
    for (order, profile) in (first_order..).zip(recorded.profiles) {
        // The recordings were checked for compatibility when they came, so this profile needs no such check.
        let input = Input::new(&profile.name, &profile.bytes, order, Weight::ONE);
        samples.add_in_order(samples.check(&input)?, &input)?;
    }
    Ok(recorded.warnings)
}
