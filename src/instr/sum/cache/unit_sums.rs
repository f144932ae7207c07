//! The running sums of the functions of one translation unit.
//!
//! The runs of different programs that link one library are added up here, in the order that the records lie in, which
//! spares each record a visit to the table.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use super::program_sums::MAX_BOUND;
use crate::codec::vector::{self, CACHE_LINE, Word};
use crate::diagnostic::Result;
use crate::instr::origin::{Origin, RecordSource};
use crate::instr::read::raw::unit::NameUnit;
use crate::instr::record::RecordRef;
use crate::profile::Weight;
use crate::system::lock;

const PREFETCHED_LINES: usize = 32;

pub(in crate::instr::sum) struct UnitSums {
    unit: Arc<NameUnit>,
    /// The sums, or `None` once they have been taken.
    state: Mutex<Option<UnitCounters>>,
    bytes: AtomicUsize,
}

#[derive(Default)]
struct UnitCounters {
    /// One slot for each name of the unit.
    slots: Vec<UnitSlot>,
    counters: Vec<Word>,
    /// An upper bound on all the counters.
    bound: u64,
    /// The order and name of the latest input that has been added.
    latest: (u64, String),
}

/// The shape of the first record that had one name of the unit. A slot without counters is vacant.
#[derive(Clone, Copy, Default)]
struct UnitSlot {
    hash: u64,
    /// The input of that record. The record itself went to the table, so the table always meets a shape before its sum.
    input: u64,
    start: usize,
    length: u32,
    runs: u32,
}

impl UnitSums {
    pub fn new(unit: Arc<NameUnit>) -> Self {
        let slots = vec![UnitSlot::default(); unit.hashes.len()];
        let bytes = size_of_val(&*slots).into();
        Self { unit, state: Mutex::new(Some(UnitCounters { slots, ..UnitCounters::default() })), bytes }
    }

    /// The memory that the sums take, which never shrinks.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Starts to add from `counters`, which are at most `bound`, unless the sums are gone or one could overflow.
    pub(super) fn adder<'a>(
        &'a self,
        counters: &'a [Word],
        bound: u64,
        source: RecordSource<'_>,
    ) -> Option<UnitAdder<'a>> {
        let weight = source.weight.as_whole()?;
        let mut guard = lock(&self.state);
        let sums = guard.as_mut()?;
        sums.bound = Some(bound.saturating_mul(weight).saturating_add(sums.bound)).filter(|&sum| sum < MAX_BOUND)?;
        if source.origin.input > sums.latest.0 {
            sums.latest.0 = source.origin.input;
            source.name.clone_into(&mut sums.latest.1);
        }
        self.bytes.store(size_of_val(&*sums.slots) + sums.counters.capacity() * size_of::<Word>(), Relaxed);
        // Another core has most likely written the sums last, so they are prefetched.
        vector::prefetch(&sums.slots, (size_of_val(&*sums.slots) / CACHE_LINE).min(PREFETCHED_LINES));
        let input = source.origin.input;
        Some(UnitAdder { sums: guard, counters, input, weight, next_index: 0, adjoining: 0..0, adjoining_target: 0 })
    }

    /// Hands the sums to `add`, as records.
    pub fn take(&self, add: impl Fn(&[RecordRef<'_>], RecordSource<'_>) -> Result<()>) -> Result<()> {
        let Some(UnitCounters { slots, counters, latest: (input, name), .. }) = lock(&self.state).take() else {
            return Ok(());
        };
        let mut summed: Vec<_> = slots.iter().enumerate().filter(|(_, slot)| slot.runs != 0).collect();
        summed.sort_by_key(|(_, slot)| slot.runs);
        let record = |&(index, slot): &(usize, &UnitSlot)| RecordRef {
            name: self.unit.name(index),
            name_hash: self.unit.hashes[index],
            hash: slot.hash,
            counters: &counters[slot.start..][..slot.length as usize],
            extras: None,
        };
        for alike in summed.chunk_by(|(_, a), (_, b)| a.runs == b.runs) {
            let origin = Origin { input, record: u32::MAX };
            let source =
                RecordSource { origin, times: alike[0].1.runs, ..RecordSource::new(&name, input, Weight::ONE) };
            add(&alike.iter().map(record).collect::<Vec<_>>(), source)?;
        }
        Ok(())
    }
}

/// Adds records of one run to the sums of a unit. Counters that adjoin on both sides are added as one vector.
pub(super) struct UnitAdder<'a> {
    sums: MutexGuard<'a, Option<UnitCounters>>,
    counters: &'a [Word],
    input: u64,
    weight: u64,
    /// The lowest name index that may come next. Each name is added once at most, or a sum could pass its bound.
    next_index: usize,
    /// The counters that have been taken and not yet added, and where their sums start.
    adjoining: Range<usize>,
    adjoining_target: usize,
}

impl UnitAdder<'_> {
    /// Adds the record that has the unit's name `index`, or returns false if the record must go to the table instead.
    #[inline]
    pub fn take(&mut self, index: usize, hash: u64, counters: Range<usize>) -> bool {
        let Some(sums) = self.sums.as_mut().filter(|_| index >= self.next_index) else { return false };
        let slot = &mut sums.slots[index];
        let length = counters.len() as u32;
        self.next_index = index + 1;
        vector::prefetch_address(std::ptr::from_ref(slot).addr() + PREFETCHED_LINES * CACHE_LINE);
        if slot.length == 0 {
            *slot = UnitSlot { hash, input: self.input, start: sums.counters.len(), length, runs: 0 };
            sums.counters.resize(slot.start + counters.len(), Word::ZERO);
            return false;
        }
        if slot.hash != hash || slot.length != length || self.input <= slot.input {
            return false;
        }
        slot.runs = slot.runs.saturating_add(1);
        let target = slot.start;
        vector::prefetch(&sums.counters[target..], 2);
        if counters.start != self.adjoining.end || target != self.adjoining_target + self.adjoining.len() {
            self.add_adjoining();
            self.adjoining.start = counters.start;
            self.adjoining_target = target;
        }
        self.adjoining.end = counters.end;
        true
    }

    fn add_adjoining(&mut self) {
        if let Some(sums) = self.sums.as_mut() {
            let counts = &self.counters[self.adjoining.clone()];
            vector::add(&mut sums.counters[self.adjoining_target..], counts, self.weight);
        }
    }
}

impl Drop for UnitAdder<'_> {
    fn drop(&mut self) {
        self.add_adjoining();
    }
}
