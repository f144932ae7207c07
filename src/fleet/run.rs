//! One merge from start to end: check and add the inputs, keep the tally, apply the policy.

use std::time::Instant;

use super::normalize::Normalize;
use super::options::Options;
use super::policy::{self, FailureMode};
use super::profile::Profile;
use super::report::Report;
use super::router::Merge;
use super::tally::{Added, Batch, Tally};
use crate::diagnostic::{Error, Result};
use crate::ingest::{Ingest, Inputs, Outcome, Run, Verdict};
use crate::instr::Method;
use crate::profile::{Accumulator, CheckedInput, Input};

/// Merges `inputs` on rayon's current pool. The result does not depend on the number of threads.
///
/// A path that is missing, no input at all, and inputs that cannot share a profile are errors
/// whatever the failure mode. The report comes with a failure too.
pub fn merge(inputs: &Inputs, options: &Options) -> (Result<Profile>, Report) {
    let mut report = Report::default();
    let profile = add_sound_inputs(inputs, options, &mut report).and_then(|(merge, ingest, run)| {
        if report.total() == 0 {
            return Err(Error::usage("no input files specified, or none found in the given paths"));
        }
        let start = Instant::now();
        let replay = |tracer: &Merge| {
            if run.read_a_pipe {
                Ok(false)
            } else {
                feed(tracer, &ingest, inputs, &mut Tally::new(inputs, options)).map(|_| true)
            }
        };
        let profile = merge.finish_replaying(options, replay);
        report.timings.push(("finish", start.elapsed()));
        let findings = profile.as_ref().map_or_else(Error::findings, Profile::warnings);
        policy::enforce(report.rejected.len() as u64, report.total(), options.failure_mode, options.max_rejected)
            .map_err(|error| error.with_findings(findings))?;
        profile
    });
    (profile, report)
}

/// Some damage shows only after counts have been added: in a compressed archive, whose checksum comes last, and in an
/// indexed file that is read by slices. Starting again keeps the counts right, and costs sound inputs nothing.
fn add_sound_inputs(inputs: &Inputs, options: &Options, report: &mut Report) -> Result<(Merge, Ingest, Run)> {
    let mut ingest = options.ingest();
    let mut method = if inputs.can_be_read_again() { Method::BySlices } else { Method::InputByInput };
    loop {
        let start = Instant::now();
        let mut merge = Merge::with_method(options, method.clone());
        if matches!(options.normalize, Some(Normalize::Operands(_))) {
            merge.operand_totals = operand_totals(&merge, &ingest, inputs)?;
        }
        let mut tally = Tally::new(inputs, options);
        let run = feed(&merge, &ingest, inputs, &mut tally);
        *report = Report { kind: merge.kind(), ..tally.take_report() };
        let run = run?;
        match merge.add_slices() {
            Err(error) if run.read_a_pipe => {
                return Err(error.context("an indexed input cannot be merged, and a pipe cannot be read again"));
            }
            Err(_) => {
                method = Method::InputByInput;
                continue;
            }
            Ok(()) => {}
        }
        report.timings = vec![("read", start.elapsed().saturating_sub(run.serial)), ("commit", run.serial)];
        // The strict mode is about to fail for the same archive.
        match tally.suspects.keys().min().filter(|_| options.failure_mode != FailureMode::Any) {
            None => return Ok((merge, ingest, run)),
            Some(name) if run.read_a_pipe => {
                let cause = "its members were merged before the damage showed, and a pipe cannot be read again";
                return Err(Error::malformed(cause).in_file(name));
            }
            Some(_) => ingest.distrusted.extend(tally.suspects),
        }
    }
}

/// Checks every input and adds none. What is wrong with one is left for the pass that adds them to tell.
fn operand_totals(merge: &Merge, ingest: &Ingest, inputs: &Inputs) -> Result<Vec<u128>> {
    let mut totals = vec![0u128; inputs.len()];
    let run = ingest.run(
        inputs,
        |input| Ok(merge.check(input)?.total()),
        |Outcome { operand, verdict, .. }| match verdict {
            Verdict::Done(total) => {
                totals[operand] = totals[operand].saturating_add(total);
                Ok(())
            }
            Verdict::Failed(error) if !policy::can_reject(&error) => Err(error),
            Verdict::Failed(_) | Verdict::Skipped(_) | Verdict::Suspect(_) => Ok(()),
        },
    )?;
    if run.read_a_pipe {
        return Err(Error::usage(
            "normalising by operand reads the inputs twice, and one is a pipe; save it to a file",
        ));
    }
    Ok(totals)
}

/// Takes every input through the steps of an [`Accumulator`].
fn feed(merge: &Merge, ingest: &Ingest, inputs: &Inputs, tally: &mut Tally<'_>) -> Result<Run> {
    let measures = tally.measures_shares();
    let check_and_add = |input: &Input<'_>| {
        let mut checked = merge.check(input)?;
        let is_empty = checked.is_empty();
        let form = checked.form();
        let build_ids = checked.build_ids().to_vec();
        let ordered = merge.take_ordered(&mut checked, input)?;
        let gave = if measures {
            Some(merge.add_measured(checked, input)?)
        } else {
            merge.add(checked, input).map(|()| None)?
        };
        Ok(Added { is_empty, form, build_ids, ordered, gave })
    };
    ingest.run_batched(inputs, check_and_add, Batch::gather, |batch| tally.count(merge, batch))
}
