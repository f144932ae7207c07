//! Cutting a YAML text into its documents. The parser can stream into a sink only where it is given a single one.
//!
//! That takes no parsing, because YAML lets a line start with `---` or `...` nowhere but between documents.

use std::io::{self, Read};

use bstr::ByteSlice;

use crate::memprof::read::pages::PageTrail;

/// Reads as far as the end of the current document.
pub(super) struct YamlDocuments<'a> {
    text: &'a [u8],
    offset: usize,
    pages: PageTrail<'a>,
    /// The end of the line that is being read.
    line_end: usize,
    lines_read: usize,
    stage: DocumentStage,
}

#[derive(Clone, Copy, PartialEq)]
enum DocumentStage {
    /// Only comments, directives and blank lines have come so far.
    Before,
    Within,
    Ended,
}

fn is_marker(line: &[u8], marker: &[u8]) -> bool {
    line.strip_prefix(marker).is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

impl<'a> YamlDocuments<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, offset: 0, pages: PageTrail::new(text), line_end: 0, lines_read: 0, stage: DocumentStage::Ended }
    }

    /// Goes on to the next document, if any text is left, and returns how many lines come before it.
    pub fn next_document(&mut self) -> Option<usize> {
        self.stage = DocumentStage::Before;
        (self.offset < self.text.len()).then_some(self.lines_read)
    }

    /// All that is left of the current document.
    pub fn rest_of_document(&mut self) -> &'a [u8] {
        let start = self.offset;
        while self.next_line() {
            self.offset = self.line_end;
        }
        &self.text[start..self.offset]
    }

    /// Starts the next line, and returns whether the document has one.
    fn next_line(&mut self) -> bool {
        let rest = &self.text[self.offset..];
        let Some(line) = rest.lines_with_terminator().next() else { return false };
        match self.stage {
            DocumentStage::Ended => return false,
            DocumentStage::Within if is_marker(line, b"---") => return false,
            _ if is_marker(line, b"...") => self.stage = DocumentStage::Ended,
            DocumentStage::Before if matches!(line.trim_ascii_start(), [] | [b'#' | b'%', ..]) => {}
            _ => self.stage = DocumentStage::Within,
        }
        self.line_end = self.offset + line.len();
        self.lines_read += 1;
        true
    }
}

impl Read for YamlDocuments<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.offset;
        while self.offset - start < buffer.len() && (self.offset < self.line_end || self.next_line()) {
            self.offset = self.line_end.min(start + buffer.len());
        }
        let count = self.offset - start;
        buffer[..count].copy_from_slice(&self.text[start..self.offset]);
        self.pages.move_to(self.offset);
        Ok(count)
    }
}
