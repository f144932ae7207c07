//! Numbers and columns as llvm-profdata prints them, without `core::fmt` where there are millions.

use std::fmt;

use crate::codec::text::push_decimal;
use crate::sample::{Position, push_position};

/// A piece of a line.
pub(super) trait Piece {
    fn push_to(self, out: &mut Vec<u8>);
}

/// Appends each [`Piece`] to a `&mut Vec<u8>`.
macro_rules! put {
    ($out:expr, $($piece:expr),+ $(,)?) => {{
        $($crate::inspect::text::Piece::push_to($piece, $out);)+
    }};
}
pub(super) use put;

impl Piece for &[u8] {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }
}

impl Piece for &str {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }
}

impl Piece for u64 {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        // Most counts are 0.
        if self < 10 { out.push(b'0' + self as u8) } else { push_decimal(out, self) }
    }
}

impl Piece for usize {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        (self as u64).push_to(out);
    }
}

impl Piece for Position {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        push_position(out, self);
    }
}

impl Piece for fmt::Arguments<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        // A vector takes any write.
        _ = std::io::Write::write_fmt(out, self);
    }
}

/// A hash as `0x` and sixteen digits.
pub(super) struct Hex(pub u64);

impl Piece for Hex {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        // Arithmetic, unlike a table, becomes vector instructions.
        let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
        put!(out, "0x", self.0.to_be_bytes().map(|byte| [digit(byte >> 4), digit(byte & 15)]).as_flattened());
    }
}

/// A percentage and the number of its decimals.
pub(super) struct Percent(pub f64, pub usize);

impl Piece for Percent {
    fn push_to(self, out: &mut Vec<u8>) {
        match self {
            // What C prints for 0/0 on x86.
            Self(value, _) if value.is_nan() => put!(out, "-nan%"),
            Self(value, decimals) => put!(out, format_args!("{value:.decimals$}%")),
        }
    }
}

/// Spaces up to a column of the current line, and at least one.
pub(super) struct Column(pub usize);

impl Piece for Column {
    fn push_to(self, out: &mut Vec<u8>) {
        let width = out.len() - memchr::memrchr(b'\n', out).map_or(0, |newline| newline + 1);
        Spaces(self.0.saturating_sub(width).max(1)).push_to(out);
    }
}

pub(super) struct Spaces(pub usize);

impl Piece for Spaces {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        out.resize(out.len() + self.0, b' ');
    }
}

/// A JSON string. Bytes that are not UTF-8 become U+FFFD.
pub(super) struct Quoted<'a>(pub &'a [u8]);

impl Piece for Quoted<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        // A vector takes any write.
        _ = serde_json::to_writer(out, &String::from_utf8_lossy(self.0));
    }
}

/// `part` of `whole`, or 0 if there is no whole.
pub(super) fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_that_is_passed_still_gets_a_space() {
        let mut out = Vec::new();
        put!(&mut out, "x\nab", Column(4), Percent(0.125, 2), Column(6), Hex(0xab), Column(0), Percent(f64::NAN, 3));
        assert_eq!(out, b"x\nab  0.12% 0x00000000000000ab -nan%");
    }
}
