//! The names that text cannot hold, because they would read back as something else.

use bstr::ByteSlice;

use crate::sample::read::next_pair;

/// Where a name stands in text. Each place has its own separators.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TextPlace {
    Header,
    /// In the header of a context-sensitive profile.
    Frame,
    Inlinee,
    /// An inlinee of a context-sensitive profile, which stands in brackets.
    BracketedInlinee,
    /// A call target or a vtable.
    Pair,
}

impl TextPlace {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Header => "a function",
            Self::Frame => "a frame of a context",
            Self::Inlinee | Self::BracketedInlinee => "an inlinee",
            Self::Pair => "a call target or vtable",
        }
    }

    /// Whether `name` reads back from here.
    pub fn holds(self, name: &[u8]) -> bool {
        let Some(first) = name.first().filter(|_| memchr::memchr3(b'\n', b'\r', 0, name).is_none()) else {
            return false;
        };
        match self {
            Self::Header => !first.is_ascii_whitespace() && !b"#[".contains(first),
            Self::Frame => !name.contains(&b':') && !name.contains_str(" @ "),
            Self::Inlinee => !first.is_ascii_digit() && !name.starts_with(b"vtables "),
            Self::BracketedInlinee => true,
            Self::Pair if !name.contains(&b':') => !first.is_ascii_whitespace(),
            Self::Pair => next_pair(&mut &[name, b":0"].concat()[..]).is_some_and(|(read, _)| read == name),
        }
    }
}

/// Whether a file that starts with this name is taken for text, and not for a byte-order mark or another format.
pub(super) fn can_start_file(name: &[u8]) -> bool {
    let is_plain = |letter: char| !letter.is_control() && !['\u{feff}', char::REPLACEMENT_CHARACTER].contains(&letter);
    name.chars().take(4).all(is_plain) && !["adcg*704", "--- ", "---\t"].iter().any(|magic| name.starts_with_str(magic))
}
