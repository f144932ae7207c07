//! The totals of a report, and its files as a tree that can be sorted, folded and filtered.

use hashbrown::HashMap;

use super::figures;
use crate::coverage::instance::PathId;
use crate::coverage::report::figures::{ShareChange, shown_measures};
use crate::coverage::report::folders::{TreeContent, TreeEntry};
use crate::coverage::report::options::DisplayOptions;
use crate::coverage::report::scope::Report;
use crate::coverage::summary::{Measure, Ratio};
use crate::text::page::Escaped;
use crate::text::put;

struct TreeWriter<'r> {
    out: &'r mut Vec<u8>,
    report: &'r Report<'r>,
    links: &'r HashMap<PathId, String>,
    measures: Vec<Measure>,
    options: &'r DisplayOptions,
}

/// Lists the files that have one of the `links`.
pub(super) fn write(
    out: &mut Vec<u8>,
    report: &Report<'_>,
    tree: &TreeEntry<'_>,
    links: &HashMap<PathId, String>,
    options: &DisplayOptions,
) {
    let measures = shown_measures(&tree.summary, options);
    figures::write_cards(out, &tree.summary, report.change.map(|change| change.added_lines(report.coverage)), options);
    put!(out, r#"<div class="panel"><table class="data tree"><thead><tr><th data-sort="text">"#);
    put!(out, Escaped::new(if tree.path.is_empty() { &b"File"[..] } else { tree.path }), "</th>");
    figures::write_headings(out, &measures);
    if report.baseline.is_some() {
        put!(out, r#"<th class="number" data-sort="ascending">Line change</th>"#);
    }
    put!(out, r#"<th class="number" data-sort="descending">Missed lines</th></tr></thead><tbody>"#, "\n");
    TreeWriter { out, report, links, measures, options }.write_content(tree, 0);
    put!(out, "</tbody></table></div>\n");
}

impl TreeWriter<'_> {
    fn write_content(&mut self, folder: &TreeEntry<'_>, depth: usize) {
        let TreeContent::Folder(entries) = &folder.content else { return };
        for entry in entries {
            let link = match entry.content {
                TreeContent::File(id) if !self.links.contains_key(&id) => continue,
                TreeContent::File(id) => self.links.get(&id),
                TreeContent::Folder(_) => None,
            };
            if self.report.has_function_filter() && entry.summary.functions.total == 0 {
                continue;
            }
            let name = Escaped::new(entry.name);
            put!(self.out, r#"<tr data-depth=""#, depth, r#""><td class="name">"#, "<i></i>".repeat(depth));
            match link {
                Some(link) => put!(self.out, "<a href=\"", Escaped::new(link), "\">", name, "</a>"),
                None => put!(self.out, r#"<button type="button" aria-expanded="true">"#, name, "</button>"),
            }
            if let TreeContent::File(id) = entry.content
                && let Some(Ratio { covered, total: total @ 1.. }) = self.report.added_lines_of(id)
            {
                put!(self.out, r#" <span class="badge "#, if covered == total { "good" } else { "bad" }, "\">");
                put!(self.out, covered, " of ", total, " added lines ran</span>");
            }
            put!(self.out, "</td>");
            figures::write_cells(self.out, &entry.summary, &self.measures, self.options);
            if self.report.baseline.is_some() {
                put!(
                    self.out,
                    r#"<td class="number">"#,
                    ShareChange { before: entry.before, now: entry.summary.lines },
                    "</td>"
                );
            }
            put!(self.out, r#"<td class="number">"#, entry.summary.lines.missed(), "</td></tr>\n");
            self.write_content(entry, depth + 1);
        }
    }
}
