//! The text of a source, by line.

use std::ops::Range;

use bstr::ByteSlice;

pub(super) struct SourceText {
    text: Vec<u8>,
    /// The lines, without their endings, which are LF or CRLF.
    lines: Vec<Range<usize>>,
    /// For LLVM, a file ends at its first zero byte.
    length_before_zero: usize,
}

impl SourceText {
    pub fn new(text: Vec<u8>) -> Self {
        let start_of = |line: &[u8]| line.as_ptr().addr() - text.as_ptr().addr();
        let lines = text.lines().map(|line| start_of(line)..start_of(line) + line.len()).collect();
        Self { length_before_zero: memchr::memchr(0, &text).unwrap_or(text.len()), text, lines }
    }

    /// The line with this number, from 1.
    pub fn line(&self, number: u32) -> Option<&[u8]> {
        Some(&self.text[self.lines.get((number as usize).checked_sub(1)?)?.clone()])
    }

    /// Like [`Self::line`], but only as far as the line lies before the file's first zero byte.
    pub fn line_before_zero(&self, number: u32) -> Option<&[u8]> {
        let line = self.lines.get((number as usize).checked_sub(1)?)?;
        (line.start < self.length_before_zero).then(|| &self.text[line.start..line.end.min(self.length_before_zero)])
    }
}
