//! Sorting the names of all sets into one table, in which each has its rank for an id.

use std::sync::Arc;

use super::name_sets::{NameRecord, NameSet};
use crate::codec::bit_set::{BitSet, CountedBitSet};
use crate::diagnostic::Result;
use crate::profile::store::{Backing, CELLS, Cells, Loaded, Packer, PieceList, SortedCells, Store};
use crate::sample::names::{NameId, SampleName};
use crate::sample::packed::{NameTable, NameTableBuilder, TableName};
use crate::system::Reservation;

/// The number that stands for an earlier table among the sets.
const EARLIER_TABLE: u32 = u32::MAX;

pub(super) struct NameRanks {
    pub table: Arc<NameTable>,
    /// The set, the id there and the new id of each name. A set has the cell of its number, modulo the cells.
    of_sets: Cells,
    /// The new ids of the names of the earlier table. That was sorted too, so they are in the order of the old ones.
    of_earlier_table: CountedBitSet,
    _memory: Reservation,
}

/// The names of one cell, in order.
#[derive(Default)]
struct SortedNames {
    /// The first record of each name, and whether any of its records is for a symbol.
    records: Vec<u8>,
    are_symbols: Vec<bool>,
    /// For each record, its set, its id there, and how many of these names come before it.
    ids: Vec<[u32; 3]>,
}

impl NameRanks {
    pub fn new(earlier: Option<&NameTable>, sets: &[Arc<NameSet>], backing: &Arc<Backing>) -> Result<Self> {
        let mut records = PieceList::new(backing);
        if let Some(earlier) = earlier {
            earlier.for_each(|id, name| NameRecord::push(&mut records, EARLIER_TABLE, id, name))?;
        }
        for set in sets {
            records.append(set.records()?)?;
        }
        let mut sorted = SortedCells::new(records.into_cells()?, NameRecord::split_off, push_name_key)?;

        let most_ids = earlier.map_or(0, |_| sorted.cells.records() + 1);
        let memory =
            backing.resources.budget.reserve("numbering the names of this result", BitSet::bytes_for(most_ids))?;
        let of_earlier_table = BitSet::new(most_ids);
        let cells = sets.len().clamp(1, CELLS);
        let of_sets = Store::with_cells(Arc::clone(backing), cells);
        let mut table = NameTableBuilder::new(backing);
        let mut names_before = 0;
        let mut packer = Packer::default();
        let keep = |names: &mut SortedNames| {
            let mut records = &names.records[..];
            let records = std::iter::from_fn(|| NameRecord::split_off(&mut records).and_then(NameRecord::parse));
            for ((_, name), &is_symbol) in records.zip(&names.are_symbols) {
                table.push(TableName { is_symbol, ..name })?;
            }
            for &[set, id, place] in &names.ids {
                let new_id = names_before + place + 1;
                if set == EARLIER_TABLE {
                    of_earlier_table.insert(new_id as usize);
                } else {
                    packer.pack_value(set as usize % cells, &[set, id, new_id]);
                }
            }
            names_before += names.are_symbols.len() as u32;
            of_sets.put(&mut packer).map(drop)
        };
        let unsorted = sorted.take_cells();
        let (slots, _workspace) = unsorted.reserve_slots(unsorted.workspace())?;
        let sort = |names: &mut SortedNames, _, loaded: &Loaded<'_>| {
            names.fill(&sorted.sort(loaded));
            Ok(())
        };
        unsorted.map_in_order(slots, sort, keep)?;
        Ok(Self {
            table: table.finish()?,
            of_sets: of_sets.into_cells()?,
            of_earlier_table: of_earlier_table.into_counted(),
            _memory: memory,
        })
    }

    /// For the index of each id of a set, the new one. It is a small part of what the set took in memory.
    pub fn of_set(&self, set: &NameSet) -> Result<(Vec<NameId>, Reservation)> {
        let mut new_ids = vec![NameId::NONE];
        self.of_sets.only(set.number as usize % self.of_sets.count()).for_each_piece(|loaded| {
            for [_, id, new_id] in loaded.values::<[u32; 3]>().filter(|&[number, ..]| number == set.number) {
                new_ids.resize(new_ids.len().max(id as usize + 1), NameId::NONE);
                new_ids[id as usize] = NameId(new_id);
            }
            Ok(())
        })?;
        let memory = self.of_sets.budget().overdraw(size_of_val(&new_ids[..]));
        Ok((new_ids, memory))
    }

    #[inline]
    pub fn of_earlier(&self, id: NameId) -> NameId {
        if id == NameId::NONE || self.of_earlier_table.len() == self.table.len() {
            return id;
        }
        NameId(self.of_earlier_table.nth(id.index() - 1) as u32)
    }
}

/// Names sort as [`SampleName`] does: bare MD5s by number, and then the others by their bytes.
fn push_name_key(record: &[u8], key: &mut Vec<u8>) {
    match NameRecord::parse(record).map(|(_, name)| name.name) {
        Some(SampleName::Md5(md5)) => {
            key.push(0);
            key.extend_from_slice(&md5.to_be_bytes());
        }
        Some(SampleName::Text(text)) => {
            key.push(1);
            key.extend_from_slice(text);
        }
        None => {}
    }
}

impl SortedNames {
    fn fill(&mut self, sorted: &[&[u8]]) {
        self.records.clear();
        self.are_symbols.clear();
        self.ids.clear();
        let mut previous = None;
        for &bytes in sorted {
            let Some((record, name)) = NameRecord::parse(bytes) else { continue };
            if previous.replace((name.md5, name.name)) != Some((name.md5, name.name)) {
                self.records.extend_from_slice(bytes);
                self.are_symbols.push(false);
            }
            let place = self.are_symbols.len() - 1;
            self.are_symbols[place] |= name.is_symbol;
            self.ids.push([record.set.get(), record.id.get(), place as u32]);
        }
    }
}
