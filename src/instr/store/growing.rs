//! A store that records are still being put into, from any thread.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::cells::{Cell, Cells};
use super::packed::{CELLS, Packer};
use super::pieces::{Backing, Loaded};
use crate::diagnostic::Result;
use crate::system::{Share, into_inner, lock};

const LARGEST_TAIL: usize = 16 << 10;
/// So many small pieces on disk become one, so that the list of pieces stays short under a tight limit.
const PIECES_TO_JOIN: usize = 8;

pub(in crate::instr) struct Store {
    cells: Vec<Mutex<GrowingCell>>,
    pub backing: Arc<Backing>,
    tail_size: usize,
    /// A size at which a cell had little to add up. Hashes spread names evenly, so the others need not be looked at.
    unfolded_size: AtomicUsize,
}

#[derive(Default)]
struct GrowingCell {
    cell: Cell,
    /// The latest records, which are not yet enough for a piece.
    tail: Vec<u8>,
    /// The bytes of the cell when its records were last added up.
    folded_bytes: usize,
}

impl Store {
    pub fn new(backing: Arc<Backing>) -> Self {
        let tail_size = (backing.memory.spilling_share(Share::TAILS) / CELLS).min(LARGEST_TAIL);
        Self {
            cells: (0..CELLS).map(|_| Mutex::default()).collect(),
            backing,
            tail_size,
            unfolded_size: tail_size.into(),
        }
    }

    /// Empties `packer` into the cells. Returns those that have grown enough to be worth [`Self::fold`].
    pub fn put(&self, packer: &mut Packer) -> Result<Vec<usize>> {
        let mut grown = Vec::new();
        for spans in packer.sorted_spans().chunk_by(|a, b| a.cell == b.cell) {
            let growing = &mut *lock(&self.cells[spans[0].cell]);
            spans.iter().try_for_each(|span| self.append(growing, packer.bytes_of(span), span.records))?;
            grown.extend(self.is_worth_folding(growing).then_some(spans[0].cell));
        }
        packer.clear();
        Ok(grown)
    }

    /// Folding at three times the size keeps both its cost and the space in proportion to the result.
    fn is_worth_folding(&self, growing: &GrowingCell) -> bool {
        growing.cell.bytes > 3 * growing.folded_bytes.max(self.unfolded_size.load(Relaxed))
    }

    /// Lets `add_up` put fewer records in the place of those of a cell. If it packs none, they stay.
    pub fn fold(&self, cell: usize, add_up: impl FnOnce(&Loaded<'_>, &mut Packer)) -> Result<()> {
        let growing = &mut *lock(&self.cells[cell]);
        if !self.is_worth_folding(growing) {
            return Ok(());
        }
        self.backing.memory.require("adding up a slice of this result", growing.cell.workspace(), Share::LARGEST)?;
        let mut buffer = Vec::new();
        let mut packer = Packer::default();
        let mut loaded = Loaded::new(growing.cell.pieces.iter(), &mut buffer)?;
        loaded.0.push(&growing.tail);
        add_up(&loaded, &mut packer);
        if packer.len() != 0 {
            *growing = GrowingCell::default();
            packer
                .sorted_spans()
                .iter()
                .try_for_each(|span| self.append(growing, packer.bytes_of(span), span.records))?;
        } else {
            // One huge record says nothing about the other cells.
            self.unfolded_size
                .fetch_max(growing.cell.bytes.min(self.backing.bytes() / CELLS + self.tail_size), Relaxed);
        }
        growing.folded_bytes = growing.cell.bytes;
        Ok(())
    }

    #[inline]
    fn append(&self, growing: &mut GrowingCell, bytes: &[u8], records: usize) -> Result<()> {
        if growing.tail.len() + bytes.len() > self.tail_size {
            self.seal(growing)?;
            growing.tail.reserve_exact(self.tail_size.max(bytes.len()));
        }
        growing.tail.extend_from_slice(bytes);
        growing.cell.bytes += bytes.len();
        growing.cell.records += records;
        if bytes.len() > self.tail_size { self.seal(growing) } else { Ok(()) }
    }

    /// Makes a piece of the tail.
    fn seal(&self, GrowingCell { cell, tail, .. }: &mut GrowingCell) -> Result<()> {
        if !tail.is_empty() {
            cell.pieces.push(self.backing.keep(std::mem::take(tail))?);
        }
        while let Some(first) = cell.pieces.len().checked_sub(PIECES_TO_JOIN)
            && let [oldest, .., newest] = &cell.pieces[first..]
            && newest.is_on_disk()
            && oldest.len < LARGEST_TAIL.min(2 * newest.len)
        {
            let joined = Loaded::new(cell.pieces[first..].iter(), &mut Vec::new())?.0.concat();
            cell.pieces.truncate(first);
            cell.pieces.push(self.backing.keep(joined)?);
        }
        Ok(())
    }

    /// Frees its memory for something that cannot go to disk.
    pub fn move_to_disk(&self) -> Result<()> {
        self.backing.give_up_memory();
        for growing in &self.cells {
            for piece in lock(growing).cell.pieces.iter_mut().filter(|piece| !piece.is_on_disk()) {
                let bytes = Loaded::new([&*piece].into_iter(), &mut Vec::new())?.0.concat();
                *piece = self.backing.keep(bytes)?;
            }
        }
        Ok(())
    }

    /// What it holds now, without a copy of the records.
    pub fn snapshot(&self) -> Result<Cells> {
        let share = |growing| {
            let growing = &mut *lock(growing);
            self.seal(growing).map(|()| growing.cell.clone())
        };
        Ok(Cells::new(self.cells.iter().map(share).collect::<Result<_>>()?, Arc::clone(&self.backing)))
    }

    pub fn into_cells(self) -> Result<Cells> {
        self.cells.iter().try_for_each(|growing| self.seal(&mut lock(growing)))?;
        Ok(Cells::new(self.cells.into_iter().map(|growing| into_inner(growing).cell).collect(), self.backing))
    }
}
