//! Reading an input whole, and checking it. Nothing here adds up or remembers anything.
//!
//! An input that fits in memory becomes [`ParsedSamples`]. A larger one becomes [`StoredSamples`], which gives the same
//! contents a part at a time.

mod contents;
mod direct;
mod room;
mod stored;

mod binary;
mod gcc;
mod text;

mod oversized;

pub(super) use contents::{EntryBatch, InputFacts, ParsedChunk, ParsedSamples, RecordSubject, SampleReadOptions};
pub(super) use direct::{contents_of_function, contents_of_symbol};
pub(super) use oversized::read_into_store;
pub(super) use room::ParsingRoom;
pub(super) use stored::StoredSamples;
pub(super) use text::next_pair;

use super::header::SampleEncoding;
use crate::diagnostic::Result;
use crate::profile::Input;

/// Reads a whole input into memory. It asks `room` before it holds much.
pub(super) fn read_whole<'a>(
    input: &Input<'a>,
    options: SampleReadOptions,
    room: &ParsingRoom<'_>,
) -> Result<ParsedSamples<'a>> {
    match SampleEncoding::of(input.format, input.bytes) {
        SampleEncoding::Text => text::read(input.bytes, options, room),
        SampleEncoding::Gcc => gcc::read(input.bytes, room),
        encoding => binary::read(input.bytes, encoding, options, room),
    }
}
