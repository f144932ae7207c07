//! The encodings of sample profiles, and what the binary ones start with.
//!
//! ```text
//! magic     LEB128 of the bytes `SPROF42` and a tag, read big-endian: 0xff plain, 2 compact, 4 extensible
//! version   LEB128
//! ```

use super::options::Version;
use crate::codec::{Cursor, leb128};
use crate::diagnostic::{Error, Result};
use crate::profile::FileFormat;

const MAGIC: u64 = u64::from_be_bytes(*b"SPROF42\0");
const TAGS: [(SampleEncoding, u64); 3] =
    [(SampleEncoding::Binary, 0xff), (SampleEncoding::Compact, 2), (SampleEncoding::Extensible, 4)];
/// The version of LLVM 24's composite profiles.
const COMPOSITE_VERSION: u64 = 105;

/// The encoding that an input was read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SampleEncoding {
    #[default]
    Text,
    Binary,
    Compact,
    Extensible,
    Gcc,
}

impl SampleEncoding {
    /// That of `bytes`, which have this `format`. Whatever is no other sample profile is read as text.
    pub fn of(format: FileFormat, bytes: &[u8]) -> Self {
        match format {
            FileFormat::SampleBinary => {
                let magic = leb128::read(bytes).map(|(magic, _)| magic);
                TAGS.iter().find(|&&(_, tag)| magic == Some(MAGIC | tag)).map_or(Self::Text, |&(encoding, _)| encoding)
            }
            FileFormat::SampleGcc => Self::Gcc,
            _ => Self::Text,
        }
    }
}

/// The version, and a cursor behind it.
pub(super) fn read_header(bytes: &[u8]) -> Result<(Version, Cursor<'_>)> {
    let mut cursor = Cursor::new(bytes);
    cursor.uleb()?;
    let offset = cursor.offset();
    let number = cursor.uleb()?;
    let version = Version::new(number).ok_or_else(|| {
        let reason = match number {
            COMPOSITE_VERSION => "it is a composite profile of LLVM 24, whose layout is not known yet",
            _ => "only 103 and 104 are known",
        };
        Error::unsupported(format_args!("Unsupported sample profile format version {number}: {reason}"))
    });
    Ok((version.map_err(|error| error.at_offset(offset))?, cursor))
}

/// The version number of a file in one of the binary encodings.
pub(crate) fn version(bytes: &[u8]) -> Result<u64> {
    read_header(bytes).map(|(version, _)| version as u64)
}

/// The magic and the version.
pub(super) fn header_bytes(encoding: SampleEncoding, version: Version) -> Vec<u8> {
    let mut out = Vec::new();
    TAGS.iter().filter(|&&(known, _)| known == encoding).for_each(|(_, tag)| leb128::write(&mut out, MAGIC | tag));
    leb128::write(&mut out, version as u64);
    out
}

#[inline(always)]
pub(super) fn malformed(cursor: &Cursor<'_>, cause: impl std::fmt::Display) -> Error {
    cursor.error(format_args!("Malformed sample profile data: {cause}"))
}
