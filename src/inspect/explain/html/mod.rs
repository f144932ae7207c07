//! `html`: a profile as pictures, in one page that needs no network.
//!
//! The page carries the hottest functions and stacks as JSON, and its scripts draw them.

mod data;

use std::io::{self, Write};
use std::path::Path;

use self::data::PageData;
use super::Breakdown;
use super::diff::Comparison;
use crate::diagnostic::Result;
use crate::text::page::{Assets, Escaped, Shell, THEME_BUTTON};

const STYLE: &str = include_str!("page.css");
const BODY: &str = include_str!("page.html");
const SCRIPT: &str = concat!(
    include_str!("d3-hierarchy.min.js"),
    include_str!("model.js"),
    include_str!("charts.js"),
    include_str!("tiles.js"),
    include_str!("table.js"),
);

/// Writes the page of `profile`. A comparison must have it as its test profile.
pub(crate) fn write_page(
    profile: &Breakdown,
    comparison: Option<&'_ Comparison<'_>>,
    out: &mut dyn Write,
) -> Result<()> {
    let data = serde_json::to_string(&PageData::new(profile, comparison)).map_err(io::Error::from)?;
    let title = Path::new(&profile.file).file_name().map_or(profile.file.as_bytes(), |name| name.as_encoded_bytes());
    let shell = Shell { title, assets: Assets::Inline { style: STYLE, script: SCRIPT } };
    shell.open(out)?;
    writeln!(out, r#"<header class="top"><h1>{}</h1>"#, Escaped::new(title))?;
    writeln!(out, r#"<input id="search" type="search" placeholder="Search functions" aria-label="Search functions">"#)?;
    writeln!(out, "{THEME_BUTTON}</header>\n{BODY}")?;
    writeln!(out, r#"<div id="data" hidden>{}</div>"#, Escaped::new(&data))?;
    Ok(shell.close(out)?)
}
