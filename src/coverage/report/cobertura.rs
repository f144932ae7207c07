//! Cobertura XML, valid against `coverage-04.dtd`, which GitLab, Jenkins and Azure Pipelines read.
//!
//! A folder is a package and a file is a class. Every rate is that of the lines listed under it, as readers expect.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::SystemTime;

use bstr::ByteSlice;
use hashbrown::HashSet;
use rayon::prelude::*;

use super::append::Append;
use super::branch_sites::{self, BranchSite};
use super::{ExportOptions, Report};
use crate::coverage::file::{Group, SourceFile};
use crate::coverage::lines::{self, LineCount};
use crate::coverage::path;
use crate::coverage::summary::{Summary, Tally};
use crate::diagnostic::Result;
use crate::system::write_in_order;

const PROLOGUE: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE coverage SYSTEM "http://cobertura.sourceforge.net/xml/coverage-04.dtd">
"#;

/// A file, with all that its rates need.
struct Class<'a> {
    file: SourceFile<'a>,
    /// Relative to the source root if it lies there, and with forward slashes.
    path: Vec<u8>,
    rates: Summary,
}

struct Line {
    count: LineCount,
    branches: Tally,
}

impl Report<'_> {
    /// Writes Cobertura XML.
    pub fn write_cobertura(&self, options: &ExportOptions, out: &mut dyn Write) -> Result<()> {
        let root = self.cobertura_root(options);
        let mut files = self.files.clone();
        files.sort_by_key(|file| file.path());
        files.dedup_by_key(|file| file.id);
        let class = |file: SourceFile<'_>| {
            let tidy = local_path(file, options);
            (tidy.strip_prefix(&root[..]).unwrap_or(&tidy).replace("\\", "/"), rates(&lines_of(file, options)))
        };
        let classes: Vec<_> = files.par_iter().map(|&file| (file, class(file))).collect();
        let mut packages = BTreeMap::<_, Vec<_>>::new();
        for (file, (path, rates)) in classes {
            let folder = path.rsplit_once_str("/").map_or(&b"."[..], |(folder, _)| folder).to_vec();
            packages.entry(folder).or_default().push(Class { file, path, rates });
        }

        let mut text = Vec::new();
        open_document(&mut text, packages.values().flatten().map(|class| class.rates).sum(), &root, options);
        out.write_all(&text)?;
        let packages: Vec<_> = packages.into_iter().collect();
        let all: Vec<_> =
            packages.iter().flat_map(|package| (0..package.1.len()).map(move |at| (package, at))).collect();
        write_in_order(out, all.len(), |index, out| {
            let ((folder, classes), place) = all[index];
            if place == 0 {
                attribute(out.text("<package"), "name", folder.trim_start_with(|it| it == '/').replace("/", "."));
                rate_attributes(out, classes.iter().map(|class| class.rates).sum()).text(">\n<classes>\n");
            }
            write_class(out, &classes[place], options);
            out.text(if place + 1 == classes.len() { "</classes>\n</package>\n" } else { "" });
        })?;
        Ok(out.write_all(b"</packages>\n</coverage>\n")?)
    }

    /// With a separator at its end, unless it is empty.
    fn cobertura_root(&self, options: &ExportOptions) -> Vec<u8> {
        let paths: Vec<_> = self.files.iter().map(|&file| local_path(file, options)).collect();
        let asked = options.source_root.as_ref().map(|root| path::tidied(root.join("").as_os_str().as_encoded_bytes()));
        let holds_a_file = |root: &Vec<u8>| paths.iter().any(|path| path.starts_with(root) || !path::is_absolute(path));
        asked.filter(holds_a_file).unwrap_or_else(|| {
            let length = path::common_folder_length(paths.iter().map(Vec::as_slice));
            paths.first().map_or(Vec::new(), |first| first[..length].to_vec())
        })
    }
}

/// Readers look the paths up in the checkout.
fn local_path(file: SourceFile<'_>, options: &ExportOptions) -> Vec<u8> {
    path::tidied(&options.moved_sources.locate(file.path()))
}

fn open_document(out: &mut Vec<u8>, totals: Summary, root: &[u8], options: &ExportOptions) {
    rate_attributes(out.text(PROLOGUE).text("<coverage"), totals);
    for (name, Tally { covered, total }) in [("lines", totals.lines), ("branches", totals.branches)] {
        out.format(format_args!(r#" {name}-covered="{covered}" {name}-valid="{total}""#));
    }
    let age = options.created.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default();
    out.format(format_args!(r#" version="profweld {}" timestamp="{}">"#, env!("CARGO_PKG_VERSION"), age.as_secs()));
    let root = path::without_dots(root);
    out.text("\n<sources>\n<source>").text(xml_text(if root.is_empty() { b"." } else { &root }));
    out.text("</source>\n</sources>\n<packages>\n");
}

fn write_class(out: &mut Vec<u8>, class: &Class<'_>, options: &ExportOptions) {
    attribute(out.text("<class"), "name", class.path.trim_start_with(|it| it == '/').replace("/", "."));
    attribute(out, "filename", &class.path);
    rate_attributes(out, class.rates).text(">\n<methods>\n");
    let lines = lines_of(class.file, options);
    if !options.summary_only && !options.skip_functions {
        let mut names = HashSet::new();
        for group in class.file.groups(|_| true) {
            write_method(out, &group, &lines, options, &mut names);
        }
    }
    out.text("</methods>\n");
    write_lines(out, if options.summary_only { &[] } else { &lines }).text("</class>\n");
}

/// Jenkins refuses two methods with one name and signature, so a repeated name gets its place as its signature.
fn write_method(
    out: &mut Vec<u8>,
    group: &Group<'_>,
    file_lines: &[Line],
    options: &ExportOptions,
    names: &mut HashSet<String>,
) {
    let function = group.members[0];
    let start = group.start;
    let name = options.names.in_html(function.name()).to_str_lossy().into_owned();
    attribute(out.text("<method"), "name", &name);
    let signature = if names.insert(name) { String::new() } else { format!("({}:{})", start.line, start.column) };
    attribute(out, "signature", signature);
    let first_from = |number| file_lines.partition_point(|line| line.count.line < number);
    let lines = &file_lines[first_from(start.line)..first_from(start.line.max(function.last_line() + 1))];
    write_lines(rate_attributes(out, rates(lines)).text(">\n"), lines).text("</method>\n");
}

fn write_lines<'o>(out: &'o mut Vec<u8>, lines: &[Line]) -> &'o mut Vec<u8> {
    out.text("<lines>\n");
    for &Line { count: LineCount { line, count }, branches: Tally { covered, total } } in lines {
        // Readers take the count for a signed number.
        out.text(r#"<line number=""#).number(line).text(r#"" hits=""#).number(count.min(i64::MAX as u64));
        match (100 * covered).checked_div(total) {
            None => out.text(r#"" branch="false"/>"#),
            Some(percent) => {
                out.format(format_args!(r#"" branch="true" condition-coverage="{percent}% ({covered}/{total})"/>"#))
            }
        };
        out.text("\n");
    }
    out.text("</lines>\n")
}

fn lines_of(file: SourceFile<'_>, options: &ExportOptions) -> Vec<Line> {
    let sites = branch_sites::of(file.own_functions().filter(|_| !options.skip_branches));
    let tally = |site: &BranchSite<'_>| site.branch.tally();
    let line =
        |count: LineCount| Line { count, branches: branch_sites::on_line(&sites, count.line).iter().map(tally).sum() };
    lines::counts(&file.segments()).map(line).collect()
}

fn rates(lines: &[Line]) -> Summary {
    let branches = lines.iter().map(|line| line.branches).sum();
    Summary { lines: Tally::count(lines.iter().map(|line| line.count.count > 0)), branches, ..Summary::default() }
}

/// Where there is nothing to cover, Cobertura's rate is 1.
fn rate_attributes(out: &mut Vec<u8>, rates: Summary) -> &mut Vec<u8> {
    let [lines, branches] =
        [rates.lines, rates.branches].map(|it| if it.total == 0 { 1.0 } else { it.percent() / 100.0 });
    out.format(format_args!(r#" line-rate="{lines:.4}" branch-rate="{branches:.4}" complexity="0""#))
}

fn attribute(out: &mut Vec<u8>, name: &str, value: impl AsRef<[u8]>) {
    out.text(" ").text(name).text("=\"").text(xml_text(value.as_ref())).text("\"");
}

/// HTML's escapes are XML's too, but XML allows a few characters fewer.
fn xml_text(text: &[u8]) -> String {
    let escaped = crate::text::page::Escaped::new(text).to_string();
    escaped.replace(['\x0c', '\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
