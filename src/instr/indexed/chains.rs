//! The records of a range of buckets: checked once, and parsed again when needed, which is cheaper than keeping them.

use std::ops::Range;

use super::item::Item;
use crate::codec::vector::{ReadAhead, Word};
use crate::codec::{Cursor, name_hashes};
use crate::error::{Error, Result};
use crate::instr::contents::RecordSet;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::table::{Located, Source, Table};

/// So many names are checked at a time, while they are still in the cache.
const NAMES_PER_CHECK: usize = 384;

/// Whether each name is checked against its stored hash.
#[derive(Clone, Copy)]
pub(super) enum Names<'a> {
    Checked,
    /// A name that this table has under the same hash needs no hashing.
    LocatedIn(&'a Table),
    AsStored,
}

#[derive(Default)]
pub(super) struct Chains<'a> {
    file: &'a [u8],
    version: u32,
    /// Their file offsets, unless every bucket is empty.
    pub span: Option<Range<u64>>,
    pub names: u64,
    places: Vec<Place>,
    /// With the index of their record.
    extras: Vec<(usize, Extras)>,
    /// One for each record with [`Names::LocatedIn`], and otherwise none.
    located: Vec<Located<'a>>,
}

#[derive(Clone, Copy)]
struct Place {
    item: usize,
    within_item: usize,
}

impl<'a> Chains<'a> {
    pub fn read(
        file: &'a [u8],
        version: u32,
        naming: Names<'_>,
        offsets: &[Word],
        first_bucket: usize,
        buckets: usize,
    ) -> Result<Self> {
        let filled = occupied(offsets);
        let Some(start) = filled.first().map(|&index| offsets[index].get()) else { return Ok(Self::default()) };
        let mut chains = Self { file, version, places: Vec::with_capacity(filled.len() * 3 / 2), ..Self::default() };
        let mut unchecked = Vec::new();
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
                chains.names += 1;
                item.read_records(version, |record, within_item, extras| {
                    if let Some(extras) = extras {
                        chains.extras.push((chains.places.len(), extras));
                    }
                    chains.places.push(Place { item: offset, within_item });
                    if !matches!(naming, Names::AsStored) {
                        unchecked.push(record);
                    }
                })?;
            }
            if unchecked.len() >= NAMES_PER_CHECK {
                chains.check_names(&unchecked, naming)?;
                unchecked.clear();
            }
        }
        chains.check_names(&unchecked, naming)?;
        for &(index, _) in &chains.extras {
            chains.located.get_mut(index).into_iter().for_each(Located::note_extras);
        }
        Ok(Self { span: Some(start..cursor.offset() as u64), ..chains })
    }

    /// Checks the latest records. A damaged name would otherwise take its counts to a function that does not exist.
    fn check_names(&mut self, latest: &[RecordRef<'a>], naming: Names<'_>) -> Result<()> {
        if let Names::LocatedIn(table) = naming {
            self.located.reserve(self.places.capacity() - self.located.len());
            table.locate(latest, &mut self.located);
        }
        let is_new = |index: usize| {
            !self.located.get(index).is_some_and(Located::has_name) && self.places[index].within_item == 0
        };
        let new = latest.iter().zip(self.places.len() - latest.len()..).filter(|&(_, index)| is_new(index));
        let (names, stored): (Vec<_>, Vec<_>) = new.map(|(record, _)| (record.name, record.name_hash)).unzip();
        let wrong = name_hashes(&names).into_iter().zip(stored).position(|(hash, stored)| hash != stored);
        let offset = wrong.map(|wrong| (names[wrong].as_ptr().addr() - self.file.as_ptr().addr()) as u64);
        offset.map_or(Ok(()), |offset| Err(damaged("a name does not have its stored hash", offset)))
    }

    /// Without its extras. A checked record fails only in a mapped file that has changed, which its loader reports.
    #[inline]
    fn record(&self, place: Place) -> Option<RecordRef<'a>> {
        let item = Item::read(&mut Cursor::at(self.file, place.item as u64).ok()?).ok()?;
        item.record_at(place.within_item, self.version).ok()
    }

    fn extras_from(&self, record: usize) -> &[(usize, Extras)] {
        &self.extras[self.extras.partition_point(|&(index, _)| index < record)..]
    }
}

pub(super) fn damaged(cause: impl std::fmt::Display, offset: u64) -> Error {
    Error::malformed(format_args!("malformed instrumentation profile data: {cause}")).at_offset(offset as usize)
}

#[inline]
pub(super) fn check_adjacent(end: u64, next: u64) -> Result<()> {
    if end == next {
        Ok(())
    } else {
        Err(damaged(format_args!("a chain ends here, but the table points to offset {next}"), end))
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
        records.extend(places.map_while(|&place| self.record(place)));
        for (index, extras) in self.extras_from(range.start) {
            let Some(record) = records.get_mut(index - range.start) else { break };
            record.extras = Some(extras);
        }
        records
    }

    fn add_to(&self, table: &Table, range: Range<usize>, source: Source<'_>) {
        let Some(located) = self.located.get(range.clone()) else { return self.add_in_batches(table, range, source) };
        table.add_located(located, source, |index| {
            let index = range.start + index;
            let extras = self.extras_from(index).first().filter(|&&(owner, _)| owner == index);
            Some(RecordRef { extras: extras.map(|(_, extras)| extras), ..self.record(self.places[index])? })
        });
    }
}
