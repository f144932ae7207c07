//! Telling cold allocations from hot ones: the summary, and random hotness for testing compilers.

use super::block::{ALLOC_COUNT, Block, LIFETIME_DENSITY, TOTAL_LIFETIME, TOTAL_SIZE};
use super::heap::{BlockIndex, Blocks, Heap, Record};
use super::options::Thresholds;

/// In the order of the file.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub contexts: u64,
    pub cold_contexts: u64,
    pub hot_contexts: u64,
    pub largest_cold: u64,
    pub largest_warm: u64,
    pub largest_hot: u64,
}

impl Summary {
    pub const FIELDS: u32 = 6;

    /// Each stack counts once, with its first block.
    pub fn of<'a>(records: impl Iterator<Item = &'a Record>, blocks: &Blocks, bounds: Thresholds) -> Self {
        let mut summary = Self::default();
        let mut seen = Vec::new();
        for allocation in records.flat_map(|record| &record.allocations) {
            let stack = allocation.stack as usize;
            seen.resize(seen.len().max(stack + 1), false);
            if !std::mem::replace(&mut seen[stack], true) {
                summary.add(&blocks[allocation.block], bounds);
            }
        }
        summary
    }

    /// Compilers decide in single precision, so this does too.
    fn add(&mut self, block: &Block, bounds: Thresholds) {
        let mean = |field| block.get(field) as f32 / block.get(ALLOC_COUNT) as f32;
        let density = mean(LIFETIME_DENSITY) / 100.0;
        let milliseconds = mean(TOTAL_LIFETIME);
        let largest = if density < bounds.cold_density && milliseconds >= (u64::from(bounds.cold_seconds) * 1000) as f32
        {
            self.cold_contexts += 1;
            &mut self.largest_cold
        } else if bounds.hot_density.is_some_and(|bound| density > bound as f32) {
            self.hot_contexts += 1;
            &mut self.largest_hot
        } else {
            &mut self.largest_warm
        };
        *largest = block.get(TOTAL_SIZE).max(*largest);
        self.contexts += 1;
    }

    pub fn from_words(
        [contexts, cold_contexts, hot_contexts, largest_cold, largest_warm, largest_hot]: [u64; 6],
    ) -> Self {
        Self { contexts, cold_contexts, hot_contexts, largest_cold, largest_warm, largest_hot }
    }

    pub fn to_words(self) -> [u64; 6] {
        [self.contexts, self.cold_contexts, self.hot_contexts, self.largest_cold, self.largest_warm, self.largest_hot]
    }
}

/// A copy of the records in which each allocation is as cold or as hot as can be.
pub(super) fn randomize(heap: &Heap, seed: u32) -> (Vec<Record>, Blocks) {
    let mut records = heap.records.clone();
    let mut batch = Vec::new();
    let mut coin = coin_flips(seed);
    for place in heap.visiting_order() {
        for (allocation, is_cold) in records[place].allocations.iter_mut().zip(&mut coin) {
            let mut block = heap.blocks[allocation.block];
            block.set(TOTAL_LIFETIME, if is_cold { u64::MAX } else { 0 });
            block.set(LIFETIME_DENSITY, if is_cold { 0 } else { u64::MAX });
            allocation.block = BlockIndex::push(&mut batch, block);
        }
    }
    (records, Blocks::new(batch))
}

/// Whether each result of glibc's `rand` is odd, so that a seed means what it does to LLVM on Linux.
///
/// That is a lagged Fibonacci generator, `x[n] = x[n - 31] + x[n - 3]`, seeded by a Lehmer generator.
fn coin_flips(seed: u32) -> impl Iterator<Item = bool> {
    const LONG_LAG: usize = 31;
    const SHORT_LAG: usize = 3;
    let mut next = seed.max(1) as i32;
    let mut state: [u32; LONG_LAG] = std::array::from_fn(|_| {
        let following = (i64::from(next) * 16807).rem_euclid(i32::MAX.into()) as i32;
        std::mem::replace(&mut next, following) as u32
    });
    let flips = (0..LONG_LAG).cycle().map(move |recent| {
        let oldest = (recent + SHORT_LAG) % LONG_LAG;
        state[oldest] = state[oldest].wrapping_add(state[recent]);
        state[oldest] & 2 != 0
    });
    flips.skip(10 * LONG_LAG)
}

#[cfg(test)]
mod tests {
    #[test]
    fn coin_flips_follow_glibc() {
        let rand = [1804289383, 846930886, 1681692777, 1714636915, 1957747793, 424238335, 719885386, 1649760492];
        assert!(super::coin_flips(1).take(8).eq(rand.map(|value| value % 2 == 1)));
    }
}
