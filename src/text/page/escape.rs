//! Any bytes as the text of an HTML element, or of an attribute in quotes.

use std::fmt::{self, Write};

use bstr::ByteSlice;

use crate::text::Piece;

/// Bytes that print as HTML text. Bad UTF-8 becomes U+FFFD, and a control character becomes a visible sign.
#[derive(Clone, Copy)]
pub(crate) struct Escaped<'a>(&'a [u8]);

impl<'a> Escaped<'a> {
    pub fn new(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(text.as_ref())
    }
}

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match entity(letter) {
            Some(entity) => f.write_str(entity),
            None => f.write_char(visible(letter)),
        })
    }
}

impl Piece for Escaped<'_> {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        push_escaped(out, self.0);
    }
}

/// Appends what [`Escaped`] prints, without the cost of formatting.
fn push_escaped(out: &mut Vec<u8>, text: &[u8]) {
    for letter in text.chars() {
        match entity(letter) {
            Some(entity) => out.extend_from_slice(entity.as_bytes()),
            None if matches!(letter, ' '..='~') => out.push(letter as u8),
            None => out.extend_from_slice(visible(letter).encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
}

fn entity(letter: char) -> Option<&'static str> {
    match letter {
        '&' => Some("&amp;"),
        '<' => Some("&lt;"),
        '>' => Some("&gt;"),
        '"' => Some("&quot;"),
        '\'' => Some("&#39;"),
        _ => None,
    }
}

/// Replaces a control character, which HTML forbids unless it is white space, by its Unicode control picture.
fn visible(letter: char) -> char {
    const FIRST_PICTURE: u32 = 0x2400;
    match letter {
        '\t' | '\n' | '\x0c' => letter,
        '\0'..='\x1f' => char::from_u32(FIRST_PICTURE + u32::from(letter)).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f' => '\u{2421}',
        _ => letter,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_control_characters_and_bad_bytes_stay_text() {
        let text = b"<a b=\"c\" d='e'>&\x00\x1b\t\xff\xc3\xa9";
        let mut pushed = Vec::new();
        push_escaped(&mut pushed, text);
        let expected = "&lt;a b=&quot;c&quot; d=&#39;e&#39;&gt;&amp;\u{2400}\u{241b}\t\u{fffd}é";
        assert_eq!(Escaped::new(text).to_string(), expected);
        assert_eq!(pushed, expected.as_bytes());
    }
}
