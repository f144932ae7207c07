//! The files that stay in the spool after a look, and why.

use std::path::Path;
use std::time::SystemTime;

use crate::diagnostic::{Remedy, Warning, WarningKind};

/// What a look left in the spool.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Left {
    /// Files that changed within the settle time.
    pub unsettled: u64,
    /// Files that a process has locked or is writing.
    pub in_use: u64,
    /// Raw profiles that a program in continuous mode could still be writing, where the system does not tell.
    pub maybe_in_use: u64,
    /// Files that wait for something they need, such as their program, a server or memory.
    pub waiting: u64,
    /// Files that are ready, and that the look has not reached yet.
    pub ready: u64,
    /// Kept files that have changed since they were counted.
    pub changed: u64,
    /// Links, unreadable files and the like, which are never taken.
    pub left_alone: u64,
    /// What cannot be collected, and why.
    pub warnings: Vec<Warning>,
    oldest_held: Option<SystemTime>,
    pub(super) oldest_ready: Option<SystemTime>,
}

impl Left {
    /// When the oldest of the files that may yet be taken was last written.
    pub fn oldest(&self) -> Option<SystemTime> {
        self.oldest_held.into_iter().chain(self.oldest_ready).min()
    }

    pub(super) fn note_unsettled(&mut self, date: Option<SystemTime>) {
        self.unsettled += 1;
        self.note_date(date);
    }

    pub(super) fn note_in_use(&mut self, date: Option<SystemTime>) {
        self.in_use += 1;
        self.note_date(date);
    }

    pub(super) fn note_waiting(&mut self, date: Option<SystemTime>) {
        self.waiting += 1;
        self.note_date(date);
    }

    /// Only the first such file gets a warning, since the cause is the same for a whole spool.
    pub(super) fn note_maybe_in_use(&mut self, path: &Path, date: Option<SystemTime>, cause: &str) {
        if self.maybe_in_use == 0 {
            let finding = format_args!(
                "stays in the spool, with all files like it: a program in continuous mode may still be counting in \
                 it, and {cause}"
            );
            self.warnings.push(warning_about(path, finding).with_remedy(Remedy::AssumeClosed));
        }
        self.maybe_in_use += 1;
        self.note_date(date);
    }

    pub(in crate::collect) fn note_changed(&mut self, path: &Path) {
        self.changed += 1;
        let finding = "changed after it was counted, and is not counted again; give each upload a name of its own";
        self.warnings.push(warning_about(path, finding));
    }

    pub(super) fn leave_alone(&mut self, path: &Path, cause: &str) {
        self.left_alone += 1;
        self.warnings.push(warning_about(path, format_args!("left alone: {cause}")));
    }

    fn note_date(&mut self, date: Option<SystemTime>) {
        self.oldest_held = self.oldest_held.into_iter().chain(date).min();
    }
}

fn warning_about(path: &Path, finding: impl std::fmt::Display) -> Warning {
    Warning::new(WarningKind::Notice, finding).in_input(&path.to_string_lossy(), 0)
}
