//! Packed records of any kind, dealt into cells, in memory while the budget lasts and then on disk.
//!
//! The store knows nothing of what a record is. Each kind of profile packs its own, and chooses their cells so that a
//! cell can be added up, edited or written without a look at any other.

mod cells;
mod growing;
mod indexed;
mod list;
mod packer;
mod pieces;
mod sorted;

pub(crate) use cells::{Cells, CellsBuilder, KeptPieces};
pub(crate) use growing::Store;
pub(crate) use indexed::{IndexedList, IndexedListBuilder, ListItems};
pub(crate) use list::PieceList;
pub(crate) use packer::{CELLS, Packer};
pub(crate) use pieces::{Backing, LoadBuffer, Loaded};
pub(crate) use sorted::SortedCells;
