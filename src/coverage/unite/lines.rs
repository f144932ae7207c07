//! The counts of lines: worked out in each instance, and added over the instances.

use super::layout;
use super::line_plan::LinePlan;
use super::variants::Variant;
use crate::coverage::count::Count;
use crate::coverage::instance::{Instance, PathId};
use crate::coverage::lines::LineCounts;
use crate::coverage::mapping::{Mapping, Position, Span};
use crate::coverage::model::InnermostBodies;

/// The lines of one body of an instance.
pub(in crate::coverage) fn body_lines(instance: Instance<'_>, file_id: u32, innermost: &InnermostBodies) -> LineCounts {
    summed_lines(instance.mapping(), file_id, &[instance], innermost)
}

/// The lines of one body, with the counts of all the `running` instances of its mapping.
fn summed_lines(mapping: &Mapping, file_id: u32, running: &[Instance<'_>], innermost: &InnermostBodies) -> LineCounts {
    let mut lines = LineCounts::default();
    let Some(extent) = layout::extent(mapping, file_id) else { return lines };
    let is_inside = |other: Span| extent.start < other.start && other.end < extent.end;
    let plan = LinePlan::new(mapping, file_id);
    for row in &plan.rows {
        let count = running.iter().map(|&instance| plan.count(row, instance)).fold(Count::ZERO, Count::plus);
        if !row.passes_through {
            lines.push_run(row.lines.clone(), count);
            continue;
        }
        // Clang's regions run on over a lambda, whose lines are its own.
        for (piece, body) in innermost.within(row.lines.clone()) {
            if !body.is_some_and(is_inside) {
                lines.push_run(piece, count);
            }
        }
    }
    lines
}

/// The lines of the bodies that start at one place: those of one function, or of one macro.
pub(super) struct PlacedLines {
    pub start: Position,
    pub lines: LineCounts,
}

/// The lines of every function and macro in a source, in order of their starts.
pub(super) fn lines_by_place(variants: &[Variant<'_>], path: PathId, innermost: &InnermostBodies) -> Vec<PlacedLines> {
    let mut bodies = Vec::new();
    for variant in variants {
        let mapping = variant.sum().mapping();
        for file_id in variant.sum().file_ids_in(path) {
            if let Some(first) = mapping.regions[mapping.regions_in(file_id)].first() {
                bodies.push((first.span.start, variant, file_id));
            }
        }
    }
    bodies.sort_by_key(|&(start, ..)| start);

    let mut places = Vec::new();
    for at_place in bodies.chunk_by(|left, right| left.0 == right.0) {
        let mut added = Vec::new();
        let mut repeated = Vec::new();
        for &(_, variant, file_id) in at_place {
            let lines = summed_lines(variant.sum().mapping(), file_id, &variant.running, innermost);
            if variant.is_repeated() { repeated.push(lines) } else { added.push(lines) }
        }
        repeated.push(LineCounts::overlaid(added, Count::plus));
        places.push(PlacedLines { start: at_place[0].0, lines: LineCounts::overlaid(repeated, Count::max) });
    }
    places
}
