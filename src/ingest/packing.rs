//! Recognising tar archives and compressed data by their content, and decompressing a stream layer by layer.

use std::io::{self, Cursor, Read};

use super::compression::{BoxedReader, Compression, ReservedReader, buffered};
use super::frames::Frames;
use crate::diagnostic::{Error, Result};
use crate::system::{Budget, Reservation};

/// The block size of a tar archive. This many bytes are also enough to recognise every compression.
pub(super) const BLOCK: usize = 512;

/// How much of a stream is read before deciding whether it can be a profile. A packed member that is shorter than this
/// is copied out, so that another thread can inflate it while the archive is read further.
pub(super) const HEAD_BYTES: u64 = 1 << 20;

/// How many layers may lie around a profile; a `.tar.gz` of `.zst` files has three.
const MAX_LAYERS: usize = 8;

/// Where a tar header says what its member is.
const TYPE_OFFSET: usize = 156;

enum Packing {
    Compressed(Compression),
    Tar,
    /// Zip files are not read. They are recognised only to give a helpful error.
    Zip,
}

impl Packing {
    fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, 8, ..] => Some(Self::Compressed(Compression::Gzip)),
            // Parallel compressors start with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(Self::Compressed(Compression::Zstd))
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Compressed(Compression::Xz)),
            // The first block starts with the digits of pi. An empty stream has those of its square root there.
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] | [b'B', b'Z', b'h', _, 0x17, 0x72, 0x45, 0x38, ..] => {
                Some(Self::Compressed(Compression::Bzip2))
            }
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ => bytes.first_chunk().is_some_and(is_tar_header).then_some(Self::Tar),
        }
    }
}

/// Whether `bytes` start something other than a bare profile.
pub(crate) fn is_packed(bytes: &[u8]) -> bool {
    Packing::of(bytes).is_some()
}

/// The memory for taking the outermost layer off the packed file that starts with `head`.
pub(super) fn decoder_bytes(head: &[u8]) -> usize {
    match Packing::of(head) {
        Some(Packing::Compressed(compression)) => compression.decoder_bytes(head),
        _ => 0,
    }
}

/// Whether `bytes` are what bsdtar or GNU tar writes for no files. Other runs of zeros are more likely lost blocks.
pub(super) fn is_empty_archive(bytes: &[u8]) -> bool {
    [2 * BLOCK, 20 * BLOCK].contains(&bytes.len()) && bytes.iter().all(|&byte| byte == 0)
}

/// Whether `block` is a tar header. The oldest format has no magic number, so this verifies the octal checksum, which
/// is the sum of all bytes with the checksum field taken as spaces.
fn is_tar_header(block: &[u8; BLOCK]) -> bool {
    let header = tar::Header::from_byte_slice(block);
    let field = &header.as_old().cksum;
    let sum = |bytes: &[u8]| bytes.iter().copied().map(u32::from).sum::<u32>();
    field[5].is_ascii_digit()
        && block.contains(&0)
        && header.cksum().is_ok_and(|stated| stated == sum(block) - sum(field) + sum(&[b' '; 8]))
}

/// Bytes that are read once, from start to end.
pub(super) struct Stream {
    pub reader: BoxedReader,
    pub layers: Layers,
    /// The memory for its outermost decoder, if that has been reserved already.
    pub reserved: Option<Reservation>,
}

/// The layers of packing that have been taken off a stream.
#[derive(Clone, Copy, Default)]
pub(super) struct Layers {
    pub count: usize,
    /// Whether the innermost is a compression.
    pub compressed: bool,
}

/// What a stream holds under its compression.
pub(super) enum Content {
    Profile(Stream),
    Archive(Stream),
}

impl Stream {
    pub fn new(reader: impl Read + Send + 'static) -> Self {
        Self { reader: buffered(reader), layers: Layers::default(), reserved: None }
    }

    /// Decompresses the stream until a profile or a tar archive appears. The outermost layer may use several threads.
    pub(super) fn open(mut self, budget: &Budget) -> Result<Content> {
        loop {
            let mut head = Vec::with_capacity(BLOCK);
            self.reader.by_ref().take(BLOCK as u64).read_to_end(&mut head).map_err(fault)?;
            let packing = Packing::of(&head);
            // GNU tar leaves the size of a volume label blank, which the tar crate refuses.
            if matches!(packing, Some(Packing::Tar)) && head[TYPE_OFFSET] == b'V' {
                head.clear();
            }
            let decoder_bytes = decoder_bytes(&head);
            let reader = Box::new(Cursor::new(head).chain(self.reader));
            let compression = match packing {
                None => return Ok(Content::Profile(Self { reader, ..self })),
                Some(_) if self.layers.count >= MAX_LAYERS => {
                    return Err(Error::limit(format_args!("packed in more than {MAX_LAYERS} layers")));
                }
                Some(Packing::Tar) => return Ok(Content::Archive(Self { reader, ..self })),
                Some(Packing::Zip) => {
                    return Err(Error::unsupported("zip files are not read; unpack it first, or use tar"));
                }
                Some(Packing::Compressed(compression)) => compression,
            };
            let reservation = match self.reserved {
                Some(reservation) => reservation,
                // A pipe or an archive member cannot be postponed, so it may overdraw the budget. Only a decoder that
                // could never fit is refused.
                None if decoder_bytes <= budget.largest_buffer() => budget.overdraw(decoder_bytes),
                None => budget.reserve("unpacking this file", decoder_bytes)?,
            };
            let largest_window = decoder_bytes.max(budget.largest_buffer());
            let ahead = if self.layers.count == 0 { Frames::reserve(compression, budget) } else { None };
            let decoder = match ahead {
                Some(ahead) => Frames::reader(compression, reader, ahead, largest_window),
                None => compression.stream(reader, largest_window).map_err(fault)?,
            };
            let layers = Layers { count: self.layers.count + 1, compressed: true };
            self = Self { reader: buffered(ReservedReader(decoder, reservation)), layers, reserved: None };
        }
    }
}

/// Converts an error from a decoder, and decides whether the system or the data is to blame.
pub(super) fn fault(error: io::Error) -> Error {
    match error.kind() {
        _ if error.raw_os_error().is_some() => error.into(),
        io::ErrorKind::OutOfMemory => Error::from(error).context("cannot hold its content"),
        // The zstd crate gives the library's errors only as text.
        io::ErrorKind::Other if error.to_string().starts_with("Allocation error") => {
            Error::out_of_memory("out of memory for its zstd window")
        }
        io::ErrorKind::Other if error.to_string().starts_with("Frame requires too much memory") => {
            Error::out_of_memory("its zstd window (from zstd --long) does not fit in the memory limit")
                .with_remedy(crate::Remedy::RaiseMemoryLimit)
        }
        io::ErrorKind::UnexpectedEof => Error::malformed("the packed data is truncated"),
        _ => Error::malformed(format_args!("the packed data is damaged ({})", error)),
    }
}
