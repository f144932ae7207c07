//! The totals of a report, and its files as a tree. The script folds, sorts and filters it.

use hashbrown::HashMap;

use super::{figures, functions};
use crate::coverage::files::SourceFile;
use crate::coverage::instance::PathId;
use crate::coverage::path;
use crate::coverage::report::figures::{ShareChange, shown_measures};
use crate::coverage::report::folders::{TreeContent, TreeEntry};
use crate::coverage::report::options::DisplayOptions;
use crate::coverage::report::scope::Report;
use crate::coverage::summary::{Measure, Ratio};
use crate::text::page::Escaped;
use crate::text::put;

const VIEW_CHOICES: &str = concat!(
    r#"<div class="views"><button id="folders" type="button" aria-pressed="true">Folders</button>"#,
    r#"<button id="files" type="button" aria-pressed="false">Files</button>"#,
    r#"<span id="matches" class="muted" role="status"></span></div>"#,
);

/// How the index leads to a file and its functions.
pub(super) struct FileLink {
    /// The file's index in the output.
    page: usize,
    url: String,
    /// A line for each function: the id of its first line, a space, and its name.
    functions: Vec<u8>,
}

impl FileLink {
    /// `anchor_prefix` comes before a line's number in its id.
    pub fn new(file: SourceFile<'_>, page: usize, url: String, anchor_prefix: &str, options: &DisplayOptions) -> Self {
        let mut functions = Vec::new();
        for function in &file.model().functions {
            let name = functions::short_name(file, function, options).replace('\n', " ");
            put!(functions, anchor_prefix, function.start.line, " ", name, "\n");
        }
        Self { page, url, functions }
    }
}

/// The id of a file's row, by the file's index in the output.
pub(super) fn row_id(page: usize) -> String {
    format!("R{page}")
}

/// Writes the folders of a path, and returns its file name. Where room is short, the style sheet cuts their start.
pub(super) fn write_folders<'p>(out: &mut Vec<u8>, path: &'p [u8]) -> &'p [u8] {
    let (folders, file_name) = path.split_at(path::common_folder_length([path].into_iter()));
    put!(out, r#"<span class="folders"><bdi dir="ltr">"#, Escaped::new(folders), "</bdi></span>");
    file_name
}

struct TreeWriter<'r> {
    out: &'r mut Vec<u8>,
    report: &'r Report<'r>,
    links: &'r HashMap<PathId, FileLink>,
    measures: Vec<Measure>,
    options: &'r DisplayOptions,
}

/// Lists the files that have one of the `links`.
pub(super) fn write(
    out: &mut Vec<u8>,
    report: &Report<'_>,
    tree: &TreeEntry<'_>,
    links: &HashMap<PathId, FileLink>,
    options: &DisplayOptions,
) {
    let measures = shown_measures(&tree.summary, options);
    figures::write_cards(out, &tree.summary, report.change.map(|change| change.added_lines(report.coverage)), options);
    put!(out, r#"<div class="panel index"><div class="toolbar">"#, VIEW_CHOICES);
    write_folders(out, tree.path);
    put!(out, r#"</div><table id="index" class="data"><thead><tr>"#);
    figures::write_heading(out, "name", "text", "Name");
    figures::write_headings(out, &measures);
    if report.baseline.is_some() {
        figures::write_heading(out, "number", "ascending", "Line change");
    }
    figures::write_heading(out, "number", "descending", "Missed lines");
    put!(out, "</tr></thead><tbody>\n");
    TreeWriter { out, report, links, measures, options }.write_content(tree, 0);
    put!(out, r#"</tbody></table><button id="all" type="button" hidden>Show all files</button></div>"#, "\n");
}

impl TreeWriter<'_> {
    fn write_content(&mut self, folder: &TreeEntry<'_>, depth: usize) {
        let TreeContent::Folder(entries) = &folder.content else { return };
        for entry in entries {
            if self.report.has_function_filter() && entry.summary.functions.total == 0 {
                continue;
            }
            match entry.content {
                TreeContent::File(id) => {
                    let Some(link) = self.links.get(&id) else { continue };
                    put!(self.out, "<tr id=\"", row_id(link.page), "\"");
                    put!(self.out, " data-functions=\"", Escaped::new(&link.functions), "\"");
                    self.open_name(depth);
                    self.write_file_name(entry.name, id, link);
                }
                TreeContent::Folder(_) => {
                    put!(self.out, "<tr");
                    self.open_name(depth);
                    put!(self.out, r#"<button type="button" aria-expanded="true">"#);
                    put!(self.out, Escaped::new(entry.name), "</button>");
                }
            }
            put!(self.out, "</div></td>");
            self.write_figures(entry);
            put!(self.out, "</tr>\n");
            self.write_content(entry, depth + 1);
        }
    }

    /// Ends the tag of a row, and starts its first cell.
    fn open_name(&mut self, depth: usize) {
        put!(self.out, r#" data-depth=""#, depth, r#""><td class="name"><div>"#, "<i></i>".repeat(depth));
    }

    fn write_file_name(&mut self, name: &[u8], id: PathId, link: &FileLink) {
        let file_name = write_folders(self.out, name);
        put!(self.out, "<a href=\"", Escaped::new(&link.url), "\">", Escaped::new(file_name), "</a>");
        if let Some(Ratio { covered, total: total @ 1.. }) = self.report.added_lines_of(id) {
            put!(self.out, r#"<span class="badge "#, if covered == total { "good" } else { "bad" }, "\">");
            put!(self.out, covered, " of ", total, " added lines ran</span>");
        }
    }

    fn write_figures(&mut self, entry: &TreeEntry<'_>) {
        figures::write_cells(self.out, &entry.summary, &self.measures, self.options);
        if self.report.baseline.is_some() {
            let change = ShareChange { before: entry.before, now: entry.summary.lines };
            put!(self.out, r#"<td class="number">"#, change, "</td>");
        }
        put!(self.out, r#"<td class="number">"#, entry.summary.lines.missed(), "</td>");
    }
}
