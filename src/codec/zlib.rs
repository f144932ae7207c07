//! zlib streams whose plain size is stored beside them.

use std::io::Write;

use flate2::{Compression, Decompress, FlushDecompress, Status};

use crate::error::{Error, Result};

/// Largest plain size of one stream.
const MAX_INFLATED: u64 = 4 << 30;
/// Deflate cannot pack tighter, so a larger claim is damage and is refused before allocating.
const MAX_RATIO: u64 = 1032;

/// Inflates `packed`, which must give exactly `plain_size` bytes.
pub(crate) fn inflate(packed: &[u8], plain_size: u64) -> Result<Vec<u8>> {
    let damaged =
        |cause: &dyn std::fmt::Display| Error::malformed(format_args!("failed to uncompress data (zlib): {cause}"));
    if plain_size <= MAX_INFLATED && plain_size / MAX_RATIO > packed.len() as u64 {
        return Err(damaged(&format_args!("{} bytes cannot hold {plain_size}", packed.len())));
    }
    let mut plain = Vec::new();
    if plain_size > MAX_INFLATED || plain.try_reserve_exact(plain_size as usize).is_err() {
        return Err(Error::limit(format_args!(
            "a compressed section of {plain_size} bytes is past the limit of 4 GiB, or of memory"
        )));
    }
    match Decompress::new(true).decompress_vec(packed, &mut plain, FlushDecompress::Finish) {
        Ok(Status::StreamEnd) if plain.len() as u64 == plain_size => Ok(plain),
        Ok(_) => Err(damaged(&format_args!("the stream does not hold the stated {plain_size} bytes"))),
        Err(error) => Err(damaged(&error)),
    }
}

/// Deflates at level 9, as LLVM does.
pub(crate) fn deflate(plain: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(plain)?;
    Ok(encoder.finish()?)
}
