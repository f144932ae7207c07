//! Function names as reports print them: readable, and shortened to fit.

use std::borrow::Cow;

use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::diagnostic::Printable;
use crate::inspect::NameOutline;
use crate::profile::without_codegen_unit;
use crate::text::demangle;

/// Both spellings of a function's name, for JSON.
#[derive(Serialize)]
pub(super) struct JsonName<'a> {
    name: Cow<'a, str>,
    mangled_name: Cow<'a, str>,
}

impl<'a> JsonName<'a> {
    pub fn new(stored: &'a [u8]) -> Self {
        Self { name: demangle(stored), mangled_name: String::from_utf8_lossy(stored) }
    }
}

/// A function's name, demangled and safe to print.
pub(super) fn readable(name: &[u8]) -> String {
    Printable::new(&*demangle(without_codegen_unit(name))).to_string()
}

/// A readable name within `width` columns. The function's own name is the last part to go.
pub(super) fn shorten(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.to_owned();
    }
    let outline = NameOutline::of(name);
    let fitting = outline.shorter_forms().find(|form| form.width() <= width);
    fitting.unwrap_or_else(|| without_middle(&outline.own, width))
}

fn without_middle(text: &str, width: usize) -> String {
    let front = bytes_within(text.chars(), width / 3);
    let back = bytes_within(text.chars().rev(), (width - width / 3).saturating_sub(1));
    format!("{}…{}", &text[..front], &text[text.len() - back..])
}

/// The length in bytes of as many of `letters` as fit into `columns`.
fn bytes_within(letters: impl Iterator<Item = char>, columns: usize) -> usize {
    let mut used = 0;
    let mut bytes = 0;
    for letter in letters {
        used += letter.width().unwrap_or(0);
        if used > columns {
            break;
        }
        bytes += letter.len_utf8();
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_loses_its_least_telling_parts_first() {
        let name = "/ci/grid.cpp;bool geo::Grid<std::pair<int, int>>::operator<(geo::Cell const&) const";
        for (width, shortened) in [
            (90, name),
            (60, "grid.cpp;geo::Grid::operator<(geo::Cell const&)"),
            (35, "grid.cpp;geo::Grid::operator<(…)"),
            (20, "geo::Grid::operator<"),
            (18, "…::Grid::operator<"),
            (9, "operator<"),
            (7, "op…tor<"),
        ] {
            assert_eq!(shorten(name, width), shortened);
        }
        assert_eq!(shorten("一二三四五六七八九十", 12), "一二…八九十");
    }

    #[test]
    fn a_codegen_unit_is_no_part_of_a_name() {
        assert_eq!(readable(b"app.5f3a-cgu.0;_ZN3app5parse17h0123456789abcdefE"), "app::parse");
    }
}
