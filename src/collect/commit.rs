//! Making a batch count: its files become segments, rejected files and receipts, in one change of the state.

use hashbrown::HashSet;
use rayon::prelude::*;

use super::calendar::Calendar;
use super::deposit::Deposit;
use super::ledger::Ledger;
use super::options::CollectOptions;
use super::plan::Planner;
use super::rejected::{self, Faults};
use super::route::{Routing, UNROUTED, safe_name};
use super::spool::batch::Batch;
use super::spool::place;
use super::state::receipts::{Fingerprint, Receipts, fingerprint};
use super::state::{Change, REJECTED};
use super::store::Store;
use crate::diagnostic::{Error, Fault, Result, Warning, WarningKind};
use crate::fleet::{Rejection, Report};

/// What a batch came to.
#[derive(Default)]
pub(super) struct Outcome {
    /// Nothing if all its files went back to the spool.
    pub report: Option<Report>,
    /// Why files went back to wait, once for each.
    pub postponed: Vec<Error>,
    /// Failures of the system that held up only some files, or only compaction.
    pub failures: Vec<Error>,
}

pub(super) struct Committer<'a> {
    pub store: &'a mut Store,
    pub receipts: Option<&'a mut Receipts>,
    pub options: &'a CollectOptions,
}

/// A batch that has been merged, and does not count yet.
struct Prepared {
    change: Change,
    ledger: Ledger,
    /// By the index of the file, and nothing for a duplicate. It is empty if retries are not looked for.
    fingerprints: Vec<Option<Fingerprint>>,
    failures: Vec<Error>,
}

impl Committer<'_> {
    /// Starts again whenever a file that has given counts must go back to the spool.
    pub fn commit(&mut self, batch: &mut Batch) -> Result<Outcome> {
        // A new build's program may have come since the last batch.
        self.options.merge.instr.binaries.forget_failures();
        rejected::undo(&self.store.state.folder.join(REJECTED), batch)?;
        let mut outcome = Outcome::default();
        loop {
            batch.seal()?;
            if batch.files.is_empty() {
                return Ok(outcome);
            }
            let calendar = Calendar::now(self.options);
            let prepared = self.prepare(batch, &calendar);
            if !batch.confirm()? {
                continue;
            }
            let mut prepared = prepared?;
            outcome.failures.append(&mut prepared.failures);
            let mut postponed = Vec::new();
            let mut spoils_counts = false;
            for (&file, fate) in &mut prepared.ledger.fates {
                let Some(error) = fate.postponed.take() else { continue };
                spoils_counts |= fate.is_tallied();
                postponed.push(file);
                if error.fault() == Fault::System { &mut outcome.failures } else { &mut outcome.postponed }.push(error);
            }
            batch.postpone(&postponed)?;
            if batch.places().next().is_none() {
                return Ok(outcome);
            } else if !spoils_counts {
                return Ok(Outcome { report: Some(self.finish(batch, prepared, &calendar)?), ..outcome });
            }
        }
    }

    fn prepare(&self, batch: &Batch, calendar: &Calendar) -> Result<Prepared> {
        let mut deposit = Deposit::new(self.store, self.options, calendar);
        let fingerprints = self.fingerprints(batch, calendar)?;
        let (duplicates, new): (Vec<_>, Vec<_>) =
            (0..batch.files.len()).partition(|&file| fingerprints.get(file).is_some_and(Option::is_none));
        let CollectOptions { merge: options, routing, .. } = self.options;
        for file in duplicates {
            // A duplicate is not parsed, so its build id is not known.
            let folder = place::top_folder(&batch.files[file].place).filter(|_| *routing == Some(Routing::Directory));
            deposit.tally(&folder.map(safe_name).unwrap_or_default(), Ledger { duplicates: 1, ..Ledger::default() });
        }
        let planner = Planner { options, routing: *routing, calendar, drafts: &deposit.change.drafts };
        let plan = planner.plan(batch, new.into_iter())?;
        deposit.tally(UNROUTED, plan.unrouted);
        plan.destinations.into_iter().try_for_each(|(destination, sources)| deposit.add(&destination, sources))?;
        let Deposit { change, ledger, failures, .. } = deposit;
        Ok(Prepared { change, ledger, fingerprints, failures })
    }

    fn fingerprints(&self, batch: &Batch, calendar: &Calendar) -> Result<Vec<Option<Fingerprint>>> {
        let Some(receipts) = &self.receipts else { return Ok(Vec::new()) };
        let all = batch.files.par_iter().map(|file| fingerprint(&place::to_bytes(&file.place), &file.path));
        let mut met = HashSet::new();
        let is_new = |fingerprint: &Fingerprint| !receipts.has(fingerprint, calendar.now);
        let all: Vec<_> = all.collect::<Result<_>>()?;
        Ok(all.into_iter().map(|fingerprint| Some(fingerprint).filter(|new| is_new(new) && met.insert(*new))).collect())
    }

    fn faults(&self, ledger: &Ledger) -> Vec<Faults> {
        let reason = |rejection: &Rejection| match rejection.error.remedy().zip(self.options.advice) {
            Some((remedy, advice)) => format!("{rejection}; {}", advice(remedy)),
            None => rejection.to_string(),
        };
        let bad = ledger.fates.iter().filter(|(_, fate)| !fate.rejections.is_empty());
        bad.map(|(&file, fate)| Faults {
            file,
            reasons: fate.rejections.iter().map(reason).collect(),
            partly_merged: fate.has_merged,
        })
        .collect()
    }

    fn finish(&mut self, batch: &Batch, prepared: Prepared, calendar: &Calendar) -> Result<Report> {
        let Prepared { mut change, ledger, fingerprints, .. } = prepared;
        rejected::keep(&self.store.state.folder.join(REJECTED), batch, &self.faults(&ledger))?;
        let counted = ledger.fates.iter().filter(|(_, fate)| fate.has_merged);
        let receipts: Vec<_> = counted.filter_map(|(&file, _)| *fingerprints.get(file)?).collect();
        self.receipts.iter().try_for_each(|known| known.store(&mut change, &receipts, calendar.now))?;
        change.manifest.generation = change.manifest.generation.saturating_add(1);
        change.manifest.counted_batches.push(batch.name.clone());
        let mut warnings = std::mem::take(&mut change.warnings);
        self.store.commit(change)?;
        self.receipts.iter_mut().for_each(|known| known.remember(&receipts, calendar.now));
        if ledger.duplicates > 0 {
            let finding = format_args!("deleted as repeats of files that have been counted: {}", ledger.duplicates);
            warnings.push(Warning::new(WarningKind::Notice, finding));
        }
        let mut report = ledger.into_report();
        report.warnings.extend(warnings);
        Ok(report)
    }
}
