//! One pass over an object's sections, which finds its records and decodes none of them.
//!
//! The layouts are those of LLVM's `VersionedCovMapFuncRecordReader`. Numbers have the object's byte order, and each
//! table and each record of version 4 is padded to 8 bytes.
//!
//! ```text
//! table, from version 4   u32 0 | u32 size of paths | u32 0 | u32 version - 1 | paths
//! record, from version 4  u64 MD5 of name | u32 size | u64 hash | u64 MD5 of its table's paths | mapping
//!
//! table, up to version 3  u32 records | u32 size of paths | u32 size of mappings | u32 version - 1
//!                         | records | paths | mappings
//! record, version 2 and 3 u64 MD5 of name | u32 size | u64 hash
//! record, version 1       address of name | u32 size of name | u32 size | u64 hash
//! ```

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use object::{Endian, Endianness};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::sections::CoverageSections;
use crate::codec::names::{self, Chunk};
use crate::codec::{Cursor, name_hash, name_hashes};
use crate::coverage::mapping;
use crate::diagnostic::{Error, Result};

/// Version 7 came with LLVM 18.
const NEWEST_VERSION: u32 = 7;
/// From this version on, which came with LLVM 11, records have a section of their own, and paths may be compressed.
pub(super) const SEPARATE_RECORDS: u32 = 4;

/// The paths that the functions of one translation unit refer to.
#[derive(Clone, Copy)]
pub(super) struct FileTable<'a> {
    pub version: u32,
    /// How many paths it says it has.
    pub size: u64,
    pub content: Cursor<'a>,
}

/// What comes before the mapping in a function's record, from version 4 on.
#[derive(zerocopy::FromBytes)]
#[repr(C)]
struct RecordHeader {
    name_hash: [u8; 8],
    size: [u8; 4],
    hash: [u8; 8],
    table_hash: [u8; 8],
}

#[derive(Clone, Copy)]
pub(super) struct ScannedRecord<'a> {
    pub name_hash: u64,
    pub hash: u64,
    /// A hash of all that the record holds, by which its copies in other objects are known without decoding them.
    pub fingerprint: u64,
    /// An index into [`ObjectScan::tables`].
    pub table: u32,
    /// Whether LLVM overlooks it, because a record of the same name comes first in this object.
    pub is_shadowed: bool,
    /// The file indices and the mapping.
    pub content: Cursor<'a>,
}

#[derive(Default)]
pub(super) struct ObjectScan<'a> {
    pub tables: Vec<FileTable<'a>>,
    pub name_chunks: Vec<Chunk<'a>>,
    pub records: Vec<ScannedRecord<'a>>,
    /// The index of the first record of each name.
    first_by_name: HashMap<u64, u32>,
}

impl<'a> ObjectScan<'a> {
    pub fn new(sections: &CoverageSections<'a>) -> Result<Self> {
        let mut scan = Self::default();
        for mut section in sections.file_tables.iter().copied() {
            while !section.is_empty() {
                let start = section;
                scan.add_table(&mut section, sections)?;
                skip_padding(&mut section, start);
            }
        }
        // In version 1, the names follow each other with nothing between them.
        if scan.tables.iter().all(|table| table.version > 1) {
            for &section in &sections.names {
                scan.name_chunks.extend(names::chunks(section)?);
            }
        }
        scan.add_separate_records(&sections.functions, sections.byte_order)?;
        Ok(scan)
    }

    fn add_table(&mut self, section: &mut Cursor<'a>, sections: &CoverageSections<'a>) -> Result<()> {
        let start = *section;
        let order = sections.byte_order;
        let header = section.read::<[[u8; 4]; 4]>()?;
        let [records, paths_size, mappings_size, stored_version] = header.map(|field| order.read_u32(field));
        let version = stored_version.saturating_add(1);
        if version > NEWEST_VERSION {
            let cause = format!("unsupported coverage format version {version}; 1 to {NEWEST_VERSION} can be read");
            return Err(Error::unsupported(cause).at_offset(start.offset()));
        }
        if version >= SEPARATE_RECORDS && (records != 0 || mappings_size != 0) {
            return Err(start.error("a file table's header has stray fields"));
        }
        let name_size = if version == 1 && !sections.has_narrow_pointers { 12 } else { 8 };
        let mut headers = section.section(u64::from(records) * (name_size + 12))?;
        let content = section.section(paths_size.into())?;
        let mut mappings = section.section(mappings_size.into())?;
        let table = self.tables.len() as u32;
        self.tables.push(FileTable { version, size: { content }.uleb()?, content });

        let table_fingerprint = if records == 0 { 0 } else { xxh3_64_with_seed(content.rest(), version.into()) };
        for _ in 0..records {
            let name_hash = match version {
                1 => self.add_name_by_address(&mut headers, sections)?,
                _ => order.read_u64(headers.read()?),
            };
            let content = mappings.section(order.read_u32(headers.read()?).into())?;
            let hash = order.read_u64(headers.read()?);
            let fingerprint = xxh3_64_with_seed(content.rest(), table_fingerprint ^ hash);
            self.add_record(ScannedRecord { name_hash, hash, fingerprint, table, is_shadowed: false, content });
        }
        Ok(())
    }

    /// Reads where a record of version 1 has its name, and returns the hash that later versions have in its place.
    fn add_name_by_address(&mut self, header: &mut Cursor<'a>, sections: &CoverageSections<'a>) -> Result<u64> {
        let start = *header;
        let order = sections.byte_order;
        let address = if sections.has_narrow_pointers {
            order.read_u32(header.read()?).into()
        } else {
            order.read_u64(header.read()?)
        };
        let size = order.read_u32(header.read()?);
        let mut names = sections.names[0];
        let name = names.take(address.wrapping_sub(sections.names_address)).and_then(|_| names.section(size.into()));
        let name = name.map_err(|_| start.error("a function's name lies outside the section of names"))?;
        if !name.is_empty() {
            self.name_chunks.push(Chunk { offset: name.offset(), payload: name.rest(), inflated_size: None });
        }
        Ok(name_hash(name.rest()))
    }

    fn add_separate_records(&mut self, sections: &[Cursor<'a>], order: Endianness) -> Result<()> {
        /// Somewhat less than the usual size of a record, so that an estimate from it seldom makes the tables grow.
        const SMALL_RECORD: usize = 64;
        let contents: Vec<_> = self.tables.iter().map(|table| table.content.rest()).collect();
        let table_by_hash: HashMap<u64, u32> = name_hashes(&contents).into_iter().zip(0..).collect();
        let expected = sections.iter().map(|section| section.rest().len()).sum::<usize>() / SMALL_RECORD;
        self.first_by_name.reserve(expected);
        self.records.reserve(expected);
        let mut last_table = None;
        for mut section in sections.iter().copied() {
            while !section.is_empty() {
                let start = section;
                let header = section.read::<RecordHeader>()?;
                let name_hash = order.read_u64(header.name_hash);
                let hash = order.read_u64(header.hash);
                let content = section.section(order.read_u32(header.size).into())?;
                // The records of one translation unit follow each other.
                let table = match last_table {
                    Some((table_hash, table)) if table_hash == header.table_hash => table,
                    _ => *table_by_hash
                        .get(&order.read_u64(header.table_hash))
                        .ok_or_else(|| start.error("a function has no file table"))?,
                };
                last_table = Some((header.table_hash, table));
                let whole = &start.rest()[..section.offset() - start.offset()];
                // A seed would make xxh3 derive a new secret for each long record. The version counts in the high bits.
                let fingerprint = xxh3_64(whole) ^ u64::from(self.tables[table as usize].version) << 32;
                self.add_record(ScannedRecord { name_hash, hash, fingerprint, table, is_shadowed: false, content });
                skip_padding(&mut section, start);
            }
        }
        Ok(())
    }

    /// Adds a record, and marks it as shadowed if LLVM would ignore it. For LLVM, the first record of a name wins,
    /// except that a placeholder gives way to a real one.
    #[inline]
    fn add_record(&mut self, record: ScannedRecord<'a>) {
        let first = match self.first_by_name.entry(record.name_hash) {
            Entry::Occupied(first) => &mut self.records[*first.get() as usize],
            Entry::Vacant(entry) => {
                entry.insert(self.records.len() as u32);
                return self.records.push(record);
            }
        };
        let is_dummy = |record: &ScannedRecord<'_>| record.hash == 0 && mapping::is_dummy(record.content);
        if first.fingerprint == record.fingerprint {
            return;
        }
        let later = if is_dummy(first) && !is_dummy(&record) { std::mem::replace(first, record) } else { record };
        self.records.push(ScannedRecord { is_shadowed: true, ..later });
    }
}

/// Moves on to a multiple of 8 bytes from `start`. The last item of a section may lack its padding.
#[inline]
fn skip_padding(section: &mut Cursor<'_>, start: Cursor<'_>) {
    if section.skip_padding((section.offset() - start.offset()) as u64).is_err() {
        *section = Cursor::new(&[]);
    }
}
