//! The binary, compact and extensible encodings, which share their function records.

mod numbers;
mod sections;

mod metadata;
mod record_writer;
mod records;
mod symbols;
mod tables;

mod read;
mod write;

pub(crate) use numbers::version;
pub(super) use numbers::{encoding, name_at};
pub(super) use read::read;
pub(crate) use sections::{Section, is_llvm_13, sections};
pub(super) use write::encode;
