//! The versions of the MemProf section of an indexed profile, and the LLVM releases that know each.
//!
//! All offsets are 64 bits wide, and count from the start of the file. A table has two: that of its chains, and that of
//! its buckets.
//!
//! ```text
//! 0   offsets (record buckets, frame table), schema, record table, frame table
//! 1   the number 1, and then as version 0
//! 2   2, offsets (record buckets, frame table, stack table), schema, record table, frame table, stack table
//! 3   3, offsets (stack array, record table), schema, frame array, stack array, record table
//! 4   4, the same offsets and that of the data accesses or 0, summary, then as version 3, data accesses
//!
//! record      count, sites, count, calls
//! site        stack, the fields of the schema
//! call        stack, and in version 4 a count and the callees
//! stack       versions 0 and 1: a count and frame ids; 2: a stack id; 3 and 4: a 32-bit index into the stack array
//! ```

use std::fmt;
use std::ops::RangeInclusive;

use super::mem_info::{FIELDS, MemInfoField, MemInfoSchema};
use crate::profile::since;

/// A layout of the MemProf section of an indexed profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Version {
    /// For LLVM 15 to 19.
    V0,
    /// For LLVM 19.
    V1,
    /// For LLVM 19 and later.
    V2,
    /// For LLVM 19 and later; much smaller than version 2.
    V3,
    /// For LLVM 21 and later; adds a summary, callees and data-access profiles.
    V4,
}

/// The fields that a release knows.
pub(super) fn fields_of_release(release: u32) -> &'static [MemInfoField] {
    match release {
        ..since::HEAP_DENSITIES => &FIELDS[..19],
        since::HEAP_DENSITIES..since::HEAP_HISTOGRAMS => &FIELDS[..25],
        since::HEAP_HISTOGRAMS.. => &FIELDS,
    }
}

impl Version {
    /// The version with this number, if there is one.
    pub fn new(number: u64) -> Option<Self> {
        [Self::V0, Self::V1, Self::V2, Self::V3, Self::V4].into_iter().find(|&version| version as u64 == number)
    }

    /// How many offsets follow the version number.
    pub(super) fn header_offsets(self) -> usize {
        match self {
            Self::V0 | Self::V1 | Self::V3 => 3,
            Self::V4 => 4,
            Self::V2 => 5,
        }
    }

    /// The oldest release that writes it with this schema, or a later one whose output that release reads too.
    pub(super) fn first_writer(self, schema: &MemInfoSchema) -> u32 {
        let knows_schema = |release| schema.fields().iter().all(|field| fields_of_release(release).contains(field));
        match self {
            Self::V0 if knows_schema(since::HEAP_PROFILES) => since::HEAP_PROFILES,
            Self::V0 if knows_schema(since::HEAP_DENSITIES) => since::HEAP_DENSITIES,
            Self::V0 | Self::V1 => since::HEAP_VERSIONS_1_TO_3,
            Self::V2 | Self::V3 => since::HEAP_VERSION_3_BY_DEFAULT,
            Self::V4 => since::HEAP_VERSION_4,
        }
    }

    /// The releases that read it.
    pub(super) fn readers(self) -> RangeInclusive<u32> {
        let last_to_read_old_versions = since::HEAP_VERSION_3_BY_DEFAULT - 1;
        match self {
            Self::V0 => since::HEAP_PROFILES..=last_to_read_old_versions,
            Self::V1 => since::HEAP_VERSIONS_1_TO_3..=last_to_read_old_versions,
            Self::V2 | Self::V3 => since::HEAP_VERSIONS_1_TO_3..=u32::MAX,
            Self::V4 => since::HEAP_VERSION_4..=u32::MAX,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (*self as u8).fmt(f)
    }
}
