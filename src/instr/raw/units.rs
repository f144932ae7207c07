//! The translation units that earlier inputs held, in bounded memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::unit::Unit;
use crate::codec::names::Chunk;
use crate::error::Result;
use crate::instr::table::Table;
use crate::sync::{into_inner, lock};

/// What the units may take, unless the result itself is larger.
const BUDGET: usize = 64 << 20;
const SHARDS: usize = 16;

#[derive(Default)]
pub(super) struct Units {
    shards: [Mutex<Shard>; SHARDS],
    /// Those whose sums have yet to reach the table.
    evicted: Mutex<Vec<Arc<Unit>>>,
    table_bytes: AtomicUsize,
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
        BUDGET.max(2 * self.table_bytes.load(Relaxed))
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
            lock(&self.evicted).extend(std::mem::take(&mut *shard).into_units());
        }
        if !shard.units.contains_key(&key) {
            shard.bytes += chunk.payload.len() + unit.bytes();
            shard.units.insert(key, Kept { payload: chunk.payload.to_vec(), unit: Arc::clone(&unit), sum_bytes: 0 });
        }
        Ok(unit)
    }

    /// Moves the sums of evicted units into the table, whose growth raises the budget.
    pub fn drain_evicted(&self, table: &Table, table_bytes: Option<usize>) {
        self.table_bytes.fetch_max(table_bytes.unwrap_or(0), Relaxed);
        let evicted = std::mem::take(&mut *lock(&self.evicted));
        evicted.iter().for_each(|unit| unit.drain(table));
    }

    pub fn drain(self, table: &Table) {
        let mut units = into_inner(self.evicted);
        units.extend(self.shards.into_iter().flat_map(|shard| into_inner(shard).into_units()));
        units.into_par_iter().with_min_len(8).for_each(|unit| unit.drain(table));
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
