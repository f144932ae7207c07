//! What became of the files of a batch, and of the inputs in them.

use std::collections::BTreeMap;

use super::state::manifest::InputCounts;
use crate::diagnostic::{Error, Fault, Remedy};
use crate::fleet::{Rejection, Report};

/// The outcome of each file, by its index in the batch. A file is one input, or an archive of many.
#[derive(Default)]
pub(super) struct FileLedger {
    /// The report without its rejections, which stay in `fates` until [`Self::into_report`].
    pub report: Report,
    pub fates: BTreeMap<usize, FileFate>,
    pub duplicates: u64,
}

#[derive(Default)]
pub(super) struct FileFate {
    pub has_merged: bool,
    pub has_empty: bool,
    pub rejections: Vec<Rejection>,
    /// Why the file must go back to the spool for a while.
    pub postponed: Option<Error>,
}

impl FileFate {
    /// Whether some input of the file has been counted as merged, empty or rejected.
    pub fn is_tallied(&self) -> bool {
        self.has_merged || self.has_empty || !self.rejections.is_empty()
    }
}

impl FileLedger {
    /// Whether some input of a file was sound, with or without data.
    pub fn is_sound(&self, file: usize) -> bool {
        self.fates.get(&file).is_some_and(|fate| fate.has_merged || fate.has_empty)
    }

    pub fn note_empty(&mut self, file: usize) {
        self.report.empty += 1;
        self.fates.entry(file).or_default().has_empty = true;
    }

    /// Records the failure of an input. If the input itself is at fault, it is rejected. Otherwise its whole file is
    /// postponed.
    pub fn note_failure(&mut self, file: usize, input: String, error: Error) {
        let error = error.in_file(&input);
        let fate = self.fates.entry(file).or_default();
        // If the user has named no program at all, waiting for one would never end.
        let is_permanent = matches!(error.remedy(), Some(Remedy::NameProgram | Remedy::NameProfiledBinary));
        match error.fault() {
            Fault::Unavailable | Fault::System if !is_permanent => _ = fate.postponed.get_or_insert(error),
            _ => fate.rejections.push(Rejection { input, error }),
        }
    }

    pub fn counts(&self) -> InputCounts {
        let rejected = self.fates.values().map(|fate| fate.rejections.len() as u64).sum();
        let mut counts = InputCounts::default();
        let Report { merged, empty, .. } = self.report;
        counts.add(InputCounts { total: 0, merged, empty, rejected, duplicate: self.duplicates });
        counts
    }

    pub fn absorb(&mut self, other: Self) {
        self.report.kind = self.report.kind.or(other.report.kind);
        self.report.merged += other.report.merged;
        self.report.empty += other.report.empty;
        self.report.warnings.extend(other.report.warnings);
        for (id, inputs) in other.report.build_ids {
            *self.report.build_ids.entry(id).or_default() += inputs;
        }
        self.duplicates += other.duplicates;
        for (file, theirs) in other.fates {
            let ours = self.fates.entry(file).or_default();
            ours.has_merged |= theirs.has_merged;
            ours.has_empty |= theirs.has_empty;
            ours.rejections.extend(theirs.rejections);
            ours.postponed = ours.postponed.take().or(theirs.postponed);
        }
    }

    pub fn into_report(self) -> Report {
        Report { rejected: self.fates.into_values().flat_map(|fate| fate.rejections).collect(), ..self.report }
    }
}
