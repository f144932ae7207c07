//! Function names as reports print them.

use std::borrow::Cow;

use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::diagnostic::Printable;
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
    Printable::name(&*demangle(name)).to_string()
}

/// `name` within `width` columns. It loses its template arguments, then its parameters, its Rust trait and its middle.
pub(super) fn fit(name: &str, width: usize) -> String {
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
}
