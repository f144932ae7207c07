//! zlib streams whose plain size is stored beside them.

use std::io::{self, Write};

use flate2::{Compression, Decompress, FlushDecompress, Status};

use crate::diagnostic::{Error, Result};

/// The largest uncompressed size that one stream may have.
const MAX_INFLATED: u64 = 4 << 30;
/// Deflate cannot compress by more than this ratio, so a larger stated size is damage and is refused before allocating.
const MAX_RATIO: u64 = 1032;
/// Real sections compress by less than this ratio, so the first allocation usually holds the whole result.
const USUAL_RATIO: usize = 32;
/// The most memory that is allocated before a stream has produced any bytes.
const MAX_FIRST_STEP: usize = 16 << 20;

/// Inflates `packed`, which must give exactly `plain_size` bytes.
pub(crate) fn inflate(packed: &[u8], plain_size: u64) -> Result<Vec<u8>> {
    inflate_checked(packed, plain_size, |_| Ok(()))
}

/// Like [`inflate`], but `check` sees the bytes so far, and may refuse them before more memory is allocated.
///
/// The stated size may be wrong, so the buffer grows only as the stream really produces bytes. A damaged input
/// therefore cannot exhaust memory just by stating a large size.
pub(crate) fn inflate_checked(packed: &[u8], plain_size: u64, check: impl Fn(&[u8]) -> Result<()>) -> Result<Vec<u8>> {
    check_stated_size(packed, plain_size)?;
    let stated = usize::try_from(plain_size).unwrap_or(usize::MAX);
    let mut plain = Vec::new();
    let mut stream = Decompress::new(true);
    let mut capacity = packed.len().saturating_mul(USUAL_RATIO).clamp(1, MAX_FIRST_STEP).min(stated);
    loop {
        plain.try_reserve_exact(capacity - plain.len()).map_err(|_| {
            Error::out_of_memory(format_args!("out of memory while inflating a section of {plain_size} bytes"))
        })?;
        let flush = if capacity == stated { FlushDecompress::Finish } else { FlushDecompress::None };
        match stream.decompress_vec(&packed[stream.total_in() as usize..], &mut plain, flush) {
            Ok(Status::StreamEnd) if plain.len() == stated => return Ok(plain),
            Ok(Status::Ok | Status::BufError) if (capacity..stated).contains(&plain.len()) => check(&plain)?,
            Ok(_) => return Err(damaged(&format_args!("the stream does not hold the stated {plain_size} bytes"))),
            Err(error) => return Err(damaged(&error)),
        }
        capacity = plain.len().saturating_mul(2).min(stated);
    }
}

/// Refuses a size that is past the limit, or that `packed` cannot hold.
pub(crate) fn check_stated_size(packed: &[u8], plain_size: u64) -> Result<()> {
    if plain_size > MAX_INFLATED {
        return Err(Error::limit(format_args!(
            "a compressed section of {plain_size} bytes is past the limit of 4 GiB"
        )));
    }
    if plain_size / MAX_RATIO > packed.len() as u64 {
        return Err(damaged(&format_args!("{} bytes cannot hold {plain_size}", packed.len())));
    }
    Ok(())
}

fn damaged(cause: &dyn std::fmt::Display) -> Error {
    Error::malformed(format_args!("failed to uncompress data (zlib): {cause}"))
}

/// Inflates a stream a part at a time. It fails at its end unless that has given exactly the stated size.
pub(crate) struct Inflater<R> {
    decoder: flate2::bufread::ZlibDecoder<R>,
    plain_size: u64,
}

impl<R: io::BufRead> Inflater<R> {
    pub fn new(packed: R, plain_size: u64) -> Self {
        Self { decoder: flate2::bufread::ZlibDecoder::new(packed), plain_size }
    }
}

impl<R: io::BufRead> io::Read for Inflater<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause: &dyn std::fmt::Display| io::Error::other(damaged(cause));
        let count = self.decoder.read(buffer).map_err(|error| damaged(&error))?;
        let so_far = self.decoder.total_out();
        if so_far > self.plain_size || (count == 0 && !buffer.is_empty() && so_far != self.plain_size) {
            return Err(damaged(&format_args!("the stream does not hold the stated {} bytes", self.plain_size)));
        }
        Ok(count)
    }
}

/// Deflates at level 9, as LLVM does.
pub(crate) fn deflate(plain: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(plain)?;
    Ok(encoder.finish()?)
}

/// Like [`deflate`], for input that comes in parts. The output does not depend on where the parts are cut.
pub(crate) struct Deflater {
    encoder: flate2::write::ZlibEncoder<Vec<u8>>,
    /// The encoder gets blocks of one size, since where its input is cut can change which matches it finds.
    block: Vec<u8>,
}

impl Deflater {
    const BLOCK_BYTES: usize = 64 << 10;

    pub fn new() -> Self {
        Self { encoder: flate2::write::ZlibEncoder::new(Vec::new(), Compression::best()), block: Vec::new() }
    }

    /// Compresses the next part. Returns the output so far, from which the caller may drain bytes.
    pub fn deflate(&mut self, mut plain: &[u8]) -> Result<&mut Vec<u8>> {
        while let Some(front) = plain.split_off(..Self::BLOCK_BYTES - self.block.len()) {
            self.block.extend_from_slice(front);
            self.encoder.write_all(&self.block)?;
            self.block.clear();
        }
        self.block.extend_from_slice(plain);
        Ok(self.encoder.get_mut())
    }

    /// Ends the stream, and returns the output that the caller has not drained.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.encoder.write_all(&self.block)?;
        Ok(self.encoder.finish()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{ErrorKind, Fault};

    #[test]
    fn a_stream_must_hold_the_stated_size_however_tightly_it_is_packed() {
        for size in [0, 1, 100, 1 << 20] {
            let plain = vec![b'x'; size];
            let packed = deflate(&plain).unwrap();
            assert!(inflate(&packed, size as u64).unwrap() == plain, "{size}");
            for wrong in [size as u64 / 2, size as u64 + 1].into_iter().filter(|&wrong| wrong != size as u64) {
                assert_eq!(inflate(&packed, wrong).unwrap_err().fault(), Fault::BadInput, "{size} as {wrong}");
            }
            assert_eq!(inflate(&packed[..packed.len() - 5], size as u64).unwrap_err().fault(), Fault::BadInput);
        }
    }

    #[test]
    fn a_check_stops_a_stream_early() {
        let packed = deflate(&vec![0; 4 << 20]).unwrap();
        let error = inflate_checked(&packed, 4 << 20, |plain| Err(Error::limit(plain.len()))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.message().parse::<usize>().unwrap() < 1 << 20);
    }
}
