//! Watching and stopping a merge from another thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::diagnostic::{Error, ErrorKind, Result};

/// A handle on the merges that use some [`Options`](crate::fleet::Options) or a clone of them, and on the editing and
/// writing of their results.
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
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    files: AtomicU64,
    files_done: AtomicU64,
    inputs_done: AtomicU64,
    steps: AtomicU64,
    steps_done: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Progress {
    /// How many files and named directories there are. It grows as directories are listed, and starts again with each
    /// pass over the inputs.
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

    /// How many steps the work after the files has: adding up large indexed inputs, editing and writing. It is 0 until
    /// that work begins, and grows with each pass over the result.
    pub fn steps(&self) -> u64 {
        self.0.steps.load(Relaxed)
    }

    /// How many of them are done.
    pub fn steps_done(&self) -> u64 {
        self.0.steps_done.load(Relaxed)
    }

    /// Starts no further input or step, now or in later merges with these options. They fail as
    /// [`Cancelled`](crate::ErrorKind::Cancelled), and an output that was being written stays as it was.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.0.is_cancelled.load(Relaxed) { Err(Error::new(ErrorKind::Cancelled, "cancelled")) } else { Ok(()) }
    }

    /// Starts to count from nothing, since a merge may go over its inputs again.
    pub(crate) fn start(&self, files: usize) {
        self.0.files.store(files as u64, Relaxed);
        for counter in [&self.0.files_done, &self.0.inputs_done, &self.0.steps, &self.0.steps_done] {
            counter.store(0, Relaxed);
        }
    }

    pub(crate) fn expect_files(&self, files: usize) {
        self.0.files.fetch_add(files as u64, Relaxed);
    }

    pub(crate) fn finish_files(&self, files: usize, inputs: usize) {
        self.0.files_done.fetch_add(files as u64, Relaxed);
        self.0.inputs_done.fetch_add(inputs as u64, Relaxed);
    }

    pub(crate) fn expect_steps(&self, steps: usize) {
        self.0.steps.fetch_add(steps as u64, Relaxed);
    }

    /// Counts a step, and fails if the next one is not to be started.
    pub(crate) fn finish_step(&self) -> Result<()> {
        self.0.steps_done.fetch_add(1, Relaxed);
        self.check_cancelled()
    }
}
