//! Indexed profiles: the hash table of records that compilers and `llvm-cov` read.

mod header;
mod item;
mod summary;

mod chains;
mod lookup;
mod read;
mod stretches;

mod plan;
mod ranks;
mod slots;
mod write;

pub(crate) use header::Header;
pub(super) use header::detect;
pub use lookup::IndexedProfile;
pub(super) use read::read;
pub(crate) use read::read_as_stored;
pub(super) use stretches::{StretchBuffers, TableOnDisk};
pub use summary::Summary;
pub(crate) use summary::SummaryBuilder;
pub(super) use write::{size, write};
