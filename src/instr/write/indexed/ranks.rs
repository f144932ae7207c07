//! Finding the names that have some given ranks in sorted order, in a few passes and without holding all names.
//!
//! LLVM inserts names in sorted order, so the order of a chain depends on which doubling of the table each name falls
//! in. The first pass takes a sample, which gives a narrow band around each wanted rank. The next counts the names in
//! and between the bands, and keeps those inside. If these are too many it samples them in turn.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use crate::codec::name_order::Dividers;

/// A pass keeps at least this many names, since a smaller sample might not narrow a band.
const FEWEST_KEPT: usize = 4096;

pub(super) struct RankSearch {
    /// The first name of each band after the first, ascending.
    bounds: Dividers,
    /// For each band, the names are kept whose mixed hash is at most this.
    thresholds: Vec<Option<u64>>,
    /// The number that name hashes are mixed with. It changes with every pass, so that each pass draws another sample.
    mixer: u64,
    most_kept: usize,
    found: BTreeMap<usize, Vec<u8>>,
}

/// What one thread has seen in a pass.
#[derive(Default)]
pub(super) struct SampledNames {
    sizes: Vec<usize>,
    text: Vec<u8>,
    /// The band of each kept name, and where it is in `text`.
    kept: Vec<(usize, Range<usize>)>,
}

/// Names from `start`, and before `end`, of which there are about `size`.
struct Interval {
    start: Option<Vec<u8>>,
    end: Option<Vec<u8>>,
    size: usize,
}

impl RankSearch {
    /// For at most `names` names, of which about `most_kept` fit in memory.
    pub fn new(names: usize, most_kept: usize) -> Self {
        let most_kept = most_kept.max(FEWEST_KEPT);
        let sample = (names / 32).clamp(FEWEST_KEPT / 4, 8 * FEWEST_KEPT).min(most_kept);
        let bounds = Dividers::default();
        let found = BTreeMap::new();
        let mixer = 0x9e37_79b9_7f4a_7c15;
        Self { bounds, thresholds: vec![Some(threshold(sample, names))], mixer, most_kept, found }
    }

    pub fn is_done(&self) -> bool {
        self.thresholds.iter().all(Option::is_none)
    }

    #[inline]
    pub fn see(&self, seen: &mut SampledNames, name: &[u8], name_hash: u64) {
        let band = self.bounds.range_of(name);
        seen.sizes.resize(self.thresholds.len(), 0);
        seen.sizes[band] += 1;
        if self.thresholds[band].is_some_and(|threshold| name_hash.wrapping_mul(self.mixer) <= threshold) {
            seen.kept.push((band, seen.text.len()..seen.text.len() + name.len()));
            seen.text.extend_from_slice(name);
        }
    }

    /// Learns from a whole pass, and prepares the next if one of `ranks` is still to be found.
    pub fn narrow(&mut self, seen: &[SampledNames], ranks: impl Iterator<Item = usize>) {
        let mut samples = vec![Vec::new(); self.thresholds.len()];
        for seen in seen {
            seen.kept.iter().for_each(|(band, place)| samples[*band].push(&seen.text[place.clone()]));
        }
        let sizes = (0..samples.len()).map(|band| seen.iter().filter_map(|seen| seen.sizes.get(band)).sum());
        let bands: Vec<_> = crate::codec::grouping::ranges(0, sizes).collect();
        let wanted: Vec<_> = ranks.filter(|rank| !self.found.contains_key(rank)).collect();
        let search_band = |(band, (mut sample, ranks)): (usize, (Vec<&[u8]>, Range<usize>))| {
            let wanted = wanted.iter().filter(|rank| ranks.contains(rank));
            wanted
                .map(|&rank| (rank, self.locate(band, &mut sample, rank - ranks.start, ranks.len())))
                .collect::<Vec<_>>()
        };
        let located: Vec<_> =
            (samples, bands).into_par_iter().enumerate().with_min_len(8).flat_map_iter(search_band).collect();
        let mut intervals = Vec::new();
        for (rank, name) in located {
            match name {
                Ok(name) => _ = self.found.insert(rank, name),
                Err(interval) => intervals.push(interval),
            }
        }
        self.look_within(&intervals);
    }

    /// The name with this index among the `size` of a band, or else where it most likely is.
    fn locate(&self, band: usize, sample: &mut [&[u8]], index: usize, size: usize) -> Result<Vec<u8>, Interval> {
        if sample.len() == size {
            return Ok(sample.select_nth_unstable(index).1.to_vec());
        }
        let expected = (index as u128 * sample.len() as u128 / size as u128) as usize;
        let margin = 3 * expected.isqrt() + 4;
        let sampled = sample.len();
        let mut at = |index: usize| (index < sampled).then(|| sample.select_nth_unstable(index).1.to_vec());
        Err(Interval {
            start: expected
                .checked_sub(margin)
                .and_then(&mut at)
                .or_else(|| self.bounds.names().get(band.checked_sub(1)?).cloned()),
            end: at(expected + margin).or_else(|| self.bounds.names().get(band).cloned()),
            size: size.min((2 * margin).saturating_mul(size / sampled.max(1) + 1)),
        })
    }

    fn look_within(&mut self, intervals: &[Interval]) {
        let mut bounds: Vec<_> =
            intervals.iter().flat_map(|interval| [&interval.start, &interval.end]).flatten().cloned().collect();
        bounds.sort_unstable();
        bounds.dedup();
        self.thresholds = vec![None; bounds.len() + 1];
        self.bounds = Dividers::new(bounds);
        self.mixer = self.mixer.wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let threshold = threshold(self.most_kept, intervals.iter().map(|interval| interval.size).sum());
        for Interval { start, end, .. } in intervals {
            let band_from = |name: &Vec<u8>| self.bounds.range_of(name);
            let bands = start.as_ref().map_or(0, band_from)..end.as_ref().map_or(self.thresholds.len(), band_from);
            self.thresholds[bands].fill(Some(threshold));
        }
    }

    /// The names that were found, in the order of their ranks.
    pub fn into_names(self) -> Vec<Vec<u8>> {
        self.found.into_values().collect()
    }
}

/// The threshold on mixed hashes that keeps about `kept` out of `names`.
fn threshold(kept: usize, names: usize) -> u64 {
    if kept >= names { u64::MAX } else { u64::MAX / names as u64 * kept as u64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_exact_names_with_little_memory() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [1, 50, 3000, 40_000] {
            let mut names: Vec<_> = (0..count).map(|_| (random.u64(..).to_string(), random.u64(..))).collect();
            let ranks = || crate::codec::hash_table::epoch_starts(count);
            let mut search = RankSearch::new(count, 0);
            let mut passes = 0;
            while !search.is_done() {
                let mut seen = SampledNames::default();
                names.iter().for_each(|(name, hash)| search.see(&mut seen, name.as_bytes(), *hash));
                assert!(seen.kept.len() < 2 * FEWEST_KEPT && passes < 6);
                search.narrow(&[seen], ranks());
                passes += 1;
            }
            names.sort();
            assert_eq!(search.into_names(), ranks().map(|rank| names[rank].0.as_bytes()).collect::<Vec<_>>());
        }
    }
}
