//! What all binary encodings share: the header, and numbers with a limited range.

use crate::codec::{Cursor, leb128};
use crate::diagnostic::{Error, Result};
use crate::sample::contents::Encoding;
use crate::sample::names::NameId;
use crate::sample::options::Version;

const MAGIC: u64 = u64::from_be_bytes(*b"SPROF42\0");
const TAGS: [(Encoding, u64); 3] = [(Encoding::Binary, 0xff), (Encoding::Compact, 2), (Encoding::Extensible, 4)];
/// The version of LLVM 24's composite profiles.
const COMPOSITE_VERSION: u64 = 105;

pub(in crate::sample) fn encoding(bytes: &[u8]) -> Option<Encoding> {
    let (magic, _) = leb128::read(bytes)?;
    TAGS.iter().find(|&&(_, tag)| magic == MAGIC | tag).map(|&(encoding, _)| encoding)
}

/// The version, and a cursor behind it.
pub(super) fn open(bytes: &[u8]) -> Result<(Version, Cursor<'_>)> {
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
    open(bytes).map(|(version, _)| version as u64)
}

/// The magic and the version.
pub(super) fn header(encoding: Encoding, version: Version) -> Vec<u8> {
    let mut out = Vec::new();
    TAGS.iter().filter(|&&(known, _)| known == encoding).for_each(|(_, tag)| leb128::write(&mut out, MAGIC | tag));
    leb128::write(&mut out, version as u64);
    out
}

#[inline(always)]
pub(super) fn malformed(cursor: &Cursor<'_>, cause: impl std::fmt::Display) -> Error {
    cursor.error(format_args!("Malformed sample profile data: {cause}"))
}

/// Checks an index that `cursor` has just read against the length of its name or context table.
#[inline(always)]
pub(super) fn check_index(index: u64, length: usize, cursor: &Cursor<'_>) -> Result<usize> {
    if index < length as u64 { Ok(index as usize) } else { Err(past_the_table(index, length, *cursor)) }
}

#[cold]
fn past_the_table(index: u64, length: usize, cursor: Cursor<'_>) -> Error {
    malformed(&cursor, format_args!("index {index} is past a table of {length} names"))
}

/// The name at such an index.
#[inline(always)]
pub(in crate::sample) fn name_at(index: u64, length: usize, cursor: &Cursor<'_>) -> Result<NameId> {
    check_index(index, length, cursor).map(|index| NameId(index as u32 + 1))
}

#[inline(always)]
pub(super) fn read_u32(cursor: &mut Cursor<'_>) -> Result<u32> {
    u32::try_from(cursor.uleb()?).map_err(|_| malformed(cursor, "a position or attribute has over 32 bits"))
}
