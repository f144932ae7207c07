//! A spool directory, with what a collector remembers of it from one look to the next.

use std::path::{Path, PathBuf};

use super::backlog::Left;
use super::batch::{self, SpoolBatch};
use super::held::HeldFiles;
use super::place;
use crate::collect::files::{HIDDEN_PREFIX, names_in};
use crate::diagnostic::Result;

pub(in crate::collect) struct Spool {
    /// Canonical, like the paths in `left_out`.
    pub root: PathBuf,
    pub state_id: String,
    /// The collector's own files and folders, where they lie in the spool.
    pub(super) left_out: Vec<PathBuf>,
    pub(super) held: HeldFiles,
}

impl Spool {
    pub fn new(root: PathBuf, state_id: String, left_out: Vec<PathBuf>) -> Self {
        Self { root, state_id, left_out, held: HeldFiles::default() }
    }

    /// Whether a file at this canonical path would be collected.
    pub fn would_collect(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root).is_ok_and(place::is_valid)
            && !self.left_out.iter().any(|out| path.starts_with(out))
    }

    /// The names of the batches of this state that an earlier look claimed and did not finish.
    ///
    /// Batches that another state has abandoned are reported in `left`, because their counts are lost if that state is
    /// gone.
    pub fn batches_in_flight(&self, left: &mut Left) -> Result<Vec<String>> {
        let mut ours = Vec::new();
        let hidden = names_in(&self.root, |name| name.as_encoded_bytes().starts_with(HIDDEN_PREFIX.as_bytes()))?;
        for folder_name in hidden.iter().filter_map(|name| name.to_str()) {
            let folder = self.root.join(folder_name);
            if let Some(name) = SpoolBatch::name_in(folder_name, &self.state_id) {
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
    pub fn note_outcome(&mut self, batch: &SpoolBatch, left: &mut Left) {
        for place in batch.places() {
            self.held.forget(place);
        }
        for returned in &batch.returned {
            if returned.must_wait {
                self.held.postpone(&returned.place);
                left.note_waiting(returned.modified);
            } else {
                left.note_in_use(returned.modified);
            }
        }
    }
}
