//! Fetching entries from memory before they are needed.

use crate::codec::vector::{CACHE_LINE, prefetch, prefetch_address};
use crate::sample::flat::FlatEntry;

/// The address of some entries. It is only a hint to the processor, so it borrows nothing and may go stale.
#[derive(Clone, Copy, Default)]
pub(super) struct UpcomingEntries(usize);

impl UpcomingEntries {
    /// About `steps` calls of [`Self::fetch`] will follow. It asks at once for some of the entries past those.
    #[inline]
    pub fn new(entries: &[FlatEntry], steps: usize) -> Self {
        const MOST_LINES: usize = 24;
        let unreached = entries.get(steps..).unwrap_or_default();
        prefetch(unreached, size_of_val(unreached).div_ceil(CACHE_LINE).min(MOST_LINES));
        Self(entries.as_ptr().addr())
    }

    /// Asks for the entry at `index`, which need not exist.
    #[inline(always)]
    pub fn fetch(self, index: usize) {
        prefetch_address(self.0.wrapping_add(index * size_of::<FlatEntry>()));
    }
}
