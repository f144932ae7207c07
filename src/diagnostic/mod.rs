//! Errors, warnings and remedies, as values.

mod deny;
mod error;
mod printable;
mod remedy;
mod warning;

pub use deny::Deny;
pub use error::{Error, ErrorKind, Fault, Location, Result};
pub(crate) use printable::{Printable, counted, shortened};
pub use remedy::Remedy;
pub(crate) use warning::Warnings;
pub use warning::{Warning, WarningKind};
