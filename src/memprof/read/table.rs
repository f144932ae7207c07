//! Reading a chained hash table, and checking it whole.

use zerocopy::little_endian::U64;

use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::memprof::chains::{KEY_SIZE, KeySize};

/// The hash, the size of the data and the key, which even the smallest item has.
const SMALLEST_ITEM: u64 = 24;

pub(super) struct StoredTable<'a> {
    chains: Cursor<'a>,
    buckets: &'a [U64],
    buckets_offset: u64,
    items: u64,
}

impl<'a> StoredTable<'a> {
    pub fn open(file: &'a [u8], chains_offset: u64, buckets_offset: u64) -> Result<Self> {
        let chains = Cursor::at(file, chains_offset)?;
        let mut header = Cursor::at(file, buckets_offset)?;
        let bucket_count = header.u64()?;
        let items = header.u64()?;
        let table = Self { chains, buckets: header.slice(bucket_count)?, buckets_offset, items };
        if !bucket_count.is_power_of_two() {
            return Err(table.damaged("has a number of buckets that is not a power of two"));
        }
        if items > buckets_offset.saturating_sub(chains_offset) / SMALLEST_ITEM {
            return Err(table.damaged("does not hold the stated items"));
        }
        Ok(table)
    }

    /// How many items it claims to have, which is no more than its bytes could hold.
    pub fn len(&self) -> usize {
        self.items as usize
    }

    /// Calls `visit` with the key and the data of each item, in the order of the file.
    pub fn for_each(&self, key_size: KeySize, mut visit: impl FnMut(u64, Cursor<'a>) -> Result<()>) -> Result<()> {
        let mut chains = self.chains;
        let mut items = 0;
        let mut keys = Vec::new();
        for (bucket, offset) in self.buckets.iter().enumerate().filter(|(_, offset)| offset.get() != 0) {
            if offset.get() != chains.offset() as u64 {
                return Err(self.damaged("has a bucket that does not lead to its chain"));
            }
            keys.clear();
            for _ in 0..chains.u16()? {
                let hash = chains.u64()?;
                let is_sized = key_size == KeySize::Implied || chains.u64()? == KEY_SIZE;
                let size = chains.u64()?;
                let key = chains.u64()?;
                if !is_sized || key != hash || key as usize & (self.buckets.len() - 1) != bucket {
                    return Err(chains.error("a MemProf table has an item with a bad key"));
                }
                keys.push(key);
                visit(key, chains.section(size)?)?;
            }
            // A repeated key can only be within one chain, so it is enough to check each chain by itself.
            keys.sort_unstable();
            if keys.windows(2).any(|pair| pair[0] == pair[1]) {
                return Err(self.damaged("has a key twice"));
            }
            items += keys.len() as u64;
        }
        if items != self.items || chains.offset().next_multiple_of(8) as u64 != self.buckets_offset {
            return Err(self.damaged("does not hold the stated items"));
        }
        Ok(())
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::malformed(format_args!("a MemProf table {cause}")).at_offset(self.buckets_offset as usize)
    }
}
