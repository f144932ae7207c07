//! Knowing gzip, zstd and tar by their content, and taking the layers of compression off a stream.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::bufread::GzDecoder;

use crate::error::{Error, Result};

/// The unit of a tar archive, and enough bytes to know any packing.
pub(super) const BLOCK: usize = 512;

/// How many layers may lie around a profile; a `.tar.gz` of `.zst` files has three.
const MAX_LAYERS: usize = 8;

/// Where a tar header says what its member is.
const TYPE_OFFSET: usize = 156;

const BUFFER: usize = 32 << 10;

enum Packing {
    Gzip,
    Zstd,
    Tar,
    /// One that is known only so that the user can be told.
    Other(&'static str),
}

impl Packing {
    fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // Parallel compressors start with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Other("xz")),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => Some(Self::Other("bzip2")),
            [b'P', b'K', 3, 4, ..] => Some(Self::Other("zip")),
            _ => bytes.first_chunk().is_some_and(is_tar_header).then_some(Self::Tar),
        }
    }
}

/// Whether `bytes` start something other than a bare profile.
pub(crate) fn is_packed(bytes: &[u8]) -> bool {
    Packing::of(bytes).is_some()
}

/// Whether `bytes` are what `tar` writes for no files. Other runs of zeros are more likely lost blocks.
pub(crate) fn is_empty_archive(bytes: &[u8]) -> bool {
    bytes == [0; 20 * BLOCK]
}

/// The oldest tar format has no magic, but every one has a checksum, in octal.
fn is_tar_header(block: &[u8; BLOCK]) -> bool {
    let header = tar::Header::from_byte_slice(block);
    let field = &header.as_old().cksum;
    let sum = |bytes: &[u8]| bytes.iter().copied().map(u32::from).sum::<u32>();
    field[5].is_ascii_digit()
        && block.contains(&0)
        && header.cksum().is_ok_and(|stated| stated == sum(block) - sum(field) + sum(&[b' '; 8]))
}

/// Bytes that are read once, from start to end.
pub(crate) struct Stream {
    pub(super) reader: Box<dyn BufRead + Send>,
    /// How many layers have been taken off.
    layers: usize,
    /// Whether a decompressor stands between the reader and the stored bytes.
    pub(super) inflated: bool,
}

/// What a stream holds under its compression.
pub(super) enum Content {
    Profile(Stream),
    Archive(Stream),
}

impl Stream {
    pub fn new(reader: impl Read + Send + 'static) -> Self {
        Self { reader: buffered(reader), layers: 0, inflated: false }
    }

    /// A member of the archive that this stream holds.
    pub(super) fn member(&self, bytes: Vec<u8>) -> Self {
        Self { reader: Box::new(Cursor::new(bytes)), layers: self.layers + 1, inflated: false }
    }

    pub(super) fn open(mut self) -> Result<Content> {
        loop {
            let mut head = Vec::with_capacity(BLOCK);
            self.reader.by_ref().take(BLOCK as u64).read_to_end(&mut head).map_err(fault)?;
            let packing = Packing::of(&head);
            // GNU tar leaves the size of a volume label blank, which the tar crate refuses.
            if matches!(packing, Some(Packing::Tar)) && head[TYPE_OFFSET] == b'V' {
                head.clear();
            }
            let reader = Box::new(Cursor::new(head).chain(self.reader));
            let reader = match packing {
                None => return Ok(Content::Profile(Self { reader, ..self })),
                Some(_) if self.layers >= MAX_LAYERS => {
                    return Err(Error::limit(format_args!("packed in more than {MAX_LAYERS} layers")));
                }
                Some(Packing::Tar) => return Ok(Content::Archive(Self { reader, ..self })),
                Some(Packing::Gzip) => buffered(GzipMembers(Some(GzDecoder::new(reader)))),
                Some(Packing::Zstd) => buffered(zstd_frames(reader).map_err(fault)?),
                Some(Packing::Other(name)) => {
                    let cause = format!("{name} files are not read; unpack it first, or use gzip, zstd or tar");
                    return Err(Error::unsupported(cause));
                }
            };
            self = Self { reader, layers: self.layers + 1, inflated: true };
        }
    }

    /// Puts the rest of the stream in `buffer`, if it is at most `limit` bytes.
    pub fn read_all(self, buffer: &mut Vec<u8>, limit: u64) -> Result<()> {
        buffer.clear();
        let size = self.reader.take(limit.saturating_add(1)).read_to_end(buffer).map_err(fault)?;
        if size as u64 > limit { Err(too_large(limit)) } else { Ok(()) }
    }
}

pub(super) fn too_large(limit: u64) -> Error {
    Error::limit(format_args!("the inflated size is over the limit of {limit} bytes; --max-inflated-size raises it"))
}

/// Tells the failures of the system from those of the data.
pub(super) fn fault(error: io::Error) -> Error {
    match error.kind() {
        _ if error.raw_os_error().is_some() => error.into(),
        io::ErrorKind::OutOfMemory => Error::from(error).context("cannot hold its content or its zstd window"),
        io::ErrorKind::UnexpectedEof => Error::malformed("the packed data is truncated"),
        _ => Error::malformed(format_args!("the packed data is damaged ({})", error.to_string().escape_debug())),
    }
}

fn buffered(reader: impl Read + Send + 'static) -> Box<dyn BufRead + Send> {
    Box::new(BufReader::with_capacity(BUFFER, reader))
}

fn zstd_frames<R: BufRead>(reader: R) -> io::Result<zstd::Decoder<'static, R>> {
    let mut decoder = zstd::Decoder::with_buffer(reader)?;
    // `zstd --long` writes windows that the decoder refuses by default.
    decoder.window_log_max(if usize::BITS < 64 { 30 } else { 31 })?;
    Ok(decoder)
}

/// Reads gzip members one after another. Unlike flate2's own reader of several members, it
/// passes the zeros with which bsdtar fills its last block, as `gzip -d` does.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut decoder) = self.0.take() {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                self.0 = Some(decoder);
                return Ok(count);
            }
            let mut rest = decoder.into_inner();
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            self.0 = (!rest.fill_buf()?.is_empty()).then(|| GzDecoder::new(rest));
        }
        Ok(0)
    }
}
