//! The header of an indexed profile, its summaries, and where the other sections lie.
//!
//! ```text
//! header     magic, version with flags, 0, hash type, offsets of the table and of each later section
//! summaries  one, and a second for a context-sensitive profile
//! chains     for each bucket in use: u16 items, then each item as name hash, name length, data length, name, records
//! table      buckets, names, then the offset of each bucket's chain, or 0
//! sections   heap data, binary ids, vtable names, temporal traces
//! ```
//!
//! Every number is a little-endian `u64` unless it says otherwise. LLVM's class is `IndexedInstrProf::Header`.

use super::summary::Summary;
use crate::codec::Cursor;
use crate::codec::vector::Word;
use crate::diagnostic::{Error, Result};
use crate::instr::kind::Kind;
use crate::instr::target::first_version;

pub(super) const MAGIC: u64 = 0x8169_666f_7270_6cff;

/// The file offsets of the sections after the chains; 0 for one that is absent.
#[derive(Clone, Copy, Default)]
pub(super) struct Offsets {
    pub buckets: u64,
    pub memprof: u64,
    pub binary_ids: u64,
    pub traces: u64,
    pub vtable_names: u64,
}

impl Offsets {
    /// The offsets that a version has, in the order of the header.
    pub fn in_header(&mut self, version: u32) -> impl Iterator<Item = &mut u64> {
        let all = [
            (1, &mut self.buckets),
            (first_version::MEMPROF, &mut self.memprof),
            (first_version::BINARY_IDS, &mut self.binary_ids),
            (first_version::TRACES, &mut self.traces),
            (first_version::VTABLE_NAMES, &mut self.vtable_names),
        ];
        all.into_iter().filter_map(move |(first, offset)| (version >= first).then_some(offset))
    }
}

/// What an indexed profile says without a pass over its records.
pub(crate) struct IndexedHeader {
    pub version_word: u64,
    pub version: u32,
    pub kind: Kind,
    /// The summary of the counters, which files before version 4 lack.
    pub summary: Option<Summary>,
    /// The summary of the records that were instrumented after inlining.
    pub context_summary: Option<Summary>,
    /// How many names the table holds.
    pub names: u64,
    pub(super) chains_offset: u64,
    pub(super) offsets: Offsets,
}

impl IndexedHeader {
    pub fn read(file: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(file);
        if !file.starts_with(&MAGIC.to_le_bytes()) {
            return Err(cursor.error("invalid instrumentation profile data (bad magic)"));
        }
        let [_magic, version_word, _unused, hash_type] = cursor.read::<[Word; 4]>()?.map(Word::get);
        let (version, kind) = Kind::split_version_word(version_word).map_err(|error| error.at_offset(8))?;
        if !(1..=first_version::NEWEST).contains(&version) {
            let cause = format!(
                "unsupported instrumentation profile format version {version}; 1 to {} can be read",
                first_version::NEWEST
            );
            return Err(Error::unsupported(cause).at_offset(8));
        }
        if hash_type != 0 {
            return Err(Error::unsupported("unsupported instrumentation profile hash type").at_offset(24));
        }
        let mut offsets = Offsets::default();
        for offset in offsets.in_header(version) {
            *offset = cursor.u64()?;
        }
        let mut summary_if = |present: bool| {
            (present && version >= first_version::SUMMARY).then(|| Summary::read(&mut cursor)).transpose()
        };
        let summary = summary_if(true)?;
        let context_summary = summary_if(kind.contains(Kind::CONTEXT_SENSITIVE))?;
        let chains_offset = cursor.offset() as u64;
        let header = Self { version_word, version, kind, summary, context_summary, names: 0, chains_offset, offsets };
        Ok(Self { names: header.table(file)?.1, ..header })
    }

    /// The file offset of each bucket's chain, or 0, and the number of names.
    pub(super) fn table<'a>(&self, file: &'a [u8]) -> Result<(&'a [Word], u64)> {
        let mut cursor = Cursor::at(file, self.offsets.buckets)?;
        let start = cursor;
        let damaged = |cause: &str| start.error(format_args!("malformed instrumentation profile data: {cause}"));
        let buckets = cursor.u64()?;
        let names = cursor.u64()?;
        if self.offsets.buckets < self.chains_offset || !buckets.is_power_of_two() {
            return Err(damaged("there is no bucket table where the header says"));
        }
        if names == 0 && [&self.summary, &self.context_summary].into_iter().flatten().any(|summary| summary.total != 0)
        {
            return Err(damaged("the summary lists functions, but the table is empty"));
        }
        Ok((cursor.slice(buckets)?, names))
    }

    /// Where the MemProf section starts, if there is one.
    pub fn memprof_offset(&self) -> Option<u64> {
        (self.version >= first_version::MEMPROF && self.kind.contains(Kind::MEMPROF)).then_some(self.offsets.memprof)
    }
}
