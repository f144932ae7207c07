//! Adding up sample profiles.
//!
//! `check` reads an input into contents that have their own names. `add` gives those the names of the merge, and puts
//! the input in its place in a queue. `commit` appends that place to the queue, in input order. From there the shards of
//! the table take the inputs, each in that order, whenever a thread passes by.

mod interner;
mod sorted;
mod tree;
mod upcoming;

mod addend;
mod functions;
mod queue;
mod shard;
mod table;

mod accumulator;

pub(crate) use accumulator::{CheckedSamples, SampleSum, Single, read};
pub(crate) use queue::OrderedSamples;
