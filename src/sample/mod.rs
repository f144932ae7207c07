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
//! assert_eq!(profile.functions().map(|function| function.total).sum::<u64>(), 150);
//!
//! let (mut text, mut options) = (Vec::new(), WriteOptions::default());
//! options.format = Some(Format::Text);
//! profile.write(Output::stream(&mut text), &options)?;
//! assert_eq!(text, b"main:150:6\n 2: 150 parse:60\n");
//! # Ok::<(), profweld::Error>(())
//! ```

mod entry;
mod findings;
mod kind;
mod names;
mod node;
mod options;
mod summary;
mod tasks;

mod flat;
mod tidy;

mod contents;
mod function;
mod plan;
mod reshape;

mod binary;
mod gcc;
mod reader;
mod survey;
mod text;

mod editing;
mod profile;
mod write;

mod accumulate;
mod merger;

pub(crate) use accumulate::{CheckedSamples, OrderedSamples, SampleSum, Single, read};
pub(crate) use binary::{Section, is_llvm_13, sections, version};
pub(crate) use contents::Encoding;
pub use entry::Position;
pub(crate) use entry::{Body, Entry, by_count, check_depth};
pub use function::{Function, Line, Name};
pub use kind::Kind;
pub use merger::Merger;
pub(crate) use names::{Lookup, NameId, NameRef, Names, UNIQUE_SUFFIX};
pub(crate) use node::{Node, push_position};
pub use options::{ColdContexts, DiscriminatorPass, Format, Layout, MergeOptions, Version, WriteOptions};
pub use profile::Profile;
pub(crate) use reader::encoding;
pub use summary::Summary;
