//! The running sums of the runs of one program, added section by section.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

use super::evicted::EvictionQueue;
use crate::codec::vector::{self, Word};
use crate::diagnostic::Result;
use crate::instr::origin::{Origin, RecordSource};
use crate::instr::read::raw::counts::RunCounts;
use crate::instr::read::raw::layout::DumpLayout;
use crate::instr::record::{Extras, PART_RECORDS, RecordRef};
use crate::instr::unrounded::UnroundedSums;
use crate::instr::values::Values;
use crate::profile::Weight;
use crate::system::{Budget, Priority, Reservation, SharedMutex};

/// Below this no sum wraps or looks like a marker, so plain vector adds are exact.
pub(super) const MAX_BOUND: u64 = 1 << 63;
const WORDS_PER_TASK: usize = 1 << 18;

/// A thread takes a sum out of the pool while it adds to it, so no run of the program ever waits for another.
pub(super) struct SumPool {
    layout: Arc<DumpLayout>,
    bytes_each: usize,
    budget: Budget,
    state: SharedMutex<PoolState>,
    evicted: Arc<EvictionQueue<ProgramSum>>,
}

#[derive(Default)]
struct PoolState {
    idle: Vec<ProgramSum>,
    /// The memory of each sum after the first. More exist only where more threads have added at once.
    reservations: Vec<Reservation>,
    is_closed: bool,
}

pub(in crate::instr::sum) struct ProgramSum {
    layout: Arc<DumpLayout>,
    counts: RunCounts<'static>,
    unrounded: Option<UnroundedSums>,
    /// The earliest of the runs.
    origin: Origin,
    name: String,
    runs: u32,
    /// The thread that added to it last, in whose processor cache it probably still is.
    last_user: Option<usize>,
}

impl SumPool {
    pub fn new(
        layout: Arc<DumpLayout>,
        bytes_each: usize,
        budget: &Budget,
        evicted: Arc<EvictionQueue<ProgramSum>>,
    ) -> Self {
        Self { layout, bytes_each, budget: budget.clone(), state: SharedMutex::default(), evicted }
    }

    /// Adds a run, unless a sum could overflow.
    pub fn add(&self, run: &RunCounts<'_>, source: RecordSource<'_>) -> bool {
        // Unrounded sums saturate by themselves.
        let bound = source.weight.as_whole().map_or(0, |weight| run.bound.saturating_mul(weight));
        if bound >= MAX_BOUND {
            return false;
        }
        let mut sum = self.take_idle().unwrap_or_else(|| ProgramSum::new(&self.layout, run, source));
        let fits = sum.counts.bound + bound < MAX_BOUND;
        if fits {
            sum.counts.bound += bound;
            sum.add(run, source);
        }
        self.put_back(sum);
        fits
    }

    fn take_idle(&self) -> Option<ProgramSum> {
        let thread = rayon::current_thread_index();
        let idle = &mut self.state.lock().idle;
        let index = idle.iter().rposition(|sum| sum.last_user == thread).or(idle.len().checked_sub(1))?;
        Some(idle.swap_remove(index))
    }

    fn put_back(&self, sum: ProgramSum) {
        let sum = ProgramSum { last_user: rayon::current_thread_index(), ..sum };
        let mut state = self.state.lock();
        let is_full = |state: &PoolState| state.idle.len() > state.reservations.len();
        if is_full(&state) && !state.is_closed {
            state.reservations.extend(self.budget.try_reserve(Priority::Cache, self.bytes_each));
        }
        if is_full(&state) || state.is_closed { self.evicted.put([sum]) } else { state.idle.push(sum) }
    }

    /// Queues the sums for the table. Those that other threads are still adding to follow when they are done.
    pub fn close(&self) {
        let open = std::mem::replace(&mut *self.state.lock(), PoolState { is_closed: true, ..PoolState::default() });
        self.evicted.put(open.idle);
    }
}

impl ProgramSum {
    /// An empty sum for runs such as this one.
    fn new(layout: &Arc<DumpLayout>, run: &RunCounts<'_>, source: RecordSource<'_>) -> Self {
        let counts = RunCounts {
            counters: vec![Word::ZERO; run.counters.len()].into(),
            bitmap: vec![0; run.bitmap.len()].into(),
            values: Values::NONE,
            uniform_counters: Cow::default(),
            bound: 0,
        };
        let layout = Arc::clone(layout);
        let name = source.name.to_owned();
        Self { layout, counts, unrounded: None, origin: source.origin, name, runs: 0, last_user: None }
    }

    fn add(&mut self, run: &RunCounts<'_>, source: RecordSource<'_>) {
        self.counts.bitmap.to_mut().iter_mut().zip(&*run.bitmap).for_each(|(ours, theirs)| *ours |= theirs);
        match source.weight.as_whole() {
            Some(weight) => self.add_whole(run, weight),
            None => self.unrounded.get_or_insert_default().add_scaled(&run.counters, &run.values, source.weight),
        }
        self.runs = self.runs.saturating_add(1);
        if source.origin < self.origin {
            self.origin = source.origin;
            self.name = source.name.to_owned();
        }
    }

    fn add_whole(&mut self, run: &RunCounts<'_>, weight: u64) {
        let sums = self.counts.counters.to_mut();
        if sums.len() <= WORDS_PER_TASK {
            vector::add(sums, &run.counters, weight);
        } else {
            let tasks = sums.par_chunks_mut(WORDS_PER_TASK).zip(run.counters.par_chunks(WORDS_PER_TASK));
            tasks.for_each(|(sums, counts)| vector::add(sums, counts, weight));
        }
        if self.runs == 0 {
            // The values of the first run are copied and not merged, because LLVM keeps their order until a second run
            // comes.
            self.counts.values.clone_from(&run.values);
            self.counts.values.scale(weight);
        } else {
            self.counts.values.merge(&run.values, weight);
        }
    }

    pub fn add_with(mut self, add: impl Fn(&[RecordRef<'_>], RecordSource<'_>) -> Result<()> + Sync) -> Result<()> {
        self.counts.values.flatten();
        self.unrounded.iter_mut().for_each(|sums| sums.values.flatten());
        let source =
            RecordSource { origin: self.origin, times: self.runs, ..RecordSource::new(&self.name, 0, Weight::ONE) };
        let functions = &self.layout.functions;
        (0..functions.len()).into_par_iter().step_by(PART_RECORDS).try_for_each(|start| {
            let part = start..functions.len().min(start + PART_RECORDS);
            let mut scratch = Vec::new();
            let records = self.counts.records(&self.layout, part.clone(), &mut scratch);
            let Some(unrounded) = &self.unrounded else { return add(&records, source.after(start)) };
            let with_unrounded = |(record, index): (&RecordRef<'_>, usize)| Extras {
                unrounded: Some(Box::new(unrounded.of_function(index, functions[index].counters.range()))),
                ..record.extras().clone()
            };
            let extras: Vec<_> = records.iter().zip(part).map(with_unrounded).collect();
            let records =
                records.iter().zip(&extras).map(|(&record, extras)| RecordRef { extras: Some(extras), ..record });
            add(&records.collect::<Vec<_>>(), source.after(start))
        })
    }
}
