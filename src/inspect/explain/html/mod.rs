//! `html`: a profile as pictures, in one page that needs no network.
//!
//! The page carries the hottest functions and stacks as JSON, and its scripts draw them.

mod data;
mod scopes;
mod stacks;

use std::io::{self, Write};
use std::path::Path;

use self::data::PageData;
use super::Breakdown;
use super::diff::Comparison;
use crate::diagnostic::Result;
use crate::text::page::{Assets, Escaped, Shell, THEME_BUTTON};

const STYLE: &str = include_str!("page.css");
const BODY: &str = include_str!("page.html");
/// Each script uses only those before it, and the last one draws the page.
const SCRIPT: &str = concat!(
    include_str!("d3-hierarchy.min.js"),
    include_str!("model.js"),
    include_str!("state.js"),
    include_str!("details.js"),
    include_str!("summary.js"),
    include_str!("charts.js"),
    include_str!("zoom.js"),
    include_str!("treemap.js"),
    include_str!("flame.js"),
    include_str!("table.js"),
    "showAddress();\n",
);

const SEARCH_BOX: &str = r#"<input id="search" type="search" autocomplete="off" placeholder="Search functions" aria-label="Search functions">"#;

/// Writes the page of `profile`. A comparison must have it as its test profile.
pub(crate) fn write_page(profile: &Breakdown, comparison: Option<&Comparison<'_>>, out: &mut dyn Write) -> Result<()> {
    let data = serde_json::to_string(&PageData::new(profile, comparison)).map_err(io::Error::from)?;
    let title = Path::new(&profile.file).file_name().map_or(profile.file.as_bytes(), |name| name.as_encoded_bytes());
    let shell = Shell { title, assets: Assets::Inline { style: STYLE, script: SCRIPT } };
    shell.open(out)?;
    writeln!(out, r#"<header class="top"><h1>{}</h1>{SEARCH_BOX}{THEME_BUTTON}</header>"#, Escaped::new(title))?;
    writeln!(out, r#"{BODY}<div id="data" hidden>{}</div>"#, Escaped::new(&data))?;
    Ok(shell.close(out)?)
}
