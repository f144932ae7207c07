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
//! let mut options = WriteOptions::default();
//! options.memprof.version = Some(memprof::Version::V4);
//! let mut bytes = Vec::new();
//! let written = merger.finish()?.write(Output::stream(&mut bytes), &options)?;
//! assert!(written.warnings.is_empty());
//! # Ok::<(), profweld::Error>(())
//! ```

mod access;
mod chains;
mod data;
mod mem_info;
mod packed;
mod profile;
mod read;
mod records;
mod sink;
mod stacks;
mod sum;
mod summary;
mod totals;
mod unions;
mod version;
mod write;

pub(crate) use access::{AccessFact, AccessSubject, DataAccesses};
pub(crate) use data::HeapData;
pub(crate) use mem_info::{ALLOC_COUNT, FIELDS, MemInfo, MemInfoSchema, TOTAL_SIZE};
pub use profile::{AllocationSite, CallSite, DataAccess, Measurements, Profile, Record, StaticData};
pub(crate) use read::raw::{RawHeap, build_ids_of, read_raw};
pub(crate) use read::section::read_section;
pub(crate) use read::yaml::{RepeatedRecords, read_yaml};
pub(crate) use records::{HeapCall, RecordOrder};
pub(crate) use sink::HeapSink;
pub(crate) use stacks::{EMPTY_STACK, FrameIndex, StackIndex, StackTable, StackTree};
pub use stacks::{Frame, guid};
pub(crate) use sum::accumulator::HeapSum;
pub(crate) use sum::checked::{CheckedHeap, OrderedHeap};
pub(crate) use sum::conclude::HeapResult;
pub(crate) use sum::linker::SharedStacks;
pub(crate) use sum::raw_records::symbolize_raw;
pub(crate) use sum::renames::FunctionRenames;
pub(crate) use sum::symbols::SymbolCache;
pub(crate) use summary::HeapSummary;
pub use summary::Thresholds;
pub use version::Version;
pub use write::options::WriteOptions;
pub(crate) use write::section::HeapSection;
