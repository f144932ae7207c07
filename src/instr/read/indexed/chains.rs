//! The records of a range of buckets: checked once, and parsed again when needed, which is cheaper than keeping them.

use std::ops::Range;

use super::item::TableItem;
use crate::codec::vector::{ReadAhead, Word};
use crate::codec::{Cursor, name_hashes};
use crate::diagnostic::{Error, Result};
use crate::instr::record::{Extras, PART_RECORDS, RecordRef};

/// So many names are checked at a time, while they are still in the cache.
const NAMES_PER_CHECK: usize = 384;
/// A set has at most this many records, so that it is one part and is always parsed from its start.
const SET_RECORDS: usize = 2 * PART_RECORDS - 1;

/// Whether each name is checked against its stored hash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NameCheck {
    Checked,
    AsStored,
}

#[derive(Clone, Copy)]
pub(super) struct TableShape {
    pub version: u32,
    pub buckets: usize,
}

/// Calls `visit` with each item of the chains at `offsets`, which must follow each other from `cursor`.
#[inline(always)]
pub(super) fn walk_chains<'a>(
    cursor: &mut Cursor<'a>,
    shape: TableShape,
    offsets: &[Word],
    first_bucket: usize,
    mut visit: impl FnMut(TableItem<'a>, usize) -> Result<()>,
) -> Result<()> {
    for index in occupied(offsets) {
        check_adjacent(cursor.offset() as u64, offsets[index].get())?;
        for _ in 0..cursor.u16()? {
            let offset = cursor.offset();
            let item = TableItem::read(cursor)?;
            if item.name_hash as usize & (shape.buckets - 1) != first_bucket + index {
                return Err(damaged("a name is in the wrong bucket", offset as u64));
            }
            visit(item, offset)?;
        }
    }
    Ok(())
}

/// Some chains of the hash table that have been checked.
#[derive(Default)]
pub(super) struct Chains<'a> {
    /// Their file offsets, unless every bucket is empty.
    pub span: Option<Range<u64>>,
    pub names: u64,
    records: Option<ChainRecords<'a>>,
}

/// Consecutive records of a checked file.
#[derive(Clone, Copy)]
pub(in crate::instr) struct ChainRecords<'a> {
    file: &'a [u8],
    version: u32,
    count: usize,
    /// What follows the current item, and how many items its chain has left.
    cursor: Cursor<'a>,
    items_left: u16,
    item: Option<TableItem<'a>>,
}

impl<'a> Chains<'a> {
    pub fn read(
        file: &'a [u8],
        shape: TableShape,
        naming: NameCheck,
        offsets: &[Word],
        first_bucket: usize,
    ) -> Result<Self> {
        let Some(start) = offsets.iter().map(|offset| offset.get()).find(|&offset| offset != 0) else {
            return Ok(Self::default());
        };
        let mut cursor = Cursor::at(file, start)?;
        let mut records = ChainRecords { file, version: shape.version, count: 0, cursor, items_left: 0, item: None };
        let mut names = 0;
        let mut unchecked = Vec::new();
        // The position of each item depends on the one before, so the processor cannot prefetch them by itself.
        let mut read_ahead = ReadAhead::new(file);
        walk_chains(&mut cursor, shape, offsets, first_bucket, |mut item, offset| {
            read_ahead.reach(offset);
            names += 1;
            while item.has_records() {
                item.next_record(shape.version)?;
                records.count += 1;
            }
            unchecked.extend((naming == NameCheck::Checked).then_some((item.name, item.name_hash)));
            if unchecked.len() < NAMES_PER_CHECK { Ok(()) } else { check_names(file, &mut unchecked) }
        })?;
        check_names(file, &mut unchecked)?;
        Ok(Self { span: Some(start..cursor.offset() as u64), names, records: Some(records) })
    }

    pub fn into_sets(self) -> impl Iterator<Item = ChainRecords<'a>> {
        let rest_of = |records: &ChainRecords<'a>| {
            let mut rest = ChainRecords { count: records.count.checked_sub(SET_RECORDS)?, ..*records };
            (0..SET_RECORDS).try_for_each(|_| rest.next().map(drop)).ok().map(|()| rest)
        };
        std::iter::successors(self.records, rest_of)
            .map(|set| ChainRecords { count: set.count.min(SET_RECORDS), ..set })
    }
}

/// Checks the `unchecked` names against their hashes, and clears the list. A damaged name would otherwise take its
/// counts to a function that does not exist.
fn check_names(file: &[u8], unchecked: &mut Vec<(&[u8], u64)>) -> Result<()> {
    let (names, stored): (Vec<_>, Vec<_>) = unchecked.drain(..).unzip();
    let wrong = name_hashes(&names).into_iter().zip(stored).position(|(hash, stored)| hash != stored);
    let offset = wrong.map(|wrong| (names[wrong].as_ptr().addr() - file.as_ptr().addr()) as u64);
    offset.map_or(Ok(()), |offset| Err(damaged("a name does not have its stored hash", offset)))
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
    let mut indices = vec![0; offsets.len()];
    let mut found = 0;
    for (index, offset) in offsets.iter().enumerate() {
        indices[found] = index;
        found += usize::from(offset.get() != 0);
    }
    indices.truncate(found);
    indices
}

impl<'a> ChainRecords<'a> {
    #[inline(always)]
    fn next(&mut self) -> Result<(RecordRef<'a>, Option<Extras>)> {
        if let Some(item) = self.item.as_mut().filter(|item| item.has_records()) {
            return item.next_record(self.version);
        }
        while self.items_left == 0 {
            self.items_left = self.cursor.u16()?;
        }
        self.items_left -= 1;
        self.item.insert(TableItem::read(&mut self.cursor)?).next_record(self.version)
    }
}

impl ChainRecords<'_> {
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn records<'s>(&'s self, range: Range<usize>, scratch: &'s mut Vec<Extras>) -> Vec<RecordRef<'s>> {
        let mut rest = *self;
        let mut read_ahead = ReadAhead::new(self.file);
        let mut records = Vec::with_capacity(range.len());
        let mut owners = Vec::new();
        scratch.clear();
        for index in 0..range.end {
            read_ahead.reach(rest.cursor.offset());
            // A checked record fails only in a mapped file that has changed, which its loader reports.
            let Ok((record, extras)) = rest.next() else { break };
            if index >= range.start {
                if let Some(extras) = extras {
                    owners.push(records.len());
                    scratch.push(extras);
                }
                records.push(record);
            }
        }
        owners.into_iter().zip(&*scratch).for_each(|(owner, extras)| records[owner].extras = Some(extras));
        records
    }
}
