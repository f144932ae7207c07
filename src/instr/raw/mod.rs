//! Raw profiles, as the profile runtime writes them: one dump for each module of a process.
//!
//! Most of a dump is the same in every run of a program. The second time that a program is seen,
//! its checked layout is kept. Each later run is recognised by comparing bytes, and its whole
//! counter section is added to a running sum, with no work for each function.

mod bounds;
mod caches;
mod context;
mod counts;
mod dump;
mod functions;
mod introsort;
mod layout;
mod names;
mod orphans;
mod programs;
mod run;
mod sequence;
mod skeleton;
mod sums;
mod targets;
mod unit;
mod units;
mod wild;

pub(super) use self::caches::{Caches, Summed};
pub(super) use self::context::Context;
pub(crate) use self::sequence::may_be_continuous;
pub(super) use self::sequence::{detect, read};
pub(super) use self::wild::WildCounters;
