//! Instrumentation records in a store, dealt into its cells by some bits of their name hash.
//!
//! In an indexed profile a name's bucket is the low bits of its hash. The lowest of those give its place in a
//! *stretch* of buckets, and the next give its *cell*. So whatever the size of a table, a cell is a set of whole
//! stretches, and can be merged, read from an input and written to the output without a look at any other.

mod extras;
pub(super) mod passes;
pub(super) mod record;
pub(super) mod repeats;
