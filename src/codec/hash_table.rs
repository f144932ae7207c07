//! The hash table of LLVM's `OnDiskChainedHashTableGenerator`: its size, and the order of each chain.
//!
//! LLVM inserts at the head of a chain and doubles the table before insertions 48, 96, 192 and so on. Every doubling
//! reverses the chains, so an item's place follows from how many doublings came after it. Buckets can therefore be
//! ordered independently and in parallel, without replaying the insertions.

use std::cmp::Ordering;

const FIRST_DOUBLING: usize = 48;
const INITIAL_BUCKETS: usize = 64;

/// The shape of a table with a known number of items.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    items: usize,
    buckets: usize,
}

/// What decides an item's place in its chain, apart from the order of insertion.
#[derive(Clone, Copy)]
pub(crate) struct Placing {
    pub hash: u64,
    /// The [`epoch`] of its insertion.
    pub epoch: u8,
}

/// How many doublings there have been when the item with this 0-based rank is inserted.
pub(crate) fn epoch(rank: usize) -> u8 {
    (usize::BITS - ((rank + 1) / FIRST_DOUBLING).leading_zeros()) as u8
}

/// The 0-based ranks at which a new epoch starts, below `items`.
pub(crate) fn epoch_starts(items: usize) -> impl Iterator<Item = usize> {
    (0..).map(|doublings| (FIRST_DOUBLING << doublings) - 1).take_while(move |&rank| rank < items)
}

impl Geometry {
    pub fn new(items: usize) -> Self {
        let buckets = if items <= 2 { 1 } else { (items * 4 / 3 + 1).next_power_of_two() };
        Self { items, buckets }
    }

    pub fn buckets(self) -> usize {
        self.buckets
    }

    #[inline]
    pub fn bucket(self, hash: u64) -> usize {
        hash as usize & (self.buckets - 1)
    }

    /// Orders two items of one chain, head first. `inserted` compares their ranks.
    #[inline]
    pub fn compare(self, a: Placing, b: Placing, inserted: impl FnOnce() -> Ordering) -> Ordering {
        if self.buckets < INITIAL_BUCKETS {
            // A small table is shrunk once, at the end, from its initial size.
            let first_bucket = |item: Placing| item.hash as usize % INITIAL_BUCKETS;
            return first_bucket(b).cmp(&first_bucket(a)).then_with(inserted);
        }
        let last = epoch(self.items - 1);
        let oldest_first = |item: Placing| (last ^ item.epoch) & 1 == 1;
        oldest_first(a).cmp(&oldest_first(b)).then_with(|| {
            let by_rank = a.epoch.cmp(&b.epoch).then_with(inserted);
            if oldest_first(a) { by_rank } else { by_rank.reverse() }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ranks in file order, by inserting and resizing step by step.
    fn simulate(hashes: &[u64]) -> Vec<usize> {
        let insert = |table: &mut Vec<Vec<usize>>, rank: usize| {
            let bucket = hashes[rank] as usize % table.len();
            table[bucket].insert(0, rank);
        };
        let resize = |table: Vec<Vec<usize>>, buckets| {
            let mut resized = vec![Vec::new(); buckets];
            table.concat().into_iter().for_each(|rank| insert(&mut resized, rank));
            resized
        };
        let mut table = vec![Vec::new(); INITIAL_BUCKETS];
        for rank in 0..hashes.len() {
            let buckets = table.len();
            if 4 * (rank + 1) >= 3 * buckets {
                table = resize(table, buckets * 2);
            }
            insert(&mut table, rank);
        }
        let buckets = Geometry::new(hashes.len()).buckets();
        if buckets != table.len() {
            table = resize(table, buckets);
        }
        table.concat()
    }

    #[test]
    fn closed_form_equals_the_construction() {
        let mut random = fastrand::Rng::with_seed(1);
        for items in 0..400 {
            let hashes: Vec<u64> = (0..items).map(|_| random.u64(..)).collect();
            let geometry = Geometry::new(items);
            let placing = |rank: usize| Placing { hash: hashes[rank], epoch: epoch(rank) };
            let mut ranks: Vec<usize> = (0..items).collect();
            ranks.sort_by(|&a, &b| {
                let by_bucket = geometry.bucket(hashes[a]).cmp(&geometry.bucket(hashes[b]));
                by_bucket.then_with(|| geometry.compare(placing(a), placing(b), || a.cmp(&b)))
            });
            assert_eq!(ranks, simulate(&hashes), "{items} items");
        }
    }
}
