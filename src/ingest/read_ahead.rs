//! Asking the kernel for the next files while the page cache is cold. On a warm one that would only cost time.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::schedule::Paths;
use crate::system;

/// How many files past a claim are asked for.
const FILES: usize = 32;

#[derive(Default)]
pub(super) struct ReadAhead {
    is_cold: AtomicBool,
    /// The order of the first file that has not been asked for.
    asked_until: AtomicU64,
}

impl ReadAhead {
    /// Runs `work`, which reads `paths`, and learns whether that went to the disk.
    pub fn around(&self, paths: &Paths<'_>, work: impl FnOnce()) {
        let before = system::blocks_read();
        let mut is_informative = true;
        if self.is_cold.load(Relaxed) {
            let ahead = paths.indices.start..paths.inputs().len().min(paths.indices.end + FILES);
            let asked = self.asked_until.fetch_max(paths.order(ahead.end), Relaxed);
            ahead
                .clone()
                .filter(|&index| paths.order(index) >= asked)
                .for_each(|index| system::ask_for_file(&paths.inputs().get(index).0));
            is_informative = asked < paths.order(ahead.end);
        }
        work();
        let is_cold = system::blocks_read() != before;
        if is_informative && is_cold != self.is_cold.load(Relaxed) {
            self.is_cold.store(is_cold, Relaxed);
        }
    }
}
