//! The comments that leave lines or branches out of a report, with the meaning that lcov, gcovr and grcov give them.
//!
//! ```text
//! LCOV_EXCL_LINE      this line                                        LCOV_EXCL_BR_LINE    the same,
//! LCOV_EXCL_START     from this line on                                LCOV_EXCL_BR_START   for branches
//! LCOV_EXCL_STOP      up to the line before this                       LCOV_EXCL_BR_STOP    alone
//! GCOVR_EXCL_FUNCTION the function that this line is in
//! ```

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::syntax::SyntaxTree;
use crate::coverage::lines::LineSet;
use crate::diagnostic::{Error, Remedy, Result};

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(?:LCOV|GCOVR?|GRCOV)_EXCL_(BR_)?(LINE|START|STOP|FUNCTION)\b").expect("the pattern is valid")
});

/// What the markers of one source leave out.
#[derive(Default)]
pub(in crate::coverage) struct MarkedLines {
    pub lines: LineSet,
    /// The lines that count without their branches.
    pub branch_lines: LineSet,
    /// The line of each marker that has no effect, and why.
    pub ineffective_markers: Vec<(u32, String)>,
}

/// The ranges of one kind of marker, as they are found.
#[derive(Default)]
struct MarkedRanges {
    closed: Vec<Range<u32>>,
    /// The line and the text of each start that has no stop yet. As in gcovr, ranges may nest.
    open: Vec<(u32, String)>,
}

impl MarkedRanges {
    fn finish(self) -> Result<LineSet> {
        let Some((line, marker)) = self.open.first() else { return Ok(LineSet::of(self.closed)) };
        let cause = format!("{marker} is never closed by {}", marker.replace("START", "STOP"));
        Err(Error::malformed(cause).at_line(*line as usize).with_remedy(Remedy::IgnoreMarkers))
    }
}

/// Whether `text` may have markers. This is much faster than parsing it.
pub(super) fn may_have_markers(text: &[u8]) -> bool {
    // The plain search spares most reports the compiling of the pattern. Names such as `O_EXCL_LOCK` pass it too.
    memchr::memmem::find(text, b"_EXCL_").is_some() && MARKER.is_match(text)
}

/// Finds the markers in `text`. If its syntax `tree` is given, those inside string literals are ignored.
pub(super) fn find_markers(text: &[u8], tree: Option<&SyntaxTree<'_>>) -> Result<MarkedLines> {
    let strings = tree.map(SyntaxTree::strings).unwrap_or_default();
    let functions = tree.map(SyntaxTree::innermost_functions).unwrap_or_default();
    let mut of_lines = MarkedRanges::default();
    let mut of_branches = MarkedRanges::default();
    let mut ineffective_markers = Vec::new();
    let mut line = 1;
    let mut counted_up_to = 0;
    for found in MARKER.captures_iter(text) {
        let start = found.get_match().start();
        line += memchr::memchr_iter(b'\n', &text[counted_up_to..start]).count() as u32;
        counted_up_to = start;
        if strings.at(start).is_some() {
            continue;
        }
        let marker = String::from_utf8_lossy(&found[0]).into_owned();
        let ranges = if found.get(1).is_some() { &mut of_branches } else { &mut of_lines };
        match &found[2] {
            b"LINE" => ranges.closed.push(line..line + 1),
            b"START" => ranges.open.push((line, marker)),
            b"STOP" => match ranges.open.pop() {
                Some((first, _)) => ranges.closed.push(first..line.max(first + 1)),
                None => ineffective_markers.push((line, format!("{marker} has no start before it"))),
            },
            _ => match functions.at(line) {
                Some((first, end)) => ranges.closed.push(first..end),
                None => ineffective_markers.push((line, format!("{marker} is on no line of a function"))),
            },
        }
    }
    Ok(MarkedLines { lines: of_lines.finish()?, branch_lines: of_branches.finish()?, ineffective_markers })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_resembles_a_marker_costs_no_parsing() {
        assert!(!may_have_markers(b"pub const LOCK_EXCL_LINE: u32 = 2;"));
        assert!(may_have_markers(b"pub const LOCK: u32 = 2; // LCOV_EXCL_LINE"));
    }
}
