//! Adding and multiplying counts that stop at their ceiling.

use super::names::NameLookup;
use super::node::{CallContext, FunctionTotals};
use crate::diagnostic::{Warning, WarningKind};
use crate::profile::{Unrounded, Weight};

/// Does the arithmetic, and remembers whether a count has overflowed.
#[derive(Clone, Copy, Default)]
pub(super) struct OverflowFlag {
    pub is_set: bool,
}

impl OverflowFlag {
    #[inline]
    pub fn add(&mut self, sum: &mut u64, count: u64) {
        *sum = sum.checked_add(count).unwrap_or_else(|| self.saturate());
    }

    #[inline]
    pub fn add_totals(&mut self, sum: &mut FunctionTotals, totals: FunctionTotals) {
        self.add(&mut sum.total, totals.total);
        self.add(&mut sum.head, totals.head);
    }

    #[inline]
    pub fn add_unrounded(&mut self, sum: &mut Unrounded, count: Unrounded) {
        *sum = sum.saturating_add(count);
        if sum.is_saturated() {
            // The ceiling is whole, so that adding nothing to it later is no overflow.
            *sum = Unrounded::new(self.saturate(), 0);
        }
    }

    #[inline]
    pub fn multiply(&mut self, count: &mut u64, weight: u64) {
        *count = count.checked_mul(weight).unwrap_or_else(|| self.saturate());
    }

    #[inline]
    pub fn weigh(&mut self, count: u64, weight: Weight) -> Unrounded {
        let mut weighed = Unrounded::default();
        self.add_unrounded(&mut weighed, weight.scale(count));
        weighed
    }

    #[cold]
    fn saturate(&mut self) -> u64 {
        self.is_set = true;
        u64::MAX
    }

    /// Clears the flag. If it was set, this is the warning about the function at `context`.
    #[inline]
    pub fn take_warning(&mut self, context: &CallContext, names: &impl NameLookup) -> Option<Warning> {
        std::mem::take(&mut self.is_set).then(|| overflow_warning(&context.text(names)))
    }
}

pub(super) fn overflow_warning(function: &[u8]) -> Warning {
    // The wording is LLVM's, because scripts search for it.
    Warning::new(WarningKind::Overflow, "Counter overflow").in_function(function)
}
