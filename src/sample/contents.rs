//! All that one input holds, checked but not yet added: its functions in file order, under the input's own names.

use std::ops::Range;

use super::entry::{Entry, check_depth, check_length};
use super::flat::FlatEntry;
use super::kind::Kind;
use super::names::{NameId, NameList};
use super::node::{Frame, Totals};
use super::summary::Summary;
use crate::diagnostic::{Result, Warning};

/// The encoding that an input was read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Encoding {
    #[default]
    Text,
    Binary,
    Compact,
    Extensible,
    Gcc,
}

/// What every reader needs.
#[derive(Clone, Copy)]
pub(super) struct ReadOptions {
    /// Whether formats that cannot say so are flow-sensitive.
    pub assume_flow_sensitive: bool,
    /// The discriminator bits that a flow-sensitive input keeps.
    pub flow_sensitive_mask: u32,
}

impl ReadOptions {
    pub fn mask(self, kind: Kind) -> u32 {
        if kind.flow_sensitive { self.flow_sensitive_mask } else { u32::MAX }
    }

    pub fn assumed_kind(self) -> Kind {
        Kind { flow_sensitive: self.assume_flow_sensitive, ..Kind::default() }
    }
}

/// The names and contexts that records refer to.
#[derive(Clone, Default)]
pub(super) struct Dictionary<'a> {
    pub names: NameList<'a>,
    /// Whether the names are a file's name table, which is sorted and much like that of other files.
    pub is_name_table: bool,
    frames: Vec<Frame>,
    contexts: Vec<Range<usize>>,
}

impl<'a> Dictionary<'a> {
    pub fn of_names(names: NameList<'a>) -> Self {
        Self { names, ..Self::default() }
    }

    /// Adds the context of these frames, root first, if there is any.
    pub fn push_context(&mut self, frames: &[Frame]) -> Result<Option<Subject>> {
        if frames.is_empty() {
            return Ok(None);
        }
        self.frames.try_reserve(frames.len())?;
        self.frames.extend_from_slice(frames);
        self.contexts.push(self.frames.len() - frames.len()..self.frames.len());
        Ok(Some(Subject::Context(self.contexts.len() - 1)))
    }

    /// The last frame and the callers of each context.
    pub fn contexts(&self) -> impl Iterator<Item = (&Frame, &[Frame])> {
        self.contexts.iter().filter_map(|range| self.frames[range.clone()].split_last())
    }
}

/// Whose record it is, as a place in the [`Dictionary`].
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Name(NameId),
    Context(usize),
}

/// A top-level function as a file gives it. One function may have several.
#[derive(Clone)]
pub(super) struct Record {
    pub subject: Subject,
    /// `None` if it has only checksums and attributes, which count only beside another record of the function.
    pub totals: Option<Totals>,
    pub entries: Range<usize>,
}

/// The records that one task reads, with all their entries in one array.
///
/// A level may be in any order and may repeat itself, but a line is directly followed by its call targets.
#[derive(Clone, Default)]
pub(super) struct Batch {
    pub entries: Vec<FlatEntry>,
    pub records: Vec<Record>,
    /// How many inlinees are open.
    depth: usize,
}

impl Batch {
    pub fn with_entries(capacity: usize) -> Result<Self> {
        let mut batch = Self::default();
        batch.entries.try_reserve(capacity)?;
        Ok(batch)
    }

    /// Adds an entry to the innermost open inlinee, or else to the function.
    ///
    /// A compressed section can hold more entries than fit in memory, which must be an error and no abort.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        if self.entries.len() == self.entries.capacity() {
            self.entries.try_reserve(1)?;
        }
        self.entries.push(FlatEntry::new(entry, self.depth));
        Ok(())
    }

    pub fn push_metadata(&mut self, checksum: u64, attributes: u32) -> Result<()> {
        Entry::metadata(checksum, attributes.into()).try_for_each(|entry| self.push(entry))
    }

    /// Adds an inlinee, whose body is all that is added until it is closed.
    #[inline]
    pub fn open_inlinee(&mut self, inlinee: Entry) -> Result<()> {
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
    pub fn close_record(&mut self, subject: Subject, totals: Option<Totals>) -> Result<()> {
        let entries = self.records.last().map_or(0, |record| record.entries.end)..self.entries.len();
        check_length(entries.len())?;
        self.records.try_reserve(1)?;
        self.records.push(Record { subject, totals, entries });
        Ok(())
    }
}

/// Records that share a dictionary: all those of a binary file, or those of one stretch of text.
#[derive(Clone, Default)]
pub(super) struct Chunk<'a> {
    pub dictionary: Dictionary<'a>,
    pub batches: Vec<Batch>,
}

#[derive(Clone, Default)]
pub(super) struct Contents<'a> {
    pub encoding: Encoding,
    pub kind: Kind,
    /// The oldest LLVM release that could have written the file, where it shows any.
    pub first_release: u32,
    /// The summary that the file has.
    pub summary: Option<Summary>,
    /// Whether the counts of a text file are so large that repeated lines might add up to more than 64 bits.
    pub may_overflow: bool,
    pub symbols: NameList<'static>,
    pub warnings: Vec<Warning>,
    pub chunks: Vec<Chunk<'a>>,
}

impl Contents<'_> {
    pub fn new(encoding: Encoding, kind: Kind) -> Self {
        Self { encoding, kind, ..Self::default() }
    }

    /// The same without borrowing from the input.
    pub fn into_owned(self) -> Contents<'static> {
        let chunks = self.chunks.into_iter().map(|Chunk { dictionary, batches }| {
            let Dictionary { names, is_name_table, frames, contexts } = dictionary;
            Chunk { dictionary: Dictionary { names: names.into_owned(), is_name_table, frames, contexts }, batches }
        });
        let Self { encoding, kind, first_release, summary, may_overflow, symbols, warnings, .. } = self;
        Contents { encoding, kind, first_release, summary, may_overflow, symbols, warnings, chunks: chunks.collect() }
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.chunks.iter().flat_map(|chunk| &chunk.batches)
    }

    pub fn totals(&self) -> impl Iterator<Item = Totals> {
        self.batches().flat_map(|batch| &batch.records).filter_map(|record| record.totals)
    }

    pub fn has_functions(&self) -> bool {
        self.totals().next().is_some()
    }

    /// About what it holds once it has been added, until every shard has taken it.
    pub fn held_bytes(&self) -> usize {
        /// What any input takes in the queue.
        const BOOKKEEPING: usize = 3 << 10;
        let of_batch = |batch: &Batch| size_of_val(&batch.entries[..]) + 2 * size_of_val(&batch.records[..]);
        BOOKKEEPING + self.batches().map(of_batch).sum::<usize>() + self.symbols.len() * size_of::<NameId>()
    }
}
