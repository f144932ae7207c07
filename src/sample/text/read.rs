//! Reading text, in parallel stretches that each start at a function.

use std::borrow::Cow;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::line::{self, Line, next_pair, parse_context, parse_header};
use crate::diagnostic::{Error, Location, Result};
use crate::profile::since;
use crate::sample::contents::{Batch, Chunk, Contents, Dictionary, Encoding, ReadOptions, Subject};
use crate::sample::entry::{Entry, MAX_LINE_OFFSET, Position, Role, SHOULD_BE_INLINED};
use crate::sample::kind::Kind;
use crate::sample::names::{NameId, NameList};
use crate::sample::node::Totals;
use crate::text;

const STRETCH_BYTES: usize = 256 << 10;
/// Few lines are shorter, so a batch seldom has to grow.
const BYTES_PER_ENTRY: usize = 24;
/// How much of a bad line a message shows.
const QUOTED_BYTES: usize = 200;

fn content_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    text::lines(text).filter(|(_, line)| !line.trim_ascii_start().starts_with(b"#"))
}

pub(in crate::sample) fn read(bytes: &[u8], options: ReadOptions) -> Result<Contents<'_>> {
    match text::decode(bytes)? {
        Cow::Borrowed(text) => read_decoded(text, options),
        Cow::Owned(text) => read_decoded(&text, options).map(Contents::into_owned),
    }
}

fn read_decoded(text: &[u8], options: ReadOptions) -> Result<Contents<'_>> {
    let unrecognized = |cause| Error::malformed(format_args!("Unrecognized sample profile encoding format: {cause}"));
    match content_lines(text).next() {
        None => return Err(unrecognized("the file holds no function")),
        Some((number, line)) if line[0] == b' ' || parse_header(line).is_none() => {
            return Err(
                unrecognized("expected a binary format, or text that starts with 'name:NUM:NUM'").at_line(number)
            );
        }
        Some(_) => {}
    }
    let bounds = stretch_bounds(text);
    let readers: Vec<_> = bounds.par_windows(2).map(|at| Reader::read(&text[at[0]..at[1]], options)).collect();
    let mut contents = Contents::new(Encoding::Text, options.assumed_kind());
    let mut sum = 0;
    for (reader, start) in readers.into_iter().zip(bounds) {
        let reader = reader.map_err(|error| match error.location() {
            Some(Location::Line(line)) => {
                let before = memchr::memchr_iter(b'\n', &text[..start]).count();
                Error::new(error.kind(), error.message()).at_line(before + line as usize)
            }
            _ => error,
        })?;
        sum += reader.sum;
        contents.kind = contents.kind.union(reader.kind);
        contents.first_release = contents.first_release.max(reader.first_release);
        contents.chunks.push(Chunk { dictionary: reader.dictionary, batches: vec![reader.batch] });
    }
    Ok(Contents { may_overflow: sum > u64::MAX.into(), ..contents })
}

fn stretch_bounds(text: &[u8]) -> Vec<usize> {
    let next_header = |&previous: &usize| {
        let from = previous + STRETCH_BYTES;
        let mut line_starts = memchr::memchr_iter(b'\n', text.get(from..)?).map(|end| from + end + 1);
        line_starts.find(|&start| text.get(start).is_some_and(|&byte| byte > b' ' && byte != b'#'))
    };
    std::iter::successors(Some(0), next_header).chain([text.len()]).collect()
}

/// A function or inlinee whose lines may still follow.
#[derive(Default)]
struct Open {
    checksum: u64,
    /// Once a line has set them. Then even 0 replaces those of an earlier record of the function.
    attributes: Option<u32>,
}

impl Open {
    #[inline]
    fn push_metadata(self, batch: &mut Batch) -> Result<()> {
        let Some(attributes) = self.attributes else { return Ok(()) };
        batch.push_metadata(self.checksum, 0)?;
        batch.push(Entry::new(Role::Attributes, Position::default(), NameId::NONE, attributes.into()))
    }
}

/// What the `name:count` pairs of a line were like.
#[derive(PartialEq, Eq)]
enum Pairs {
    Distinct,
    Repeated,
    Malformed,
}

struct Reader<'a> {
    /// The discriminator bits to keep.
    mask: u32,
    kind: Kind,
    first_release: u32,
    /// The sum of all counts.
    sum: u128,
    dictionary: Dictionary<'a>,
    batch: Batch,
    function: Option<(Subject, Totals)>,
    /// The top-level function, and its inlinees down to the current one.
    open: Vec<Open>,
    /// The indentation of the last metadata line, at which only metadata may follow.
    metadata_depth: usize,
    pairs: Vec<(&'a [u8], u64)>,
}

impl<'a> Reader<'a> {
    fn read(text: &'a [u8], options: ReadOptions) -> Result<Self> {
        if let Some(zero) = memchr::memchr(0, text) {
            let cause = "Malformed sample profile data: a NUL in text; part of the file may be lost";
            return Err(Error::malformed(cause).at_line(text[..=zero].lines().count()));
        }
        let kind = options.assumed_kind();
        let mut reader = Self {
            mask: options.mask(kind),
            kind,
            first_release: 0,
            sum: 0,
            dictionary: Dictionary::of_names(NameList::borrowing(text)),
            batch: Batch::with_entries(text.len() / BYTES_PER_ENTRY)?,
            function: None,
            open: Vec::new(),
            metadata_depth: 0,
            pairs: Vec::new(),
        };
        for (number, line) in content_lines(text) {
            reader.take(line).map_err(|error| error.at_line(number))?;
        }
        reader.close_function()?;
        reader.batch.entries.shrink_to_fit();
        Ok(reader)
    }

    #[inline]
    fn take(&mut self, line: &'a [u8]) -> Result<()> {
        let depth = line.iter().take_while(|&&byte| byte == b' ').count();
        if depth == 0 {
            return self.open_function(line);
        }
        let expected_samples = || bad_line("Expected 'NUM[.NUM]: NUM[ mangled_name:NUM]*', found", line);
        let parsed = line::parse(&line[depth..]).ok_or_else(|| {
            if line[depth] == b'!' { bad_line("Cannot parse metadata:", line) } else { expected_samples() }
        })?;
        if depth == self.metadata_depth && line[depth] != b'!' {
            return Err(bad_line("Found non-metadata after metadata:", line));
        }
        self.close_inlinees(depth)?;
        match parsed {
            Line::Samples(position, count, targets) => {
                if position.offset > MAX_LINE_OFFSET {
                    return Err(bad_line("Illegal line offset in sample profile data, above 65535:", line));
                }
                self.batch.push(Entry::line(position.masked(self.mask), count))?;
                if !targets.is_empty() && self.push_pairs(Role::Line, position, targets)? == Pairs::Malformed {
                    return Err(expected_samples());
                }
            }
            Line::Vtables(position, types) => {
                self.needs_release(since::VTABLES_AND_FLAT_MARKS);
                if self.push_pairs(Role::Vtable, position, types)? != Pairs::Distinct {
                    return Err(bad_line("Expected 'vtables [mangled_vtable:NUM]+', found", line));
                }
            }
            Line::Inlinee(position, name, total) => {
                self.open.push(Open::default());
                // LLVM writes the inlinees of a context in brackets, and then takes those for part of the name.
                let name = match (self.function, name) {
                    (Some((Subject::Context(_), _)), [b'[', name @ .., b']']) => name,
                    _ => name,
                };
                let name = self.dictionary.names.push_text(name)?;
                self.batch.open_inlinee(Entry::new(Role::Inlinee, position.masked(self.mask), name, total))?;
                self.metadata_depth = 0;
            }
            Line::Checksum(checksum) => self.set_metadata(depth, checksum, 0),
            Line::Attributes(attributes) => {
                self.needs_release(since::ATTRIBUTES);
                self.set_metadata(depth, 0, attributes);
            }
            Line::Flat => {
                self.needs_release(since::VTABLES_AND_FLAT_MARKS);
                self.set_metadata(depth, 0, 0);
            }
        }
        Ok(())
    }

    fn needs_release(&mut self, release: u32) {
        self.first_release = self.first_release.max(release);
    }

    /// Adds the `name:count` pairs of a line, where the last of a name wins.
    fn push_pairs(&mut self, role: Role, position: Position, mut text: &'a [u8]) -> Result<Pairs> {
        self.pairs.clear();
        while !text.is_empty() {
            let Some(pair) = next_pair(&mut text) else { return Ok(Pairs::Malformed) };
            self.pairs.push(pair);
        }
        self.pairs.sort_by_key(|&(name, _)| (name.len(), name));
        let start = self.batch.entries.len();
        for &(name, count) in self.pairs.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last) {
            let name = self.dictionary.names.push_text(name)?;
            self.batch.push(Entry::new(role, position.masked(self.mask), name, count))?;
        }
        Ok(if self.batch.entries.len() - start == self.pairs.len() { Pairs::Distinct } else { Pairs::Repeated })
    }

    /// As in LLVM, every metadata line sets the attributes, so theirs comes last.
    fn set_metadata(&mut self, depth: usize, checksum: u64, attributes: u32) {
        self.metadata_depth = depth;
        self.kind.probe_based |= checksum != 0 && depth == 1;
        self.kind.pre_inlined |= u64::from(attributes) & SHOULD_BE_INLINED != 0;
        if self.open.len() > 1 {
            self.needs_release(since::CONTEXT_TABLE);
        }
        if let Some(open) = self.open.last_mut() {
            open.checksum = if checksum == 0 { open.checksum } else { checksum };
            open.attributes = Some(attributes);
        }
    }

    fn open_function(&mut self, line: &[u8]) -> Result<()> {
        self.close_function()?;
        let expected = || match line[0] {
            b'\t' => bad_line("Expected spaces as indentation and no tab, found", line),
            _ => bad_line("Expected 'mangled_name:NUM:NUM', found", line),
        };
        let (name, totals) = parse_header(line).ok_or_else(expected)?;
        let subject = match name {
            [b'[', frames @ .., b']'] => {
                self.kind.context_sensitive = true;
                parse_context(frames, &mut self.dictionary)?.ok_or_else(expected)?
            }
            _ => Subject::Name(self.dictionary.names.push_text(name)?),
        };
        self.function = Some((subject, totals));
        self.metadata_depth = 0;
        self.open.push(Open::default());
        Ok(())
    }

    /// Closes inlinees until `depth` functions are open, which is at least 1.
    #[inline]
    fn close_inlinees(&mut self, depth: usize) -> Result<()> {
        while self.open.len() > depth
            && let Some(open) = self.open.pop()
        {
            open.push_metadata(&mut self.batch)?;
            self.batch.close_inlinee();
        }
        Ok(())
    }

    fn close_function(&mut self) -> Result<()> {
        self.close_inlinees(1)?;
        let Some(((subject, totals), open)) = self.function.take().zip(self.open.pop()) else { return Ok(()) };
        open.push_metadata(&mut self.batch)?;
        let entries = &self.batch.entries[self.batch.records.last().map_or(0, |record| record.entries.end)..];
        let counts = entries.iter().filter(|entry| !entry.is_metadata()).map(|entry| entry.count);
        self.sum += counts.chain([totals.total, totals.head]).map(u128::from).sum::<u128>();
        self.batch.close_record(subject, Some(totals))
    }
}

#[cold]
fn bad_line(cause: &str, line: &[u8]) -> Error {
    let more = if line.len() > QUOTED_BYTES { "..." } else { "" };
    Error::malformed(format_args!("{cause} {}{more}", line[..line.len().min(QUOTED_BYTES)].as_bstr()))
}
