//! The lines of a text profile that are neither blank nor comments.

use bstr::ByteSlice;

use crate::error::{Error, Result};

#[derive(Clone)]
pub(super) struct Lines<'a> {
    /// From the start of the file, so that an error can count its line.
    text: &'a [u8],
    /// Where the line last taken, the next line, and the one after it start.
    taken: usize,
    start: usize,
    end: usize,
    next: Option<&'a [u8]>,
}

impl<'a> Lines<'a> {
    /// The lines of `text` from `offset` on.
    pub fn new(text: &'a [u8], offset: usize) -> Self {
        let mut lines = Self { text, taken: offset, start: offset, end: offset, next: None };
        lines.advance();
        lines
    }

    #[inline]
    fn advance(&mut self) {
        self.taken = self.start;
        self.next = None;
        while self.next.is_none() && self.end < self.text.len() {
            let rest = &self.text[self.end..];
            let length = rest.find_byte(b'\n').map_or(rest.len(), |newline| newline + 1);
            (self.start, self.end) = (self.end, self.end + length);
            self.next = Some(rest[..length].trim_ascii_end()).filter(|line| !matches!(line, [] | [b'#', ..]));
        }
    }

    /// Where the next line starts.
    pub fn offset(&self) -> usize {
        if self.next.is_some() { self.start } else { self.end }
    }

    #[inline]
    pub fn peek(&self) -> Option<&'a [u8]> {
        self.next
    }

    /// The next line, which is to hold `what`.
    #[inline]
    pub fn take(&mut self, what: &str) -> Result<&'a [u8]> {
        let line = self
            .next
            .ok_or_else(|| self.at_line(Error::malformed(format_args!("truncated profile data: {what} is missing"))))?;
        self.advance();
        Ok(line)
    }

    /// The next line as the number `what`.
    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self, what: &str, parse: impl FnOnce(&[u8]) -> Option<u64>) -> Result<T> {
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
        error.at_line(1 + memchr::memchr_iter(b'\n', &self.text[..self.taken]).count())
    }
}
