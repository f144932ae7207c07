//! What the HTML pages share: their look, their outer markup, and the escaping that keeps names and source as text.
//!
//! A page needs no network. `style.css` documents the colours and classes that pages may use.

mod escape;

use std::io::{self, Write};

pub(crate) use escape::Escaped;

/// The colours, in light and dark, and the common elements.
pub(crate) const STYLE: &str = include_str!("style.css");
/// The switch between light and dark.
pub(crate) const SCRIPT: &str = include_str!("script.js");

/// The button that switches between light and dark. It belongs at the end of a page's `<header class="top">`.
pub(crate) const THEME_BUTTON: &str =
    r#"<button class="theme" type="button" title="Light or dark" aria-label="Switch between light and dark"></button>"#;

/// Where a page's style and script are.
#[derive(Clone, Copy)]
pub(crate) enum Assets<'a> {
    /// In the page: the shared ones, followed by these. The browser is told to load nothing else.
    Inline { style: &'a str, script: &'a str },
    /// In files at these relative addresses, which hold the shared ones too.
    Linked { style: &'a str, script: &'a str },
}

/// The markup around a page's content.
#[derive(Clone, Copy)]
pub(crate) struct Shell<'a> {
    pub title: &'a [u8],
    pub assets: Assets<'a>,
}

impl Shell<'_> {
    /// Writes everything up to and including `<body>`.
    pub fn open(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        out.write_all(b"<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n")?;
        writeln!(out, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#)?;
        writeln!(out, "<title>{}</title>", Escaped::new(self.title))?;
        // Without an icon of its own, a browser asks the page's server for one.
        writeln!(out, r#"<link rel="icon" href="data:,">"#)?;
        match self.assets {
            Assets::Inline { style, .. } => {
                let policy = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
                writeln!(out, r#"<meta http-equiv="Content-Security-Policy" content="{policy}">"#)?;
                writeln!(out, "<style>\n{STYLE}{style}</style>")?;
            }
            Assets::Linked { style, .. } => writeln!(out, r#"<link rel="stylesheet" href="{}">"#, Escaped::new(style))?,
        }
        out.write_all(b"</head>\n<body>\n")
    }

    /// Writes the script, which runs once the content above it exists, and ends the page.
    pub fn close(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        match self.assets {
            Assets::Inline { script, .. } => writeln!(out, "<script>\n{SCRIPT}{script}</script>")?,
            Assets::Linked { script, .. } => writeln!(out, r#"<script src="{}"></script>"#, Escaped::new(script))?,
        }
        out.write_all(b"</body>\n</html>\n")
    }
}
