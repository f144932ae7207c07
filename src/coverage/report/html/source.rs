//! Source as a table with a row for each line, and under some lines their branches, macros and instantiations.

use std::cmp::Reverse;

use hashbrown::HashSet;

use super::details::{DetailWriter, excerpt};
use super::figures;
use super::fragments::{Fragment, MarkedSource, fragments};
use crate::coverage::files::SourceFile;
use crate::coverage::instance::{Expansion, Instance, PathId};
use crate::coverage::model::{BranchSite, DecisionSite};
use crate::coverage::report::figures::{short_count, shown_measures};
use crate::coverage::report::listing::{ListedLine, Listing, ListingScope, ShownFile, take_for_line};
use crate::coverage::report::options::DisplayOptions;
use crate::coverage::report::scope::{PageSources, Report};
use crate::coverage::report::source_text::SourceText;
use crate::coverage::summary::{Measure, Ratio};
use crate::diagnostic::counted;
use crate::text::page::Escaped;
use crate::text::put;

const OPEN_NESTED: &str = r#"<tr class="nested"><td colspan="3"></td><td>"#;
const CLOSE_NESTED: &str = "</td></tr>\n";

pub(super) struct SourceWriter<'r> {
    report: &'r Report<'r>,
    options: &'r DisplayOptions,
    sources: PageSources<'r>,
    out: &'r mut Vec<u8>,
    /// What comes before a line's number in its id.
    anchor_prefix: String,
    /// The lines that have an id already. Functions may overlap, and only the first row of a line can have its id.
    anchored: HashSet<u32>,
}

/// Whether a listing is the page's own, or is inside a box under one of its lines.
#[derive(Clone, Copy, PartialEq)]
enum Nesting {
    Page,
    Nested,
}

impl<'r> SourceWriter<'r> {
    pub fn new(
        report: &'r Report<'r>,
        options: &'r DisplayOptions,
        page: usize,
        path: PathId,
        anchor_prefix: String,
        out: &'r mut Vec<u8>,
    ) -> Self {
        let sources = PageSources::new(report, page, path);
        Self { report, options, sources, out, anchor_prefix, anchored: HashSet::new() }
    }

    pub fn write_file(&mut self, shown: &ShownFile<'r>) {
        self.write_function_list(shown.file);
        let Some(source) = self.sources.get(shown.file.id) else {
            put!(self.out, r#"<p class="panel notice">The source could not be read: <code>"#);
            return put!(self.out, Escaped::new(&shown.file.location().local), "</code></p>\n");
        };
        for &scope in &shown.scopes {
            let Some(listing) = self.listing(scope) else { continue };
            if let ListingScope::Instance(instance) = scope {
                put!(
                    self.out,
                    r#"<h2 class="mono">"#,
                    Escaped::new(&self.options.names.in_html(instance.name())),
                    "</h2>"
                );
            }
            put!(self.out, r#"<div class="panel">"#);
            self.write_listing(&listing, &source, Nesting::Page);
            put!(self.out, "</div>\n");
        }
    }

    fn listing<'a>(&self, scope: ListingScope<'a>) -> Option<Listing<'a>>
    where
        'r: 'a,
    {
        Listing::new(self.report.coverage, scope, self.options)
    }

    fn write_function_list(&mut self, file: SourceFile<'r>) {
        let functions = &file.model().functions;
        if functions.is_empty() {
            return;
        }
        let mut measures = shown_measures(&file.summary(), self.options);
        measures.retain(|&measure| measure != Measure::Functions);
        put!(self.out, r#"<details class="panel functions"><summary>"#, counted(functions.len(), "function"));
        let unused = file.summary().functions.missed();
        if unused > 0 {
            put!(self.out, r#" <span class="badge bad">"#, unused, " never called</span>");
        }
        put!(self.out, r#"</summary><table class="data"><thead><tr><th data-sort="text">Function</th>"#);
        for heading in ["Line", "Calls"] {
            put!(self.out, r#"<th class="number" data-sort="ascending">"#, heading, "</th>");
        }
        figures::write_headings(self.out, &measures);
        put!(self.out, "</tr></thead><tbody>\n");
        for function in functions {
            let line = function.start.line;
            put!(self.out, r##"<tr><td class="mono"><a href="#"##, &self.anchor_prefix, line, "\">");
            put!(self.out, Escaped::new(&self.options.names.in_html(&function.name)), "</a>");
            if function.instances.len() > 1 {
                put!(self.out, r#" <span class="muted">and "#, function.instances.len() - 1, " more</span>");
            }
            if function.is_mismatched {
                put!(self.out, r#" <span class="badge fair" title="the profile is of other code">mismatched</span>"#);
            }
            let calls = self.report.shown_count(function.calls, self.options);
            put!(self.out, r#"</td><td class="number">"#, line, r#"</td><td class="number">"#, calls, "</td>");
            figures::write_cells(self.out, &function.summary, &measures, self.options);
            put!(self.out, "</tr>\n");
        }
        put!(self.out, "</tbody></table></details>\n");
    }

    fn write_listing(&mut self, listing: &Listing<'_>, source: &SourceText, nesting: Nesting) {
        let branches = listing.branch_sites();
        // A decision or a macro's use may be listed for several builds, of which the best stands for all. The others
        // are shown with their instantiations.
        let tables = &self.report.coverage.tables;
        let mut decisions = listing.decisions();
        decisions.sort_by_cached_key(|site| (site.anchor.end.line, site.anchor, Reverse(site.ratio(tables).covered)));
        if !self.report.is_exact() {
            decisions.dedup_by_key(|site| site.anchor);
        }
        let mut expansions = listing.expansions.clone();
        expansions.sort_by_cached_key(|it| (it.site.region.span, it.missed_regions()));
        expansions.dedup_by_key(|it| it.site.region.span);
        let added = self.report.added_to(listing.path);
        let mut decisions = &decisions[..];
        let mut expansions = &expansions[..];
        let mut instantiations = &listing.instantiations[..];
        put!(self.out, r#"<table class="source"><tbody>"#, "\n");
        for number in listing.line_numbers() {
            let Some(text) = source.line(number) else { break };
            let branches = BranchSite::on_line(&branches, number);
            let decisions = take_for_line(&mut decisions, number, |site| site.anchor.end.line);
            let line = listing.line(number);
            let fragments = fragments(text, line);
            let is_added = nesting == Nesting::Page && added.is_some_and(|added| added.contains(number));
            self.open_row(line, &fragments, branches, nesting, is_added);
            self.write_toggle(branches, decisions);
            self.write_code(&fragments, line.count);
            self.write_conditions(branches, decisions);
            self.write_macros(take_for_line(&mut expansions, number, |it| it.site.region.span.start.line), text);
            self.write_instantiations(take_for_line(&mut instantiations, number, |it| it.last_line()), source);
        }
        put!(self.out, "</tbody></table>");
    }

    /// Writes a row's number and count. A line is partly covered if it ran, but some of its code or branches did not.
    fn open_row(
        &mut self,
        line: ListedLine<'_>,
        fragments: &[Fragment<'_>],
        branches: &[BranchSite],
        nesting: Nesting,
        is_added: bool,
    ) {
        let has_misses =
            fragments.iter().any(Fragment::is_missed) || branches.iter().any(|it| it.branch.ratio().missed() > 0);
        put!(
            self.out,
            match line.count {
                None => "<tr",
                Some(0) => r#"<tr class="missed""#,
                Some(_) if has_misses => r#"<tr class="partial""#,
                Some(_) => r#"<tr class="covered""#,
            }
        );
        if is_added {
            put!(self.out, " data-added");
        }
        let number = line.number;
        if nesting == Nesting::Page && self.anchored.insert(number) {
            put!(self.out, " id=\"", &self.anchor_prefix, number, "\"");
        }
        match nesting {
            Nesting::Page => put!(self.out, "><td><a href=\"#", &self.anchor_prefix, number, "\">", number, "</a>"),
            Nesting::Nested => put!(self.out, "><td>", number),
        }
        match line.count.filter(|_| self.options.line_counts).map(|count| self.report.shown_count(count, self.options))
        {
            None => put!(self.out, "<td>"),
            Some(count @ ..1000) => put!(self.out, "<td>", count),
            Some(count) => put!(self.out, "<td title=\"", count, "\">", short_count(count)),
        }
    }

    fn write_toggle(&mut self, branches: &[BranchSite], decisions: &[DecisionSite]) {
        put!(self.out, "<td>");
        let tables = &self.report.coverage.tables;
        let (ratio, noun): (Ratio, _) = match (branches, decisions) {
            ([], []) => return,
            ([], _) => (decisions.iter().map(|site| site.ratio(tables)).sum(), "conditions shown to matter"),
            _ => (branches.iter().map(|site| site.branch.ratio()).sum(), "branches taken"),
        };
        let Ratio { covered, total } = ratio;
        let is_open = self.opens_conditions(decisions);
        let tone = if ratio.missed() == 0 { "good" } else { "bad" };
        put!(self.out, r#"<button type="button" class="badge "#, tone, r#"" aria-expanded=""#, is_open, "\" ");
        put!(self.out, "title=\"", covered, " of ", total, " ", noun, "\">", covered, "/", total, "</button>");
    }

    fn opens_conditions(&self, decisions: &[DecisionSite]) -> bool {
        self.options.branches.is_some() || (self.options.mcdc && !decisions.is_empty())
    }

    fn write_code(&mut self, fragments: &[Fragment<'_>], line_count: Option<u64>) {
        put!(self.out, "<td>");
        for fragment in fragments {
            let text = MarkedSource(fragment.text);
            match fragment.count.filter(|&count| Some(count) != line_count && !fragment.text.trim_ascii().is_empty()) {
                None => put!(self.out, text),
                Some(0) => put!(self.out, r#"<mark title="never ran">"#, text, "</mark>"),
                Some(count) => {
                    let count = self.report.shown_count(count, self.options);
                    put!(self.out, "<span title=\"ran ", counted(count, "time"), "\"");
                    if self.options.region_counts && fragment.is_entry {
                        put!(self.out, " data-count=\"", short_count(count), "\"");
                    }
                    put!(self.out, ">", text, "</span>");
                }
            }
        }
        put!(self.out, "</tr>\n");
    }

    fn write_conditions(&mut self, branches: &[BranchSite], decisions: &[DecisionSite]) {
        if branches.is_empty() && decisions.is_empty() {
            return;
        }
        let visibility = if self.opens_conditions(decisions) { "" } else { " hidden" };
        put!(self.out, r#"<tr class="nested conditions""#, visibility, r#"><td colspan="3"></td><td>"#);
        let mut details =
            DetailWriter { report: self.report, options: self.options, sources: &mut self.sources, out: self.out };
        details.write_branches(branches);
        for site in decisions {
            details.write_decision(site);
        }
        put!(self.out, CLOSE_NESTED);
    }

    fn write_macros(&mut self, expansions: &[Expansion<'_>], line: &[u8]) {
        if expansions.is_empty() {
            return;
        }
        put!(self.out, OPEN_NESTED);
        for expansion in expansions {
            let Some(listing) = self.listing(ListingScope::Expansion(*expansion)) else { continue };
            let Some(source) = self.sources.get(listing.path) else { continue };
            put!(self.out, r#"<details class="macro"><summary>Macro <code>"#);
            put!(self.out, Escaped::new(&excerpt(line, expansion.site.region.span)), "</code>");
            if expansion.missed_regions() > 0 {
                put!(self.out, r#" <span class="badge bad">not all of it ran</span>"#);
            }
            put!(self.out, "</summary>");
            self.write_listing(&listing, &source, Nesting::Nested);
            put!(self.out, "</details>");
        }
        put!(self.out, CLOSE_NESTED);
    }

    fn write_instantiations(&mut self, instances: &[Instance<'_>], source: &SourceText) {
        if instances.is_empty() {
            return;
        }
        let (called, unused): (Vec<Instance<'_>>, Vec<_>) = instances.iter().partition(|instance| instance.calls() > 0);
        put!(self.out, OPEN_NESTED, r#"<details class="instantiations"><summary>"#);
        put!(self.out, counted(instances.len(), "instantiation"));
        if !unused.is_empty() {
            put!(self.out, r#" <span class="badge fair">"#, unused.len(), " never called</span>");
        }
        put!(self.out, "</summary>");
        for instance in called {
            let calls = self.report.shown_count(instance.calls(), self.options);
            put!(self.out, "<details><summary><code>", Escaped::new(&self.options.names.in_html(instance.name())));
            put!(self.out, r#"</code> <span class="muted">"#, counted(calls, "call"), "</span></summary>");
            if let Some(listing) = self.listing(ListingScope::Instance(instance)) {
                self.write_listing(&listing, source, Nesting::Nested);
            }
            put!(self.out, "</details>");
        }
        for instance in unused {
            put!(self.out, "<p><code>", Escaped::new(&self.options.names.in_html(instance.name())));
            put!(self.out, r#"</code> <span class="muted">never called</span></p>"#);
        }
        put!(self.out, "</details>", CLOSE_NESTED);
    }
}
