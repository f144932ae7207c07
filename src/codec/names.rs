//! Name sections: chunks of names joined by byte 1, each chunk plain or deflated.

use std::borrow::Cow;

use super::{Cursor, leb128, zlib};
use crate::diagnostic::{Error, Result};

pub(crate) const SEPARATOR: u8 = 1;

/// Distinct names take about two bytes each however well they pack, so many more can only be there to waste memory.
const MAX_NAMES_PER_PACKED_BYTE: usize = 16;
const MAX_PACKED_NAME: usize = 64 << 20;

/// One chunk, not yet inflated. A compiler writes one for each translation unit.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub offset: usize,
    pub payload: &'a [u8],
    /// The size after inflating, if the payload is deflated.
    pub inflated_size: Option<u64>,
}

impl<'a> Chunk<'a> {
    /// The names, still joined.
    pub fn joined(&self) -> Result<Cow<'a, [u8]>> {
        let Some(size) = self.inflated_size else { return Ok(self.payload.into()) };
        let inflate = || {
            let joined = zlib::inflate_checked(self.payload, size, |so_far| self.check_growth(so_far))?;
            self.check_growth(&joined).map(|()| joined.into())
        };
        inflate().map_err(|error| error.at_offset(self.offset))
    }

    /// Refuses inflated names that would take far more memory than any that a compiler writes.
    fn check_growth(&self, joined: &[u8]) -> Result<()> {
        let packed = self.payload.len();
        let most = self.payload.len().saturating_mul(MAX_NAMES_PER_PACKED_BYTE);
        if joined.len() > most && memchr::memchr_iter(SEPARATOR, joined).count() > most {
            return Err(Error::limit(format_args!(
                "{packed} compressed bytes are past the limit of {MAX_NAMES_PER_PACKED_BYTE} names for each byte"
            )));
        }
        if joined.len() > MAX_PACKED_NAME && split(joined).any(|name| name.len() > MAX_PACKED_NAME) {
            return Err(Error::limit("a compressed name is past the limit of 64 MiB"));
        }
        Ok(())
    }

    /// Splits the result of [`Self::joined`].
    pub fn split<'j>(&self, joined: &'j [u8]) -> Result<Vec<&'j [u8]>> {
        let mut names = Vec::new();
        for name in split(joined) {
            if name.is_empty() {
                let cause = "malformed instrumentation profile data: symbol name is empty";
                return Err(Error::malformed(cause).at_offset(self.offset));
            }
            names.try_reserve(1)?;
            names.push(name);
        }
        Ok(names)
    }
}

fn split(joined: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(SEPARATOR, joined).chain([joined.len()]);
    ends.map(move |end| &joined[std::mem::replace(&mut start, end + 1)..end])
}

/// Finds the chunks of a section.
pub(crate) fn chunks(mut section: Cursor<'_>) -> Result<Vec<Chunk<'_>>> {
    let mut chunks = Vec::new();
    loop {
        // Linkers pad between the contributions of object files.
        section.skip_zeros();
        if section.is_empty() {
            return Ok(chunks);
        }
        let offset = section.offset();
        let plain_size = section.uleb()?;
        let packed_size = section.uleb()?;
        let inflated_size = (packed_size != 0).then_some(plain_size);
        let payload = section.take(if packed_size == 0 { plain_size } else { packed_size })?;
        chunks.push(Chunk { offset, payload, inflated_size });
    }
}

/// Every name of a section, in order.
pub(crate) fn read(section: Cursor<'_>) -> Result<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    for chunk in chunks(section)? {
        names.extend(chunk.split(&chunk.joined()?)?.into_iter().map(<[u8]>::to_vec));
    }
    Ok(names)
}

/// A section of one deflated chunk, or nothing if there are no names.
pub(crate) fn write(names: &[&[u8]]) -> Result<Vec<u8>> {
    let mut section = Vec::new();
    if !names.is_empty() {
        let joined = names.join(&SEPARATOR);
        let packed = zlib::deflate(&joined)?;
        leb128::write(&mut section, joined.len() as u64);
        leb128::write(&mut section, packed.len() as u64);
        section.extend(packed);
    }
    Ok(section)
}
