//! Finding the few names of a cell that have something to add up, so that the other records need not be unpacked.

use hashbrown::HashSet;

use super::record::PackedRecord;

/// The names that occur more than once in a cell, by hash. If two names share a hash, they are only unpacked
/// needlessly.
#[derive(Default)]
pub(in crate::instr) struct RepeatedNames {
    seen: HashSet<u64>,
    repeated: HashSet<u64>,
    /// The bytes of the records that are not the first of their name.
    pub surplus_bytes: usize,
}

impl RepeatedNames {
    /// Makes it ready for another cell.
    pub fn clear(&mut self) {
        self.seen.clear();
        self.repeated.clear();
        self.surplus_bytes = 0;
    }

    #[inline]
    pub fn note(&mut self, record: PackedRecord<'_>) {
        if !self.seen.insert(record.name_hash()) {
            self.surplus_bytes += record.bytes.len();
            self.include(record);
        }
    }

    /// Treats a name as repeated, whether it is or not.
    pub fn include(&mut self, record: PackedRecord<'_>) {
        self.repeated.insert(record.name_hash());
    }

    #[inline]
    pub fn has(&self, record: PackedRecord<'_>) -> bool {
        self.repeated.contains(&record.name_hash())
    }

    /// The number of records in a piece of the cell, unless one of them is repeated.
    pub fn count_unrepeated(&self, mut piece: &[u8]) -> Option<usize> {
        let mut records = std::iter::from_fn(|| PackedRecord::split_off(&mut piece));
        records.try_fold(0, |count, record| (!self.has(record)).then_some(count + 1))
    }

    pub fn is_empty(&self) -> bool {
        self.repeated.is_empty()
    }
}
