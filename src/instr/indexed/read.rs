//! Reading a whole indexed profile, with its table checked against its chains.

use std::ops::Range;

use rayon::prelude::*;
use zerocopy::LE;

use super::header::Header;
use super::item::Item;
use super::sound_names::{Digests, SoundNames};
use crate::codec::vector::{ReadAhead, Word};
use crate::codec::{Cursor, name_hashes, names};
use crate::error::{Error, Result};
use crate::instr::binary_ids;
use crate::instr::contents::{Contents, Encoding, PART_RECORDS, RecordSet};
use crate::instr::kind::Kind;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::target::since;
use crate::instr::traces::{Trace, Traces};

/// A table is between three eighths and three quarters full.
const PART_BUCKETS: usize = 2 * PART_RECORDS;
/// So many names are hashed at a time, while they are still in the cache.
const NAMES_PER_CHECK: usize = 384;

/// Whether each name is checked against its stored hash.
#[derive(Clone, Copy)]
enum Names<'a> {
    Checked,
    UnlessKnown(&'a Digests),
    AsStored,
}

impl Names<'_> {
    #[inline]
    fn must_check(self, item: &Item<'_>) -> bool {
        match self {
            Self::Checked => true,
            Self::UnlessKnown(digests) => !digests.contains(item.name, item.name_hash),
            Self::AsStored => false,
        }
    }
}

pub(in crate::instr) fn read<'a>(file: &'a [u8], sound: Option<&SoundNames>) -> Result<Contents<'a>> {
    let header = Header::read(file)?;
    let buckets = header.table(file)?.0.len();
    let digests = sound.and_then(|sound| sound.for_input(buckets));
    read_with(file, &header, digests.as_deref().map_or(Names::Checked, Names::UnlessKnown))
}

/// For printing, where a damaged name can take no count astray and hashing is a sixth of the work.
pub(crate) fn read_as_stored(file: &[u8]) -> Result<Contents<'_>> {
    read_with(file, &Header::read(file)?, Names::AsStored)
}

fn read_with<'a>(file: &'a [u8], header: &Header, naming: Names<'_>) -> Result<Contents<'a>> {
    let mut contents = header.sections(file)?;
    let (buckets, _) = header.table(file)?;
    let read_part =
        |(part, offsets)| Chains::read(file, header.version, naming, offsets, part * PART_BUCKETS, buckets.len());
    let parts: Vec<_> = buckets.par_chunks(PART_BUCKETS).enumerate().map(read_part).collect();
    let (mut end, mut names) = (header.chains_offset, 0);
    for part in parts {
        let part = part?;
        if let Some(span) = &part.span {
            check_adjacent(end, span.start)?;
            end = span.end;
        }
        names += part.names;
        contents.push(part);
    }
    check_adjacent(end.next_multiple_of(8), header.offsets.buckets)?;
    if names != header.names {
        return Err(damaged(format_args!("the table lists {} names and holds {names}", header.names), end));
    }
    Ok(contents)
}

fn damaged(cause: impl std::fmt::Display, offset: u64) -> Error {
    Error::malformed(format_args!("malformed instrumentation profile data: {cause}")).at_offset(offset as usize)
}

#[inline]
fn check_adjacent(end: u64, next: u64) -> Result<()> {
    if end == next {
        Ok(())
    } else {
        Err(damaged(format_args!("a chain ends here, but the table points to offset {next}"), end))
    }
}

impl Header {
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
        if self.version >= since::BINARY_IDS {
            let ids = sized_section(self.offsets.binary_ids).and_then(binary_ids::read::<LE>);
            contents.binary_ids =
                ids.map_err(|error| error.context("binary ids"))?.into_iter().map(<[u8]>::to_vec).collect();
        }
        if self.version >= since::VTABLE_NAMES {
            let names = sized_section(self.offsets.vtable_names).and_then(names::read);
            contents.vtable_names = names.map_err(|error| error.context("vtable names"))?;
        }
        if self.version >= since::TRACES && self.kind.contains(Kind::TEMPORAL) {
            contents.traces =
                read_traces(Cursor::at(file, self.offsets.traces)?).map_err(|error| error.context("traces"))?;
        }
        Ok(contents)
    }
}

fn read_traces(mut cursor: Cursor<'_>) -> Result<Traces> {
    let (count, stream_size) = (cursor.u64()?, cursor.u64()?);
    let traces = (0..count).map(|_| {
        let (weight, length) = (cursor.u64()?, cursor.u64()?);
        Ok(Trace { weight, functions: cursor.slice::<Word>(length)?.iter().map(|hash| hash.get()).collect() })
    });
    Ok(Traces { traces: traces.collect::<Result<_>>()?, stream_size })
}

/// The records of a range of buckets. They are parsed again when needed, which is cheaper than keeping them.
#[derive(Default)]
struct Chains<'a> {
    file: &'a [u8],
    version: u32,
    /// Their file offsets, unless every bucket is empty.
    span: Option<Range<u64>>,
    names: u64,
    places: Vec<Place>,
    /// With the index of their record.
    extras: Vec<(usize, Extras)>,
}

#[derive(Clone, Copy)]
struct Place {
    item: usize,
    within_item: usize,
}

impl<'a> Chains<'a> {
    fn read(
        file: &'a [u8],
        version: u32,
        naming: Names<'_>,
        offsets: &[Word],
        first_bucket: usize,
        buckets: usize,
    ) -> Result<Self> {
        let filled = occupied(offsets);
        let Some(start) = filled.first().map(|&index| offsets[index].get()) else { return Ok(Self::default()) };
        let (mut names, mut unchecked) = (0, Unchecked::default());
        let (mut places, mut extras) = (Vec::with_capacity(filled.len() * 3 / 2), Vec::new());
        let mut cursor = Cursor::at(file, start)?;
        // Each item's place follows from the one before, so the hardware cannot run ahead by itself.
        let mut read_ahead = ReadAhead::new(file);
        for index in filled {
            check_adjacent(cursor.offset() as u64, offsets[index].get())?;
            for _ in 0..cursor.u16()? {
                let offset = cursor.offset();
                read_ahead.reach(offset);
                let item = Item::read(&mut cursor)?;
                if item.name_hash as usize & (buckets - 1) != first_bucket + index {
                    return Err(damaged("a name is in the wrong bucket", offset as u64));
                }
                names += 1;
                if naming.must_check(&item) {
                    unchecked.names.push(item.name);
                    unchecked.hashes.push(item.name_hash);
                }
                item.read_records(version, |_, within_item, found| {
                    extras.extend(found.map(|found| (places.len(), found)));
                    places.push(Place { item: offset, within_item });
                })?;
            }
            if unchecked.names.len() >= NAMES_PER_CHECK {
                unchecked.check(file, naming)?;
            }
        }
        unchecked.check(file, naming)?;
        let span = Some(start..cursor.offset() as u64);
        Ok(Self { file, version, span, names, places, extras })
    }

    #[inline]
    fn record(&self, place: Place) -> Result<RecordRef<'a>> {
        Item::read(&mut Cursor::at(self.file, place.item as u64)?)?.record_at(place.within_item, self.version)
    }
}

/// Names with the hashes that the file gives for them.
#[derive(Default)]
struct Unchecked<'a> {
    names: Vec<&'a [u8]>,
    hashes: Vec<u64>,
}

impl Unchecked<'_> {
    /// A damaged name would otherwise take its counts to a function that does not exist.
    fn check(&mut self, file: &[u8], naming: Names<'_>) -> Result<()> {
        let hashes = name_hashes(&self.names).into_iter().zip(self.hashes.drain(..));
        for (name, (hash, stored)) in self.names.drain(..).zip(hashes) {
            if hash != stored {
                let offset = name.as_ptr().addr() - file.as_ptr().addr();
                return Err(damaged("a name does not have its stored hash", offset as u64));
            }
            if let Names::UnlessKnown(digests) = naming {
                digests.insert(name, hash);
            }
        }
        Ok(())
    }
}

/// The indices of the buckets that have a chain, found without a branch: about half do.
fn occupied(offsets: &[Word]) -> Vec<usize> {
    let (mut indices, mut found) = (vec![0; offsets.len()], 0);
    for (index, offset) in offsets.iter().enumerate() {
        indices[found] = index;
        found += usize::from(offset.get() != 0);
    }
    indices.truncate(found);
    indices
}

impl RecordSet for Chains<'_> {
    fn len(&self) -> usize {
        self.places.len()
    }

    fn records<'s>(&'s self, range: Range<usize>, _: &'s mut Vec<Extras>) -> Vec<RecordRef<'s>> {
        let (mut records, mut read_ahead) = (Vec::with_capacity(range.len()), ReadAhead::new(self.file));
        let places = self.places[range.clone()].iter().inspect(|place| read_ahead.reach(place.item));
        // A checked record fails only in a mapped file that has changed since, and its loader reports that.
        records.extend(places.map_while(|&place| self.record(place).ok()));
        let extras = &self.extras[self.extras.partition_point(|&(index, _)| index < range.start)..];
        for (index, extras) in extras {
            let Some(record) = records.get_mut(index - range.start) else { break };
            record.extras = Some(extras);
        }
        records
    }
}
