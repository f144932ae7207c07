//! Names from inputs as text that is safe to show: they may hold any bytes, and be of any length.

use std::borrow::Cow;
use std::fmt::{self, Write};

use bstr::ByteSlice;

/// The longest text that an error or a warning stores in full. Linux limits a path to this length.
const MOST_BYTES: usize = 4096;
/// How much of a function's name a message shows.
const NAME_BYTES: usize = 1024;

/// Text that prints with its control characters escaped, so that it cannot steer a terminal or forge a line.
#[derive(Clone, Copy)]
pub(crate) struct Printable<'a> {
    text: &'a [u8],
    most_bytes: usize,
}

impl<'a> Printable<'a> {
    /// All of `text`.
    pub fn new(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { text: text.as_ref(), most_bytes: usize::MAX }
    }

    /// A name in a message, which loses its middle if it is very long.
    pub fn name(name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { text: name.as_ref(), most_bytes: NAME_BYTES }
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { text, most_bytes } = *self;
        if text.len() > most_bytes {
            let front = &text[..most_bytes / 2];
            let back = &text[text.len() - most_bytes / 2..];
            return write!(f, "{}[{} more bytes]{}", Self::new(front), text.len() - most_bytes, Self::new(back));
        }
        let turns_direction = |letter| matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let text = if cfg!(windows) { without_verbatim_prefixes(text) } else { Cow::Borrowed(text) };
        text.chars().try_for_each(|letter| {
            if letter.is_control() || turns_direction(letter) {
                letter.escape_default().fmt(f)
            } else {
                f.write_char(letter)
            }
        })
    }
}

/// Windows puts `\\?\` in front of the paths that it resolves, which is not how people know them.
fn without_verbatim_prefixes(text: &[u8]) -> Cow<'_, [u8]> {
    if text.contains_str(r"\\?\") { text.replace(r"\\?\UNC\", r"\\").replace(r"\\?\", "").into() } else { text.into() }
}

/// A number with its noun in the singular or the plural, as in `1 input` and `2 inputs`.
pub(crate) fn counted<N: fmt::Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", if number == N::from(1) { "" } else { "s" })
}

/// Cuts the middle out of a very long `text`, because a merge may keep a message for each of a million inputs.
pub(crate) fn shortened(text: String) -> String {
    if text.len() <= MOST_BYTES { text } else { Printable::name(&text).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_long_names_cut() {
        assert_eq!(Printable::name("a\x1b[2J\n\u{202e}é\\").to_string(), r"a\u{1b}[2J\n\u{202e}é\");
        let long = shortened(format!("start{}end", "x".repeat(1 << 20)));
        assert!(long.len() < 1100 && long.starts_with("start") && long.ends_with("end"), "{long}");
    }
}
