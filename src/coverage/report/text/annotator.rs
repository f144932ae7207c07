//! Source lines with their counts, and the boxes under them: macros, instantiations, branches and decisions.

use std::fmt;

use super::decisions;
use crate::coverage::function::{CountedBranch, Expansion, Function};
use crate::coverage::lines::Line;
use crate::coverage::path;
use crate::coverage::report::append::{Append, Color, short_count};
use crate::coverage::report::listing::{Listing, Scope, take_for_line};
use crate::coverage::report::source::{Source, Sources};
use crate::coverage::report::{BranchStyle, DisplayOptions, Report};

const NUMBER_WIDTH: usize = 5;
const COUNT_WIDTH: usize = 7;
/// A marker lies past the end of its line only if the source has changed. A damaged column may be billions.
const MOST_MARKER_OVERHANG: usize = 1 << 12;

pub(super) struct Annotator<'r> {
    report: &'r Report<'r>,
    options: &'r DisplayOptions,
    pub sources: Sources<'r>,
    pub out: &'r mut Vec<u8>,
    pub trace: Option<Vec<u8>>,
}

/// One line of a listing.
#[derive(Clone, Copy)]
struct SourceLine<'a> {
    number: u32,
    text: &'a [u8],
    coverage: Line<'a>,
    /// How many boxes it is inside.
    depth: usize,
}

impl<'r> Annotator<'r> {
    pub fn new(report: &'r Report<'r>, options: &'r DisplayOptions, page: usize, out: &'r mut Vec<u8>) -> Self {
        Self { report, options, sources: Sources::new(report, options, page), out, trace: options.trace.then(Vec::new) }
    }

    pub fn write_name(&mut self, name: &[u8]) {
        let name = path::native(&path::without_dots(&self.options.shown(name)));
        self.out.colored(self.color(Color::Cyan), |out| out.text(name).text(":\n"));
    }

    pub fn write_listing(&mut self, listing: &Listing<'_>, source: &Source, depth: usize) {
        // Neighbours in the order of the objects share a box.
        let branches = if self.options.branches.is_some() { branches_of(listing.scope) } else { Vec::new() };
        let mut branch_boxes: Vec<_> = branches.chunk_by(|a, b| a.span.start.line == b.span.start.line).collect();
        branch_boxes.sort_by_key(|branches| branches[0].span.start.line);
        let decisions = if self.options.mcdc { listing.decisions() } else { Vec::new() };
        let mut decision_boxes: Vec<_> =
            decisions.chunk_by(|a, b| a.decision.span.end.line == b.decision.span.end.line).collect();
        decision_boxes.sort_by_key(|decisions| decisions[0].decision.span.end.line);

        let mut expansions = &listing.expansions[..];
        let mut instantiations = &listing.instantiations[..];
        let mut branch_boxes = &branch_boxes[..];
        let mut decision_boxes = &decision_boxes[..];
        for number in listing.lines() {
            let Some(text) = source.line_before_zero(number) else { break };
            let line = SourceLine { number, text, coverage: Line::at(&listing.segments, number), depth };
            let here = take_for_line(&mut expansions, number, |it| it.site.region.span.start.line);
            let macros: Vec<_> = here.iter().filter(|it| self.sources.get(path_of(it)).is_some()).copied().collect();
            self.write_line(line, macros.first());

            let start_of_boxes = self.out.len();
            self.write_macros(line, &macros);
            for &function in take_for_line(&mut instantiations, number, |function| function.last_line()) {
                self.write_instantiation(function, source, depth);
            }
            for branches in take_for_line(&mut branch_boxes, number, |branches| branches[0].span.start.line) {
                self.write_divider(depth);
                self.note(format_args!("Branch at line {number}"));
                branches.iter().for_each(|branch| self.write_branch(branch, depth + 1));
            }
            for decisions in take_for_line(&mut decision_boxes, number, |all| all[0].decision.span.end.line) {
                self.write_divider(depth);
                let alert = self.color(Color::OnRed);
                decisions.iter().for_each(|decision| decisions::write(self.out, decision, &prefix(depth + 1), alert));
            }
            if self.out.len() > start_of_boxes {
                self.write_divider(depth);
            }
        }
    }

    fn write_line(&mut self, line: SourceLine<'_>, first_macro: Option<&Expansion<'_>>) {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(line.number);
        let digits = &digits[..digits.len().min(NUMBER_WIDTH)];
        self.out.text(prefix(line.depth)).repeated(b' ', NUMBER_WIDTH - digits.len()).text(digits).text("|");
        if self.options.line_counts {
            let count = line.coverage.count().map(|count| short_count(self.report.shown_count(count, self.options)));
            let count = count.unwrap_or_default();
            let color = self.color(Color::Magenta).filter(|_| line.coverage.entry_counts().nth(1).is_some());
            self.out.repeated(b' ', COUNT_WIDTH - count.len()).colored(color, |out| out.text(count)).text("|");
        }
        self.write_source(line, first_macro.filter(|_| self.options.color));
        if self.options.region_counts {
            self.write_markers(line);
        }
    }

    /// The text of a line, with what never ran in red, and the use of a macro in cyan.
    fn write_source(&mut self, line: SourceLine<'_>, marked_macro: Option<&Expansion<'_>>) {
        let macro_column = marked_macro.map(|expansion| expansion.site.region.span.start.column as usize);
        let carried_miss = line.coverage.carried.is_some_and(|carried| !carried.is_gap && carried.count == Some(0));
        let mut highlight = carried_miss.then_some(Color::OnRed);
        let mut column = 1;
        for segment in line.coverage.segments {
            let end = (segment.start.column as usize).min(line.text.len() + 1).max(column);
            self.out.colored(highlight.filter(|_| self.options.color), |out| out.text(&line.text[column - 1..end - 1]));
            if highlight.is_some() {
                self.note(format_args!("Highlighted line {}, {column} -> {end}", line.number));
            }
            column = end;
            highlight = if segment.count == Some(0) && (!segment.is_gap || highlight == Some(Color::OnRed)) {
                Some(Color::OnRed)
            } else {
                (macro_column == Some(column)).then_some(Color::OnCyan)
            };
        }
        self.out.colored(highlight.filter(|_| self.options.color), |out| out.text(&line.text[column - 1..])).text("\n");
        if highlight.is_some() {
            self.note(format_args!("Highlighted line {}, {column} -> ?", line.number));
        }
    }

    /// A row of `^count` under the regions that start and end on a line, where their counts differ from its own.
    fn write_markers(&mut self, line: SourceLine<'_>) {
        let line_count = line.coverage.count().unwrap_or(0);
        let closed = line.coverage.segments.split_last().map_or(&[][..], |(_, closed)| closed);
        let marked = closed.iter().filter(|segment| segment.is_entry && segment.count.unwrap_or(0) != line_count);
        if !marked.clone().any(|segment| segment.count.is_some()) {
            return;
        }
        let margin = self.margin_width();
        self.out.text(prefix(line.depth)).repeated(b' ', margin);
        let mut next_column = 1;
        for segment in marked {
            let column = (segment.start.column as usize).min(line.text.len() + MOST_MARKER_OVERHANG);
            let count = short_count(segment.count.unwrap_or(0));
            self.out.repeated(b' ', column.saturating_sub(next_column)).text("^").text(&count);
            next_column = column + 1 + count.len();
            let noted = short_count(self.report.shown_count(segment.count.unwrap_or(0), self.options));
            self.note(format_args!("Marker at {}:{} = {noted}", line.number, segment.start.column));
        }
        self.out.text("\n");
    }

    fn write_macros(&mut self, line: SourceLine<'_>, macros: &[Expansion<'_>]) {
        for (index, expansion) in macros.iter().enumerate() {
            self.write_divider(line.depth);
            // The line is repeated before each further macro, to show which one is meant.
            if index > 0 {
                let margin = self.margin_width() + usize::from(line.depth > 0);
                self.out.text(prefix(line.depth)).repeated(b' ', margin);
                self.write_source(line, Some(expansion));
                self.write_divider(line.depth);
            }
            let span = expansion.site.region.span;
            self.note(format_args!("Expansion at line {}, {} -> {}", line.number, span.start.column, span.end.column));
            let listing = Listing::new(Scope::Expansion(*expansion), self.options);
            if let Some((listing, source)) = listing.zip(self.sources.get(path_of(expansion))) {
                self.write_listing(&listing, &source, line.depth + 2);
            }
        }
    }

    fn write_instantiation(&mut self, function: Function<'_>, source: &Source, depth: usize) {
        self.write_divider(depth);
        self.out.text(prefix(depth + 1)).text(" ");
        let name = self.options.names.in_text(function.name());
        if function.count() == 0 {
            self.out
                .colored(self.color(Color::Red), |out| out.text("Unexecuted instantiation: ").text(name).text("\n"));
        } else if let Some(listing) = Listing::new(Scope::Function(function), self.options) {
            self.write_name(&name);
            self.write_listing(&listing, source, depth + 1);
        }
    }

    fn write_branch(&mut self, branch: &CountedBranch, depth: usize) {
        let start = branch.span.start;
        self.out.text(prefix(depth)).format(format_args!("  Branch ({}:{}): [", start.line, start.column));
        if !branch.is_live() {
            self.out.text("Folded - Ignored]\n");
            return;
        }
        let sides = ["True", "False"].into_iter().zip(branch.counts.true_then_false());
        self.out.list(sides, ", ", |out, (label, count)| {
            match (count, self.options.branches) {
                (None, _) => out.text("Folded"),
                (Some(count), Some(BranchStyle::Percent)) => {
                    out.format(format_args!("{label}: {:.2}%", branch.percent(count)))
                }
                (Some(count), _) => {
                    out.text(label).text(": ").text(short_count(self.report.shown_count(count, self.options)))
                }
            };
        });
        self.out.text("]\n");
    }

    /// The edge of a box under a line at `depth`.
    fn write_divider(&mut self, depth: usize) {
        let length = self.margin_width() + 4;
        self.out.text(prefix(depth)).text("  ").repeated(b'-', length).text("\n");
    }

    fn margin_width(&self) -> usize {
        NUMBER_WIDTH + 1 + if self.options.line_counts { COUNT_WIDTH + 1 } else { 0 }
    }

    fn color(&self, color: Color) -> Option<Color> {
        self.options.color.then_some(color)
    }

    fn note(&mut self, line: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            trace.format(line).text("\n");
        }
    }
}

/// The left edges of the boxes around a line.
fn prefix(depth: usize) -> String {
    "  |".repeat(depth)
}

fn path_of(expansion: &Expansion<'_>) -> u32 {
    expansion.function.paths()[expansion.expanded_id() as usize]
}

fn branches_of(scope: Scope<'_>) -> Vec<CountedBranch> {
    match scope {
        Scope::File(file) => file.branches().collect(),
        Scope::Function(function) => {
            function.mapping().main_id.iter().flat_map(|&id| function.branches_in(id)).collect()
        }
        Scope::Expansion(expansion) => expansion.function.branches_in(expansion.expanded_id()).collect(),
    }
}
