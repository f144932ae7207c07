//! The rules of a merge that hold for every kind of profile.

use std::cmp::Reverse;

use super::remapping::Remapping;
use super::shape::{Shape, ShapeRanks};
use crate::diagnostic::Deny;

/// The rules of a merge that hold for every kind of profile. The default is that of `profweld merge`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MergeRules {
    /// New names for functions, applied before merging.
    pub remapping: Option<Remapping>,
    /// The findings that fail the merge.
    pub deny: Deny,
    /// Whether to give the right result where LLVM 22 gives a wrong one. Turn it off only to compare bytes with LLVM.
    ///
    /// With it, the shape of a function that has the most counts wins, and not the first. The output is for the
    /// release that made the inputs. A file that a directory reaches twice counts once, and a directory of raw and
    /// indexed profiles is refused. The partial mark of samples is kept, an empty result replaces no counts, and a
    /// weight leaves hot and warm markers as they are. Weights and remapping apply to heap data too, and that loses
    /// neither repeated records nor what needs version 4.
    pub exact: bool,
    /// Merge kinds of instrumentation whose counts do not go together, such as front-end and IR, as LLVM does.
    pub allow_mixed_kinds: bool,
    /// What decides between the shapes of a function before their counts do.
    pub(crate) shape_ranks: Option<ShapeRanks>,
    /// Whether the inputs are only some of those of a result, so that a rule which fits none of them is no mistake.
    pub(crate) is_partial: bool,
}

impl Default for MergeRules {
    fn default() -> Self {
        Self {
            remapping: None,
            deny: Deny::default(),
            exact: true,
            allow_mixed_kinds: false,
            shape_ranks: None,
            is_partial: false,
        }
    }
}

/// The claim of one shape to be the one that is kept. The greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ShapeClaim {
    rank: u128,
    counts: u128,
    first_input: Reverse<u64>,
}

impl MergeRules {
    /// The claim of a shape that has `counts` in all, after weights. LLVM keeps the first shape, whatever its counts.
    pub(crate) fn claim_of(&self, shape: Shape, counts: u128, first_input: u64) -> ShapeClaim {
        ShapeClaim {
            rank: self.shape_ranks.as_ref().map_or(0, |ranks| ranks.0(shape, first_input)),
            counts: if self.exact { counts } else { 0 },
            first_input: Reverse(first_input),
        }
    }
}
