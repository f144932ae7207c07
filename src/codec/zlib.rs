//! zlib streams whose plain size is stored beside them.

use std::io::{self, Write};

use flate2::{Compression, Decompress, FlushDecompress, Status};

use crate::diagnostic::{Error, Result};

/// Largest plain size of one stream.
const MAX_INFLATED: u64 = 4 << 30;
/// Deflate cannot pack tighter, so a larger claim is damage and is refused before allocating.
const MAX_RATIO: u64 = 1032;
/// Real sections pack less tightly than this, and so are inflated in one step.
const USUAL_RATIO: usize = 32;
/// The most that is allocated before a stream has given anything.
const MAX_FIRST_STEP: usize = 16 << 20;

/// Inflates `packed`, which must give exactly `plain_size` bytes.
pub(crate) fn inflate(packed: &[u8], plain_size: u64) -> Result<Vec<u8>> {
    inflate_checked(packed, plain_size, |_| Ok(()))
}

/// The same, but `check` may refuse the bytes so far before more memory is taken for the rest.
///
/// The stated size is only a claim, so memory follows what the stream really gives. Running out
/// is then the fault of the system, and junk cannot bring it about with a large number.
pub(crate) fn inflate_checked(packed: &[u8], plain_size: u64, check: impl Fn(&[u8]) -> Result<()>) -> Result<Vec<u8>> {
    let damaged =
        |cause: &dyn std::fmt::Display| Error::malformed(format_args!("failed to uncompress data (zlib): {cause}"));
    if plain_size > MAX_INFLATED {
        return Err(Error::limit(format_args!(
            "a compressed section of {plain_size} bytes is past the limit of 4 GiB"
        )));
    }
    if plain_size / MAX_RATIO > packed.len() as u64 {
        return Err(damaged(&format_args!("{} bytes cannot hold {plain_size}", packed.len())));
    }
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

/// Inflates a stream a part at a time. It fails at its end unless that has given exactly the stated size.
pub(crate) struct Inflater<'a> {
    decoder: flate2::bufread::ZlibDecoder<&'a [u8]>,
    plain_size: u64,
}

impl<'a> Inflater<'a> {
    pub fn new(packed: &'a [u8], plain_size: u64) -> Self {
        Self { decoder: flate2::bufread::ZlibDecoder::new(packed), plain_size }
    }
}

impl io::Read for Inflater<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |cause: &dyn std::fmt::Display| io::Error::other(format!("failed to uncompress data (zlib): {cause}"));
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
