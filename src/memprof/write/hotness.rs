//! Random hotness, which marks each site cold or not for testing a compiler.

use crate::memprof::mem_info::{LIFETIME_DENSITY, MemInfo, TOTAL_LIFETIME};

/// Whether each site is cold: one bit for each, in the order in which LLVM visits the sites.
pub(super) struct RandomHotness(Vec<u64>);

impl RandomHotness {
    pub fn new(seed: u32, sites: u64) -> Self {
        let mut bits = vec![0; sites.div_ceil(64) as usize];
        for (rank, is_cold) in (0..sites).zip(coin_flips(seed)) {
            bits[(rank / 64) as usize] |= u64::from(is_cold) << (rank % 64);
        }
        Self(bits)
    }

    /// Makes the site with this rank as cold or as hot as can be.
    pub fn mark(&self, rank: u64, info: &mut MemInfo) {
        let is_cold = self.0[(rank / 64) as usize] >> (rank % 64) & 1 != 0;
        info.set(TOTAL_LIFETIME, if is_cold { u64::MAX } else { 0 });
        info.set(LIFETIME_DENSITY, if is_cold { 0 } else { u64::MAX });
    }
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
