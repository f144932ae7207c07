//! The lines that describe a distribution of counts.

use crate::codec::summary::{CUTOFF_SCALE, Cutoff};
use crate::text::{Percent, put};
use crate::{instr, sample};

/// What the summaries of both kinds of profile print.
pub(super) struct SummaryTotals {
    functions: u64,
    max_first: u64,
    max_internal: u64,
    counters: u64,
    total: u64,
}

impl From<&instr::Summary> for SummaryTotals {
    fn from(&instr::Summary { functions, max_first, max_internal, counters, total, .. }: &instr::Summary) -> Self {
        Self { functions, max_first, max_internal, counters, total }
    }
}

impl From<&sample::Summary> for SummaryTotals {
    fn from(&sample::Summary { functions, max_head, lines, total, .. }: &sample::Summary) -> Self {
        Self { functions, max_first: max_head, max_internal: 0, counters: lines, total }
    }
}

pub(super) fn push_totals(out: &mut Vec<u8>, summary: SummaryTotals) {
    put!(out, "Total functions: ", summary.functions, "\nMaximum function count: ", summary.max_first);
    put!(out, "\nMaximum internal block count: ", summary.max_internal);
    put!(out, "\nTotal number of blocks: ", summary.counters, "\nTotal count: ", summary.total, "\n");
}

/// Appends the detailed summary. The percentages use single precision, to get llvm-profdata's last digit.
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
