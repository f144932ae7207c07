//! Reading many profiles without merging them.

use super::contents::Contents;
use super::{raw, reader};
use crate::binary::Binaries;
use crate::diagnostic::Result;
use crate::system::Memory;

/// Remembers the programs of raw profiles, so that their later runs are checked as fast as in a merge.
pub(crate) struct Checker {
    caches: raw::Caches,
    wild: raw::WildCounters,
}

impl Checker {
    pub fn new() -> Self {
        Self { caches: raw::Caches::new(&Memory::default()), wild: raw::WildCounters::Refuse }
    }

    /// A checker for reports, to which a wild counter is only a warning.
    pub fn keeping_wild_counters() -> Self {
        Self { wild: raw::WildCounters::Keep, ..Self::new() }
    }

    pub fn read<'a>(&self, bytes: &'a [u8], binaries: &Binaries) -> Result<Contents<'a>> {
        reader::read_with(
            bytes,
            raw::Context { binaries, caches: Some(&self.caches), wild: self.wild, reserve: &|_| Ok(()) },
        )
    }

    /// Frees the programs that had to make room.
    pub fn tidy(&self) {
        drop(self.caches.take_evicted());
    }
}
