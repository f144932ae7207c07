//! Numbers, times and lists of lines, as reports print them.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use super::options::DisplayOptions;
use crate::coverage::summary::{CoverageSummary, Measure, Ratio};
use crate::text::{Percent, Piece, put, put_separated};

/// The measures that the options ask for. Those of which the inputs have nothing are left out.
pub(super) fn shown_measures(totals: &CoverageSummary, options: &DisplayOptions) -> Vec<Measure> {
    let measures = [
        (Measure::Lines, true),
        (Measure::Functions, options.function_summary),
        (Measure::Instantiations, options.instantiation_summary),
        (Measure::Regions, options.region_summary),
        (Measure::Branches, options.branch_summary && totals.branches.total > 0),
        (Measure::Mcdc, options.mcdc_summary || totals.mcdc.total > 0),
    ];
    measures.into_iter().filter(|&(_, is_shown)| is_shown).map(|(measure, _)| measure).collect()
}

/// A percentage with two decimals, or `-` if there is nothing to cover.
pub(super) struct Share(pub Ratio);

impl Piece for Share {
    fn push_to(self, out: &mut Vec<u8>) {
        if self.0.total == 0 { put!(out, "-") } else { put!(out, Percent(self.0.shown_percent(), 2)) }
    }
}

/// How a share has moved since a baseline, in percentage points.
#[derive(Clone, Copy)]
pub(super) struct ShareChange {
    /// `None` for a source that the baseline lacks.
    pub before: Option<Ratio>,
    pub now: Ratio,
}

impl ShareChange {
    pub fn points(self) -> Option<f64> {
        self.before.filter(|before| before.total > 0 && self.now.total > 0).map(|before| self.now.points_above(before))
    }
}

impl Piece for ShareChange {
    fn push_to(self, out: &mut Vec<u8>) {
        match self.points() {
            None => put!(out, if self.now.total == 0 { "-" } else { "new" }),
            Some(0.0) => put!(out, "0.00"),
            Some(points) => put!(out, format_args!("{points:+.2}")),
        }
    }
}

/// A count in at most three digits, which are cut and not rounded: `999`, `1.99k`, `221k`.
pub(super) fn short_count(count: u64) -> String {
    let digits = count.to_string();
    let Some(unit) = ((digits.len() - 1) / 3).checked_sub(1).map(|power| ['k', 'M', 'G', 'T', 'P', 'E'][power]) else {
        return digits;
    };
    match digits.len() % 3 {
        0 => format!("{}{unit}", &digits[..3]),
        whole => format!("{}.{}{unit}", &digits[..whole], &digits[whole..3]),
    }
}

/// A time in UTC, as `2024-05-17 09:30`.
pub(super) fn minute(time: SystemTime) -> String {
    const LAST_SECOND_OF_9999: Duration = Duration::from_secs(253_402_300_799);
    let time = time.clamp(SystemTime::UNIX_EPOCH, SystemTime::UNIX_EPOCH + LAST_SECOND_OF_9999);
    humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").chars().take(16).collect()
}

/// Stretches of lines, as in `7, 21-23`.
pub(super) struct LineList<'a>(pub &'a [RangeInclusive<u32>]);

impl Piece for LineList<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        put_separated(out, self.0, ", ", |out, lines| {
            put!(out, *lines.start());
            if lines.start() != lines.end() {
                put!(out, "-", *lines.end());
            }
        });
    }
}

/// Text in an XML attribute or element. HTML's escapes are XML's too, but XML allows a few characters fewer.
pub(super) struct XmlText<'a>(pub &'a [u8]);

impl Piece for XmlText<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        let escaped = crate::text::page::Escaped::new(self.0).to_string();
        put!(out, escaped.replace(['\x0c', '\u{fffe}', '\u{ffff}'], "\u{fffd}"));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_are_cut_to_three_digits() {
        let counts = [0, 999, 1000, 1999, 45_678, 221_999, u64::MAX].map(super::short_count);
        assert_eq!(counts, ["0", "999", "1.00k", "1.99k", "45.6k", "221k", "18.4E"]);
    }
}
