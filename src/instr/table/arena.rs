//! Storage for records that never moves, and never allocates for a single record.

use std::alloc::{Layout, handle_alloc_error};

use memmap2::MmapMut;

const WORD: usize = 8;
const FIRST_BLOCK: usize = 32 << 10;
const FULL_BLOCK: usize = 2 << 20;
const OFFSET_BITS: u32 = (FULL_BLOCK / WORD).ilog2();

/// Where an allocation starts: a block, and a word in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Spot(u32);

impl Spot {
    /// Never `u32::MAX`.
    pub fn to_bits(self) -> u32 {
        self.0
    }

    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    fn split(self) -> (usize, usize) {
        ((self.0 >> OFFSET_BITS) as usize, (self.0 as usize * WORD) % FULL_BLOCK)
    }
}

#[derive(Default)]
pub(super) struct Arena {
    blocks: Vec<MmapMut>,
    used_in_last: usize,
    bytes: usize,
}

impl Arena {
    /// Reserves `size` zero bytes, aligned to a word.
    #[inline]
    pub fn allocate(&mut self, size: usize) -> Spot {
        let size = size.next_multiple_of(WORD);
        if self.blocks.last().is_none_or(|last| self.used_in_last + size > last.len().min(FULL_BLOCK)) {
            self.grow(size);
        }
        let spot = Spot((((self.blocks.len() - 1) << OFFSET_BITS) | (self.used_in_last / WORD)) as u32);
        self.used_in_last += size;
        self.bytes += size;
        spot
    }

    #[cold]
    fn grow(&mut self, size: usize) {
        let length = self.bytes.clamp(FIRST_BLOCK, FULL_BLOCK).max(size).next_power_of_two();
        // A shard has room for 32 GiB. Like any other lack of memory, the end of that is fatal.
        let addressable = self.blocks.len() < (u32::MAX >> OFFSET_BITS) as usize;
        let Some(block) = MmapMut::map_anon(length).ok().filter(|_| addressable) else {
            handle_alloc_error(Layout::new::<[u8; FULL_BLOCK]>())
        };
        self.blocks.push(block);
        self.used_in_last = 0;
    }

    /// The bytes from `spot` to the end of its block.
    #[inline]
    pub fn at(&self, spot: Spot) -> &[u8] {
        let (block, offset) = spot.split();
        &self.blocks[block][offset..]
    }

    #[inline]
    pub fn at_mut(&mut self, spot: Spot) -> &mut [u8] {
        let (block, offset) = spot.split();
        &mut self.blocks[block][offset..]
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
