//! Reading the binary, compact and extensible encodings, which share their function records.

mod file;
mod in_memory;
mod metadata;
mod records;
mod tables;

pub(super) use file::{BinarySink, inflater, read_into};
pub(super) use in_memory::read;
pub(super) use records::{ListedOffset, OffsetTable, RecordBatch, RecordReader};
pub(super) use tables::{FileTables, context_in_name, name_at};
