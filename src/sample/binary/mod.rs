//! The binary, compact and extensible encodings, which share their function records.

mod sections;

mod metadata;
mod records;
mod tables;

mod read;
mod write;

pub(super) use read::read;
pub(crate) use sections::{Section, is_llvm_13, sections};
pub(super) use write::encode;

use super::contents::Encoding;
use crate::codec::{Cursor, leb128};
use crate::error::{Error, Result};

pub(crate) const VERSION: u64 = 103;
const MAGIC: u64 = u64::from_be_bytes(*b"SPROF42\0");
const TAGS: [(Encoding, u64); 3] = [(Encoding::Binary, 0xff), (Encoding::Compact, 2), (Encoding::Extensible, 4)];

pub(super) fn encoding(bytes: &[u8]) -> Option<Encoding> {
    let (magic, _) = leb128::read(bytes)?;
    TAGS.iter().find(|&&(_, tag)| magic == MAGIC | tag).map(|&(encoding, _)| encoding)
}

/// A cursor behind the magic and the version.
fn open(bytes: &[u8]) -> Result<Cursor<'_>> {
    let mut cursor = Cursor::new(bytes);
    cursor.uleb()?;
    let offset = cursor.offset();
    match cursor.uleb()? {
        VERSION => Ok(cursor),
        version => {
            let cause = format_args!("Unsupported sample profile format version {version}; only {VERSION} is known");
            Err(Error::unsupported(cause).at_offset(offset))
        }
    }
}

fn start(encoding: Encoding) -> Vec<u8> {
    let mut out = Vec::new();
    TAGS.iter().filter(|&&(known, _)| known == encoding).for_each(|(_, tag)| leb128::write(&mut out, MAGIC | tag));
    leb128::write(&mut out, VERSION);
    out
}

#[inline(always)]
fn malformed(cursor: &Cursor<'_>, cause: impl std::fmt::Display) -> Error {
    cursor.error(format_args!("Malformed sample profile data: {cause}"))
}

/// The item of a name or context table at an index that `cursor` has just read.
#[inline(always)]
pub(super) fn look_up<'t, T>(table: &'t [T], index: u64, cursor: &Cursor<'_>) -> Result<&'t T> {
    let item = usize::try_from(index).ok().and_then(|index| table.get(index));
    item.ok_or_else(|| malformed(cursor, format_args!("index {index} is past a table of {} names", table.len())))
}

#[inline(always)]
fn read_u32(cursor: &mut Cursor<'_>) -> Result<u32> {
    u32::try_from(cursor.uleb()?).map_err(|_| malformed(cursor, "a position or attribute has over 32 bits"))
}
