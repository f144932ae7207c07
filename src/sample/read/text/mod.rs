//! Reading text as LLVM's `SampleProfileReaderText` does, in parallel stretches that each start at a function.
//!
//! ```text
//! main:150:6              a function, or a context in brackets, with its total and its head samples
//!  2.1: 90 parse:60       a line offset and a discriminator, their samples, and the targets of their calls
//!  3: step:60             an inlinee and its total; its own lines are indented further
//!   1: 60
//!  3: vtables _ZTV1A:60   the types that a virtual call met
//!  !CFGChecksum: 7        metadata comes last
//! ```

mod line;
mod stretch;

use std::borrow::Cow;
use std::ops::Range;

pub(in crate::sample) use line::next_pair;
pub(super) use line::parse_context;
use rayon::prelude::*;
pub(super) use stretch::TextStretch;

use self::line::parse_header;
use self::stretch::is_content;
use super::contents::{InputFacts, ParsedSamples, SampleReadOptions};
use super::room::ParsingRoom;
use crate::diagnostic::{Error, Location, Result};
use crate::sample::header::SampleEncoding;
use crate::system::release_pages;
use crate::text;

const STRETCH_BYTES: usize = 256 << 10;
/// Every entry, record and frame has a colon in the text, and takes at most this many bytes once it is parsed.
const PARSED_BYTES_PER_COLON: usize = 72;
/// A search through a mapped text gives back its pages after so many bytes.
const SEARCH_STEP: usize = 1 << 20;

pub(super) fn read<'a>(
    bytes: &'a [u8],
    options: SampleReadOptions,
    room: &ParsingRoom<'_>,
) -> Result<ParsedSamples<'a>> {
    // A pair as short as ` f:1` has one colon.
    let mut most_bytes = (bytes.len() / 4).saturating_mul(PARSED_BYTES_PER_COLON);
    if !room.is_ample_for(most_bytes) {
        // The text itself must fit before its colons are worth counting.
        room.hold(bytes.len().saturating_mul(2))?;
        most_bytes = memchr::memchr_iter(b':', bytes).count() * PARSED_BYTES_PER_COLON;
    }
    room.hold(most_bytes)?;
    match text::decode(bytes)? {
        Cow::Borrowed(text) => check_start(text).and_then(|()| read_functions(text, options)),
        Cow::Owned(text) => {
            check_start(&text).and_then(|()| read_functions(&text, options)).map(ParsedSamples::into_owned)
        }
    }
}

/// Refuses a text that does not start with a function.
pub(super) fn check_start(text: &[u8]) -> Result<()> {
    let unrecognized = |cause| Error::malformed(format_args!("Unrecognized sample profile encoding format: {cause}"));
    match text::lines(text).find(|(_, line)| is_content(line)) {
        None => Err(unrecognized("the file holds no function")),
        Some((number, line)) if line[0] == b' ' || parse_header(line).is_none() => {
            Err(unrecognized("expected a binary format, or text that starts with 'name:NUM:NUM'").at_line(number))
        }
        Some(_) => Ok(()),
    }
}

/// Reads a decoded text that starts with a function.
pub(super) fn read_functions(text: &[u8], options: SampleReadOptions) -> Result<ParsedSamples<'_>> {
    let ranges: Vec<_> = stretches(text, STRETCH_BYTES).collect();
    let read: Vec<_> = ranges.par_iter().map(|range| TextStretch::read(&text[range.clone()], options)).collect();
    let mut contents = ParsedSamples {
        facts: InputFacts::new(SampleEncoding::Text, options.assumed_kind()),
        ..ParsedSamples::default()
    };
    for (stretch, range) in read.into_iter().zip(ranges) {
        let stretch = stretch.map_err(|error| locate(error, &text[..range.start]))?;
        include_facts(&mut contents.facts, &stretch.facts);
        contents.chunks.push(stretch.chunk);
    }
    Ok(contents)
}

pub(super) fn include_facts(of_text: &mut InputFacts, of_stretch: &InputFacts) {
    of_text.kind = of_text.kind.union(of_stretch.kind);
    of_text.note_release(of_stretch.first_release);
    of_text.has_functions |= of_stretch.has_functions;
    of_text.total += of_stretch.total;
    of_text.text_counts += of_stretch.text_counts;
}

/// Gives the error of a stretch the number of its line in the whole text.
pub(super) fn locate(error: Error, text_before: &[u8]) -> Error {
    match error.location() {
        Some(Location::Line(line)) => {
            Error::new(error.kind(), error.message()).at_line(count_releasing(b'\n', text_before) + line as usize)
        }
        _ => error,
    }
}

/// How often `byte` occurs in a text that may be too large to be resident.
pub(super) fn count_releasing(byte: u8, text: &[u8]) -> usize {
    let count = |part| {
        let count = memchr::memchr_iter(byte, part).count();
        release_pages(part);
        count
    };
    text.chunks(SEARCH_STEP).map(count).sum()
}

/// Divides a text into ranges that end at the first function after so many `bytes`.
pub(super) fn stretches(text: &[u8], bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let stretch_from = move |start: usize| start..next_function(text, start + bytes);
    std::iter::successors(Some(stretch_from(0)), move |last| (last.end < text.len()).then(|| stretch_from(last.end)))
}

/// Where the first function after the offset `from` starts, or else the text ends.
fn next_function(text: &[u8], from: usize) -> usize {
    for offset in (from..text.len()).step_by(SEARCH_STEP) {
        let searched = &text[offset..text.len().min(offset + SEARCH_STEP)];
        let mut line_starts = memchr::memchr_iter(b'\n', searched).map(|end| offset + end + 1);
        if let Some(start) = line_starts.find(|&start| text.get(start).is_some_and(|&byte| byte > b' ' && byte != b'#'))
        {
            return start;
        }
        release_pages(searched);
    }
    text.len()
}
