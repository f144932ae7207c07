//! What an edit has changed, for reporting to the user.

use std::fmt;

use super::editable::Amount;
use crate::diagnostic::{Warning, counted};

/// One of the edits, in the order in which they apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Step {
    /// [`Edits::normalize_to`](super::Edits::normalize_to).
    Normalize,
    /// [`Edits::subtract`](super::Edits::subtract).
    Subtract,
    /// [`Edits::filter_callees`](super::Edits::filter_callees).
    FilterCallees,
    /// [`Edits::keep_functions`](super::Edits::keep_functions).
    KeepFunctions,
    /// [`Edits::drop_functions`](super::Edits::drop_functions).
    DropFunctions,
    /// [`Edits::only_in`](super::Edits::only_in).
    OnlyIn,
    /// [`Edits::trim_inlinees`](super::Edits::trim_inlinees).
    TrimInlinees,
    /// [`Edits::keep_hottest`](super::Edits::keep_hottest).
    KeepHottest,
    /// Dropping the coldest functions until the output fits.
    LimitSize,
}

/// What one edit did. It prints as the rest of a sentence: `dropped 3 of 5 functions, with 20 of 100 counts (20%)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// The edit.
    pub step: Step,
    /// The profile before it.
    pub before: Amount,
    /// The profile after it.
    pub after: Amount,
    /// The functions, inlinees or call targets that it removed or took counts from, and those counts.
    pub removed: Amount,
    /// What the user should know, such as that a list matched nothing.
    pub warnings: Vec<Warning>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step, before, after, removed: Amount { functions, total }, .. } = self;
        let share = PercentInWords::of(*total as f64, before.total as f64);
        let counts = format!("{total} of {} ({share})", counted(before.total, "count"));
        let all_functions = counted(before.functions, "function");
        match step {
            Step::Normalize => write!(f, "scaled the total from {} to {}", before.total, after.total),
            Step::Subtract => write!(f, "took {counts} from {functions} of {all_functions}"),
            Step::FilterCallees => {
                let callees = if *functions == 1 { "inlinee or call target" } else { "inlinees and call targets" };
                write!(f, "dropped {functions} {callees}, with {}", counted(*total, "count"))
            }
            Step::TrimInlinees => write!(f, "dropped {}, with {counts}", counted(*functions, "inlinee")),
            Step::KeepFunctions | Step::DropFunctions | Step::OnlyIn | Step::KeepHottest | Step::LimitSize => {
                write!(f, "dropped {functions} of {all_functions}, with {counts}")
            }
        }
    }
}

/// A percentage for use in a sentence. It is never rounded to 0% or 100%.
pub(crate) struct PercentInWords(f64);

impl PercentInWords {
    pub fn of(part: f64, whole: f64) -> Self {
        Self(if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
    }
}

impl fmt::Display for PercentInWords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            percent if percent > 0.0 && percent < 0.01 => f.write_str("under 0.01%"),
            percent if percent > 99.99 && percent < 100.0 => f.write_str("over 99.99%"),
            percent => write!(f, "{}%", (percent * 100.0).round() / 100.0),
        }
    }
}
