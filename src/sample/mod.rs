//! Sample profiles: the counts behind AutoFDO and CSSPGO.
//!
//! A [`Merger`] takes text, binary, compact, extensible and GCC profiles and gives a [`Profile`],
//! which can be walked and written.
//!
//! ```
//! use profweld::Output;
//! use profweld::sample::{Format, Function, Line, MergeOptions, Merger, Position, WriteOptions};
//!
//! let mut merger = Merger::new(MergeOptions::default());
//! merger.add_bytes("first host", b"main:100:1\n 2: 100 parse:60\n", 1)?;
//!
//! let mut main = Function::new("main", 10, 1);
//! main.lines.push(Line::new(Position::new(2, 0), 10));
//! merger.add_function(&main, 5)?;
//!
//! let profile = merger.finish()?;
//! assert_eq!(profile.function("main")?.map(|main| main.total), Some(150));
//!
//! let mut text = Vec::new();
//! let mut options = WriteOptions::default();
//! options.format = Some(Format::Text);
//! profile.write(Output::stream(&mut text), &options)?;
//! assert_eq!(text, b"main:150:6\n 2: 150 parse:60\n");
//! # Ok::<(), profweld::Error>(())
//! ```

// The model. Each group uses only those above it.
mod entry;
mod kind;
mod names;
mod node;
mod options;
mod tasks;

mod flat;
mod function;
mod header;
mod overflow;
mod sections;
mod summary;
mod tidy;

mod packed;
mod profile;

// From the bytes of inputs to the bytes of an output.
mod read;

mod sum;

mod reshape;

mod editing;
mod fitting;
mod loaded;
mod lookup;
mod merger;

mod write;

pub use entry::Position;
pub(crate) use entry::{BodyEntry, FunctionBody, by_count, check_depth};
pub use function::{Function, Line, Name};
pub(crate) use header::{SampleEncoding, version};
pub use kind::Kind;
pub(crate) use loaded::LoadedSamples;
pub use merger::Merger;
pub(crate) use names::{NameId, NameLookup, SampleName, SampleNames, UNIQUE_SUFFIX};
pub(crate) use node::{TopFunction, push_position};
pub use options::{ColdContexts, DiscriminatorPass, Format, Layout, MergeOptions, Version, WriteOptions};
pub use profile::Profile;
pub(crate) use sections::{SampleSection, is_llvm_13, sections};
pub(crate) use sum::{CheckedSamples, OrderedSamples, SampleSum};
pub use summary::Summary;
