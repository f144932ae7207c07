//! Reading many profiles without merging them.

use super::cache::Caches;
use crate::binary::Binaries;
use crate::diagnostic::Result;
use crate::instr::read::contents::Contents;
use crate::instr::read::raw::context::ReadContext;
use crate::instr::read::raw::wild::WildCounters;
use crate::instr::read::read_with;
use crate::profile::FileFormat;
use crate::system::Budget;

/// Remembers the programs of raw profiles, so that their later runs are checked as fast as in a merge.
pub(crate) struct Checker {
    caches: Caches,
    wild: WildCounters,
}

impl Checker {
    pub fn new() -> Self {
        Self { caches: Caches::new(&Budget::unlimited()), wild: WildCounters::Refuse }
    }

    /// A checker for reports, to which a wild counter is only a warning.
    pub fn keeping_wild_counters() -> Self {
        Self { wild: WildCounters::Keep, ..Self::new() }
    }

    pub fn read<'a>(&self, bytes: &'a [u8], binaries: &Binaries) -> Result<Contents<'a>> {
        let context = ReadContext { binaries, recall: Some(&self.caches), wild: self.wild, room: None };
        read_with(bytes, FileFormat::of(bytes), context)
    }

    /// Frees the programs that were evicted from the cache.
    pub fn tidy(&self) {
        drop(self.caches.take_evicted());
    }
}
