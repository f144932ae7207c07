//! Reading an indexed profile one stretch of buckets at a time, into buffers that stay in the cache.

use std::fs::File;

use zerocopy::IntoBytes;

use super::chains::{TableShape, check_adjacent, damaged, walk_chains};
use crate::codec::Cursor;
use crate::codec::vector::{CACHE_LINE, Word, prefetch_address};
use crate::diagnostic::Result;
use crate::instr::header::IndexedHeader;
use crate::instr::packed::record::STRETCH_BUCKETS;
use crate::instr::record::RecordRef;
use crate::system::read_at;

/// The next chain after a stretch, which tells where that ends, is nearly always among this many buckets.
const BUCKETS_AHEAD: usize = 64;

/// Where the hash table of a file lies.
#[derive(Clone, Copy)]
pub(in crate::instr) struct TableOnDisk {
    shape: TableShape,
    pub names: u64,
    chains_offset: u64,
    table_offset: u64,
}

#[derive(Default)]
pub(in crate::instr) struct StretchBuffers {
    offsets: Vec<Word>,
    chains: Vec<u8>,
}

impl TableOnDisk {
    pub fn new(header: &IndexedHeader, file: &[u8]) -> Result<Self> {
        let (offsets, names) = header.table(file)?;
        let first_chain = offsets.iter().map(|offset| offset.get()).find(|&offset| offset != 0);
        check_adjacent(header.chains_offset, first_chain.unwrap_or(header.chains_offset))?;
        let shape = TableShape { version: header.version, buckets: offsets.len() };
        Ok(Self { shape, names, chains_offset: header.chains_offset, table_offset: header.offsets.buckets })
    }

    /// The number of stretches, which is 0 for a table that is smaller than one.
    pub fn stretches(&self) -> usize {
        self.shape.buckets / STRETCH_BUCKETS
    }

    /// Checks a stretch of at most `most_bytes`, apart from the hashes of its names, and calls `visit` with its records.
    ///
    /// Returns how many names it has. Once all stretches have passed and have [`Self::names`], so has the table.
    #[inline]
    pub fn read_stretch(
        &self,
        file: &File,
        stretch: usize,
        buffers: &mut StretchBuffers,
        most_bytes: usize,
        mut visit: impl FnMut(RecordRef<'_>),
    ) -> Result<u64> {
        let first_bucket = stretch * STRETCH_BUCKETS;
        let StretchBuffers { offsets, chains } = buffers;
        self.read_offsets(file, first_bucket, offsets)?;
        let (offsets, ahead) = offsets.split_at(STRETCH_BUCKETS);
        let Some(start) = first_chain(offsets) else { return Ok(0) };
        let next_chain = self.next_chain(file, ahead, first_bucket + STRETCH_BUCKETS + ahead.len())?;
        let end = next_chain.unwrap_or(self.table_offset);
        if !(self.chains_offset <= start && start < end && end <= self.table_offset && end - start <= most_bytes as u64)
        {
            return Err(damaged("a stretch of chains is out of place, or too long", start));
        }
        let size = (end - start) as usize;
        chains.resize(chains.len().max(size), 0);
        read_at(file, &mut chains[..size], start)?;

        let mut cursor = Cursor::with_offset(&chains[..size], start as usize);
        let mut names = 0;
        walk_chains(
            &mut cursor,
            self.shape,
            offsets,
            first_bucket,
            #[inline(always)]
            |mut item, _| {
                // The stretch is only in the outer cache, and the processor cannot predict where the next items are.
                (8..12).for_each(|line| prefetch_address(item.name.as_ptr().addr() + line * CACHE_LINE));
                names += 1;
                while item.has_records() {
                    let record = item.next_counters(self.shape.version)?;
                    if item.skip_bare_ending(self.shape.version) {
                        visit(record);
                    } else {
                        let extras = item.next_extras(self.shape.version, record.counters.len())?;
                        visit(RecordRef { extras: extras.as_ref(), ..record });
                    }
                }
                Ok(())
            },
        )?;
        let reached = cursor.offset() as u64;
        check_adjacent(if next_chain.is_some() { reached } else { reached.next_multiple_of(8) }, end).map(|()| names)
    }

    /// Reads the offsets of a stretch of buckets, and of a few more.
    fn read_offsets(&self, file: &File, first_bucket: usize, offsets: &mut Vec<Word>) -> Result<()> {
        offsets.resize((self.shape.buckets - first_bucket).min(STRETCH_BUCKETS + BUCKETS_AHEAD), Word::ZERO);
        // The table starts with its numbers of buckets and of names.
        Ok(read_at(file, offsets.as_mut_bytes(), self.table_offset + 8 * (2 + first_bucket as u64))?)
    }

    /// The first chain of the offsets `ahead`, or else of the buckets from `unread` on.
    fn next_chain(&self, file: &File, ahead: &[Word], mut unread: usize) -> Result<Option<u64>> {
        let mut found = first_chain(ahead);
        let mut offsets = Vec::new();
        while found.is_none() && unread < self.shape.buckets {
            self.read_offsets(file, unread, &mut offsets)?;
            found = first_chain(&offsets);
            unread += offsets.len();
        }
        Ok(found)
    }
}

fn first_chain(offsets: &[Word]) -> Option<u64> {
    offsets.iter().map(|offset| offset.get()).find(|&offset| offset != 0)
}
