//! The pages of the HTML report, as a folder or as one page.

use std::io::Write;
use std::path::Path;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::figures;
use super::index::{self, FileLink};
use super::source::SourceWriter;
use crate::coverage::instance::PathId;
use crate::coverage::report::figures::minute;
use crate::coverage::report::listing::ShownFile;
use crate::coverage::report::options::DisplayOptions;
use crate::coverage::report::pages::PagePath;
use crate::coverage::report::scope::Report;
use crate::diagnostic::Result;
use crate::system::write_in_order;
use crate::text::page::{self, Assets, Escaped, Shell};
use crate::text::put;

const STYLE: &str = include_str!("style.css");
const LLVM_STYLE: &str = include_str!("llvm.css");
const SCRIPT: &str = concat!(include_str!("common.js"), include_str!("index.js"), include_str!("source.js"));
const STYLE_FILE: &str = "style.css";
const SCRIPT_FILE: &str = "script.js";
/// The scripts of Chromium and OSS-Fuzz delete `index.html`, so the sources lead up to this copy of it.
const INDEX_COPY_FILE: &str = "files.html";
/// What comes before a line's number in its id, on a page of one source.
const LINE_ANCHOR: &str = "L";

const FILTER_BOX: &str = concat!(
    r#"<input id="filter" type="search" autocomplete="off" placeholder="File or function  /" "#,
    r#"aria-label="Filter by file or function">"#,
);
const SOURCE_CONTROLS: &str = concat!(
    r#"<nav><span id="position" class="muted" aria-live="polite"></span>"#,
    r#"<button id="previous" type="button" title="Previous code that never ran" hidden>Previous <kbd>p</kbd></button>"#,
    r#"<button id="next" type="button" title="Next code that never ran" hidden>Next uncovered <kbd>n</kbd></button>"#,
    r#"<button id="branches" type="button" title="Open or close all branches" hidden>Branches <kbd>b</kbd></button>"#,
    "</nav>",
);

impl Report<'_> {
    /// Writes `index.html` in `folder`, and `coverage/PATH.html` for each source.
    pub fn write_html_folder(&self, options: &DisplayOptions, folder: &Path) -> Result<()> {
        PagePath::at_top(STYLE_FILE)
            .write(folder, [page::STYLE, &own_style(options), LLVM_STYLE].concat().as_bytes())?;
        PagePath::at_top(SCRIPT_FILE).write(folder, [page::SCRIPT, SCRIPT].concat().as_bytes())?;
        let shown = self.distinct_shown_files();
        let pages = PagePath::of_sources(shown.iter().map(|shown| shown.file.path()), "html");
        let tree = self.folder_tree();
        let write = |(number, page): (usize, &PagePath)| {
            page.write(folder, &self.source_page(&shown[number], number, page, tree.path.len(), options)?)
        };
        pages.par_iter().enumerate().with_max_len(1).map(write).find_first(Result::is_err).unwrap_or(Ok(()))?;

        // The index comes last, so that it never links to a page that is not there.
        let links = links_to(&shown, |number| (pages[number].url(), LINE_ANCHOR.into()), options);
        let assets = Assets::Linked { style: STYLE_FILE, script: SCRIPT_FILE };
        let shell = Shell { title: title(options).as_bytes(), assets };
        let mut out = Vec::new();
        shell.open(&mut out)?;
        put!(out, r#"<header class="top"><h1>"#, Escaped::new(title(options)));
        open_main(&mut out, &[FILTER_BOX]);
        index::write(&mut out, self, &tree, &links, options);
        close_main(&mut out, options);
        shell.close(&mut out)?;
        PagePath::at_top(INDEX_COPY_FILE).write(folder, &out)?;
        PagePath::at_top("index.html").write(folder, &out)
    }

    /// Writes the same as one page that needs no other file.
    pub fn write_html(&self, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        let shown = self.distinct_shown_files();
        let tree = self.folder_tree();
        let style = own_style(options);
        let anchor_prefix = |page| format!("F{page}{LINE_ANCHOR}");
        let links = links_to(&shown, |page| (format!("#F{page}"), anchor_prefix(page)), options);
        let shell =
            Shell { title: title(options).as_bytes(), assets: Assets::Inline { style: &style, script: SCRIPT } };
        let mut text = Vec::new();
        shell.open(&mut text)?;
        put!(text, r#"<header class="top"><h1>"#, Escaped::new(title(options)));
        open_main(&mut text, &[FILTER_BOX, SOURCE_CONTROLS]);
        index::write(&mut text, self, &tree, &links, options);
        out.write_all(&text)?;
        write_in_order(out, shown.len(), |page, out| {
            let file = shown[page].file;
            put!(out, r#"<section class="file" id="F"#, page, r#""><h2 class="path">"#);
            write_path(out, "", page, &file.path()[tree.path.len()..], options);
            put!(out, "</h2>\n");
            SourceWriter::new(self, options, page, file, anchor_prefix(page), out).write_file(&shown[page].scopes);
            put!(out, "</section>\n");
        })?;
        text.clear();
        close_main(&mut text, options);
        shell.close(&mut text)?;
        Ok(out.write_all(&text)?)
    }

    fn distinct_shown_files(&self) -> Vec<ShownFile<'_>> {
        let mut shown = self.shown_files();
        shown.sort_by_key(|shown| shown.file.path());
        shown.dedup_by_key(|shown| shown.file.id);
        shown
    }

    /// `root_length` is that of the folder that all the files share.
    fn source_page(
        &self,
        shown: &ShownFile<'_>,
        number: usize,
        page: &PagePath,
        root_length: usize,
        options: &DisplayOptions,
    ) -> Result<Vec<u8>> {
        let top = page.url_of_top();
        let name = &shown.file.path()[root_length..];
        let style = format!("{top}{STYLE_FILE}");
        let script = format!("{top}{SCRIPT_FILE}");
        let shell = Shell { title: name, assets: Assets::Linked { style: &style, script: &script } };
        let mut out = Vec::new();
        shell.open(&mut out)?;
        put!(out, r#"<header class="top"><h1 class="path">"#);
        write_path(&mut out, &format!("{top}{INDEX_COPY_FILE}"), number, name, options);
        open_main(&mut out, &[SOURCE_CONTROLS]);
        put!(out, r#"<section class="file">"#);
        figures::write_cards(&mut out, &shown.file.summary(), self.added_lines_of(shown.file.id), options);
        SourceWriter::new(self, options, number, shown.file, LINE_ANCHOR.into(), &mut out).write_file(&shown.scopes);
        put!(out, "</section>\n");
        close_main(&mut out, options);
        shell.close(&mut out)?;
        Ok(out)
    }
}

fn title(options: &DisplayOptions) -> &str {
    options.title.as_deref().unwrap_or("Coverage")
}

fn own_style(options: &DisplayOptions) -> String {
    format!("{STYLE}table.source {{ tab-size: {}; }}\n", options.tab_size)
}

/// `address` gives the URL of a file by its index, and what comes before a line's number in its id.
fn links_to(
    shown: &[ShownFile<'_>],
    address: impl Fn(usize) -> (String, String) + Sync,
    options: &DisplayOptions,
) -> HashMap<PathId, FileLink> {
    let link = |(page, shown): (usize, &ShownFile<'_>)| {
        let (url, anchor_prefix) = address(page);
        (shown.file.id, FileLink::new(shown.file, page, url, &anchor_prefix, options))
    };
    let links: Vec<_> = shown.par_iter().enumerate().map(link).collect();
    links.into_iter().collect()
}

/// Writes a link up to a file's row in the index, and then the file's path.
fn write_path(out: &mut Vec<u8>, index_url: &str, page: usize, path: &[u8], options: &DisplayOptions) {
    put!(out, r#"<a class="up" title="Up to the index (u)" href=""#, index_url, "#", index::row_id(page), "\">");
    put!(out, Escaped::new(title(options)), "</a>");
    let file_name = index::write_folders(out, path);
    put!(out, "<b>", Escaped::new(file_name), "</b>");
}

/// Ends the heading and the bar that it is in.
fn open_main(out: &mut Vec<u8>, controls: &[&str]) {
    put!(out, "</h1>", controls.concat(), page::THEME_BUTTON, "</header>\n<main>\n");
}

fn close_main(out: &mut Vec<u8>, options: &DisplayOptions) {
    put!(out, "</main>\n<footer>");
    if let Some(time) = options.created {
        put!(out, "Profile of ", minute(time), " UTC · ");
    }
    put!(out, concat!("profweld ", env!("CARGO_PKG_VERSION"), "</footer>\n"));
}
