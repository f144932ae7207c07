//! The distinct records, mappings, file tables and names of all the objects.
//!
//! The test programs of a project share nearly all their functions, so most records are only looked up here, and each
//! distinct thing is decoded once, later. Objects arrive on any thread in any order; everything remembers where it is
//! first in the order of the objects, so the result does not depend on that.

use std::sync::{PoisonError, RwLock};

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use rayon::slice::ParallelSliceMut;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::scan::{Scan, ScannedRecord};
use crate::codec::Cursor;
use crate::coverage::mapping;
use crate::diagnostic::Result;

/// An object, by its place among the files and among the members of its archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ObjectId {
    pub file: u32,
    pub member: u32,
}

/// Where some bytes lie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin {
    pub object: ObjectId,
    pub offset: usize,
}

/// A copy of bytes from an object, and a number that is needed to decode them.
pub(super) struct Encoded {
    pub bytes: Box<[u8]>,
    pub parameter: u64,
    pub origin: Origin,
}

impl Encoded {
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor::with_offset(&self.bytes, self.origin.offset)
    }
}

/// The same before it is known to be new.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    content: Cursor<'a>,
    parameter: u64,
    fingerprint: u128,
}

impl<'a> Candidate<'a> {
    fn new(content: Cursor<'a>, parameter: u64) -> Self {
        Self { content, parameter, fingerprint: xxh3_128_with_seed(content.rest(), parameter) }
    }
}

#[derive(Default)]
pub(super) struct Distinct {
    ids: HashMap<u128, u32>,
    pub items: Vec<Encoded>,
}

impl Distinct {
    fn add(&mut self, Candidate { content, parameter, fingerprint }: Candidate<'_>, object: ObjectId) -> u32 {
        let origin = Origin { object, offset: content.offset() };
        let id = *self.ids.entry(fingerprint).or_insert_with(|| {
            self.items.push(Encoded { bytes: content.rest().into(), parameter, origin });
            self.items.len() as u32 - 1
        });
        let known = &mut self.items[id as usize];
        known.origin = known.origin.min(origin);
        id
    }
}

/// A function's files, as indices into a file table.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct FileIndices {
    pub table: u32,
    pub indices: Vec<u32>,
}

/// Records are matched with the profile in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub object: ObjectId,
    record: u32,
}

pub(super) struct Record {
    pub name_hash: u64,
    pub hash: u64,
    /// A value of [`Catalog::file_lists`].
    pub file_list: u32,
    /// An index into [`Catalog::mappings`].
    pub mapping: u32,
    pub rank: Rank,
    pub is_shadowed: bool,
    /// How many objects hold it, once the catalog is finished.
    pub copies: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RecordKey {
    name_hash: u64,
    fingerprint: u64,
}

impl RecordKey {
    fn of(record: &ScannedRecord<'_>) -> Self {
        Self { name_hash: record.name_hash, fingerprint: record.fingerprint ^ u64::from(record.is_shadowed) }
    }
}

#[derive(Default)]
pub(super) struct Catalog {
    pub records: Vec<Record>,
    /// The parameter of each is its version.
    pub file_tables: Distinct,
    pub file_lists: HashMap<FileIndices, u32>,
    /// The parameter of each is its number of file ids.
    pub mappings: Distinct,
    /// The parameter of each is its inflated size, or 0 if it is plain.
    pub name_chunks: Distinct,
}

/// A catalog that threads are still adding to.
#[derive(Default)]
pub(super) struct CatalogBuilder(RwLock<State>);

#[derive(Default)]
struct State {
    record_ids: HashMap<RecordKey, u32>,
    /// By record id, as are the copies. These two are all that a known record touches, so they are kept small and apart.
    sightings: Vec<Sighting>,
    copies: Vec<u32>,
    catalog: Catalog,
}

/// A record's key, and the object that was the first to add it.
struct Sighting {
    key: RecordKey,
    object: ObjectId,
}

/// The records of an object, by whether an earlier object has them.
#[derive(Default)]
struct Lookup {
    known_ids: Vec<u32>,
    other_indices: Vec<u32>,
}

/// A record that the catalog lacked when it was looked up, or had only from a later object.
struct NewRecord<'a> {
    scanned: &'a ScannedRecord<'a>,
    rank: Rank,
    file_indices: Vec<u32>,
    mapping: Candidate<'a>,
}

impl CatalogBuilder {
    pub fn add(&self, scan: &Scan<'_>, object: ObjectId) -> Result<()> {
        // All that can be is done before the lock for writing is taken.
        let Lookup { known_ids, other_indices } = self.look_up(scan, object);
        let mut new_records = Vec::new();
        for record in other_indices {
            let scanned = &scan.records[record as usize];
            let mut content = scanned.content;
            let file_indices = mapping::read_file_indices(&mut content, scan.tables[scanned.table as usize].size)?;
            let mapping = Candidate::new(content, file_indices.len() as u64);
            new_records.push(NewRecord { scanned, rank: Rank { object, record }, file_indices, mapping });
        }
        let tables = scan.tables.iter().map(|table| Candidate::new(table.content, table.version.into()));
        let chunks = scan.name_chunks.iter().map(|chunk| {
            Candidate::new(Cursor::with_offset(chunk.payload, chunk.offset), chunk.inflated_size.unwrap_or(0))
        });
        let (tables, chunks): (Vec<_>, Vec<_>) = (tables.collect(), chunks.collect());

        let mut state = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let table_ids: Vec<_> = tables.into_iter().map(|table| state.catalog.file_tables.add(table, object)).collect();
        for chunk in chunks {
            state.catalog.name_chunks.add(chunk, object);
        }
        known_ids.into_iter().for_each(|id| state.copies[id as usize] += 1);
        new_records.into_iter().for_each(|record| state.add_record(record, &table_ids));
        Ok(())
    }

    fn look_up(&self, scan: &Scan<'_>, object: ObjectId) -> Lookup {
        let state = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let mut lookup = Lookup::default();
        let mut expected_id = 0;
        for (index, key) in (0..).zip(scan.records.iter().map(RecordKey::of)) {
            // A library's records come in the same order in every program, so the next id is a good guess, and
            // checking it does not miss the cache as the hash table does.
            let is_expected = state.sightings.get(expected_id as usize).is_some_and(|next| next.key == key);
            let id = if is_expected { Some(expected_id) } else { state.record_ids.get(&key).copied() };
            expected_id = id.map_or(expected_id, |id| id + 1);
            match id.filter(|&id| state.sightings[id as usize].object < object) {
                Some(id) => lookup.known_ids.push(id),
                None => lookup.other_indices.push(index),
            }
        }
        lookup
    }

    /// The catalog, with its records in order of rank.
    pub fn finish(self) -> Catalog {
        let State { mut catalog, copies, .. } = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        catalog.records.iter_mut().zip(copies).for_each(|(record, copies)| record.copies = copies);
        catalog.records.par_sort_by_key(|record| record.rank);
        catalog
    }
}

impl State {
    fn add_record(&mut self, new: NewRecord<'_>, table_ids: &[u32]) {
        let NewRecord { scanned, rank, file_indices, mapping } = new;
        let catalog = &mut self.catalog;
        let mapping = catalog.mappings.add(mapping, rank.object);
        match self.record_ids.entry(RecordKey::of(scanned)) {
            Entry::Occupied(entry) => {
                let known = &mut catalog.records[*entry.get() as usize];
                known.rank = known.rank.min(rank);
                self.copies[*entry.get() as usize] += 1;
            }
            Entry::Vacant(entry) => {
                self.sightings.push(Sighting { key: *entry.key(), object: rank.object });
                self.copies.push(1);
                entry.insert(catalog.records.len() as u32);
                let files = FileIndices { table: table_ids[scanned.table as usize], indices: file_indices };
                let next_list = catalog.file_lists.len() as u32;
                let file_list = *catalog.file_lists.entry(files).or_insert(next_list);
                let &ScannedRecord { name_hash, hash, is_shadowed, .. } = scanned;
                catalog.records.push(Record { name_hash, hash, file_list, mapping, rank, is_shadowed, copies: 0 });
            }
        }
    }
}
