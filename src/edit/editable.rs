//! What a kind of profile must offer, so that each edit is written once for all kinds.

use std::iter::Sum;
use std::ops::Add;

use crate::diagnostic::{Result, Warning};
use crate::profile::Weight;

/// A function as an edit sees it.
///
/// In an instrumentation profile it is a name with all its records. In a sample profile it is a top-level function
/// or one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function<'a> {
    /// Its name, unless the profile has only the MD5. A context has the name of its last frame.
    pub name: Option<&'a [u8]>,
    /// The first 8 bytes of the name's MD5, as LLVM stores them.
    pub md5: u64,
    /// A number that tells apart the contexts of one name, and is the same in every run. Without contexts it is 0.
    pub context: u64,
    /// The sum of its counters, or its total of samples. A hot or warm marker is no count.
    pub total: u64,
    /// Whether it has one of LLVM's pseudo counts, which mark a function as hot or warm, in place of real counts.
    /// Marked functions rank above all others.
    pub is_marked: bool,
}

/// How a function appears inside another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callee {
    /// As an inlined body, at any depth. Its total is that of the body.
    Inlinee,
    /// As the target of a call. Its total is the count of the calls at one site.
    CallTarget,
}

/// Some functions, and the sum of their totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Amount {
    /// The number of functions.
    pub functions: u64,
    /// The sum of their totals.
    pub total: u128,
}

impl Amount {
    /// The amount of one function with this total.
    pub(crate) fn of(total: u64) -> Self {
        Self { functions: 1, total: total.into() }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { functions: self.functions + other.functions, total: self.total + other.total }
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

/// A finished profile that can be edited.
///
/// The profile may be on disk, so each method is one pass over it, and can fail.
pub trait Editable {
    /// Calls `visit` with every function, in no fixed order.
    fn visit(&self, visit: impl FnMut(Function<'_>)) -> Result<()>;

    /// Removes the functions for which `keep` is false, and returns their number and total.
    fn retain(&mut self, keep: impl Fn(Function<'_>) -> bool + Sync) -> Result<Amount>;

    /// Removes the inlinees and call targets for which `keep` is false. The totals of their callers stay.
    ///
    /// Returns their number and total. What was nested inside a removed inlinee is not counted again.
    fn retain_callees(&mut self, keep: impl Fn(Callee, Function<'_>) -> bool + Sync) -> Result<Amount>;

    /// Takes each count of `other` from the same count here, stopping at 0. No function is removed or added.
    ///
    /// Returns how many functions lost counts, and by how much their totals fell. A function that has another shape
    /// in `other` stays as it is. It fails, and changes nothing, if the two could not be merged.
    fn subtract(&mut self, other: &Self) -> Result<Amount>;

    /// Multiplies every count by `weight`, to the nearest count. One that was not 0 stays at least 1.
    ///
    /// Markers, bitmaps and byte coverage are not scaled. The warnings tell of counts that overflowed.
    fn scale(&mut self, weight: Weight) -> Result<Vec<Warning>>;

    /// How many functions there are, and the total of the profile.
    fn amount(&self) -> Result<Amount> {
        let mut amount = Amount::default();
        self.visit(|function| amount = amount + Amount::of(function.total))?;
        Ok(amount)
    }
}
