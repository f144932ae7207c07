//! Reading function records, and the offset table that finds them. All numbers are LEB128.
//!
//! ```text
//! record     head samples, the index of its name or context, its total, and its body
//! body       a count and the lines; a count and the inlinees; with vtables, a count and their positions
//! line       line offset, discriminator, samples, a count of targets, and for each its name and its calls
//! inlinee    line offset, discriminator, name, total and body
//! offsets    a count, and for each function its index and where its record starts
//! ```

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::metadata;
use super::tables::FileTables;
use crate::codec::Cursor;
use crate::diagnostic::Result;
use crate::sample::entry::{BodyEntry, EntryRole, MAX_LINE_OFFSET};
use crate::sample::header::malformed;
use crate::sample::node::FunctionTotals;
use crate::sample::read::contents::EntryBatch;
use crate::sample::sections::MetadataFields;
use crate::sample::summary::Summary;
use crate::system::release_pages;

/// A batch ends with the first record that reaches this size.
pub(super) const BATCH_BYTES: usize = 32 << 10;
/// Few entries take less than this, so a batch seldom has to grow.
const BYTES_PER_ENTRY: usize = 4;

/// An entry of an offset table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(in crate::sample::read) struct ListedOffset {
    /// The offset of the record, counted as the cursor over the records counts.
    pub offset: u64,
    pub index: u64,
}

impl ListedOffset {
    /// How many of the `sorted` entries are for records that `cursor` has passed. At its end, all must be.
    pub fn count_passed(sorted: &[Self], cursor: &Cursor<'_>) -> usize {
        sorted.partition_point(|listed| cursor.is_empty() || listed.offset < cursor.offset() as u64)
    }
}

/// An offset table that is read when its records are. The default has no entries.
#[derive(Clone, Copy, Default)]
pub(in crate::sample::read) struct OffsetTable<'a> {
    entries: &'a [u8],
    len: usize,
    /// What the table calls the first byte of the records.
    base: u64,
}

impl<'a> OffsetTable<'a> {
    /// Checks that the table is whole, and passes over it.
    pub(super) fn read(cursor: &mut Cursor<'a>, base: u64) -> Result<Self> {
        let len = cursor.uleb()?;
        let start = cursor.rest();
        for entry in 1..=len {
            cursor.irregular_uleb()?;
            cursor.irregular_uleb()?;
            // The table of a file that is larger than memory must not become resident.
            if entry % (1 << 18) == 0 {
                release_pages(&start[..start.len() - cursor.rest().len()]);
            }
        }
        Ok(Self { entries: &start[..start.len() - cursor.rest().len()], len: len as usize, base })
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn bytes(self) -> &'a [u8] {
        self.entries
    }

    /// Calls `visit` with each entry, and with the bytes that follow it. `records` is at the first record.
    #[inline]
    pub fn for_each(
        self,
        records: &Cursor<'_>,
        mut visit: impl FnMut(ListedOffset, &'a [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = Cursor::new(self.entries);
        while !cursor.is_empty() {
            let index = cursor.irregular_uleb()?;
            let offset = cursor.irregular_uleb()?.wrapping_sub(self.base).wrapping_add(records.offset() as u64);
            visit(ListedOffset { offset, index }, cursor.rest())?;
        }
        Ok(())
    }
}

/// How much the records hold, to compare with what the summary promises.
#[derive(Clone, Copy, Default)]
pub(super) struct RecordAmounts {
    functions: u64,
    lines: u64,
    samples: u128,
}

impl RecordAmounts {
    /// Fails if the records hold less than `summary` says. A summary may leave counts out, but claims too many only if
    /// the file is cut.
    pub fn check(self, summary: &Summary, end: &Cursor<'_>) -> Result<()> {
        let fields = [
            ("functions", summary.functions, self.functions.into()),
            ("lines", summary.lines, self.lines.into()),
            ("samples", summary.total, self.samples),
        ];
        match fields.into_iter().find(|&(_, promised, found)| u128::from(promised) > found) {
            Some((what, promised, found)) => {
                Err(malformed(end, format_args!("the summary lists {promised} {what}, and the file holds {found}")))
            }
            None => Ok(()),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.functions += other.functions;
        self.lines += other.lines;
        self.samples += other.samples;
    }
}

/// What a section has a record of for each function.
#[derive(Clone, Copy)]
pub(super) enum RecordKind {
    Counts { has_vtables: bool },
    Metadata(MetadataFields),
}

#[derive(Clone, Copy)]
pub(in crate::sample::read) struct RecordReader<'a> {
    pub(super) tables: &'a FileTables,
    pub(super) kind: RecordKind,
}

/// Some consecutive records.
pub(in crate::sample::read) struct RecordBatch {
    pub batch: EntryBatch,
    pub(super) amounts: RecordAmounts,
    /// The start of each record, to compare with the offset table.
    starts: Vec<ListedOffset>,
}

impl RecordReader<'_> {
    /// Reads about [`BATCH_BYTES`] of records. With `most_entries`, the batch may only count its entries.
    pub fn read_batch(self, cursor: &mut Cursor<'_>, most_entries: Option<usize>) -> Result<RecordBatch> {
        let mut batch = EntryBatch::with_entries(cursor.rest().len().min(BATCH_BYTES * 9 / 8) / BYTES_PER_ENTRY)?;
        batch.most_entries = most_entries;
        let mut parser = RecordParser {
            tables: self.tables,
            has_vtables: matches!(self.kind, RecordKind::Counts { has_vtables: true }),
            read: RecordBatch { batch, amounts: RecordAmounts::default(), starts: Vec::new() },
            inlinees_left: Vec::new(),
        };
        let end = cursor.offset() + BATCH_BYTES;
        while !cursor.is_empty() && cursor.offset() < end {
            match self.kind {
                RecordKind::Counts { .. } => *cursor = parser.record(*cursor)?,
                RecordKind::Metadata(fields) => {
                    metadata::read_entry(cursor, fields, self.tables, &mut parser.read.batch)?
                }
            }
        }
        Ok(parser.read)
    }
}

impl RecordBatch {
    /// Each of the sorted entries must lead to the record that it names. `end` is behind the batch.
    pub fn check_offsets(&self, listed: &[ListedOffset], end: &Cursor<'_>) -> Result<()> {
        let mut starts = self.starts.iter().peekable();
        for entry in listed {
            while starts.next_if(|&start| start < entry).is_some() {}
            if starts.peek() != Some(&entry) {
                let place = Cursor::with_offset(&[], entry.offset.min(end.offset() as u64) as usize);
                return Err(malformed(&place, "the function offset table does not match the records"));
            }
        }
        Ok(())
    }
}

struct RecordParser<'a> {
    tables: &'a FileTables,
    has_vtables: bool,
    read: RecordBatch,
    /// For each caller of the open inlinee, how many inlinees it has left.
    inlinees_left: Vec<u64>,
}

impl RecordParser<'_> {
    #[inline]
    fn record<'c>(&mut self, mut cursor: Cursor<'c>) -> Result<Cursor<'c>> {
        let offset = cursor.offset() as u64;
        let head = cursor.irregular_uleb()?;
        let index = cursor.irregular_uleb()?;
        let subject = self.tables.subject(index, &cursor)?;
        let total = cursor.irregular_uleb()?;
        cursor = self.body(cursor)?;
        self.read.batch.close_record(subject, Some(FunctionTotals { total, head }))?;
        self.read.starts.push(ListedOffset { offset, index });
        self.read.amounts.functions += 1;
        Ok(cursor)
    }

    /// Reads the body of a function with all its inlinees. The cursor goes by value, so that it stays in registers.
    #[inline(never)]
    fn body<'c>(&mut self, mut cursor: Cursor<'c>) -> Result<Cursor<'c>> {
        let fields = self.tables.fields;
        loop {
            let lines = cursor.uleb()?;
            for _ in 0..lines {
                let position = fields.position(&mut cursor)?;
                let count = cursor.irregular_uleb()?;
                if position.offset > MAX_LINE_OFFSET {
                    return Err(cursor.error("Illegal line offset in sample profile data"));
                }
                self.read.amounts.samples += u128::from(count);
                self.read.batch.push(BodyEntry::line(position, count))?;
                for _ in 0..cursor.uleb()? {
                    let name = fields.name(&mut cursor)?;
                    let count = cursor.irregular_uleb()?;
                    self.read.batch.push(BodyEntry::new(EntryRole::Line, position, name, count))?;
                }
            }
            self.read.amounts.lines += lines;
            let mut left = cursor.uleb()?;
            while left == 0 {
                if self.has_vtables {
                    cursor = self.vtables(cursor)?;
                }
                let Some(of_caller) = self.inlinees_left.pop() else { return Ok(cursor) };
                self.read.batch.close_inlinee();
                left = of_caller;
            }
            self.inlinees_left.push(left - 1);
            let position = fields.position(&mut cursor)?;
            let name = fields.name(&mut cursor)?;
            let inlinee = BodyEntry::new(EntryRole::Inlinee, position, name, cursor.irregular_uleb()?);
            let offset = cursor.offset();
            self.read.batch.open_inlinee(inlinee).map_err(|error| error.at_offset(offset))?;
        }
    }

    #[inline(never)]
    fn vtables<'c>(&mut self, mut cursor: Cursor<'c>) -> Result<Cursor<'c>> {
        for _ in 0..cursor.uleb()? {
            let position = self.tables.fields.position(&mut cursor)?;
            for _ in 0..cursor.uleb()? {
                let name = self.tables.fields.name(&mut cursor)?;
                let count = cursor.uleb()?;
                self.read.batch.push(BodyEntry::new(EntryRole::Vtable, position, name, count))?;
            }
        }
        Ok(cursor)
    }
}
