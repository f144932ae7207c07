//! The arrays and objects that the JSON export is made of. Each array starts with the four numbers of its span.
//!
//! ```text
//! region    [span, count, file id, expanded file id, kind]
//! branch    [span, true count, false count, file id, 0, kind]
//! decision  [span, true vectors, false vectors, file id, 0, kind, covered conditions, vectors]
//! segment   [line, column, count, has a count, starts a region, is a gap]
//! ```

use crate::coverage::count::Count;
use crate::coverage::instance::{CountedBranch, InstanceTables};
use crate::coverage::mapping::{Region, Span, TestVector};
use crate::coverage::model::DecisionSite;
use crate::coverage::segments::Segment;
use crate::coverage::summary::{CoverageSummary, Ratio};
use crate::profile::Release;
use crate::text::{put, put_separated};

/// The kinds of region that are not [`RegionKind`](crate::coverage::mapping::RegionKind)s.
const BRANCH_KIND: u32 = 4;
const DECISION_KIND: u32 = 5;
const CONDITION_KIND: u32 = 6;

/// The versions of the export, which differ in what they say of MC/DC.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum JsonVersion {
    WithoutDecisions,
    WithConditions,
    WithResults,
    WithVectors,
}

impl JsonVersion {
    pub fn of(release: Option<Release>) -> Self {
        match release.unwrap_or(Release::DEFAULT).major() {
            ..=17 => Self::WithoutDecisions,
            18..=20 => Self::WithConditions,
            21 => Self::WithResults,
            22.. => Self::WithVectors,
        }
    }

    pub fn number(self) -> &'static str {
        match self {
            Self::WithoutDecisions | Self::WithConditions => "2.0.1",
            Self::WithResults => "3.0.1",
            Self::WithVectors => "3.1.0",
        }
    }
}

/// Limits a count to the largest signed 64-bit number, because readers parse it as one.
pub(super) fn signed(count: u64) -> u64 {
    count.min(i64::MAX as u64)
}

#[inline]
fn open_span(out: &mut Vec<u8>, Span { start, end }: Span) {
    put!(out, "[", start.line, ",", start.column, ",", end.line, ",", end.column, ",");
}

#[inline]
pub(super) fn write_region(out: &mut Vec<u8>, region: &Region, count: Count) {
    open_span(out, region.span);
    put!(out, signed(count.or_zero()), ",", region.file_id, ",", region.expanded_id, ",", region.kind as u32, "]");
}

pub(super) fn write_branches(out: &mut Vec<u8>, branches: impl IntoIterator<Item = CountedBranch>) {
    put!(out, "\"branches\":[");
    put_separated(out, branches, ",", |out, branch| {
        let [if_true, if_false] = branch.known_counts().map(|count| signed(count.unwrap_or(0)));
        let kind = if branch.is_condition { CONDITION_KIND } else { BRANCH_KIND };
        open_span(out, branch.span);
        put!(out, if_true, ",", if_false, ",", branch.file_id, ",0,", kind, "]");
    });
    put!(out, "]");
}

pub(super) fn write_segment(out: &mut Vec<u8>, Segment { start, count, is_entry, is_gap }: Segment) {
    put!(out, "[", start.line, ",", start.column, ",", signed(count.unwrap_or(0)));
    put!(out, ",", count.is_some(), ",", is_entry, ",", is_gap, "]");
}

/// How decisions are written.
#[derive(Clone, Copy)]
pub(super) struct DecisionWriter<'a> {
    pub tables: &'a InstanceTables,
    pub version: JsonVersion,
    pub lists_unexecuted_vectors: bool,
}

impl DecisionWriter<'_> {
    /// Writes the list after a comma, unless the version has none.
    pub fn write_all(self, out: &mut Vec<u8>, sites: impl IntoIterator<Item = DecisionSite>) {
        if self.version >= JsonVersion::WithConditions {
            put!(out, ",\"mcdc_records\":[");
            put_separated(out, sites, ",", |out, site| self.write(out, &site));
            put!(out, "]");
        }
    }

    fn write(self, out: &mut Vec<u8>, site: &DecisionSite) {
        let decision = site.decision(self.tables);
        let vectors = &site.vectors;
        open_span(out, site.anchor);
        if self.version >= JsonVersion::WithResults {
            let true_ones = vectors.executed.iter().filter(|vector| vector.result).count();
            // A macro's decision that is listed at the macro's use lies in the function's own file id.
            let file_id = if site.anchor == decision.span { decision.file_id } else { 0 };
            put!(out, true_ones, ",", vectors.executed.len() - true_ones, ",", file_id, ",");
        }
        put!(out, "0,", DECISION_KIND, ",[");
        let conditions = decision.conditions.len();
        put_separated(out, 0..conditions, ",", |out, index| put!(out, vectors.pair(index).is_some()));
        put!(out, "]");
        if self.version >= JsonVersion::WithVectors {
            let unexecuted = if self.lists_unexecuted_vectors { vectors.not_executed(decision).0 } else { Vec::new() };
            let all = vectors.executed.iter().map(|it| (it, true)).chain(unexecuted.iter().map(|it| (it, false)));
            put!(out, ",[");
            put_separated(out, all, ",", |out, (vector, was_executed)| {
                write_vector(out, vector, conditions, was_executed)
            });
            put!(out, "]");
        }
        put!(out, "]");
    }
}

fn write_vector(out: &mut Vec<u8>, vector: &TestVector, conditions: usize, was_executed: bool) {
    put!(out, "{\"conditions\":[");
    put_separated(out, 0..conditions, ",", |out, index| match vector.value(index) {
        Some(value) => put!(out, value),
        None => put!(out, "null"),
    });
    put!(out, "],\"executed\":", was_executed, ",\"result\":", vector.result, "}");
}

pub(super) fn write_summary(out: &mut Vec<u8>, summary: &CoverageSummary, version: JsonVersion) {
    let measures = [
        ("branches", summary.branches),
        ("functions", summary.functions),
        ("instantiations", summary.instantiations),
        ("lines", summary.lines),
        ("mcdc", summary.mcdc),
        ("regions", summary.regions),
    ];
    let measures = measures.into_iter().filter(|&(name, _)| name != "mcdc" || version >= JsonVersion::WithConditions);
    put!(out, "{");
    put_separated(out, measures, ",", |out, (name, ratio @ Ratio { covered, total })| {
        put!(out, "\"", name, "\":{\"count\":", total, ",\"covered\":", covered);
        if matches!(name, "branches" | "mcdc" | "regions") {
            put!(out, ",\"notcovered\":", ratio.missed());
        }
        put!(out, ",\"percent\":", seventeen_digits(ratio.percent()), "}");
    });
    put!(out, "}");
}

/// What C's `%.17g` prints for a percentage.
fn seventeen_digits(percent: f64) -> String {
    let scientific = format!("{percent:.16e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent.parse::<i32>().unwrap_or(0) {
        exponent @ ..-4 => format!("{}e-{:02}", trimmed(mantissa), -exponent),
        exponent => trimmed(&format!("{percent:.*}", (16 - exponent) as usize)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn percentages_are_printed_as_by_printf() {
        let printed = [0.0, 100.0, 87.5, 2.0 / 3.0 * 100.0, 0.1, 5e-5].map(super::seventeen_digits);
        assert_eq!(
            printed,
            ["0", "100", "87.5", "66.666666666666657", "0.10000000000000001", "5.0000000000000002e-05"]
        );
    }
}
