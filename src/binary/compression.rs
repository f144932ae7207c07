//! Compressed sections, read with the decoders that profiles need anyway. The object crate would bring a second pair.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};

use object::{CompressionFormat, ObjectSection};

use crate::codec::zlib;
use crate::diagnostic::{Error, Result};

/// The bytes of a section, decompressed if need be.
pub(super) fn plain_content<'a>(section: &impl ObjectSection<'a>) -> Result<Cow<'a, [u8]>> {
    let stored = section.compressed_data().map_err(Error::malformed)?;
    match stored.format {
        CompressionFormat::None => Ok(stored.data.into()),
        CompressionFormat::Zlib => zlib::inflate(stored.data, stored.uncompressed_size).map(Cow::Owned),
        CompressionFormat::Zstandard => decode_zstd(stored.data, stored.uncompressed_size).map(Cow::Owned),
        _ => Err(Error::unsupported("a section is compressed with neither zlib nor zstd")),
    }
}

/// The stated size may be wrong, so the buffer grows only as the frames really produce bytes.
fn decode_zstd(frames: &[u8], plain_size: u64) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    match zstd::Decoder::with_buffer(frames)?.take(plain_size.saturating_add(1)).read_to_end(&mut plain) {
        Ok(size) if size as u64 == plain_size => Ok(plain),
        Ok(_) => Err(Error::malformed(format_args!("a zstd section does not hold the stated {plain_size} bytes"))),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            Err(Error::out_of_memory(format_args!("out of memory while decompressing a section of {plain_size} bytes")))
        }
        Err(error) => Err(Error::malformed(format_args!("a zstd section is damaged: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Fault;

    #[test]
    fn a_zstd_section_may_have_several_frames_and_must_hold_its_stated_size() {
        let frames = [b"one", b"two"].map(|part| zstd::encode_all(&part[..], 1).unwrap()).concat();
        assert_eq!(decode_zstd(&frames, 6).unwrap(), b"onetwo");
        for (frames, size) in [(&frames[..], 5), (&frames[..], u64::MAX), (&frames[..frames.len() - 1], 6)] {
            assert_eq!(decode_zstd(frames, size).unwrap_err().fault(), Fault::BadInput);
        }
    }
}
