//! The choices for writing heap data, and what each LLVM release can read.

use std::fmt;
use std::ops::RangeInclusive;

use super::block::Schema;
use crate::diagnostic::{Error, Remedy, Result};
use crate::profile::{Release, since};

const FIELDS_OF_LLVM_15: usize = 19;
const FIELDS_OF_LLVM_16: usize = 25;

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

/// How heap data is written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The layout, if not the one that the target release writes.
    pub version: Option<Version>,
    /// Whether every measurement of an allocation is kept, not only the four that compilers use.
    pub full_schema: bool,
    /// A seed from which to mark each allocation cold or not at random, for testing a compiler.
    pub random_hotness: Option<u32>,
    /// What the summary of version 4 counts as cold and hot.
    pub thresholds: Thresholds,
}

/// The bounds of cold and hot allocations. Densities are accesses per byte and second of life.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Thresholds {
    /// A cold allocation has less than this density; 0.05 by default.
    pub cold_density: f32,
    /// It also lives for at least this many seconds; 200 by default.
    pub cold_seconds: u32,
    /// A hot allocation has more than this density. By default none is hot.
    pub hot_density: Option<u32>,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { cold_density: 0.05, cold_seconds: 200, hot_density: None }
    }
}

impl Version {
    /// The version with this number, if there is one.
    pub fn new(number: u64) -> Option<Self> {
        [Self::V0, Self::V1, Self::V2, Self::V3, Self::V4].into_iter().find(|&version| version as u64 == number)
    }

    /// The oldest release that writes it with this schema.
    pub(super) fn first_writer(self, schema: &Schema) -> u32 {
        match self {
            Self::V0 if schema.block_size() <= Schema::first(FIELDS_OF_LLVM_15).block_size() => 15,
            Self::V0 if schema.block_size() <= Schema::first(FIELDS_OF_LLVM_16).block_size() => 16,
            Self::V0 | Self::V1 => 19,
            Self::V2 | Self::V3 => since::HEAP_VERSION_3_BY_DEFAULT,
            Self::V4 => 21,
        }
    }

    /// The releases that read it.
    fn releases(self) -> RangeInclusive<u32> {
        match self {
            Self::V0 => 15..=19,
            Self::V1 => 19..=19,
            Self::V2 | Self::V3 => 19..=u32::MAX,
            Self::V4 => 21..=u32::MAX,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (*self as u8).fmt(f)
    }
}

impl WriteOptions {
    /// The options that lose nothing, for a result that will be merged again.
    pub fn lossless() -> Self {
        Self { version: Some(Version::V4), full_schema: true, ..Self::default() }
    }

    /// The oldest release that reads the version that these options ask for.
    pub(crate) fn first_release(&self) -> u32 {
        self.version.map_or(0, |version| *version.releases().start())
    }

    /// What to write for `release`; nothing if it knows no heap data.
    pub(super) fn encoding(&self, release: Release) -> Result<Option<(Version, Schema)>> {
        let version = match (self.version, release.major()) {
            (Some(version), _) => version,
            (None, ..=14) => return Ok(None),
            (None, 15..=19) => Version::V0,
            (None, _) => Version::V3,
        };
        let readers = version.releases();
        if !readers.contains(&release.major()) {
            let needed = match readers.into_inner() {
                (first, u32::MAX) => format!("{first} or later"),
                (first, last) => format!("from {first} to {last}"),
            };
            let cause =
                format_args!("LLVM {release} cannot read MemProf version {version}, which needs a release {needed}");
            return Err(Error::usage(cause).with_remedy(Remedy::ChooseRelease));
        }
        let schema = match release.major() {
            15 => Schema::first(FIELDS_OF_LLVM_15),
            16..=18 => Schema::first(FIELDS_OF_LLVM_16),
            _ if self.full_schema || version < Version::V2 => Schema::full(),
            _ => Schema::hotness(),
        };
        Ok(Some((version, schema)))
    }
}
