//! A merged profile as the store holds it, in memory or on disk: packed functions, and the table of their names.
//!
//! Functions refer to names by ids, which ascend with the names. A profile keeps its functions in cells by key, and a
//! write first deals them into cells by their output order.

mod function;
mod name_reader;
mod name_table;
mod ordered;
mod passes;

pub(super) use function::{BodyUnpacker, PackedFunction, cell_among, cell_of, functions_in, pack_function, pack_node};
pub(super) use name_reader::{LookupRate, NameReader, SpelledNames};
pub(super) use name_table::{NameHeader, NameTable, NameTableBuilder, TableName};
pub(super) use ordered::{OrderedFunctions, push_output_key};
pub(super) use passes::{bound_counter, finish_summary, retain_functions, summary_of};
