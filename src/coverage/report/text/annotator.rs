//! Source lines with their counts, and the boxes under them: macros, instantiations, branches and decisions.
//!
//! The layout is that of LLVM's `SourceCoverageViewText`.

use std::fmt;

use super::decisions;
use crate::coverage::count::Count;
use crate::coverage::instance::{CountedBranch, Expansion, Instance, PathId};
use crate::coverage::path;
use crate::coverage::report::figures::short_count;
use crate::coverage::report::listing::{ListedLine, Listing, ListingScope, take_for_line};
use crate::coverage::report::options::{BranchStyle, DisplayOptions};
use crate::coverage::report::scope::{PageSources, Report};
use crate::coverage::report::source_text::SourceText;
use crate::text::{Color, Colored, Percent, Piece, Spaces, put, put_separated};

const NUMBER_WIDTH: usize = 5;
const COUNT_WIDTH: usize = 7;
/// How far past the end of its line a marker is drawn. That happens if the source has changed, or if a column is
/// damaged, and then it may be billions.
const MOST_MARKER_OVERHANG: usize = 1 << 12;

pub(super) struct Annotator<'r> {
    report: &'r Report<'r>,
    options: &'r DisplayOptions,
    pub sources: PageSources<'r>,
    pub out: &'r mut Vec<u8>,
    pub trace: Option<Vec<u8>>,
}

/// One line of a listing.
#[derive(Clone, Copy)]
struct AnnotatedLine<'a> {
    listed: ListedLine<'a>,
    text: &'a [u8],
    /// How many boxes it is inside.
    depth: usize,
    is_added: bool,
}

/// The left edges of this number of nested boxes.
#[derive(Clone, Copy)]
struct BoxEdges(usize);

impl Piece for BoxEdges {
    fn push_to(self, out: &mut Vec<u8>) {
        for _ in 0..self.0 {
            put!(out, "  |");
        }
    }
}

impl<'r> Annotator<'r> {
    pub fn new(
        report: &'r Report<'r>,
        options: &'r DisplayOptions,
        page: usize,
        path: PathId,
        out: &'r mut Vec<u8>,
    ) -> Self {
        Self {
            report,
            options,
            sources: PageSources::new(report, page, path),
            out,
            trace: options.trace.then(Vec::new),
        }
    }

    pub fn write_name(&mut self, name: &[u8]) {
        let name = path::native(&path::without_dots(&self.options.shown(name)));
        let color = self.color(Color::Cyan);
        put!(self.out, Colored(color, (&name, ":\n")));
    }

    pub fn write_listing(&mut self, listing: &Listing<'_>, source: &SourceText, depth: usize) {
        // Neighbours on one line share a box.
        let branches =
            if self.options.branches.is_some() { listing.branches_of_text(self.options) } else { Vec::new() };
        let mut branch_boxes: Vec<_> = branches.chunk_by(|a, b| a.span.start.line == b.span.start.line).collect();
        branch_boxes.sort_by_key(|branches| branches[0].span.start.line);
        let decisions = if self.options.mcdc { listing.decisions() } else { Vec::new() };
        let mut decision_boxes: Vec<_> = decisions.chunk_by(|a, b| a.anchor.end.line == b.anchor.end.line).collect();
        decision_boxes.sort_by_key(|decisions| decisions[0].anchor.end.line);

        let added = self.report.added_to(listing.path);
        let mut expansions = &listing.expansions[..];
        let mut instantiations = &listing.instantiations[..];
        let mut branch_boxes = &branch_boxes[..];
        let mut decision_boxes = &decision_boxes[..];
        for number in listing.line_numbers() {
            let Some(text) = source.line_before_zero(number) else { break };
            let is_added = depth == 0 && added.is_some_and(|added| added.contains(number));
            let line = AnnotatedLine { listed: listing.line(number), text, depth, is_added };
            let here = take_for_line(&mut expansions, number, |it| it.site.region.span.start.line);
            let macros: Vec<_> = here.iter().filter(|it| self.sources.get(it.path()).is_some()).copied().collect();
            self.write_line(line, macros.first());

            let start_of_boxes = self.out.len();
            self.write_macros(line, &macros);
            for &instance in take_for_line(&mut instantiations, number, |instance| instance.last_line()) {
                self.write_instantiation(instance, source, depth);
            }
            for branches in take_for_line(&mut branch_boxes, number, |branches| branches[0].span.start.line) {
                self.write_divider(depth);
                self.note(format_args!("Branch at line {number}"));
                for branch in *branches {
                    self.write_branch(branch, depth + 1);
                }
            }
            for sites in take_for_line(&mut decision_boxes, number, |sites| sites[0].anchor.end.line) {
                self.write_divider(depth);
                for site in *sites {
                    decisions::write(
                        self.out,
                        site,
                        &self.report.coverage.tables,
                        &"  |".repeat(depth + 1),
                        self.options,
                    );
                }
            }
            if self.out.len() > start_of_boxes {
                self.write_divider(depth);
            }
        }
    }

    fn write_line(&mut self, line: AnnotatedLine<'_>, first_macro: Option<&Expansion<'_>>) {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(line.listed.number);
        // `llvm-cov` cuts a longer number, so that line 100000 reads as 10000.
        let digits = if self.report.is_exact() { digits } else { &digits[..digits.len().min(NUMBER_WIDTH)] };
        let sign = if line.is_added { "+" } else { "" };
        put!(
            self.out,
            BoxEdges(line.depth),
            sign,
            Spaces(NUMBER_WIDTH.saturating_sub(sign.len() + digits.len())),
            digits,
            "|"
        );
        if self.options.line_counts {
            let count = line.listed.count.map(|count| self.short_count(count)).unwrap_or_default();
            let color = self.color(Color::Magenta).filter(|_| line.listed.parts.entry_counts().nth(1).is_some());
            put!(self.out, Spaces(COUNT_WIDTH - count.len()), Colored(color, count), "|");
        }
        self.write_source(line, first_macro.filter(|_| self.options.color));
        if self.options.region_counts {
            self.write_markers(line);
        }
    }

    /// The text of a line, with what never ran in red, and the use of a macro in cyan.
    fn write_source(&mut self, line: AnnotatedLine<'_>, marked_macro: Option<&Expansion<'_>>) {
        let ListedLine { number, parts, .. } = line.listed;
        let macro_column = marked_macro.map(|expansion| expansion.site.region.span.start.column as usize);
        let carries_miss = parts.carried.is_some_and(|carried| !carried.is_gap && carried.count == Some(0));
        let mut highlight = carries_miss.then_some(Color::OnRed);
        let mut column = 1;
        for segment in parts.segments {
            let end = (segment.start.column as usize).min(line.text.len() + 1).max(column);
            put!(self.out, Colored(highlight.filter(|_| self.options.color), &line.text[column - 1..end - 1]));
            if highlight.is_some() {
                self.note(format_args!("Highlighted line {number}, {column} -> {end}"));
            }
            column = end;
            highlight = if segment.count == Some(0) && (!segment.is_gap || highlight == Some(Color::OnRed)) {
                Some(Color::OnRed)
            } else {
                (macro_column == Some(column)).then_some(Color::OnCyan)
            };
        }
        put!(self.out, Colored(highlight.filter(|_| self.options.color), &line.text[column - 1..]), "\n");
        if highlight.is_some() {
            self.note(format_args!("Highlighted line {number}, {column} -> ?"));
        }
    }

    /// A row of `^count` under the regions that start and end on a line, where their counts differ from its own.
    fn write_markers(&mut self, line: AnnotatedLine<'_>) {
        let ListedLine { number, count: line_count, parts } = line.listed;
        let closed = parts.segments.split_last().map_or(&[][..], |(_, closed)| closed);
        let marked = closed.iter().filter(|it| it.is_entry && it.count.unwrap_or(0) != line_count.unwrap_or(0));
        if !marked.clone().any(|segment| segment.count.is_some()) {
            return;
        }
        let margin = self.margin_width();
        put!(self.out, BoxEdges(line.depth), Spaces(margin));
        let mut next_column = 1;
        for segment in marked {
            let column = (segment.start.column as usize).min(line.text.len() + MOST_MARKER_OVERHANG);
            let count = short_count(segment.count.unwrap_or(0));
            put!(self.out, Spaces(column.saturating_sub(next_column)), "^", &count);
            next_column = column + 1 + count.len();
            let noted = self.short_count(segment.count.unwrap_or(0));
            self.note(format_args!("Marker at {number}:{} = {noted}", segment.start.column));
        }
        put!(self.out, "\n");
    }

    fn write_macros(&mut self, line: AnnotatedLine<'_>, macros: &[Expansion<'_>]) {
        for (index, expansion) in macros.iter().enumerate() {
            self.write_divider(line.depth);
            // The line is repeated before each further macro, to show which one is meant.
            if index > 0 {
                let margin = self.margin_width() + usize::from(line.depth > 0);
                put!(self.out, BoxEdges(line.depth), Spaces(margin));
                self.write_source(line, Some(expansion));
                self.write_divider(line.depth);
            }
            let span = expansion.site.region.span;
            self.note(format_args!(
                "Expansion at line {}, {} -> {}",
                line.listed.number, span.start.column, span.end.column
            ));
            let listing = Listing::new(self.report.coverage, ListingScope::Expansion(*expansion), self.options);
            if let Some((listing, source)) = listing.zip(self.sources.get(expansion.path())) {
                self.write_listing(&listing, &source, line.depth + 2);
            }
        }
    }

    fn write_instantiation(&mut self, instance: Instance<'_>, source: &SourceText, depth: usize) {
        self.write_divider(depth);
        put!(self.out, BoxEdges(depth + 1), " ");
        let name = self.options.names.in_text(instance.name());
        if instance.calls() == 0 {
            let color = self.color(Color::Red);
            put!(self.out, Colored(color, ("Unexecuted instantiation: ", (self.options.shown(&name), "\n"))));
        } else if let Some(listing) = Listing::new(self.report.coverage, ListingScope::Instance(instance), self.options)
        {
            self.write_name(&name);
            self.write_listing(&listing, source, depth + 1);
        }
    }

    fn write_branch(&mut self, branch: &CountedBranch, depth: usize) {
        let start = branch.span.start;
        put!(self.out, BoxEdges(depth), "  Branch (", start.line, ":", start.column, "): [");
        if !branch.is_live() {
            return put!(self.out, "Folded - Ignored]\n");
        }
        let sides = ["True: ", "False: "].into_iter().zip(branch.counts.true_then_false());
        put_separated(self.out, sides, ", ", |out, (label, side)| {
            match (side.map(Count::known), self.options.branches) {
                (None, _) => put!(out, "Folded"),
                (Some(None), _) => put!(out, label, "?"),
                (Some(Some(count)), Some(BranchStyle::Percent)) => put!(out, label, Percent(branch.percent(count), 2)),
                (Some(Some(count)), _) => put!(out, label, short_count(self.report.shown_count(count, self.options))),
            }
        });
        put!(self.out, "]\n");
    }

    /// The edge of a box under a line at `depth`.
    fn write_divider(&mut self, depth: usize) {
        let dashes = "-".repeat(self.margin_width() + 4);
        put!(self.out, BoxEdges(depth), "  ", dashes, "\n");
    }

    fn margin_width(&self) -> usize {
        NUMBER_WIDTH + 1 + if self.options.line_counts { COUNT_WIDTH + 1 } else { 0 }
    }

    fn short_count(&self, count: u64) -> String {
        short_count(self.report.shown_count(count, self.options))
    }

    fn color(&self, color: Color) -> Option<Color> {
        self.options.color.then_some(color)
    }

    /// Adds a line to what `llvm-cov -dump` says.
    fn note(&mut self, line: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            put!(trace, line, "\n");
        }
    }
}
