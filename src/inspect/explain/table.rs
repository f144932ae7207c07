//! Tables for people: figures in aligned columns, and last a name that fits the terminal.

use std::fmt::{self, Display};
use std::io::Write;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Layout;
use crate::diagnostic::{Printable, Result};
use crate::text::demangle;

/// A name keeps this many columns even if its line then wraps.
const LEAST_NAME_WIDTH: usize = 24;

/// Rows of cells. The first row holds the headings.
pub(super) struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self(vec![headings.iter().map(|&heading| heading.to_owned()).collect()])
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.push(cells.into_iter().collect());
    }

    /// Prints a blank line and the table, unless it has no rows.
    pub fn print(&self, layout: Layout, out: &mut dyn Write) -> Result<()> {
        let [headings, _, ..] = &self.0[..] else { return Ok(()) };
        let width_of = |column: usize| self.0.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let widths: Vec<_> = (0..headings.len() - 1).map(width_of).collect();
        let used: usize = widths.iter().map(|width| width + 2).sum();
        let name_width = layout.width.map_or(usize::MAX, |width| width.saturating_sub(used).max(LEAST_NAME_WIDTH));
        writeln!(out)?;
        for row in &self.0 {
            row.iter().zip(&widths).try_for_each(|(cell, width)| write!(out, "{cell:>width$}  "))?;
            writeln!(out, "{}", fit(&row[widths.len()], name_width))?;
        }
        Ok(())
    }
}

/// A function's name, demangled and safe to print.
pub(super) fn readable(name: &[u8]) -> String {
    Printable::name(&*demangle(name)).to_string()
}

/// A share as a percentage. One that is neither nothing nor everything never prints as if it were.
pub(super) fn percent(share: f64) -> String {
    match format!("{:.2}%", share * 100.0) {
        text if text == "0.00%" && share > 0.0 => "<0.01%".to_owned(),
        text if text == "100.00%" && share < 1.0 => ">99.99%".to_owned(),
        text => text,
    }
}

/// A number with its thousands set apart.
pub(super) fn grouped(number: impl Into<u128>) -> String {
    let digits = number.into().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A number of things, as in `1 function` or `1,200 functions`.
pub(super) struct Counted<'a>(pub u128, pub &'a str);

impl Display for Counted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", grouped(self.0), self.1, if self.0 == 1 { "" } else { "s" })
    }
}

/// `name` within `width` columns. It loses its template arguments, then its parameters, its Rust trait and its middle.
fn fit(name: &str, width: usize) -> String {
    let mut name = name.to_owned();
    for brackets in [['<', '>'], ['(', ')']] {
        if name.width() > width {
            name = collapse(&name, brackets);
        }
    }
    if name.width() > width
        && let Some((of_type, rest)) = name.split_once(" as ")
        && let Some((_, method)) = rest.rsplit_once(">::")
    {
        name = format!("{of_type} as …>::{method}");
    }
    if name.width() <= width {
        return name;
    }
    let take = |letters: &mut dyn Iterator<Item = char>, columns: usize| {
        let mut used = 0;
        let fits = |letter: &char| {
            used += letter.width().unwrap_or(0);
            used <= columns
        };
        letters.take_while(fits).map(char::len_utf8).sum::<usize>()
    };
    let front = take(&mut name.chars(), width / 3);
    let back = take(&mut name.chars().rev(), width - width / 3 - 1);
    format!("{}…{}", &name[..front], &name[name.len() - back..])
}

/// Puts `…` for what stands in brackets directly after a name, which leaves `<T as Trait>::f` and `operator<` alone.
fn collapse(name: &str, [open, close]: [char; 2]) -> String {
    let mut short = String::new();
    let mut depth = 0;
    let mut previous = ' ';
    for letter in name.chars() {
        let follows_name = (previous.is_alphanumeric() || "_>".contains(previous)) && !short.ends_with("operator");
        if depth == 0 {
            short.push(letter);
            depth = usize::from(letter == open && follows_name);
        } else if letter == open {
            depth += 1;
        } else if letter == close && previous != '-' {
            depth -= 1;
            if depth == 0 {
                short.extend((previous != open).then_some('…').into_iter().chain([close]));
            }
        }
        previous = letter;
    }
    if depth == 0 { short } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_loses_its_least_telling_parts_first() {
        let name = "geo::Grid<std::pair<int, int>>::operator<(geo::Cell const&)";
        assert_eq!(fit(name, 80), name);
        assert_eq!(fit(name, 50), "geo::Grid<…>::operator<(geo::Cell const&)");
        assert_eq!(fit("<a::B as c::D>::run(int, int, int)", 25), "<a::B as c::D>::run(…)");
        assert_eq!(fit("<a::B as core::cmp::Eq<T>>::eq", 20), "<a::B as …>::eq");
        assert_eq!(fit("一二三四五六七八九十", 12), "一二…八九十");
    }

    #[test]
    fn figures_do_not_round_to_nothing_or_everything() {
        assert_eq!(
            [0.0, 1e-9, 0.391, 1.0 - 1e-9, 1.0].map(percent),
            ["0.00%", "<0.01%", "39.10%", ">99.99%", "100.00%"]
        );
        assert_eq!([0u64, 999, 1_234_567].map(grouped), ["0", "999", "1,234,567"]);
    }
}
