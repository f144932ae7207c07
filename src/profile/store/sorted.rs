//! Sorting records that need not fit in memory.
//!
//! A sample of the keys divides them into ranges of about equal size, and each record goes to the cell of its range. A
//! cell is sorted whenever it is loaded, which costs less than writing it once more.

use std::sync::Arc;

use super::cells::{Cell, Cells};
use super::growing::Store;
use super::packer::{CELLS, Packer};
use super::pieces::Loaded;
use crate::codec::grouping::ranges;
use crate::codec::name_order::{Dividers, prefix};
use crate::diagnostic::Result;

const SAMPLES_PER_CELL: usize = 16;

/// Takes the first record off some bytes.
type SplitOff = for<'r> fn(&mut &'r [u8]) -> Option<&'r [u8]>;
/// Appends the key of a record. Keys compare as plain bytes do.
type PushKey<'k> = dyn Fn(&[u8], &mut Vec<u8>) + Send + Sync + 'k;

/// Cells whose records all sort before those of the next cell. Records with equal keys share a cell.
#[derive(Clone)]
pub(crate) struct SortedCells<'k> {
    pub cells: Cells,
    split_off: SplitOff,
    push_key: Arc<PushKey<'k>>,
}

/// Some keys, each with the bytes of the records that it stands for.
struct KeySample {
    keys: Vec<(Vec<u8>, usize)>,
    /// A key is taken after so many bytes of records.
    stride: usize,
    passed_bytes: usize,
    held_bytes: usize,
    most_bytes: usize,
}

impl<'k> SortedCells<'k> {
    pub fn new(
        unsorted: Cells,
        split_off: SplitOff,
        push_key: impl Fn(&[u8], &mut Vec<u8>) + Send + Sync + 'k,
    ) -> Result<Self> {
        let backing = Arc::clone(&unsorted.backing);
        let bytes = unsorted.bytes();
        // Some cells are left for those that have to be dealt again.
        let count = backing.cells_for(bytes).min(CELLS - CELLS / 8);
        if count == 1 {
            let mut only = Cell { pieces: Vec::new(), bytes, records: 0 };
            only.pieces.extend(unsorted.into_vec().into_iter().flat_map(|cell| cell.pieces));
            only.records = Loaded::new(only.pieces.iter(), &mut Default::default())?.items(split_off).count();
            return Ok(Self { cells: Cells::new(vec![only], backing), split_off, push_key: Arc::new(push_key) });
        }

        let mut cells = deal(&unsorted, count, split_off, &push_key)?;
        drop(unsorted);
        // A small sample can leave a cell too large for a tight limit. Such a cell is dealt again.
        let most_bytes = (backing.resources.budget.largest_buffer() / 8).max(3 * bytes / count);
        let mut number = 0;
        while let Some(cell) = cells.get(number) {
            let parts = (2 * cell.bytes / most_bytes.max(1)).min(CELLS + 1 - cells.len());
            if cell.bytes > most_bytes && cell.records > 1 && parts > 1 {
                let dealt = deal(&Cells::new(vec![cell.clone()], Arc::clone(&backing)), parts, split_off, &push_key)?;
                // Records with one key cannot be divided.
                if dealt.len() > 1 {
                    cells.splice(number..=number, dealt);
                    continue;
                }
            }
            number += 1;
        }
        Ok(Self { cells: Cells::new(cells, backing), split_off, push_key: Arc::new(push_key) })
    }

    /// For each cell, how many records come before it.
    pub fn first_indices(&self) -> Vec<usize> {
        ranges(0, (0..self.cells.count()).map(|cell| self.cells.records_of(cell))).map(|range| range.start).collect()
    }

    /// Gives up the cells, so that a pass can free each when it has sorted it.
    pub fn take_cells(&mut self) -> Cells {
        let none = Cells::new(Vec::new(), Arc::clone(&self.cells.backing));
        std::mem::replace(&mut self.cells, none)
    }

    /// The records of one of its cells, in order.
    pub fn sort<'r>(&self, loaded: &Loaded<'r>) -> Vec<&'r [u8]> {
        let mut keys = Vec::new();
        let mut keyed = Vec::new();
        for record in loaded.items(self.split_off) {
            let start = keys.len();
            (self.push_key)(record, &mut keys);
            keyed.push((prefix(&keys[start..]), start..keys.len(), record));
        }
        keyed.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| keys[a.1.clone()].cmp(&keys[b.1.clone()])));
        keyed.iter().map(|&(.., record)| record).collect()
    }
}

/// Deals the records into at most `count` cells by ranges of keys, and returns those that have got any.
fn deal(unsorted: &Cells, count: usize, split_off: SplitOff, push_key: &PushKey<'_>) -> Result<Vec<Cell>> {
    let dividers = choose_dividers(unsorted, count, split_off, push_key)?;
    let _dividers = unsorted.budget().overdraw(dividers.names().iter().map(Vec::len).sum());
    let store = Store::with_cells(Arc::clone(&unsorted.backing), count);
    unsorted.scan_pieces(<(Packer, Vec<u8>)>::default, |(packer, key), loaded| {
        for record in loaded.items(split_off) {
            key.clear();
            push_key(record, key);
            packer.pack(dividers.range_of(key), 1, |out| out.extend_from_slice(record));
        }
        store.put(packer).map(drop)
    })?;
    Ok(store.into_cells()?.into_vec().into_iter().filter(|cell| cell.records != 0).collect())
}

fn choose_dividers(unsorted: &Cells, count: usize, split_off: SplitOff, push_key: &PushKey<'_>) -> Result<Dividers> {
    let stride = unsorted.bytes() / (count * SAMPLES_PER_CELL);
    let most_bytes = unsorted.budget().largest_buffer().min(unsorted.bytes());
    let _sample = unsorted.budget().overdraw(most_bytes.min(count << 12));
    let most_bytes = most_bytes / rayon::current_num_threads().min(unsorted.budget().affordable_threads());
    let new_sample = || KeySample { keys: Vec::new(), stride, passed_bytes: 0, held_bytes: 0, most_bytes };
    let samples = unsorted.scan_pieces(new_sample, |sample, loaded| {
        loaded.items(split_off).for_each(|record| sample.pass(record, push_key));
        Ok(())
    })?;
    let mut keys: Vec<_> = samples.into_iter().flat_map(|sample| sample.keys).collect();
    keys.sort_unstable();

    let cell_bytes = unsorted.bytes().div_ceil(count);
    let mut dividers = Vec::new();
    let mut bytes_before = 0;
    for (key, bytes) in keys {
        if bytes_before >= (dividers.len() + 1) * cell_bytes {
            dividers.push(key);
        }
        bytes_before += bytes;
    }
    Ok(Dividers::new(dividers))
}

impl KeySample {
    #[inline]
    fn pass(&mut self, record: &[u8], push_key: &PushKey<'_>) {
        self.passed_bytes += record.len();
        if self.passed_bytes < self.stride {
            return;
        }
        let mut key = Vec::new();
        push_key(record, &mut key);
        self.held_bytes += key.len();
        self.keys.push((key, std::mem::take(&mut self.passed_bytes)));
        if self.held_bytes > self.most_bytes {
            self.halve();
        }
    }

    /// Lets every second key stand for its neighbour too, where the keys are too long for a full sample.
    fn halve(&mut self) {
        let mut pairs = std::mem::take(&mut self.keys).into_iter();
        while let Some((key, bytes)) = pairs.next() {
            self.keys.push((key, bytes + pairs.next().map_or(0, |(_, bytes)| bytes)));
        }
        self.held_bytes = self.keys.iter().map(|(key, _)| key.len()).sum();
        self.stride = self.stride.saturating_mul(2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::store::{Backing, IndexedListBuilder, ListItems, PieceList};
    use crate::system::{Memory, Resources};

    fn backing(spill_after: u64) -> Arc<Backing> {
        let mut memory = Memory::default();
        memory.spill_after = Some(spill_after);
        Backing::new(Resources::new(memory.budget()))
    }

    fn random_lines() -> Vec<Vec<u8>> {
        let mut random = fastrand::Rng::with_seed(1);
        let line = |_| (0..random.usize(..40)).map(|_| random.u8(b'a'..b'c')).chain([b'\n']).collect();
        (0..2000).map(line).collect()
    }

    fn split_off_line<'r>(rest: &mut &'r [u8]) -> Option<&'r [u8]> {
        rest.split_off(..=memchr::memchr(b'\n', rest)?)
    }

    #[test]
    fn records_come_in_order_from_cells_that_fit_the_limit() {
        let mut expected = random_lines();
        expected.sort();
        for spill_after in [20_000, u64::MAX] {
            let mut list = PieceList::new(&backing(spill_after));
            random_lines().iter().for_each(|line| list.push(|out| out.extend(line)).unwrap());
            let sorted = SortedCells::new(list.into_cells().unwrap(), split_off_line, |line, key| key.extend(line));
            let sorted = sorted.unwrap();
            assert!(sorted.cells.largest_cell() as u64 <= spill_after / 8);

            let mut found = Vec::new();
            let sort = |slot: &mut Vec<u8>, _, loaded: &Loaded<'_>| {
                *slot = sorted.sort(loaded).concat();
                Ok(())
            };
            let gather = |slot: &mut Vec<u8>| {
                found.append(slot);
                Ok(())
            };
            sorted.cells.clone().map_in_order(4, sort, gather).unwrap();
            assert!(found == expected.concat());
        }
    }

    #[test]
    fn any_items_of_an_indexed_list_are_read_back_from_disk() {
        let lines = random_lines();
        let mut builder = IndexedListBuilder::new(&backing(1000));
        lines.iter().for_each(|line| builder.push(&[line]).unwrap());
        let list = builder.finish().unwrap();
        let mut items = ListItems::default();
        for indices in list.parts().chain([7..8, 500..1500, 2000..2000]) {
            list.read(indices.clone(), &mut items).unwrap();
            assert!(items.iter().eq(&lines[indices]));
        }
    }
}
