//! Reading text, in parallel pieces that each start at a function.

use bstr::ByteSlice;
use rayon::prelude::*;

use super::line::{self, Line, next_pair, parse_context, parse_header};
use crate::codec::text;
use crate::error::{Error, Location, Result};
use crate::sample::contents::{Batch, Contents, Encoding, Reading};
use crate::sample::entry::{Entry, MAX_LINE_OFFSET, Position, Role, SHOULD_BE_INLINED, check_depth};
use crate::sample::kind::Kind;
use crate::sample::names::NameId;
use crate::sample::node::{Context, Totals};
use crate::sample::tidy::Rule;

const PIECE_BYTES: usize = 256 << 10;
/// How much of a bad line a message shows.
const QUOTED_BYTES: usize = 200;

fn content_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    text::lines(text).filter(|(_, line)| !line.trim_ascii_start().starts_with(b"#"))
}

pub(in crate::sample) fn detect(bytes: &[u8]) -> bool {
    // Text has neither of these bytes, in UTF-8 or UTF-16, and every binary profile starts with one.
    if matches!(bytes, [0x81 | 0x83, ..] | [0xff, 0..0xfe, ..]) {
        return false;
    }
    let Ok(text) = text::decode(bytes) else { return false };
    let mut lines = content_lines(&text).map(|(_, line)| line);
    // In an instrumentation profile, a name that looks like a header has a bare hash after it.
    lines.next().and_then(parse_header).is_some() && lines.next().and_then(text::any_base).is_none()
}

pub(in crate::sample) fn read(bytes: &[u8], reading: Reading<'_>) -> Result<Contents> {
    let text = text::decode(bytes)?;
    let unrecognized = |cause| Error::malformed(format_args!("Unrecognized sample profile encoding format: {cause}"));
    match content_lines(&text).next() {
        None => return Err(unrecognized("the file holds no function")),
        Some((number, line)) if line[0] == b' ' || parse_header(line).is_none() => {
            return Err(
                unrecognized("expected a binary format, or text that starts with 'name:NUM:NUM'").at_line(number)
            );
        }
        Some(_) => {}
    }
    let bounds = piece_bounds(&text);
    let pieces: Vec<_> = bounds.par_windows(2).map(|at| Piece::read(&text[at[0]..at[1]], reading)).collect();
    let mut contents = Contents::new(Encoding::Text, reading.assumed_kind());
    for (piece, start) in pieces.into_iter().zip(bounds) {
        let piece = piece.map_err(|error| match error.location() {
            Some(Location::Line(line)) => {
                let before = memchr::memchr_iter(b'\n', &text[..start]).count();
                Error::new(error.kind(), error.message()).at_line(before + line as usize)
            }
            _ => error,
        })?;
        contents.kind = contents.kind.union(piece.kind);
        contents.push(piece.batch);
    }
    Ok(contents)
}

fn piece_bounds(text: &[u8]) -> Vec<usize> {
    let next_header = |&previous: &usize| {
        let from = previous + PIECE_BYTES;
        let mut line_starts = memchr::memchr_iter(b'\n', text.get(from..)?).map(|end| from + end + 1);
        line_starts.find(|&start| text.get(start).is_some_and(|&byte| byte > b' ' && byte != b'#'))
    };
    std::iter::successors(Some(0), next_header).chain([text.len()]).collect()
}

/// A function or inlinee whose lines may still follow.
#[derive(Default)]
struct Open {
    /// The index of an inlinee's entry.
    at: usize,
    checksum: u64,
    /// Once a line has set them. Then even 0 replaces those of an earlier part of the function.
    attributes: Option<u32>,
}

impl Open {
    fn metadata(self) -> impl Iterator<Item = Entry> {
        let attributes =
            self.attributes.map(|bits| Entry::new(Role::Attributes, Position::default(), NameId::NONE, bits.into()));
        Entry::metadata(self.checksum, 0).chain(attributes)
    }
}

struct Piece<'a> {
    reading: Reading<'a>,
    kind: Kind,
    batch: Batch,
    function: Option<(Context, Totals)>,
    /// The top-level function, and its inlinees down to the current one.
    open: Vec<Open>,
    /// The indentation of the last metadata line, at which only metadata may follow.
    metadata_depth: usize,
}

impl<'a> Piece<'a> {
    fn read(text: &[u8], reading: Reading<'a>) -> Result<Self> {
        let batch = Batch::new(Rule::Parts, text.len() / 32);
        let kind = reading.assumed_kind();
        let mut piece = Self { reading, kind, batch, function: None, open: Vec::new(), metadata_depth: 0 };
        if let Some(zero) = memchr::memchr(0, text) {
            let cause = "Malformed sample profile data: a NUL in text; part of the file may be lost";
            return Err(Error::malformed(cause).at_line(text[..=zero].lines().count()));
        }
        for (number, line) in content_lines(text) {
            piece.take(line).map_err(|error| error.at_line(number))?;
        }
        piece.close_function()?;
        Ok(piece)
    }

    #[inline]
    fn take(&mut self, line: &[u8]) -> Result<()> {
        let depth = line.iter().take_while(|&&byte| byte == b' ').count();
        if depth == 0 {
            return self.open_function(line);
        }
        let expected_samples = || fault("Expected 'NUM[.NUM]: NUM[ mangled_name:NUM]*', found", line);
        let parsed = line::parse(&line[depth..]).ok_or_else(|| {
            if line[depth] == b'!' { fault("Cannot parse metadata:", line) } else { expected_samples() }
        })?;
        if depth == self.metadata_depth && line[depth] != b'!' {
            return Err(fault("Found non-metadata after metadata:", line));
        }
        self.close_inlinees(depth);
        match parsed {
            Line::Samples(position, count, targets) => {
                if position.offset > MAX_LINE_OFFSET {
                    return Err(fault("Illegal line offset in sample profile data, above 65535:", line));
                }
                self.batch.entries.push(Entry::line(self.masked(position), count));
                self.push_pairs(Role::Line, position, targets)?.ok_or_else(expected_samples)?;
            }
            Line::Vtables(position, types) => {
                let distinct = self.push_pairs(Role::Vtable, position, types)?.filter(|&distinct| distinct);
                distinct.ok_or_else(|| fault("Expected 'vtables [mangled_vtable:NUM]+', found", line))?;
            }
            Line::Inlinee(position, name, total) => {
                check_depth(self.open.len())?;
                self.open.push(Open { at: self.batch.entries.len(), ..Open::default() });
                let name = self.reading.names.intern_text(name)?;
                self.batch.entries.push(Entry::new(Role::Inlinee, self.masked(position), name, total));
                self.metadata_depth = 0;
            }
            Line::Checksum(checksum) => self.set_metadata(depth, checksum, 0),
            Line::Attributes(attributes) => self.set_metadata(depth, 0, attributes),
            Line::Flat => self.set_metadata(depth, 0, 0),
        }
        Ok(())
    }

    fn masked(&self, position: Position) -> Position {
        Position::new(position.offset, position.discriminator & self.reading.mask(self.kind))
    }

    /// Adds the `name:count` pairs of a line, where the last of a name wins. If they are all
    /// well formed, it says whether their names differ.
    #[inline]
    fn push_pairs(&mut self, role: Role, position: Position, mut text: &[u8]) -> Result<Option<bool>> {
        let (start, position) = (self.batch.entries.len(), self.masked(position));
        let entries = &mut self.batch.entries;
        while !text.is_empty() {
            let Some((name, count)) = next_pair(&mut text) else { return Ok(None) };
            entries.push(Entry::new(role, position, self.reading.names.intern_text(name)?, count));
        }
        entries[start..].sort_by_key(|entry| entry.name);
        let distinct = entries[start..].is_sorted_by(|a, b| a.name < b.name);
        if !distinct {
            let pairs = entries.split_off(start);
            entries.extend(pairs.chunk_by(|a, b| a.name == b.name).filter_map(<[Entry]>::last));
        }
        Ok(Some(distinct))
    }

    /// As in LLVM, every metadata line sets the attributes, so theirs comes last.
    fn set_metadata(&mut self, depth: usize, checksum: u64, attributes: u32) {
        self.metadata_depth = depth;
        self.kind.probe_based |= checksum != 0 && depth == 1;
        self.kind.pre_inlined |= u64::from(attributes) & SHOULD_BE_INLINED != 0;
        if let Some(open) = self.open.last_mut() {
            (open.checksum, open.attributes) = (if checksum == 0 { open.checksum } else { checksum }, Some(attributes));
        }
    }

    fn open_function(&mut self, line: &[u8]) -> Result<()> {
        self.close_function()?;
        let expected = || match line[0] {
            b'\t' => fault("Expected spaces as indentation and no tab, found", line),
            _ => fault("Expected 'mangled_name:NUM:NUM', found", line),
        };
        let (name, totals) = parse_header(line).ok_or_else(expected)?;
        let names = self.reading.names;
        let context = match name {
            [b'[', frames @ .., b']'] => parse_context(frames, names)?.ok_or_else(expected)?,
            _ => Context::named(names.intern_text(name)?, names),
        };
        self.kind.context_sensitive |= matches!(name, [b'[', .., b']']);
        (self.function, self.metadata_depth) = (Some((context, totals)), 0);
        self.open.push(Open::default());
        Ok(())
    }

    /// Closes inlinees until `depth` functions are open, which is at least 1.
    #[inline]
    fn close_inlinees(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some(open @ Open { at, .. }) = self.open.pop()
        {
            self.batch.entries.extend(open.metadata());
            self.batch.tidier.close_inlinee(&mut self.batch.entries, at);
        }
    }

    fn close_function(&mut self) -> Result<()> {
        self.close_inlinees(1);
        let Some(((context, totals), open)) = self.function.take().zip(self.open.pop()) else { return Ok(()) };
        self.batch.entries.extend(open.metadata());
        self.batch.close_function(context, totals, self.reading.names)
    }
}

#[cold]
fn fault(cause: &str, line: &[u8]) -> Error {
    let more = if line.len() > QUOTED_BYTES { "..." } else { "" };
    Error::malformed(format_args!("{cause} {}{more}", line[..line.len().min(QUOTED_BYTES)].as_bstr()))
}
