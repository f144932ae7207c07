//! What can go wrong when two profiles of a function are added.

use super::entry::{Body, Entry};
use super::names::Lookup;
use super::node::{Context, Totals};
use crate::warning::{Warning, WarningKind};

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

    pub fn scale(&mut self, totals: &mut Totals, entries: &mut [Entry], weight: u64) {
        let counts = entries.iter_mut().filter(|entry| !entry.is_metadata()).map(|entry| &mut entry.count);
        for count in counts.chain([&mut totals.total, &mut totals.head]) {
            *count = count.checked_mul(weight).unwrap_or_else(|| self.saturate());
        }
    }

    #[cold]
    fn saturate(&mut self) -> u64 {
        self.overflow = true;
        u64::MAX
    }

    /// Whether `body` may be added to a function with this checksum, where 0 is none yet.
    #[inline]
    pub fn admits(&mut self, checksum: u64, body: Body<'_>) -> bool {
        let agrees = checksum == 0 || checksum == body.checksum();
        self.mismatch |= !agrees;
        agrees
    }

    /// Moves what was found to `warnings`, as being about the function at `context`.
    #[inline]
    pub fn report(&mut self, context: &Context, names: &impl Lookup, warnings: &mut impl Extend<Warning>) {
        if *self != Self::default() {
            let Self { overflow, mismatch } = std::mem::take(self);
            let found = [
                mismatch.then(|| Warning::new(WarningKind::HashMismatch, "Function hash mismatch")),
                overflow.then(|| Warning::new(WarningKind::Overflow, "Counter overflow")),
            ];
            warnings.extend(found.into_iter().flatten().map(|warning| warning.in_function(&context.text(names))));
        }
    }
}
