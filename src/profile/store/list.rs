//! Packed records that keep the order in which they came, for a kind that can choose their cells only at the end.

use std::sync::Arc;

use super::cells::{Cell, Cells};
use super::pieces::{Backing, LoadBuffer, Loaded, Piece};
use crate::diagnostic::Result;

const LARGEST_PIECE: usize = 256 << 10;

/// A clone shares the pieces, and copies only the tail.
#[derive(Clone)]
pub(crate) struct PieceList {
    pieces: Vec<Arc<Piece>>,
    /// The latest records, which are not yet a piece.
    pub tail: Vec<u8>,
    piece_size: usize,
    backing: Arc<Backing>,
}

impl PieceList {
    pub fn new(backing: &Arc<Backing>) -> Self {
        let piece_size = (backing.resources.budget.largest_buffer() / 16).clamp(1, LARGEST_PIECE);
        Self { pieces: Vec::new(), tail: Vec::new(), piece_size, backing: Arc::clone(backing) }
    }

    pub fn bytes(&self) -> usize {
        self.pieces.iter().map(|piece| piece.len).sum::<usize>() + self.tail.len()
    }

    #[inline]
    pub fn is_tail_full(&self) -> bool {
        self.tail.len() >= self.piece_size
    }

    /// Makes a piece of the tail, which must end with a whole record.
    pub fn seal(&mut self) -> Result<()> {
        if !self.tail.is_empty() {
            self.pieces.push(self.backing.keep(&self.tail[..])?);
            self.tail.clear();
        }
        Ok(())
    }

    /// Spares [`Self::append`] the copying of a large tail.
    pub fn seal_unless_small(&mut self) -> Result<()> {
        if self.tail.len() > self.piece_size / 4 {
            self.seal()?;
            self.tail = Vec::new();
        }
        Ok(())
    }

    /// Takes over the records of a list with the same backing. Small lists come to share a piece.
    pub fn append(&mut self, later: Self) -> Result<()> {
        if !later.pieces.is_empty() || self.is_tail_full() {
            self.seal()?;
        }
        self.pieces.extend(later.pieces);
        self.tail.extend_from_slice(&later.tail);
        Ok(())
    }

    /// Lets `append` add whole records.
    #[inline]
    pub fn push(&mut self, append: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        append(&mut self.tail);
        if self.is_tail_full() { self.seal() } else { Ok(()) }
    }

    /// A cell for each piece, so that passes can work on several at once. They count each piece as one record.
    pub fn into_cells(self) -> Result<Cells> {
        let backing = Arc::clone(&self.backing);
        let cell = |piece: Arc<Piece>| Cell { bytes: piece.len, records: 1, pieces: vec![piece] };
        Ok(Cells::new(self.into_pieces()?.into_iter().map(cell).collect(), backing))
    }

    pub(super) fn into_pieces(mut self) -> Result<Vec<Arc<Piece>>> {
        self.seal()?;
        Ok(self.pieces)
    }

    /// Calls `visit` with all records in order, about `bytes` or one piece at a time, and frees them as it goes.
    pub fn drain(self, bytes: usize, mut visit: impl FnMut(&Loaded<'_>) -> Result<()>) -> Result<()> {
        let mut buffer = LoadBuffer::default();
        let mut pieces = self.pieces.into_iter().peekable();
        while let Some(first) = pieces.next() {
            self.backing.resources.progress.check_cancelled()?;
            let mut taken = first.len;
            let mut round = vec![first];
            while let Some(piece) = pieces.next_if(|piece| taken + piece.len <= bytes) {
                taken += piece.len;
                round.push(piece);
            }
            visit(&Loaded::new(round.iter(), &mut buffer)?)?;
        }
        visit(&Loaded(vec![&self.tail]))
    }
}
