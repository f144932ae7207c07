//! The fixed words of the text form of instrumentation profiles, which its reader and its writer share.

use super::kind::Kind;

/// The size of a bitmap, if the line is one. Swift names start with `$` too, but no number follows.
#[inline]
pub(super) fn bitmap_size(line: &[u8]) -> Option<u64> {
    crate::text::any_base(line.strip_prefix(b"$")?.trim_ascii())
}

/// What stands for a target that has no name.
pub(super) const UNRESOLVED: &[u8] = b"** External Symbol **";
pub(super) const TRACES: &str = "temporal_prof_traces";

/// The header lines that each set one flag, in writing order, with LLVM's comment on each.
pub(super) const FLAGS: [(Kind, &str, &str); 3] = [
    (Kind::ENTRY_FIRST, "entry_first", "Always instrument the function entry block"),
    (Kind::LOOP_ENTRIES, "instrument_loop_entries", "Always instrument the loop entry blocks"),
    (Kind::BYTE_COVERAGE, "single_byte_coverage", "Instrument block coverage"),
];
