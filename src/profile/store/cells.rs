//! A store that no longer grows, and passes over it on all the threads that the memory limit allows.

use std::sync::Arc;

use super::packer::Packer;
use super::pieces::{Backing, LoadBuffer, Loaded, Piece};
use crate::diagnostic::Result;
use crate::system::{Budget, Reservation, Resources};

/// Less than this is not worth waking another thread.
const BYTES_PER_WORKER: usize = 64 << 10;
/// What a pass holds for each thread, however small the cells are.
const FIXED_WORKSPACE: usize = 256 << 10;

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

    /// The numbers of the cells that hold something.
    pub fn occupied(&self) -> Vec<usize> {
        (0..self.cells.len()).filter(|&cell| self.cells[cell].records != 0).collect()
    }

    pub fn load<'a>(&self, cells: impl IntoIterator<Item = usize>, buffer: &'a mut LoadBuffer) -> Result<Loaded<'a>> {
        Loaded::new(cells.into_iter().flat_map(|cell| &self.cells[cell].pieces), buffer)
    }

    /// How many threads can each work on a cell at once, and the memory for that.
    pub fn reserve_workers(&self) -> Result<(usize, Reservation)> {
        self.reserve_workers_with(self.cells.iter().map(Cell::workspace).max().unwrap_or(FIXED_WORKSPACE))
    }

    /// The same for a pass that knows what each of its threads holds.
    pub fn reserve_workers_with(&self, workspace: usize) -> Result<(usize, Reservation)> {
        let wanted = self.bytes() / BYTES_PER_WORKER + 1;
        self.budget().reserve_workers("working on a slice of this result", workspace, wanted)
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

    /// Lets `change` pack new records for each cell, and says which states it worked with. It returns whether the old
    /// records go. They are freed at once, unless a clone of these cells has them too.
    pub fn rewrite<S: Send>(
        mut self,
        new_state: impl Fn() -> S + Sync,
        change: impl Fn(&mut S, usize, &Loaded<'_>, &mut Packer) -> Result<bool> + Sync,
    ) -> Result<(Self, Vec<S>)> {
        let (workers, _workspace) = self.reserve_workers()?;
        let backing = &self.backing;
        let rewrite_cell = |(state, buffer, packer): &mut (S, LoadBuffer, Packer), (number, cell): (_, &mut Cell)| {
            packer.clear();
            if change(state, number, &Loaded::new(cell.pieces.iter(), buffer)?, packer)? {
                *cell = Cell { bytes: packer.len(), ..Cell::default() };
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
