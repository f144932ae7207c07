//! One pass over an object's sections, which finds its records and decodes none of them.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use object::{Endian, Endianness};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::sections::CoverageSections;
use crate::codec::names::{self, Chunk};
use crate::codec::{Cursor, name_hashes};
use crate::coverage::mapping;
use crate::diagnostic::{Error, Result};

/// Version 4 came with LLVM 11, and 7 with LLVM 18.
const VERSIONS: std::ops::RangeInclusive<u32> = 4..=7;

/// The paths that the functions of one translation unit refer to.
#[derive(Clone, Copy)]
pub(super) struct FileTable<'a> {
    pub version: u32,
    /// How many paths it says it has.
    pub size: u64,
    pub content: Cursor<'a>,
}

/// What comes before the mapping in a function's record, in the object's byte order.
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
    /// Of all that the record holds, so that its copies in other objects can be told without reading them again.
    pub fingerprint: u64,
    /// An index into [`Scan::tables`].
    pub table: u32,
    /// Whether LLVM overlooks it, because a placeholder of the same name comes first in this object.
    pub is_shadowed: bool,
    /// The file indices and the mapping.
    pub content: Cursor<'a>,
}

pub(super) struct Scan<'a> {
    pub tables: Vec<FileTable<'a>>,
    pub name_chunks: Vec<Chunk<'a>>,
    /// One for each name, and any that are shadowed.
    pub records: Vec<ScannedRecord<'a>>,
}

impl<'a> Scan<'a> {
    pub fn new(sections: &CoverageSections<'a>) -> Result<Self> {
        let mut scan = Self { tables: Vec::new(), name_chunks: Vec::new(), records: Vec::new() };
        for &section in &sections.file_tables {
            scan.add_tables(section, sections.byte_order)?;
        }
        for &section in &sections.names {
            scan.name_chunks.extend(names::chunks(section)?);
        }
        scan.add_records(&sections.functions, sections.byte_order)?;
        Ok(scan)
    }

    fn add_tables(&mut self, mut section: Cursor<'a>, order: Endianness) -> Result<()> {
        while !section.is_empty() {
            let start = section;
            let header = section.read::<[[u8; 4]; 4]>()?;
            let [inline_records, size, inline_mappings, stored_version] = header.map(|field| order.read_u32(field));
            let version = stored_version.saturating_add(1);
            if !VERSIONS.contains(&version) {
                let (first, last) = VERSIONS.into_inner();
                let cause = format!("unsupported coverage format version {version}; {first} to {last} can be read");
                return Err(Error::unsupported(cause).at_offset(start.offset()));
            }
            if inline_records != 0 || inline_mappings != 0 {
                return Err(start.error("a file table's header has stray fields"));
            }
            let content = section.section(size.into())?;
            self.tables.push(FileTable { version, size: { content }.uleb()?, content });
            skip_padding(&mut section, start);
        }
        Ok(())
    }

    fn add_records(&mut self, sections: &[Cursor<'a>], order: Endianness) -> Result<()> {
        /// Rather less than the usual size of a record, so that the tables seldom have to grow.
        const SMALL_RECORD: usize = 64;
        let contents: Vec<_> = self.tables.iter().map(|table| table.content.rest()).collect();
        let table_by_hash: HashMap<u64, u32> = name_hashes(&contents).into_iter().zip(0..).collect();
        let expected = sections.iter().map(|section| section.rest().len()).sum::<usize>() / SMALL_RECORD;
        let mut first_by_name = HashMap::with_capacity(expected);
        let mut last_table = None;
        self.records.reserve(expected);
        for mut section in sections.iter().copied() {
            while !section.is_empty() {
                let start = section;
                let header = section.read::<RecordHeader>()?;
                let name_hash = order.read_u64(header.name_hash);
                let hash = order.read_u64(header.hash);
                let content = section.section(order.read_u32(header.size).into())?;
                // The records of one translation unit follow each other.
                let table = match last_table.filter(|&(known, _)| known == header.table_hash) {
                    Some((_, table)) => table,
                    None => *table_by_hash
                        .get(&order.read_u64(header.table_hash))
                        .ok_or_else(|| start.error("a function has no file table"))?,
                };
                last_table = Some((header.table_hash, table));
                let whole = &start.rest()[..section.offset() - start.offset()];
                let fingerprint = xxh3_64_with_seed(whole, self.tables[table as usize].version.into());
                let record = ScannedRecord { name_hash, hash, fingerprint, table, is_shadowed: false, content };
                match first_by_name.entry(name_hash) {
                    Entry::Occupied(first) => self.add_repeat(*first.get() as usize, record),
                    Entry::Vacant(entry) => {
                        entry.insert(self.records.len() as u32);
                        self.records.push(record);
                    }
                }
                skip_padding(&mut section, start);
            }
        }
        Ok(())
    }

    /// The first record of a name wins, except that a dummy gives up its place to a real one.
    fn add_repeat(&mut self, first: usize, record: ScannedRecord<'a>) {
        let is_dummy = |record: &ScannedRecord<'_>| record.hash == 0 && mapping::is_dummy(record.content);
        if is_dummy(&self.records[first]) && !is_dummy(&record) {
            self.records[first] = record;
        } else if self.records[first].hash == 0 && record.hash != 0 {
            // The placeholders of rustc have many regions, so LLVM takes them for real.
            self.records.push(ScannedRecord { is_shadowed: true, ..record });
        }
    }
}

/// Moves on to a multiple of 8 bytes from `start`. The last item of a section may lack its padding.
#[inline]
fn skip_padding(section: &mut Cursor<'_>, start: Cursor<'_>) {
    if section.skip_padding((section.offset() - start.offset()) as u64).is_err() {
        *section = Cursor::new(&[]);
    }
}
