//! The source files on this machine: where they are, which are reported, and what their text says.

mod locate;
mod syntax;

mod select;

pub(super) use locate::{Locator, RecordedPath, SourceLocation, read_source};
pub(super) use select::Selector;
pub use select::SourceSelection;
pub(super) use syntax::{Language, SyntaxTree};
