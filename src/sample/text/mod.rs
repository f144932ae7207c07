//! The text form of sample profiles.

mod line;
mod read;
pub(super) mod spelling;
mod write;

pub(super) use line::parse_context;
pub(super) use read::read;
pub(super) use write::{encode, stream};
