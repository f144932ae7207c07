//! The text form of instrumentation profiles.

mod format;
mod lines;
mod names;
mod piece;
mod read;
mod write;

pub(crate) use format::push_record;
pub(super) use read::{detect, read, starts_as_profile, starts_with_record};
pub(super) use write::write;

use super::kind::Kind;

/// What stands for a target that has no name.
const UNRESOLVED: &[u8] = b"** External Symbol **";
const TRACES: &str = "temporal_prof_traces";

/// The header lines that each set one flag, in writing order, with LLVM's comment on each.
const FLAGS: [(Kind, &str, &str); 3] = [
    (Kind::ENTRY_FIRST, "entry_first", "Always instrument the function entry block"),
    (Kind::LOOP_ENTRIES, "instrument_loop_entries", "Always instrument the loop entry blocks"),
    (Kind::BYTE_COVERAGE, "single_byte_coverage", "Instrument block coverage"),
];
