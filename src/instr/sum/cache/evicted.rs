//! The sums that have left a cache and wait for a thread to move them to the table.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::system::lock;

/// A queue of evicted sums. Every input checks it and nearly always finds it empty, so that check takes no lock.
pub(super) struct EvictionQueue<T> {
    items: Mutex<Vec<T>>,
    has_items: AtomicBool,
}

impl<T> EvictionQueue<T> {
    pub fn new() -> Self {
        Self { items: Mutex::default(), has_items: AtomicBool::new(false) }
    }

    pub fn put(&self, items: impl IntoIterator<Item = T>) {
        let mut all = lock(&self.items);
        all.extend(items);
        self.has_items.store(true, Relaxed);
    }

    pub fn take(&self) -> Vec<T> {
        if !self.has_items.load(Relaxed) {
            return Vec::new();
        }
        let mut all = lock(&self.items);
        self.has_items.store(false, Relaxed);
        std::mem::take(&mut all)
    }
}
