//! Sets of lines, and the counts of lines.

use std::ops::{Range, RangeInclusive};

use super::count::Count;
use super::steps::Steps;
use super::summary::Ratio;

/// Some lines of a file.
pub(super) type LineSet = Steps<u32, ()>;

/// The lines of a file that hold code, with how often each ran.
pub(super) type LineCounts = Steps<u32, Count>;

/// How often a line ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineCount {
    /// The number of the line, from 1.
    pub line: u32,
    /// How often its code ran. Where its parts differ, this is the count of the part that ran most.
    pub count: u64,
}

impl LineSet {
    /// The lines of `ranges`, which may overlap and come in any order.
    pub fn of(ranges: impl IntoIterator<Item = Range<u32>>) -> Self {
        Self::overlaid(ranges.into_iter().map(|range| Self::over(range, ())).collect(), |(), ()| ())
    }

    pub fn union(&self, other: &Self) -> Self {
        self.merged(other, Option::or)
    }

    pub fn contains(&self, line: u32) -> bool {
        self.at(line).is_some()
    }

    pub fn overlaps(&self, lines: Range<u32>) -> bool {
        self.within(lines).any(|(_, value)| value.is_some())
    }
}

impl LineCounts {
    /// The count of a line, if it holds code and the count is known.
    pub fn count_of(&self, line: u32) -> Option<u64> {
        self.at(line)?.known()
    }

    fn known_runs(&self) -> impl Iterator<Item = (Range<u32>, u64)> {
        self.runs().filter_map(|(lines, count)| Some((lines, count.known()?)))
    }

    /// Each line whose count is known, in order.
    pub fn each(&self) -> impl Iterator<Item = LineCount> {
        self.known_runs().flat_map(|(lines, count)| lines.map(move |line| LineCount { line, count }))
    }

    pub fn ratio(&self) -> Ratio {
        self.known_runs().map(|(lines, count)| Ratio::of(lines.len() as u64, count > 0)).sum()
    }

    /// How many lines hold code whose count is unknown.
    pub fn unknown_lines(&self) -> u64 {
        self.runs().filter(|(_, count)| count.known().is_none()).map(|(lines, _)| lines.len() as u64).sum()
    }

    pub fn any_has_run(&self, lines: Range<u32>) -> bool {
        self.within(lines).any(|(_, count)| count.is_some_and(Count::has_run))
    }

    /// The ranges of these lines that never ran. A range continues over the lines that hold no code in `all`.
    pub fn missed_stretches(&self, all: &Self) -> Vec<RangeInclusive<u32>> {
        let mut stretches: Vec<RangeInclusive<u32>> = Vec::new();
        for (lines, _) in self.known_runs().filter(|&(_, count)| count == 0) {
            let adjoins = |last: &mut RangeInclusive<u32>| {
                all.within(last.end() + 1..lines.start).all(|(_, count)| count.is_none())
            };
            let first = stretches.pop_if(adjoins).map_or(lines.start, |last| *last.start());
            stretches.push(first..=lines.end - 1);
        }
        stretches
    }
}
