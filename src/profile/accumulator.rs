//! What the running sum of each kind of profile offers to the driver.

use super::input::Input;
use super::variant::Variant;
use crate::diagnostic::Result;

/// An input that has been checked whole, and of which nothing has been added.
pub(crate) trait CheckedInput {
    /// The variant with which other inputs must be compatible. An input without data has none, and is compatible with
    /// any.
    fn variant(&self) -> Option<Variant>;

    /// The sum of its counters, or of its top-level functions' totals, before its weight. It may take a pass.
    fn total(&self) -> u128;

    /// The build ids of the programs that the input came from.
    fn build_ids(&self) -> &[Vec<u8>] {
        &[]
    }
}

/// The part of an input whose effect depends on input order, such as its temporal trace.
pub(crate) trait OrderedPart: Send {
    /// Its heap bytes, so that what waits for a slow earlier input can be bounded.
    fn held_bytes(&self) -> usize;
}

/// The running sum of one kind of profile. [`RunningMerge`](super::RunningMerge) calls its steps.
///
/// An input is checked, then its ordered part is committed and the rest is added. The last two may happen in either
/// order. Every step may run on any thread and use rayon, and none waits for another input. Inputs that do not suit
/// each other are kept away from it, or else the sum is thrown away.
pub(crate) trait Accumulator: Sync {
    type Checked<'a>: CheckedInput;
    type Ordered: OrderedPart;

    /// Checks an input whole and adds nothing, so it can still be weighed or refused. An error names the input.
    fn check<'a>(&self, input: &Input<'a>) -> Result<Self::Checked<'a>>;

    /// Takes out the part that must be committed in input order. Most inputs have none.
    fn take_ordered(&self, checked: &mut Self::Checked<'_>, input: &Input<'_>) -> Result<Option<Self::Ordered>>;

    /// Adds the ordered part. The calls come in input order.
    fn commit(&self, ordered: Self::Ordered) -> Result<()>;

    /// Adds the rest, in any order. It fails only if the system does.
    fn add(&self, checked: Self::Checked<'_>, input: &Input<'_>) -> Result<()>;
}
