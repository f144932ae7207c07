//! The segments of a file, which give the counts inside lines: flattened in each body, and then added point by point.

use super::layout::BodyLayout;
use super::variants::variants_of;
use crate::coverage::instance::{Instance, PathId};
use crate::coverage::lines::LineCounts;
use crate::coverage::mapping::{Position, RegionKind};
use crate::coverage::segments::{LineSegments, Segment};
use crate::coverage::steps::Steps;

/// What covers a stretch of text. Where variants differ, the later kind in this list wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cover {
    Skipped,
    Gap,
    Code,
}

#[derive(Clone, Copy, PartialEq)]
struct CoveredText {
    cover: Cover,
    count: Option<u64>,
    /// The start of the stretch, if a region starts there.
    entry: Option<Position>,
}

type TextCounts = Steps<Position, CoveredText>;

impl CoveredText {
    /// Joins what two variants have at one point. Code that one of them skips still counts in the other.
    fn join(self, other: Self, join_counts: fn(u64, u64) -> u64) -> Self {
        if self.cover != other.cover {
            return std::cmp::max_by_key(self, other, |text| text.cover);
        }
        let count = self.count.into_iter().chain(other.count).reduce(join_counts);
        Self { cover: self.cover, count, entry: self.entry.max(other.entry) }
    }
}

fn body_counts(instance: Instance<'_>, file_id: u32) -> TextCounts {
    let layout = BodyLayout::new(instance.mapping(), file_id);
    let mut counts = TextCounts::default();
    for boundary in &layout.boundaries {
        let text = boundary.region.map(|region| {
            let entry = boundary.is_entry.then_some(boundary.start);
            let count = layout.count(region, instance).known();
            match layout.regions[region].kind {
                RegionKind::Skipped => CoveredText { cover: Cover::Skipped, count: None, entry },
                RegionKind::Gap => CoveredText { cover: Cover::Gap, count, entry },
                RegionKind::Code | RegionKind::Expansion => CoveredText { cover: Cover::Code, count, entry },
            }
        });
        counts.push(boundary.start, text);
    }
    counts
}

fn to_segments(counts: &TextCounts) -> Vec<Segment> {
    let segment = |&(start, text): &(Position, Option<CoveredText>)| Segment {
        start,
        count: text.and_then(|text| text.count),
        is_entry: text.is_some_and(|text| text.entry == Some(start)),
        is_gap: text.is_some_and(|text| text.cover == Cover::Gap),
    };
    let mut segments: Vec<_> = counts.changes().iter().map(segment).collect();
    // The layout gave the skipped region of an empty line a column, which the line does not have.
    for index in 1..segments.len() {
        let Segment { start, count, is_entry, .. } = segments[index - 1];
        if is_entry
            && count.is_none()
            && start.column == 1
            && segments[index].start == (Position { column: 2, ..start })
        {
            segments[index].start = start;
        }
    }
    segments
}

/// The segments of one body of an instance.
pub(in crate::coverage) fn body_segments(instance: Instance<'_>, file_id: u32) -> Vec<Segment> {
    to_segments(&body_counts(instance, file_id))
}

/// The segments of a source. `instances` are those that have any body in it.
pub(in crate::coverage) fn file_segments(instances: &[Instance<'_>], path: PathId) -> Vec<Segment> {
    let mut bodies = Vec::new();
    for variant in variants_of(instances) {
        for file_id in variant.sum().file_ids_in(path) {
            let counts = body_counts(variant.sum(), file_id);
            if let Some(&(start, _)) = counts.changes().first() {
                bodies.push((start, variant.is_repeated(), counts));
            }
        }
    }
    bodies.sort_by_key(|&(start, ..)| start);

    let mut places = Vec::new();
    for at_place in bodies.chunk_by_mut(|left, right| left.0 == right.0) {
        let mut added = Vec::new();
        let mut repeated = Vec::new();
        for (_, is_repeated, counts) in at_place {
            let counts = std::mem::take(counts);
            if *is_repeated { repeated.push(counts) } else { added.push(counts) }
        }
        repeated.push(TextCounts::overlaid(added, |earlier, later| earlier.join(later, u64::saturating_add)));
        places.push(TextCounts::overlaid(repeated, |earlier, later| earlier.join(later, u64::max)));
    }
    // A body that starts later lies inside the other, and its text is its own.
    to_segments(&TextCounts::overlaid(places, |_, inner| inner))
}

/// `segments`, changed where needed so that LLVM's rule for lines gives `lines`.
///
/// The JSON export has no list of lines. Its readers work them out from the segments by that rule, and they should
/// get the counts that the other formats have.
pub(in crate::coverage) fn agreeing_with_lines(segments: &[Segment], lines: &LineCounts) -> Vec<Segment> {
    let last_line = segments.last().map_or(0, |last| last.start.line).max(lines.end().unwrap_or(0));
    let mut result: Vec<Segment> = Vec::with_capacity(segments.len());
    let mut rest = segments;
    for (range, count) in lines.within(0..last_line + 1) {
        let wanted = count.and_then(|count| count.known());
        for line in range {
            let (on_line, later) = rest.split_at(rest.iter().take_while(|it| it.start.line == line).count());
            rest = later;
            if (LineSegments { carried: result.last(), segments: on_line }).count_as_in_llvm() == wanted {
                result.extend(on_line);
            } else {
                rewrite_line(&mut result, line, on_line, wanted);
            }
        }
    }
    result
}

fn rewrite_line(result: &mut Vec<Segment>, line: u32, original: &[Segment], wanted: Option<u64>) {
    let blank = |start| Segment { start, count: None, is_entry: false, is_gap: false };
    // Whatever is carried into the line would count for it.
    if result.last().is_some_and(|last| last.count > wanted) {
        result.push(blank(Position { line: line - 1, column: Position::END_OF_LINE }));
    }
    let Some(wanted) = wanted else { return };
    let start = Position { line, column: 1 };
    result.push(Segment { start, count: Some(wanted), is_entry: true, is_gap: false });
    for &segment in original.iter().filter(|segment| segment.start > start) {
        let is_too_high = segment.is_entry && segment.count > Some(wanted);
        result.push(Segment { is_entry: segment.is_entry && !is_too_high, ..segment });
    }
}
