//! Telling cold allocations from hot ones as LLVM's `getAllocType` does, and the summary of version 4.

use super::mem_info::{ALLOC_COUNT, LIFETIME_DENSITY, MemInfo, TOTAL_LIFETIME, TOTAL_SIZE};

/// The bounds of cold and hot allocations. Densities are accesses per byte and second of life.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Thresholds {
    /// A cold allocation has less than this density; 0.05 by default.
    pub cold_density: f32,
    /// It also lives for at least this many seconds; 200 by default.
    pub cold_seconds: u32,
    /// A hot allocation has more than this density. By default none is hot.
    pub hot_density: Option<u32>,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { cold_density: 0.05, cold_seconds: 200, hot_density: None }
    }
}

/// LLVM's `MemProfSummary`, in the order of the file. Each stack counts once, with the first site that has it.
#[derive(Clone, Copy, Default)]
pub(crate) struct HeapSummary {
    contexts: u64,
    cold_contexts: u64,
    hot_contexts: u64,
    largest_cold: u64,
    largest_warm: u64,
    largest_hot: u64,
}

impl HeapSummary {
    pub(super) const FIELDS: usize = 6;

    /// Counts a context. Compilers decide in single precision, so this does too.
    pub fn add(&mut self, info: &MemInfo, bounds: Thresholds) {
        let mean = |field| info.get(field) as f32 / info.get(ALLOC_COUNT) as f32;
        // The runtime stores densities in hundredths, and lifetimes in milliseconds.
        let density = mean(LIFETIME_DENSITY) / 100.0;
        let is_long_lived = mean(TOTAL_LIFETIME) >= (u64::from(bounds.cold_seconds) * 1000) as f32;
        let size = info.get(TOTAL_SIZE);
        self.contexts += 1;
        if density < bounds.cold_density && is_long_lived {
            self.cold_contexts += 1;
            self.largest_cold = self.largest_cold.max(size);
        } else if bounds.hot_density.is_some_and(|bound| density > bound as f32) {
            self.hot_contexts += 1;
            self.largest_hot = self.largest_hot.max(size);
        } else {
            self.largest_warm = self.largest_warm.max(size);
        }
    }

    /// The summary of the contexts of both.
    pub(super) fn combine(self, other: Self) -> Self {
        Self {
            contexts: self.contexts + other.contexts,
            cold_contexts: self.cold_contexts + other.cold_contexts,
            hot_contexts: self.hot_contexts + other.hot_contexts,
            largest_cold: self.largest_cold.max(other.largest_cold),
            largest_warm: self.largest_warm.max(other.largest_warm),
            largest_hot: self.largest_hot.max(other.largest_hot),
        }
    }

    pub(super) fn from_words(words: [u64; Self::FIELDS]) -> Self {
        let [contexts, cold_contexts, hot_contexts, largest_cold, largest_warm, largest_hot] = words;
        Self { contexts, cold_contexts, hot_contexts, largest_cold, largest_warm, largest_hot }
    }

    pub fn to_words(self) -> [u64; Self::FIELDS] {
        [self.contexts, self.cold_contexts, self.hot_contexts, self.largest_cold, self.largest_warm, self.largest_hot]
    }
}
