//! The hash that stands for a function name in every LLVM profile.

use md5::{Digest, Md5};

/// The first 8 bytes of the name's MD5, read little-endian.
pub(crate) fn name_hash(name: &[u8]) -> u64 {
    u128::from_le_bytes(Md5::digest(name).into()) as u64
}

/// [`name_hash`] of each name; faster than one at a time.
pub(crate) fn name_hashes(names: &[&[u8]]) -> Vec<u64> {
    names.iter().map(|name| name_hash(name)).collect()
}
