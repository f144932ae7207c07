//! The running sums of the runs of one program, added section by section.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::counts::Counts;
use super::layout::Layout;
use super::unit::MAX_BOUND;
use crate::codec::vector::{self, Word};
use crate::diagnostic::Result;
use crate::instr::contents::PART_RECORDS;
use crate::instr::origin::{Origin, Source};
use crate::instr::record::{Extras, RecordRef};
use crate::instr::unrounded::UnroundedSums;
use crate::instr::values::Values;
use crate::profile::Weight;
use crate::system::{SharedMutex, lock};

/// How many sums the cache counts for each program. More exist only where more threads have added at once.
pub(super) const USUAL_SUMS: usize = 2;
const WORDS_PER_TASK: usize = 1 << 18;

/// A thread takes a sum out of the pool while it adds to it, so no run of the program ever waits for another.
pub(super) struct Sums {
    pub layout: Arc<Layout>,
    bytes_each: usize,
    pool: SharedMutex<Pool>,
    overflow: Arc<Overflow>,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Sum>,
    /// How many sums beyond the usual ones it has been allowed.
    extra: usize,
    is_closed: bool,
}

pub(super) struct Sum {
    layout: Arc<Layout>,
    counts: Counts<'static>,
    unrounded: Option<UnroundedSums>,
    /// The earliest of the runs.
    origin: Origin,
    name: String,
    runs: u32,
    /// The thread in whose cache it is likely to be.
    last_user: Option<usize>,
}

/// What the pools of all programs share: the bytes left for extra sums, and the sums that have no place in a pool.
pub(super) struct Overflow {
    spare_bytes: AtomicUsize,
    sums: Mutex<Vec<Sum>>,
    has_sums: AtomicBool,
}

impl Overflow {
    pub fn new(spare_bytes: usize) -> Self {
        Self { spare_bytes: spare_bytes.into(), sums: Mutex::default(), has_sums: false.into() }
    }

    fn put(&self, sums: impl IntoIterator<Item = Sum>) {
        let mut all = lock(&self.sums);
        all.extend(sums);
        self.has_sums.store(true, Relaxed);
    }

    pub fn take(&self) -> Vec<Sum> {
        if !self.has_sums.load(Relaxed) {
            return Vec::new();
        }
        let mut all = lock(&self.sums);
        self.has_sums.store(false, Relaxed);
        std::mem::take(&mut all)
    }
}

impl Sums {
    pub fn new(layout: Arc<Layout>, bytes_each: usize, overflow: Arc<Overflow>) -> Self {
        Self { layout, bytes_each, pool: SharedMutex::default(), overflow }
    }

    /// Adds a run, unless a sum could overflow.
    pub fn add(&self, run: &Counts<'_>, source: Source<'_>) -> bool {
        // Unrounded sums saturate by themselves.
        let bound = source.weight.as_whole().map_or(0, |weight| run.bound.saturating_mul(weight));
        if bound >= MAX_BOUND {
            return false;
        }
        let mut sum = self.take_idle().unwrap_or_else(|| Sum::new(&self.layout, run, source));
        let fits = sum.counts.bound + bound < MAX_BOUND;
        if fits {
            sum.counts.bound += bound;
            sum.add(run, source);
        }
        self.put_back(sum);
        fits
    }

    fn take_idle(&self) -> Option<Sum> {
        let thread = rayon::current_thread_index();
        let idle = &mut self.pool.lock().idle;
        let index = idle.iter().rposition(|sum| sum.last_user == thread).or(idle.len().checked_sub(1))?;
        Some(idle.swap_remove(index))
    }

    fn put_back(&self, sum: Sum) {
        let sum = Sum { last_user: rayon::current_thread_index(), ..sum };
        let mut pool = self.pool.lock();
        let pay = |spare: usize| spare.checked_sub(self.bytes_each);
        let is_full = |pool: &Pool| pool.is_closed || pool.idle.len() >= USUAL_SUMS + pool.extra;
        if !pool.is_closed && is_full(&pool) && self.overflow.spare_bytes.fetch_update(Relaxed, Relaxed, pay).is_ok() {
            pool.extra += 1;
        }
        if is_full(&pool) { self.overflow.put([sum]) } else { pool.idle.push(sum) }
    }

    /// Sends its sums on, and those of the runs that are still being added.
    pub fn close(&self) {
        let Pool { idle, extra, .. } =
            std::mem::replace(&mut *self.pool.lock(), Pool { is_closed: true, ..Pool::default() });
        self.overflow.spare_bytes.fetch_add(extra * self.bytes_each, Relaxed);
        self.overflow.put(idle);
    }
}

impl Sum {
    /// An empty sum for runs such as this one.
    fn new(layout: &Arc<Layout>, run: &Counts<'_>, source: Source<'_>) -> Self {
        let counts = Counts {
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

    fn add(&mut self, run: &Counts<'_>, source: Source<'_>) {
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

    fn add_whole(&mut self, run: &Counts<'_>, weight: u64) {
        let sums = self.counts.counters.to_mut();
        if sums.len() <= WORDS_PER_TASK {
            vector::add(sums, &run.counters, weight);
        } else {
            let tasks = sums.par_chunks_mut(WORDS_PER_TASK).zip(run.counters.par_chunks(WORDS_PER_TASK));
            tasks.for_each(|(sums, counts)| vector::add(sums, counts, weight));
        }
        if self.runs == 0 {
            // Values that have met no others keep their order.
            self.counts.values.clone_from(&run.values);
            self.counts.values.scale(weight);
        } else {
            self.counts.values.merge(&run.values, weight);
        }
    }

    pub fn add_with(mut self, add: impl Fn(&[RecordRef<'_>], Source<'_>) -> Result<()> + Sync) -> Result<()> {
        self.counts.values.flatten();
        self.unrounded.iter_mut().for_each(|sums| sums.values.flatten());
        let source = Source { name: &self.name, origin: self.origin, weight: Weight::ONE, times: self.runs };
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
