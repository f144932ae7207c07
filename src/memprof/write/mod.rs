//! Writing the MemProf section of an indexed profile, with the bytes of LLVM's `writeMemProf`.
//!
//! The section is sized first. All threads then lay its parts straight into their windows of the output.

mod access;
mod hotness;
mod id_tables;
pub(super) mod options;
mod radix;
mod records;
pub(super) mod section;
mod survey;
mod table;
mod windows;
