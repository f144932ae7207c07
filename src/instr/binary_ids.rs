//! The list of build ids in raw and indexed profiles, which LLVM calls binary ids.
//!
//! ```text
//! for each id   u64 length, the bytes of the id, zeros up to a multiple of 8
//! ```

use zerocopy::{ByteOrder, U64};

use crate::codec::Cursor;
use crate::diagnostic::Result;

pub(super) fn read<O: ByteOrder>(mut section: Cursor<'_>) -> Result<Vec<&[u8]>> {
    let mut ids = Vec::new();
    while !section.is_empty() {
        let length = section.read::<U64<O>>()?.get();
        if length == 0 {
            return Err(section.error("malformed instrumentation profile data: binary id length is 0"));
        }
        ids.push(section.take(length).map_err(|error| error.context("binary id"))?);
        // Clang 13 leaves the padding out.
        if !section.is_empty() {
            section.skip_padding(length)?;
        }
    }
    Ok(ids)
}

pub(super) fn write<'a>(ids: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    let mut section = Vec::new();
    for id in ids {
        section.extend((id.len() as u64).to_le_bytes());
        section.extend(id);
        section.resize(section.len().next_multiple_of(8), 0);
    }
    section
}
