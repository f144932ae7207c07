//! The work that waits for a thread and the results that wait for delivery, both in input order.
//!
//! How many inputs a directory or an archive holds is known only once it is opened. So each path owns a range of order
//! numbers, which it shares out among what is found in it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::buffer::StreamBuffer;
use super::inputs::Inputs;
use super::unpack::{Item, Unpacker};
use super::walk::Walk;
use crate::profile::Weight;

/// Small inputs are claimed several at a time, so that the schedule's lock and the delivery cost next to nothing.
pub(super) const MOST_CLAIMED_INPUTS: usize = 128;
pub(super) const CLAIMED_BYTES: usize = 2 << 20;

/// The position in the merge of one input, or of all the inputs that a directory or a stream has yet to give.
#[derive(Clone)]
pub(super) struct Position {
    pub operand: usize,
    pub in_directory: bool,
    pub weight: Weight,
    pub orders: Range<u64>,
}

#[derive(Clone)]
pub(super) enum PathList<'a> {
    /// The caller's paths.
    Operands(&'a Inputs),
    /// The files of the directory that is this operand.
    Found(Arc<Inputs>, usize),
}

/// Consecutive paths of a list.
#[derive(Clone)]
pub(super) struct Paths<'a> {
    list: PathList<'a>,
    pub indices: Range<usize>,
    /// The order of the list's first path, and how many numbers each path owns.
    first_order: u64,
    step: u64,
}

impl<'a> Paths<'a> {
    /// All paths of `list`, which share `orders` equally. Returns `None` if there are more paths than order numbers.
    pub fn new(list: PathList<'a>, orders: &Range<u64>) -> Option<Self> {
        let mut paths = Self { list, indices: 0..0, first_order: orders.start, step: 0 };
        paths.indices.end = paths.inputs().len();
        paths.step = (orders.end - orders.start) / paths.indices.end.max(1) as u64;
        (paths.step != 0).then_some(paths)
    }

    pub fn inputs(&self) -> &Inputs {
        match &self.list {
            PathList::Operands(inputs) => inputs,
            PathList::Found(files, _) => files,
        }
    }

    pub fn position(&self, index: usize, weight: Weight) -> Position {
        let orders = self.order(index)..self.order(index + 1);
        match self.list {
            PathList::Operands(_) => Position { operand: index, in_directory: false, weight, orders },
            PathList::Found(_, operand) => Position { operand, in_directory: true, weight, orders },
        }
    }

    /// The paths from `index` on.
    pub fn from(&self, index: usize) -> Self {
        Self { indices: index..self.indices.end, ..self.clone() }
    }

    pub fn order(&self, index: usize) -> u64 {
        self.first_order + self.step * index as u64
    }
}

/// Work that a thread can claim: paths to open, the rest of a directory or of a stream, or postponed items.
pub(super) enum Task<'a> {
    Paths(Paths<'a>),
    Walk(Box<Walk<'a>>, Position),
    Unpack(Box<Unpacker<'a>>, Position),
    Unpacked(Box<Unpacked>, Position),
}

/// Items that have been taken from a stream, and are waiting for the memory to parse the first of them.
pub(super) struct Unpacked {
    pub items: VecDeque<(String, Item)>,
    pub buffer: StreamBuffer,
}

/// The rest of a claim whose next input did not fit beside the others.
pub(super) struct Postponed<'a> {
    pub task: Task<'a>,
    /// Whether the input ran out of memory after work on it had begun. Retrying it beside other inputs could waste that
    /// work again and again, so it is retried alone.
    pub must_run_alone: bool,
}

impl Task<'_> {
    /// The order number of the task's first input.
    pub fn order(&self) -> u64 {
        match self {
            Self::Paths(paths) => paths.order(paths.indices.start),
            Self::Walk(_, position) | Self::Unpack(_, position) | Self::Unpacked(_, position) => position.orders.start,
        }
    }
}

/// The result of one claim.
pub(super) struct FinishedClaim<'a, B> {
    pub order: u64,
    /// The results of its inputs, unless there were none, with the bytes that they hold.
    pub batch: Option<(B, usize)>,
    /// The mean size of those inputs.
    pub input_size: Option<usize>,
    pub postponed: Option<Postponed<'a>>,
}

/// The tasks that are waiting or running, and the batches of results, of type `B`, that wait for delivery.
pub(super) struct Schedule<'a, B> {
    waiting: BTreeMap<u64, Task<'a>>,
    /// The order of each claim that is being worked on.
    running: Vec<u64>,
    /// The batches that wait for delivery, by order number, each with its size in bytes.
    finished: BTreeMap<u64, (B, usize)>,
    /// The bytes in `finished`.
    backlog: usize,
    max_backlog: usize,
    paths_per_claim: usize,
    /// Whether the first waiting input has to wait for a running one to free its bytes.
    over_budget: bool,
    /// The order numbers of the unfinished tasks that must run with no other task beside them.
    exclusive: BTreeSet<u64>,
    threads: usize,
}

impl<'a, B> Schedule<'a, B> {
    pub fn new(max_backlog: usize, threads: usize) -> Self {
        Self {
            waiting: BTreeMap::new(),
            running: Vec::new(),
            finished: BTreeMap::new(),
            backlog: 0,
            max_backlog,
            paths_per_claim: 1,
            over_budget: false,
            exclusive: BTreeSet::new(),
            threads,
        }
    }

    pub fn add(&mut self, task: Task<'a>) {
        if !matches!(&task, Task::Paths(paths) if paths.indices.is_empty()) {
            self.waiting.insert(task.order(), task);
        }
    }

    /// Whether a thread may claim the next task now. If too many results are waiting for delivery, only a task that
    /// they are waiting for may start.
    pub fn has_work(&self) -> bool {
        let Some(next) = self.waiting.keys().next() else { return false };
        let horizon = self.finished.keys().next().filter(|_| self.backlog > self.max_backlog);
        let needs_exclusive_run = self.running.iter().chain([next]).any(|order| self.exclusive.contains(order));
        !self.over_budget
            && horizon.is_none_or(|first| next < first)
            && (self.running.is_empty() || !needs_exclusive_run)
    }

    /// Whether no other claim runs beside the one with this order.
    pub fn is_alone(&self, order: u64) -> bool {
        self.threads == 1 || self.exclusive.contains(&order)
    }

    /// The first task in input order, or the first few of its paths.
    pub fn claim(&mut self) -> Option<Task<'a>> {
        let (order, mut task) = self.has_work().then(|| self.waiting.pop_first())??;
        if let Task::Paths(paths) = &mut task {
            // Claims get smaller toward the end of the list, so that all threads finish at about the same time.
            let most = if self.exclusive.contains(&order) { 1 } else { self.paths_per_claim };
            let count = most.min(paths.indices.len().div_ceil(4 * self.threads));
            self.add(Task::Paths(paths.from(paths.indices.start + count)));
            paths.indices.end = paths.indices.start + count;
        }
        self.running.push(order);
        Some(task)
    }

    pub fn finish(&mut self, FinishedClaim { order, batch, input_size, postponed }: FinishedClaim<'a, B>) {
        if let Some(index) = self.running.iter().position(|&running| running == order) {
            self.running.swap_remove(index);
        }
        self.over_budget = postponed.is_some() && !self.running.is_empty();
        self.exclusive.remove(&order);
        if let Some(Postponed { task, must_run_alone }) = postponed {
            if must_run_alone || self.running.is_empty() {
                self.exclusive.insert(task.order());
            }
            self.add(task);
        }
        if let Some(size) = input_size {
            let fitting = (CLAIMED_BYTES / size.max(1)).clamp(1, MOST_CLAIMED_INPUTS);
            self.paths_per_claim = fitting.min(2 * self.paths_per_claim);
        }
        if let Some((batch, bytes)) = batch {
            self.backlog += bytes;
            self.finished.insert(order, (batch, bytes));
        }
    }

    /// The first batch, if no unfinished input comes before it.
    pub fn next_to_deliver(&mut self) -> Option<B> {
        let unfinished = self.running.iter().chain(self.waiting.keys().next()).min();
        let first = self.finished.first_entry().filter(|first| unfinished.is_none_or(|order| first.key() < order))?;
        let (batch, bytes) = first.remove();
        self.backlog -= bytes;
        Some(batch)
    }
}
