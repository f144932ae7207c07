//! A store that records are still being put into, from any thread.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use super::cells::{Cell, Cells};
use super::packer::{CELLS, Packer};
use super::pieces::{Backing, LoadBuffer, Loaded, PIECE_OVERHEAD};
use crate::diagnostic::Result;
use crate::system::{Priority, Reservation, into_inner, lock};

const LARGEST_TAIL: usize = 16 << 10;
/// So many pieces of like size become one, where the list of pieces would otherwise outgrow a tight limit.
const PIECES_TO_JOIN: usize = 8;

pub(crate) struct Store {
    cells: Vec<Mutex<GrowingCell>>,
    pub backing: Arc<Backing>,
    tail_size: usize,
    /// The memory of all tails, from the first record on.
    tails: OnceLock<Reservation>,
    /// How many pieces a cell may have before small ones are joined.
    most_pieces: usize,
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
        Self::with_cells(backing, CELLS)
    }

    /// A store of no more than [`CELLS`] cells. Fewer cells have larger pieces, and cost less to make.
    pub fn with_cells(backing: Arc<Backing>, cells: usize) -> Self {
        let bytes_per_cell = backing.resources.budget.largest_buffer() / 4 / cells;
        let tail_size = bytes_per_cell.min(LARGEST_TAIL);
        Self {
            cells: (0..cells).map(|_| Mutex::default()).collect(),
            backing,
            tail_size,
            tails: OnceLock::new(),
            most_pieces: bytes_per_cell / PIECE_OVERHEAD,
            unfolded_size: tail_size.into(),
        }
    }

    /// Empties `packer` into the cells. Returns those that have grown enough to be worth [`Self::fold`].
    pub fn put(&self, packer: &mut Packer) -> Result<Vec<usize>> {
        if packer.len() != 0 && self.tails.get().is_none() {
            // A caller may hold the lock of a table, so nothing above the pieces may be asked to make room.
            let bytes = self.tail_size * self.cells.len();
            _ = self.tails.set(self.backing.resources.budget.overdraw_below(Priority::Table, bytes));
        }
        let mut grown = Vec::new();
        for runs in packer.sorted_runs().chunk_by(|a, b| a.cell == b.cell) {
            let growing = &mut *lock(&self.cells[runs[0].cell]);
            for run in runs {
                self.append(growing, packer.bytes_of(run), run.records)?;
            }
            if self.is_worth_folding(growing) {
                grown.push(runs[0].cell);
            }
        }
        packer.clear();
        Ok(grown)
    }

    /// Takes over the records of `cells`, which have the same backing, without a copy. It returns the same as `put`.
    pub fn adopt(&self, cells: Cells) -> Result<Vec<usize>> {
        let mut grown = Vec::new();
        for (number, theirs) in cells.into_vec().into_iter().enumerate().filter(|(_, cell)| cell.records != 0) {
            let growing = &mut *lock(&self.cells[number]);
            self.seal(growing)?;
            // Records that arrive together have been added up already.
            growing.folded_bytes = growing.folded_bytes.max(theirs.bytes);
            growing.cell.bytes += theirs.bytes;
            growing.cell.records += theirs.records;
            growing.cell.pieces.extend(theirs.pieces);
            if self.is_worth_folding(growing) {
                grown.push(number);
            }
        }
        Ok(grown)
    }

    /// Folding at three times the size keeps both its cost and the space in proportion to the result.
    fn is_worth_folding(&self, growing: &GrowingCell) -> bool {
        growing.cell.bytes > 3 * growing.folded_bytes.max(self.unfolded_size.load(Relaxed))
    }

    /// Lets `add_up` put fewer records in the place of those of a cell. If it packs none, they stay.
    ///
    /// Without the memory for that, the cell goes on growing, and the passes at the end say what limit it needs.
    pub fn fold(&self, cell: usize, add_up: impl FnOnce(&Loaded<'_>, &mut Packer)) -> Result<()> {
        let growing = &mut *lock(&self.cells[cell]);
        if !self.is_worth_folding(growing) {
            return Ok(());
        }
        let budget = &self.backing.resources.budget;
        let Some(_workspace) = budget.try_reserve_work_below(Priority::Table, growing.cell.workspace()) else {
            return Ok(());
        };
        let mut buffer = LoadBuffer::default();
        let mut packer = Packer::default();
        let mut loaded = Loaded::new(growing.cell.pieces.iter(), &mut buffer)?;
        loaded.0.push(&growing.tail);
        add_up(&loaded, &mut packer);
        drop(buffer);
        if packer.len() != 0 {
            *growing = GrowingCell::default();
            for run in packer.sorted_runs() {
                self.append(growing, packer.bytes_of(&run), run.records)?;
            }
        } else {
            // One huge record says nothing about the other cells.
            let usual_size = self.backing.bytes() / self.cells.len() + self.tail_size;
            self.unfolded_size.fetch_max(growing.cell.bytes.min(usual_size), Relaxed);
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
        while cell.pieces.len() > self.most_pieces
            && let Some(first) = cell.pieces.len().checked_sub(PIECES_TO_JOIN)
            && let [oldest, .., newest] = &cell.pieces[first..]
            && oldest.len < 4 * newest.len
        {
            let joined = Loaded::new(cell.pieces[first..].iter(), &mut LoadBuffer::default())?.0.concat();
            cell.pieces.truncate(first);
            cell.pieces.push(self.backing.keep(joined)?);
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

    /// Empties it, for a store that others still refer to.
    pub fn take_cells(&self) -> Result<Cells> {
        let cells = self.snapshot()?;
        self.cells.iter().for_each(|growing| *lock(growing) = GrowingCell::default());
        Ok(cells)
    }
}
