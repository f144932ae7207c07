//! Reading many profiles without merging them.

use super::contents::Contents;
use super::reader::{self, Caches};
use super::table::Table;
use crate::binary::Binaries;
use crate::error::Result;

/// Remembers programs and names, so that later inputs are checked as fast as in a merge.
pub(crate) struct Checker {
    caches: Caches,
    /// Stays empty, as no run is added to a sum.
    table: Table,
}

impl Checker {
    pub fn new() -> Self {
        Self { caches: Caches::default(), table: Table::new(None) }
    }

    pub fn read<'a>(&self, bytes: &'a [u8], binaries: &Binaries) -> Result<Contents<'a>> {
        reader::read_with(bytes, binaries, Some(&self.caches))
    }

    /// Frees the programs that had to make room.
    pub fn tidy(&self) {
        self.caches.raw.drain_evicted(&self.table, false);
    }
}
