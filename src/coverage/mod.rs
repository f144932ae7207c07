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
//! # let program = format!("{folder}/orders.o");
//! # let profile = format!("{folder}/orders.profdata");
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

// These terms are used throughout:
//
//   mapping      A function's regions of source, and how their counts follow from the counters of the profile.
//   record       One function in an object's coverage section: the hashes of its name and structure, and its mapping.
//   instance     A function as it was compiled, with its counts. A template has one for each instantiation.
//   file id      An index into an instance's own list of paths. Each use of a macro has one of its own.
//   body         The regions of one file id: the text of a function, or of a macro at one use.
//   slot         The index of one count of a mapping. Each region has one slot, and each branch two.
//   site         A region, branch or decision of a function, united over all its instances.
//   folded       Said of a side of a branch that the compiler knows is never taken.
//   placeholder  The record that a compiler writes for a function that the program does not use.
//   namesakes    Different functions with one name, such as `main` in two programs.
//   doubt        A reason why the totals may be wrong, which makes a gate fail.
//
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
