//! Finding the input that made a count overflow.
//!
//! Sums are made in any order, so the input at which one overflowed is a matter of chance. Overflows are rare, so the
//! few functions concerned are simply added again, in input order.

use super::accumulator::InstrSum;
use super::options::MergeOptions;
use crate::diagnostic::{Warning, WarningKind, Warnings};
use crate::instr::profile::Profile;
use crate::profile::MergeRules;

impl InstrSum {
    /// An empty sum that adds only the functions that have overflowed in `profile`, if any have.
    pub fn tracer_for(profile: &Profile, options: MergeOptions, rules: MergeRules) -> Option<Self> {
        let new_sum = || Self {
            traced: Some(profile.overflowed.clone()),
            ..Self::new(options, rules, profile.cells.resources())
        };
        (!profile.overflowed.is_empty()).then(new_sum)
    }
}

impl Profile {
    /// Names the input of each overflow, as the `traced` profile found it. Without that profile, the warnings name no
    /// input.
    pub(crate) fn blame_overflows(&mut self, traced: Option<Self>) {
        let is_overflow = |warning: &Warning| warning.kind() == WarningKind::Overflow && warning.function().is_some();
        let (ours, others): (Vec<_>, Vec<_>) = std::mem::take(&mut self.warnings).into_iter().partition(is_overflow);
        let mut warnings = Warnings::default();
        warnings.extend(others);
        match traced {
            Some(traced) => warnings.extend(traced.warnings.into_iter().filter(is_overflow)),
            None => {
                warnings.extend(ours.into_iter().map(|warning| warning.without_file().at_order(u64::MAX).repeated(1)))
            }
        }
        self.warnings = warnings.into_vec();
    }
}
