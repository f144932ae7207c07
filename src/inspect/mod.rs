//! Looking at profiles without merging them.
//!
//! The library offers [`overlap_files`] and [`overlap_bytes`], which measure how alike two
//! profiles are. The other reports belong to the command.
//!
//! ```
//! use profweld::inspect::{Overlap, OverlapOptions, overlap_bytes};
//!
//! let (base, test) = (b"main\n7\n2\n50\n50\n", b"main\n7\n2\n300\n100\n");
//! let mut options = OverlapOptions::default();
//! options.function = b"main".to_vec();
//!
//! let overlap = overlap_bytes(base, test, &options)?;
//! assert_eq!(overlap.score(), 0.75);
//! if let Overlap::Instr(details) = overlap {
//!     assert_eq!(details.functions[0].measures.edges.test_sum, 400.0);
//! }
//! # Ok::<(), profweld::Error>(())
//! ```

mod hot;
mod join;
mod samples;
mod share;
mod source;

#[cfg(feature = "cli")]
mod names;
#[cfg(feature = "cli")]
mod pattern;
#[cfg(feature = "cli")]
mod subject;
#[cfg(feature = "cli")]
mod summary;

#[cfg(feature = "cli")]
pub(crate) mod check;
#[cfg(feature = "cli")]
pub(crate) mod explain;
#[cfg(feature = "cli")]
pub(crate) mod order;
pub(crate) mod overlap;
#[cfg(feature = "cli")]
pub(crate) mod show;

pub(crate) use hot::Hot;
#[cfg(feature = "cli")]
pub(crate) use names::Spelling;
pub use overlap::instr::{InstrFunctionOverlap, InstrOverlap, Measure, Measures};
pub use overlap::sample::{SampleCounts, SampleFunctionOverlap, SampleOverlap, SetOverlap};
pub use overlap::{Overlap, OverlapOptions, overlap_bytes, overlap_files};
#[cfg(feature = "cli")]
pub(crate) use pattern::{Pattern, unmatched};
pub(crate) use samples::SampleReading;
#[cfg(feature = "cli")]
pub(crate) use source::Loading;
pub(crate) use source::{Named, with_profile};
#[cfg(feature = "cli")]
pub(crate) use subject::Subject;

/// Takes the warnings about a profile.
///
/// They come before the report, because some callers read both as one stream and parse its end.
#[cfg(feature = "cli")]
pub(crate) type Warn<'a> = &'a mut dyn FnMut(&[crate::Warning]);
