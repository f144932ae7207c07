//! The grammar of one line of text.

use bstr::ByteSlice;

use crate::diagnostic::Result;
use crate::sample::entry::{MAX_LINE_OFFSET, Position};
use crate::sample::node::{ContextFrame, FunctionTotals};
use crate::sample::read::contents::{ChunkDictionary, RecordSubject};
use crate::text::{decimal, leading_decimal};

/// An indented line, without its indentation.
pub(super) enum BodyLine<'a> {
    /// A count, and what is left for [`next_pair`].
    Samples(Position, u64, &'a [u8]),
    Inlinee(Position, &'a [u8], u64),
    Vtables(Position, &'a [u8]),
    Checksum(u64),
    Attributes(u32),
    Flat,
}

/// `name:total:head`
pub(super) fn parse_header(line: &[u8]) -> Option<(&[u8], FunctionTotals)> {
    let (rest, head) = split_count(line)?;
    let (name, total) = split_count(rest)?;
    Some((name, FunctionTotals { total, head }))
}

/// Splits at the last colon, since names hold colons too.
fn split_count(text: &[u8]) -> Option<(&[u8], u64)> {
    let colon = text.iter().rposition(|&byte| byte == b':')?;
    Some((&text[..colon], decimal(&text[colon + 1..])?))
}

/// `caller:1 @ caller:2.3 @ leaf`. As in LLVM, a bad number is 0 and a negative offset wraps.
pub(in crate::sample) fn parse_context(
    text: &[u8],
    dictionary: &mut ChunkDictionary<'_>,
) -> Result<Option<RecordSubject>> {
    fn number<T: std::str::FromStr + Default>(digits: &[u8]) -> T {
        digits.to_str().ok().and_then(|digits| digits.parse().ok()).unwrap_or_default()
    }
    let text = text.strip_suffix(b" @ ").unwrap_or(text);
    let frames = text.split_str(" @ ").filter(|_| !text.is_empty()).map(|frame| {
        let (name, position) = split_at_byte(frame, b':').unwrap_or((frame, b""));
        let (offset, discriminator) = split_at_byte(position, b'.').unwrap_or((position, b""));
        let position = Position::new(number::<i32>(offset).cast_unsigned(), number(discriminator));
        Ok(ContextFrame::new(dictionary.names.push_text(name)?, position))
    });
    let frames = frames.collect::<Result<Vec<_>>>()?;
    dictionary.push_context(&frames)
}

/// For fields so short that a plain loop beats a vector search.
#[inline]
fn split_at_byte(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    text.iter().position(|&byte| byte == separator).map(|at| (&text[..at], &text[at + 1..]))
}

#[inline]
fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
    split_at_byte(text, b' ').unwrap_or((text, b""))
}

#[inline]
pub(super) fn parse(line: &[u8]) -> Option<BodyLine<'_>> {
    if let [b'!', metadata @ ..] = line {
        let value = |key: &[u8]| decimal(metadata.strip_prefix(key)?.trim_ascii());
        return (value(b"CFGChecksum:").map(BodyLine::Checksum))
            .or_else(|| value(b"Attributes:")?.try_into().ok().map(BodyLine::Attributes))
            .or_else(|| (metadata == b"Flat").then_some(BodyLine::Flat));
    }
    let (position, rest) = split_at_byte(line, b':')?;
    let number = |digits| u32::try_from(decimal(digits)?).ok();
    let position = match split_at_byte(position, b'.') {
        Some((offset, discriminator)) => Position::new(number(offset)?, number(discriminator)?),
        None => Position::new(number(position).filter(|&offset| offset <= MAX_LINE_OFFSET)?, 0),
    };
    // Only a space or a tab is skipped. LLVM skips any byte here, and so reads `1:22` as a count of 2.
    parse_after_position(position, rest.strip_prefix(b" ").or(rest.strip_prefix(b"\t")).unwrap_or(rest))
}

/// The indentation and the position of a line that starts as tools write them, and the text after its `: `.
///
/// It takes several bytes at a step and needs no end of line, since most lines are so short that finding their end
/// would take longer than reading them.
#[inline(always)]
pub(super) fn parse_usual_start(text: &[u8]) -> Option<(usize, Position, &[u8])> {
    let spaces = u128::from_le_bytes([b' '; 16]);
    let depth = (u128::from_le_bytes(*text.first_chunk()?) ^ spaces).trailing_zeros() as usize / 8;
    let (offset, length) = leading_decimal(&text[depth..]).filter(|_| depth != 0)?;
    let mut rest = &text[depth + length..];
    let mut discriminator = 0;
    if let [b'.', digits @ ..] = rest {
        let length;
        (discriminator, length) = leading_decimal(digits)?;
        rest = &digits[length..];
    }
    let offset = u32::try_from(offset).ok().filter(|&offset| offset <= MAX_LINE_OFFSET)?;
    Some((depth, Position::new(offset, discriminator.try_into().ok()?), rest.strip_prefix(b": ")?))
}

/// What follows the position of a line, without white space at its end.
#[inline]
pub(super) fn parse_after_position(position: Position, rest: &[u8]) -> Option<BodyLine<'_>> {
    if rest.first()?.is_ascii_digit() {
        let (count, targets) = first_word(rest);
        return Some(BodyLine::Samples(position, decimal(count)?, targets));
    }
    if let Some(types @ ([] | [b' ', ..])) = rest.strip_prefix(b"vtables") {
        return Some(BodyLine::Vtables(position, types));
    }
    split_count(rest).map(|(name, total)| BodyLine::Inlinee(position, name, total))
}

/// Takes `name:count` from the front of `text`. The name ends at the first colon that a whole number follows.
#[inline]
pub(in crate::sample) fn next_pair<'a>(text: &mut &'a [u8]) -> Option<(&'a [u8], u64)> {
    let pair = text.trim_ascii_start();
    memchr::memchr_iter(b':', pair).take_while(|&colon| colon != 0).find_map(|colon| {
        let after = &pair[colon + 1..];
        let (digits, rest) = after.split_at(after.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let count = decimal(digits).filter(|_| matches!(rest, [] | [b' ', ..]))?;
        *text = rest;
        Some((&pair[..colon], count))
    })
}
