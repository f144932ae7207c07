//! The name sections of instrumentation profiles and programs, as LLVM's `InstrProfSymtab` reads them.
//!
//! A section is a series of chunks, with any number of zero bytes between them. Each chunk is:
//!
//! ```text
//! ULEB128  size of the names, uncompressed
//! ULEB128  size of the zlib stream, or 0 if the names are not compressed
//! bytes    the names, joined by the byte 0x01, or a zlib stream of them
//! ```

use std::borrow::Cow;
use std::io::Read;

use super::{Cursor, leb128, zlib};
use crate::diagnostic::{Error, Result};
use crate::system::release_pages;

pub(crate) const SEPARATOR: u8 = 1;

/// Distinct names compress to about two bytes each at best. A chunk with far more names would only waste memory.
const MAX_NAMES_PER_PACKED_BYTE: usize = 16;
const MAX_PACKED_NAME: usize = 64 << 20;
const BATCH_BYTES: usize = 256 << 10;

/// One chunk, not yet inflated. A compiler writes one for each translation unit.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub offset: usize,
    pub payload: &'a [u8],
    /// The size after inflating, if the payload is deflated.
    pub inflated_size: Option<u64>,
}

impl<'a> Chunk<'a> {
    /// The uncompressed names, still joined by [`SEPARATOR`].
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
        // Counting takes a pass over the names, so it is skipped where the total size is already within the limit.
        let may_be_many = joined.len() > self.payload.len().saturating_mul(MAX_NAMES_PER_PACKED_BYTE);
        let names = if may_be_many { memchr::memchr_iter(SEPARATOR, joined).count() } else { 0 };
        let longest = if joined.len() > MAX_PACKED_NAME { split(joined).map(<[u8]>::len).max() } else { None };
        self.check_limits(names, longest.unwrap_or(0))
    }

    fn check_limits(&self, names: usize, longest_name: usize) -> Result<()> {
        let packed = self.payload.len();
        if names > packed.saturating_mul(MAX_NAMES_PER_PACKED_BYTE) {
            return Err(Error::limit(format_args!(
                "{packed} compressed bytes are past the limit of {MAX_NAMES_PER_PACKED_BYTE} names for each byte"
            )));
        }
        if longest_name > MAX_PACKED_NAME {
            return Err(Error::limit("a compressed name is past the limit of 64 MiB"));
        }
        Ok(())
    }

    /// Calls `visit` with whole names from `joined`, about [`BATCH_BYTES`] at a time.
    ///
    /// It enforces the same limits as [`Self::joined`], without holding all the names at once.
    fn for_each_joined_batch(&self, joined: &mut dyn Read, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut batch = Vec::new();
        let mut names = 0;
        loop {
            let start = batch.len();
            let read = joined.take(BATCH_BYTES as u64).read_to_end(&mut batch);
            if read.map_err(|error| Error::malformed(error).at_offset(self.offset))? == 0 {
                return visit(&batch);
            }
            names += memchr::memchr_iter(SEPARATOR, &batch[start..]).count();
            if self.inflated_size.is_some() {
                self.check_limits(names, start).map_err(|error| error.at_offset(self.offset))?;
            }
            if let Some(last) = memchr::memrchr(SEPARATOR, &batch[start..]) {
                visit(&batch[..start + last])?;
                batch.drain(..=start + last);
            }
        }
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
    std::iter::from_fn(|| next_chunk(&mut section).transpose()).collect()
}

fn next_chunk<'a>(section: &mut Cursor<'a>) -> Result<Option<Chunk<'a>>> {
    // Linkers pad between the contributions of object files.
    section.skip_zeros();
    if section.is_empty() {
        return Ok(None);
    }
    let offset = section.offset();
    let plain_size = section.uleb()?;
    let packed_size = section.uleb()?;
    let inflated_size = (packed_size != 0).then_some(plain_size);
    let payload = section.take(if packed_size == 0 { plain_size } else { packed_size })?;
    Ok(Some(Chunk { offset, payload, inflated_size }))
}

/// Calls `visit` with all the names of a section, in order, and holds only a batch of them at a time.
pub(crate) fn for_each_batch(mut section: Cursor<'_>, mut visit: impl FnMut(&[&[u8]]) -> Result<()>) -> Result<()> {
    let all = section.rest();
    let mut unreleased = 0;
    while let Some(chunk) = next_chunk(&mut section)? {
        let mut visit_joined = |joined: &[u8]| {
            unreleased += joined.len();
            if unreleased > BATCH_BYTES {
                release_pages(all);
                unreleased = 0;
            }
            visit(&chunk.split(joined)?)
        };
        match chunk.inflated_size {
            Some(size) if size <= BATCH_BYTES as u64 => visit_joined(&chunk.joined()?)?,
            Some(size) => chunk.for_each_joined_batch(&mut zlib::Inflater::new(chunk.payload, size), visit_joined)?,
            None => chunk.for_each_joined_batch(&mut { chunk.payload }, visit_joined)?,
        }
    }
    Ok(())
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
