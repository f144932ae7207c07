//! Watching and stopping a merge from another thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::ingest;

/// A handle on the merges that use some [`Options`](super::Options), or a clone of them.
///
/// ```
/// use profweld::ErrorKind;
/// use profweld::fleet::{self, Inputs, Options};
///
/// # let folder = tempfile::tempdir()?;
/// # let directory = folder.path();
/// # std::fs::write(directory.join("run.proftext"), "main\n7\n1\n10\n")?;
/// let mut inputs = Inputs::default();
/// inputs.add(directory, 1)?;
/// let options = Options::default();
/// let progress = options.progress();
///
/// fleet::merge(&inputs, &options).0?;
/// assert_eq!((progress.files_done(), progress.files()), (2, 2));
///
/// std::thread::spawn(move || progress.cancel()).join().unwrap();
/// assert_eq!(fleet::merge(&inputs, &options).0.unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Progress(pub(super) Arc<ingest::Progress>);

impl Progress {
    /// How many files and named directories there are. It grows as directories are opened, and starts again with each pass over the inputs.
    pub fn files(&self) -> u64 {
        self.0.files.load(Relaxed)
    }

    /// How many of them are done.
    pub fn files_done(&self) -> u64 {
        self.0.files_done.load(Relaxed)
    }

    /// How many profiles are done, where each member of an archive counts.
    pub fn inputs_done(&self) -> u64 {
        self.0.inputs_done.load(Relaxed)
    }

    /// Starts no further input, now or in later merges with these options. They fail as
    /// [`Cancelled`](crate::ErrorKind::Cancelled).
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }
}
