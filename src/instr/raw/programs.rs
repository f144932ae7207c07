//! The programs that a merge has seen more than once, in bounded memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use hashbrown::HashMap;

use super::skeleton::Skeleton;
use super::sums::Sums;
use crate::system::SharedRwLock;

/// Most fingerprints remembered of programs that are not kept.
const MAX_SIGHTINGS: usize = 1 << 15;
/// Most programs kept under one fingerprint; each costs a comparison.
const MAX_ALIKE: usize = 8;

pub(super) struct Program {
    pub skeleton: Skeleton,
    pub sums: Sums,
}

#[derive(Default)]
pub(super) struct Programs {
    pub budget: AtomicUsize,
    /// Counts dumps.
    clock: AtomicU64,
    /// A run of a kept program only reads it.
    state: SharedRwLock<State>,
}

#[derive(Default)]
struct State {
    kept: HashMap<u32, Alike>,
    /// When each of the other fingerprints was last seen.
    sightings: HashMap<u32, u64>,
    bytes: usize,
}

#[derive(Default)]
struct Alike {
    programs: Vec<Arc<Program>>,
    /// How many programs there are, with those that a thread is still making.
    places: usize,
    bytes: usize,
    last_seen: AtomicU64,
}

/// What is known of a fingerprint.
pub(super) struct Sighting {
    pub candidates: Vec<Arc<Program>>,
    /// When it was seen before. A program that runs once is not worth keeping.
    pub previous: Option<u64>,
}

impl Programs {
    pub fn sight(&self, fingerprint: u32) -> Sighting {
        let now = self.clock.fetch_add(1, Relaxed);
        if let Some(alike) = self.state.read().kept.get(&fingerprint) {
            return Sighting { candidates: alike.programs.clone(), previous: Some(alike.last_seen.swap(now, Relaxed)) };
        }
        let mut state = self.state.write();
        if state.sightings.len() == MAX_SIGHTINGS {
            state.sightings.clear();
        }
        Sighting { candidates: Vec::new(), previous: state.sightings.insert(fingerprint, now) }
    }

    /// Keeps the program that `make` gives, if there is room for `bytes` more.
    pub fn keep(
        &self,
        fingerprint: u32,
        sighting: &Sighting,
        bytes: usize,
        make: impl FnOnce() -> Program,
    ) -> Option<Arc<Program>> {
        let previous = sighting.previous?;
        let mut state = self.state.write();
        // If another thread has taken a place meanwhile, it is most likely for this very program.
        let places = state.kept.get(&fingerprint).map_or(0, |alike| alike.places);
        if places != sighting.candidates.len() || places == MAX_ALIKE {
            return None;
        }
        let fits = |state: &State| state.bytes + bytes <= self.budget.load(Relaxed);
        if !fits(&state) {
            // Only programs that have been idle for longer than the newcomer was are evicted. When more programs take
            // turns than fit, those that are in stay in, and the cache does not thrash.
            state.evict(|alike| alike.last_seen.load(Relaxed) < previous);
        }
        if !fits(&state) {
            return None;
        }
        state.bytes += bytes;
        let alike = state.kept.entry(fingerprint).or_default();
        alike.places += 1;
        alike.bytes += bytes;
        alike.last_seen = self.clock.load(Relaxed).into();
        drop(state);
        // Making it copies the dump, which is too long for a lock that all threads share.
        let program = Arc::new(make());
        self.state.write().kept.get_mut(&fingerprint)?.programs.push(Arc::clone(&program));
        Some(program)
    }

    pub fn evict_all(&self) {
        self.state.write().evict(|_| true);
    }
}

impl State {
    fn evict(&mut self, is_idle: impl Fn(&Alike) -> bool) {
        for (_, idle) in self.kept.extract_if(|_, alike| alike.places == alike.programs.len() && is_idle(alike)) {
            self.bytes -= idle.bytes;
            idle.programs.iter().for_each(|program| program.sums.close());
        }
    }
}
