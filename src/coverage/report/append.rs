//! Building output in memory. Paths, names and source are bytes, so it is not a `String`.

use std::fmt;
use std::io::Write;

use crate::text;
use crate::text::page;

/// The colours of `llvm-cov`, as the parameters of their escape codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Color {
    Red = 31,
    Green = 32,
    Yellow = 33,
    Magenta = 35,
    Cyan = 36,
    OnRed = 41,
    OnCyan = 46,
}

pub(super) trait Append {
    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self;
    fn number(&mut self, number: impl Into<u64>) -> &mut Self;
    fn repeated(&mut self, byte: u8, times: usize) -> &mut Self;
    fn format(&mut self, arguments: fmt::Arguments<'_>) -> &mut Self;
    /// Appends `text` so that HTML shows it as it is.
    fn escaped(&mut self, text: impl AsRef<[u8]>) -> &mut Self;
    /// Appends what `content` appends, in a terminal's `color` if there is one.
    fn colored(&mut self, color: Option<Color>, content: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;
    /// Appends what `item` appends for each of `items`, with `separator` between them.
    fn list<T>(&mut self, items: impl Iterator<Item = T>, separator: &str, item: impl FnMut(&mut Self, T))
    -> &mut Self;
}

impl Append for Vec<u8> {
    #[inline]
    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        text::push_decimal(self, number.into());
        self
    }

    fn repeated(&mut self, byte: u8, times: usize) -> &mut Self {
        self.resize(self.len() + times, byte);
        self
    }

    fn format(&mut self, arguments: fmt::Arguments<'_>) -> &mut Self {
        // Writing to memory cannot fail.
        _ = self.write_fmt(arguments);
        self
    }

    fn escaped(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        page::push_escaped(self, text.as_ref());
        self
    }

    fn colored(&mut self, color: Option<Color>, content: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        match color {
            Some(color) => content(self.text("\x1b[0;").number(color as u8).text("m")).text("\x1b[0m"),
            None => content(self),
        }
    }

    #[inline]
    fn list<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        separator: &str,
        mut item: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        let mut is_first = true;
        items.for_each(|next| {
            if !std::mem::take(&mut is_first) {
                self.text(separator);
            }
            item(self, next);
        });
        self
    }
}

/// A count in at most three digits, which are cut and not rounded: `999`, `1.99k`, `221k`.
pub(super) fn short_count(count: u64) -> String {
    let digits = count.to_string();
    let Some(unit) = ((digits.len() - 1) / 3).checked_sub(1).map(|power| ['k', 'M', 'G', 'T', 'P', 'E'][power]) else {
        return digits;
    };
    match digits.len() % 3 {
        0 => format!("{}{unit}", &digits[..3]),
        whole => format!("{}.{}{unit}", &digits[..whole], &digits[whole..3]),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_are_cut_to_three_digits() {
        let counts = [0, 999, 1000, 1999, 45_678, 221_999, u64::MAX].map(super::short_count);
        assert_eq!(counts, ["0", "999", "1.00k", "1.99k", "45.6k", "221k", "18.4E"]);
    }
}
