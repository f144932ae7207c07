//! Feeding any number of inputs to a [`Fold`]: a window of them is prepared in parallel, then
//! committed in input order, so memory follows the window and results do not follow the threads.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::lanes::{self, Shared};
use super::queue::Done;
use crate::error::{Error, Result};
use crate::input::Fold;
use crate::io::{Distrusted, Inputs};
use crate::warning::Warning;

pub(crate) const DEFAULT_MAX_INFLATED_SIZE: u64 = 2 << 30;

/// How inputs are found and unpacked.
pub(crate) struct Driver {
    /// The most bytes that one profile from a packed file or a pipe may have.
    pub max_inflated_size: u64,
    /// Files to leave out of directories.
    pub exclude: Vec<PathBuf>,
    /// The order numbers to give out. Directories and archives need many more than there are paths.
    pub orders: Range<u64>,
    /// What messages call a file.
    pub name: fn(&Path) -> String,
    pub distrusted: Distrusted,
    pub progress: Arc<Progress>,
}

impl Default for Driver {
    fn default() -> Self {
        Self {
            max_inflated_size: DEFAULT_MAX_INFLATED_SIZE,
            exclude: Vec::new(),
            orders: 0..1 << 63,
            name: |path| path.to_string_lossy().into_owned(),
            distrusted: Distrusted::default(),
            progress: Arc::default(),
        }
    }
}

/// What became of one input: a file, or a member of an archive.
pub(crate) struct Outcome {
    /// The index of the caller's path that it came from.
    pub listed: usize,
    pub name: String,
    pub verdict: Verdict,
}

pub(crate) enum Verdict {
    Merged {
        build_ids: Vec<Vec<u8>>,
    },
    /// Sound, with no data.
    Empty,
    /// Not an input after all.
    Skipped(Warning),
    /// Bad; nothing of it was merged.
    Rejected(Error),
    /// A compressed archive proved damaged after members of it were merged, so the counts are in doubt.
    Suspect(Error),
    /// A failure that no policy tolerates, such as a missing path or an input that does not suit the others.
    Fatal(Error),
}

/// What a whole run did.
pub(crate) struct Run {
    /// Whether some input cannot be read a second time.
    pub read_a_pipe: bool,
    /// The part of the time that went to commits.
    pub committing: Duration,
}

impl Driver {
    /// Folds all of `inputs`, and tells `observe` of each, in input order, once it is committed.
    ///
    /// Only a commit or `observe` can end the run early.
    pub fn run<F: Fold>(
        &self,
        fold: &mut F,
        inputs: &Inputs,
        mut observe: impl FnMut(Outcome) -> Result<()>,
    ) -> Result<Run> {
        let shared = Shared::new();
        let mut committing = Duration::ZERO;
        self.progress.add_files(inputs.len());
        shared.lock().queue.add_paths(Cow::Borrowed(inputs), None, self.orders.clone());
        while shared.lock().queue.open_window(rayon::current_num_threads()) {
            lanes::fill_window(self, fold, &shared);
            let start = Instant::now();
            commit(fold, shared.lock().queue.close_window(), &mut observe)?;
            committing += start.elapsed();
        }
        Ok(Run { read_a_pipe: shared.read_a_pipe.into_inner(), committing })
    }
}

/// Pauses after a fatal input, so that the first failure in input order is the one reported.
fn commit<F: Fold>(
    fold: &mut F,
    window: impl Iterator<Item = Done<F::Pending>>,
    observe: &mut impl FnMut(Outcome) -> Result<()>,
) -> Result<()> {
    let (mut pending, mut outcomes) = (Vec::new(), Vec::new());
    let mut window = window.peekable();
    while let Some(done) = window.next() {
        let pause = matches!(done.outcome.verdict, Verdict::Fatal(_)) || window.peek().is_none();
        pending.extend(done.pending);
        outcomes.push(done.outcome);
        if pause {
            fold.commit(std::mem::take(&mut pending))?;
            outcomes.drain(..).try_for_each(&mut *observe)?;
        }
    }
    Ok(())
}

/// How far a run has come, for another thread to show.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// It grows as directories are opened.
    pub files: AtomicU64,
    pub files_done: AtomicU64,
    /// Here each member of an archive counts.
    pub inputs_done: AtomicU64,
}

impl Progress {
    pub(super) fn add_files(&self, count: usize) {
        self.files.fetch_add(count as u64, Relaxed);
    }

    pub(super) fn finish_file(&self) {
        self.files_done.fetch_add(1, Relaxed);
    }

    pub(super) fn finish_input(&self) {
        self.inputs_done.fetch_add(1, Relaxed);
    }
}
