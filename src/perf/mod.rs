//! perf recordings, which become a sample profile with the help of their programs, as in `llvm-profgen`.
//!
//! ```text
//! each input:  mappings -> programs -> samples -> counts by address     (Recording)
//! all inputs:  weigh and add those counts                               (RecordingSum)
//! at the end:  counts by instruction -> lines or probes -> functions    (once for each program)
//! ```
//!
//! A recording is read twice. The first pass learns which process had which program where and when, which perf writes
//! out of order and completes only at the end of the file. The second can then count the samples on all threads, and
//! holds none of them.

mod context;
mod counter;
mod counts;
mod data;
mod discriminator;
mod matching;
mod processes;
mod profile_builder;
mod reader;
mod recording;
mod script;
mod sum;
mod symbolize;
mod unsymbolized;

pub(crate) use context::ProgramNeed;
pub(crate) use reader::RecordingReader;
pub(crate) use recording::Recording;
pub(crate) use sum::{RecordedProfiles, RecordingSum};
