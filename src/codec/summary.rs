//! The distribution of counts that compilers use to tell hot code from cold.

use rayon::slice::ParallelSliceMut;

/// The shares of the total, in millionths, that stored summaries describe.
pub(crate) const CUTOFFS: [u64; 16] = [
    10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000, 950_000, 990_000, 999_000,
    999_900, 999_990, 999_999,
];
pub(crate) const CUTOFF_SCALE: u64 = 1_000_000;

/// Counts below this are tallied in place; the rarer large ones are sorted.
const SMALL: u64 = 1 << 14;

/// The largest `counters` counts, none below `min_count`, make up `cutoff` millionths of the total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cutoff {
    pub cutoff: u64,
    pub min_count: u64,
    pub counters: u64,
}

/// How often each count occurs. The order of adding does not matter, so parts can be combined.
#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram {
    small: Vec<u64>,
    large: Vec<u64>,
    counters: u64,
    total: u64,
}

impl Histogram {
    #[inline]
    pub fn add(&mut self, count: u64) {
        self.counters += 1;
        self.total = self.total.wrapping_add(count);
        // Zeros are most counts, and no cutoff needs them.
        if count != 0 {
            self.tally(count);
        }
    }

    #[inline]
    fn tally(&mut self, count: u64) {
        if count >= SMALL {
            return self.large.push(count);
        }
        if count as usize >= self.small.len() {
            self.small.resize((count as usize + 1).next_power_of_two(), 0);
        }
        self.small[count as usize] += 1;
    }

    pub fn combine(mut self, mut other: Self) -> Self {
        self.small.resize(self.small.len().max(other.small.len()), 0);
        self.small.iter_mut().zip(other.small).for_each(|(ours, theirs)| *ours += theirs);
        self.large.append(&mut other.large);
        self.counters += other.counters;
        self.total = self.total.wrapping_add(other.total);
        self
    }

    /// How many counts were added, zeros included.
    pub fn counters(&self) -> u64 {
        self.counters
    }

    /// The sum of the counts. It wraps, as in LLVM.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// An entry for each of `cutoffs`, which ascend.
    pub fn cutoffs(mut self, cutoffs: &[u64]) -> Vec<Cutoff> {
        self.large.par_sort_unstable();
        let large = self.large.chunk_by(u64::eq).map(|run| (run[0], run.len() as u64));
        let small = self.small.iter().enumerate().map(|(count, &times)| (count as u64, times));
        let zeros = self.counters - self.large.len() as u64 - self.small.iter().sum::<u64>();
        // A sum that wrapped may reach the zeros after all.
        let mut descending = [(0, zeros)].into_iter().chain(small).chain(large).rev().filter(|&(_, times)| times != 0);
        let (mut sum, mut entry) = (0u64, Cutoff::default());
        let describe = |&cutoff| {
            let goal = (u128::from(self.total) * u128::from(cutoff) / u128::from(CUTOFF_SCALE)) as u64;
            while sum < goal
                && let Some((count, times)) = descending.next()
            {
                sum = sum.wrapping_add(count.wrapping_mul(times));
                (entry.min_count, entry.counters) = (count, entry.counters + times);
            }
            Cutoff { cutoff, ..entry }
        };
        cutoffs.iter().map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_counts_are_consumed_together_across_parts() {
        let (mut left, mut right) = (Histogram::default(), Histogram::default());
        [40_000, 0, 10_000].into_iter().for_each(|count| left.add(count));
        [40_000, 10_000].into_iter().for_each(|count| right.add(count));
        let found = left.combine(right).cutoffs(&[100_000, 800_000, 900_000]);
        let found: Vec<_> = found.iter().map(|entry| (entry.min_count, entry.counters)).collect();
        assert_eq!(found, [(40_000, 2), (40_000, 2), (10_000, 4)]);
    }
}
