//! Sharing numbered tasks out among a chosen number of threads.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::diagnostic::Result;

/// Does the tasks below `tasks` with at most `workers` states, and returns those.
///
/// Unlike rayon's own splitting, this bounds how many states exist. Of several errors, that of the lowest task wins.
pub(crate) fn share_out<S: Send>(
    tasks: usize,
    workers: usize,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let next = AtomicUsize::new(0);
    let run_worker = |_| {
        let mut state = new_state();
        loop {
            let task = next.fetch_add(1, Relaxed);
            if task >= tasks {
                return Ok(state);
            }
            if let Err(error) = work(&mut state, task) {
                next.fetch_max(tasks, Relaxed);
                return Err((task, error));
            }
        }
    };
    let workers = workers.min(tasks).clamp(1, rayon::current_num_threads());
    let mut ends: Vec<_> = (0..workers).into_par_iter().with_max_len(1).map(run_worker).collect();
    ends.sort_by_key(|end| end.as_ref().err().map(|&(task, _)| task));
    ends.into_iter().map(|end| end.map_err(|(_, error)| error)).collect()
}
