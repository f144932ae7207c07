//! The options of `overlap`.

use bstr::ByteSlice;

use crate::fleet::Kind;
use crate::inspect::{HotRule, SampleReading};

/// What to compare, and which functions to describe one by one. By default none is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OverlapOptions {
    /// The kind of profile to expect. Without one the profiles decide, and must agree.
    pub kind: Option<Kind>,
    /// For IR profiles: whether the sums are of the counts taken after inlining.
    pub context_sensitive: bool,
    /// Describes the functions whose name or context contains this, unless it is empty.
    pub function: Vec<u8>,
    /// Describes the functions that have at least this count somewhere in the test profile.
    pub value_cutoff: Option<u64>,
    /// For sample profiles: describes the functions whose similarity, from 0 to 1, is below this.
    pub similarity_cutoff: f64,
    pub(crate) hot: HotRule,
    pub(crate) sample_reading: SampleReading,
}

impl OverlapOptions {
    pub(super) fn asks_for(&self, name: &[u8]) -> bool {
        !self.function.is_empty() && name.contains_str(&self.function)
    }
}
