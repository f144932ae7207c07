//! The pages of the HTML report, as a folder or as one page.

use std::io::Write;
use std::path::Path;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::source::SourceWriter;
use super::{figures, index};
use crate::coverage::path;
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
const SCRIPT: &str = include_str!("script.js");
const STYLE_FILE: &str = "style.css";
const SCRIPT_FILE: &str = "script.js";

const FILTER_BOX: &str = r#"<input id="filter" type="search" placeholder="Filter files  /" aria-label="Filter files">"#;
const SOURCE_CONTROLS: &str = concat!(
    r#"<span id="position" class="muted" aria-live="polite"></span>"#,
    r#"<button id="previous" type="button" title="Previous code that never ran">Previous <kbd>p</kbd></button>"#,
    r#"<button id="next" type="button" title="Next code that never ran">Next uncovered <kbd>n</kbd></button>"#,
    r#"<button id="branches" type="button" title="Open or close all branches and decisions">Branches <kbd>b</kbd></button>"#,
);

impl Report<'_> {
    /// Writes `index.html` in `folder`, and `coverage/PATH.html` for each source.
    pub fn write_html_folder(&self, options: &DisplayOptions, folder: &Path) -> Result<()> {
        PagePath::at_top(STYLE_FILE).write(folder, [page::STYLE, &own_style(options)].concat().as_bytes())?;
        PagePath::at_top(SCRIPT_FILE).write(folder, [page::SCRIPT, SCRIPT].concat().as_bytes())?;
        let shown = self.distinct_shown_files();
        let pages = PagePath::of_sources(shown.iter().map(|shown| shown.file.path()), "html");
        let tree = self.folder_tree();
        let write = |(number, page): (usize, &PagePath)| {
            page.write(folder, &self.source_page(&shown[number], number, page, tree.path.len(), options)?)
        };
        pages.par_iter().enumerate().with_max_len(1).map(write).find_first(Result::is_err).unwrap_or(Ok(()))?;

        // The index comes last, so that it never links to a page that is not there.
        let links = shown.iter().zip(&pages).map(|(shown, page)| (shown.file.id, page.url())).collect();
        let assets = Assets::Linked { style: STYLE_FILE, script: SCRIPT_FILE };
        let shell = Shell { title: title(options).as_bytes(), assets };
        let mut out = Vec::new();
        shell.open(&mut out)?;
        put!(out, r#"<header class="top"><h1>"#, Escaped::new(title(options)));
        open_main(&mut out, FILTER_BOX);
        index::write(&mut out, self, &tree, &links, options);
        close_main(&mut out, options);
        shell.close(&mut out)?;
        PagePath::at_top("index.html").write(folder, &out)
    }

    /// Writes the same as one page that needs no other file.
    pub fn write_html(&self, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        let shown = self.distinct_shown_files();
        let tree = self.folder_tree();
        let style = own_style(options);
        let links: HashMap<_, _> =
            shown.iter().enumerate().map(|(page, it)| (it.file.id, format!("#F{page}"))).collect();
        let shell =
            Shell { title: title(options).as_bytes(), assets: Assets::Inline { style: &style, script: SCRIPT } };
        let mut text = Vec::new();
        shell.open(&mut text)?;
        put!(text, r#"<header class="top"><h1>"#, Escaped::new(title(options)));
        open_main(&mut text, SOURCE_CONTROLS);
        index::write(&mut text, self, &tree, &links, options);
        out.write_all(&text)?;
        write_in_order(out, shown.len(), |page, out| {
            let file = shown[page].file;
            put!(out, "<h2 id=\"F", page, "\">", Escaped::new(&file.path()[tree.path.len()..]), "</h2>\n");
            SourceWriter::new(self, options, page, file.id, format!("F{page}L"), out).write_file(&shown[page]);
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
        let (folders, file_name) = name.split_at(path::common_folder_length([name].into_iter()));
        put!(out, r#"<header class="top"><h1><a id="up" href=""#, &top, "index.html\">", Escaped::new(title(options)));
        put!(out, r#"</a><span class="muted"> / "#, Escaped::new(folders), "</span>", Escaped::new(file_name));
        open_main(&mut out, SOURCE_CONTROLS);
        figures::write_cards(&mut out, &shown.file.summary(), self.added_lines_of(shown.file.id), options);
        SourceWriter::new(self, options, number, shown.file.id, "L".into(), &mut out).write_file(shown);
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

/// Ends the heading and the bar that it is in.
fn open_main(out: &mut Vec<u8>, controls: &str) {
    put!(out, "</h1>", controls, page::THEME_BUTTON, "</header>\n<main>\n");
}

fn close_main(out: &mut Vec<u8>, options: &DisplayOptions) {
    put!(out, "</main>\n<footer>");
    if let Some(time) = options.created {
        put!(out, "Profile of ", minute(time), " UTC · ");
    }
    put!(out, concat!("profweld ", env!("CARGO_PKG_VERSION"), "</footer>\n"));
}
