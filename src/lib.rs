//! Merge, convert and inspect LLVM profiles.

mod error;
mod grouping;
mod sync;
mod warning;

mod codec;
mod input;
mod io;
mod release;
mod select;

pub mod binary;

pub mod instr;
pub mod memprof;
pub mod sample;

pub mod fleet;
pub mod inspect;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use error::{Error, ErrorKind, Location, Result};
pub use io::{Output, Written};
pub use release::Release;
pub use select::{FunctionFilter, Remapping};
pub use warning::{Deny, Warning, WarningKind};
