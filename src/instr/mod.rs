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

mod kind;
mod record;
mod traces;
mod uniformity;
mod values;

mod binary_ids;
mod origin;
mod store;
mod unrounded;
mod value_block;

mod contents;
mod dumps;
mod losses;
mod sections;
mod selection;
mod shapes;
mod target;

mod indexed;
mod raw;
mod text;

mod accumulate;
mod checker;
mod editing;
mod merger;
mod profile;
mod provenance;
mod reader;
mod size_limit;
mod supplement;

pub use accumulate::MergeOptions;
pub(crate) use accumulate::{Method, Sum};
pub(crate) use checker::Checker;
pub(crate) use contents::{Contents, Encoding, Scratch};
pub(crate) use indexed::{Header as IndexedHeader, SummaryBuilder, read_as_stored as read_indexed_as_stored};
pub use indexed::{IndexedProfile, Summary};
pub use kind::Kind;
pub(crate) use kind::Traits;
pub use merger::Merger;
pub use profile::Profile;
pub(crate) use provenance::is_digest;
pub(crate) use raw::may_be_continuous;
pub(crate) use reader::{could_start_with, read};
pub use record::{Marker, Record, ValueCount};
pub(crate) use record::{PSEUDO_HOT, RecordRef};
pub use selection::{Format, WriteOptions};
pub use supplement::SupplementOptions;
pub(crate) use target::indexed_version;
pub(crate) use text::push_record as push_text_record;
pub use traces::Trace;
pub(crate) use values::{Entry as ValueEntry, ValueKind};
