//! Reading an input that is too large for memory into the store.

mod binary;
mod pages;
mod text;

use std::sync::Arc;

use self::binary::store_binary;
use self::pages::{ReleasingReader, to_temporary_file};
use self::text::store_text;
use super::contents::SampleReadOptions;
use super::stored::StoredSamples;
use crate::diagnostic::Result;
use crate::profile::Input;
use crate::profile::store::Backing;
use crate::sample::header::SampleEncoding;

/// Checks an input whole and stores it, unless its format has to be held in memory.
pub(in crate::sample) fn read_into_store(
    input: &Input<'_>,
    options: SampleReadOptions,
    backing: &Arc<Backing>,
) -> Result<Option<StoredSamples>> {
    match SampleEncoding::of(input.format, input.bytes) {
        SampleEncoding::Gcc => Ok(None),
        SampleEncoding::Text if crate::text::needs_decoding(input.bytes) => {
            let decoder = crate::text::reader(ReleasingReader::new(input.bytes));
            store_text(&to_temporary_file(decoder, &backing.resources.budget)?, options, backing).map(Some)
        }
        SampleEncoding::Text => store_text(input.bytes, options, backing).map(Some),
        encoding => store_binary(input.bytes, encoding, options, backing),
    }
}
