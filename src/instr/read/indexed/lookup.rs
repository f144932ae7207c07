//! Looking single functions up in an indexed profile.

use std::path::Path;

use zerocopy::LE;

use super::item::TableItem;
use crate::codec::{Cursor, name_hash};
use crate::diagnostic::Result;
use crate::instr::binary_ids;
use crate::instr::header::IndexedHeader;
use crate::instr::kind::Kind;
use crate::instr::record::{Record, RecordRef};
use crate::instr::target::first_version;
use crate::system::FileBytes;

/// An indexed profile that is open for lookups, each of which reads one chain of its table.
pub struct IndexedProfile<'a> {
    source: IndexedBytes<'a>,
    header: IndexedHeader,
}

enum IndexedBytes<'a> {
    File(Box<FileBytes>, String),
    Bytes(&'a [u8]),
}

impl IndexedProfile<'static> {
    /// Opens a file. A large one is mapped, so only the parts that lookups touch are read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let bytes = FileBytes::open(path.as_ref())?;
        let name = path.as_ref().display().to_string();
        let header = IndexedHeader::read(&bytes).map_err(|error| error.in_file(&name))?;
        Ok(Self { source: IndexedBytes::File(Box::new(bytes), name), header })
    }
}

impl<'a> IndexedProfile<'a> {
    /// Opens a profile that is in memory.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { header: IndexedHeader::read(bytes)?, source: IndexedBytes::Bytes(bytes) })
    }

    /// The version of the indexed format, from 1 to 14.
    pub fn version(&self) -> u32 {
        self.header.version
    }

    /// How the program was instrumented.
    pub fn kind(&self) -> Kind {
        self.header.kind
    }

    /// The records of a function, one for each structural hash; none if it is not in the profile.
    pub fn lookup(&self, name: impl AsRef<[u8]>) -> Result<Vec<Record>> {
        let name = name.as_ref();
        let mut records = Vec::new();
        let found = self.visit_records(name, name_hash(name), |record| records.push(record.to_record()));
        self.check_unchanged().and(found).map(|()| records)
    }

    /// [`Self::lookup`] without copies. After its last one, the caller must call [`Self::check_unchanged`].
    pub(crate) fn visit_records(
        &self,
        name: &[u8],
        name_hash: u64,
        mut visit: impl FnMut(RecordRef<'_>),
    ) -> Result<()> {
        self.read(|file| {
            let (buckets, _) = self.header.table(file)?;
            let offset = buckets[name_hash as usize & (buckets.len() - 1)].get();
            if offset != 0 {
                let mut chain = Cursor::at(file, offset)?;
                for _ in 0..chain.u16()? {
                    let mut item = TableItem::read(&mut chain)?;
                    while item.name == name && item.has_records() {
                        let (record, extras) = item.next_record(self.header.version)?;
                        visit(RecordRef { extras: extras.as_ref(), ..record });
                    }
                }
            }
            Ok(())
        })
    }

    /// How many names the profile has.
    pub(crate) fn name_count(&self) -> u64 {
        self.header.names
    }

    /// The build ids of the programs.
    pub(crate) fn binary_ids(&self) -> Result<Vec<Vec<u8>>> {
        if self.header.version < first_version::BINARY_IDS {
            return Ok(Vec::new());
        }
        self.read(|file| {
            let mut cursor = Cursor::at(file, self.header.offsets.binary_ids)?;
            let size = cursor.u64()?;
            Ok(binary_ids::read::<LE>(cursor.section(size)?)?.into_iter().map(<[u8]>::to_vec).collect())
        })
    }

    /// Fails if the file has been cut or rewritten since it was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        match &self.source {
            IndexedBytes::Bytes(_) => Ok(()),
            IndexedBytes::File(bytes, _) => bytes.check_unchanged(),
        }
    }

    fn read<T>(&self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        match &self.source {
            IndexedBytes::Bytes(bytes) => read(bytes),
            IndexedBytes::File(bytes, name) => read(bytes).map_err(|error| error.in_file(name)),
        }
    }
}

impl std::fmt::Debug for IndexedProfile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("IndexedProfile")
            .field("version", &self.version())
            .field("kind", &self.kind())
            .finish_non_exhaustive()
    }
}
