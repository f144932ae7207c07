//! Reading function records, and the offset table that finds them.

use rayon::prelude::*;

use super::numbers::malformed;
use super::tables::Tables;
use crate::codec::{Cursor, leb128};
use crate::diagnostic::Result;
use crate::sample::contents::Batch;
use crate::sample::entry::{Entry, MAX_LINE_OFFSET, Role};
use crate::sample::node::Totals;
use crate::sample::summary::Summary;
use crate::sample::tasks::first_error;

/// Bytes of records for one task.
const TASK_BYTES: usize = 64 << 10;
/// Few entries take less than this, so a batch seldom has to grow.
const BYTES_PER_ENTRY: usize = 4;

/// An entry of an offset table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Listed {
    pub offset: u64,
    pub index: u64,
}

#[derive(Default)]
pub(super) struct OffsetTable {
    pub listed: Vec<Listed>,
    /// What the table calls the first byte of the records.
    pub base: u64,
}

impl OffsetTable {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let listed = (0..cursor.uleb()?).map(|_| Ok(Listed { index: cursor.uleb()?, offset: cursor.uleb()? }));
        Ok(Self { listed: listed.collect::<Result<_>>()?, base: 0 })
    }
}

pub(super) fn write_offsets(out: &mut Vec<u8>, listed: &[Listed]) {
    leb128::write(out, listed.len() as u64);
    listed.iter().flat_map(|entry| [entry.index, entry.offset]).for_each(|value| leb128::write(out, value));
}

/// How much the records hold, to compare with what the summary promises.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    functions: u64,
    lines: u64,
    samples: u128,
}

impl Found {
    /// Summaries leave some counts out, but never claim any that a whole file lacks.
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

    fn add(&mut self, other: Self) {
        self.functions += other.functions;
        self.lines += other.lines;
        self.samples += other.samples;
    }
}

pub(super) struct RecordReader<'a> {
    pub tables: &'a Tables,
    pub has_vtables: bool,
}

impl RecordReader<'_> {
    /// Reads all of `records`. The table splits the work, and each of its entries must lead to the record that it names.
    pub fn read(&self, records: &mut Cursor<'_>, offsets: OffsetTable, found: &mut Found) -> Result<Vec<Batch>> {
        let OffsetTable { mut listed, base } = offsets;
        let start = records.offset() as u64;
        listed.iter_mut().for_each(|entry| entry.offset = entry.offset.wrapping_sub(base).wrapping_add(start));
        listed.sort_unstable();
        let mut tasks = Vec::new();
        let mut rest = &listed[..];
        while tasks.is_empty() || !records.is_empty() {
            let from = records.offset() as u64;
            let end = (records.offset() + records.rest().len()) as u64;
            let count = rest.partition_point(|entry| entry.offset < from + TASK_BYTES as u64);
            let (count, to) =
                rest.get(count).filter(|next| next.offset < end).map_or((rest.len(), end), |next| (count, next.offset));
            tasks.push((records.section(to - from)?, &rest[..count]));
            rest = &rest[count..];
        }
        let read = tasks.into_par_iter().map(|(cursor, listed)| {
            let batch = Batch::with_entries(cursor.rest().len().min(4 * TASK_BYTES) / BYTES_PER_ENTRY)?;
            let found = Found::default();
            let inlinees_left = Vec::new();
            let mut task = Task { tables: self.tables, has_vtables: self.has_vtables, batch, found, inlinees_left };
            task.records(cursor, listed).map(|()| (task.batch, task.found))
        });
        let (batches, counts): (Vec<_>, Vec<_>) = first_error(read)?.into_iter().unzip();
        counts.into_iter().for_each(|counted| found.add(counted));
        Ok(batches)
    }
}

struct Task<'a> {
    tables: &'a Tables,
    has_vtables: bool,
    batch: Batch,
    found: Found,
    /// For each caller of the open inlinee, how many inlinees it has left.
    inlinees_left: Vec<u64>,
}

impl Task<'_> {
    fn records(&mut self, mut cursor: Cursor<'_>, listed: &[Listed]) -> Result<()> {
        let mut listed = listed.iter().peekable();
        while !cursor.is_empty() {
            let offset = cursor.offset() as u64;
            let head = cursor.irregular_uleb()?;
            let index = cursor.irregular_uleb()?;
            while listed.next_if_eq(&&Listed { offset, index }).is_some() {}
            if listed.peek().is_some_and(|entry| entry.offset <= offset) {
                break;
            }
            let subject = self.tables.subject(index, &cursor)?;
            let total = cursor.irregular_uleb()?;
            cursor = self.body(cursor)?;
            self.batch.close_record(subject, Some(Totals { total, head }))?;
            self.found.functions += 1;
        }
        match listed.next() {
            Some(_) => Err(malformed(&cursor, "the function offset table does not match the records")),
            None => Ok(()),
        }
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
                self.found.samples += u128::from(count);
                self.batch.push(Entry::line(position, count))?;
                for _ in 0..cursor.uleb()? {
                    let name = fields.name(&mut cursor)?;
                    let count = cursor.irregular_uleb()?;
                    self.batch.push(Entry::new(Role::Line, position, name, count))?;
                }
            }
            self.found.lines += lines;
            let mut left = cursor.uleb()?;
            while left == 0 {
                if self.has_vtables {
                    cursor = self.vtables(cursor)?;
                }
                let Some(of_caller) = self.inlinees_left.pop() else { return Ok(cursor) };
                self.batch.close_inlinee();
                left = of_caller;
            }
            self.inlinees_left.push(left - 1);
            let position = fields.position(&mut cursor)?;
            let name = fields.name(&mut cursor)?;
            let inlinee = Entry::new(Role::Inlinee, position, name, cursor.irregular_uleb()?);
            let offset = cursor.offset();
            self.batch.open_inlinee(inlinee).map_err(|error| error.at_offset(offset))?;
        }
    }

    #[inline(never)]
    fn vtables<'c>(&mut self, mut cursor: Cursor<'c>) -> Result<Cursor<'c>> {
        for _ in 0..cursor.uleb()? {
            let position = self.tables.fields.position(&mut cursor)?;
            for _ in 0..cursor.uleb()? {
                let name = self.tables.fields.name(&mut cursor)?;
                let count = cursor.uleb()?;
                self.batch.push(Entry::new(Role::Vtable, position, name, count))?;
            }
        }
        Ok(cursor)
    }
}
