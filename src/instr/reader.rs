//! Telling the encodings apart, and reading any of them.

use super::contents::Contents;
use super::{indexed, raw, text};
use crate::binary::Binaries;
use crate::diagnostic::{Error, Result};

/// Whether an instrumentation profile may start with `head`, which is long enough to hold a few lines of any text.
pub(crate) fn could_start_with(head: &[u8]) -> bool {
    indexed::detect(head) || raw::detect(head) || text::starts_with_record(head)
}

/// Checks one profile whole, for a report. A wild counter is only a warning, so that it can be looked at.
pub(crate) fn read<'a>(bytes: &'a [u8], binaries: &Binaries) -> Result<Contents<'a>> {
    read_with(bytes, raw::Context { binaries, caches: None, wild: raw::WildCounters::Keep, reserve: &|_| Ok(()) })
}

pub(super) fn read_with<'a>(bytes: &'a [u8], context: raw::Context<'_>) -> Result<Contents<'a>> {
    if indexed::detect(bytes) {
        indexed::read(bytes)
    } else if raw::detect(bytes) {
        raw::read(bytes, context)
    } else if text::detect(bytes) {
        // The parsed records take up to about as much as their text.
        (context.reserve)(2 * bytes.len())?;
        text::read(bytes).map_err(|error| {
            if text::starts_as_profile(bytes) { error } else { error.context("not a profile, or damaged at its start") }
        })
    } else {
        Err(Error::malformed("unrecognized instrumentation profile encoding format: not a profile").at_offset(0))
    }
}
