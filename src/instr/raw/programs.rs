//! The programs that a merge has seen more than once, in bounded memory.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::layout::Layout;
use super::skeleton::Skeleton;
use super::sums::Sums;
use crate::instr::table::Table;
use crate::sync::{into_inner, lock};

/// What the programs may take, unless the result itself is larger.
const BUDGET: usize = 128 << 20;
/// Most fingerprints remembered of programs that are not kept.
const MAX_SIGHTINGS: usize = 1 << 16;
/// Most programs kept under one fingerprint; each costs a comparison.
const MAX_ALIKE: usize = 8;

pub(super) struct Program {
    pub skeleton: Skeleton,
    pub layout: Arc<Layout>,
    pub sums: Sums,
}

#[derive(Default)]
pub(super) struct Programs(Mutex<State>);

#[derive(Default)]
struct State {
    /// Counts dumps.
    clock: u64,
    kept: HashMap<u32, Alike>,
    /// When each of the other fingerprints was last seen.
    sightings: HashMap<u32, u64>,
    evicted: Vec<Arc<Program>>,
    bytes: usize,
    table_bytes: usize,
}

#[derive(Default)]
struct Alike {
    programs: Vec<Arc<Program>>,
    bytes: usize,
    last_seen: u64,
}

/// What is known of a fingerprint.
pub(super) struct Sighting {
    pub candidates: Vec<Arc<Program>>,
    /// When it was seen before. A program that runs once is not worth keeping.
    pub previous: Option<u64>,
}

impl Programs {
    pub fn sight(&self, fingerprint: u32) -> Sighting {
        let state = &mut *lock(&self.0);
        state.clock += 1;
        if let Some(alike) = state.kept.get_mut(&fingerprint) {
            let previous = Some(std::mem::replace(&mut alike.last_seen, state.clock));
            return Sighting { candidates: alike.programs.clone(), previous };
        }
        if state.sightings.len() == MAX_SIGHTINGS {
            state.sightings.clear();
        }
        Sighting { candidates: Vec::new(), previous: state.sightings.insert(fingerprint, state.clock) }
    }

    /// Keeps the program that `make` gives, if there is room for `bytes` more.
    pub fn keep(
        &self,
        fingerprint: u32,
        sighting: &Sighting,
        bytes: usize,
        make: impl FnOnce() -> Program,
    ) -> Option<Arc<Program>> {
        let state = &mut *lock(&self.0);
        // If another thread has kept one meanwhile, it is most likely this very program.
        let alike = state.kept.get(&fingerprint).map_or(0, |alike| alike.programs.len());
        if alike != sighting.candidates.len() || alike == MAX_ALIKE || !state.make_room(bytes, sighting.previous?) {
            return None;
        }
        let program = Arc::new(make());
        let alike = state.kept.entry(fingerprint).or_default();
        alike.programs.push(Arc::clone(&program));
        (alike.bytes, alike.last_seen) = (alike.bytes + bytes, state.clock);
        state.bytes += bytes;
        Some(program)
    }

    /// Moves the sums of evicted programs into the table, whose growth raises the budget.
    pub fn drain_evicted(&self, table: &Table, table_bytes: Option<usize>) {
        let mut state = lock(&self.0);
        state.table_bytes = table_bytes.unwrap_or(state.table_bytes);
        let evicted = std::mem::take(&mut state.evicted);
        drop(state);
        evicted.iter().for_each(|program| program.sums.drain(&program.layout, table));
    }

    pub fn drain(self, table: &Table) {
        let State { kept, mut evicted, .. } = into_inner(self.0);
        evicted.extend(kept.into_values().flat_map(|alike| alike.programs));
        evicted.into_par_iter().for_each(|program| program.sums.drain(&program.layout, table));
    }
}

impl State {
    /// Evicts only programs that have been idle for longer than the newcomer was. When more
    /// programs take turns than fit, those that are in stay in, and the cache does not thrash.
    fn make_room(&mut self, bytes: usize, newcomer_last_seen: u64) -> bool {
        let fits = |state: &Self| state.kept.is_empty() || state.bytes + bytes <= BUDGET.max(3 * state.table_bytes);
        if !fits(self) {
            for (_, idle) in self.kept.extract_if(|_, alike| alike.last_seen < newcomer_last_seen) {
                self.bytes -= idle.bytes;
                self.evicted.extend(idle.programs);
            }
        }
        fits(self)
    }
}
