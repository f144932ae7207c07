//! Building output in memory.
//!
//! Names, paths and source code are bytes, so output is a `Vec<u8>` and not a `String`. A report may hold hundreds of
//! millions of numbers, and [`put!`] appends them several times faster than `write!` does.

use std::borrow::Cow;
use std::fmt;
use std::io::Write;

use super::numbers::push_decimal;

/// Something that can be appended to a buffer of text.
pub(crate) trait Piece {
    fn push_to(self, out: &mut Vec<u8>);
}

/// The method behind [`put!`]. As a method, it takes both a buffer and a reference to one.
pub(crate) trait Append {
    fn put(&mut self, piece: impl Piece);
}

impl Append for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, piece: impl Piece) {
        piece.push_to(self);
    }
}

/// Appends each [`Piece`] to a buffer, as in `put!(out, "Hash: ", Hex(hash), "\n")`.
macro_rules! put {
    ($out:expr, $($piece:expr),+ $(,)?) => {{
        #[allow(unused_imports, reason = "the caller may have imported it too")]
        use $crate::text::Append as _;
        $($out.put($piece);)+
    }};
}
pub(crate) use put;

/// Calls `push` for each of `items`, and appends `separator` between them.
#[inline]
pub(crate) fn put_separated<T>(
    out: &mut Vec<u8>,
    items: impl IntoIterator<Item = T>,
    separator: &str,
    mut push: impl FnMut(&mut Vec<u8>, T),
) {
    let mut is_first = true;
    // Nested and chained iterators run much faster through `for_each` than through a `for` loop.
    items.into_iter().for_each(|item| {
        if !is_first {
            out.put(separator);
        }
        is_first = false;
        push(out, item);
    });
}

macro_rules! pieces_of_bytes {
    ($($bytes:ty),+) => {$(
        impl Piece for $bytes {
            #[inline(always)]
            fn push_to(self, out: &mut Vec<u8>) {
                out.extend_from_slice(AsRef::<[u8]>::as_ref(&self));
            }
        }
    )+};
}
pieces_of_bytes!(&[u8], &Vec<u8>, Cow<'_, [u8]>, &str, &String, String);

macro_rules! pieces_of_numbers {
    ($($number:ty),+) => {$(
        impl Piece for $number {
            #[inline(always)]
            fn push_to(self, out: &mut Vec<u8>) {
                push_decimal(out, self as u64);
            }
        }
    )+};
}
pieces_of_numbers!(u32, u64, usize);

impl Piece for u128 {
    fn push_to(self, out: &mut Vec<u8>) {
        out.put(itoa::Buffer::new().format(self));
    }
}

impl Piece for bool {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        out.put(if self { "true" } else { "false" });
    }
}

impl Piece for fmt::Arguments<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        // Writing to a `Vec` cannot fail.
        _ = out.write_fmt(self);
    }
}

/// Two pieces as one, for wrappers such as [`Colored`].
impl<First: Piece, Second: Piece> Piece for (First, Second) {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        out.put(self.0);
        out.put(self.1);
    }
}

/// A hash as `0x` and sixteen digits.
pub(crate) struct Hex(pub u64);

impl Piece for Hex {
    #[inline(always)]
    fn push_to(self, out: &mut Vec<u8>) {
        let mut text = *b"0x0000000000000000";
        text[2..10].copy_from_slice(&hex_digits(self.0 >> 32));
        text[10..].copy_from_slice(&hex_digits(self.0 & 0xffff_ffff));
        out.put(&text[..]);
    }
}

/// Spells a 32-bit number without a branch: each nibble moves to a byte of its own, and becomes a digit or a letter.
#[inline(always)]
fn hex_digits(number: u64) -> [u8; 8] {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let pairs = (number | number << 16) & 0x0000_ffff_0000_ffff;
    let bytes = (pairs | pairs << 8) & 0x00ff_00ff_00ff_00ff;
    let nibbles = (bytes | bytes << 4) & (0xf * ONES);
    let letters = (nibbles + 6 * ONES) >> 4 & ONES;
    (nibbles + u64::from(b'0') * ONES + letters * u64::from(b'a' - b'0' - 10)).to_be_bytes()
}

/// This number of spaces.
pub(crate) struct Spaces(pub usize);

impl Piece for Spaces {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        out.resize(out.len() + self.0, b' ');
    }
}

/// Spaces up to a column of the current line, and at least one, as LLVM's `formatted_raw_ostream` pads.
pub(crate) struct PadTo(pub usize);

impl Piece for PadTo {
    fn push_to(self, out: &mut Vec<u8>) {
        let line_start = memchr::memrchr(b'\n', out).map_or(0, |newline| newline + 1);
        let column = out.len() - line_start;
        out.put(Spaces(self.0.saturating_sub(column).max(1)));
    }
}

/// The colours of a terminal, as the parameters of their escape codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Color {
    Red = 31,
    Green = 32,
    Yellow = 33,
    Magenta = 35,
    Cyan = 36,
    OnRed = 41,
    OnCyan = 46,
}

/// A piece in a colour, if there is one. The escape codes are those of LLVM's `raw_ostream`, byte for byte.
pub(crate) struct Colored<P>(pub Option<Color>, pub P);

impl<P: Piece> Piece for Colored<P> {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        let Self(color, content) = self;
        match color {
            Some(color) => put!(out, "\x1b[0;", color as u32, "m", content, "\x1b[0m"),
            None => out.put(content),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_the_standard_library_prints_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        let of_any_length = (0..2000).map(|_| random.u64(..) >> random.u32(..64));
        for number in (0..1100).chain(edges).chain(of_any_length).chain([u64::MAX]) {
            let mut out = Vec::new();
            put!(out, number, ", ", Hex(number));
            assert_eq!(out, format!("{number}, {number:#018x}").as_bytes());
        }
    }

    #[test]
    fn a_column_that_is_passed_still_gets_a_space() {
        let mut out = Vec::new();
        put!(out, "x\nab", PadTo(4), "cde", PadTo(6), "f");
        assert_eq!(out, b"x\nab  cde f");
    }

    #[test]
    fn a_separator_stands_only_between_items() {
        let mut out = Vec::new();
        put_separated(&mut out, [None, Some(Color::Red)], ", ", |out, color| put!(out, Colored(color, ("a", 1u32))));
        assert_eq!(out, b"a1, \x1b[0;31ma1\x1b[0m");
    }
}
