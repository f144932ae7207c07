//! The spool: which of its files are ready, and the batches that are in flight in it.

// Each module uses only those above it.
pub(super) mod place;

mod backlog;
mod file_status;
mod folders;
mod held;

mod batch;
mod root;
mod walk;

pub use self::backlog::Left;
pub(crate) use self::batch::GRACE;
pub(super) use self::batch::{BatchFile, SpoolBatch};
pub(super) use self::root::Spool;
pub(super) use self::walk::SpoolWalk;
