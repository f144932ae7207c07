//! Telling the encodings apart, and reading any of them.

use super::contents::Contents;
use super::table::Table;
use super::{indexed, raw, text};
use crate::binary::Binaries;
use crate::error::{Error, Result};

/// What earlier inputs have taught.
#[derive(Default)]
pub(super) struct Caches {
    pub raw: raw::Caches,
    names: indexed::SoundNames,
}

impl Caches {
    /// Moves the sums into the table, and frees the rest.
    pub fn drain(self, table: &Table) {
        self.raw.drain(table);
    }
}

/// Checks one profile whole.
pub(crate) fn read<'a>(bytes: &'a [u8], binaries: &Binaries) -> Result<Contents<'a>> {
    read_with(bytes, binaries, None)
}

pub(super) fn read_with<'a>(bytes: &'a [u8], binaries: &Binaries, caches: Option<&Caches>) -> Result<Contents<'a>> {
    if indexed::detect(bytes) {
        indexed::read(bytes, caches.map(|caches| &caches.names))
    } else if raw::detect(bytes) {
        raw::read(bytes, raw::Context { binaries, caches: caches.map(|caches| &caches.raw) })
    } else if text::detect(bytes) {
        text::read(bytes)
    } else {
        Err(Error::malformed("unrecognized instrumentation profile encoding format").at_offset(0))
    }
}
