//! The name and context tables, which records refer to by index.

use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::sample::entry::Position;
use crate::sample::header::malformed;
use crate::sample::names::{NameId, SampleName};
use crate::sample::node::ContextFrame;
use crate::sample::read::contents::RecordSubject;

/// What a reader must know of the tables of one input.
#[derive(Default)]
pub(in crate::sample::read) struct FileTables {
    pub(super) subjects: SubjectTable,
    pub(super) fields: FieldReader,
}

/// What the index of a top-level function stands for.
#[derive(Default)]
pub(super) enum SubjectTable {
    #[default]
    Names,
    /// One of so many contexts.
    Contexts(usize),
    /// A name, which in a profile of LLVM 13 or older may spell a context.
    ContextsInNames(Vec<RecordSubject>),
}

/// Reads the names and positions of entries.
#[derive(Clone, Copy)]
pub(super) struct FieldReader {
    pub name_count: usize,
    /// The discriminator bits to keep.
    pub mask: u32,
}

impl Default for FieldReader {
    fn default() -> Self {
        Self { name_count: 0, mask: u32::MAX }
    }
}

impl FieldReader {
    #[inline(always)]
    pub fn name(self, cursor: &mut Cursor<'_>) -> Result<NameId> {
        name_at(cursor.irregular_uleb()?, self.name_count, cursor)
    }

    #[inline(always)]
    pub fn position(self, cursor: &mut Cursor<'_>) -> Result<Position> {
        // Nearly every position has two bytes.
        if let &[offset @ 0..0x80, discriminator @ 0..0x80, ..] = cursor.rest() {
            cursor.take(2)?;
            return Ok(Position::new(offset.into(), u32::from(discriminator) & self.mask));
        }
        Ok(Position::new(read_u32(cursor)?, read_u32(cursor)? & self.mask))
    }
}

impl FileTables {
    /// Reads one entry of the context table into `frames`: their number, and the name and the position of each.
    pub fn read_context(&self, cursor: &mut Cursor<'_>, frames: &mut Vec<ContextFrame>) -> Result<()> {
        frames.clear();
        for _ in 0..cursor.uleb()? {
            frames.push(ContextFrame::new(
                self.fields.name(cursor)?,
                Position::new(read_u32(cursor)?, read_u32(cursor)?),
            ));
        }
        if frames.is_empty() { Err(malformed(cursor, "a context has no frames")) } else { Ok(()) }
    }

    /// The top-level function at an index that `cursor` has just read.
    #[inline]
    pub(super) fn subject(&self, index: u64, cursor: &Cursor<'_>) -> Result<RecordSubject> {
        match &self.subjects {
            SubjectTable::Names => name_at(index, self.fields.name_count, cursor).map(RecordSubject::Name),
            SubjectTable::Contexts(count) => check_index(index, *count, cursor).map(RecordSubject::Context),
            SubjectTable::ContextsInNames(subjects) => Ok(subjects[check_index(index, subjects.len(), cursor)?]),
        }
    }
}

/// The frames of a name that is a context in brackets, which is all that shows a context-sensitive profile of LLVM 12.
pub(in crate::sample::read) fn context_in_name(name: SampleName<'_>) -> Option<&[u8]> {
    name.spelling()?.strip_prefix(b"[")?.strip_suffix(b"]")
}

/// Checks an index that `cursor` has just read against the length of its name or context table.
#[inline(always)]
fn check_index(index: u64, length: usize, cursor: &Cursor<'_>) -> Result<usize> {
    if index < length as u64 { Ok(index as usize) } else { Err(past_the_table(index, length, *cursor)) }
}

#[cold]
fn past_the_table(index: u64, length: usize, cursor: Cursor<'_>) -> Error {
    malformed(&cursor, format_args!("index {index} is past a table of {length} names"))
}

/// The name at such an index.
#[inline(always)]
pub(in crate::sample::read) fn name_at(index: u64, length: usize, cursor: &Cursor<'_>) -> Result<NameId> {
    check_index(index, length, cursor).map(|index| NameId(index as u32 + 1))
}

#[inline(always)]
pub(super) fn read_u32(cursor: &mut Cursor<'_>) -> Result<u32> {
    u32::try_from(cursor.uleb()?).map_err(|_| malformed(cursor, "a position or attribute has over 32 bits"))
}
