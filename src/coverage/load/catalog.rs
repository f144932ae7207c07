//! The distinct records, mappings, file tables and names of all the objects.
//!
//! The test programs of a project share nearly all their functions. So most records are only looked up here, and each
//! distinct item is decoded once, later. Objects are added on any thread in any order. Each item keeps its earliest
//! position in the order of the objects, so the result does not depend on timing.

use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::scan::{ObjectScan, ScannedRecord};
use crate::codec::Cursor;
use crate::coverage::mapping;
use crate::diagnostic::Result;

/// An object, by its index among the files and among the members of its archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ObjectId {
    pub file: u32,
    pub member: u32,
}

/// Where some bytes lie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ByteOrigin {
    pub object: ObjectId,
    pub offset: usize,
}

/// A copy of bytes from an object, and a number that is needed to decode them.
pub(super) struct EncodedItem {
    pub bytes: Box<[u8]>,
    pub parameter: u64,
    pub origin: ByteOrigin,
}

impl EncodedItem {
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor::with_offset(&self.bytes, self.origin.offset)
    }
}

/// The bytes of an item in an object, before they are known to be new.
#[derive(Clone, Copy)]
struct BorrowedItem<'a> {
    content: Cursor<'a>,
    parameter: u64,
    fingerprint: u128,
}

impl<'a> BorrowedItem<'a> {
    fn new(content: Cursor<'a>, parameter: u64) -> Self {
        Self { content, parameter, fingerprint: xxh3_128_with_seed(content.rest(), parameter) }
    }
}

#[derive(Default)]
pub(super) struct DistinctItems {
    ids: HashMap<u128, u32>,
    pub items: Vec<EncodedItem>,
}

impl DistinctItems {
    fn add(&mut self, BorrowedItem { content, parameter, fingerprint }: BorrowedItem<'_>, object: ObjectId) -> u32 {
        let origin = ByteOrigin { object, offset: content.offset() };
        let id = *self.ids.entry(fingerprint).or_insert_with(|| {
            self.items.push(EncodedItem { bytes: content.rest().into(), parameter, origin });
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

/// The position of a record in the order of the objects, in which records are matched with the profile.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RecordRank {
    pub object: ObjectId,
    record: u32,
}

/// One function in the mapping section of any object.
pub(super) struct FunctionRecord {
    pub name_hash: u64,
    pub hash: u64,
    /// A value of [`Catalog::file_lists`].
    pub file_list: u32,
    /// An index into [`Catalog::mappings`].
    pub mapping: u32,
    pub rank: RecordRank,
    /// Whether LLVM overlooks it, because its object has an earlier record of the same name.
    pub is_shadowed: bool,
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
    /// The records, in the order in which threads added them. An index here is a record's id.
    pub records: Vec<FunctionRecord>,
    /// The distinct file tables. The parameter of each is its format version.
    pub file_tables: DistinctItems,
    pub file_lists: HashMap<FileIndices, u32>,
    /// The distinct mappings. The parameter of each is its number of file ids.
    pub mappings: DistinctItems,
    /// The distinct chunks of names. The parameter of each is its inflated size, or 0 if it is not compressed.
    pub name_chunks: DistinctItems,
}

/// Which items of the catalog one object has.
#[derive(Default)]
pub(super) struct ObjectItems {
    /// The ids of its records. Those of a library follow each other, so a few ranges hold thousands.
    records: Vec<Range<u32>>,
    pub name_chunks: Vec<u32>,
}

impl ObjectItems {
    fn add_record(&mut self, id: u32) {
        match self.records.last_mut() {
            Some(last) if last.end == id => last.end += 1,
            _ => self.records.push(id..id + 1),
        }
    }

    pub fn record_ids(&self) -> impl Iterator<Item = usize> {
        self.records.iter().flat_map(|ids| ids.start as usize..ids.end as usize)
    }
}

/// A catalog that threads are still adding to.
#[derive(Default)]
pub(super) struct CatalogBuilder(RwLock<GrowingCatalog>);

#[derive(Default)]
struct GrowingCatalog {
    record_ids: HashMap<RecordKey, u32>,
    /// The key of each record, by id. Looking up a known record touches only this, so it is kept small and separate.
    known_records: Vec<KnownRecord>,
    catalog: Catalog,
}

/// A record's key, and the object that was the first to add it.
struct KnownRecord {
    key: RecordKey,
    object: ObjectId,
}

/// A record that the catalog lacked when it was looked up, or had only from a later object.
struct NewRecord<'a> {
    scanned: &'a ScannedRecord<'a>,
    rank: RecordRank,
    file_indices: Vec<u32>,
    mapping: BorrowedItem<'a>,
}

impl CatalogBuilder {
    pub fn add(&self, scan: &ObjectScan<'_>, object: ObjectId) -> Result<ObjectItems> {
        // As much work as possible is done before the write lock is taken, because that stops all other threads.
        let mut items = ObjectItems::default();
        let mut new_records = Vec::new();
        for record in self.find_known(scan, object, &mut items) {
            let scanned = &scan.records[record as usize];
            let mut content = scanned.content;
            let file_indices = mapping::read_file_indices(&mut content, scan.tables[scanned.table as usize].size)?;
            let mapping = BorrowedItem::new(content, file_indices.len() as u64);
            new_records.push(NewRecord { scanned, rank: RecordRank { object, record }, file_indices, mapping });
        }
        let tables: Vec<_> = scan.tables.iter().map(|it| BorrowedItem::new(it.content, it.version.into())).collect();
        let mut chunks = Vec::new();
        for chunk in &scan.name_chunks {
            let content = Cursor::with_offset(chunk.payload, chunk.offset);
            chunks.push(BorrowedItem::new(content, chunk.inflated_size.unwrap_or(0)));
        }

        let mut growing = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let table_ids: Vec<_> =
            tables.into_iter().map(|table| growing.catalog.file_tables.add(table, object)).collect();
        for chunk in chunks {
            items.name_chunks.push(growing.catalog.name_chunks.add(chunk, object));
        }
        for record in new_records {
            items.add_record(growing.add_record(record, &table_ids));
        }
        Ok(items)
    }

    /// Adds the records that an earlier object has to `items`, and returns the indices of the others.
    fn find_known(&self, scan: &ObjectScan<'_>, object: ObjectId, items: &mut ObjectItems) -> Vec<u32> {
        let growing = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let mut others = Vec::new();
        let mut expected_id = 0;
        for (index, key) in (0..).zip(scan.records.iter().map(RecordKey::of)) {
            // A library's records come in the same order in every program, so the next id is a good guess, and
            // checking it does not miss the cache as the hash table does.
            let is_expected = growing.known_records.get(expected_id as usize).is_some_and(|next| next.key == key);
            let id = if is_expected { Some(expected_id) } else { growing.record_ids.get(&key).copied() };
            expected_id = id.map_or(expected_id, |id| id + 1);
            match id.filter(|&id| growing.known_records[id as usize].object < object) {
                Some(id) => items.add_record(id),
                None => others.push(index),
            }
        }
        others
    }

    pub fn finish(self) -> Catalog {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).catalog
    }
}

impl GrowingCatalog {
    /// Returns the record's id.
    fn add_record(&mut self, new: NewRecord<'_>, table_ids: &[u32]) -> u32 {
        let NewRecord { scanned, rank, file_indices, mapping } = new;
        let catalog = &mut self.catalog;
        let mapping = catalog.mappings.add(mapping, rank.object);
        match self.record_ids.entry(RecordKey::of(scanned)) {
            Entry::Occupied(entry) => {
                let known = &mut catalog.records[*entry.get() as usize];
                known.rank = known.rank.min(rank);
                *entry.get()
            }
            Entry::Vacant(entry) => {
                self.known_records.push(KnownRecord { key: *entry.key(), object: rank.object });
                let id = *entry.insert(catalog.records.len() as u32);
                let files = FileIndices { table: table_ids[scanned.table as usize], indices: file_indices };
                let next_list = catalog.file_lists.len() as u32;
                let file_list = *catalog.file_lists.entry(files).or_insert(next_list);
                let &ScannedRecord { name_hash, hash, is_shadowed, .. } = scanned;
                catalog.records.push(FunctionRecord { name_hash, hash, file_list, mapping, rank, is_shadowed });
                id
            }
        }
    }
}
