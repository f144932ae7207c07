//! The header of an indexed profile, its summaries, and where the other sections lie.

use super::summary::Summary;
use crate::codec::Cursor;
use crate::codec::vector::Word;
use crate::diagnostic::{Error, Result};
use crate::instr::kind::Kind;
use crate::instr::target::since;

pub(super) const MAGIC: u64 = 0x8169_666f_7270_6cff;

pub(in crate::instr) fn detect(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes())
}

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
            (since::MEMPROF, &mut self.memprof),
            (since::BINARY_IDS, &mut self.binary_ids),
            (since::TRACES, &mut self.traces),
            (since::VTABLE_NAMES, &mut self.vtable_names),
        ];
        all.into_iter().filter_map(move |(first, offset)| (version >= first).then_some(offset))
    }
}

/// What an indexed profile says without a pass over its records.
pub(crate) struct Header {
    pub version_word: u64,
    pub version: u32,
    pub kind: Kind,
    /// Absent before version 4.
    pub summary: Option<Summary>,
    /// Of the records that were instrumented after inlining.
    pub context_summary: Option<Summary>,
    /// How many names the table holds.
    pub names: u64,
    pub(super) chains_offset: u64,
    pub(super) offsets: Offsets,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(file);
        if !detect(file) {
            return Err(cursor.error("invalid instrumentation profile data (bad magic)"));
        }
        let [_magic, version_word, _unused, hash_type] = cursor.read::<[Word; 4]>()?.map(Word::get);
        let (version, kind) = Kind::split_version_word(version_word).map_err(|error| error.at_offset(8))?;
        if !(1..=since::NEWEST).contains(&version) {
            let cause = format!(
                "unsupported instrumentation profile format version {version}; 1 to {} can be read",
                since::NEWEST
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
        let mut summary_if =
            |present: bool| (present && version >= since::SUMMARY).then(|| Summary::read(&mut cursor)).transpose();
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
        (self.version >= since::MEMPROF && self.kind.contains(Kind::MEMPROF)).then_some(self.offsets.memprof)
    }
}
