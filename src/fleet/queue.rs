//! The work that waits for a lane and the results that wait for a commit, both in input order.
//!
//! How many inputs a directory or an archive holds is known only once it is opened. So each path
//! owns a range of order numbers, which it shares out among what is found in it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use super::driver::{Outcome, Verdict};
use crate::io::{Inputs, Unpacker};

/// A window closes at this many inputs, or when they hold this many bytes and some for each thread.
const WINDOW_INPUTS: usize = 4096;
const WINDOW_BYTES: usize = 4 << 20;
const WINDOW_BYTES_PER_THREAD: usize = 512 << 10;

/// How many bytes may wait behind an unfinished archive before later inputs are left alone.
const LOOKAHEAD_BYTES: usize = 64 << 20;

/// Where something stands among the inputs.
#[derive(Clone)]
pub(super) struct Place {
    /// The index of the caller's path that it comes from.
    pub listed: usize,
    pub weight: u64,
    pub orders: Range<u64>,
}

/// What a lane does next.
pub(super) enum Task<'a> {
    Listed(PathBuf),
    /// A file that was found in a directory.
    Found(PathBuf),
    Packed(Box<Unpacker<'a>>),
}

/// An input that has been prepared or refused.
pub(super) struct Done<P> {
    pub order: u64,
    pub outcome: Outcome,
    pub pending: Option<P>,
    pub held_bytes: usize,
}

enum Job<'a> {
    One(Task<'a>, Place),
    /// The paths from `next` on, with `step` order numbers for each. A directory's are all `listed` as one.
    Paths {
        paths: Cow<'a, Inputs>,
        next: usize,
        step: u64,
        listed: Option<usize>,
    },
}

pub(super) struct Queue<'a, P> {
    /// By the order of the first input that each will give.
    jobs: BTreeMap<u64, Job<'a>>,
    done: Vec<Done<P>>,
    /// How many more inputs and bytes the open window takes.
    room: (usize, usize),
    /// Jobs from this order on wait for a later window.
    horizon: u64,
}

impl<'a, P> Queue<'a, P> {
    pub fn new() -> Self {
        Self { jobs: BTreeMap::new(), done: Vec::new(), room: (0, 0), horizon: 0 }
    }

    pub fn add(&mut self, task: Task<'a>, place: Place) {
        self.jobs.insert(place.orders.start, Job::One(task, place));
    }

    pub fn add_paths(&mut self, paths: Cow<'a, Inputs>, listed: Option<usize>, orders: Range<u64>) {
        if let Some(step) = (orders.end - orders.start).checked_div(paths.len() as u64) {
            self.jobs.insert(orders.start, Job::Paths { paths, next: 0, step, listed });
        }
    }

    /// Starts a window, unless all the work is done.
    pub fn open_window(&mut self, threads: usize) -> bool {
        self.room = (WINDOW_INPUTS, WINDOW_BYTES + threads * WINDOW_BYTES_PER_THREAD);
        let waiting = self.done.iter().map(|done| done.held_bytes + size_of_val(done) + done.outcome.name.len());
        self.horizon = if waiting.sum::<usize>() > LOOKAHEAD_BYTES { self.done[0].order } else { u64::MAX };
        !self.jobs.is_empty()
    }

    pub fn has_work(&self) -> bool {
        self.room.0 > 0 && self.room.1 > 0 && self.jobs.keys().next().is_some_and(|&order| order < self.horizon)
    }

    /// The first task in input order, if the window has room for it.
    pub fn take(&mut self) -> Option<(Task<'a>, Place)> {
        match self.has_work().then(|| self.jobs.pop_first())?? {
            (_, Job::One(task, place)) => Some((task, place)),
            (order, Job::Paths { paths, next, step, listed }) => {
                let (path, weight) = paths.get(next);
                let task = if listed.is_some() { Task::Found(path.into()) } else { Task::Listed(path.into()) };
                if next + 1 < paths.len() {
                    self.jobs.insert(order + step, Job::Paths { paths, next: next + 1, step, listed });
                }
                Some((task, Place { listed: listed.unwrap_or(next), weight, orders: order..order + step }))
            }
        }
    }

    pub fn finish(&mut self, done: Done<P>) {
        self.room = (self.room.0.saturating_sub(1), self.room.1.saturating_sub(done.held_bytes));
        if matches!(done.outcome.verdict, Verdict::Fatal(_)) {
            // The caller is likely to stop here, so only earlier inputs are still worth reading.
            self.horizon = self.horizon.min(done.order);
        }
        self.done.push(done);
    }

    /// The results that no unfinished input comes before, in order. No lane may be running.
    pub fn close_window(&mut self) -> impl Iterator<Item = Done<P>> {
        self.done.sort_by_key(|done| done.order);
        let unfinished = self.jobs.keys().next().copied().unwrap_or(u64::MAX);
        self.done.drain(..self.done.partition_point(|done| done.order < unfinished))
    }
}
