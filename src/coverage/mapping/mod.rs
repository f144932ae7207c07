//! A function's mapping: its regions of source, and how their counts follow from the profile's counters.
//!
//! A mapping holds no names or paths, so all the instantiations of a template or generic function share one. It
//! refers to files by *file id*, which is an index into the function's own list of paths. Each use of a macro has a
//! file id of its own.

mod region;

mod expression;
mod paths;

mod decision;
mod vectors;

mod decoded;
mod read;

pub(super) use decision::Decision;
pub(super) use decoded::Mapping;
pub(super) use read::{MAX_LINE, is_dummy, read_file_indices};
pub(super) use region::{Counter, Position, Region, RegionKind, Sides, Span};
pub(super) use vectors::{IndependencePair, TestVector, TestVectors};
