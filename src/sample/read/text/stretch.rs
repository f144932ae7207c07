//! Parsing a stretch of text that starts at a function.

use bstr::ByteSlice;

use super::line::{self, BodyLine, next_pair, parse_context, parse_header};
use crate::diagnostic::{Error, Result};
use crate::profile::since;
use crate::sample::entry::{BodyEntry, EntryRole, MAX_LINE_OFFSET, Position, SHOULD_BE_INLINED};
use crate::sample::header::SampleEncoding;
use crate::sample::names::{NameId, NameSequence};
use crate::sample::node::{CallContext, ContextKey, FunctionTotals};
use crate::sample::read::contents::{
    ChunkDictionary, EntryBatch, InputFacts, ParsedChunk, RecordSubject, SampleReadOptions,
};
use crate::text::leading_decimal;

/// Few lines are shorter, so a batch seldom has to grow.
const BYTES_PER_ENTRY: usize = 24;
/// How much of a bad line a message shows.
const QUOTED_BYTES: usize = 200;

pub(in crate::sample::read) struct TextStretch<'a> {
    pub facts: InputFacts,
    pub chunk: ParsedChunk<'a>,
    text: &'a [u8],
    /// Where each function starts in the text.
    starts: Vec<usize>,
}

/// Whether a line is neither blank nor a comment.
pub(super) fn is_content(line: &[u8]) -> bool {
    line.trim_ascii_start().first().is_some_and(|&first| first != b'#')
}

impl<'a> TextStretch<'a> {
    /// An error has the number of its line within the stretch. It is that of the first bad line.
    pub fn read(text: &'a [u8], options: SampleReadOptions) -> Result<Self> {
        let zero = memchr::memchr(0, text);
        let before_zero = zero.map_or(text, |zero| &text[..text[..zero].rfind_byte(b'\n').map_or(0, |end| end + 1)]);
        let mut parser = TextParser::new(text, options)?;
        let mut starts = Vec::new();
        let mut rest = before_zero;
        let mut number = 0;
        while !rest.is_empty() {
            number += 1;
            let start = before_zero.len() - rest.len();
            let functions = parser.function_count;
            rest = parser.take_line(rest).map_err(|error| error.at_line(number))?;
            if parser.function_count != functions {
                starts.push(start);
            }
        }
        if zero.is_some() {
            let cause = "Malformed sample profile data: a NUL in text; part of the file may be lost";
            return Err(Error::malformed(cause).at_line(number + 1));
        }
        parser.close_function()?;
        let TextParser { mut facts, dictionary, mut batch, .. } = parser;
        batch.entries.shrink_to_fit();
        facts.note_records(&batch);
        Ok(Self { facts, chunk: ParsedChunk { dictionary, batches: vec![batch] }, text, starts })
    }

    /// The key and the text of each function.
    pub fn functions(&self) -> impl Iterator<Item = (ContextKey, &'a [u8])> {
        let names = &self.chunk.dictionary.names;
        let mut contexts = self.chunk.dictionary.contexts();
        let records = self.chunk.batches.iter().flat_map(|batch| &batch.records);
        let keys = records.filter_map(move |record| match record.subject {
            RecordSubject::Name(name) => Some(CallContext::with_md5(name, names.get(name).md5()).key),
            RecordSubject::Context(_) => {
                let (&leaf, callers) = contexts.next()?;
                Some(CallContext::translated(callers, leaf, |name| name, |name| names.get(name).md5()).key)
            }
        });
        let ends = self.starts.iter().skip(1).copied().chain([self.text.len()]);
        keys.zip(self.starts.iter().zip(ends).map(|(&start, end)| &self.text[start..end]))
    }
}

/// A function or inlinee whose lines may still follow.
#[derive(Default)]
struct OpenBody {
    checksum: u64,
    /// The attributes, once a line has set them. Even 0 then replaces those of an earlier record of the function.
    attributes: Option<u32>,
}

impl OpenBody {
    #[inline]
    fn push_metadata(self, batch: &mut EntryBatch) -> Result<()> {
        let Some(attributes) = self.attributes else { return Ok(()) };
        batch.push_metadata(self.checksum, 0)?;
        batch.push(BodyEntry::new(EntryRole::Attributes, Position::default(), NameId::NONE, attributes.into()))
    }
}

/// What the `name:count` pairs of a line were like.
#[derive(PartialEq, Eq)]
enum PairList {
    Distinct,
    Repeated,
    Malformed,
}

struct TextParser<'a> {
    /// The discriminator bits to keep.
    mask: u32,
    facts: InputFacts,
    dictionary: ChunkDictionary<'a>,
    batch: EntryBatch,
    function: Option<(RecordSubject, FunctionTotals)>,
    function_count: usize,
    /// The top-level function, and its inlinees down to the current one.
    open: Vec<OpenBody>,
    /// The indentation of the last metadata line, at which only metadata may follow.
    metadata_depth: usize,
    pairs: Vec<(&'a [u8], u64)>,
}

impl<'a> TextParser<'a> {
    fn new(text: &'a [u8], options: SampleReadOptions) -> Result<Self> {
        let kind = options.assumed_kind();
        Ok(Self {
            mask: options.mask(kind),
            facts: InputFacts::new(SampleEncoding::Text, kind),
            dictionary: ChunkDictionary::of_names(NameSequence::borrowing(text)),
            batch: EntryBatch::with_entries(text.len() / BYTES_PER_ENTRY)?,
            function: None,
            function_count: 0,
            open: Vec::new(),
            metadata_depth: 0,
            pairs: Vec::new(),
        })
    }

    /// Takes the first line of `text`, and returns what follows it.
    #[inline]
    fn take_line(&mut self, text: &'a [u8]) -> Result<&'a [u8]> {
        let usual = line::parse_usual_start(text).filter(|&(depth, ..)| depth != self.metadata_depth);
        if let Some((depth, position, rest)) = usual
            && let Some((count, length)) = leading_decimal(rest)
            && let [b'\n', rest @ ..] = &rest[length..]
        {
            self.close_inlinees(depth)?;
            self.batch.push(BodyEntry::line(position.masked(self.mask), count))?;
            return Ok(rest);
        }
        let end = memchr::memchr(b'\n', text).unwrap_or(text.len());
        let line = text[..end].trim_ascii_end();
        if let Some((depth, position, rest)) = usual
            && let Some(rest) = line.get(text.len() - rest.len()..)
            && let Some(parsed) = line::parse_after_position(position, rest)
        {
            self.take_parsed(parsed, depth, line)?;
        } else if is_content(line) {
            self.take_unusual(line)?;
        }
        Ok(text.get(end + 1..).unwrap_or_default())
    }

    fn take_unusual(&mut self, line: &'a [u8]) -> Result<()> {
        let depth = line.iter().take_while(|&&byte| byte == b' ').count();
        if depth == 0 {
            return self.open_function(line);
        }
        let is_metadata = line[depth] == b'!';
        let Some(parsed) = line::parse(&line[depth..]) else {
            return Err(if is_metadata { bad_line("Cannot parse metadata:", line) } else { expected_samples(line) });
        };
        if depth == self.metadata_depth && !is_metadata {
            return Err(bad_line("Found non-metadata after metadata:", line));
        }
        self.take_parsed(parsed, depth, line)
    }

    #[inline]
    fn take_parsed(&mut self, parsed: BodyLine<'a>, depth: usize, line: &[u8]) -> Result<()> {
        self.close_inlinees(depth)?;
        match parsed {
            BodyLine::Samples(position, count, targets) => {
                if position.offset > MAX_LINE_OFFSET {
                    return Err(bad_line("Illegal line offset in sample profile data, above 65535:", line));
                }
                self.batch.push(BodyEntry::line(position.masked(self.mask), count))?;
                if !targets.is_empty() && self.push_pairs(EntryRole::Line, position, targets)? == PairList::Malformed {
                    return Err(expected_samples(line));
                }
            }
            BodyLine::Vtables(position, types) => {
                self.facts.note_release(since::VTABLES_AND_FLAT_MARKS);
                if self.push_pairs(EntryRole::Vtable, position, types)? != PairList::Distinct {
                    return Err(bad_line("Expected 'vtables [mangled_vtable:NUM]+', found", line));
                }
            }
            BodyLine::Inlinee(position, name, total) => {
                self.open.push(OpenBody::default());
                // LLVM writes the inlinees of a context in brackets, and then takes those for part of the name.
                let name = match (self.function, name) {
                    (Some((RecordSubject::Context(_), _)), [b'[', name @ .., b']']) => name,
                    _ => name,
                };
                let name = self.dictionary.names.push_text(name)?;
                self.batch.open_inlinee(BodyEntry::new(EntryRole::Inlinee, position.masked(self.mask), name, total))?;
                self.metadata_depth = 0;
            }
            BodyLine::Checksum(checksum) => self.set_metadata(depth, checksum, 0),
            BodyLine::Attributes(attributes) => {
                self.facts.note_release(since::ATTRIBUTES);
                self.set_metadata(depth, 0, attributes);
            }
            BodyLine::Flat => {
                self.facts.note_release(since::VTABLES_AND_FLAT_MARKS);
                self.set_metadata(depth, 0, 0);
            }
        }
        Ok(())
    }

    /// Adds the `name:count` pairs of a line, where the last of a name wins.
    fn push_pairs(&mut self, role: EntryRole, position: Position, mut text: &'a [u8]) -> Result<PairList> {
        self.pairs.clear();
        while !text.is_empty() {
            let Some(pair) = next_pair(&mut text) else { return Ok(PairList::Malformed) };
            self.pairs.push(pair);
        }
        self.pairs.sort_by_key(|&(name, _)| (name.len(), name));
        let start = self.batch.entries.len();
        for &(name, count) in self.pairs.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last) {
            let name = self.dictionary.names.push_text(name)?;
            self.batch.push(BodyEntry::new(role, position.masked(self.mask), name, count))?;
        }
        Ok(if self.batch.entries.len() - start == self.pairs.len() { PairList::Distinct } else { PairList::Repeated })
    }

    /// Sets the checksum and attributes of a body. As in LLVM, every metadata line resets the attributes, so their own
    /// line must be last.
    fn set_metadata(&mut self, depth: usize, checksum: u64, attributes: u32) {
        self.metadata_depth = depth;
        self.facts.kind.probe_based |= checksum != 0 && depth == 1;
        self.facts.kind.pre_inlined |= u64::from(attributes) & SHOULD_BE_INLINED != 0;
        if self.open.len() > 1 {
            self.facts.note_release(since::CONTEXT_TABLE);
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
                self.facts.kind.context_sensitive = true;
                parse_context(frames, &mut self.dictionary)?.ok_or_else(expected)?
            }
            _ => RecordSubject::Name(self.dictionary.names.push_text(name)?),
        };
        self.function = Some((subject, totals));
        self.function_count += 1;
        self.metadata_depth = 0;
        self.open.push(OpenBody::default());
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
        self.facts.text_counts += counts.chain([totals.total, totals.head]).map(u128::from).sum::<u128>();
        self.batch.close_record(subject, Some(totals))
    }
}

fn expected_samples(line: &[u8]) -> Error {
    bad_line("Expected 'NUM[.NUM]: NUM[ mangled_name:NUM]*', found", line)
}

#[cold]
fn bad_line(cause: &str, line: &[u8]) -> Error {
    let more = if line.len() > QUOTED_BYTES { "..." } else { "" };
    Error::malformed(format_args!("{cause} {}{more}", line[..line.len().min(QUOTED_BYTES)].as_bstr()))
}
