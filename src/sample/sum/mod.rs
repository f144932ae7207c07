//! Adding up sample profiles.
//!
//! Whose attributes stay and which input overflows a count depend on input order, so each function takes its terms in
//! that order. `check` reads an input, `add` gives it the names of the merge, and `commit` puts it in a queue. The
//! shards of the table take the inputs from there.
//!
//! When the table no longer fits, its sums become the first terms of a journal in the store, and later inputs are
//! appended to that. At the end, the terms are dealt into cells by key, and each cell is added up in a shard of its own.
//! The same terms meet in the same order either way, so the result does not depend on the memory limit.

mod interner;
mod name_sets;
mod sorted;
mod tree;
mod upcoming;

mod renaming;

mod census;
mod input_functions;
mod ledger;
mod name_ranks;
mod shard;

mod conclusion;
mod terms;

mod addend;
mod journal;
mod queue;
mod table;

mod alone;
mod checked;

mod accumulator;

pub(crate) use accumulator::{OrderedSamples, SampleSum};
pub(super) use alone::{FileFunctions, functions_of_file};
pub(crate) use checked::CheckedSamples;
pub(super) use conclusion::Conclusion;
pub(super) use shard::ChecksumRule;
pub(super) use sorted::SumTerm;
pub(super) use terms::TermStore;
pub(super) use tree::TreeSum;
