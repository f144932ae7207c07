//! lcov tracefiles: coverage from another machine, compiler or language, or from an earlier version.

mod read;

mod adding;
mod placing;

pub(super) use adding::add_traced_file;
pub(super) use placing::{TracefilePlacer, TracefileUse};
pub use read::Tracefile;
pub(super) use read::{TracedFile, UNCHECKED_MARK};
