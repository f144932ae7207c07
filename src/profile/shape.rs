//! Shapes of functions, and which of two is the newer when some were seen before a merge began.

use std::sync::Arc;

use hashbrown::HashMap;

/// Counts add up only if they describe the same code: with as many counters, or under the same probe checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShapeRule {
    /// The shape that comes first in input order wins, as in LLVM.
    #[default]
    First,
    /// The shape that appears last for the first time wins, so that a straggler of an old release changes nothing.
    Newest,
}

/// One form of a function. `collect` stores these, so a later release must compute the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// The MD5 hash of the name.
    pub name: u64,
    /// What must agree for counts to add up.
    pub layout: u64,
}

/// Shapes that appeared before every input of a merge, each with its rank among them.
#[derive(Clone, Debug, Default)]
pub(crate) struct EarlierShapes(Arc<HashMap<Shape, u64>>);

/// How lately a shape first appeared. The later is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Novelty {
    Earlier(u64),
    InThisMerge(u64),
}

impl EarlierShapes {
    pub fn new(ranks: HashMap<Shape, u64>) -> Self {
        Self(Arc::new(ranks))
    }

    /// `first_order` is the place of the first input of the merge that has the shape.
    pub fn novelty(&self, shape: Shape, first_order: u64) -> Novelty {
        self.0.get(&shape).map_or(Novelty::InThisMerge(first_order), |&rank| Novelty::Earlier(rank))
    }
}
