//! Telling perf recordings from profiles.

use bstr::ByteSlice;

use crate::text::{decimal, hexadecimal, leading_hexadecimal};

/// `perf script` aligns an address to the right of this many columns.
pub(crate) const SCRIPT_ADDRESS_WIDTH: usize = 16;

/// The forms in which recordings come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordingFormat {
    /// What `perf record` writes to a file or a pipe.
    PerfData,
    /// What `perf script` prints.
    Script,
    /// What `llvm-profgen --skip-symbolization` writes.
    Unsymbolized,
}

impl RecordingFormat {
    /// The format of a text that has these lines, apart from blank ones and comments, if it is a recording.
    pub(super) fn of_lines<'a>(mut lines: impl Iterator<Item = &'a [u8]> + Clone) -> Option<Self> {
        if is_unsymbolized(lines.clone().map(<[u8]>::trim_ascii)) {
            return Some(Self::Unsymbolized);
        }
        // The first line may only give the number of repeats, or the fields before a call stack.
        let first = lines.next()?;
        let second = lines.next().filter(|line| line.starts_with(b"\t") || line.contains_str("/0x"));
        (is_of_script(first) || second.is_some_and(is_of_script)).then_some(Self::Script)
    }

    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::PerfData => "perf.data",
            Self::Script => "perf-script",
            Self::Unsymbolized => "unsymbolized",
        }
    }
}

/// Whether a text starts with a table of ranges and one of branches, each after its number of rows.
fn is_unsymbolized<'a>(lines: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut lines = lines.peekable();
    let has_context = lines.next_if(|line| line.starts_with(b"[") && line.ends_with(b"]")).is_some();
    for separator in ["-", "->"] {
        match lines.next().and_then(decimal) {
            Some(0) => {}
            Some(_) => {
                let first_offset = lines.next().and_then(|row| Some(row.split_once_str(separator)?.0));
                return first_offset.and_then(hexadecimal).is_some();
            }
            None => return false,
        }
    }
    lines.next().is_none_or(|line| has_context && line.starts_with(b"["))
}

/// Whether a line has an event, a branch or an aligned address.
fn is_of_script(line: &[u8]) -> bool {
    let mut width = 0;
    for word in line.split(u8::is_ascii_whitespace) {
        width += word.len() + 1;
        if word.is_empty() {
            continue;
        }
        let after_address = word.strip_prefix(b"0x").and_then(leading_hexadecimal).map(|(_, rest)| rest);
        let is_branch = after_address.is_some_and(|rest| rest.starts_with(b"/0x") || rest.starts_with(b"("));
        // A word at the very start of a line has no space before it, and is the name or the hash of a function.
        let is_first = word.as_ptr() == line.as_ptr();
        let is_address = !is_first && width >= SCRIPT_ADDRESS_WIDTH && hexadecimal(word).is_some();
        let is_event = word.starts_with(b"PERF_RECORD_") && word.len() < line.len();
        if is_branch || is_address || is_event {
            return true;
        }
        width = 0;
    }
    line.strip_prefix(b"\t").is_some_and(|frame| frame.starts_with(b" ") && hexadecimal(frame.trim_ascii()).is_some())
}
