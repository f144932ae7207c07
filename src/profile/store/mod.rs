//! Packed records of any kind, dealt into cells, in memory while the budget lasts and then on disk.
//!
//! The store knows nothing of what a record is. Each kind of profile packs its own, and chooses their cells so that a
//! cell can be added up, edited or written without a look at any other.

mod cells;
mod growing;
mod list;
mod packer;
mod pieces;

pub(crate) use cells::Cells;
pub(crate) use growing::Store;
pub(crate) use list::PieceList;
pub(crate) use packer::{CELLS, Packer};
pub(crate) use pieces::{Backing, LoadBuffer, Loaded};
