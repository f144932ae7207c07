//! Chained hash tables whose keys are 64-bit hashes already.

use rayon::prelude::*;
use zerocopy::little_endian::U64;

use crate::codec::Cursor;
use crate::codec::hash_table::{Geometry, Placing, epoch};
use crate::diagnostic::{Error, Result};
use crate::memprof::access::push_words;

const KEY_SIZE: u64 = 8;

/// Whether each item states the size of its key. Only those of the stack table do not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeySize {
    Stated,
    Implied,
}

/// The items of the table whose chains start at `payload` and whose buckets are at `index`.
pub(super) fn read(file: &[u8], payload: u64, index: u64, key_size: KeySize) -> Result<Vec<(u64, Cursor<'_>)>> {
    let mut chains = Cursor::at(file, payload)?;
    let mut header = Cursor::at(file, index)?;
    let damaged = |cause| Error::malformed(format_args!("a MemProf table {cause}")).at_offset(index as usize);
    let bucket_count = header.u64()?;
    let item_count = header.u64()?;
    let buckets: &[U64] = header.slice(bucket_count)?;
    if !bucket_count.is_power_of_two() {
        return Err(damaged("has a number of buckets that is not a power of two"));
    }
    let mut items = Vec::new();
    for (bucket, offset) in (0..).zip(buckets).filter(|(_, offset)| offset.get() != 0) {
        if offset.get() != chains.offset() as u64 {
            return Err(damaged("has a bucket that does not lead to its chain"));
        }
        for _ in 0..chains.u16()? {
            let hash = chains.u64()?;
            let is_sized = key_size == KeySize::Implied || chains.u64()? == KEY_SIZE;
            let size = chains.u64()?;
            let key = chains.u64()?;
            if !is_sized || key != hash || key % bucket_count != bucket {
                return Err(chains.error("a MemProf table has an item with a bad key"));
            }
            items.push((key, chains.section(size)?));
        }
    }
    let mut keys: Vec<_> = items.iter().map(|&(key, _)| key).collect();
    keys.sort_unstable();
    keys.dedup();
    if keys.len() != items.len()
        || items.len() as u64 != item_count
        || chains.offset().next_multiple_of(8) as u64 != index
    {
        return Err(damaged("does not hold the stated items"));
    }
    Ok(items)
}

/// Puts items that are in the order of their insertion in the order of the file.
pub(super) fn arrange<T>(items: Vec<T>, key: impl Fn(&T) -> u64) -> Vec<T> {
    let geometry = Geometry::new(items.len());
    let placing = |(rank, item)| (Placing { hash: key(&item), epoch: epoch(rank) }, rank, item);
    let mut placed: Vec<_> = items.into_iter().enumerate().map(placing).collect();
    placed.sort_unstable_by(|&(a, a_rank, _), &(b, b_rank, _)| {
        let by_bucket = geometry.bucket(a.hash).cmp(&geometry.bucket(b.hash));
        by_bucket.then_with(|| geometry.compare(a, b, || a_rank.cmp(&b_rank)))
    });
    placed.into_iter().map(|(_, _, item)| item).collect()
}

/// A table to write.
pub(super) trait Items: Sync {
    type Item: Sync;
    const KEY_SIZE: KeySize = KeySize::Stated;

    fn key(&self, item: &Self::Item) -> u64;
    fn size(&self, item: &Self::Item) -> usize;
    /// `out` has [`Self::size`] bytes.
    fn fill(&self, item: &Self::Item, out: &mut [u8]);
}

/// Appends a table to `out`, which starts at `base` in the file, and returns the offset of its buckets.
///
/// `items` are in the order of the file.
pub(super) fn write<T: Items>(table: &T, items: &[T::Item], out: &mut Vec<u8>, base: u64) -> Result<u64> {
    let geometry = Geometry::new(items.len());
    let bucket = |item: &T::Item| geometry.bucket(table.key(item));
    let header_size = if T::KEY_SIZE == KeySize::Stated { 32 } else { 24 };
    let chains: Vec<_> = items.chunk_by(|a, b| bucket(a) == bucket(b)).collect();
    if chains.iter().any(|chain| chain.len() > u16::MAX.into()) {
        return Err(Error::limit("over 65535 MemProf ids fall into one bucket of a table"));
    }
    let sizes: Vec<_> = items.par_iter().map(|item| header_size + table.size(item)).collect();
    let start = out.len();
    out.par_extend(rayon::iter::repeat_n(0, 2 * chains.len() + sizes.iter().sum::<usize>()));

    let mut buckets = vec![0; geometry.buckets()];
    let mut slots = Vec::with_capacity(items.len());
    let end = base + out.len() as u64;
    let mut rest = &mut out[start..];
    for chain in chains {
        buckets[bucket(&chain[0])] = end - rest.len() as u64;
        put(&mut rest, &(chain.len() as u16).to_le_bytes());
        slots.extend(sizes[slots.len()..][..chain.len()].iter().map(|&size| split_off(&mut rest, size)));
    }
    slots.into_par_iter().zip(items).for_each(|(mut slot, item)| {
        let key = table.key(item);
        let size = (slot.len() - header_size) as u64;
        let words: &[u64] =
            if T::KEY_SIZE == KeySize::Stated { &[key, KEY_SIZE, size, key] } else { &[key, size, key] };
        words.iter().for_each(|word| put(&mut slot, &word.to_le_bytes()));
        table.fill(item, slot);
    });

    let index = end.next_multiple_of(8);
    out.resize((index - base) as usize, 0);
    push_words(out, [buckets.len() as u64, items.len() as u64].into_iter().chain(buckets));
    Ok(index)
}

/// Takes the first `size` bytes off `out`.
#[inline]
pub(super) fn split_off<'a>(out: &mut &'a mut [u8], size: usize) -> &'a mut [u8] {
    let (first, rest) = std::mem::take(out).split_at_mut(size);
    *out = rest;
    first
}

/// Fills the first bytes of `out` and moves past them.
#[inline]
pub(super) fn put(out: &mut &mut [u8], bytes: &[u8]) {
    split_off(out, bytes.len()).copy_from_slice(bytes);
}
