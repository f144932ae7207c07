//! The source files on this machine: where they are, which are reported, and what their text says.

mod locate;
mod syntax;

mod markers;
mod on_disk;
mod patterns;
mod test_code;

mod exclusions;
mod select;

pub(super) use exclusions::{ExclusionRules, Exclusions, exclude_test_modules};
pub(super) use locate::{Locator, RecordedPath, SourceLocation, read_source};
pub(super) use on_disk::{is_build_folder, sources_below};
pub(super) use select::Selector;
pub use select::SourceSelection;
pub(super) use syntax::{FunctionBody, Language, SyntaxTree};
