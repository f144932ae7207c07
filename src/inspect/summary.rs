//! The lines that describe a distribution of counts, and the count from which code is hot.

use super::text::{Percent, put};
use crate::codec::summary::{CUTOFF_SCALE, Cutoff};
use crate::{instr, sample};

/// The share of all counts, in millionths, that hot code makes up.
pub(super) const HOT_CUTOFF: u64 = 990_000;

/// What makes a count hot.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Hot {
    /// It is among the largest, which make up this many millionths of the total.
    Cutoff(u64),
    AtLeast(u64),
}

impl Default for Hot {
    fn default() -> Self {
        Self::Cutoff(HOT_CUTOFF)
    }
}

impl Hot {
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

/// What the summaries of both kinds of profile print.
pub(super) struct Totals {
    functions: u64,
    max_first: u64,
    max_internal: u64,
    counters: u64,
    total: u64,
}

impl From<&instr::Summary> for Totals {
    fn from(&instr::Summary { functions, max_first, max_internal, counters, total, .. }: &instr::Summary) -> Self {
        Self { functions, max_first, max_internal, counters, total }
    }
}

impl From<&sample::Summary> for Totals {
    fn from(&sample::Summary { functions, max_head, lines, total, .. }: &sample::Summary) -> Self {
        Self { functions, max_first: max_head, max_internal: 0, counters: lines, total }
    }
}

pub(super) fn push_totals(out: &mut Vec<u8>, summary: Totals) {
    put!(out, "Total functions: ", summary.functions, "\nMaximum function count: ", summary.max_first);
    put!(out, "\nMaximum internal block count: ", summary.max_internal);
    put!(out, "\nTotal number of blocks: ", summary.counters, "\nTotal count: ", summary.total, "\n");
}

/// The percentages are in single precision, as in llvm-profdata, which shows in their last digit.
pub(super) fn push_cutoffs<'a>(out: &mut Vec<u8>, blocks: u64, entries: impl IntoIterator<Item = &'a Cutoff>) {
    put!(out, "Detailed summary:\n");
    for entry in entries {
        let of_blocks = if blocks == 0 { 0.0 } else { 100.0 * entry.counters as f32 / blocks as f32 };
        let of_counts = six_digits(entry.cutoff as f32 / CUTOFF_SCALE as f32 * 100.0);
        put!(out, entry.counters, " blocks (", Percent(of_blocks.into(), 2), ") with count >= ", entry.min_count);
        put!(out, format_args!(" account for {of_counts}% of the total counts.\n"));
    }
}

fn six_digits(value: f32) -> f64 {
    format!("{value:.5e}").parse().unwrap_or_default()
}
