//! Cobertura XML, valid against `coverage-04.dtd`, which GitLab, Jenkins and Azure Pipelines read.
//!
//! A folder is a package and a file is a class. Every rate is that of the lines listed under it, as readers expect.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Add;
use std::time::SystemTime;

use bstr::ByteSlice;
use hashbrown::HashSet;
use rayon::prelude::*;

use super::figures::XmlText;
use super::options::ExportOptions;
use super::scope::{Report, path_in_checkout};
use crate::coverage::files::SourceFile;
use crate::coverage::lines::{LineCount, LineCounts};
use crate::coverage::model::FunctionModel;
use crate::coverage::summary::Ratio;
use crate::diagnostic::Result;
use crate::system::write_in_order;
use crate::text::{Piece, put};

const PROLOGUE: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE coverage SYSTEM "http://cobertura.sourceforge.net/xml/coverage-04.dtd">
"#;

/// Jenkins reads a count as a signed number of 32 bits, and takes a larger one for 0.
const MOST_HITS: u64 = i32::MAX as u64;

struct CoberturaClass<'a> {
    file: SourceFile<'a>,
    /// Relative to the source root if it lies there, and with forward slashes.
    path: Vec<u8>,
    rates: Rates,
}

struct CoberturaLine {
    count: LineCount,
    branches: Ratio,
}

/// The attributes that every element has.
#[derive(Clone, Copy, Default)]
struct Rates {
    lines: Ratio,
    branches: Ratio,
}

impl Rates {
    fn of(lines: &[CoberturaLine]) -> Self {
        Self {
            lines: Ratio::count(lines.iter().map(|line| line.count.count > 0)),
            branches: lines.iter().map(|line| line.branches).sum(),
        }
    }

    fn of_classes<'a>(classes: impl IntoIterator<Item = &'a CoberturaClass<'a>>) -> Self {
        classes.into_iter().map(|class| class.rates).fold(Self::default(), Add::add)
    }
}

impl Add for Rates {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { lines: self.lines + other.lines, branches: self.branches + other.branches }
    }
}

impl Piece for Rates {
    fn push_to(self, out: &mut Vec<u8>) {
        // Where there is nothing to cover, Cobertura's rate is 1.
        let [lines, branches] =
            [self.lines, self.branches].map(|it| if it.total == 0 { 1.0 } else { it.shown_percent() / 100.0 });
        put!(out, format_args!(r#" line-rate="{lines:.4}" branch-rate="{branches:.4}" complexity="0""#));
    }
}

impl<'a> Report<'a> {
    /// Writes Cobertura XML.
    pub fn write_cobertura(&self, options: &ExportOptions, out: &mut dyn Write) -> Result<()> {
        let root = self.checkout(options);
        let class = |file: SourceFile<'a>| {
            let rates = Rates::of(&listed_lines(file, &file.model().lines, options));
            CoberturaClass { file, path: path_in_checkout(file, &root), rates }
        };
        let mut packages = BTreeMap::<_, Vec<_>>::new();
        for class in self.sorted_files().into_par_iter().map(class).collect::<Vec<_>>() {
            let folder = class.path.rsplit_once_str("/").map_or(&b"."[..], |(folder, _)| folder).to_vec();
            packages.entry(folder).or_default().push(class);
        }

        out.write_all(&document_start(Rates::of_classes(packages.values().flatten()), &root.absolute, options))?;
        let all: Vec<_> =
            packages.iter().flat_map(|package| (0..package.1.len()).map(move |at| (package, at))).collect();
        write_in_order(out, all.len(), |index, out| {
            let ((folder, classes), at) = all[index];
            if at == 0 {
                put!(
                    out,
                    "<package name=\"",
                    XmlText(&dotted(folder)),
                    "\"",
                    Rates::of_classes(classes),
                    ">\n<classes>\n"
                );
            }
            write_class(out, &classes[at], options);
            if at + 1 == classes.len() {
                put!(out, "</classes>\n</package>\n");
            }
        })?;
        Ok(out.write_all(b"</packages>\n</coverage>\n")?)
    }
}

fn dotted(path: &[u8]) -> Vec<u8> {
    path.trim_start_with(|letter| letter == '/').replace("/", ".")
}

fn document_start(totals: Rates, root: &[u8], options: &ExportOptions) -> Vec<u8> {
    let mut out = Vec::new();
    put!(out, PROLOGUE, "<coverage", totals);
    for (name, Ratio { covered, total }) in [("lines", totals.lines), ("branches", totals.branches)] {
        put!(out, " ", name, "-covered=\"", covered, "\" ", name, "-valid=\"", total, "\"");
    }
    let age = options.created.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default();
    put!(out, " version=\"profweld ", env!("CARGO_PKG_VERSION"), "\" timestamp=\"", age.as_secs(), "\">\n");
    put!(out, "<sources>\n<source>", XmlText(root), "</source>\n</sources>\n<packages>\n");
    out
}

fn write_class(
    out: &mut Vec<u8>,
    &CoberturaClass { file, ref path, rates }: &CoberturaClass<'_>,
    options: &ExportOptions,
) {
    put!(out, "<class name=\"", XmlText(&dotted(path)), "\" filename=\"", XmlText(path), "\"", rates, ">\n<methods>\n");
    if !options.summary_only && !options.skip_functions {
        let mut names = HashSet::new();
        for function in &file.model().functions {
            write_method(out, file, function, options, &mut names);
        }
    }
    put!(out, "</methods>\n");
    let lines = if options.summary_only { Vec::new() } else { listed_lines(file, &file.model().lines, options) };
    write_lines(out, &lines);
    put!(out, "</class>\n");
}

/// Writes a function. Jenkins refuses two methods with one name and signature, so a repeated name gets its line and
/// column as its signature.
fn write_method(
    out: &mut Vec<u8>,
    file: SourceFile<'_>,
    function: &FunctionModel,
    options: &ExportOptions,
    names: &mut HashSet<String>,
) {
    let name = options.names.in_html(&function.name).to_str_lossy().into_owned();
    put!(out, "<method name=\"", XmlText(name.as_bytes()), "\" signature=\"");
    if !names.insert(name) {
        put!(out, "(", function.start.line, ":", function.start.column, ")");
    }
    let lines = listed_lines(file, &function.lines, options);
    put!(out, "\"", Rates::of(&lines), ">\n");
    write_lines(out, &lines);
    put!(out, "</method>\n");
}

fn write_lines(out: &mut Vec<u8>, lines: &[CoberturaLine]) {
    put!(out, "<lines>\n");
    for &CoberturaLine { count: LineCount { line, count }, branches: Ratio { covered, total } } in lines {
        put!(out, "<line number=\"", line, "\" hits=\"", count.min(MOST_HITS), "\" branch=\"", total > 0, "\"");
        if let Some(percent) = (100 * covered).checked_div(total) {
            put!(out, " condition-coverage=\"", percent, "% (", covered, "/", total, ")\"");
        }
        put!(out, "/>\n");
    }
    put!(out, "</lines>\n");
}

/// The `lines` of a file or of one of its functions, with the file's counts and branches. Readers take a line from either,
/// so the two must not differ.
fn listed_lines(file: SourceFile<'_>, lines: &LineCounts, options: &ExportOptions) -> Vec<CoberturaLine> {
    let model = file.model();
    let listed = |LineCount { line, .. }| {
        let branches = if options.skip_branches { Ratio::default() } else { model.branches_on(line) };
        Some(CoberturaLine { count: LineCount { line, count: model.lines.count_of(line)? }, branches })
    };
    lines.each().filter_map(listed).collect()
}
