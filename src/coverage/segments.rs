//! Flattening nested regions into segments: the points in a file at which the count changes.

use std::cmp::Reverse;

use super::mapping::{Position, RegionKind, Span};

/// What segments are made from.
#[derive(Clone, Copy)]
pub(super) struct CountedSpan {
    pub span: Span,
    pub kind: RegionKind,
    pub count: u64,
}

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

/// The segments of `regions`, which lie in one file and may come in any order.
pub(super) fn build(mut regions: Vec<CountedSpan>) -> Vec<Segment> {
    regions.sort_unstable_by_key(|region| (region.span.start, Reverse(region.span.end), region.kind));
    // A macro that only uses another has a code region and an expansion with one span, which must not count twice.
    regions.dedup_by(|later, first| {
        let is_repeat = later.span == first.span;
        if is_repeat && later.kind == first.kind {
            first.count = first.count.wrapping_add(later.count);
        }
        is_repeat
    });
    let mut builder = Builder { segments: Vec::with_capacity(2 * regions.len()), ..Builder::default() };
    for (index, region) in regions.iter().enumerate() {
        builder.close_before(Some(region.span.start));
        builder.add(region, regions.get(index + 1));
    }
    builder.close_before(None);
    builder.segments
}

#[derive(Default)]
struct Builder<'a> {
    segments: Vec<Segment>,
    /// The regions around the current place, outermost first.
    open: Vec<OpenRegion<'a>>,
    closing: Vec<&'a CountedSpan>,
}

#[derive(Clone, Copy)]
struct OpenRegion<'a> {
    region: &'a CountedSpan,
    /// The earliest end of this region and those opened before it. Regions need not nest, and this spares a search
    /// through all the open ones at each step.
    earliest_end: Position,
}

impl<'a> Builder<'a> {
    fn add(&mut self, region: &'a CountedSpan, next: Option<&CountedSpan>) {
        let start = region.span.start;
        let is_entry = region.kind != RegionKind::Gap;
        let around = self.open.last().map(|open| open.region);
        if start != region.span.end {
            if next.is_none_or(|next| next.span.start != start) {
                self.emit(region, start, is_entry);
            }
            self.open(region);
        } else if next.is_none() || region.kind == RegionKind::Skipped {
            self.emit_blank(start, is_entry);
            around.into_iter().for_each(|around| self.emit(around, start, false));
        } else {
            self.emit(around.unwrap_or(region), start, is_entry);
        }
    }

    fn open(&mut self, region: &'a CountedSpan) {
        let earliest_end = self.open.last().map_or(region.span.end, |outer| outer.earliest_end.min(region.span.end));
        self.open.push(OpenRegion { region, earliest_end });
    }

    /// Closes the regions that have ended when the next one starts at `limit`, or all of them.
    fn close_before(&mut self, limit: Option<Position>) {
        let goes_on = |end: Position| limit.is_some_and(|limit| end > limit);
        if self.open.last().is_none_or(|last| goes_on(last.earliest_end)) {
            return;
        }
        let mut closing = std::mem::take(&mut self.closing);
        let unaffected = self.open.partition_point(|open| goes_on(open.earliest_end));
        closing.extend(self.open.drain(unaffected..).map(|open| open.region));
        closing.retain(|region| {
            let stays_open = goes_on(region.span.end);
            if stays_open {
                self.open(region);
            }
            !stays_open
        });
        closing.sort_by_key(|region| region.span.end);

        let mut by_end = closing.chunk_by(|left, right| left.span.end == right.span.end).peekable();
        while let Some(end) = by_end.next().map(|ending| ending[0].span.end).filter(|&end| Some(end) != limit) {
            let ending_next = by_end.peek().and_then(|ending| ending.last().copied());
            match ending_next.or(self.open.last().map(|open| open.region)) {
                Some(resumed) => self.emit(resumed, end, false),
                None => self.emit_blank(end, false),
            }
        }
        closing.clear();
        self.closing = closing;
    }

    fn emit(&mut self, source: &CountedSpan, start: Position, is_entry: bool) {
        let count = Some(source.count).filter(|_| source.kind != RegionKind::Skipped);
        let changes_nothing =
            !is_entry && self.segments.last().is_some_and(|last| !last.is_entry && last.count == count);
        if !changes_nothing {
            self.segments.push(Segment { start, count, is_entry, is_gap: source.kind == RegionKind::Gap });
        }
    }

    fn emit_blank(&mut self, start: Position, is_entry: bool) {
        self.segments.push(Segment { start, count: None, is_entry, is_gap: false });
    }
}
