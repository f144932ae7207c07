//! Scaling inputs to one total, so that their weights say how much they matter.

use crate::diagnostic::Result;
use crate::profile::Weight;

/// What is scaled to the given total before its weight applies. One whose total is 0 stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Normalize {
    /// Each profile, also each member of an archive.
    Files(u64),
    /// Each path as a whole, so that a directory or an archive is one workload. The inputs are read twice.
    Operands(u64),
}

impl Normalize {
    /// The total that the command scales to, unless it is told another.
    pub const DEFAULT_TOTAL: u64 = 1_000_000_000;

    /// What the counts of an input are multiplied by, if it has `weight` and belongs to something with `total`.
    pub(super) fn weight(self, weight: Weight, total: u128) -> Result<Weight> {
        let (Self::Files(wanted) | Self::Operands(wanted)) = self;
        if total == 0 {
            return Ok(weight);
        }
        let scaled =
            Weight::ratio(wanted.into(), total).and_then(|factor| factor.times(weight)).map(Weight::as_fraction);
        scaled
            .map_err(|error| error.context(format_args!("cannot scale a total of {total} to {wanted} times {weight}")))
    }
}
