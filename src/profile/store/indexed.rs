//! A list of byte strings of which any can be read by its index, wherever the list is.

use std::ops::Range;
use std::sync::Arc;

use zerocopy::IntoBytes;

use super::list::PieceList;
use super::pieces::{Backing, Piece};
use crate::codec::grouping::ranges;
use crate::diagnostic::Result;

const LARGEST_PART: usize = 128 << 10;

pub(crate) struct IndexedListBuilder {
    items: PieceList,
    bounds: PieceList,
    len: usize,
    bytes: usize,
    part_starts: Vec<usize>,
    part_size: usize,
    /// What the last part can still take.
    part_room: usize,
}

pub(crate) struct IndexedList {
    /// The items, one after the other.
    items: JoinedPieces,
    /// A `u64` for where each item starts, and for where the last one ends.
    bounds: JoinedPieces,
    /// The index at which each part starts, and at which the last one ends.
    part_starts: Vec<usize>,
}

/// Pieces that are read as if they were one.
struct JoinedPieces(Vec<(Range<usize>, Arc<Piece>)>);

/// Consecutive items that have been read from a list.
#[derive(Default)]
pub(crate) struct ListItems {
    bytes: Vec<u8>,
    bounds: Vec<u64>,
}

impl IndexedListBuilder {
    pub fn new(backing: &Arc<Backing>) -> Self {
        let mut bounds = PieceList::new(backing);
        bounds.tail.extend_from_slice(0u64.as_bytes());
        Self {
            items: PieceList::new(backing),
            bounds,
            len: 0,
            bytes: 0,
            part_starts: Vec::new(),
            part_size: (backing.resources.budget.largest_buffer() / 16).clamp(1, LARGEST_PART),
            part_room: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds the item that `fields` make up.
    #[inline]
    pub fn push(&mut self, fields: &[&[u8]]) -> Result<()> {
        if self.part_room == 0 {
            self.part_starts.push(self.len);
            self.part_room = self.part_size;
        }
        let size: usize = fields.iter().map(|field| field.len()).sum();
        self.len += 1;
        self.bytes += size;
        self.part_room = self.part_room.saturating_sub(size + size_of::<u64>());
        self.items.push(|out| fields.iter().for_each(|field| out.extend_from_slice(field)))?;
        self.bounds.push(|out| out.extend_from_slice((self.bytes as u64).as_bytes()))
    }

    pub fn finish(mut self) -> Result<IndexedList> {
        self.part_starts.push(self.len);
        Ok(IndexedList {
            items: JoinedPieces::new(self.items)?,
            bounds: JoinedPieces::new(self.bounds)?,
            part_starts: self.part_starts,
        })
    }
}

impl IndexedList {
    pub fn len(&self) -> usize {
        self.part_starts.last().copied().unwrap_or(0)
    }

    /// The size of all items together.
    pub fn bytes(&self) -> usize {
        self.items.0.last().map_or(0, |(range, _)| range.end)
    }

    /// All indices, in ranges whose items are small enough to be read at once.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        self.part_starts.windows(2).map(|starts| starts[0]..starts[1])
    }

    pub fn read(&self, indices: Range<usize>, items: &mut ListItems) -> Result<()> {
        items.bounds.resize(indices.len() + 1, 0);
        self.bounds.read_at(items.bounds.as_mut_bytes(), indices.start * size_of::<u64>())?;
        let start = items.bounds[0];
        items.bytes.resize((items.bounds[indices.len()] - start) as usize, 0);
        self.items.read_at(&mut items.bytes, start as usize)
    }
}

impl JoinedPieces {
    fn new(list: PieceList) -> Result<Self> {
        let pieces = list.into_pieces()?;
        Ok(Self(ranges(0, pieces.iter().map(|piece| piece.len)).zip(pieces.iter().cloned()).collect()))
    }

    fn read_at(&self, mut buffer: &mut [u8], mut offset: usize) -> Result<()> {
        let first = self.0.partition_point(|(range, _)| range.end <= offset);
        for (range, piece) in &self.0[first..] {
            if buffer.is_empty() {
                break;
            }
            let (front, rest) = buffer.split_at_mut(buffer.len().min(range.end - offset));
            piece.read_at(front, offset - range.start)?;
            offset = range.end;
            buffer = rest;
        }
        Ok(())
    }
}

impl ListItems {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let item = |bounds: &[u64]| (bounds[0] - self.bounds[0]) as usize..(bounds[1] - self.bounds[0]) as usize;
        self.bounds.windows(2).map(move |bounds| &self.bytes[item(bounds)])
    }
}
