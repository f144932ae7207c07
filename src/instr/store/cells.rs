//! A store that no longer grows, and passes over it on all the threads that the memory limit allows.

use std::sync::{Arc, Mutex};

use hashbrown::{HashMap, HashSet};

use super::packed::{Name, Packer};
use super::pieces::{Backing, Loaded, Piece};
use crate::diagnostic::Result;
use crate::system::{Memory, Share, into_inner, lock, share_out};

/// Less than this is not worth waking another thread.
const BYTES_PER_WORKER: usize = 64 << 10;
/// What a pass holds for each thread, however small the cells are.
const FIXED_WORKSPACE: usize = 512 << 10;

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
pub(in crate::instr) struct Cells {
    cells: Vec<Cell>,
    pub backing: Arc<Backing>,
}

impl Cells {
    pub(super) fn new(cells: Vec<Cell>, backing: Arc<Backing>) -> Self {
        Self { cells, backing }
    }

    pub fn memory(&self) -> &Memory {
        &self.backing.memory
    }

    pub fn records(&self) -> usize {
        self.cells.iter().map(|cell| cell.records).sum()
    }

    pub fn bytes(&self) -> usize {
        self.cells.iter().map(|cell| cell.bytes).sum()
    }

    /// The numbers of the cells that hold something.
    pub fn occupied(&self) -> Vec<usize> {
        (0..self.cells.len()).filter(|&cell| self.cells[cell].records != 0).collect()
    }

    pub fn load<'a>(
        &'a self,
        cells: impl Iterator<Item = usize> + Clone,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Loaded<'a>> {
        Loaded::new(cells.flat_map(|cell| &self.cells[cell].pieces), buffer)
    }

    /// How many cells can be worked on at once.
    pub fn workers(&self) -> Result<usize> {
        let workspace = self.cells.iter().map(Cell::workspace).max().unwrap_or(FIXED_WORKSPACE);
        self.memory().require("working on a slice of this result", workspace, Share::LARGEST)?;
        Ok((self.memory().share(Share::WORKSPACE) / workspace).clamp(1, self.bytes() / BYTES_PER_WORKER + 1))
    }

    /// Calls `visit` with every cell, in parallel, and returns the states that it worked with.
    pub fn scan<S: Send>(
        &self,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Loaded<'_>) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let occupied = self.occupied();
        let visit_cell = |(state, buffer): &mut (S, Vec<u8>), task: usize| {
            visit(state, &self.load([occupied[task]].into_iter(), buffer)?)
        };
        let states = share_out(occupied.len(), self.workers()?, || (new_state(), Vec::new()), visit_cell)?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }

    /// Calls `visit` with every name, on this thread.
    pub fn for_each_name(&self, mut visit: impl FnMut(Name<'_>)) -> Result<()> {
        let mut buffer = Vec::new();
        self.occupied().into_iter().try_for_each(|cell| {
            self.load([cell].into_iter(), &mut buffer).map(|loaded| loaded.names().for_each(&mut visit))
        })
    }

    /// The names that have these hashes, among those that `keep` chooses.
    pub fn names_of(
        &self,
        hashes: &HashSet<u64>,
        keep: impl Fn(Name<'_>) -> bool + Sync,
    ) -> Result<HashMap<u64, Vec<u8>>> {
        if hashes.is_empty() {
            return Ok(HashMap::new());
        }
        let found = self.scan(Vec::new, |found, cell| {
            let wanted = cell.names().filter(|&name| hashes.contains(&name.hash()) && keep(name));
            found.extend(wanted.map(|name| (name.hash(), name.text().to_vec())));
            Ok(())
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Lets `change` pack new records for each cell, and says which states it worked with. It returns whether the old
    /// records go. They are freed at once, unless a clone of these cells has them too.
    pub fn rewrite<S: Send>(
        self,
        new_state: impl Fn() -> S + Sync,
        change: impl Fn(&mut S, usize, &Loaded<'_>, &mut Packer) -> Result<bool> + Sync,
    ) -> Result<(Self, Vec<S>)> {
        let occupied = self.occupied();
        let workers = self.workers()?;
        let cells: Vec<_> = self.cells.into_iter().map(Mutex::new).collect();
        let rewrite_cell = |(state, buffer, packer): &mut (S, Vec<u8>, Packer), task: usize| {
            let cell = &mut *lock(&cells[occupied[task]]);
            packer.clear();
            if change(state, occupied[task], &Loaded::new(cell.pieces.iter(), buffer)?, packer)? {
                *cell = Cell::default();
                for span in packer.sorted_spans() {
                    cell.pieces.push(self.backing.keep(packer.bytes_of(&span))?);
                    cell.bytes = packer.len();
                    cell.records += span.records;
                }
            }
            Ok(())
        };
        let states = share_out(occupied.len(), workers, || (new_state(), Vec::new(), Packer::default()), rewrite_cell)?;
        let cells = Self { cells: cells.into_iter().map(into_inner).collect(), backing: self.backing };
        Ok((cells, states.into_iter().map(|(state, ..)| state).collect()))
    }
}
