//! The totals of a report, and its files as a tree that can be sorted, folded and filtered.

use hashbrown::HashMap;

use super::figures::{self, ShownMeasure};
use crate::coverage::instance::PathId;
use crate::coverage::report::folders::{TreeContent, TreeEntry};
use crate::coverage::report::options::DisplayOptions;
use crate::coverage::report::scope::Report;
use crate::text::page::Escaped;
use crate::text::put;

struct TreeWriter<'r> {
    out: &'r mut Vec<u8>,
    report: &'r Report<'r>,
    links: &'r HashMap<PathId, String>,
    measures: Vec<ShownMeasure>,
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
    let measures = figures::measures(&tree.summary, options);
    figures::write_cards(out, &tree.summary, options);
    put!(out, r#"<div class="panel"><table class="data tree"><thead><tr><th data-sort="text">"#);
    put!(out, Escaped::new(if tree.path.is_empty() { &b"File"[..] } else { tree.path }), "</th>");
    figures::write_headings(out, &measures);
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
                Some(link) => put!(self.out, "<a href=\"", Escaped::new(link), "\">", name, "</a></td>"),
                None => put!(self.out, r#"<button type="button" aria-expanded="true">"#, name, "</button></td>"),
            }
            figures::write_cells(self.out, &entry.summary, &self.measures, self.options);
            put!(self.out, r#"<td class="number">"#, entry.summary.lines.missed(), "</td></tr>\n");
            self.write_content(entry, depth + 1);
        }
    }
}
