//! Source-based coverage reports, in the formats of `llvm-cov` and with counts that say what really ran.
//!
//! [`Coverage::load`] joins the mappings of some [`Object`]s with the [`Counts`] of a profile, and unites all the
//! builds of each function into one model. A [`Report`] prints any of its files as lcov, JSON, XML, a table,
//! Markdown, annotated text or HTML, and may compare them with a [`Baseline`] or look at a [`Change`].
//!
//! ```
//! use profweld::coverage::{Counts, Coverage, ExportOptions, LoadOptions, Object, Report};
//!
//! # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/coverage");
//! # let (program, profile) = (format!("{folder}/orders.o"), format!("{folder}/orders.profdata"));
//! let coverage = Coverage::load(&[Object::new(program)], &Counts::open(profile)?, &LoadOptions::default())?;
//! for file in coverage.files() {
//!     println!("{}: {:.1}%", String::from_utf8_lossy(file.path()), file.summary().lines.percent());
//! }
//!
//! let mut lcov = Vec::new();
//! Report::new(&coverage, coverage.files()).write_lcov(&ExportOptions::default(), &mut lcov)?;
//! assert!(lcov.ends_with(b"end_of_record\n"));
//! # Ok::<(), profweld::Error>(())
//! ```

// Each module uses only those in the groups above it.
mod count;
mod mapping;
mod path;
mod steps;
mod summary;

mod instance;
mod lines;
mod segments;

mod findings;
mod model;

mod sources;
mod unite;

mod tracefile;

mod load;

mod llvm_cov;

mod files;

mod assemble;
mod baseline;
mod change;

mod report;

pub use baseline::Baseline;
pub use change::{Change, Patch};
pub use files::{Coverage, SourceFile};
pub use findings::{Doubt, DoubtKind, Mismatch, MismatchCause, Rules};
pub use lines::LineCount;
pub use load::{Counts, LoadOptions, Object};
pub use path::MovedSources;
pub use report::{BranchStyle, DisplayOptions, ExportOptions, Names, Report, Watermarks};
pub use sources::SourceSelection;
pub use summary::{CoverageSummary, Measure, Ratio};
pub use tracefile::Tracefile;
