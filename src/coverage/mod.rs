//! Source-based coverage reports, as `llvm-cov` makes them.
//!
//! [`Coverage::load`] joins the mappings of some [`Object`]s with the [`Counts`] of a profile. A [`Report`] writes any
//! of its files as lcov, JSON, Cobertura, a table, annotated text or HTML.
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

mod findings;
mod mapping;
pub(crate) mod path;
mod summary;

mod lines;
mod segments;

mod file;
mod function;
mod model;

mod load;
mod report;

pub use file::SourceFile;
pub use findings::{Mismatch, MismatchCause, Rules};
pub use function::Function;
pub use lines::LineCount;
pub use load::{Counts, LoadOptions, Object};
pub use model::Coverage;
pub use path::MovedSources;
pub use report::{BranchStyle, DisplayOptions, ExportOptions, Names, Patch, Report, Watermarks};
pub use summary::{Summary, Tally};
