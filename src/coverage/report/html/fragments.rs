//! The text of a source line, cut where its count changes.

use crate::coverage::report::listing::ListedLine;
use crate::text::page::Escaped;
use crate::text::{Piece, put};

/// A piece of a line that has one count.
pub(super) struct Fragment<'a> {
    pub text: &'a [u8],
    pub count: Option<u64>,
    /// Whether a region starts here, rather than going on after one inside it.
    pub is_entry: bool,
}

impl Fragment<'_> {
    pub fn is_missed(&self) -> bool {
        self.count == Some(0) && !self.text.trim_ascii().is_empty()
    }
}

/// Cuts a line where its count changes. A gap between statements has no count of its own to show.
pub(super) fn fragments<'t>(text: &'t [u8], line: ListedLine<'_>) -> Vec<Fragment<'t>> {
    let mut fragments: Vec<Fragment<'t>> = Vec::new();
    let mut start = 0;
    let mut count = line.parts.carried.filter(|carried| !carried.is_gap).and_then(|carried| carried.count);
    let mut is_entry = false;
    for segment in line.parts.segments {
        let next_count = segment.count.filter(|&next| !segment.is_gap || Some(next) == count);
        let mut end = (segment.start.column as usize).saturating_sub(1).clamp(start, text.len());
        // If the source has changed, a column may fall inside a character.
        end += text[end..].iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count();
        if next_count != count {
            if start < end {
                fragments.push(Fragment { text: &text[start..end], count, is_entry });
            }
            start = end;
            count = next_count;
            is_entry = segment.is_entry;
        }
    }
    fragments.push(Fragment { text: &text[start..], count, is_entry });
    fragments
}

/// Source as HTML. A control character stays in the text, so that a copy of the source is true, and the style sheet
/// shows its sign.
pub(super) struct MarkedSource<'a>(pub &'a [u8]);

impl Piece for MarkedSource<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        let is_control = |byte: &u8| byte.is_ascii_control() && *byte != b'\t';
        for piece in self.0.split_inclusive(is_control) {
            if piece.last().is_some_and(is_control) {
                let (before, control) = piece.split_at(piece.len() - 1);
                put!(
                    out,
                    Escaped::new(before),
                    "<s data-sign=\"",
                    Escaped::new(control),
                    "\"><s>",
                    control,
                    "</s></s>"
                );
            } else {
                put!(out, Escaped::new(piece));
            }
        }
    }
}
