//! Finding, unpacking and loading the inputs of a merge, on all threads and within the memory limit.
//!
//! The caller names paths, called operands. Each may be a file, a directory, a compressed file, an archive or a pipe.
//! Every profile in them gets an order number, which is its position among all inputs, and is passed to the caller as
//! bytes. Nothing here parses a profile.
//!
//! Inputs are processed in parallel, and their results are delivered in order. A slow input delays only the delivery of
//! later results, and not the work on them.
//!
//! | File | Job |
//! |---|---|
//! | `worker`, `schedule` | Give tasks to threads, and deliver the results in order |
//! | `claim` | Carry out one task |
//! | `walk`, `filter` | List directories |
//! | `packing`, `compression`, `frames`, `archive`, `unpack` | Take off compression and tar, together called packing |
//! | `load`, `buffer`, `in_flight` | Hold the bytes of inputs within the memory limit |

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
