//! Merge, edit and inspect LLVM profiles, and report coverage, as `llvm-profdata` and `llvm-cov` do.
//!
//! | To | Use |
//! |---|---|
//! | Merge or look up the counts behind PGO and coverage | [`instr`] |
//! | Merge AutoFDO and CSSPGO samples | [`sample`] |
//! | Merge many files, directories or archives at once, or uploads from many threads | [`fleet`] |
//! | Scale, subtract and trim a profile | [`edit`] |
//! | Keep a profile for each program up to date from a spool | [`collect`] |
//! | Report source-based coverage | [`coverage`] |
//! | Name the programs of heap and lightweight profiles | [`binary`], [`memprof`] |
//! | Measure how alike two profiles are | [`inspect`] |
//!
//! Failures are [`Error`]s and survivable findings are [`Warning`]s; nothing is printed. Parallel
//! work runs on rayon's current pool, and results do not depend on its size.
//!
//! On Unix, the first large file that is mapped installs a SIGBUS handler, so that a file that
//! shrinks becomes an error. Other faults go on to the handler that was there before.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` (default) | The `profweld` command, and all the features below |
//! | `collect` | The module `collect` |
//! | `coverage` | The module `coverage` |
//! | `debuginfod` | Fetching programs by build id |

// Some of what the readers offer serves only the optional folders. The full build is the one that finds dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// A folder uses only those above it, which `tests/layers.rs` checks.
mod diagnostic;

mod system;

mod codec;

mod text;

mod profile;

pub mod binary;

mod ingest;

pub mod edit;

pub mod memprof;

pub mod sample;

mod perf;

pub mod instr;

pub mod fleet;

#[cfg(feature = "collect")]
pub mod collect;

pub mod inspect;

#[cfg(feature = "coverage")]
pub mod coverage;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

pub use codec::summary::Cutoff;
pub use diagnostic::{Deny, Error, ErrorKind, Fault, Location, Remedy, Result, Warning, WarningKind};
pub use profile::{FunctionFilter, MergeRules, Release, Remapping, Weight};
pub use system::{Memory, Output, Written};
