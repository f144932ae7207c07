//! The shapes of a function, and which of them a merge keeps.
//!
//! Counts add up only if they describe the same code: with as many counters, or under the same probe checksum.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use super::rules::MergeRules;

/// One version of a function's code. `collect` stores these numbers, so later releases of profweld must compute the
/// same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shape {
    /// The MD5 hash of the name.
    pub name: u64,
    /// A hash of all that must agree for counts to add up: a probe checksum, or the hash and sizes of a record.
    pub layout: u64,
}

/// The inputs of a merge that had a shape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShapeInputs {
    pub count: u64,
    /// The order of the first of those inputs.
    pub first: u64,
}

/// A caller's ranking of shapes, given each shape and the order of the first input that has it. The highest wins.
#[derive(Clone)]
pub(crate) struct ShapeRanks(pub Arc<dyn Fn(Shape, u64) -> u128 + Send + Sync>);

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

impl fmt::Debug for ShapeRanks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ShapeRanks")
    }
}
