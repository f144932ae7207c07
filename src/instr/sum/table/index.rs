//! The bucket array that finds a name's node in its shard.

use super::arena::Spot;
use crate::codec::vector::prefetch;

/// Open addressing on the name hash, which needs no second hashing.
#[derive(Default)]
pub(super) struct NodeIndex {
    buckets: Vec<u64>,
    len: usize,
    capacity: usize,
}

const FREE: u64 = u64::MAX;
/// Up to this size it stays in a core's cache, where a second probe costs more than empty buckets do.
const SPARSE_BUCKETS: usize = 1 << 12;

fn entry(tag: u32, spot: Spot) -> u64 {
    u64::from(tag) << 32 | u64::from(spot.to_bits())
}

impl NodeIndex {
    /// Makes room for one more entry, so that [`Self::find`] always ends.
    #[inline]
    pub fn reserve(&mut self) {
        if self.len >= self.capacity {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let grown = vec![FREE; (self.buckets.len() * 2).max(64)];
        self.capacity = grown.len() / if grown.len() <= SPARSE_BUCKETS { 8 } else { 2 };
        for old in std::mem::replace(&mut self.buckets, grown).into_iter().filter(|&old| old != FREE) {
            if let Err(free) = self.find((old >> 32) as u32, |_| false) {
                self.buckets[free] = old;
            }
        }
    }

    /// The first spot with this tag that `accept` takes, or else the bucket for a new one.
    #[inline(always)]
    pub fn find(&self, tag: u32, mut accept: impl FnMut(Spot) -> bool) -> Result<Spot, usize> {
        let mask = self.buckets.len() - 1;
        let mut bucket = tag as usize & mask;
        loop {
            let entry = self.buckets[bucket];
            let spot = Spot::from_bits(entry as u32);
            if entry == FREE {
                return Err(bucket);
            } else if (entry >> 32) as u32 == tag && accept(spot) {
                return Ok(spot);
            }
            bucket = (bucket + 1) & mask;
        }
    }

    /// The first spot with this tag.
    #[inline(always)]
    pub fn first(&self, tag: u32) -> Option<Spot> {
        if self.buckets.is_empty() { None } else { self.find(tag, |_| true).ok() }
    }

    pub fn clear(&mut self) {
        self.buckets.fill(FREE);
        self.len = 0;
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.buckets)
    }

    pub fn insert(&mut self, bucket: usize, tag: u32, spot: Spot) {
        self.buckets[bucket] = entry(tag, spot);
        self.len += 1;
    }

    #[inline]
    pub fn prefetch(&self, tag: u32) {
        prefetch(&self.buckets[tag as usize & (self.buckets.len() - 1)..], 1);
    }
}
