//! Looking single functions up in an indexed profile.

use std::path::Path;

use super::header::Header;
use super::item::Item;
use crate::codec::{Cursor, name_hash};
use crate::error::Result;
use crate::instr::kind::Kind;
use crate::instr::record::{Record, RecordRef};
use crate::io::FileBytes;

/// An indexed profile that is open for lookups, each of which reads one chain of its table.
pub struct IndexedProfile<'a> {
    source: Source<'a>,
    header: Header,
}

enum Source<'a> {
    File(Box<FileBytes>, String),
    Bytes(&'a [u8]),
}

impl IndexedProfile<'static> {
    /// Opens a file. A large one is mapped, so only the parts that lookups touch are read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (bytes, name) = (FileBytes::open(path.as_ref())?, path.as_ref().display().to_string());
        let header = Header::read(&bytes).map_err(|error| error.in_file(&name))?;
        Ok(Self { source: Source::File(Box::new(bytes), name), header })
    }
}

impl<'a> IndexedProfile<'a> {
    /// Opens a profile that is in memory.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { header: Header::read(bytes)?, source: Source::Bytes(bytes) })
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
        match &self.source {
            Source::Bytes(bytes) => self.find(bytes, name.as_ref()),
            Source::File(bytes, file) => {
                let found = self.find(bytes, name.as_ref());
                bytes.check_unchanged().and(found).map_err(|error| error.in_file(file))
            }
        }
    }

    fn find(&self, file: &[u8], name: &[u8]) -> Result<Vec<Record>> {
        let (buckets, _) = self.header.table(file)?;
        let mut records = Vec::new();
        let offset = buckets[name_hash(name) as usize & (buckets.len() - 1)].get();
        if offset != 0 {
            let mut chain = Cursor::at(file, offset)?;
            for _ in 0..chain.u16()? {
                let item = Item::read(&mut chain)?;
                if item.name == name {
                    item.read_records(self.header.version, |record, _, extras| {
                        records.push(RecordRef { extras: extras.as_ref(), ..record }.to_record());
                    })?;
                }
            }
        }
        Ok(records)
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
