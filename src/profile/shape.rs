//! The shapes of a function: the versions of its code that a merge must keep apart.
//!
//! Counts add up only if they describe the same code: with as many counters, or under the same probe checksum.

use std::fmt;
use std::sync::Arc;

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

impl fmt::Debug for ShapeRanks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ShapeRanks")
    }
}
