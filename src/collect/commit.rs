//! Committing a batch: its files become segments, rejected files and receipts, in one change of the state.

use std::collections::HashSet;
use std::path::PathBuf;

use super::calendar::Calendar;
use super::deposit::Deposit;
use super::ledger::FileLedger;
use super::options::CollectOptions;
use super::plan::Planner;
use super::rejected::{self, FileFaults};
use super::repeats::{BatchVerdicts, FileVerdict};
use super::route::{self, UNROUTED};
use super::spool::SpoolBatch;
use super::state::StateChange;
use super::state::kept::KeptFiles;
use super::state::names::REJECTED;
use super::store::RouteStore;
use crate::diagnostic::{Error, Fault, Remedy, Result, Warning, WarningKind};
use crate::fleet::{Rejection, Report};

/// The result of committing a batch.
#[derive(Default)]
pub(super) struct BatchOutcome {
    /// The report of the merge, or `None` if all files went back to the spool.
    pub report: Option<Report>,
    /// For each file that went back to the spool to wait, the reason.
    pub postponed: Vec<Error>,
    /// The kept files that have changed since they counted.
    pub changed: Vec<PathBuf>,
    /// Failures of the system that held up only some files, or only compaction.
    pub failures: Vec<Error>,
}

pub(super) struct Committer<'a> {
    pub store: &'a mut RouteStore,
    pub kept: &'a mut KeptFiles,
    pub options: &'a CollectOptions,
}

/// A batch that has been merged, and is not committed yet.
struct MergedBatch {
    change: StateChange,
    ledger: FileLedger,
    verdicts: BatchVerdicts,
    /// The files that are past the retention.
    expired: HashSet<usize>,
    failures: Vec<Error>,
}

impl Committer<'_> {
    /// Merges and commits a batch. If a file whose counts are already in the merge must go back to the spool, the merge
    /// is done again without it.
    pub fn commit(&mut self, batch: &mut SpoolBatch) -> Result<BatchOutcome> {
        // A new build's program may have come since the last batch.
        self.options.merge.instr.binaries.forget_failures();
        rejected::undo(&self.store.state.folder.join(REJECTED), batch)?;
        let mut outcome = BatchOutcome::default();
        loop {
            batch.seal()?;
            if batch.files.is_empty() {
                return Ok(outcome);
            }
            let calendar = Calendar::now(self.options);
            // A merge may have failed because a file changed while it was read, so changes are checked before the
            // error.
            let merged = self.merge(batch, &calendar);
            if !batch.confirm()? {
                continue;
            }
            let mut merged = merged?;
            outcome.failures.append(&mut merged.failures);
            let is_partly_counted = postpone_files(batch, &mut merged.ledger, &mut outcome)?;
            if batch.places().next().is_none() {
                return Ok(outcome);
            }
            if !is_partly_counted {
                let verdicts = batch.files.iter().zip(&merged.verdicts.by_file);
                let changed = verdicts.filter(|&(_, &verdict)| verdict == FileVerdict::Changed);
                outcome.changed = changed.map(|(file, _)| file.path.clone()).collect();
                outcome.report = Some(self.finish(batch, merged, &calendar)?);
                return Ok(outcome);
            }
        }
    }

    fn merge(&self, batch: &SpoolBatch, calendar: &Calendar) -> Result<MergedBatch> {
        let CollectOptions { merge: options, routing, .. } = self.options;
        let route_depth = self.options.folders_in_route();
        let verdicts = BatchVerdicts::of(batch, &self.store.state, self.kept, self.options, calendar.now)?;
        let mut deposit = Deposit::new(self.store, self.options, calendar);
        let mut new = Vec::new();
        for (index, verdict) in verdicts.by_file.iter().enumerate() {
            match verdict {
                FileVerdict::New => new.push(index),
                FileVerdict::Repeat => {
                    // A repeat is not parsed, so a route by build id is not known.
                    let route = route::of_file(&batch.files[index].place, route_depth).unwrap_or_default();
                    deposit.tally(&route, FileLedger { duplicates: 1, ..FileLedger::default() });
                }
                FileVerdict::Touched | FileVerdict::Changed => {}
            }
        }
        let planner = Planner { options, routing: *routing, route_depth, calendar, drafts: &deposit.change.drafts };
        let plan = planner.plan(batch, &new)?;
        deposit.tally(UNROUTED, plan.unrouted);
        deposit.add(plan.routes)?;
        let Deposit { change, ledger, failures, expired, .. } = deposit;
        Ok(MergedBatch { change, ledger, verdicts, expired, failures })
    }

    fn finish(&mut self, batch: &SpoolBatch, merged: MergedBatch, calendar: &Calendar) -> Result<Report> {
        let MergedBatch { mut change, ledger, verdicts, expired, .. } = merged;
        rejected::keep(&self.store.state.folder.join(REJECTED), batch, &self.faults(batch, &ledger, &verdicts))?;
        let has_counted =
            |file| ledger.fates.get(&file).is_some_and(|fate| fate.has_merged) && !expired.contains(&file);
        verdicts.store(batch, has_counted, self.kept, &mut change, calendar.now)?;
        change.manifest.generation = change.manifest.generation.saturating_add(1);
        if !batch.is_in_place() {
            change.manifest.counted_batches.push(batch.name.clone());
        }
        let mut warnings = std::mem::take(&mut change.warnings);
        self.store.commit(change)?;
        if ledger.duplicates > 0 {
            warnings.push(warning_of_repeats(ledger.duplicates, batch, &verdicts));
        }
        let mut report = ledger.into_report();
        report.warnings.extend(warnings);
        Ok(report)
    }

    fn faults(&self, batch: &SpoolBatch, ledger: &FileLedger, verdicts: &BatchVerdicts) -> Vec<FileFaults> {
        let reason = |rejection: &Rejection| match rejection.error.remedy().zip(self.options.advice) {
            Some((remedy, advice)) => format!("{rejection}; {}", advice(remedy)),
            None => rejection.to_string(),
        };
        let bad = ledger.fates.iter().filter(|(_, fate)| !fate.rejections.is_empty());
        bad.map(|(&file, fate)| FileFaults {
            file,
            reasons: fate.rejections.iter().map(reason).collect(),
            partly_merged: fate.has_merged,
            identity: verdicts.identity(batch, file),
        })
        .collect()
    }
}

/// Moves the files that must wait back to the spool. Returns whether one of them has already been counted in part, as
/// an archive can be.
fn postpone_files(batch: &mut SpoolBatch, ledger: &mut FileLedger, outcome: &mut BatchOutcome) -> Result<bool> {
    let mut postponed = Vec::new();
    let mut is_partly_counted = false;
    for (&file, fate) in &mut ledger.fates {
        let Some(error) = fate.postponed.take() else { continue };
        is_partly_counted |= fate.is_tallied();
        postponed.push(file);
        if error.fault() == Fault::System {
            outcome.failures.push(error);
        } else {
            outcome.postponed.push(error);
        }
    }
    batch.postpone(&postponed)?;
    Ok(is_partly_counted)
}

fn warning_of_repeats(count: u64, batch: &SpoolBatch, verdicts: &BatchVerdicts) -> Warning {
    let fate = if batch.is_in_place() { "passed over" } else { "deleted" };
    let finding = Warning::new(WarningKind::Notice, format_args!("{fate} as repeats of counted files: {count}"));
    if verdicts.has_mirrored_repeats && !batch.is_in_place() {
        finding.with_remedy(Remedy::KeepInputs)
    } else {
        finding
    }
}
