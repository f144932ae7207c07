//! One merge from start to end: fold the inputs, keep the tally, apply the policy.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::any::{AnyMerger, Kind, Profile};
use super::driver::{DEFAULT_MAX_INFLATED_SIZE, Driver, Outcome, Progress, Verdict};
use super::policy::{self, FailureMode, MaxRejected};
use super::report::{Rejection, Report};
use crate::error::{Error, Result};
use crate::instr;
use crate::io::{Distrusted, Inputs};
use crate::sample;
use crate::warning::Warnings;

/// How many inputs are merged. The default is that of `profweld merge`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The kind of profile to expect. Without one the inputs decide, and must agree.
    pub kind: Option<Kind>,
    /// How instrumentation profiles are merged.
    pub instr: instr::MergeOptions,
    /// How sample profiles are merged.
    pub sample: sample::MergeOptions,
    /// When bad inputs fail the merge.
    pub failure_mode: FailureMode,
    /// A budget for the bad inputs that the failure mode tolerates.
    pub max_rejected: Option<MaxRejected>,
    /// The most bytes that one profile from a packed file or a pipe may have; 2 GiB by default.
    pub max_inflated_size: u64,
    /// Files to leave out of directories, such as the output of an earlier merge.
    pub exclude: Vec<PathBuf>,
    pub(crate) progress: Arc<Progress>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kind: None,
            instr: instr::MergeOptions::default(),
            sample: sample::MergeOptions::default(),
            failure_mode: FailureMode::default(),
            max_rejected: None,
            max_inflated_size: DEFAULT_MAX_INFLATED_SIZE,
            exclude: Vec::new(),
            progress: Arc::default(),
        }
    }
}

/// Merges `inputs` on rayon's current pool. The result does not depend on the number of threads.
///
/// A path that is missing, no input at all, and inputs that cannot share a profile are errors
/// whatever the failure mode. The report comes with a failure too.
pub fn merge(inputs: &Inputs, options: &Options) -> (Result<Profile>, Report) {
    let mut report = Report::default();
    let profile = fold_sound_inputs(inputs, options, &mut report).and_then(|merger| {
        if report.total() == 0 {
            return Err(Error::usage("no input files specified, or none found in the given paths"));
        }
        let start = Instant::now();
        let profile = merger.finish();
        report.timings.push(("finish", start.elapsed()));
        let findings = profile.as_ref().map_or_else(Error::findings, Profile::warnings);
        policy::enforce(&report, options.failure_mode, options.max_rejected)
            .map_err(|error| error.with_findings(findings))?;
        profile
    });
    (profile, report)
}

/// A compressed archive fails its checksum only after its members have been added. Starting
/// again without it keeps the counts right, and costs sound inputs nothing.
fn fold_sound_inputs(inputs: &Inputs, options: &Options, report: &mut Report) -> Result<AnyMerger> {
    let mut driver = Driver {
        max_inflated_size: options.max_inflated_size,
        exclude: options.exclude.clone(),
        progress: Arc::clone(&options.progress),
        ..Driver::default()
    };
    loop {
        let start = Instant::now();
        let mut merger = AnyMerger::new(options);
        let mut tally = Tally::default();
        let run = driver.run(&mut merger, inputs, |outcome| tally.count(outcome));
        *report = Report { kind: merger.kind(), warnings: tally.warnings.into_vec(), ..tally.report };
        let run = run?;
        report.timings = vec![("read", start.elapsed() - run.committing), ("commit", run.committing)];
        // The strict mode is about to fail for the same archive.
        let suspect = tally.suspects.keys().min().filter(|_| options.failure_mode != FailureMode::Any);
        match suspect {
            None => return Ok(merger),
            Some(name) if run.read_a_pipe => {
                let cause = "its members were merged before the damage showed, and a pipe cannot be read again";
                return Err(Error::malformed(cause).in_file(name));
            }
            Some(_) => driver.distrusted.extend(tally.suspects),
        }
    }
}

#[derive(Default)]
struct Tally {
    report: Report,
    warnings: Warnings,
    suspects: Distrusted,
}

impl Tally {
    fn count(&mut self, Outcome { name: input, verdict, .. }: Outcome) -> Result<()> {
        match verdict {
            Verdict::Merged { build_ids } => self.report.count_merged(build_ids),
            Verdict::Empty => self.report.empty += 1,
            Verdict::Skipped(warning) => self.warnings.push(warning),
            Verdict::Rejected(error) => self.report.rejected.push(Rejection { input, error }),
            Verdict::Suspect(error) => {
                self.suspects.insert(input.clone(), error.message().to_owned());
                self.report.rejected.push(Rejection { input, error });
            }
            Verdict::Fatal(error) => return Err(error),
        }
        Ok(())
    }
}
