//! Telling the encodings of sample profiles apart.

use super::contents::{Contents, Encoding, ReadOptions};
use super::{binary, gcc, text};
use crate::diagnostic::Result;
use crate::profile::FileFormat;

/// The encoding, unless it is text.
pub(crate) fn encoding(bytes: &[u8]) -> Option<Encoding> {
    match FileFormat::of(bytes) {
        FileFormat::SampleBinary => binary::encoding(bytes),
        FileFormat::SampleGcc => Some(Encoding::Gcc),
        _ => None,
    }
}

/// Reads a whole input.
pub(super) fn read(bytes: &[u8], options: ReadOptions) -> Result<Contents<'_>> {
    match encoding(bytes) {
        Some(Encoding::Gcc) => gcc::read(bytes),
        Some(encoding) => binary::read(bytes, encoding, options),
        None => text::read(bytes, options),
    }
}
