//! Flattening nested regions into segments, which are the points in a file at which the count changes.
//!
//! The order and the flags of segments are those of LLVM's `SegmentBuilder`, since the JSON export lists them.

use std::cmp::Reverse;

use super::mapping::{Position, RegionKind, Span};

/// A stretch of source that lasts until the next segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Segment {
    pub start: Position,
    /// `None` outside functions and in skipped text.
    pub count: Option<u64>,
    /// Whether a region starts here, rather than going on after one inside it.
    pub is_entry: bool,
    pub is_gap: bool,
}

/// The segments that affect one line.
#[derive(Clone, Copy, Default)]
pub(super) struct LineSegments<'a> {
    /// The last segment that starts on an earlier line.
    pub carried: Option<&'a Segment>,
    /// The segments that start on this line.
    pub segments: &'a [Segment],
}

impl<'a> LineSegments<'a> {
    pub fn at(segments: &'a [Segment], line: u32) -> Self {
        let (before, rest) = segments.split_at(segments.partition_point(|segment| segment.start.line < line));
        let on_line = rest.iter().take_while(|segment| segment.start.line == line).count();
        Self { carried: before.last(), segments: &rest[..on_line] }
    }

    /// The counts of the regions that start on the line.
    pub fn entry_counts(self) -> impl Iterator<Item = u64> {
        self.segments.iter().filter(|segment| segment.is_entry && !segment.is_gap).filter_map(|segment| segment.count)
    }

    /// The count that LLVM's `LineCoverageStats` gives the line. Programs that read the JSON export use the same rule.
    pub fn count_as_in_llvm(self) -> Option<u64> {
        let carried = self.carried.and_then(|segment| segment.count);
        let has_counted_entry = self.segments.iter().any(|segment| segment.is_entry && segment.count.is_some());
        let starts_skipped = self.segments.first().is_some_and(|first| first.is_entry && first.count.is_none());
        let holds_code = has_counted_entry || (carried.is_some() && !starts_skipped);
        holds_code.then(|| self.entry_counts().fold(carried.unwrap_or(0), u64::max))
    }
}

/// A point from which another region is the innermost one.
#[derive(Clone, Copy)]
pub(super) struct Boundary {
    pub start: Position,
    /// The index of that region, or `None` outside all regions.
    pub region: Option<usize>,
    /// Whether a region other than a gap starts here.
    pub is_entry: bool,
}

/// The order that [`flatten`] needs, in which a region comes before those inside it.
pub(super) fn nesting_order(span: Span, kind: RegionKind) -> impl Ord {
    (span.start, Reverse(span.end), kind)
}

/// The boundaries of `regions`, which are in [`nesting_order`] and have distinct spans.
pub(super) fn flatten(regions: &[(Span, RegionKind)]) -> Vec<Boundary> {
    let boundaries = Vec::with_capacity(2 * regions.len());
    let mut flattener = Flattener { regions, boundaries, open: Vec::new(), closing: Vec::new() };
    for (index, (span, _)) in regions.iter().enumerate() {
        flattener.close_before(Some(span.start));
        flattener.add(index);
    }
    flattener.close_before(None);
    flattener.boundaries
}

struct Flattener<'a> {
    regions: &'a [(Span, RegionKind)],
    boundaries: Vec<Boundary>,
    /// The regions around the current place, outermost first.
    open: Vec<OpenRegion>,
    /// A reused buffer for the regions that one step closes.
    closing: Vec<usize>,
}

#[derive(Clone, Copy)]
struct OpenRegion {
    index: usize,
    /// The earliest end of this region and those opened before it. Regions need not nest, and this spares a search
    /// through all the open ones at each step.
    earliest_end: Position,
}

impl Flattener<'_> {
    fn add(&mut self, index: usize) {
        let (span, kind) = self.regions[index];
        let start = span.start;
        let next = self.regions.get(index + 1);
        let is_entry = kind != RegionKind::Gap;
        let around = self.innermost();
        if !span.is_empty() {
            if next.is_none_or(|(next, _)| next.start != start) {
                self.boundaries.push(Boundary { start, region: Some(index), is_entry });
            }
            self.open(index);
        } else if next.is_none() || kind == RegionKind::Skipped {
            self.boundaries.push(Boundary { start, region: None, is_entry });
            if around.is_some() {
                self.boundaries.push(Boundary { start, region: around, is_entry: false });
            }
        } else {
            self.boundaries.push(Boundary { start, region: around.or(Some(index)), is_entry });
        }
    }

    fn innermost(&self) -> Option<usize> {
        self.open.last().map(|open| open.index)
    }

    fn open(&mut self, index: usize) {
        let end = self.regions[index].0.end;
        let earliest_end = self.open.last().map_or(end, |outer| outer.earliest_end.min(end));
        self.open.push(OpenRegion { index, earliest_end });
    }

    /// Closes the regions that have ended when the next one starts at `limit`, or all of them.
    fn close_before(&mut self, limit: Option<Position>) {
        let regions = self.regions;
        let end_of = |index: usize| regions[index].0.end;
        let goes_on = |end: Position| limit.is_some_and(|limit| end > limit);
        if self.open.last().is_none_or(|last| goes_on(last.earliest_end)) {
            return;
        }
        let mut closing = std::mem::take(&mut self.closing);
        let unaffected = self.open.partition_point(|open| goes_on(open.earliest_end));
        closing.extend(self.open.drain(unaffected..).map(|open| open.index));
        for still_open in closing.extract_if(.., |index| goes_on(end_of(*index))) {
            self.open(still_open);
        }
        closing.sort_by_key(|&index| end_of(index));

        let mut by_end = closing.chunk_by(|&left, &right| end_of(left) == end_of(right)).peekable();
        while let Some(ending) = by_end.next() {
            let end = end_of(ending[0]);
            if Some(end) == limit {
                break;
            }
            let ending_next = by_end.peek().and_then(|ending| ending.last().copied());
            self.boundaries.push(Boundary { start: end, region: ending_next.or(self.innermost()), is_entry: false });
        }
        closing.clear();
        self.closing = closing;
    }
}
