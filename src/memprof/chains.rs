//! What the reader and the writer both know of the chained hash tables of a MemProf section.
//!
//! They are LLVM's `OnDiskChainedHashTable`, with keys that are 64-bit hashes already.
//!
//! ```text
//! chain     count: u16, and then so many items; only for a bucket that is not empty
//! item      hash, size of the key, size of the data, key: u64 each; data
//! buckets   padding to 8 bytes; number of buckets, number of items, and for each bucket the offset of its chain or 0
//! ```

use crate::codec::hash_table::{Geometry, Placing, epoch};

pub(super) const KEY_SIZE: u64 = 8;

/// Whether each item states the size of its key. Only those of the stack table do not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeySize {
    Stated,
    Implied,
}

/// Puts items that are in the order of their insertion in the order of the file.
pub(super) fn in_file_order<T: Copy>(items: &[T], key: impl Fn(T) -> u64) -> Vec<T> {
    let geometry = Geometry::new(items.len());
    let mut ranked: Vec<_> = items.iter().enumerate().map(|(rank, &item)| (key(item), rank)).collect();
    ranked.sort_unstable_by(|&(a, a_rank), &(b, b_rank)| {
        let in_chain = || {
            let a = Placing { hash: a, epoch: epoch(a_rank) };
            let b = Placing { hash: b, epoch: epoch(b_rank) };
            geometry.compare(a, b, || a_rank.cmp(&b_rank))
        };
        geometry.bucket(a).cmp(&geometry.bucket(b)).then_with(in_chain)
    });
    ranked.iter().map(|&(_, rank)| items[rank]).collect()
}
