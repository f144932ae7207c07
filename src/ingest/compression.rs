//! The streaming decoders of gzip, zstd, xz and bzip2, and the memory that each takes.

use std::io::{self, BufRead, BufReader, Read};

use bstr::ByteSlice;
use flate2::bufread::GzDecoder;

use crate::system::Reservation;

const BUFFER: usize = 32 << 10;
/// zstd keeps to this window up to level 19, and xz to this dictionary up to its default level.
const USUAL_WINDOW: usize = 8 << 20;
const LARGEST_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };
/// The tables and buffers of a decoder, without its window.
const DECODER_BYTES: usize = 256 << 10;

pub(super) type BoxedReader = Box<dyn BufRead + Send>;

pub(super) fn buffered(reader: impl Read + Send + 'static) -> BoxedReader {
    Box::new(BufReader::with_capacity(BUFFER, reader))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    pub const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b, 8];

    /// The memory for decoding the stream that starts with `head`.
    pub fn decoder_bytes(self, head: &[u8]) -> usize {
        let window = match self {
            Self::Gzip => Some(0),
            Self::Zstd => zstd_window(head),
            Self::Xz => xz_dictionary(head),
            // The digit after the magic number is the size of a block in 100 kB, and each byte takes four.
            Self::Bzip2 => head.get(3).map(|digit| usize::from(digit.wrapping_sub(b'0') % 10) * 400_000),
        };
        window.unwrap_or(USUAL_WINDOW).saturating_add(DECODER_BYTES)
    }

    /// A decoder for any number of concatenated frames or members. It fails on one whose window, the history that the
    /// decoder must keep, is larger than `largest_window`.
    pub fn stream(self, mut compressed: BoxedReader, largest_window: usize) -> io::Result<BoxedReader> {
        let largest_window = largest_window.max(USUAL_WINDOW + DECODER_BYTES);
        match self {
            Self::Gzip => Ok(buffered(GzipMembers(next_member(compressed)?))),
            Self::Zstd if compressed.fill_buf()?.is_empty() => Ok(compressed),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(compressed)?;
                // `zstd --long` writes windows that the decoder refuses by default.
                decoder.window_log_max((largest_window.ilog2() + 1).min(LARGEST_WINDOW_LOG))?;
                Ok(buffered(decoder))
            }
            Self::Xz => {
                let kibibytes = u32::try_from(largest_window >> 10).unwrap_or(u32::MAX);
                Ok(buffered(lzma_rust2::XzReader::new_mem_limit(compressed, true, kibibytes)))
            }
            Self::Bzip2 => Ok(buffered(bzip2::bufread::MultiBzDecoder::new(compressed))),
        }
    }
}

/// The window size of the first zstd frame (RFC 8878). A frame that states a smaller content size needs only that.
///
/// ```text
/// byte 0..4  magic number
/// byte 4     frame header descriptor; bit 5 means a single segment, which has no window descriptor
/// byte 5     window descriptor: an exponent in the high 5 bits, and eighths to add in the low 3
/// ```
fn zstd_window(head: &[u8]) -> Option<usize> {
    // Parallel compressors put a skippable frame of four bytes before each real one.
    let frame = if head.starts_with(b"\x28\xb5") { head } else { head.get(12..)? };
    let content = zstd::zstd_safe::get_frame_content_size(frame).ok()?;
    let is_single_segment = frame.get(4)? & 0x20 != 0;
    let descriptor = frame.get(5)?;
    let base = 1u64 << (10 + (descriptor >> 3));
    let window = if is_single_segment { content? } else { base + base / 8 * u64::from(descriptor & 7) };
    // The decoder refuses a larger window as damage.
    usize::try_from(window.min(content.unwrap_or(u64::MAX))).ok().filter(|&window| window <= 1 << LARGEST_WINDOW_LOG)
}

/// The dictionary size of the first xz block.
///
/// ```text
/// byte 0..12  stream header
/// byte 12     size of the block header, in units of 4 bytes, less one
/// ...         flags, sizes and filters; the last filter is 0x21 (LZMA2), 0x01, and the dictionary's size code
/// ```
fn xz_dictionary(head: &[u8]) -> Option<usize> {
    const STREAM_HEADER: usize = 12;
    const LZMA2_WITH_ONE_PROPERTY: &[u8] = b"\x21\x01";
    let block = head.get(STREAM_HEADER..)?;
    let header = block.get(..4 * usize::from(*block.first()?))?;
    let code = *header.get(header.rfind(LZMA2_WITH_ONE_PROPERTY)? + 2).filter(|&&code| code < 40)?;
    Some((2 | usize::from(code & 1)) << (code / 2 + 11))
}

/// A decoder with the reservation for its memory.
pub(super) struct ReservedReader(pub BoxedReader, #[expect(dead_code, reason = "it is only held")] pub Reservation);

impl Read for ReservedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

/// A reader of concatenated gzip members. Like `gzip -d`, and unlike flate2's `MultiGzDecoder`, it skips the zeros with
/// which bsdtar fills its last block.
struct GzipMembers(Option<GzDecoder<BoxedReader>>);

fn next_member(mut rest: BoxedReader) -> io::Result<Option<GzDecoder<BoxedReader>>> {
    while rest.fill_buf()?.first() == Some(&0) {
        rest.consume(1);
    }
    Ok((!rest.fill_buf()?.is_empty()).then(|| GzDecoder::new(rest)))
}

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut decoder) = self.0.take() {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                self.0 = Some(decoder);
                return Ok(count);
            }
            self.0 = next_member(decoder.into_inner())?;
        }
        Ok(0)
    }
}
