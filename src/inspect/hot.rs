//! The threshold above which a count is hot, as in LLVM's `ProfileSummaryBuilder::getHotCountThreshold`.

use crate::codec::summary::Cutoff;

/// The share of all counts, in millionths, that hot code makes up.
pub(super) const HOT_CUTOFF: u64 = 990_000;

/// What makes a count hot.
#[derive(Clone, Copy, Debug)]
pub(crate) enum HotRule {
    /// It is among the largest, which make up this many millionths of the total.
    Cutoff(u64),
    AtLeast(u64),
}

impl Default for HotRule {
    fn default() -> Self {
        Self::Cutoff(HOT_CUTOFF)
    }
}

impl HotRule {
    /// The smallest hot count, by the first entry that reaches the cutoff, or else the last.
    pub(super) fn threshold(self, entries: &[Cutoff]) -> u64 {
        match self {
            Self::AtLeast(count) => count,
            Self::Cutoff(cutoff) => {
                let entry = entries.iter().find(|entry| entry.cutoff >= cutoff).or(entries.last());
                entry.map_or(0, |entry| entry.min_count)
            }
        }
    }
}
