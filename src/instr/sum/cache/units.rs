//! The translation units that earlier inputs held, in bounded memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::evicted::EvictionQueue;
use super::unit_sums::UnitSums;
use crate::codec::names::Chunk;
use crate::diagnostic::Result;
use crate::instr::read::raw::unit::NameUnit;
use crate::system::{Budget, Priority, Reservation, lock};

const SHARDS: usize = 32;

pub(super) struct UnitCache {
    budget: Budget,
    /// The most bytes to keep, even if the budget has more.
    cap: AtomicUsize,
    shards: [Mutex<UnitShard>; SHARDS],
    /// The sums of the units that have been met again, by the address of the unit, which they keep alive.
    sums: [Mutex<HashMap<usize, Arc<UnitSums>>>; SHARDS],
    evicted: EvictionQueue<Arc<UnitSums>>,
}

struct UnitShard {
    /// The units, by the CRC-32 and the inflated size of their chunk of names.
    units: HashMap<(u32, Option<u64>), KeptUnit>,
    bytes: usize,
    reservation: Reservation,
}

struct KeptUnit {
    payload: Vec<u8>,
    unit: Arc<NameUnit>,
    /// Its sums from the second time that it is met, and their size when it was last met.
    sums: Option<(Arc<UnitSums>, usize)>,
}

impl UnitCache {
    pub fn new(budget: &Budget) -> Self {
        let new_shard =
            |_| UnitShard { units: HashMap::new(), bytes: 0, reservation: budget.nothing(Priority::Cache) }.into();
        let shards = std::array::from_fn(new_shard);
        Self { budget: budget.clone(), cap: 0.into(), shards, sums: Default::default(), evicted: EvictionQueue::new() }
    }

    /// Lets the cache grow. It leaves most of the budget to the cache of programs, which saves far more time.
    pub fn raise_cap(&self, bytes: usize) {
        let bytes = bytes.min(self.budget.largest_buffer());
        if self.cap.load(Relaxed) < bytes {
            self.cap.store(bytes, Relaxed);
        }
    }

    /// A name section that would flush the cache by itself is not worth copying into it.
    pub fn has_room_for(&self, section_size: usize) -> bool {
        section_size <= self.cap.load(Relaxed) / 8
    }

    pub fn get_or_read(&self, chunk: &Chunk<'_>) -> Result<Arc<NameUnit>> {
        let key = (crc32fast::hash(chunk.payload), chunk.inflated_size);
        let shard = &self.shards[key.0 as usize % SHARDS];
        if let Some(unit) = self.meet_again(&mut lock(shard), key, chunk.payload) {
            return Ok(unit);
        }
        let unit = Arc::new(NameUnit::read(chunk)?);
        let shard = &mut *lock(shard);
        if shard.bytes > self.cap.load(Relaxed) / SHARDS {
            self.evict(shard);
        }
        let bytes = shard.bytes + chunk.payload.len() + unit.bytes();
        if !shard.units.contains_key(&key) && shard.reservation.try_cover(bytes) {
            shard.bytes = bytes;
            shard.units.insert(key, KeptUnit { payload: chunk.payload.to_vec(), unit: Arc::clone(&unit), sums: None });
        }
        Ok(unit)
    }

    fn meet_again(&self, shard: &mut UnitShard, key: (u32, Option<u64>), payload: &[u8]) -> Option<Arc<NameUnit>> {
        let kept = shard.units.get_mut(&key).filter(|kept| kept.payload == payload)?;
        let unit = Arc::clone(&kept.unit);
        let (sums, counted) = kept.sums.get_or_insert_with(|| {
            let sums = Arc::new(UnitSums::new(Arc::clone(&unit)));
            lock(self.sums_shard(&unit)).insert(address_of(&unit), Arc::clone(&sums));
            (sums, 0)
        });
        let bytes = sums.bytes();
        shard.bytes += bytes - std::mem::replace(counted, bytes);
        if !shard.reservation.try_cover(shard.bytes) {
            self.evict(shard);
        }
        Some(unit)
    }

    pub fn sums_of(&self, unit: &NameUnit) -> Option<Arc<UnitSums>> {
        lock(self.sums_shard(unit)).get(&address_of(unit)).cloned()
    }

    fn sums_shard(&self, unit: &NameUnit) -> &Mutex<HashMap<usize, Arc<UnitSums>>> {
        &self.sums[unit.hashes.first().map_or(0, |&hash| hash as usize % SHARDS)]
    }

    fn evict(&self, shard: &mut UnitShard) {
        let with_sums = std::mem::take(&mut shard.units).into_values().filter(|kept| kept.sums.is_some());
        let sums = with_sums.filter_map(|kept| lock(self.sums_shard(&kept.unit)).remove(&address_of(&kept.unit)));
        self.evicted.put(sums);
        shard.bytes = 0;
        shard.reservation.shrink_to(0);
    }

    pub fn evict_all(&self) {
        self.shards.iter().for_each(|shard| self.evict(&mut lock(shard)));
    }

    pub fn take_evicted(&self) -> Vec<Arc<UnitSums>> {
        self.evicted.take()
    }
}

fn address_of(unit: &NameUnit) -> usize {
    std::ptr::from_ref(unit).addr()
}
