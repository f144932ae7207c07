//! The distinct records of all the objects, with their names, sources and mappings decoded.

use bstr::ByteSlice;
use hashbrown::HashSet;
use rayon::prelude::*;

use super::catalog::{Catalog, EncodedItem, FunctionRecord, RecordRank};
use super::file_lists::FileLists;
use super::names::{self, RecordNames};
use super::objects::{MappedObject, ObjectFiles};
use crate::coverage::findings::{Mismatch, MismatchCause};
use crate::coverage::instance::{Executions, InstanceTables, NameRef, PathId, Standing, StoredInstance};
use crate::coverage::mapping::{Counter, Mapping};
use crate::coverage::sources::{Locator, SourceLocation};
use crate::diagnostic::{Error, Printable, Result, Warning};

/// A record, by its index in the catalog.
pub(in crate::coverage) type RecordId = usize;

pub(in crate::coverage) struct Records {
    pub(super) objects: ObjectFiles,
    stored: Vec<FunctionRecord>,
    names: RecordNames,
    file_lists: FileLists,
    mappings: Vec<Mapping>,
    /// How many objects hold each record.
    copies: Vec<u32>,
}

/// One record, with all that it refers to.
#[derive(Clone, Copy)]
pub(in crate::coverage) struct DecodedRecord<'a> {
    pub id: RecordId,
    /// The name as the profile has it.
    pub name: &'a [u8],
    pub name_hash: u64,
    /// The hash of the function's structure.
    pub hash: u64,
    pub mapping: &'a Mapping,
    pub file_list: u32,
    /// The source of file id 0.
    pub path: PathId,
    /// Whether LLVM overlooks the record, because its object has an earlier one of the same name.
    pub is_shadowed: bool,
}

impl DecodedRecord<'_> {
    /// Whether the record only stands for a function that its translation unit does not use.
    pub fn is_placeholder(&self) -> bool {
        self.hash == 0 && self.mapping.regions.iter().all(|region| region.counter == Counter::Zero)
    }

    /// Whether this is the `main` of C or C++, which no two programs share.
    pub fn is_main(&self) -> bool {
        self.name == b"main"
    }
}

impl Records {
    pub(super) fn decode(
        catalog: Catalog,
        objects: ObjectFiles,
        compilation_dir: Option<&[u8]>,
        locator: &Locator,
    ) -> Result<Self> {
        let read_mapping = |_, stored: &EncodedItem| Mapping::read(stored.cursor(), stored.parameter as u32);
        let (names, (file_lists, mappings)) = rayon::join(
            || names::resolve(&catalog, &objects),
            || {
                let file_lists = FileLists::resolve(&catalog, &objects, compilation_dir, locator);
                (file_lists, objects.decode_all(&catalog.mappings.items, read_mapping))
            },
        );
        let mut copies = vec![0; catalog.records.len()];
        for id in objects.all().flat_map(|object| object.items.record_ids()) {
            copies[id] += 1;
        }
        Ok(Self {
            file_lists: file_lists?,
            mappings: mappings?,
            names: names?,
            stored: catalog.records,
            objects,
            copies,
        })
    }

    pub fn len(&self) -> usize {
        self.stored.len()
    }

    pub fn get(&self, id: RecordId) -> DecodedRecord<'_> {
        let &FunctionRecord { name_hash, hash, mapping, is_shadowed, .. } = &self.stored[id];
        let file_list = self.file_list(id);
        DecodedRecord {
            id,
            name: self.names.store.get(self.names.by_record[id]),
            name_hash,
            hash,
            mapping: &self.mappings[mapping as usize],
            file_list,
            path: self.paths(id).first().copied().unwrap_or_default(),
            is_shadowed,
        }
    }

    fn file_list(&self, id: RecordId) -> u32 {
        self.file_lists.by_catalog_id[self.stored[id].file_list as usize]
    }

    /// The source of each file id of a record.
    pub fn paths(&self, id: RecordId) -> &[PathId] {
        &self.file_lists.lists[self.file_list(id) as usize]
    }

    pub fn sources(&self) -> &[SourceLocation] {
        &self.file_lists.sources
    }

    /// The sources that hold the functions of one object.
    pub(super) fn defining_sources(&self, object: &MappedObject) -> HashSet<PathId> {
        object.items.record_ids().filter_map(|id| self.paths(id).first().copied()).collect()
    }

    /// Stops reporting the objects for which `is_skipped` is true, and the records that no other holds.
    pub(super) fn skip_outdated(&mut self, is_skipped: &[bool]) {
        for (object, _) in
            self.objects.members.iter_mut().flatten().zip(is_skipped).filter(|(_, is_skipped)| **is_skipped)
        {
            object.is_skipped = true;
            for id in object.items.record_ids() {
                self.copies[id] -= 1;
            }
        }
    }

    /// The records that an object holds and that have a region. The others have no place in any report.
    fn reportable(&self) -> impl Iterator<Item = RecordId> {
        (0..self.len())
            .filter(|&id| self.copies[id] > 0 && !self.mappings[self.stored[id].mapping as usize].regions.is_empty())
    }

    pub fn in_object_order(&self) -> Vec<RecordId> {
        let mut ranked: Vec<_> = self.reportable().map(|id| (self.stored[id].rank, id)).collect();
        ranked.par_sort_unstable();
        ranked.into_iter().map(|(_, id)| id).collect()
    }

    /// The records in an order that puts those of one name together, and among them those of one hash and one body.
    pub(super) fn by_name(&self) -> Vec<SortedRecord> {
        let sorted = |id: RecordId| {
            let &FunctionRecord { name_hash, hash, mapping, rank, .. } = &self.stored[id];
            SortedRecord { name_hash, hash, body: (self.file_list(id), mapping), rank, id }
        };
        let mut records: Vec<_> = self.reportable().map(sorted).collect();
        records.par_sort_unstable();
        records
    }

    /// The hashes of the names of static functions that two translation units of one object have.
    pub(super) fn doubled_names(&self) -> &HashSet<u64> {
        &self.names.doubled
    }

    pub(super) fn warning_of_names(&self) -> Option<Warning> {
        self.names.warning.clone()
    }

    /// The name that reports give a record. A static function's name starts with its file and a separator. Those are
    /// removed if the file is the function's whole recorded path, as LLVM's `getFuncNameWithoutPrefix` does.
    fn shown_name_ref(&self, id: RecordId) -> NameRef {
        let name = self.names.by_record[id];
        let text = self.names.store.get(name);
        let Some(&path) = self.paths(id).first() else { return name };
        let mut spellings = self.sources()[path as usize].recorded.iter();
        match spellings.find(|spelling| !spelling.is_empty() && text.starts_with_str(spelling)) {
            Some(spelling) => name.skipping(spelling.len() + 1),
            None => name,
        }
    }

    pub fn shown_name(&self, id: RecordId) -> &[u8] {
        self.names.store.get(self.shown_name_ref(id))
    }

    pub fn instance(&self, id: RecordId, standing: Standing, executions: Option<Box<Executions>>) -> StoredInstance {
        let name = self.shown_name_ref(id);
        StoredInstance { name, file_list: self.file_list(id), mapping: self.stored[id].mapping, standing, executions }
    }

    pub fn mismatch(&self, id: RecordId, cause: MismatchCause) -> Mismatch {
        let record = self.get(id);
        let regions = &record.mapping.regions[record.mapping.regions_in(0)];
        let first_line = regions.first().map_or(0, |region| region.span.start.line);
        let last_line = regions.iter().map(|region| region.span.end.line).max().unwrap_or(0);
        Mismatch {
            function: record.name.to_vec(),
            hash: record.hash,
            object: self.objects.name(self.stored[id].rank.object).to_owned(),
            copies: self.copies[id].into(),
            cause,
            path: record.path,
            lines: first_line..last_line + 1,
        }
    }

    /// Names the function and the object that an error is about.
    pub fn blame(&self, error: Error, id: RecordId) -> Error {
        error.context(Printable::name(self.get(id).name)).in_file(self.objects.name(self.stored[id].rank.object))
    }

    /// What the instances refer to, and where each of their sources is.
    pub fn into_tables(self) -> (InstanceTables, Vec<SourceLocation>) {
        let FileLists { sources, lists, .. } = self.file_lists;
        (InstanceTables { names: self.names.store, mappings: self.mappings, file_lists: lists }, sources)
    }
}

/// The sort key of a record. Records that differ only in rank and id are copies from different translation units.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SortedRecord {
    pub name_hash: u64,
    pub hash: u64,
    /// The list of sources and the mapping.
    pub body: (u32, u32),
    pub rank: RecordRank,
    pub id: RecordId,
}
