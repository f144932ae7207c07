//! Paths, directories and archives to numbered byte buffers, on all threads, within a budget of bytes in flight.
//!
//! Nothing here knows a profile format. There is no barrier: a slow input holds up only the delivery of the results
//! after it.

mod archive;
mod buffer;
mod claim;
mod compression;
mod filter;
mod frames;
mod inputs;
mod outcome;
mod packing;
mod progress;
mod read_ahead;
mod schedule;
mod settings;
mod single;
mod unpack;
mod upload;
mod walk;
mod worker;

#[cfg(test)]
mod tests;

pub use filter::FileFilter;
pub use inputs::Inputs;
pub(crate) use inputs::STDIN;
pub(crate) use outcome::{Outcome, Run, Verdict};
pub(crate) use progress::Progress;
pub(crate) use settings::{DEFAULT_MAX_INFLATED_SIZE, Ingest};
pub(crate) use single::with_only_profile;
pub(crate) use unpack::Distrusted;
pub(crate) use upload::Upload;
