//! Where the items and the buckets of a chained hash table go.

use std::ops::Range;

use super::windows::{Unfilled, WindowItems, copy_to_front, fill_front};
use crate::codec::hash_table::Geometry;
use crate::diagnostic::{Error, Result};
use crate::memprof::chains::{KEY_SIZE, KeySize};
use crate::system::{Region, Resources};

pub(super) struct TableLayout {
    /// The keys of the items, in the order of the file.
    keys: Vec<u64>,
    /// The offset of each item, or of its chain if it is the first there, and then the end of the last.
    starts: Vec<u64>,
    key_size: KeySize,
    geometry: Geometry,
}

impl TableLayout {
    /// A table at `offset`, whose items have these `keys`. `data_size` gives the size of the item at each place.
    pub fn new(offset: u64, keys: Vec<u64>, key_size: KeySize, data_size: impl Fn(usize) -> u64) -> Result<Self> {
        let geometry = Geometry::new(keys.len());
        let mut sorted_chain = Vec::new();
        for chain in keys.chunk_by(|&a, &b| geometry.bucket(a) == geometry.bucket(b)) {
            if chain.len() > u16::MAX.into() {
                return Err(Error::limit("over 65535 MemProf ids fall into one bucket of a table"));
            }
            chain.clone_into(&mut sorted_chain);
            sorted_chain.sort_unstable();
            if let Some(pair) = sorted_chain.windows(2).find(|pair| pair[0] == pair[1]) {
                let cause =
                    format_args!("two frames or stacks have the id {:#x}; MemProf version 3 needs none", pair[0]);
                return Err(Error::limit(cause));
            }
        }
        let mut table = Self { starts: Vec::with_capacity(keys.len() + 1), keys, key_size, geometry };
        let mut end = offset;
        for place in 0..table.keys.len() {
            table.starts.push(end);
            end += table.head_size(place) + data_size(place);
        }
        table.starts.push(end);
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The offsets of its chains and of its buckets.
    pub fn offsets(&self) -> [u64; 2] {
        [self.starts[0], self.chains_end().next_multiple_of(8)]
    }

    pub fn end(&self) -> u64 {
        self.offsets()[1] + 8 * (2 + self.geometry.buckets() as u64)
    }

    /// The size of an item with its head.
    pub fn item_size(&self, place: usize) -> u64 {
        self.starts[place + 1] - self.starts[place]
    }

    /// The size of what comes before the data of an item.
    pub fn head_size(&self, place: usize) -> u64 {
        let count_size = if self.starts_chain(place) { 2 } else { 0 };
        count_size + if self.key_size == KeySize::Stated { 32 } else { 24 }
    }

    pub fn put_head(&self, place: usize, out: &mut Unfilled<'_>) {
        if self.starts_chain(place) {
            let length = 1 + (place + 1..self.len()).take_while(|&later| !self.starts_chain(later)).count();
            out.put(&(length as u16).to_le_bytes());
        }
        out.put_word(self.keys[place]);
        if self.key_size == KeySize::Stated {
            out.put_word(KEY_SIZE);
        }
        out.put_word(self.item_size(place) - self.head_size(place));
        out.put_word(self.keys[place]);
    }

    /// Fills the front of `region` with the whole table. `chains` gives all that comes before the buckets.
    pub fn fill(&self, chains: &impl WindowItems, region: &mut Region<'_>, resources: &Resources) -> Result<()> {
        fill_front(region, chains, resources)?;
        let mut counts = vec![0; (self.offsets()[1] - self.chains_end()) as usize];
        counts.extend((self.geometry.buckets() as u64).to_le_bytes());
        counts.extend((self.len() as u64).to_le_bytes());
        copy_to_front(region, &counts)?;
        fill_front(region, &TableBuckets(self), resources)
    }

    fn chains_end(&self) -> u64 {
        self.starts[self.len()]
    }

    fn starts_chain(&self, place: usize) -> bool {
        place == 0 || self.geometry.bucket(self.keys[place - 1]) != self.geometry.bucket(self.keys[place])
    }
}

struct TableBuckets<'a>(&'a TableLayout);

impl WindowItems for TableBuckets<'_> {
    type Buffer = ();

    fn count(&self) -> usize {
        self.0.geometry.buckets()
    }

    fn size(&self, _: usize) -> u64 {
        8
    }

    fn fill(&self, buckets: Range<usize>, _: &mut (), out: &mut Unfilled<'_>) -> Result<()> {
        let TableLayout { keys, starts, geometry, .. } = self.0;
        let mut place = keys.partition_point(|&key| geometry.bucket(key) < buckets.start);
        for bucket in buckets {
            let length = keys[place..].iter().take_while(|&&key| geometry.bucket(key) == bucket).count();
            out.put_word(if length == 0 { 0 } else { starts[place] });
            place += length;
        }
        Ok(())
    }
}
