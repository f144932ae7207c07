//! The spool: which of its files are ready, and the batches that are in flight in it.

pub(super) mod batch;
mod delays;
mod folders;
mod mappings;
pub(super) mod place;
mod sighting;
mod walk;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use self::batch::Batch;
use self::delays::Delays;
pub(super) use self::walk::Walk;
use super::files::{HIDDEN_PREFIX, names_in};
use crate::diagnostic::{Result, Warning, WarningKind};

/// What a pass left in the spool.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Left {
    /// Files that changed within the settle time.
    pub unsettled: u64,
    /// Files that a process has locked or is writing.
    pub in_use: u64,
    /// Files that wait for something they need, such as their program, a server or memory.
    pub waiting: u64,
    /// Files that are ready, and that the pass has not come to.
    pub ready: u64,
    /// Links, unreadable files and the like, which are never taken.
    pub left_alone: u64,
    /// What cannot be collected, and why; and what happened to the state between batches.
    pub warnings: Vec<Warning>,
    oldest_held: Option<SystemTime>,
    oldest_ready: Option<SystemTime>,
}

impl Left {
    /// When the oldest of the files that may yet be taken was last written.
    pub fn oldest(&self) -> Option<SystemTime> {
        self.oldest_held.into_iter().chain(self.oldest_ready).min()
    }

    fn note_date(&mut self, date: Option<SystemTime>) {
        self.oldest_held = self.oldest_held.into_iter().chain(date).min();
    }

    fn note_unsettled(&mut self, date: Option<SystemTime>) {
        self.unsettled += 1;
        self.note_date(date);
    }

    fn note_in_use(&mut self, date: Option<SystemTime>) {
        self.in_use += 1;
        self.note_date(date);
    }

    fn leave_alone(&mut self, path: &Path, cause: &str) {
        self.left_alone += 1;
        let finding = Warning::new(WarningKind::Notice, format_args!("left alone: {cause}"));
        self.warnings.push(finding.in_input(&path.to_string_lossy(), 0));
    }
}

pub(super) struct Spool {
    /// Canonical, like the paths in `left_out`.
    pub root: PathBuf,
    pub state_id: String,
    left_out: Vec<PathBuf>,
    delays: Delays,
}

impl Spool {
    pub fn new(root: PathBuf, state_id: String, left_out: Vec<PathBuf>) -> Self {
        Self { root, state_id, left_out, delays: Delays::default() }
    }

    /// Whether a file at this canonical path would be collected.
    pub fn would_collect(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root).is_ok_and(place::is_valid)
            && !self.left_out.iter().any(|out| path.starts_with(out))
    }

    /// The names of the batches of this state that an earlier pass claimed and did not finish.
    ///
    /// Those that another state has abandoned are noted in `left`: they are in no result if that state is gone.
    pub fn batches_in_flight(&self, left: &mut Left) -> Result<Vec<String>> {
        let mut ours = Vec::new();
        let hidden = names_in(&self.root, |name| name.as_encoded_bytes().starts_with(HIDDEN_PREFIX.as_bytes()))?;
        for folder_name in hidden.iter().filter_map(|name| name.to_str()) {
            let folder = self.root.join(folder_name);
            if let Some(name) = Batch::name_in(folder_name, &self.state_id) {
                ours.push(name.to_owned());
            } else if folder.is_dir() && batch::is_abandoned(&folder) {
                let cause =
                    "holds files that were claimed for another state directory, which alone knows if they are counted";
                left.leave_alone(&folder, cause);
            }
        }
        Ok(ours)
    }

    /// Notes what became of the files of a batch that is done with.
    pub fn note_outcome(&mut self, batch: &Batch, left: &mut Left) {
        batch.places().for_each(|place| self.delays.forget(place));
        for returned in &batch.returned {
            left.note_date(returned.seen.modified);
            if returned.must_wait {
                self.delays.postpone(&returned.place);
                left.waiting += 1;
            } else {
                left.in_use += 1;
            }
        }
    }
}
