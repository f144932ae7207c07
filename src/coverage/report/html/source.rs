//! Source as a table with a row for each line, and under some lines their branches, macros and instantiations.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::details::{DetailWriter, excerpt};
use super::fragments::{Fragment, MarkedSource, fragments};
use super::functions;
use super::stops::{LineStatus, StopFinder};
use crate::coverage::files::SourceFile;
use crate::coverage::instance::{Expansion, Instance};
use crate::coverage::model::{BranchSite, DecisionSite, FunctionModel};
use crate::coverage::report::figures::short_count;
use crate::coverage::report::listing::{ListedLine, Listing, ListingScope, take_for_line};
use crate::coverage::report::options::DisplayOptions;
use crate::coverage::report::scope::{PageSources, Report};
use crate::coverage::report::source_text::SourceText;
use crate::coverage::summary::Ratio;
use crate::diagnostic::counted;
use crate::text::page::Escaped;
use crate::text::put;

const OPEN_NESTED: &str = r#"<tr class="nested"><td colspan="3"></td><td><div>"#;
const CLOSE_NESTED: &str = "</div></td></tr>\n";

pub(super) struct SourceWriter<'r> {
    report: &'r Report<'r>,
    options: &'r DisplayOptions,
    file: SourceFile<'r>,
    sources: PageSources<'r>,
    out: &'r mut Vec<u8>,
    /// What comes before a line's number in its id.
    anchor_prefix: String,
    /// How many rows each line has had. Under a filter on functions, each instance lists its lines again.
    rows_of_line: HashMap<u32, u32>,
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
        file: SourceFile<'r>,
        anchor_prefix: String,
        out: &'r mut Vec<u8>,
    ) -> Self {
        let sources = PageSources::new(report, page, file.id);
        Self { report, options, file, sources, out, anchor_prefix, rows_of_line: HashMap::new() }
    }

    pub fn write_file(&mut self, scopes: &[ListingScope<'r>]) {
        functions::write_list(self.out, self.report, self.file, &self.anchor_prefix, self.options);
        let Some(source) = self.sources.get(self.file.id) else {
            put!(self.out, r#"<p class="panel notice">The source could not be read: <code>"#);
            return put!(self.out, Escaped::new(&self.file.location().local), "</code></p>\n");
        };
        for &scope in scopes {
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
        let all_functions = &self.file.model().functions[..];
        let mut functions = if listing.instantiations.is_empty() { &[] } else { all_functions };
        let mut stops = StopFinder::new(all_functions);
        put!(self.out, r#"<table class="source"><tbody>"#, "\n");
        for number in listing.line_numbers() {
            let Some(text) = source.line(number) else { break };
            let branches = BranchSite::on_line(&branches, number);
            let decisions = take_for_line(&mut decisions, number, |site| site.anchor.end.line);
            let line = listing.line(number);
            let fragments = fragments(text, line);
            let branches_taken: Ratio = branches.iter().map(|site| site.branch.ratio()).sum();
            let conditions_paired: Ratio = decisions.iter().map(|site| site.ratio(tables)).sum();
            let status = line_status(line, &fragments, branches_taken + conditions_paired);
            put!(self.out, "<tr");
            if let Some(status) = status {
                put!(self.out, " class=\"", status.class(), "\"");
            }
            if nesting == Nesting::Page {
                let is_stop = status.is_some_and(|status| stops.is_stop(number, status));
                self.write_linked_number(number, is_stop, added.is_some_and(|added| added.contains(number)));
            } else {
                put!(self.out, "><td>", number);
            }
            self.write_count(line);
            put!(self.out, "<td>");
            if !branches.is_empty() || !decisions.is_empty() {
                self.write_toggle(branches_taken, conditions_paired, self.opens_conditions(decisions));
            }
            self.write_code(&fragments, line.count);
            self.write_conditions(branches, decisions);
            self.write_macros(take_for_line(&mut expansions, number, |it| it.site.region.span.start.line), text);
            // Under a function's last line, its instantiations would seem to belong to the next function.
            for function in take_for_line(&mut functions, number, |function| function.start.line) {
                self.write_instantiations(function, source);
            }
        }
        put!(self.out, "</tbody></table>");
    }

    /// Ends the tag of a row of the page's own listing, and writes the line's number as a link to it.
    fn write_linked_number(&mut self, number: u32, is_stop: bool, is_added: bool) {
        if is_stop {
            put!(self.out, " data-stop");
        }
        if is_added {
            put!(self.out, " data-added");
        }
        let rows = self.rows_of_line.entry(number).or_default();
        *rows += 1;
        let suffix = if *rows == 1 { String::new() } else { format!("-{rows}") };
        let id = (&self.anchor_prefix, (number, &suffix));
        // Tab passes over the numbers, of which there may be thousands.
        put!(self.out, " id=\"", id, "\"><td><a tabindex=\"-1\" href=\"#", id, "\">", number, "</a>");
    }

    fn write_count(&mut self, line: ListedLine<'_>) {
        match line.count.filter(|_| self.options.line_counts).map(|count| self.report.shown_count(count, self.options))
        {
            None => put!(self.out, "<td>"),
            Some(count @ ..1000) => put!(self.out, "<td>", count),
            Some(count) => put!(self.out, "<td title=\"", count, "\">", short_count(count)),
        }
    }

    /// The badge counts the branches that were taken, unless only MC/DC has something to tell.
    fn write_toggle(&mut self, branches: Ratio, conditions: Ratio, is_open: bool) {
        let shows_mcdc =
            branches.missed() == 0 && conditions.total > 0 && (conditions.missed() > 0 || branches.total == 0);
        let (ratio, label, noun) = if shows_mcdc {
            (conditions, "<small>MC/DC </small>", "conditions shown to matter")
        } else {
            (branches, "", "branches taken")
        };
        let Ratio { covered, total } = ratio;
        let tone = if ratio.missed() == 0 { "good" } else { "bad" };
        put!(self.out, r#"<button type="button" class="badge "#, tone, r#"" aria-expanded=""#, is_open, "\" ");
        put!(self.out, "title=\"", covered, " of ", total, " ", noun, "\">", label, covered, "/", total, "</button>");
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
        put!(self.out, r#"<tr class="nested conditions""#, visibility, r#"><td colspan="3"></td><td><div>"#);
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

    fn write_instantiations(&mut self, function: &FunctionModel, source: &SourceText) {
        if function.instances.len() < 2 {
            return;
        }
        let instances = function.instances.iter().map(|&index| self.report.coverage.instance(index));
        let (called, unused): (Vec<Instance<'_>>, Vec<_>) = instances.partition(|instance| instance.calls() > 0);
        let name = functions::short_name(self.file, function, self.options);
        put!(self.out, OPEN_NESTED, r#"<details class="instantiations"><summary>"#);
        put!(self.out, function.instances.len(), " instantiations of ", Escaped::new(&name));
        functions::write_uncalled_instantiations(self.out, function);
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

/// `None` if the line holds no code. `conditions` counts its branches and MC/DC pairs.
fn line_status(line: ListedLine<'_>, fragments: &[Fragment<'_>], conditions: Ratio) -> Option<LineStatus> {
    Some(match line.count? {
        0 => LineStatus::Missed,
        _ if conditions.missed() > 0 || fragments.iter().any(Fragment::is_missed) => LineStatus::Partial,
        _ => LineStatus::Covered,
    })
}
