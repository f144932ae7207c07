//! The function names of a raw profile: inflated and hashed once, and found by hash.

use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::unit::{NAMES_PER_TASK, NameUnit, UnitRecall};
use crate::codec::Cursor;
use crate::codec::grouping::ranges;
use crate::codec::names::{self, Chunk};
use crate::codec::vector::{CACHE_LINE, prefetch_address};
use crate::diagnostic::Result;
use crate::system::release_pages;

/// This many compressed bytes of names are worth a parallel task of their own.
const BYTES_PER_TASK: usize = 32 << 10;

/// The mapped pages of a larger section are let go once it has been inflated.
const RELEASED_FROM: usize = 1 << 20;

/// A name in [`DumpNames`].
#[derive(Clone, Copy, Default, zerocopy::FromZeros)]
pub(in crate::instr) struct NameIndex {
    pub unit: u32,
    pub index: u32,
}

/// All the names of one dump.
#[derive(Clone, Default)]
pub(in crate::instr) struct DumpNames(Vec<Arc<NameUnit>>);

impl DumpNames {
    pub fn read(section: Cursor<'_>, recall: Option<&dyn UnitRecall>) -> Result<Self> {
        let size = section.rest().len();
        let recall = recall.filter(|recall| recall.remembers_units_of(size));
        let read = |chunk: &Chunk<'_>| match recall {
            Some(recall) => recall.unit(chunk),
            None => NameUnit::read(chunk).map(Arc::new),
        };
        let chunks = names::chunks(section)?;
        let per_task = chunks.len() / (size / BYTES_PER_TASK).max(1);
        let units: Vec<_> = chunks.par_iter().with_min_len(per_task).map(read).collect();
        if size > RELEASED_FROM {
            release_pages(section.rest());
        }
        units.into_iter().collect::<Result<_>>().map(Self)
    }

    /// About the inflated size of a section. A claim beyond what real names reach is left to the inflater to judge.
    pub fn bytes_for(section: Cursor<'_>) -> usize {
        const TIGHTEST_PACKING: u64 = 32;
        let size = |chunk: &Chunk<'_>| {
            let stored = chunk.payload.len() as u64;
            chunk.inflated_size.map_or(stored, |claimed| claimed.min(TIGHTEST_PACKING * stored)) as usize
        };
        names::chunks(section).unwrap_or_default().iter().map(size).sum()
    }

    pub fn units(&self) -> usize {
        self.0.len()
    }

    /// Frees a unit whose names are not going to be asked for again.
    pub fn forget(&mut self, unit: usize) {
        self.0[unit] = Arc::default();
    }

    /// Adds a unit whose names are known by position, and returns its number.
    pub fn push(&mut self, unit: NameUnit) -> u32 {
        self.0.push(Arc::new(unit));
        self.0.len() as u32 - 1
    }

    #[inline]
    pub fn get(&self, name: NameIndex) -> &[u8] {
        self.unit(name).name(name.index as usize)
    }

    #[inline]
    pub fn unit(&self, name: NameIndex) -> &NameUnit {
        &self.0[name.unit as usize]
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|unit| unit.bytes()).sum()
    }

    pub(super) fn finder(&self) -> NameFinder<'_> {
        let sizes = self.0.iter().map(|unit| unit.hashes.len());
        let total = sizes.clone().sum::<usize>();
        let firsts = ranges(0, sizes).map(|range| range.start).collect();
        let shards = (total / (8 * NAMES_PER_TASK)).next_power_of_two().min(64);
        NameFinder { units: &self.0, firsts, total, shards: (0..shards).map(|_| OnceLock::new()).collect() }
    }
}

/// Finds names by hash. Records mostly follow the order of the names, so the next name is tried
/// first, and the maps behind that are built only when needed, by the threads that need them.
pub(super) struct NameFinder<'a> {
    units: &'a [Arc<NameUnit>],
    /// The number of names before each unit.
    firsts: Vec<usize>,
    total: usize,
    shards: Vec<OnceLock<HashMap<u64, NameIndex>>>,
}

/// The names that the next records most likely have.
#[derive(Clone, Copy)]
pub(super) struct NameGuess<'a> {
    next: NameIndex,
    /// The name hashes from the expected one to the end of its unit.
    hashes: &'a [u64],
}

impl<'a> NameFinder<'a> {
    /// The guess for the record with this index, on the assumption that records and names are in the same order.
    pub fn guess(&self, record: usize) -> NameGuess<'a> {
        let unit = self.firsts.partition_point(|&first| first <= record).saturating_sub(1);
        self.guess_at(NameIndex { unit: unit as u32, index: (record - self.firsts.get(unit).unwrap_or(&0)) as u32 })
    }

    fn guess_at(&self, next: NameIndex) -> NameGuess<'a> {
        let hashes = self.units.get(next.unit as usize).and_then(|unit| unit.hashes.get(next.index as usize..));
        NameGuess { next, hashes: hashes.unwrap_or_default() }
    }

    /// Finds a name, trying `guess` first, and makes the one after it the next guess.
    #[inline(always)]
    pub fn find(&self, hash: u64, guess: &mut NameGuess<'a>) -> Option<NameIndex> {
        if guess.hashes.first() != Some(&hash) {
            *guess = self.guess_again(hash, guess.next.unit)?;
        }
        prefetch_address(guess.hashes.as_ptr().addr() + 4 * CACHE_LINE);
        let found = guess.next;
        *guess = NameGuess { next: NameIndex { index: found.index + 1, ..found }, hashes: &guess.hashes[1..] };
        Some(found)
    }

    /// Searches for `hash` after a wrong guess. It is most likely the first name of the next unit.
    #[inline(never)]
    fn guess_again(&self, hash: u64, unit: u32) -> Option<NameGuess<'a>> {
        let next_unit = self.guess_at(NameIndex { unit: unit + 1, index: 0 });
        if next_unit.hashes.first() == Some(&hash) { Some(next_unit) } else { Some(self.guess_at(self.look_up(hash)?)) }
    }

    fn look_up(&self, hash: u64) -> Option<NameIndex> {
        let shard_of = |hash: u64| hash as usize & (self.shards.len() - 1);
        let build = || {
            let mut map = HashMap::with_capacity(self.total / self.shards.len());
            for (unit, names) in (0..).zip(self.units) {
                let ours = (0..).zip(&names.hashes).filter(|&(_, &other)| shard_of(other) == shard_of(hash));
                ours.for_each(|(index, &hash)| _ = map.insert(hash, NameIndex { unit, index }));
            }
            map
        };
        self.shards[shard_of(hash)].get_or_init(build).get(&hash).copied()
    }
}
