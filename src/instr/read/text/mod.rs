//! Reading a text profile, as LLVM's `TextInstrProfReader` does: its header, and then its records in parallel pieces.
//!
//! ```text
//! :ir          header lines, each of which sets a flag
//! main         a record: its name, its structural hash, its number of counters, and each counter
//! 7
//! 1
//! 10
//! $1           optionally the size of a bitmap and its bytes, and then the number of value kinds and their sites
//! 0x5
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;
use rayon::prelude::*;

use self::lines::DataLines;
use self::piece::{Text, TextPiece};
use super::contents::{Contents, Encoding, RecordSet};
use super::room::ReadingRoom;
use super::stored::StoredRecordsBuilder;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::instr::kind::{Kind, Stated};
use crate::instr::spelling::{FLAGS, TRACES, bitmap_size};
use crate::instr::traces::{Trace, Traces};
use crate::instr::values::ValueKind;
use crate::profile::could_be_profile;
use crate::system::release_pages;
use crate::text;

mod lines;
pub(super) mod piece;

const PIECE_BYTES: usize = 512 << 10;
/// The mapped text and its parsed records take at most about this many times the size of the text.
const PARSED_GROWTH: usize = 3;

pub(super) fn read<'a>(bytes: &'a [u8], room: Option<&ReadingRoom<'_>>) -> Result<Contents<'a>> {
    read_decoded(bytes, room).map_err(|error| {
        let is_about_text = error.kind() == ErrorKind::Malformed && !starts_as_profile(bytes);
        if is_about_text { error.context("not a profile, or damaged at its start") } else { error }
    })
}

/// Whether text that cannot be read is a damaged profile, and not some other file.
fn starts_as_profile(bytes: &[u8]) -> bool {
    let has_flag = |text: &[u8]| DataLines::new(text, 0).peek().is_some_and(|line| line.trim_ascii().starts_with(b":"));
    could_be_profile(bytes) || text::decode(bytes).ok().is_none_or(|text| has_flag(&text))
}

fn read_decoded<'a>(bytes: &'a [u8], room: Option<&ReadingRoom<'_>>) -> Result<Contents<'a>> {
    if let Some(room) = room.filter(|_| text::needs_decoding(bytes)) {
        room.hold(bytes.len())?;
    }
    let text = Arc::new(text::decode(bytes)?);
    let mut lines = DataLines::new(&text, 0);
    let mut contents = Contents::new(Encoding::Text, 0, Kind::default());
    read_header(&mut lines, &mut contents)?;
    let start = lines.offset();
    if let Some(room) = room
        && !room.try_hold(PARSED_GROWTH * text.len())?
    {
        return store_records(&text, start, room, contents);
    }
    let bounds = piece_bounds(&text, start);
    let pieces = bounds.par_windows(2).map(|bounds| TextPiece::read(&text, bounds[0]..bounds[1], bounds[1]));
    // A piece also fails if its bound fell inside a record. So after a failure the text is read in one pass, which
    // finds the real fault if there is one.
    let read_whole = |_| TextPiece::read(&text, start..text.len(), text.len()).map(|whole| vec![whole]);
    for piece in pieces.collect::<Result<Vec<_>>>().or_else(read_whole)? {
        contents.vtable_names.extend(piece.names_of(ValueKind::Vtable).map(<[u8]>::to_vec));
        contents.push(RecordSet::Text(Box::new(piece)));
    }
    Ok(contents)
}

/// Reads a text that is too large to be held parsed, one piece after another.
fn store_records<'a>(
    text: &Text<'_>,
    mut start: usize,
    room: &ReadingRoom<'_>,
    mut contents: Contents<'a>,
) -> Result<Contents<'a>> {
    let mut stored = StoredRecordsBuilder::new(room);
    let mut vtable_names = BTreeSet::new();
    while start < text.len() {
        let piece = TextPiece::read(text, start..start + PIECE_BYTES / 4, text.len())?;
        for record in piece.records(0..piece.len(), &mut Vec::new()) {
            stored.append(&record, 0)?;
        }
        vtable_names.extend(piece.names_of(ValueKind::Vtable).map(<[u8]>::to_vec));
        piece.names_of(ValueKind::CallTarget).for_each(|name| stored.note_target(name));
        release_pages(&text[start..piece.end]);
        start = piece.end;
    }
    contents.vtable_names.extend(vtable_names);
    contents.stored = Some(stored.finish()?);
    Ok(contents)
}

/// Offsets that are most likely between records: after a blank line, where the next line cannot continue the record
/// before it.
fn piece_bounds(text: &[u8], start: usize) -> Vec<usize> {
    let next_bound = |&previous: &usize| {
        let mut offset = previous + PIECE_BYTES;
        let mut after_blank = false;
        for (index, line) in text.get(offset..)?.lines_with_terminator().enumerate() {
            if after_blank && !matches!(line[0], b'0'..=b'9' | b'#' | ..=b' ') && bitmap_size(line).is_none() {
                return Some(offset);
            }
            offset += line.len();
            after_blank = index > 0 && line.trim_ascii().is_empty();
        }
        None
    };
    std::iter::successors(Some(start), next_bound).chain([text.len()]).collect()
}

fn read_header(lines: &mut DataLines<'_>, contents: &mut Contents<'_>) -> Result<()> {
    contents.stated = Stated::Partly;
    while let Some([b':', word @ ..]) = lines.peek() {
        lines.take("a header line")?;
        let word = word.to_str_lossy().to_ascii_lowercase();
        let kind = contents.kind;
        match word.as_str() {
            "ir" => (contents.kind, contents.stated) = (kind | Kind::IR, Stated::Fully),
            "csir" => (contents.kind, contents.stated) = (kind | Kind::IR | Kind::CONTEXT_SENSITIVE, Stated::Fully),
            "fe" if kind.contains(Kind::IR) => {}
            "fe" => contents.stated = Stated::FrontEnd,
            "not_entry_first" => contents.kind = kind.without(Kind::ENTRY_FIRST),
            TRACES => (contents.kind, contents.traces) = (kind | Kind::TEMPORAL, read_traces(lines)?),
            _ => {
                let unknown = || {
                    Error::malformed(format_args!("the header names an unknown kind {word:?}"))
                        .in_llvm_words("invalid instrumentation profile data (file header is corrupt)")
                };
                let flag = FLAGS.iter().find(|&&(_, name, _)| name == word);
                contents.kind = kind | flag.ok_or_else(|| lines.at_line(unknown()))?.0;
            }
        }
    }
    Ok(())
}

fn read_traces(lines: &mut DataLines<'_>) -> Result<Traces> {
    let count: u32 = lines.any_base("number of traces")?;
    let stream_size = lines.any_base("trace stream size")?;
    let traces = (0..count).map(|_| {
        let weight = lines.any_base("trace weight")?;
        let names = lines.take("a trace")?.split(|&byte| byte == b',').filter(|name| !name.is_empty());
        Ok(Trace::new(weight, names.map(<[u8]>::trim_ascii)))
    });
    Ok(Traces { traces: traces.collect::<Result<_>>()?, stream_size })
}
