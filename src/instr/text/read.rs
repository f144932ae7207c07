//! Reading a text profile: its header, and then its records in parallel pieces.

use std::sync::Arc;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::lines::Lines;
use super::piece::{Piece, bitmap_size};
use super::{FLAGS, TRACES};
use crate::diagnostic::{Error, Result};
use crate::instr::contents::{Contents, Encoding};
use crate::instr::kind::{Kind, Stated};
use crate::instr::traces::{Trace, Traces};
use crate::instr::values::ValueKind;
use crate::text;

const PIECE_BYTES: usize = 512 << 10;

pub(in crate::instr) fn detect(bytes: &[u8]) -> bool {
    let start = text::decode(&bytes[..bytes.len().min(32)]);
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    // An error without a length is only a character that the cut splits.
    let is_utf8 = |start: &[u8]| str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    start.is_ok_and(|start| {
        Some(&start[..start.len().min(8)]).is_some_and(|start| start.iter().all(is_text) && is_utf8(start))
    })
}

/// After its flags, a profile has a line with a name or a number, and then one with a number.
pub(in crate::instr) fn starts_with_record(head: &[u8]) -> bool {
    let Ok(text) = text::decode(head) else { return false };
    let mut lines = data_lines(&text);
    lines.by_ref().find(|line| !line.starts_with(b":")).and_then(|_| lines.next()).and_then(text::any_base).is_some()
}

/// Whether text that cannot be read is a damaged profile, and not some other file.
pub(in crate::instr) fn starts_as_profile(bytes: &[u8]) -> bool {
    let has_flag = |text: &[u8]| data_lines(text).next().is_some_and(|line| line.starts_with(b":"));
    starts_with_record(bytes) || text::decode(bytes).ok().is_none_or(|text| has_flag(&text))
}

fn data_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text::lines(text).map(|(_, line)| line.trim_ascii()).filter(|line| !line.starts_with(b"#"))
}

pub(in crate::instr) fn read(bytes: &[u8]) -> Result<Contents<'_>> {
    let text = Arc::new(text::decode(bytes)?);
    let mut lines = Lines::new(&text, 0);
    let mut contents = Contents::new(Encoding::Text, 0, Kind::default());
    read_header(&mut lines, &mut contents)?;
    let bounds = piece_bounds(&text, lines.offset());
    let pieces = bounds.par_windows(2).map(|bounds| Piece::read(&text, bounds[0]..bounds[1]));
    // A piece fails if a bound fell inside a record, so only one pass over all tells a true fault.
    let read_whole = |_| Piece::read(&text, lines.offset()..text.len()).map(|whole| vec![whole]);
    for piece in pieces.collect::<Result<Vec<_>>>().or_else(read_whole)? {
        contents.vtable_names.extend(piece.names_of(ValueKind::Vtable).map(<[u8]>::to_vec));
        contents.push(piece);
    }
    Ok(contents)
}

/// Offsets that most likely lie between records: after a blank line, at one that no record which
/// is complete without it would take as its own.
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

fn read_header(lines: &mut Lines<'_>, contents: &mut Contents<'_>) -> Result<()> {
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

fn read_traces(lines: &mut Lines<'_>) -> Result<Traces> {
    let count: u32 = lines.any_base("number of traces")?;
    let stream_size = lines.any_base("trace stream size")?;
    let traces = (0..count).map(|_| {
        let weight = lines.any_base("trace weight")?;
        let names = lines.take("a trace")?.split(|&byte| byte == b',').filter(|name| !name.is_empty());
        Ok(Trace::new(weight, names.map(<[u8]>::trim_ascii)))
    });
    Ok(Traces { traces: traces.collect::<Result<_>>()?, stream_size })
}
