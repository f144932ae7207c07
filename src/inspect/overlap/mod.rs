//! `overlap`: how alike two profiles are, by the measures of llvm-profdata.

pub(super) mod instr;
mod json;
mod text;

use std::path::Path;

use self::instr::InstrOverlap;
use super::{Named, with_profile};
use crate::error::Result;

/// What to compare, and which functions to describe one by one. By default none is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OverlapOptions {
    /// For IR profiles: whether the sums are of the counts taken after inlining.
    pub context_sensitive: bool,
    /// Describes the functions whose name or context contains this, unless it is empty.
    pub function: Vec<u8>,
    /// Describes the functions that have at least this count somewhere in the test profile.
    pub value_cutoff: Option<u64>,
    /// For sample profiles: describes the functions whose similarity, from 0 to 1, is below this.
    pub similarity_cutoff: f64,
}

/// How alike two profiles are.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Overlap {
    /// Of instrumentation profiles.
    Instr(InstrOverlap),
}

impl Overlap {
    /// The main figure, from 0 to 1: the edge overlap, or the similarity of sample profiles.
    ///
    /// It is 0 if either profile has no counts.
    pub fn score(&self) -> f64 {
        match self {
            Self::Instr(overlap) => overlap.program.edges.overlap,
        }
    }
}

/// Compares two files, which may be compressed with gzip or zstd.
pub fn overlap_files(base: impl AsRef<Path>, test: impl AsRef<Path>, options: &OverlapOptions) -> Result<Overlap> {
    with_profile(base.as_ref(), |base| with_profile(test.as_ref(), |test| compare(base, test, options)))
}

/// Compares two profiles that are in memory.
pub fn overlap_bytes(base: &[u8], test: &[u8], options: &OverlapOptions) -> Result<Overlap> {
    compare(Named { name: "base profile", bytes: base }, Named { name: "test profile", bytes: test }, options)
}

fn compare(base: Named<'_>, test: Named<'_>, options: &OverlapOptions) -> Result<Overlap> {
    instr::overlap(base, test, options).map(Overlap::Instr)
}
