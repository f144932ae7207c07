//! The MemProf section of an indexed profile.
//!
//! | Version | After its header and schema |
//! |---|---|
//! | 0, 1 | A table of records, whose stacks are lists of frame ids; a table of frames |
//! | 2 | Tables of records, of frames and of stacks |
//! | 3 | An array of frames, an array of stacks, a table of records |
//! | 4 | The same, with a summary in front, callees at call sites and a data-access profile behind |
//!
//! All offsets count from the start of the file.

mod radix;
mod read;
mod table;
mod write;

pub(super) use read::{Stored, read};
pub(crate) use write::Section;
pub(super) use write::write;

use super::options::Version;

/// How many offsets follow the version number.
fn header_offsets(version: Version) -> usize {
    match version {
        Version::V0 | Version::V1 | Version::V3 => 3,
        Version::V4 => 4,
        Version::V2 => 5,
    }
}
