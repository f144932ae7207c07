//! From the bytes of each format to checked heap data. Nothing here adds up inputs or remembers one.

mod access;
mod pages;
mod radix;
pub(super) mod raw;
pub(super) mod section;
mod table;
pub(super) mod yaml;
