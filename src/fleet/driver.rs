//! The one driver of merges from files. It goes over the inputs, and starts again when it must leave one out.
//!
//! A sum cannot give an input back, and some faults show only after counts have been added: the checksum of a packed
//! archive comes last, and the system can fail at any point. Starting again keeps the counts right, and costs sound
//! inputs nothing.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use super::batch::{FailedInput, SoundInputs};
use super::normalize::Normalize;
use super::options::Options;
use super::pass::{InputPass, PassEnd};
use super::policy::{self, FailureMode, Tolerance};
use super::profile::Profile;
use super::report::Report;
use super::router::Merge;
use super::tally::InputTally;
use crate::diagnostic::{Error, Fault, Result};
use crate::ingest::{Ingest, Inputs, Outcome, Verdict};
use crate::instr::InstrSum;
use crate::profile::{Admitted, CheckedInput, Input, Variant, Weight};
use crate::system::Loader;

/// A failure of the system that comes back this often, each time on other inputs, is not caused by any of them.
const MOST_FAILED_PASSES: usize = 4;
/// What messages call the result that a collector adds to.
const EARLIER_RESULT: &str = "the result so far";

/// Merges `inputs` on rayon's current pool. The result does not depend on the number of threads.
///
/// A path that is missing, no input at all, and inputs that cannot share a profile are errors whatever the failure
/// mode. The report comes with a failure too.
pub fn merge(inputs: &Inputs, options: &Options) -> (Result<Profile>, Report) {
    let (options, target) = match options.with_target() {
        Ok(prepared) => prepared,
        Err(error) => return (Err(error), Report::default()),
    };
    let (profiles, report) = merge_and_finish(inputs, &options, |driver, merge, merged| {
        let profile = driver.finish(merge)?;
        let Some(target) = &target else { return Ok(vec![profile]) };
        Ok(vec![target.fit(profile, merged)?])
    });
    (profiles.map(|mut profiles| profiles.swap_remove(0)), report)
}

/// The same for a partial result, which loses nothing to a conflict. See [`Driver::finish_by_shape`].
pub(crate) fn merge_by_shape(inputs: &Inputs, options: &Options) -> (Result<Vec<Profile>>, Report) {
    merge_and_finish(inputs, options, |driver, merge, _| driver.finish_by_shape(merge))
}

/// Adds all inputs and calls `finish`, which also gets the number of inputs that gave data.
fn merge_and_finish(
    inputs: &Inputs,
    options: &Options,
    finish: impl FnOnce(&Driver<'_>, Merge, u64) -> Result<Vec<Profile>>,
) -> (Result<Vec<Profile>>, Report) {
    let mut driver = Driver::new(Cow::Borrowed(inputs), options);
    let added = driver.add_inputs();
    let mut report = std::mem::take(&mut driver.report);
    report.rejected = driver.rejected.drain(..).map(|failed| failed.rejection).collect();
    let profile = added.and_then(|merge| {
        if report.total() == 0 {
            return Err(Error::usage("no input files specified, or none found in the given paths"));
        }
        let start = Instant::now();
        let profile = finish(&driver, merge, report.merged);
        report.timings.push(("finish", start.elapsed()));
        let findings = profile.as_ref().map_or_else(Error::findings, |profiles| profiles[0].warnings());
        policy::enforce(report.rejected.len() as u64, report.total(), options.failure_mode, options.max_rejected)
            .map_err(|error| error.with_findings(findings))?;
        profile
    });
    (profile, report)
}

/// Runs the passes of one merge. A collector sets the public fields before it calls [`Self::add_inputs`], and reads the
/// last three afterwards.
pub(crate) struct Driver<'a> {
    inputs: Cow<'a, Inputs>,
    options: &'a Options,
    pub ingest: Ingest,
    pub tolerance: Tolerance,
    /// A stored result that the sum starts from.
    pub base: Option<&'a Path>,
    /// The variant of the earlier result, with which the inputs must be compatible as well as with each other.
    pub known: Option<Variant>,
    /// For each operand that has one, the name that messages use in the place of its path.
    pub names: Vec<Option<String>>,

    /// The variants that an earlier pass accepted, if it found out too late that some input it had added clashes with
    /// them.
    admitted: Option<Admitted>,
    /// The orders of the inputs that failed when a part of them may have been added.
    left_out: BTreeSet<u64>,
    operand_totals: Vec<u128>,
    read_a_pipe: bool,

    /// The report of the last pass, without its rejections.
    pub report: Report,
    /// The inputs that were added, if the tolerance is [`Tolerance::Everything`].
    pub sound: Vec<SoundInputs>,
    /// The inputs that were left out, in input order.
    pub rejected: Vec<FailedInput>,
}

impl<'a> Driver<'a> {
    pub fn new(inputs: Cow<'a, Inputs>, options: &'a Options) -> Self {
        Self {
            inputs,
            options,
            ingest: options.ingest(),
            tolerance: Tolerance::BadInputs,
            base: None,
            known: None,
            names: Vec::new(),
            admitted: None,
            left_out: BTreeSet::new(),
            operand_totals: Vec::new(),
            read_a_pipe: false,
            report: Report::default(),
            sound: Vec::new(),
            rejected: Vec::new(),
        }
    }

    /// Adds exactly the inputs that are sound and compatible. Of two that clash, the earlier one is kept.
    pub fn add_inputs(&mut self) -> Result<Merge> {
        let mut failed_passes = 0;
        let mut blamed = Vec::new();
        loop {
            let merge = Merge::start(self.options, &self.ingest.resources);
            if matches!(self.options.normalize, Some(Normalize::Operands(_))) {
                self.operand_totals = self.measure_operands(&merge)?;
            }
            let mut tally = InputTally::new(&self.inputs, self.options, self.tolerance);
            let end = self.feed(&merge, &mut tally);
            self.report = Report { kind: merge.kind(), ..tally.take_report() };
            self.sound = tally.sound;
            self.rejected = tally.rejected;
            self.rejected.sort_by_key(|failed| failed.order);
            let PassEnd { read_a_pipe, timings, sliced } = end?;
            self.read_a_pipe = read_a_pipe;
            self.report.timings = timings;
            self.report.sliced = sliced;

            // A merge that tolerates no bad input is about to fail for the same archive.
            if self.tolerance == Tolerance::BadInputs && self.options.failure_mode == FailureMode::Any {
                return Ok(merge);
            }
            if tally.suspects.is_empty() && tally.blamed.is_empty() {
                if tally.has_late_clash {
                    self.admitted = Some(merge.admitted());
                    continue;
                }
                self.rejected.append(&mut blamed);
                self.rejected.sort_by_key(|failed| failed.order);
                return Ok(merge);
            }
            if let Some(archive) = tally.suspects.keys().min().filter(|_| read_a_pipe) {
                let cause = "its members were merged before the damage showed, and a pipe cannot be read again";
                return Err(Error::malformed(cause).in_file(archive));
            }
            if let Some(first) = tally.blamed.iter().position(|failed| failed.rejection.error.fault() == Fault::System)
            {
                failed_passes += 1;
                if failed_passes == MOST_FAILED_PASSES {
                    return Err(tally.blamed.swap_remove(first).rejection.error);
                }
            }
            self.left_out.extend(tally.blamed.iter().map(|failed| failed.order));
            blamed.extend(tally.blamed);
            self.ingest.distrusted.extend(tally.suspects);
            // An input that is now left out may have set the variant, so the next pass finds that out again.
            self.admitted = None;
        }
    }

    /// Resolves the conflicts between inputs. It fails if the rules deny one of the findings.
    pub fn finish(&self, merge: Merge) -> Result<Profile> {
        let mut profile = merge.resolve()?;
        self.judge(&mut profile)?;
        Ok(profile)
    }

    /// The same, losing nothing to a conflict: profile `k` has the `k`th shape of each function, in input order.
    pub fn finish_by_shape(&self, merge: Merge) -> Result<Vec<Profile>> {
        let mut profiles = merge.resolve_by_shape()?;
        // Only the first profile has warnings.
        self.judge(&mut profiles[0])?;
        Ok(profiles)
    }

    /// Finds the inputs that made counts overflow, and then applies the rules to the findings.
    fn judge(&self, profile: &mut Profile) -> Result<()> {
        if let Profile::Instr(profile) = profile
            && let Some(tracer) = InstrSum::tracer_for(profile, self.options.instr.clone(), self.options.rules.clone())
        {
            let mut traced = None;
            if !self.read_a_pipe {
                let merge = Merge::around(tracer, self.options, &self.ingest.resources);
                self.feed(&merge, &mut InputTally::new(&self.inputs, self.options, self.tolerance))?;
                traced = Some(merge.into_sum()?.instr.finish()?);
            }
            profile.blame_overflows(traced);
        }
        self.options.rules.deny.check(profile.warnings())
    }

    fn feed(&self, merge: &Merge, tally: &mut InputTally<'_>) -> Result<PassEnd> {
        merge.admit(|admitted| match (&self.admitted, self.known) {
            (Some(earlier), _) => admitted.absorb(earlier),
            (None, Some(known)) => admitted.admit(known, EARLIER_RESULT),
            (None, None) => Ok(()),
        })?;
        if let Some(base) = self.base {
            let add = |bytes: &[u8]| {
                merge.add_input(&Input { is_result: true, ..Input::new(EARLIER_RESULT, bytes, 0, Weight::ONE) })
            };
            Loader::default().with_file(base, add)?;
        }
        let pass = InputPass {
            merge,
            ingest: &self.ingest,
            inputs: &self.inputs,
            names: &self.names,
            left_out: &self.left_out,
            normalize: self.options.normalize,
            operand_totals: &self.operand_totals,
            measures: self.options.measures(),
            // A file that is set aside is added last, which is too late to tell which of two incompatible inputs came
            // first.
            sets_aside: self.tolerance == Tolerance::BadInputs,
        };
        pass.run(tally)
    }

    /// Finds the total of each operand, without adding any input. Bad inputs are reported by the pass that adds them.
    fn measure_operands(&self, merge: &Merge) -> Result<Vec<u128>> {
        let mut totals = vec![0u128; self.inputs.len()];
        let note = |Outcome { operand, verdict, .. }| match verdict {
            Verdict::Done(total) => {
                totals[operand] = totals[operand].saturating_add(total);
                Ok(())
            }
            Verdict::Failed(error) if !self.tolerance.allows(error.fault()) => Err(error),
            Verdict::Failed(_) | Verdict::Skipped(_) | Verdict::Suspect(_) => Ok(()),
        };
        if self.ingest.run(&self.inputs, |input| Ok(merge.check(input)?.total()), note)?.read_a_pipe {
            return Err(Error::usage(
                "normalising by operand reads the inputs twice, and one is a pipe; save it to a file",
            ));
        }
        Ok(totals)
    }
}
