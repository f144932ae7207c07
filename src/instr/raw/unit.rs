//! The names of one translation unit, and running sums for its functions.
//!
//! Different programs that link one library share its units. Their runs are added up here, in the
//! order that the records lie in, which spares each record a visit to the table.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use rayon::prelude::*;

use crate::codec::grouping::ranges;
use crate::codec::name_hashes;
use crate::codec::names::{self, Chunk};
use crate::codec::vector::{self, CACHE_LINE, Word};
use crate::diagnostic::{Error, Result};
use crate::instr::origin::{Origin, Source};
use crate::instr::record::RecordRef;
use crate::profile::Weight;
use crate::system::lock;

/// Names that are worth a task of their own.
pub(super) const NAMES_PER_TASK: usize = 8192;
const PREFETCHED_LINES: usize = 32;
/// Below this no sum wraps or looks like a marker, so plain vector adds are exact.
pub(super) const MAX_BOUND: u64 = 1 << 63;

#[derive(Default)]
pub(super) struct Unit {
    /// The names, one separator apart.
    joined: Vec<u8>,
    /// Where each name starts, and where one more would.
    starts: Vec<u32>,
    pub hashes: Vec<u64>,
    /// Only while a cache holds the unit, and has met it again.
    sums: Mutex<Option<Sums>>,
}

#[derive(Default)]
struct Sums {
    /// One for each name.
    slots: Vec<Slot>,
    counters: Vec<Word>,
    /// No counter is larger.
    bound: u64,
    /// The order and name of the latest input that has been added.
    latest: (u64, String),
}

/// The shape of the first record that came with a name. It is vacant without counters.
#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u64,
    /// The input of that record, which went to the table. So a sum is never the first of its shape there.
    input: u64,
    start: usize,
    length: u32,
    runs: u32,
}

impl Unit {
    pub fn read(chunk: &Chunk<'_>) -> Result<Self> {
        let joined = chunk.joined()?.into_owned();
        if joined.len() >= u32::MAX as usize {
            return Err(Error::limit("a chunk of names is past the limit of 4 GiB").at_offset(chunk.offset));
        }
        let names = chunk.split(&joined)?;
        let hashes = match names.len() {
            ..=NAMES_PER_TASK => name_hashes(&names),
            _ => names.par_chunks(NAMES_PER_TASK).map(name_hashes).collect::<Vec<_>>().concat(),
        };
        Ok(Self { starts: starts(&names), hashes, joined, ..Self::default() })
    }

    /// A unit of names that are known by position.
    pub fn of(names: &[&[u8]]) -> Self {
        Self { joined: names.join(&names::SEPARATOR), starts: starts(names), ..Self::default() }
    }

    #[inline]
    pub fn name(&self, index: usize) -> &[u8] {
        &self.joined[self.starts[index] as usize..self.starts[index + 1] as usize - 1]
    }

    /// The size of the names.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.joined.len() + size_of_val(&*self.starts) + size_of_val(&*self.hashes)
    }

    /// Keeps sums from now until [`Self::take_sums`], and returns their size.
    pub fn keep_sums(&self) -> usize {
        let mut sums = lock(&self.sums);
        let sums =
            sums.get_or_insert_with(|| Sums { slots: vec![Slot::default(); self.hashes.len()], ..Sums::default() });
        size_of_val(&*sums.slots) + size_of_val(&*sums.counters)
    }

    /// Starts to add from `counters`, which are at most `bound`, unless there are no sums or one could overflow.
    pub fn adder<'a>(&'a self, counters: &'a [Word], bound: u64, source: Source<'_>) -> Option<Adder<'a>> {
        let weight = source.weight.as_whole()?;
        let mut guard = lock(&self.sums);
        let sums = guard.as_mut()?;
        sums.bound = Some(bound.saturating_mul(weight).saturating_add(sums.bound)).filter(|&sum| sum < MAX_BOUND)?;
        if source.origin.input > sums.latest.0 {
            sums.latest.0 = source.origin.input;
            source.name.clone_into(&mut sums.latest.1);
        }
        // Another core has most likely added to them last.
        vector::prefetch(&sums.slots, (size_of_val(&*sums.slots) / CACHE_LINE).min(PREFETCHED_LINES));
        Some(Adder {
            sums: guard,
            counters,
            input: source.origin.input,
            weight,
            next_index: 0,
            stretch: 0..0,
            stretch_target: 0,
        })
    }

    /// Hands the sums to `add`, as records.
    pub fn take_sums(&self, add: impl Fn(&[RecordRef<'_>], Source<'_>) -> Result<()>) -> Result<()> {
        let Some(Sums { slots, counters, latest: (input, name), .. }) = lock(&self.sums).take() else { return Ok(()) };
        let mut summed: Vec<_> = slots.iter().enumerate().filter(|(_, slot)| slot.runs != 0).collect();
        summed.sort_by_key(|(_, slot)| slot.runs);
        let record = |&(index, slot): &(usize, &Slot)| RecordRef {
            name: self.name(index),
            name_hash: self.hashes[index],
            hash: slot.hash,
            counters: &counters[slot.start..][..slot.length as usize],
            extras: None,
        };
        for alike in summed.chunk_by(|(_, a), (_, b)| a.runs == b.runs) {
            let origin = Origin { input, record: u32::MAX };
            let source = Source { name: &name, origin, weight: Weight::ONE, times: alike[0].1.runs };
            add(&alike.iter().map(record).collect::<Vec<_>>(), source)?;
        }
        Ok(())
    }
}

fn starts(names: &[&[u8]]) -> Vec<u32> {
    ranges(0, names.iter().map(|name| name.len() + 1).chain([0])).map(|range| range.start as u32).collect()
}

/// Adds records of one run to the sums of a unit. Counters that adjoin on both sides go as one stretch.
pub(super) struct Adder<'a> {
    sums: MutexGuard<'a, Option<Sums>>,
    counters: &'a [Word],
    input: u64,
    weight: u64,
    /// Names must ascend, so that no sum grows by more than the bound allows for.
    next_index: usize,
    stretch: Range<usize>,
    stretch_target: usize,
}

impl Adder<'_> {
    /// Whether it takes the record with the unit's name `index`. If not, that must go to the table.
    #[inline]
    pub fn take(&mut self, index: usize, hash: u64, counters: Range<usize>) -> bool {
        let Some(sums) = self.sums.as_mut().filter(|_| index >= self.next_index) else { return false };
        let slot = &mut sums.slots[index];
        let input = self.input;
        let length = counters.len() as u32;
        self.next_index = index + 1;
        vector::prefetch_address(std::ptr::from_ref(slot).addr() + PREFETCHED_LINES * CACHE_LINE);
        if slot.length == 0 {
            *slot = Slot { hash, input, start: sums.counters.len(), length, runs: 0 };
            sums.counters.resize(slot.start + counters.len(), Word::ZERO);
            return false;
        }
        if (slot.hash, slot.length) != (hash, length) || input <= slot.input {
            return false;
        }
        slot.runs = slot.runs.saturating_add(1);
        let target = slot.start;
        vector::prefetch(&sums.counters[target..], 2);
        if (counters.start, target) != (self.stretch.end, self.stretch_target + self.stretch.len()) {
            self.add_stretch();
            self.stretch.start = counters.start;
            self.stretch_target = target;
        }
        self.stretch.end = counters.end;
        true
    }

    fn add_stretch(&mut self) {
        if let Some(sums) = self.sums.as_mut() {
            let counts = &self.counters[self.stretch.clone()];
            vector::add(&mut sums.counters[self.stretch_target..], counts, self.weight);
        }
    }
}

impl Drop for Adder<'_> {
    fn drop(&mut self) {
        self.add_stretch();
    }
}
