//! The hash that stands for a function name in every LLVM profile.

#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
mod lanes;

use md5::{Digest, Md5};

/// The first 8 bytes of the name's MD5, read little-endian. LLVM calls this `MD5Hash`, and the result a GUID.
pub(crate) fn name_hash(name: &[u8]) -> u64 {
    u128::from_le_bytes(Md5::digest(name).into()) as u64
}

/// [`name_hash`] of each name; several times faster than one at a time.
pub(crate) fn name_hashes(names: &[&[u8]]) -> Vec<u64> {
    // In a debug build, the vector code is far slower than the md-5 crate, which is always optimised.
    #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
    if names.len() >= 4
        && !cfg!(debug_assertions)
        && let Some(hashes) = lanes::hash(names)
    {
        return hashes;
    }
    names.iter().map(|name| name_hash(name)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn main_has_its_known_hash() {
        assert_eq!(super::name_hash(b"main"), 0xdb95_6436_e78d_d5fa);
    }
}
