//! Giving back the pages of a mapped input as it is read, since they count as memory while they are resident.

use std::io::Read;

use crate::diagnostic::{Error, Result};
use crate::system::{Budget, FileBytes, release_pages};

const RELEASE_STEP: usize = 256 << 10;

/// The part of a file whose pages have not been given back yet.
pub(super) struct PassedPages<'a>(&'a [u8]);

impl<'a> PassedPages<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Gives back the pages before `rest`, which is what is left to read, once they are enough to be worth a call.
    #[inline]
    pub fn release_before(&mut self, rest: &[u8]) {
        let passed = self.0.len() - rest.len();
        if passed >= RELEASE_STEP || rest.is_empty() {
            release_pages(self.0.split_off(..passed).unwrap_or_default());
        }
    }
}

/// Reads bytes that may be mapped, and leaves none of their pages resident.
pub(super) struct ReleasingReader<'a> {
    rest: &'a [u8],
    pages: PassedPages<'a>,
}

impl<'a> ReleasingReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, pages: PassedPages(bytes) }
    }
}

impl Read for ReleasingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.rest.read(buffer)?;
        self.pages.release_before(self.rest);
        Ok(count)
    }
}

/// Maps what a decoder gives. If that fails, its input is to blame.
pub(super) fn to_temporary_file(mut source: impl Read, budget: &Budget) -> Result<FileBytes> {
    let file = budget.temporary_file()?;
    let mut buffer = vec![0; 64 << 10];
    let mut size = 0;
    loop {
        let count = source.read(&mut buffer).map_err(Error::malformed)?;
        if count == 0 {
            return FileBytes::of_temporary(&file, "a temporary file");
        }
        file.write_at(&buffer[..count], size)?;
        size += count as u64;
    }
}
