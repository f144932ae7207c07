//! The table of hot functions: those with a line among the ones that make up 99% of the samples.

use std::cmp::Reverse;

use rayon::prelude::*;

use crate::inspect::hot::HOT_CUTOFF;
use crate::inspect::samples::{LineTotals, SampleFile};
use crate::inspect::share::share;
use crate::inspect::show::ShowOptions;
use crate::sample::{Summary, TopFunction};
use crate::text::{PadTo, Percent, put};

const COLUMNS: [(usize, &str); 4] =
    [(0, "Total sample (%)"), (24, "Max sample"), (42, "Entry sample"), (58, "Function name")];

pub(super) fn push_list(out: &mut Vec<u8>, samples: &SampleFile, summary: &Summary, options: &ShowOptions) {
    let threshold = summary.cutoffs.iter().find(|entry| entry.cutoff == HOT_CUTOFF).map_or(0, |entry| entry.min_count);
    let functions = samples.in_map_order();
    let with_max = functions.par_iter().map(|&function| (function, LineTotals::of(function.body(), threshold).max));
    let mut hot: Vec<_> = with_max.filter(|&(_, max)| max >= threshold).collect();
    hot.sort_by_key(|(function, _)| Reverse(function.totals.total));

    let add = |sum: u64, function: &TopFunction| sum.wrapping_add(function.totals.total);
    let hot_total = hot.iter().map(|hot| hot.0).fold(0, add);
    let total = samples.functions().iter().fold(0, add);
    let of_functions = Percent(share(hot.len() as u64, functions.len() as u64) * 100.0, 2);
    put!(out, hot.len(), " out of ", functions.len(), " functions with profile (", of_functions);
    put!(out, ") are considered hot functions (max sample >= ", threshold, ").\n");
    put!(out, hot_total, " out of ", total, " profile counts (", Percent(share(hot_total, total) * 100.0, 2));
    put!(out, ") are from hot functions.\n");
    for (column, title) in COLUMNS {
        put!(out, PadTo(column), title);
    }
    put!(out, "\n");

    let [at_total, at_max, at_entry, at_name] = COLUMNS.map(|(column, _)| column);
    for &(function, max) in hot.iter().take(if options.top == 0 { usize::MAX } else { options.top }) {
        let own = function.totals.total;
        let percent = Percent(if total == 0 { 0.0 } else { own as f64 * 100.0 / total as f64 }, 2);
        let entry = match function.totals.head {
            head @ 1.. if samples.kind().context_sensitive => head,
            _ => function.body().entry_estimate(own),
        };
        put!(out, PadTo(at_total), own, " (", percent, ")", PadTo(at_max), max, PadTo(at_entry), entry);
        put!(out, PadTo(at_name), options.spelling.of(&function.context.text(samples.names())), "\n");
    }
}
