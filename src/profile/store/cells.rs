//! A store that no longer grows, and passes over it on all the threads that the memory limit allows.

use std::sync::{Arc, Mutex};

use super::packer::Packer;
use super::pieces::{Backing, LoadBuffer, Loaded, Piece};
use crate::diagnostic::Result;
use crate::system::{Budget, Reservation, Resources, into_inner, lock, map_in_order};

/// Less than this is not worth waking another thread.
const BYTES_PER_WORKER: usize = 64 << 10;
/// What a pass holds for each thread, however small the cells are.
const FIXED_WORKSPACE: usize = 256 << 10;
const PASS: &str = "working on a slice of this result";

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub pieces: Vec<Arc<Piece>>,
    pub bytes: usize,
    pub records: usize,
}

impl Cell {
    /// About what it takes to hold the records packed, unpacked and packed again.
    pub fn workspace(&self) -> usize {
        FIXED_WORKSPACE + 5 * self.bytes
    }
}

/// The pieces of a cell that a rewrite leaves as they are.
#[derive(Default)]
pub(crate) struct KeptPieces {
    /// Their places among the pieces that were loaded, in order.
    places: Vec<usize>,
    records: usize,
}

impl KeptPieces {
    /// Divides a cell into the pieces to keep and the others. `count` gives the number of records of a piece to keep.
    pub fn split<'a>(cell: &Loaded<'a>, mut count: impl FnMut(&'a [u8]) -> Option<usize>) -> (Self, Loaded<'a>) {
        let mut kept = Self::default();
        let mut others = Vec::new();
        for (place, &piece) in cell.pieces().iter().enumerate() {
            match count(piece) {
                Some(records) => {
                    kept.places.push(place);
                    kept.records += records;
                }
                None => others.push(piece),
            }
        }
        (kept, Loaded(others))
    }
}

#[derive(Clone)]
pub(crate) struct Cells {
    cells: Vec<Cell>,
    pub backing: Arc<Backing>,
}

impl Cells {
    pub(super) fn new(cells: Vec<Cell>, backing: Arc<Backing>) -> Self {
        Self { cells, backing }
    }

    pub(super) fn into_vec(self) -> Vec<Cell> {
        self.cells
    }

    pub fn resources(&self) -> &Resources {
        &self.backing.resources
    }

    pub fn budget(&self) -> &Budget {
        &self.backing.resources.budget
    }

    pub fn records(&self) -> usize {
        self.cells.iter().map(|cell| cell.records).sum()
    }

    pub fn bytes(&self) -> usize {
        self.cells.iter().map(|cell| cell.bytes).sum()
    }

    pub fn bytes_of(&self, cell: usize) -> usize {
        self.cells[cell].bytes
    }

    pub fn records_of(&self, cell: usize) -> usize {
        self.cells[cell].records
    }

    pub fn largest_cell(&self) -> usize {
        self.cells.iter().map(|cell| cell.bytes).max().unwrap_or(0)
    }

    /// How many cells there are, with those that hold nothing.
    pub fn count(&self) -> usize {
        self.cells.len()
    }

    /// Leaves out all but the first `count` cells.
    pub fn truncate(&mut self, count: usize) {
        self.cells.truncate(count);
    }

    /// Takes all the records, and leaves as many empty cells.
    pub fn take(&mut self) -> Self {
        let empty = vec![Cell::default(); self.cells.len()];
        Self::new(std::mem::replace(&mut self.cells, empty), Arc::clone(&self.backing))
    }

    /// One cell as a store of its own.
    pub fn only(&self, cell: usize) -> Self {
        Self::new(vec![self.cells[cell].clone()], Arc::clone(&self.backing))
    }

    /// Each cell that holds something as a store of its own, so that it can be freed before the others.
    pub fn split(self) -> Vec<Self> {
        let occupied = self.cells.into_iter().filter(|cell| cell.records != 0);
        occupied.map(|cell| Self::new(vec![cell], Arc::clone(&self.backing))).collect()
    }

    /// The numbers of the cells that hold something.
    pub fn occupied(&self) -> Vec<usize> {
        (0..self.cells.len()).filter(|&cell| self.cells[cell].records != 0).collect()
    }

    pub fn load<'a>(&self, cells: impl IntoIterator<Item = usize>, buffer: &'a mut LoadBuffer) -> Result<Loaded<'a>> {
        Loaded::new(cells.into_iter().flat_map(|cell| &self.cells[cell].pieces), buffer)
    }

    /// How many threads can each work on a cell at once, and the memory for that.
    pub fn reserve_workers(&self) -> Result<(usize, Reservation)> {
        self.reserve_workers_with(self.workspace())
    }

    /// What a thread usually needs to work on any one of the cells.
    pub fn workspace(&self) -> usize {
        self.cells.iter().map(Cell::workspace).max().unwrap_or(FIXED_WORKSPACE)
    }

    /// How many slots [`Self::map_in_order`] can have if each holds `workspace`, and the memory for that.
    pub fn reserve_slots(&self, workspace: usize) -> Result<(usize, Reservation)> {
        self.budget().reserve_slots(PASS, workspace, self.bytes() / BYTES_PER_WORKER + 1)
    }

    /// The same for a pass that knows what each of its threads holds.
    pub fn reserve_workers_with(&self, workspace: usize) -> Result<(usize, Reservation)> {
        let wanted = self.bytes() / BYTES_PER_WORKER + 1;
        self.budget().reserve_workers(PASS, workspace, wanted)
    }

    /// Calls `visit` with every cell, in parallel, and returns the states that it worked with.
    pub fn scan<S: Send>(
        &self,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Loaded<'_>) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let (workers, _workspace) = self.reserve_workers()?;
        let new_state = || (new_state(), LoadBuffer::default());
        let visit_cell = |(state, buffer): &mut (S, LoadBuffer), cell| visit(state, &self.load([cell], buffer)?);
        let states = self.resources().pass(self.occupied().into_iter(), workers, new_state, visit_cell)?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }

    /// The same with every piece, for a pass that needs no cell whole, and holds no more than two copies of a piece.
    pub fn scan_pieces<S: Send>(
        &self,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Loaded<'_>) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let largest = self.cells.iter().flat_map(|cell| &cell.pieces).map(|piece| piece.len).max().unwrap_or(0);
        let (workers, _workspace) = self.reserve_workers_with(FIXED_WORKSPACE + 3 * largest)?;
        let new_state = || (new_state(), LoadBuffer::default());
        let visit_cell = |(state, buffer): &mut (S, LoadBuffer), cell: usize| {
            let mut pieces = self.cells[cell].pieces.iter();
            pieces.try_for_each(|piece| visit(state, &Loaded::new(std::iter::once(piece), buffer)?))
        };
        let states = self.resources().pass(self.occupied().into_iter(), workers, new_state, visit_cell)?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }

    /// Calls `visit` with every cell in order, on this thread.
    pub fn for_each(&self, mut visit: impl FnMut(&Loaded<'_>) -> Result<()>) -> Result<()> {
        let mut buffer = LoadBuffer::default();
        for cell in self.occupied() {
            self.resources().progress.check_cancelled()?;
            visit(&self.load([cell], &mut buffer)?)?;
        }
        Ok(())
    }

    /// The same, but each cell is freed once it has been visited.
    pub fn drain(self, mut visit: impl FnMut(&Loaded<'_>) -> Result<()>) -> Result<()> {
        let mut buffer = LoadBuffer::default();
        for cell in self.cells.into_iter().filter(|cell| cell.records != 0) {
            self.backing.resources.progress.check_cancelled()?;
            visit(&Loaded::new(cell.pieces.iter(), &mut buffer)?)?;
        }
        Ok(())
    }

    /// Calls `visit` with every piece in order, for a cell that may be too large to be held whole.
    pub fn for_each_piece(&self, mut visit: impl FnMut(&Loaded<'_>) -> Result<()>) -> Result<()> {
        let mut buffer = LoadBuffer::default();
        let mut pieces = self.cells.iter().flat_map(|cell| &cell.pieces);
        pieces.try_for_each(|piece| visit(&Loaded::new(std::iter::once(piece), &mut buffer)?))
    }

    /// Lets `produce` fill one of so many `slots` for each cell, in parallel, and hands them to `consume` in order.
    ///
    /// Each cell is freed once it has been read, unless a clone of these cells has it too.
    pub fn map_in_order<S: Default + Send>(
        self,
        slots: usize,
        produce: impl Fn(&mut S, usize, &Loaded<'_>) -> Result<()> + Sync,
        mut consume: impl FnMut(&mut S) -> Result<()>,
    ) -> Result<()> {
        let progress = &self.backing.resources.progress;
        let occupied: Vec<_> = self.cells.into_iter().enumerate().filter(|(_, cell)| cell.records != 0).collect();
        progress.expect_steps(occupied.len());
        let produce = |(slot, buffer): &mut (S, LoadBuffer), (number, cell): (usize, Cell)| {
            produce(slot, number, &Loaded::new(cell.pieces.iter(), buffer)?)
        };
        let consume = |(slot, _): &mut (S, LoadBuffer)| consume(slot).and_then(|()| progress.finish_step());
        map_in_order(occupied.into_iter(), slots, produce, consume)
    }

    /// Lets `change` pack new records for each cell, and says which states it worked with. It returns whether the old
    /// records go. They are freed at once, unless a clone of these cells has them too.
    pub fn rewrite<S: Send>(
        self,
        new_state: impl Fn() -> S + Sync,
        change: impl Fn(&mut S, usize, &Loaded<'_>, &mut Packer) -> Result<bool> + Sync,
    ) -> Result<(Self, Vec<S>)> {
        self.rewrite_pieces(new_state, |state, cell, loaded, packer| {
            Ok(change(state, cell, loaded, packer)?.then(KeptPieces::default))
        })
    }

    /// The same for a `change` that replaces only some pieces of a cell. It returns the others, or `None` for no change.
    pub fn rewrite_pieces<S: Send>(
        mut self,
        new_state: impl Fn() -> S + Sync,
        change: impl Fn(&mut S, usize, &Loaded<'_>, &mut Packer) -> Result<Option<KeptPieces>> + Sync,
    ) -> Result<(Self, Vec<S>)> {
        let (workers, _workspace) = self.reserve_workers()?;
        let backing = &self.backing;
        let rewrite_cell = |(state, buffer, packer): &mut (S, LoadBuffer, Packer), (number, cell): (_, &mut Cell)| {
            packer.clear();
            if let Some(kept) = change(state, number, &Loaded::new(cell.pieces.iter(), buffer)?, packer)? {
                let pieces: Vec<_> = kept.places.iter().map(|&place| Arc::clone(&cell.pieces[place])).collect();
                let bytes = packer.len() + pieces.iter().map(|piece| piece.len).sum::<usize>();
                *cell = Cell { pieces, bytes, records: kept.records };
                for run in packer.sorted_runs() {
                    cell.pieces.push(backing.keep(packer.bytes_of(&run))?);
                    cell.records += run.records;
                }
            }
            Ok(())
        };
        let occupied: Vec<_> = self.cells.iter_mut().enumerate().filter(|(_, cell)| cell.records != 0).collect();
        let new_state = || (new_state(), LoadBuffer::default(), Packer::default());
        let states = backing.resources.pass(occupied.into_iter(), workers, new_state, rewrite_cell)?;
        Ok((self, states.into_iter().map(|(state, ..)| state).collect()))
    }
}

/// Makes cells of which each gets all its records at once, from any thread. Unlike a store, it needs no tails.
pub(crate) struct CellsBuilder {
    cells: Mutex<Vec<Cell>>,
    backing: Arc<Backing>,
}

impl CellsBuilder {
    pub fn new(backing: &Arc<Backing>, cells: usize) -> Self {
        Self { cells: Mutex::new(vec![Cell::default(); cells]), backing: Arc::clone(backing) }
    }

    /// Empties `packer` into the cells.
    pub fn put(&self, packer: &mut Packer) -> Result<()> {
        for run in packer.sorted_runs() {
            let piece = self.backing.keep(packer.bytes_of(&run))?;
            let cell = &mut lock(&self.cells)[run.cell];
            cell.bytes += piece.len;
            cell.records += run.records;
            cell.pieces.push(piece);
        }
        packer.clear();
        Ok(())
    }

    pub fn finish(self) -> Cells {
        Cells::new(into_inner(self.cells), self.backing)
    }
}
