//! Storage for records that never moves, and never allocates for a single record.

use zerocopy::IntoBytes;

const WORD: usize = 8;
const FIRST_BLOCK: usize = 8 << 10;
const FULL_BLOCK: usize = 2 << 20;
const OFFSET_BITS: u32 = (FULL_BLOCK / WORD).ilog2();

/// Half of what a [`Spot`] can address, so that a full arena is emptied well before its end.
pub(super) const MOST_BYTES: u64 = (1 << 31) * WORD as u64 / 2;

/// Where an allocation starts: a block, and a word in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::instr::sum) struct Spot(u32);

impl Spot {
    /// The spot as a number, which is never `u32::MAX`.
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
    blocks: Vec<Box<[u64]>>,
    /// Empty blocks for reuse. They are taken from the end.
    spare: Vec<Box<[u64]>>,
    used_in_last: usize,
    bytes: usize,
}

impl Arena {
    /// Reserves `size` bytes, aligned to a word.
    #[inline]
    pub fn allocate(&mut self, size: usize) -> Spot {
        let size = size.next_multiple_of(WORD);
        if self.blocks.last().is_none_or(|last| self.used_in_last + size > last.as_bytes().len().min(FULL_BLOCK)) {
            self.grow(size);
        }
        let spot = Spot((((self.blocks.len() - 1) << OFFSET_BITS) | (self.used_in_last / WORD)) as u32);
        self.used_in_last += size;
        self.bytes += size;
        spot
    }

    #[cold]
    fn grow(&mut self, size: usize) {
        let words = self.bytes.clamp(FIRST_BLOCK, FULL_BLOCK).max(size) / WORD;
        let spare = self.spare.pop().filter(|spare| spare.as_bytes().len() >= size);
        self.blocks.push(spare.unwrap_or_else(|| vec![0; words].into()));
        self.used_in_last = 0;
    }

    /// The bytes from `spot` to the end of its block.
    #[inline]
    pub fn at(&self, spot: Spot) -> &[u8] {
        let (block, offset) = spot.split();
        &self.blocks[block].as_bytes()[offset..]
    }

    #[inline]
    pub fn at_mut(&mut self, spot: Spot) -> &mut [u8] {
        let (block, offset) = spot.split();
        &mut self.blocks[block].as_mut_bytes()[offset..]
    }

    /// Forgets every allocation, and keeps the blocks.
    pub fn clear(&mut self) {
        self.spare.extend(self.blocks.drain(..).rev());
        self.bytes = 0;
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
