//! Keeping a large mapped input from being in memory whole.

use crate::system::release_pages;

/// Releasing takes a system call, and makes the pages around the reader fault again.
const RELEASED_AT_ONCE: usize = 1 << 20;

/// Follows a reader through a file, and releases the pages behind it.
pub(super) struct PageTrail<'a> {
    file: &'a [u8],
    start: usize,
}

impl<'a> PageTrail<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { file, start: 0 }
    }

    /// Notes that the reader has come to `offset`, from either side.
    #[inline]
    pub fn move_to(&mut self, offset: usize) {
        if offset.abs_diff(self.start) >= RELEASED_AT_ONCE {
            release_pages(&self.file[self.start.min(offset)..self.start.max(offset)]);
            self.start = offset;
        }
    }
}
