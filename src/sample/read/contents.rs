//! All that one input holds, checked but not yet added: its functions in file order, under the input's own names.

use std::ops::Range;

use crate::diagnostic::{Result, Warning};
use crate::sample::entry::{BodyEntry, check_depth, check_length};
use crate::sample::flat::FlatEntry;
use crate::sample::header::SampleEncoding;
use crate::sample::kind::Kind;
use crate::sample::names::{NameId, NameSequence};
use crate::sample::node::{ContextFrame, FunctionTotals};
use crate::sample::options::MergeOptions;
use crate::sample::summary::Summary;

// What adding an input takes at most. Its entries may be rebuilt once, and all its names may be new to the merge.
const WORKING_BYTES_PER_ENTRY: usize = 2 * size_of::<FlatEntry>();
const WORKING_BYTES_PER_RECORD: usize = 320;
const WORKING_BYTES_PER_FRAME: usize = 3 * size_of::<ContextFrame>();
pub(super) const WORKING_BYTES_PER_NAME: usize = 96;

/// What every reader needs.
#[derive(Clone, Copy)]
pub(in crate::sample) struct SampleReadOptions {
    /// Whether formats that cannot say so are flow-sensitive.
    pub assume_flow_sensitive: bool,
    /// The discriminator bits that a flow-sensitive input keeps.
    pub flow_sensitive_mask: u32,
    /// Whether to refuse a file that is two profiles in a row, of which LLVM reads the first alone.
    pub exact: bool,
}

impl SampleReadOptions {
    pub fn new(options: &MergeOptions, exact: bool) -> Self {
        let flow_sensitive_mask = options.discriminator_pass.mask();
        Self { assume_flow_sensitive: options.assume_flow_sensitive, flow_sensitive_mask, exact }
    }

    pub fn mask(self, kind: Kind) -> u32 {
        if kind.flow_sensitive { self.flow_sensitive_mask } else { u32::MAX }
    }

    pub fn assumed_kind(self) -> Kind {
        Kind { flow_sensitive: self.assume_flow_sensitive, ..Kind::default() }
    }
}

/// The names and contexts that records refer to.
#[derive(Clone, Default)]
pub(in crate::sample) struct ChunkDictionary<'a> {
    pub names: NameSequence<'a>,
    /// Whether the names are a file's name table, which is sorted and much like that of other files.
    pub is_name_table: bool,
    frames: Vec<ContextFrame>,
    contexts: Vec<Range<usize>>,
}

impl<'a> ChunkDictionary<'a> {
    pub fn of_names(names: NameSequence<'a>) -> Self {
        Self { names, ..Self::default() }
    }

    /// Adds the context of these frames, root first, if there is any.
    pub fn push_context(&mut self, frames: &[ContextFrame]) -> Result<Option<RecordSubject>> {
        if frames.is_empty() {
            return Ok(None);
        }
        self.frames.try_reserve(frames.len())?;
        self.frames.extend_from_slice(frames);
        self.contexts.push(self.frames.len() - frames.len()..self.frames.len());
        Ok(Some(RecordSubject::Context(self.contexts.len() - 1)))
    }

    /// The last frame and the callers of each context.
    pub fn contexts(&self) -> impl Iterator<Item = (&ContextFrame, &[ContextFrame])> {
        self.contexts.iter().filter_map(|range| self.frames[range.clone()].split_last())
    }
}

/// Whose record it is, as a place in the [`ChunkDictionary`].
#[derive(Clone, Copy)]
pub(in crate::sample) enum RecordSubject {
    Name(NameId),
    Context(usize),
}

/// A top-level function as a file gives it. One function may have several.
#[derive(Clone)]
pub(in crate::sample) struct ParsedRecord {
    pub subject: RecordSubject,
    /// `None` if it has only checksums and attributes, which count only beside another record of the function.
    pub totals: Option<FunctionTotals>,
    pub entries: Range<usize>,
}

/// The records that one task reads, with all their entries in one array.
///
/// A level may be in any order and may repeat itself, but a line is directly followed by its call targets.
#[derive(Clone, Default)]
pub(in crate::sample) struct EntryBatch {
    pub entries: Vec<FlatEntry>,
    pub records: Vec<ParsedRecord>,
    /// How many inlinees are open.
    depth: usize,
    /// Past about so many entries it keeps no more, and only counts them, so that its reader learns what it needs.
    pub(super) most_entries: Option<usize>,
    pub(super) dropped_entries: usize,
}

impl EntryBatch {
    pub fn with_entries(capacity: usize) -> Result<Self> {
        let mut batch = Self::default();
        batch.entries.try_reserve(capacity)?;
        Ok(batch)
    }

    /// Adds an entry to the innermost open inlinee, or else to the function.
    ///
    /// A compressed section can hold more entries than fit in memory, which must be an error and no abort.
    #[inline]
    pub fn push(&mut self, entry: BodyEntry) -> Result<()> {
        if self.entries.len() == self.entries.capacity() {
            self.make_room()?;
        }
        self.entries.push(FlatEntry::new(entry, self.depth));
        Ok(())
    }

    #[cold]
    fn make_room(&mut self) -> Result<()> {
        if self.most_entries.is_some_and(|most| self.entries.len() >= most) {
            self.dropped_entries += self.entries.len();
            self.entries.clear();
        }
        Ok(self.entries.try_reserve(1)?)
    }

    pub fn push_metadata(&mut self, checksum: u64, attributes: u32) -> Result<()> {
        BodyEntry::metadata(checksum, attributes.into()).try_for_each(|entry| self.push(entry))
    }

    /// Adds an inlinee, whose body is all that is added until it is closed.
    #[inline]
    pub fn open_inlinee(&mut self, inlinee: BodyEntry) -> Result<()> {
        check_depth(self.depth + 1)?;
        self.push(inlinee)?;
        self.depth += 1;
        Ok(())
    }

    #[inline]
    pub fn close_inlinee(&mut self) {
        self.depth -= 1;
    }

    /// Makes a record of the entries since the last one. Their inlinees must be closed.
    #[inline]
    pub fn close_record(&mut self, subject: RecordSubject, totals: Option<FunctionTotals>) -> Result<()> {
        let entries = self.records.last().map_or(0, |record| record.entries.end)..self.entries.len();
        check_length(entries.len())?;
        self.records.try_reserve(1)?;
        self.records.push(ParsedRecord { subject, totals, entries });
        Ok(())
    }
}

/// Records that share a dictionary: all those of a binary file, or those of one stretch of text.
#[derive(Clone, Default)]
pub(in crate::sample) struct ParsedChunk<'a> {
    pub dictionary: ChunkDictionary<'a>,
    pub batches: Vec<EntryBatch>,
}

/// What an input tells apart from its functions and symbols.
#[derive(Clone, Default)]
pub(in crate::sample) struct InputFacts {
    pub encoding: SampleEncoding,
    pub kind: Kind,
    /// The oldest LLVM release that could have written the file, where it shows any.
    pub first_release: u32,
    /// The summary that the file has.
    pub summary: Option<Summary>,
    pub has_functions: bool,
    pub has_symbols: bool,
    /// The sum of its functions' totals.
    pub total: u128,
    /// The sum of all the counts of a text.
    pub text_counts: u128,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Default)]
pub(in crate::sample) struct ParsedSamples<'a> {
    pub facts: InputFacts,
    pub symbols: NameSequence<'static>,
    pub chunks: Vec<ParsedChunk<'a>>,
}

impl InputFacts {
    pub fn new(encoding: SampleEncoding, kind: Kind) -> Self {
        Self { encoding, kind, ..Self::default() }
    }

    pub(super) fn note_records(&mut self, batch: &EntryBatch) {
        for totals in batch.records.iter().filter_map(|record| record.totals) {
            self.has_functions = true;
            self.total += u128::from(totals.total);
        }
    }

    /// Whether it is a text whose counts are so large that its repeated lines might add up to more than 64 bits.
    pub fn may_overflow(&self) -> bool {
        self.text_counts > u64::MAX.into()
    }

    pub(super) fn note_release(&mut self, release: u32) {
        self.first_release = self.first_release.max(release);
    }
}

impl ParsedChunk<'_> {
    /// The most memory that it takes until it has been added.
    pub fn working_bytes(&self) -> usize {
        let of_batch = |batch: &EntryBatch| {
            batch.entries.len() * WORKING_BYTES_PER_ENTRY + batch.records.len() * WORKING_BYTES_PER_RECORD
        };
        let frames = self.dictionary.frames.len() * WORKING_BYTES_PER_FRAME;
        let contexts = self.dictionary.contexts.len() * WORKING_BYTES_PER_RECORD / 2;
        self.batches.iter().map(of_batch).sum::<usize>() + frames + contexts + working_bytes_of(&self.dictionary.names)
    }
}

fn working_bytes_of(names: &NameSequence<'_>) -> usize {
    names.held_bytes() + names.text_bytes() + names.len() * WORKING_BYTES_PER_NAME
}

impl<'a> ParsedSamples<'a> {
    pub(super) fn of_batch(mut facts: InputFacts, dictionary: ChunkDictionary<'a>, batch: EntryBatch) -> Self {
        facts.note_records(&batch);
        Self { facts, symbols: NameSequence::default(), chunks: vec![ParsedChunk { dictionary, batches: vec![batch] }] }
    }

    /// The same without borrowing from the input.
    pub fn into_owned(self) -> ParsedSamples<'static> {
        let chunks = self.chunks.into_iter().map(|ParsedChunk { dictionary, batches }| {
            let ChunkDictionary { names, is_name_table, frames, contexts } = dictionary;
            ParsedChunk {
                dictionary: ChunkDictionary { names: names.into_owned(), is_name_table, frames, contexts },
                batches,
            }
        });
        ParsedSamples { facts: self.facts, symbols: self.symbols, chunks: chunks.collect() }
    }

    /// The most memory that it takes until it has been added.
    pub fn working_bytes(&self) -> usize {
        self.chunks.iter().map(ParsedChunk::working_bytes).sum::<usize>() + working_bytes_of(&self.symbols)
    }

    /// About what its functions hold while they wait for their turn.
    pub fn waiting_bytes(&self) -> usize {
        let batches = self.chunks.iter().flat_map(|chunk| &chunk.batches);
        batches.map(|batch| size_of_val(&batch.entries[..]) + 2 * size_of_val(&batch.records[..])).sum()
    }
}
