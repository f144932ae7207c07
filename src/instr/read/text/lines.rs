//! The lines of a text profile that are neither blank nor comments.

use bstr::ByteSlice;

use crate::diagnostic::{Error, Result};
use crate::system::release_pages;
use crate::text::{any_base, decimal, leading_decimal};

#[derive(Clone)]
pub(super) struct DataLines<'a> {
    /// The text from the start of the file, so that an error can give its line number.
    text: &'a [u8],
    /// Where the line last taken starts.
    taken: usize,
    /// Where the next line starts, or the length of the text.
    next: usize,
}

impl<'a> DataLines<'a> {
    /// The lines of `text` from `offset` on.
    pub fn new(text: &'a [u8], offset: usize) -> Self {
        let mut lines = Self { text, taken: offset, next: offset };
        lines.advance(0);
        lines
    }

    /// Takes `length` bytes as a line, and passes the comments and blank lines after it.
    #[inline(always)]
    fn advance(&mut self, length: usize) {
        self.taken = self.next;
        self.next += length;
        while let Some(first @ ..=b'#') = self.first_byte() {
            let line = self.next_line();
            if first != b'#' && !line.trim_ascii_end().is_empty() {
                break;
            }
            self.next += line.len();
        }
    }

    /// The next line with its end.
    #[inline(always)]
    fn next_line(&self) -> &'a [u8] {
        let rest = &self.text[self.next..];
        &rest[..find_newline(rest).map_or(rest.len(), |newline| newline + 1)]
    }

    /// Where the next line starts.
    pub fn offset(&self) -> usize {
        self.next
    }

    /// The first byte of the next line, which mostly tells what it is.
    #[inline(always)]
    pub fn first_byte(&self) -> Option<u8> {
        self.text.get(self.next).copied()
    }

    #[inline]
    pub fn peek(&self) -> Option<&'a [u8]> {
        self.first_byte().map(|_| self.next_line().trim_ascii_end())
    }

    /// The next line, which is to hold `what`.
    #[inline]
    pub fn take(&mut self, what: &str) -> Result<&'a [u8]> {
        let line = self.next_line();
        if line.is_empty() {
            return Err(self.at_line(Error::malformed(format_args!("truncated profile data: {what} is missing"))));
        }
        self.advance(line.len());
        Ok(line.trim_ascii_end())
    }

    /// The next line as the decimal number `what`.
    #[inline(always)]
    pub fn decimal<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T> {
        self.take_digits().map_or_else(|| self.number(what, decimal), Ok)
    }

    /// The same for a number whose prefix gives its base.
    #[inline(always)]
    pub fn any_base<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T> {
        let decimal = if self.first_byte() == Some(b'0') { None } else { self.take_digits() };
        decimal.map_or_else(|| self.number(what, any_base), Ok)
    }

    /// Takes the next line if it is digits alone, without first looking for its end. Most lines are.
    #[inline(always)]
    fn take_digits<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let rest = &self.text[self.next..];
        let (value, digits) = leading_decimal(rest)?;
        let length = match rest[digits..] {
            [b'\n', ..] => digits + 1,
            [b'\r', b'\n', ..] => digits + 2,
            _ => return None,
        };
        let value = value.try_into().ok()?;
        self.advance(length);
        Some(value)
    }

    /// The next line as the number `what`.
    #[inline(never)]
    pub fn number<T: TryFrom<u64>>(&mut self, what: &str, parse: fn(&[u8]) -> Option<u64>) -> Result<T> {
        let line = self.take(what)?;
        parse(line).and_then(|number| number.try_into().ok()).ok_or_else(|| self.invalid(what, line))
    }

    #[cold]
    pub fn invalid(&self, what: &str, found: &[u8]) -> Error {
        let found = found[..found.len().min(80)].as_bstr();
        self.error(format_args!("{what} is not a valid integer: {found:?}"))
    }

    /// A fault in the line last taken.
    #[cold]
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        self.at_line(Error::malformed(format_args!("malformed instrumentation profile data: {cause}")))
    }

    #[cold]
    pub fn at_line(&self, error: Error) -> Error {
        const BYTES_PER_RELEASE: usize = 1 << 20;
        let mut line = 1;
        for part in self.text[..self.taken].chunks(BYTES_PER_RELEASE) {
            line += memchr::memchr_iter(b'\n', part).count();
            release_pages(part);
        }
        error.at_line(line)
    }
}

/// Comments and values are so short that looking at a few words is faster than a call to `memchr`.
#[inline(always)]
fn find_newline(bytes: &[u8]) -> Option<usize> {
    const EACH: u64 = u64::MAX / 255;
    for (index, &word) in bytes.as_chunks().0.iter().take(3).enumerate() {
        let word = u64::from_le_bytes(word) ^ (EACH * u64::from(b'\n'));
        // The lowest bit that is set belongs to the first byte that is zero.
        let zeros = word.wrapping_sub(EACH) & !word & (EACH * 0x80);
        if zeros != 0 {
            return Some(8 * index + zeros.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr(b'\n', bytes)
}
