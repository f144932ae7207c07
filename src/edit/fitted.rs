//! The account of fitting a profile to another build of its program.

use std::fmt;
use std::iter::Sum;

use super::change::PercentInWords;
use crate::binary::Fit;

/// What a build can do with the counts of a profile that was fitted to it.
///
/// It prints as `40% fitted as it was, 55% was renamed, and 5% is lost`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Fitted {
    /// The counts that the build would have found anyway.
    pub as_it_was: u128,
    /// The counts that it finds under their new names.
    pub renamed: u128,
    /// The counts of functions that are gone, have changed, or cannot be told from a namesake.
    pub lost: u128,
}

impl Fitted {
    pub(crate) fn add(&mut self, fit: Fit, counts: u128) {
        match fit {
            Fit::AsItIs => self.as_it_was += counts,
            Fit::Renamed(_) => self.renamed += counts,
            Fit::Reshaped | Fit::Gone => self.lost += counts,
        }
    }
}

impl Sum for Fitted {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            as_it_was: sum.as_it_was + part.as_it_was,
            renamed: sum.renamed + part.renamed,
            lost: sum.lost + part.lost,
        })
    }
}

impl fmt::Display for Fitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = (self.as_it_was + self.renamed + self.lost) as f64;
        let [as_it_was, renamed, lost] =
            [self.as_it_was, self.renamed, self.lost].map(|counts| PercentInWords::of(counts as f64, total));
        write!(f, "{as_it_was} fitted as it was, {renamed} was renamed, and {lost} is lost")
    }
}
