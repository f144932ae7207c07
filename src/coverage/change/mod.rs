//! The lines that a change adds, and which sources of a report they are in.

mod patch;

mod changed;
mod git;
mod matching;

pub use changed::Change;
pub use patch::Patch;
