//! Warnings, mismatches and doubts: what a report leaves out, and why it may be wrong.

use std::fmt;
use std::ops::Range;

use super::instance::PathId;
use crate::diagnostic::Warning;

/// How counts are worked out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rules {
    /// The counts say what ran: each line, region and branch is united over all the builds of its function.
    #[default]
    Exact,
    /// The counts, totals and paths of `llvm-cov` 22, faults included, for comparing the two tools.
    Llvm,
}

/// A function that is not known to have run, because the profile has counts under its name that do not fit it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// Its name, as the profile has it.
    pub function: Vec<u8>,
    /// The hash of its structure, as the object has it.
    pub hash: u64,
    /// The first object that holds it.
    pub object: String,
    /// How many objects hold it.
    pub copies: u64,
    /// Why it does not fit.
    pub cause: MismatchCause,
    pub(super) path: PathId,
    pub(super) lines: Range<u32>,
}

/// The likely cause of a [`Mismatch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MismatchCause {
    /// The object has only a placeholder, and the counts are those of a program that uses the function. That is a
    /// mismatch only under [`Rules::Llvm`].
    Unused,
    /// The counts are those of another version of the function, or of another function with this name.
    OtherBuild,
    /// The hashes agree, but the profile has too few counters.
    TooFewCounters,
}

impl fmt::Display for MismatchCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unused => "this object does not use it, but another program does; harmless if that is an object too",
            Self::OtherBuild => {
                "the profile is of other code with this name: an older build, other compiler flags or another program"
            }
            Self::TooFewCounters => "the profile has too few counters for it, so it is probably of another build",
        })
    }
}

/// A reason why the totals of a report may not be those of the code that the caller means. A gate should fail on one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Doubt {
    /// What the doubt is about.
    pub kind: DoubtKind,
    /// What was found.
    pub warning: Warning,
    /// The source and the lines that are in doubt, unless everything is.
    pub(super) scope: Option<(PathId, Range<u32>)>,
}

/// What a [`Doubt`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DoubtKind {
    /// The profile seems older than a program, or a program older than its source.
    Outdated,
    /// A function is a [`Mismatch`].
    Mismatched,
    /// Sources that were asked for are not in the report.
    MissingSources,
    /// A diff is incomplete, or cannot be matched with the sources.
    UnclearChange,
}

impl Doubt {
    pub(super) fn new(kind: DoubtKind, warning: Warning) -> Self {
        Self { kind, warning, scope: None }
    }

    pub(super) fn about(self, path: PathId, lines: Range<u32>) -> Self {
        Self { scope: Some((path, lines)), ..self }
    }
}

/// A warning that is shown only if one of `paths` is in the report.
pub(super) struct SourceWarning {
    pub paths: Vec<PathId>,
    pub warning: Warning,
}

/// All that is found while coverage is loaded.
#[derive(Default)]
pub(super) struct Findings {
    pub notes: Vec<Warning>,
    pub warnings: Vec<Warning>,
    pub source_warnings: Vec<SourceWarning>,
    pub doubts: Vec<Doubt>,
    /// In the order of the objects.
    pub mismatches: Vec<Mismatch>,
}
