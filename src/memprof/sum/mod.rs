//! Adding up heap profiles.
//!
//! What grows with the program stays in memory, in tables that draw on the budget: frames, stacks, records, calls and
//! summed contexts. Sites that are kept apart grow with the inputs, so they go to a store, which can go to disk.
//!
//! ```text
//! check     on any thread   read the input, symbolize it, and find its stacks in the shared tree
//! order     on any thread   weigh and pack its sites, if they are kept apart
//! commit    in input order  unite its records and calls with the earlier ones, and append its packed sites
//! add       on any thread   add its sites to their contexts, if those are summed
//! finish                    give each site its slot, and deal the sites to cells in the order of the file
//! ```

pub(super) mod accumulator;
mod builder;
mod census;
pub(super) mod checked;
pub(super) mod conclude;
mod contexts;
mod cost;
mod fitting;
pub(super) mod linker;
mod process;
pub(super) mod raw_records;
mod records;
pub(super) mod renames;
pub(super) mod symbols;
mod tables;
