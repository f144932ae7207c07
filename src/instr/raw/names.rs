//! The function names of a raw profile: inflated and hashed once, and found by hash.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::codec::names::{self, Chunk};
use crate::codec::{Cursor, name_hashes};
use crate::error::{Error, Result};
use crate::grouping::ranges;
use crate::sync::lock;

const CACHE_BYTES: usize = 64 << 20;
const CACHE_SHARDS: usize = 16;
/// Names that are worth a task of their own.
const NAMES_PER_TASK: usize = 8192;
/// Packed bytes that are worth a task of their own.
const BYTES_PER_TASK: usize = 32 << 10;

/// The names of one translation unit.
pub(super) struct Unit {
    /// The names, one separator apart.
    joined: Vec<u8>,
    /// Where each name starts, and where one more would.
    starts: Vec<u32>,
    hashes: Vec<u64>,
    /// For each name of a cached unit, a note of the table's that spares it comparing the name again.
    memos: Vec<AtomicU32>,
}

impl Unit {
    fn read(chunk: &Chunk<'_>) -> Result<Self> {
        let joined = chunk.joined()?.into_owned();
        if joined.len() >= u32::MAX as usize {
            return Err(Error::limit("a chunk of names is past the limit of 4 GiB").at_offset(chunk.offset));
        }
        let names = chunk.split(&joined)?;
        let hashes = match names.len() {
            ..=NAMES_PER_TASK => name_hashes(&names),
            _ => names.par_chunks(NAMES_PER_TASK).map(name_hashes).collect::<Vec<_>>().concat(),
        };
        Ok(Self { starts: starts(&names), hashes, joined, memos: Vec::new() })
    }

    /// A unit of names that are known by position.
    pub fn of(names: &[&[u8]]) -> Self {
        Self { joined: names.join(&names::SEPARATOR), starts: starts(names), hashes: Vec::new(), memos: Vec::new() }
    }

    fn bytes(&self) -> usize {
        self.joined.len() + size_of_val(&*self.starts) + size_of_val(&*self.hashes) + size_of_val(&*self.memos)
    }
}

fn starts(names: &[&[u8]]) -> Vec<u32> {
    ranges(0, names.iter().map(|name| name.len() + 1).chain([0])).map(|range| range.start as u32).collect()
}

/// Units that earlier inputs held. Programs that link one library share its chunks.
#[derive(Default)]
pub(super) struct UnitCache([Mutex<CacheShard>; CACHE_SHARDS]);

#[derive(Default)]
struct CacheShard {
    units: HashMap<(u32, Option<u64>), (Vec<u8>, Arc<Unit>)>,
    bytes: usize,
}

impl UnitCache {
    fn get_or_read(&self, chunk: &Chunk<'_>) -> Result<Arc<Unit>> {
        let key = (crc32fast::hash(chunk.payload), chunk.inflated_size);
        let shard = &self.0[key.0 as usize % CACHE_SHARDS];
        if let Some((_, unit)) = lock(shard).units.get(&key).filter(|(payload, _)| payload == chunk.payload) {
            return Ok(Arc::clone(unit));
        }
        let unit = Unit::read(chunk)?;
        let unit = Arc::new(Unit { memos: unit.hashes.iter().map(|_| AtomicU32::default()).collect(), ..unit });
        let mut shard = lock(shard);
        if shard.bytes > CACHE_BYTES / CACHE_SHARDS {
            *shard = CacheShard::default();
        }
        shard.bytes += chunk.payload.len() + unit.bytes() + size_of::<Unit>();
        shard.units.insert(key, (chunk.payload.to_vec(), Arc::clone(&unit)));
        Ok(unit)
    }
}

/// A name in [`Names`].
#[derive(Clone, Copy, Default)]
pub(super) struct NameRef {
    pub unit: u32,
    pub index: u32,
}

/// All the names of one dump.
pub(super) struct Names(Vec<Arc<Unit>>);

impl Names {
    pub fn read(section: Cursor<'_>, cache: Option<&UnitCache>) -> Result<Self> {
        let size = section.rest().len();
        // A section that would flush the cache by itself is not worth copying into it.
        let cache = cache.filter(|_| size <= CACHE_BYTES / 8);
        let read =
            |chunk: &Chunk<'_>| cache.map_or_else(|| Unit::read(chunk).map(Arc::new), |cache| cache.get_or_read(chunk));
        let chunks = names::chunks(section)?;
        let per_task = chunks.len() / (size / BYTES_PER_TASK).max(1);
        let units: Vec<_> = chunks.par_iter().with_min_len(per_task).map(read).collect();
        units.into_iter().collect::<Result<_>>().map(Self)
    }

    pub fn of(unit: Unit) -> Self {
        Self(vec![Arc::new(unit)])
    }

    #[inline]
    pub fn get(&self, name: NameRef) -> &[u8] {
        let (unit, index) = (&self.0[name.unit as usize], name.index as usize);
        &unit.joined[unit.starts[index] as usize..unit.starts[index + 1] as usize - 1]
    }

    #[inline]
    pub fn memo(&self, name: NameRef) -> Option<&AtomicU32> {
        self.0[name.unit as usize].memos.get(name.index as usize)
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|unit| unit.bytes()).sum()
    }

    pub fn finder(&self) -> Finder<'_> {
        let sizes = self.0.iter().map(|unit| unit.hashes.len());
        let (total, firsts) = (sizes.clone().sum::<usize>(), ranges(0, sizes).map(|range| range.start).collect());
        let shards = (total / (8 * NAMES_PER_TASK)).next_power_of_two().min(64);
        Finder { units: &self.0, firsts, total, shards: (0..shards).map(|_| OnceLock::new()).collect() }
    }
}

/// Finds names by hash. Records mostly follow the order of the names, so the next name is tried
/// first, and the maps behind that are built only when needed, by the threads that need them.
pub(super) struct Finder<'a> {
    units: &'a [Arc<Unit>],
    /// The number of names before each unit.
    firsts: Vec<usize>,
    total: usize,
    shards: Vec<OnceLock<HashMap<u64, NameRef>>>,
}

impl Finder<'_> {
    /// Where the name of the record with this index is if every record has the next name.
    pub fn guess(&self, record: usize) -> NameRef {
        let unit = self.firsts.partition_point(|&first| first <= record).saturating_sub(1);
        NameRef { unit: unit as u32, index: (record - self.firsts.get(unit).unwrap_or(&0)) as u32 }
    }

    /// Finds a name, trying `guess` first, and makes the one after it the next guess.
    #[inline]
    pub fn find(&self, hash: u64, guess: &mut NameRef) -> Option<NameRef> {
        let guessed = self.units.get(guess.unit as usize).and_then(|unit| unit.hashes.get(guess.index as usize));
        let found = if guessed == Some(&hash) { *guess } else { self.look_up(hash)? };
        *guess = match found.index as usize + 1 == self.units[found.unit as usize].hashes.len() {
            true => NameRef { unit: found.unit + 1, index: 0 },
            false => NameRef { index: found.index + 1, ..found },
        };
        Some(found)
    }

    fn look_up(&self, hash: u64) -> Option<NameRef> {
        let shard_of = |hash: u64| hash as usize & (self.shards.len() - 1);
        let build = || {
            let mut map = HashMap::with_capacity(self.total / self.shards.len());
            for (unit, names) in (0..).zip(self.units) {
                let ours = (0..).zip(&names.hashes).filter(|&(_, &other)| shard_of(other) == shard_of(hash));
                ours.for_each(|(index, &hash)| _ = map.insert(hash, NameRef { unit, index }));
            }
            map
        };
        self.shards[shard_of(hash)].get_or_init(build).get(&hash).copied()
    }
}
