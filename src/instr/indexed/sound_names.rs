//! The names that earlier inputs have shown to have their stored hashes.
//!
//! Inputs mostly repeat each other's names, and MD5 is a fifth of the work of adding one. So a name that has passed is
//! remembered by a 64-bit digest of itself and its hash. Damage is as unlikely to keep that digest as to keep the hash.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64;

use crate::sync::lock;

const WAYS: usize = 4;

#[derive(Default)]
pub(in crate::instr) struct SoundNames(Mutex<Option<Arc<Digests>>>);

impl SoundNames {
    /// The digests for an input whose table has so many buckets, a power of two. A lone input has no use for any.
    pub(super) fn for_input(&self, buckets: usize) -> Option<Arc<Digests>> {
        let sets = (buckets / 2).max(1);
        match &mut *lock(&self.0) {
            Some(digests) => {
                if digests.0.len() < sets {
                    *digests = Arc::new(Digests(std::iter::repeat_with(Default::default).take(sets).collect()));
                }
                Some(Arc::clone(digests))
            }
            first => {
                *first = Some(Arc::default());
                None
            }
        }
    }
}

/// Sets are chosen as buckets are, so reading an input walks them from end to end. A full set forgets a name.
#[derive(Default)]
pub(super) struct Digests(Vec<[AtomicU64; WAYS]>);

impl Digests {
    #[inline]
    fn find(&self, name: &[u8], hash: u64) -> (&[AtomicU64; WAYS], u64) {
        (&self.0[hash as usize & (self.0.len() - 1)], xxh3_64(name) ^ hash)
    }

    #[inline]
    pub fn contains(&self, name: &[u8], hash: u64) -> bool {
        let (set, digest) = self.find(name, hash);
        digest != 0 && set.iter().fold(false, |found, kept| found | (kept.load(Relaxed) == digest))
    }

    pub fn insert(&self, name: &[u8], hash: u64) {
        let (set, digest) = self.find(name, hash);
        let place = set.iter().find(|kept| [0, digest].contains(&kept.load(Relaxed)));
        place.unwrap_or(&set[digest as usize % WAYS]).store(digest, Relaxed);
    }
}
