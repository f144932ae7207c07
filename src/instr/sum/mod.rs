//! The running sum of instrumentation profiles: its tables, its caches, and its way to a finished profile.
//!
//! Inputs arrive on many threads in no fixed order, yet the result must be that of input order. So records are added
//! up only with others of their own shape, where order cannot matter, and each sum remembers its earliest record.
//! Conflicts between shapes are resolved at the end.

mod table;

mod cache;
pub(super) mod facts;
pub(super) mod options;

pub(super) mod checked;
pub(super) mod checker;

mod conflicts;
mod renaming;

mod paths;

pub(super) mod accumulator;

mod conclude;
mod fitting;
mod overflows;
pub(super) mod slices;
