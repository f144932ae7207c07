//! The programs that a merge has seen more than once, in bounded memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use hashbrown::HashMap;

use super::evicted::EvictionQueue;
use super::program_sums::{ProgramSum, SumPool};
use crate::instr::read::raw::context::{ProgramCandidates, ProgramSize};
use crate::instr::read::raw::known::KnownProgram;
use crate::system::{Budget, Priority, Reservation, SharedRwLock};

/// The most fingerprints that are remembered of programs which are not in the cache.
const MOST_UNKEPT: usize = 1 << 15;
/// The most programs that are cached under one fingerprint. Each costs a comparison for every lookup.
const MOST_ALIKE: usize = 8;

pub(super) struct ProgramCache {
    budget: Budget,
    /// The most bytes to keep, even if the budget has more.
    cap: AtomicUsize,
    /// The number of dumps seen so far, which serves as the time for eviction.
    clock: AtomicU64,
    /// The cached programs. Adding a run of one of them needs only the read lock.
    state: SharedRwLock<CachedPrograms>,
    evicted: Arc<EvictionQueue<ProgramSum>>,
}

#[derive(Default)]
struct CachedPrograms {
    kept: HashMap<u32, AlikePrograms>,
    /// When each of the other fingerprints was last seen.
    unkept: HashMap<u32, u64>,
    bytes: usize,
}

/// The programs that have one fingerprint.
#[derive(Default)]
struct AlikePrograms {
    programs: Vec<(Arc<KnownProgram>, Arc<SumPool>)>,
    /// One reservation for each program, including those that a thread is still making.
    reservations: Vec<Reservation>,
    last_seen: AtomicU64,
}

impl ProgramCache {
    pub fn new(budget: &Budget) -> Self {
        let evicted = Arc::new(EvictionQueue::new());
        Self { budget: budget.clone(), cap: 0.into(), clock: 0.into(), state: SharedRwLock::default(), evicted }
    }

    pub fn raise_cap(&self, bytes: usize) {
        if self.cap.load(Relaxed) < bytes {
            self.cap.store(bytes, Relaxed);
        }
    }

    pub fn candidates(&self, fingerprint: u32) -> ProgramCandidates {
        let now = self.clock.fetch_add(1, Relaxed);
        if let Some(alike) = self.state.read().kept.get(&fingerprint) {
            let programs = alike.programs.iter().map(|(program, _)| Arc::clone(program)).collect();
            return ProgramCandidates { fingerprint, programs, last_seen: Some(alike.last_seen.swap(now, Relaxed)) };
        }
        let mut state = self.state.write();
        if state.unkept.len() == MOST_UNKEPT {
            state.unkept.clear();
        }
        ProgramCandidates { fingerprint, programs: Vec::new(), last_seen: state.unkept.insert(fingerprint, now) }
    }

    /// The sums of a program, unless it has been evicted since it was recognised.
    pub fn sums_of(&self, program: &Arc<KnownProgram>) -> Option<Arc<SumPool>> {
        let state = self.state.read();
        let mut alike = state.kept.get(&program.fingerprint)?.programs.iter();
        alike.find(|(kept, _)| Arc::ptr_eq(kept, program)).map(|(_, sums)| Arc::clone(sums))
    }

    /// Keeps the program that `make` gives, if it has been seen before and there is room for it.
    pub fn keep(
        &self,
        candidates: &ProgramCandidates,
        size: ProgramSize,
        make: &dyn Fn() -> KnownProgram,
    ) -> Option<Arc<KnownProgram>> {
        let last_seen = candidates.last_seen?;
        let bytes = size.known + size.counts;
        let reserve = || {
            let is_under_cap = self.state.read().bytes + bytes <= self.cap.load(Relaxed);
            if is_under_cap { self.budget.try_reserve(Priority::Cache, bytes) } else { None }
        };
        let reservation = reserve().or_else(|| {
            // Only programs that have been idle for longer than the newcomer was are evicted. When more programs take
            // turns than fit, those that are in stay in, and the cache does not thrash.
            self.state.write().evict(|alike| alike.last_seen.load(Relaxed) < last_seen);
            reserve()
        })?;

        let mut state = self.state.write();
        // If another thread has taken a place meanwhile, it is most likely for this very program.
        let places = state.kept.get(&candidates.fingerprint).map_or(0, |alike| alike.reservations.len());
        if places != candidates.programs.len() || places == MOST_ALIKE {
            return None;
        }
        state.bytes += bytes;
        let alike = state.kept.entry(candidates.fingerprint).or_default();
        alike.reservations.push(reservation);
        alike.last_seen = self.clock.load(Relaxed).into();
        drop(state);

        // The program is made outside the lock, because that copies the dump and all threads share the lock.
        let program = Arc::new(make());
        let sums = SumPool::new(Arc::clone(&program.layout), size.counts, &self.budget, Arc::clone(&self.evicted));
        self.state.write().kept.get_mut(&candidates.fingerprint)?.programs.push((Arc::clone(&program), Arc::new(sums)));
        Some(program)
    }

    pub fn evict_all(&self) {
        self.state.write().evict(|_| true);
    }

    pub fn take_evicted(&self) -> Vec<ProgramSum> {
        self.evicted.take()
    }
}

impl CachedPrograms {
    fn evict(&mut self, is_idle: impl Fn(&AlikePrograms) -> bool) {
        let can_go = |alike: &AlikePrograms| alike.reservations.len() == alike.programs.len() && is_idle(alike);
        for (_, idle) in self.kept.extract_if(|_, alike| can_go(alike)) {
            self.bytes -= idle.reservations.iter().map(Reservation::bytes).sum::<usize>();
            idle.programs.iter().for_each(|(_, sums)| sums.close());
        }
    }
}
