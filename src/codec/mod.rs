//! Encodings that several profile formats share.

pub(crate) mod bit_set;
mod cursor;
pub(crate) mod grouping;
mod hash;
pub(crate) mod hash_table;
pub(crate) mod leb128;
pub(crate) mod map_order;
pub(crate) mod name_order;
pub(crate) mod names;
pub(crate) mod summary;
pub(crate) mod vector;
pub(crate) mod zlib;

pub(crate) use cursor::Cursor;
pub(crate) use hash::{name_hash, name_hashes};
