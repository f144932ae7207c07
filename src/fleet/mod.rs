//! Merging many inputs at once, with a policy for the bad ones and a report of what was lost.
//!
//! ```
//! use profweld::fleet::{self, Inputs, MaxRejected, Options, Profile};
//! use profweld::{Output, instr};
//!
//! # let folder = tempfile::tempdir()?;
//! # let directory = folder.path();
//! std::fs::write(directory.join("good.proftext"), "main\n7\n1\n10\n")?;
//! std::fs::write(directory.join("torn.proftext"), "main\n7\n")?;
//!
//! let mut inputs = Inputs::default();
//! inputs.add(directory, 1)?;
//! let mut options = Options::default();
//! options.failure_mode = fleet::FailureMode::All;
//! options.max_rejected = Some(MaxRejected::Percent(50.0));
//!
//! let (profile, report) = fleet::merge(&inputs, &options);
//! assert_eq!((report.merged, report.rejected.len()), (1, 1));
//! if let Profile::Instr(profile) = profile? {
//!     profile.write(Output::file(directory.join("all.profdata")), &instr::WriteOptions::default())?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod normalize;
mod policy;
mod profile;

mod for_program;

mod options;
mod recordings;
mod report;
mod shares;

mod router;

mod batch;
mod tally;

mod pass;

mod driver;
mod merger;

pub use driver::merge;
pub(crate) use driver::{Driver, merge_by_shape};
pub use for_program::ForProgram;
pub(crate) use for_program::{BuildStamp, RealInputs};
pub use merger::Merger;
pub use normalize::Normalize;
pub use options::Options;
pub(crate) use policy::Tolerance;
pub use policy::{FailureMode, MaxRejected};
pub use profile::{Kind, Profile};
pub use report::{Rejection, Report};
pub(crate) use router::{CheckedProfile, Merge};
pub use shares::{Contribution, InputShare, OperandShare, Shares};

pub use crate::ingest::{FileFilter, Inputs};
pub use crate::system::Progress;

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Guide;
