//! MemProf heap profiles: what was allocated, through which calls, and how it was used.
//!
//! Heap data shares an indexed profile with counters, so [`crate::instr::Merger`] merges it. Raw
//! heap profiles need their programs, from [`crate::binary::Binaries`].
//!
//! ```
//! use profweld::instr::{MergeOptions, Merger, WriteOptions};
//! use profweld::{Output, memprof};
//!
//! let mut merger = Merger::new(MergeOptions::default());
//! merger.add_bytes("by hand", b"---\nHeapProfileRecords:\n  - GUID: main\n", 1)?;
//!
//! let (mut bytes, mut options) = (Vec::new(), WriteOptions::default());
//! options.memprof.version = Some(memprof::Version::V4);
//! let written = merger.finish()?.write(Output::stream(&mut bytes), &options)?;
//! assert!(written.warnings.is_empty());
//! # Ok::<(), profweld::Error>(())
//! ```

mod access;
mod allocations;
mod block;
mod check;
mod heap;
mod hotness;
mod ids;
mod indexed;
mod merge;
mod merged;
mod options;
mod profile;
mod raw;
mod show;
mod stacks;
mod symbols;
mod unions;
mod yaml;

pub(crate) use allocations::{AllocationReader, Allocations};
pub(crate) use check::{Checked, check};
pub(crate) use merge::{Checked as CheckedHeap, Merger};
pub use options::{Thresholds, Version, WriteOptions};
pub use profile::{AllocationSite, CallSite, DataAccess, Measurements, Profile, Record, StaticData};
pub(crate) use show::{show, show_section};
pub use stacks::{Frame, guid};
