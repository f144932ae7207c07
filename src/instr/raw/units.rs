//! The translation units that earlier inputs held, in bounded memory.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::unit::Unit;
use crate::codec::names::Chunk;
use crate::diagnostic::Result;
use crate::system::lock;

const SHARDS: usize = 32;

#[derive(Default)]
pub(super) struct Units {
    shards: [Mutex<Shard>; SHARDS],
    /// Those whose sums have yet to reach the table.
    evicted: Mutex<Vec<Arc<Unit>>>,
    has_evicted: AtomicBool,
    pub budget: AtomicUsize,
}

#[derive(Default)]
struct Shard {
    /// By the CRC-32 and the inflated size of their chunk.
    units: HashMap<(u32, Option<u64>), Kept>,
    bytes: usize,
}

struct Kept {
    payload: Vec<u8>,
    unit: Arc<Unit>,
    /// The size of its sums when it was last met.
    sum_bytes: usize,
}

impl Units {
    fn budget(&self) -> usize {
        self.budget.load(Relaxed)
    }

    /// A name section that would flush the cache by itself is not worth copying into it.
    pub fn has_room_for(&self, section_size: usize) -> bool {
        section_size <= self.budget() / 8
    }

    pub fn get_or_read(&self, chunk: &Chunk<'_>) -> Result<Arc<Unit>> {
        let key = (crc32fast::hash(chunk.payload), chunk.inflated_size);
        let shard = &self.shards[key.0 as usize % SHARDS];
        if let Some(unit) = lock(shard).meet_again(key, chunk.payload) {
            return Ok(unit);
        }
        let unit = Arc::new(Unit::read(chunk)?);
        let mut shard = lock(shard);
        if shard.bytes > self.budget() / SHARDS {
            self.evict(&mut shard);
        }
        if !shard.units.contains_key(&key) {
            shard.bytes += chunk.payload.len() + unit.bytes();
            shard.units.insert(key, Kept { payload: chunk.payload.to_vec(), unit: Arc::clone(&unit), sum_bytes: 0 });
        }
        Ok(unit)
    }

    fn evict(&self, shard: &mut Shard) {
        let mut evicted = lock(&self.evicted);
        evicted.extend(std::mem::take(shard).into_units());
        self.has_evicted.store(true, Relaxed);
    }

    pub fn evict_all(&self) {
        self.shards.iter().for_each(|shard| self.evict(&mut lock(shard)));
    }

    pub fn take_evicted(&self) -> Vec<Arc<Unit>> {
        if !self.has_evicted.load(Relaxed) {
            return Vec::new();
        }
        let mut evicted = lock(&self.evicted);
        self.has_evicted.store(false, Relaxed);
        std::mem::take(&mut evicted)
    }
}

impl Shard {
    fn meet_again(&mut self, key: (u32, Option<u64>), payload: &[u8]) -> Option<Arc<Unit>> {
        let kept = self.units.get_mut(&key).filter(|kept| kept.payload == payload)?;
        let sum_bytes = kept.unit.keep_sums();
        self.bytes += sum_bytes - std::mem::replace(&mut kept.sum_bytes, sum_bytes);
        Some(Arc::clone(&kept.unit))
    }

    /// Those that may have sums.
    fn into_units(self) -> impl Iterator<Item = Arc<Unit>> {
        self.units.into_values().filter(|kept| kept.sum_bytes != 0).map(|kept| kept.unit)
    }
}
