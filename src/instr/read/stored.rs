//! The records of an input that is too large for memory. They wait in a store of their own until the whole input has
//! been checked.

use hashbrown::HashSet;

use super::room::ReadingRoom;
use crate::diagnostic::Result;
use crate::instr::origin::{Arrival, RecordSource};
use crate::instr::packed::record::PackRecords;
use crate::instr::record::RecordRef;
use crate::profile::store::{Cells, Packer, Store};
use crate::profile::{StaticName, Weight};

/// How much is packed before it goes to the store.
const PACKED_BYTES: usize = 256 << 10;

/// Within a cell, the records are in the order of their file. The origin of each has its index in that file.
pub(in crate::instr) struct StoredRecords {
    pub cells: Cells,
    pub total: u128,
    /// The names that a text gives those call targets that are static functions, if they are wanted.
    pub static_targets: HashSet<Vec<u8>>,
}

pub(super) struct StoredRecordsBuilder {
    store: Store,
    packer: Packer,
    appended: usize,
    total: u128,
    static_targets: Option<HashSet<Vec<u8>>>,
}

impl StoredRecordsBuilder {
    pub fn new(room: &ReadingRoom<'_>) -> Self {
        let static_targets = room.wants_static_targets.then(HashSet::new);
        Self {
            store: Store::new(room.backing.clone()),
            packer: Packer::default(),
            appended: 0,
            total: 0,
            static_targets,
        }
    }

    /// Stores the next record of the file. Its origin keeps `offset` in place of the number of an input.
    pub fn append(&mut self, record: &RecordRef<'_>, offset: u64) -> Result<()> {
        let arrival = RecordSource::new("", offset, Weight::ONE).arrival(record, self.appended);
        self.appended += 1;
        self.push(record, &arrival)
    }

    pub fn push(&mut self, record: &RecordRef<'_>, arrival: &Arrival) -> Result<()> {
        self.total += record.total();
        self.packer.push(record, arrival);
        if self.packer.len() >= PACKED_BYTES {
            self.store.backing.resources.progress.check_cancelled()?;
            self.store.put(&mut self.packer)?;
        }
        Ok(())
    }

    pub fn note_target(&mut self, name: &[u8]) {
        if let Some(targets) = &mut self.static_targets
            && StaticName::parse(name).is_some()
        {
            targets.get_or_insert_with(name, <[u8]>::to_vec);
        }
    }

    pub fn finish(mut self) -> Result<StoredRecords> {
        self.store.put(&mut self.packer)?;
        let static_targets = self.static_targets.unwrap_or_default();
        Ok(StoredRecords { cells: self.store.into_cells()?, total: self.total, static_targets })
    }
}
