//! Source as a table with a row for each line, and under some lines their branches, macros and instantiations.

use std::cmp::Reverse;

use super::fragments::{Fragment, fragments, write_source_text};
use super::{details, figures};
use crate::coverage::file::SourceFile;
use crate::coverage::function::{CountedDecision, Expansion, Function};
use crate::coverage::lines::Line;
use crate::coverage::report::append::{Append, short_count};
use crate::coverage::report::branch_sites::{self, BranchSite};
use crate::coverage::report::listing::{Listing, Scope, ShownFile, take_for_line};
use crate::coverage::report::source::{Source, Sources};
use crate::coverage::report::{DisplayOptions, Report};
use crate::coverage::summary::Tally;
use crate::diagnostic::counted;

const OPEN_NESTED: &str = r#"<tr class="nested"><td colspan="3"></td><td>"#;
const CLOSE_NESTED: &str = "</td></tr>\n";

pub(super) struct SourceWriter<'r> {
    pub report: &'r Report<'r>,
    pub options: &'r DisplayOptions,
    pub sources: Sources<'r>,
    pub out: &'r mut Vec<u8>,
    /// What comes before a line's number in its id.
    anchor_prefix: String,
    /// Functions may overlap, and only the first row of a line can have its id.
    anchored: hashbrown::HashSet<u32>,
}

/// Whether a listing is the page's own, or is inside a box under one of its lines.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Page,
    Nested,
}

impl<'r> SourceWriter<'r> {
    pub fn new(
        report: &'r Report<'r>,
        options: &'r DisplayOptions,
        page: usize,
        anchor_prefix: String,
        out: &'r mut Vec<u8>,
    ) -> Self {
        let sources = Sources::new(report, options, page);
        Self { report, options, sources, out, anchor_prefix, anchored: Default::default() }
    }

    pub fn write_file(&mut self, shown: &ShownFile<'r>) {
        self.write_function_list(shown.file);
        let Some(source) = self.sources.get(shown.file.id) else {
            self.out.text(r#"<p class="panel notice">The source could not be read: <code>"#);
            self.out.escaped(self.options.moved_sources.locate(shown.file.path())).text("</code></p>\n");
            return;
        };
        for listing in shown.scopes.iter().filter_map(|&scope| Listing::new(scope, self.options)) {
            if let Scope::Function(function) = listing.scope {
                self.out
                    .text(r#"<h2 class="mono">"#)
                    .escaped(self.options.names.in_html(function.name()))
                    .text("</h2>");
            }
            self.out.text(r#"<div class="panel">"#);
            self.write_listing(&listing, &source, Level::Page);
            self.out.text("</div>\n");
        }
    }

    fn write_function_list(&mut self, file: SourceFile<'r>) {
        let groups = self.report.groups(file);
        let summaries: Vec<_> = groups.iter().map(|group| group.summary()).collect();
        if groups.is_empty() {
            return;
        }
        let mut measures = figures::measures(&summaries.iter().copied().sum(), self.options);
        measures.retain(|measure| measure.label != "Functions");
        let unused = groups.iter().filter(|group| group.count == 0).count();
        self.out.text(r#"<details class="panel functions"><summary>"#).text(counted(groups.len(), "function"));
        if unused > 0 {
            self.out.format(format_args!(r#" <span class="badge bad">{unused} never called</span>"#));
        }
        self.out.text(r#"</summary><table class="data"><thead><tr><th data-sort="text">Function</th>"#);
        self.out.text(
            r#"<th class="number" data-sort="ascending">Line</th><th class="number" data-sort="ascending">Calls</th>"#,
        );
        figures::write_headings(self.out, &measures);
        self.out.text("</tr></thead><tbody>\n");
        for (group, summary) in groups.iter().zip(&summaries) {
            let line = group.start.line;
            let calls = self.report.shown_count(group.count, self.options);
            self.out.format(format_args!(r##"<tr><td class="mono"><a href="#{}{line}">"##, self.anchor_prefix));
            self.out.escaped(self.options.names.in_html(group.members[0].name())).text("</a>");
            if group.members.len() > 1 {
                self.out.format(format_args!(r#" <span class="muted">and {} more</span>"#, group.members.len() - 1));
            }
            self.out.format(format_args!(r#"</td><td class="number">{line}</td><td class="number">{calls}</td>"#));
            figures::write_cells(self.out, summary, &measures, self.options);
            self.out.text("</tr>\n");
        }
        self.out.text("</tbody></table></details>\n");
    }

    fn write_listing(&mut self, listing: &Listing<'_>, source: &Source, level: Level) {
        // The branches in a macro are listed at the line that uses it.
        let branches = match listing.scope {
            Scope::File(file) => branch_sites::of(file.own_functions()),
            Scope::Function(function) => branch_sites::of([function].into_iter()),
            Scope::Expansion(_) => Vec::new(),
        };
        let mut decisions = listing.decisions();
        // Of the copies of a decision or a macro's use, the best stands for all, as it does in the summaries. The others
        // are shown with their instantiations.
        decisions.sort_by_cached_key(|it| (it.decision.span.end.line, it.decision.span, Reverse(it.tally().covered)));
        decisions.dedup_by_key(|it| it.decision.span);
        let mut expansions = listing.expansions.clone();
        expansions.sort_by_cached_key(|it| (it.site.region.span, it.missed_regions()));
        expansions.dedup_by_key(|it| it.site.region.span);
        let mut decisions = &decisions[..];
        let mut expansions = &expansions[..];
        let mut instantiations = &listing.instantiations[..];
        self.out.text(r#"<table class="source"><tbody>"#).text("\n");
        for number in listing.lines() {
            let Some(text) = source.line(number) else { break };
            let branches = branch_sites::on_line(&branches, number);
            let decisions = take_for_line(&mut decisions, number, |it| it.decision.span.end.line);
            let line = Line::at(&listing.segments, number);
            let fragments = fragments(text, line);
            self.open_row(number, line, &fragments, branches, level);
            self.write_toggle(branches, decisions);
            self.write_code(&fragments, line.count());
            self.write_conditions(branches, decisions);
            self.write_macros(take_for_line(&mut expansions, number, |it| it.site.region.span.start.line), text);
            self.write_instantiations(take_for_line(&mut instantiations, number, |it| it.last_line()), source);
        }
        self.out.text("</tbody></table>");
    }

    /// Writes a row's number and count. A line is partly covered if it ran, but some of its code or branches did not.
    fn open_row(
        &mut self,
        number: u32,
        line: Line<'_>,
        fragments: &[Fragment<'_>],
        branches: &[BranchSite<'_>],
        level: Level,
    ) {
        let has_gaps =
            fragments.iter().any(Fragment::is_missed) || branches.iter().any(|it| it.branch.tally().missed() > 0);
        self.out.text(match line.count() {
            None => "<tr",
            Some(0) => r#"<tr class="missed""#,
            Some(_) if has_gaps => r#"<tr class="partial""#,
            Some(_) => r#"<tr class="covered""#,
        });
        if level == Level::Page && self.anchored.insert(number) {
            self.out.text(" id=\"").text(&self.anchor_prefix).number(number).text("\"");
        }
        match level {
            Level::Page => self
                .out
                .text("><td><a href=\"#")
                .text(&self.anchor_prefix)
                .number(number)
                .text("\">")
                .number(number)
                .text("</a>"),
            Level::Nested => self.out.text("><td>").number(number),
        };
        match line
            .count()
            .filter(|_| self.options.line_counts)
            .map(|count| self.report.shown_count(count, self.options))
        {
            None => self.out.text("<td>"),
            Some(count @ ..1000) => self.out.text("<td>").number(count),
            Some(count) => self.out.text("<td title=\"").number(count).text("\">").text(short_count(count)),
        };
    }

    fn write_toggle(&mut self, branches: &[BranchSite<'_>], decisions: &[CountedDecision<'_>]) {
        self.out.text("<td>");
        let (tally, noun): (Tally, _) = match (branches, decisions) {
            ([], []) => return,
            ([], _) => (decisions.iter().map(CountedDecision::tally).sum(), "conditions shown to matter"),
            _ => (branches.iter().map(|site| site.branch.tally()).sum(), "branches taken"),
        };
        let Tally { covered, total } = tally;
        let is_open = self.opens_conditions(decisions);
        let tone = if tally.missed() == 0 { "good" } else { "bad" };
        self.out.format(format_args!(r#"<button type="button" class="badge {tone}" aria-expanded="{is_open}" "#));
        self.out.format(format_args!(r#"title="{covered} of {total} {noun}">{covered}/{total}</button>"#));
    }

    fn opens_conditions(&self, decisions: &[CountedDecision<'_>]) -> bool {
        self.options.branches.is_some() || (self.options.mcdc && !decisions.is_empty())
    }

    fn write_code(&mut self, fragments: &[Fragment<'_>], line_count: Option<u64>) {
        self.out.text("<td>");
        for fragment in fragments {
            match fragment.count.filter(|&count| Some(count) != line_count && !fragment.text.trim_ascii().is_empty()) {
                None => write_source_text(self.out, fragment.text),
                Some(0) => {
                    write_source_text(self.out.text(r#"<mark title="never ran">"#), fragment.text).text("</mark>")
                }
                Some(count) => {
                    let count = self.report.shown_count(count, self.options);
                    self.out.text("<span title=\"ran ").text(counted(count, "time")).text("\"");
                    if self.options.region_counts && fragment.is_entry {
                        self.out.text(" data-count=\"").text(short_count(count)).text("\"");
                    }
                    write_source_text(self.out.text(">"), fragment.text).text("</span>")
                }
            };
        }
        self.out.text("</tr>\n");
    }

    fn write_conditions(&mut self, branches: &[BranchSite<'_>], decisions: &[CountedDecision<'_>]) {
        if branches.is_empty() && decisions.is_empty() {
            return;
        }
        let visibility = if self.opens_conditions(decisions) { "" } else { " hidden" };
        self.out.format(format_args!(r#"<tr class="nested conditions"{visibility}><td colspan="3"></td><td>"#));
        details::write_branches(self, branches);
        decisions.iter().for_each(|decision| details::write_decision(self, decision));
        self.out.text(CLOSE_NESTED);
    }

    fn write_macros(&mut self, expansions: &[Expansion<'_>], line: &[u8]) {
        if expansions.is_empty() {
            return;
        }
        self.out.text(OPEN_NESTED);
        for expansion in expansions {
            let Some(listing) = Listing::new(Scope::Expansion(*expansion), self.options) else { continue };
            let Some(source) = self.sources.get(listing.path) else { continue };
            self.out.text(r#"<details class="macro"><summary>Macro <code>"#);
            self.out.escaped(details::excerpt(line, expansion.site.region.span)).text("</code>");
            if expansion.missed_regions() > 0 {
                self.out.text(r#" <span class="badge bad">not all of it ran</span>"#);
            }
            self.out.text("</summary>");
            self.write_listing(&listing, &source, Level::Nested);
            self.out.text("</details>");
        }
        self.out.text(CLOSE_NESTED);
    }

    fn write_instantiations(&mut self, functions: &[Function<'_>], source: &Source) {
        if functions.is_empty() {
            return;
        }
        let (called, unused): (Vec<Function<'_>>, Vec<_>) = functions.iter().partition(|function| function.count() > 0);
        self.out.text(OPEN_NESTED).text(r#"<details class="instantiations"><summary>"#);
        self.out.text(counted(functions.len(), "instantiation"));
        if !unused.is_empty() {
            self.out.format(format_args!(r#" <span class="badge fair">{} never called</span>"#, unused.len()));
        }
        self.out.text("</summary>");
        for function in called {
            self.out.text("<details><summary><code>").escaped(self.options.names.in_html(function.name()));
            let calls = self.report.shown_count(function.count(), self.options);
            self.out.text(r#"</code> <span class="muted">"#).text(counted(calls, "call")).text("</span></summary>");
            if let Some(listing) = Listing::new(Scope::Function(function), self.options) {
                self.write_listing(&listing, source, Level::Nested);
            }
            self.out.text("</details>");
        }
        for function in unused {
            self.out.text("<p><code>").escaped(self.options.names.in_html(function.name()));
            self.out.text(r#"</code> <span class="muted">never called</span></p>"#);
        }
        self.out.text("</details>").text(CLOSE_NESTED);
    }
}
