//! What can go wrong when two profiles of a function are added.

use super::names::Lookup;
use super::node::{Context, Totals};
use crate::diagnostic::{Warning, WarningKind};
use crate::profile::Unrounded;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Findings {
    pub overflow: bool,
    pub mismatch: bool,
}

impl Findings {
    #[inline]
    pub fn add(&mut self, sum: &mut u64, count: u64) {
        *sum = sum.checked_add(count).unwrap_or_else(|| self.saturate());
    }

    #[inline]
    pub fn add_totals(&mut self, sum: &mut Totals, totals: Totals) {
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

    #[cold]
    fn saturate(&mut self) -> u64 {
        self.overflow = true;
        u64::MAX
    }

    /// Whether a body with the checksum `theirs` may be added to one with `ours`, where 0 is none yet.
    #[inline]
    pub fn admits(&mut self, ours: u64, theirs: u64) -> bool {
        let agrees = ours == 0 || ours == theirs;
        self.mismatch |= !agrees;
        agrees
    }

    pub fn include(&mut self, other: Self) {
        self.overflow |= other.overflow;
        self.mismatch |= other.mismatch;
    }

    /// Moves what was found to `warnings`, as being about the function at `context`.
    #[inline]
    pub fn report(&mut self, context: &Context, names: &impl Lookup, warnings: &mut impl Extend<Warning>) {
        if *self != Self::default() {
            self.report_as(&context.text(names), warnings);
        }
    }

    /// The same for a function of this name.
    pub fn report_as(&mut self, function: &[u8], warnings: &mut impl Extend<Warning>) {
        let Self { overflow, mismatch } = std::mem::take(self);
        let found = [
            mismatch.then(|| Warning::new(WarningKind::HashMismatch, "Function hash mismatch")),
            overflow.then(|| Warning::new(WarningKind::Overflow, "Counter overflow")),
        ];
        warnings.extend(found.into_iter().flatten().map(|warning| warning.in_function(function)));
    }
}
