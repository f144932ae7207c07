//! Reading a whole indexed profile, with its table checked against its chains.

use rayon::prelude::*;
use zerocopy::{IntoBytes, LE};

use self::chains::{Chains, NameCheck, TableShape, check_adjacent, damaged};
use super::contents::{Contents, Encoding, RecordSet};
use crate::codec::vector::Word;
use crate::codec::{Cursor, names};
use crate::diagnostic::Result;
use crate::instr::binary_ids;
use crate::instr::header::IndexedHeader;
use crate::instr::kind::Kind;
use crate::instr::record::PART_RECORDS;
use crate::instr::target::first_version;
use crate::instr::traces::{Trace, Traces};
use crate::system::release_pages;

pub(super) mod chains;
mod item;
pub(in crate::instr) mod lookup;
pub(in crate::instr) mod stretches;

/// The buckets of one part. LLVM keeps a table between 3/8 and 3/4 full, so these hold about one part of records.
const PART_BUCKETS: usize = 2 * PART_RECORDS;

/// The pages of a larger mapped file are let go as it is checked, so that it is never resident as a whole.
const RELEASED_FROM: usize = 4 << 20;

pub(in crate::instr) fn read(file: &[u8]) -> Result<Contents<'_>> {
    read_with(file, NameCheck::Checked, RELEASED_FROM)
}

/// Reads a profile for printing, without checking names against their hashes. That check is a sixth of the work, and in
/// a report a damaged name misplaces no counts.
///
/// The pages of a file of less than `released_from` bytes stay mapped for the passes that follow.
pub(crate) fn read_as_stored(file: &[u8], released_from: usize) -> Result<Contents<'_>> {
    read_with(file, NameCheck::AsStored, released_from)
}

fn read_with(file: &[u8], naming: NameCheck, released_from: usize) -> Result<Contents<'_>> {
    let header = IndexedHeader::read(file)?;
    let mut contents = header.sections(file)?;
    let (buckets, _) = header.table(file)?;
    let shape = TableShape { version: header.version, buckets: buckets.len() };
    let read_part = |(part, offsets): (usize, &[Word])| {
        let chains = Chains::read(file, shape, naming, offsets, part * PART_BUCKETS)?;
        if let Some(span) = chains.span.as_ref().filter(|_| file.len() >= released_from) {
            release_pages(&file[span.start as usize..span.end as usize]);
            release_pages(offsets.as_bytes());
        }
        Ok::<_, crate::Error>(chains)
    };
    let parts: Vec<Result<Chains<'_>>> = buckets.par_chunks(PART_BUCKETS).enumerate().map(read_part).collect();
    let mut end = header.chains_offset;
    let mut names = 0;
    for part in parts {
        let part = part?;
        if let Some(span) = &part.span {
            check_adjacent(end, span.start)?;
            end = span.end;
        }
        names += part.names;
        part.into_sets().for_each(|set| contents.push(RecordSet::Indexed(set)));
    }
    check_adjacent(end.next_multiple_of(8), header.offsets.buckets)?;
    if names != header.names {
        return Err(damaged(format_args!("the table lists {} names and holds {names}", header.names), end));
    }
    Ok(contents)
}

impl IndexedHeader {
    /// All that the file holds apart from its records.
    pub fn sections<'a>(&self, file: &[u8]) -> Result<Contents<'a>> {
        let sized_section = |offset| {
            let mut cursor = Cursor::at(file, offset)?;
            let size = cursor.u64()?;
            let section = cursor.section(size)?;
            cursor.skip_padding(size).map(|()| section)
        };
        let mut contents = Contents::new(Encoding::Indexed(self.version), self.version_word, self.kind);
        contents.memprof_offset = self.memprof_offset();
        if self.version >= first_version::BINARY_IDS {
            let ids = sized_section(self.offsets.binary_ids).and_then(binary_ids::read::<LE>);
            contents.binary_ids =
                ids.map_err(|error| error.context("binary ids"))?.into_iter().map(<[u8]>::to_vec).collect();
        }
        if self.version >= first_version::VTABLE_NAMES {
            let names = sized_section(self.offsets.vtable_names).and_then(names::read);
            contents.vtable_names = names.map_err(|error| error.context("vtable names"))?;
        }
        if self.version >= first_version::TRACES && self.kind.contains(Kind::TEMPORAL) {
            contents.traces =
                read_traces(Cursor::at(file, self.offsets.traces)?).map_err(|error| error.context("traces"))?;
        }
        Ok(contents)
    }
}

fn read_traces(mut cursor: Cursor<'_>) -> Result<Traces> {
    let count = cursor.u64()?;
    let stream_size = cursor.u64()?;
    let traces = (0..count).map(|_| {
        let weight = cursor.u64()?;
        let length = cursor.u64()?;
        Ok(Trace { weight, functions: cursor.slice::<Word>(length)?.iter().map(|hash| hash.get()).collect() })
    });
    Ok(Traces { traces: traces.collect::<Result<_>>()?, stream_size })
}
