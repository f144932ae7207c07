//! What `stale` finds: the counts that a build cannot use, and what the finding rests on.

use serde::Serialize;

use crate::diagnostic::Warning;
use crate::inspect::explain::breakdown::ProfiledFunction;

/// Why a build cannot use some counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LossCause {
    /// The function has other control flow.
    Reshaped,
    Gone,
    /// The function may be unchanged, but the compiler does not apply this profile to it.
    Ignored,
}

impl LossCause {
    pub const ALL: [Self; 3] = [Self::Reshaped, Self::Gone, Self::Ignored];

    pub fn name(self) -> &'static str {
        match self {
            Self::Reshaped => "reshaped",
            Self::Gone => "gone",
            Self::Ignored => "ignored",
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Reshaped => "Reshaped",
            Self::Gone => "Gone",
            Self::Ignored => "Ignored",
        }
    }

    /// The words that follow a number of functions in the report.
    pub fn description(self) -> &'static str {
        match self {
            Self::Reshaped => "with other control flow",
            Self::Gone => "not in the build",
            Self::Ignored => "whose counts the compiler would not apply",
        }
    }
}

/// Counts that cannot be used, and the function that is to blame.
#[derive(Clone, Copy)]
pub(super) struct LostCounts<'a> {
    pub function: &'a ProfiledFunction,
    pub cause: LossCause,
    pub count: u64,
}

/// What a build can tell about its functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum BuildEvidence {
    Names,
    Hashes,
    Symbols,
    DebugInfo,
    ProbeChecksums,
}

impl BuildEvidence {
    pub fn description(self) -> &'static str {
        match self {
            Self::Names => "names",
            Self::Hashes => "structural hashes",
            Self::Symbols => "symbols",
            Self::DebugInfo => "debug info",
            Self::ProbeChecksums => "probe checksums",
        }
    }
}

#[derive(Default)]
pub(super) struct Judgement<'a> {
    /// A function appears at most once for each cause.
    pub losses: Vec<LostCounts<'a>>,
    /// The sum of the losses that remain once names are fitted to the build.
    pub lost_after_renaming: u128,
    /// The counts that pass as usable only because the build cannot tell which inlined functions it has.
    pub unverified: u128,
    /// Why counts are ignored, if any are, and what to do about it.
    pub why_ignored: String,
    pub checked: Vec<BuildEvidence>,
    /// The evidence that could not be checked, each with the reason and its consequence.
    pub unchecked: Vec<(BuildEvidence, &'static str)>,
    pub warnings: Vec<Warning>,
}

pub(super) fn sum<'a>(losses: impl IntoIterator<Item = &'a LostCounts<'a>>) -> u128 {
    losses.into_iter().map(|loss| u128::from(loss.count)).sum()
}
