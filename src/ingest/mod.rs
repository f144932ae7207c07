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
mod in_flight;
mod inputs;
mod load;
mod outcome;
mod packing;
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
pub(crate) use outcome::{Outcome, Verdict};
pub(crate) use packing::is_packed;
pub(crate) use settings::{DEFAULT_MAX_INFLATED_SIZE, Distrusted, Ingest};
pub(crate) use single::with_only_profile;
pub(crate) use upload::Upload;
