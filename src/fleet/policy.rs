//! How many bad inputs a merge tolerates.

use std::fmt;
use std::str::FromStr;

use crate::diagnostic::{Error, ErrorKind, Fault, Remedy, Result};
use crate::text;

/// When bad inputs fail a merge. One that is tolerated is left out whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureMode {
    /// Fail if any input is bad.
    #[default]
    Any,
    /// Fail only if all inputs are bad.
    All,
    /// Never fail.
    Warn,
}

/// A budget of bad inputs. It parses from `3` or `0.5%`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum MaxRejected {
    /// So many inputs.
    Count(u64),
    /// This share of all inputs, from 0 to 100.
    Percent(f64),
}

impl FromStr for MaxRejected {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let budget = match word.strip_suffix('%') {
            Some(number) => number.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None => text::decimal(word.as_bytes()).map(Self::Count),
        };
        budget.ok_or_else(|| Error::usage("expected a number of inputs, or a share from 0% to 100%"))
    }
}

impl fmt::Display for MaxRejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

impl MaxRejected {
    fn allows(self, rejected: u64, total: u64) -> bool {
        match self {
            Self::Count(count) => rejected <= count,
            // One division rounds just as the parsing of the share did, so an exact tie is allowed.
            Self::Percent(share) => rejected as f64 * 100.0 / total as f64 <= share,
        }
    }
}

/// Which failures of single inputs a merge survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tolerance {
    /// It survives inputs that are damaged or unavailable. The failure mode then judges how many there were.
    BadInputs,
    /// It also survives incompatible inputs and failures of the system on one input, since nobody watches a collector.
    Everything,
}

impl Tolerance {
    pub(super) fn allows(self, fault: Fault) -> bool {
        self == Self::Everything || matches!(fault, Fault::BadInput | Fault::Unavailable)
    }
}

/// Fails if `rejected` of `total` inputs are more than either rule tolerates.
pub(super) fn enforce(rejected: u64, total: u64, mode: FailureMode, budget: Option<MaxRejected>) -> Result<()> {
    let refusal = |rule: &str| {
        Error::new(
            ErrorKind::Denied,
            format_args!(
                "no profile can be merged: {rejected} of {total} inputs rejected{rule}, so nothing was written"
            ),
        )
    };
    match (mode, budget) {
        _ if rejected == 0 => Ok(()),
        (FailureMode::Any | FailureMode::All, _) if rejected == total => Err(refusal("")),
        (FailureMode::Any, _) => Err(refusal("").with_remedy(Remedy::TolerateRejected)),
        (_, Some(budget)) if !budget.allows(rejected, total) => {
            Err(refusal(&format!(", more than the {budget} allowed")).with_remedy(Remedy::RaiseRejectedBudget))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_that_is_met_exactly_is_allowed() {
        for rejected in 0..10_000 {
            let budget: MaxRejected = format!("{}.{:02}%", rejected / 100, rejected % 100).parse().unwrap();
            assert!(budget.allows(rejected, 10_000) && !budget.allows(rejected + 1, 10_000), "{budget}");
        }
    }

    #[test]
    fn a_budget_is_a_count_or_a_share() {
        for word in ["", "-1", "1.5", "%", "101%", "-1%", "nan%", "0,5%"] {
            assert!(word.parse::<MaxRejected>().is_err(), "{word}");
        }
    }
}
