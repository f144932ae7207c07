//! `overlap`: how alike two profiles are, by the measures of llvm-profdata.
//!
//! They follow LLVM's `InstrProfRecord::overlap` and, for sample profiles, its `SampleOverlapAggregator`.

pub(super) mod instr;
mod options;
pub(super) mod sample;

#[cfg(feature = "cli")]
mod print;

use std::path::Path;

use self::instr::InstrOverlap;
pub use self::options::OverlapOptions;
use self::sample::SampleOverlap;
use super::source::InstrFile;
use super::{NamedProfile, ProfileLoader};
use crate::binary::Binaries;
use crate::diagnostic::{Error, ErrorKind, Result, Warning};
use crate::fleet::Kind;
use crate::profile::FileFormat;

/// How alike two profiles are.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Overlap {
    /// The overlap of instrumentation profiles.
    Instr(InstrOverlap),
    /// The overlap of sample profiles.
    Sample(SampleOverlap),
}

impl Overlap {
    /// The main figure, from 0 to 1: the edge overlap, or the similarity of sample profiles.
    ///
    /// It is 0 if either profile has no counts.
    pub fn score(&self) -> f64 {
        match self {
            Self::Instr(overlap) => overlap.program.edges.overlap,
            Self::Sample(overlap) => overlap.similarity,
        }
    }
}

/// Compares two files, which may be compressed with gzip or zstd.
pub fn overlap_files(base: impl AsRef<Path>, test: impl AsRef<Path>, options: &OverlapOptions) -> Result<Overlap> {
    let loader = ProfileLoader::default();
    let compare_with = |base: NamedProfile<'_>| loader.with_profile(test.as_ref(), |test| compare(base, test, options));
    Ok(loader.with_profile(base.as_ref(), compare_with)?.overlap)
}

/// Compares two profiles that are in memory.
pub fn overlap_bytes(base: &[u8], test: &[u8], options: &OverlapOptions) -> Result<Overlap> {
    compare(
        NamedProfile { name: "base profile", bytes: base },
        NamedProfile { name: "test profile", bytes: test },
        options,
    )
    .map(|compared| compared.overlap)
}

/// An overlap, and what was found wrong with either profile.
pub(crate) struct Compared {
    pub overlap: Overlap,
    pub warnings: Vec<Warning>,
}

pub(crate) fn compare(base: NamedProfile<'_>, test: NamedProfile<'_>, options: &OverlapOptions) -> Result<Compared> {
    let kind = match (options.kind, [base, test].map(|input| FileFormat::of(input.bytes).is_sample())) {
        (Some(kind), _) => kind,
        (None, [true, true]) => Kind::Sample,
        (None, [false, false]) => Kind::Instr,
        (None, [base_has_samples, _]) => {
            let (samples, other) = if base_has_samples { (base, test) } else { (test, base) };
            InstrFile::read(other.bytes, &Binaries::default()).map_err(|error| error.in_file(other.name))?;
            let cause = format!("a sample profile cannot be compared with the instrumentation profile {}", other.name);
            return Err(Error::new(ErrorKind::Incompatible, cause).in_file(samples.name));
        }
    };
    let mut warnings = Vec::new();
    let overlap = match kind {
        Kind::Instr => Overlap::Instr(instr::overlap(base, test, options, &mut warnings)?),
        Kind::Sample => Overlap::Sample(sample::overlap(base, test, options)?),
    };
    Ok(Compared { overlap, warnings })
}
