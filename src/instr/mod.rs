//! Instrumentation profiles: the counts behind PGO and source-based coverage.
//!
//! A [`Merger`] takes raw, indexed and text profiles of any LLVM release and gives a [`Profile`],
//! which can be walked and written. [`IndexedProfile`] looks single functions up in a written one.
//!
//! ```
//! use profweld::Output;
//! use profweld::instr::{IndexedProfile, MergeOptions, Merger, Record, WriteOptions};
//!
//! let mut merger = Merger::new(MergeOptions::default());
//! merger.add_bytes("first run", b"main\n7\n2\n10\n4\n", 1)?;
//! merger.add_record(&Record::new("main", 7, [1, 1]), 5)?;
//!
//! let mut bytes = Vec::new();
//! merger.finish()?.write(Output::stream(&mut bytes), &WriteOptions::default())?;
//!
//! let records = IndexedProfile::from_bytes(&bytes)?.lookup("main")?;
//! assert_eq!(records[0].counters, [15, 9]);
//! # Ok::<(), profweld::Error>(())
//! ```

// The model.
mod kind;
mod marker;
mod record;
mod traces;
mod uniformity;
mod unrounded;
mod values;

// Parts of the formats that readers and writers share.
mod binary_ids;
mod header;
mod spelling;
mod summary;
mod target;
mod value_block;

// A record as it is packed in a store.
mod origin;
mod packed;
mod sections;

mod read;

mod write;

// A finished profile.
mod editing;
mod profile;
mod provenance;
mod size_limit;
mod supplement;

mod sum;

mod merger;

pub(crate) use header::IndexedHeader;
pub use kind::Kind;
pub use marker::Marker;
pub(crate) use marker::PSEUDO_HOT;
pub use merger::Merger;
pub use profile::Profile;
pub(crate) use provenance::{SHORT_HASH_BITS, is_digest, short_hash};
pub(crate) use read::contents::{Contents, Encoding, Scratch};
pub use read::indexed::lookup::IndexedProfile;
pub(crate) use read::indexed::read_as_stored as read_indexed_as_stored;
pub(crate) use read::raw::sequence::may_be_continuous;
pub(crate) use read::read;
pub(crate) use record::RecordRef;
pub use record::{Record, ValueCount};
pub(crate) use sum::accumulator::InstrSum;
pub(crate) use sum::checked::{CheckedInstr, OrderedInstr};
pub(crate) use sum::checker::Checker;
pub use sum::options::MergeOptions;
pub(crate) use sum::slices::SlicedFile;
pub use summary::Summary;
pub(crate) use summary::SummaryBuilder;
pub use supplement::SupplementOptions;
pub use traces::Trace;
pub(crate) use values::{ValueEntry, ValueKind};
pub use write::selection::{Format, WriteOptions};
pub(crate) use write::text::format::push_record as push_text_record;
