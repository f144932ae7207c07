//! Which regions give each line of a body its count. This depends only on the mapping.
//!
//! A line's count is the highest among the regions that have code on it. That is the rule of LLVM's
//! `LineCoverageStats`, with three differences:
//!
//! - A gap gives no count to a line that has code, and a gap that can never run makes no line.
//! - A region that ends at the start of a line has no code on it.
//! - In `} else if (condition) {`, and in a line that starts with a condition, the condition counts and not what led
//!   up to it.

use std::ops::Range;

use hashbrown::HashSet;

use super::layout::{BodyLayout, LayoutRegion};
use crate::coverage::count::Count;
use crate::coverage::instance::Instance;
use crate::coverage::mapping::{Counter, Mapping, RegionKind, Span};
use crate::coverage::segments::Boundary;

/// Consecutive lines whose count comes from the same regions.
pub(super) struct PlannedLines {
    pub lines: Range<u32>,
    /// Whether no region starts or ends on these lines. They may then be those of a lambda inside the function.
    pub passes_through: bool,
    /// A range of [`LinePlan::sources`].
    sources: Range<usize>,
}

pub(super) struct LinePlan {
    layout: BodyLayout,
    /// The runs of lines that hold code, in order.
    pub rows: Vec<PlannedLines>,
    /// Indices of the layout's regions.
    sources: Vec<usize>,
}

impl LinePlan {
    pub fn new(mapping: &Mapping, file_id: u32) -> Self {
        let layout = BodyLayout::new(mapping, file_id);
        let branches = mapping.branches[mapping.branches_in(file_id)].iter();
        let conditions = branches.filter(|branch| !branch.has_folded_side()).map(|branch| branch.span).collect();
        let planner = LinePlanner { regions: &layout.regions, conditions };
        let mut rows = Vec::new();
        let mut sources = Vec::new();
        let mut add_row = |lines: Range<u32>, passes_through: bool, row_sources: &[usize]| {
            if !lines.is_empty() && !row_sources.is_empty() {
                let first_source = sources.len();
                sources.extend(row_sources);
                rows.push(PlannedLines { lines, passes_through, sources: first_source..sources.len() });
            }
        };

        let mut carried = None;
        let mut next_line = 0;
        let mut line_sources = Vec::new();
        for on_line in layout.boundaries.chunk_by(|left, right| left.start.line == right.start.line) {
            let line = on_line[0].start.line;
            add_row(next_line.max(1)..line, true, carried.filter(|&region| planner.makes_lines(region)).as_slice());
            line_sources.clear();
            planner.find_sources(carried, on_line, &mut line_sources);
            add_row(line.max(1)..line + 1, false, &line_sources);
            carried = on_line[on_line.len() - 1].region;
            next_line = line + 1;
        }
        Self { layout, rows, sources }
    }

    /// How often the lines of `row` ran in one instance.
    pub fn count(&self, row: &PlannedLines, instance: Instance<'_>) -> Count {
        let sources = self.sources[row.sources.clone()].iter();
        sources.map(|&region| self.layout.count(region, instance)).fold(Count::ZERO, Count::max)
    }
}

struct LinePlanner<'a> {
    regions: &'a [LayoutRegion],
    /// The spans of the branches that can go both ways.
    conditions: HashSet<Span>,
}

impl LinePlanner<'_> {
    /// Whether a line that only this region covers is a line of code. A lone `else` lies in a gap, and is one.
    fn makes_lines(&self, region: usize) -> bool {
        let LayoutRegion { kind, counter, .. } = self.regions[region];
        kind.holds_code() || (kind == RegionKind::Gap && counter != Counter::Zero)
    }

    /// The region of code that a boundary leads into, if it is one.
    fn code_at(&self, boundary: &Boundary) -> Option<usize> {
        boundary.region.filter(|&region| self.regions[region].kind.holds_code())
    }

    /// Finds the regions that give a line its count. `carried` is the innermost region at the start of the line.
    fn find_sources(&self, carried: Option<usize>, on_line: &[Boundary], sources: &mut Vec<usize>) {
        sources.extend(on_line.iter().filter(|boundary| boundary.is_entry).filter_map(|entry| self.code_at(entry)));
        let Some(carried) = carried else { return };
        let first = &on_line[0];
        let starts_skipped = first.is_entry && self.code_at(first).is_none();
        let carried_kind = self.regions[carried].kind;
        if carried_kind == RegionKind::Skipped || (starts_skipped && sources.is_empty()) {
            return;
        }
        let reaches_line = first.start.column > 1;
        if carried_kind.holds_code() && reaches_line {
            if !self.leads_up_to_condition(carried, on_line) {
                sources.push(carried);
            }
            return;
        }
        // The line's first code is that of the region that goes on where the carried one ends.
        if !first.is_entry && !self.is_switch_body(carried) {
            sources.extend(self.code_at(first));
        }
        if sources.is_empty() && reaches_line && self.makes_lines(carried) {
            sources.push(carried);
        }
    }

    /// Clang lays one gap over all the cases of a `switch`. Unlike other gaps, it does not end at a statement.
    fn is_switch_body(&self, region: usize) -> bool {
        let LayoutRegion { span, kind, .. } = self.regions[region];
        let mut inner = self.regions[region + 1..].iter().take_while(|inner| inner.span.start < span.end);
        kind == RegionKind::Gap && inner.any(|inner| inner.kind.holds_code())
    }

    /// Whether the line has only a closing brace, a keyword or an operator of `carried` before a condition.
    fn leads_up_to_condition(&self, carried: usize, on_line: &[Boundary]) -> bool {
        let is_condition = |region: usize| self.conditions.contains(&self.regions[region].span);
        if on_line[0].is_entry && self.code_at(&on_line[0]).is_some_and(is_condition) {
            return true;
        }
        let carried_has_ended = self.regions[carried].span.end == on_line[0].start;
        let entries = on_line.iter().filter(|boundary| boundary.is_entry).filter_map(|entry| self.code_at(entry));
        // The `if` after an `else` is a region that starts just before its condition.
        carried_has_ended && entries.take(2).any(is_condition)
    }
}
