//! The profile summary: the distribution of counts that compilers use to tell hot code from cold.
//!
//! The results are those of LLVM's `ProfileSummaryBuilder::computeDetailedSummary`. That keeps every distinct count in
//! memory. Here, large counts that do not fit are summed into bins, and a second pass over the profile fetches the
//! exact counts of the few bins in which a cutoff falls.

use rayon::slice::ParallelSliceMut;

/// The shares of the total, in millionths, that stored summaries describe.
pub(crate) const CUTOFFS: [u64; 16] = [
    10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000, 950_000, 990_000, 999_000,
    999_900, 999_990, 999_999,
];
pub(crate) const CUTOFF_SCALE: u64 = 1_000_000;

/// Each count below this has a slot in an array. The rarer large counts are kept in a list and sorted.
const SMALL: u64 = 1 << 14;

/// The largest `counters` counts, none below `min_count`, make up `cutoff` millionths of the total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cutoff {
    /// The share of the total, in millionths.
    pub cutoff: u64,
    /// The smallest of the counts that make it up.
    pub min_count: u64,
    /// How many counts those are.
    pub counters: u64,
}

/// How often each count occurs. The order of adding does not matter, so parts can be combined.
#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram {
    small: Vec<u64>,
    large: Vec<u64>,
    /// The large counts that [`Self::coarsen`] has summed up, indexed by [`bin_of`].
    bins: Vec<Bin>,
    /// The counts that [`Self::refine_repeated`] has taken, each with how often it occurs.
    repeated: Vec<(u64, u64)>,
    counters: u64,
    total: u64,
}

/// The number and the sum of some large counts that are close to each other.
#[derive(Clone, Copy, Debug, Default)]
struct Bin {
    times: u64,
    sum: u128,
}

/// A count's bin is its highest set bit and this many bits after it, like a floating-point number. So a larger count
/// never has a smaller bin.
const BIN_BITS: u32 = 8;

#[inline]
fn bin_of(count: u64) -> usize {
    let shift = count.ilog2() - BIN_BITS;
    ((shift as usize) << BIN_BITS) + (count >> shift) as usize
}

fn smallest_in(bin: usize) -> u64 {
    let shift = (bin >> BIN_BITS) - 1;
    ((bin - (shift << BIN_BITS)) as u64) << shift
}

/// The bins whose exact counts decide some cutoff.
pub(crate) struct WantedBins(Vec<bool>);

impl WantedBins {
    #[inline]
    pub fn contains(&self, count: u64) -> bool {
        count >= SMALL && self.0[bin_of(count)]
    }
}

impl Histogram {
    pub fn add_zeros(&mut self, zeros: usize) {
        self.counters += zeros as u64;
    }

    /// Sums the large counts into bins if they take more than `bytes`. A second pass must then call [`Self::refine`].
    pub fn limit_memory(&mut self, bytes: usize) {
        if size_of_val(&*self.large) > bytes {
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        self.bins.resize(bin_of(u64::MAX) + 1, Bin::default());
        for count in self.large.drain(..) {
            let bin = &mut self.bins[bin_of(count)];
            bin.times += 1;
            bin.sum += u128::from(count);
        }
    }

    /// The bins whose exact counts are needed: those in which the running sum passes one of `cutoffs`, or wraps.
    ///
    /// Returns `None` if nothing was summed into bins, so that no second pass is needed.
    pub fn wanted_bins(&mut self, cutoffs: &[u64]) -> Option<WantedBins> {
        if self.bins.is_empty() {
            return None;
        }
        self.coarsen();
        let mut wanted = vec![false; self.bins.len()];
        let mut sum = 0u64;
        for (wanted, bin) in wanted.iter_mut().zip(&self.bins).rev() {
            let end = u128::from(sum) + bin.sum;
            let is_passed = |&cutoff: &u64| self.goal(cutoff) > sum && u128::from(self.goal(cutoff)) <= end;
            *wanted = end > u64::MAX.into() || cutoffs.iter().any(is_passed);
            sum = end as u64;
        }
        Some(WantedBins(wanted))
    }

    /// Replaces the wanted bins with their exact counts. Once all of those are in, [`Self::cutoffs`] is exact.
    pub fn refine(&mut self, counts: Vec<u64>) {
        counts.iter().for_each(|&count| self.bins[bin_of(count)] = Bin::default());
        self.large.extend(counts);
    }

    /// The same as [`Self::refine`] for distinct counts, each with how often it occurs.
    pub fn refine_repeated(&mut self, counts: impl Iterator<Item = (u64, u64)>) {
        self.repeated.extend(counts);
        self.repeated.iter().for_each(|&(count, _)| self.bins[bin_of(count)] = Bin::default());
    }

    fn goal(&self, cutoff: u64) -> u64 {
        (u128::from(self.total) * u128::from(cutoff) / u128::from(CUTOFF_SCALE)) as u64
    }

    #[inline]
    pub fn add(&mut self, count: u64) {
        self.counters += 1;
        self.total = self.total.wrapping_add(count);
        // Most counts are zero, and zeros add nothing to any cutoff.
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
        self.bins.resize(self.bins.len().max(other.bins.len()), Bin::default());
        for (ours, theirs) in self.bins.iter_mut().zip(other.bins) {
            ours.times += theirs.times;
            ours.sum += theirs.sum;
        }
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
        self.repeated.sort_unstable();
        let exact = |count: u64, times: u64| (count, Bin { times, sum: u128::from(count) * u128::from(times) });
        let mut bins = self.bins.iter().enumerate().rev().filter(|(_, bin)| bin.times != 0).peekable();
        // A caller refines through either `large` or `repeated`, so chaining the two keeps them sorted.
        let runs = self.large.chunk_by(u64::eq).map(|run| (run[0], run.len() as u64));
        let mut runs = runs.chain(self.repeated.iter().copied()).rev().peekable();
        let large = std::iter::from_fn(|| {
            let bin = bins.next_if(|&(bin, _)| runs.peek().is_none_or(|run| smallest_in(bin) > run.0));
            bin.map(|(index, &bin)| (smallest_in(index), bin))
                .or_else(|| runs.next().map(|(count, times)| exact(count, times)))
        });
        let small = self.small.iter().enumerate().rev().map(|(count, &times)| exact(count as u64, times));
        let binned: u64 = self.bins.iter().map(|bin| bin.times).chain(self.repeated.iter().map(|run| run.1)).sum();
        let zeros = self.counters - binned - self.large.len() as u64 - self.small.iter().sum::<u64>();
        // If the running sum has wrapped, it may miss its goal until the zeros, which LLVM then counts too.
        let mut descending = large.chain(small).chain([exact(0, zeros)]).filter(|(_, bin)| bin.times != 0);
        let mut sum = 0u64;
        let mut entry = Cutoff::default();
        let describe = |&cutoff| {
            while sum < self.goal(cutoff)
                && let Some((count, Bin { times, sum: their_sum })) = descending.next()
            {
                sum = sum.wrapping_add(their_sum as u64);
                entry.min_count = count;
                entry.counters += times;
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
    fn a_coarse_histogram_gives_the_exact_cutoffs_once_refined() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in [20, 40, 56, 64] {
            let counts: Vec<_> = (0..5000).map(|_| random.u64(..) >> random.u32(64 - bits..64)).collect();
            let mut exact = Histogram::default();
            counts.iter().for_each(|&count| exact.add(count));
            let mut coarse = exact.clone();
            coarse.limit_memory(0);
            let wanted = coarse.wanted_bins(&CUTOFFS).unwrap();
            let needed: Vec<_> = counts.into_iter().filter(|&count| wanted.contains(count)).collect();
            assert!(needed.len() < 200, "{} of {bits} bits", needed.len());
            let mut distinct = std::collections::HashMap::new();
            needed.iter().for_each(|&count| *distinct.entry(count).or_default() += 1);
            let mut by_distinct = coarse.clone();
            by_distinct.refine_repeated(distinct.into_iter());
            assert_eq!(by_distinct.cutoffs(&CUTOFFS), exact.clone().cutoffs(&CUTOFFS), "{bits} bits");
            coarse.refine(needed);
            assert_eq!(coarse.cutoffs(&CUTOFFS), exact.cutoffs(&CUTOFFS), "{bits} bits");
        }
    }

    #[test]
    fn equal_counts_are_consumed_together_across_parts() {
        let mut left = Histogram::default();
        let mut right = Histogram::default();
        [40_000, 0, 10_000].into_iter().for_each(|count| left.add(count));
        [40_000, 10_000].into_iter().for_each(|count| right.add(count));
        let found = left.combine(right).cutoffs(&[100_000, 800_000, 900_000]);
        let found: Vec<_> = found.iter().map(|entry| (entry.min_count, entry.counters)).collect();
        assert_eq!(found, [(40_000, 2), (40_000, 2), (10_000, 4)]);
    }
}
