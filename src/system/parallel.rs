//! Sharing tasks out among a chosen number of threads.

use std::sync::Mutex;

use rayon::prelude::*;

use super::budget::Budget;
use super::progress::Progress;
use super::sync::lock;
use crate::diagnostic::Result;

/// What one job works with: its memory, and the handle by which it is watched and cancelled.
#[derive(Clone, Debug)]
pub(crate) struct Resources {
    pub budget: Budget,
    pub progress: Progress,
}

impl Resources {
    /// For a job that nobody watches.
    pub fn new(budget: Budget) -> Self {
        Self { budget, progress: Progress::default() }
    }

    /// [`share_out`] for a pass over a result: each task is a step of the progress, and a cancellation ends the pass.
    pub fn pass<T, S: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        workers: usize,
        new_state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, T) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        self.progress.expect_steps(tasks.len());
        share_out(tasks, workers, new_state, |state, task| {
            work(state, task)?;
            self.progress.finish_step()
        })
    }
}

/// Does the tasks, in their order, with at most `workers` states, and returns those states.
///
/// Unlike rayon's own splitting, this bounds how many states exist. Of several errors, that of the first task wins.
pub(crate) fn share_out<T, S: Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    workers: usize,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let workers = workers.min(tasks.len()).clamp(1, rayon::current_num_threads());
    // The queue becomes `None` at the first failure.
    let queue = Mutex::new(Some(tasks.enumerate()));
    let next_task = || lock(&queue).as_mut()?.next();
    let run_worker = |_| {
        let mut state = new_state();
        while let Some((index, task)) = next_task() {
            if let Err(error) = work(&mut state, task) {
                *lock(&queue) = None;
                return Err((index, error));
            }
        }
        Ok(state)
    };
    let mut ends: Vec<_> = (0..workers).into_par_iter().with_max_len(1).map(run_worker).collect();
    ends.sort_by_key(|end| end.as_ref().err().map(|&(index, _)| index));
    ends.into_iter().map(|end| end.map_err(|(_, error)| error)).collect()
}
