//! Looking at profiles without merging them.
//!
//! The library offers [`overlap_files`] and [`overlap_bytes`], which measure how alike two
//! profiles are. The other reports belong to the command.
//!
//! ```
//! use profweld::inspect::{Overlap, OverlapOptions, overlap_bytes};
//!
//! let base = b"main\n7\n2\n50\n50\n";
//! let test = b"main\n7\n2\n300\n100\n";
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

// The library offers only `overlap`. These modules are the parts that it shares with the command's other reports.
mod hot;
mod join;
mod outline;
mod samples;
mod share;
mod source;

pub(crate) mod overlap;

#[cfg(feature = "cli")]
mod heap;
#[cfg(feature = "cli")]
pub(crate) mod report;

#[cfg(feature = "cli")]
pub(crate) mod check;
#[cfg(feature = "cli")]
pub(crate) mod explain;
#[cfg(feature = "cli")]
pub(crate) mod order;
#[cfg(feature = "cli")]
pub(crate) mod show;

pub(crate) use hot::HotRule;
pub(crate) use outline::NameOutline;
pub use overlap::instr::{InstrFunctionOverlap, InstrOverlap, Measure, Measures};
pub use overlap::sample::{SampleCounts, SampleFunctionOverlap, SampleOverlap, SetOverlap};
pub use overlap::{Overlap, OverlapOptions, overlap_bytes, overlap_files};
pub(crate) use samples::SampleReading;
pub(crate) use source::{NamedProfile, ProfileLoader};
