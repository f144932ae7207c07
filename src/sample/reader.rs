//! Telling the encodings of sample profiles apart.

use super::contents::{Contents, Encoding, ReadOptions};
use super::{binary, gcc, text};
use crate::diagnostic::Result;

/// The encoding, unless it is text.
pub(crate) fn encoding(bytes: &[u8]) -> Option<Encoding> {
    binary::encoding(bytes).or_else(|| gcc::detect(bytes).then_some(Encoding::Gcc))
}

/// Whether `bytes` start as a sample profile does, and as no other kind of profile.
pub(crate) fn detect(bytes: &[u8]) -> bool {
    encoding(bytes).is_some() || text::detect(bytes)
}

/// Reads a whole input.
pub(super) fn read(bytes: &[u8], options: ReadOptions) -> Result<Contents<'_>> {
    match encoding(bytes) {
        Some(Encoding::Gcc) => gcc::read(bytes),
        Some(encoding) => binary::read(bytes, encoding, options),
        None => text::read(bytes, options),
    }
}
