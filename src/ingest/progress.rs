//! How far a run has come, for another thread to show or to stop it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::diagnostic::{Error, ErrorKind, Result};

#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// It grows as directories are opened.
    pub files: AtomicU64,
    pub files_done: AtomicU64,
    /// Here each member of an archive counts.
    pub inputs_done: AtomicU64,
    /// Once it is set, no further input is started.
    pub cancelled: AtomicBool,
}

impl Progress {
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::new(ErrorKind::Cancelled, "cancelled")) } else { Ok(()) }
    }

    /// Starts to count from nothing, as a run may go over the inputs of an earlier one again.
    pub(super) fn start(&self, files: usize) {
        self.files.store(files as u64, Relaxed);
        self.files_done.store(0, Relaxed);
        self.inputs_done.store(0, Relaxed);
    }
}
