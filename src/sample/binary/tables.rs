//! The name and context tables, which records refer to by index.

use super::numbers::{check_index, malformed, name_at, read_u32};
use super::sections::{Section, flag};
use crate::codec::{Cursor, leb128};
use crate::diagnostic::Result;
use crate::sample::contents::{Dictionary, Subject};
use crate::sample::entry::Position;
use crate::sample::names::{NameId, NameList, NameRef};
use crate::sample::node::Frame;
use crate::sample::text::parse_context;

/// How a table holds its names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NameForm {
    Text,
    ShortMd5,
    FixedMd5,
}

impl NameForm {
    pub fn of(section: &Section) -> Self {
        match (section.has(flag::FIXED_LENGTH), section.has(flag::MD5)) {
            (true, _) => Self::FixedMd5,
            (false, true) => Self::ShortMd5,
            (false, false) => Self::Text,
        }
    }

    #[inline]
    pub fn read<'a>(self, cursor: &mut Cursor<'a>) -> Result<NameRef<'a>> {
        match self {
            Self::Text => cursor.c_string().map(NameRef::Text),
            Self::ShortMd5 => cursor.uleb().map(NameRef::Md5),
            Self::FixedMd5 => cursor.u64().map(NameRef::Md5),
        }
    }

    pub fn write(self, out: &mut Vec<u8>, name: NameRef<'_>, md5: u64) {
        match self {
            Self::Text => {
                out.extend_from_slice(&name.text());
                out.push(0);
            }
            Self::ShortMd5 => leb128::write(out, md5),
            Self::FixedMd5 => out.extend(md5.to_le_bytes()),
        }
    }
}

/// The tables of one input.
#[derive(Default)]
pub(super) struct Tables {
    pub dictionary: Dictionary<'static>,
    /// Where there is one, top-level functions refer to it and not to the names.
    pub contexts: Option<Vec<Subject>>,
    pub fields: FieldReader,
}

/// Reads the names and positions of entries.
#[derive(Clone, Copy)]
pub(super) struct FieldReader {
    name_count: usize,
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

impl Tables {
    pub fn read_names(&mut self, cursor: &mut Cursor<'_>, form: NameForm) -> Result<()> {
        let mut names = NameList::with_bytes(if form == NameForm::Text { cursor.rest().len() } else { 0 })?;
        for _ in 0..cursor.uleb()? {
            names.push(form.read(cursor)?)?;
        }
        self.fields.name_count = names.len();
        self.dictionary.names = names;
        self.dictionary.is_name_table = true;
        Ok(())
    }

    pub fn read_contexts(&mut self, cursor: &mut Cursor<'_>) -> Result<Vec<Subject>> {
        let mut contexts = Vec::new();
        let mut frames = Vec::new();
        for _ in 0..cursor.uleb()? {
            frames.clear();
            for _ in 0..cursor.uleb()? {
                frames.push(Frame::new(self.fields.name(cursor)?, Position::new(read_u32(cursor)?, read_u32(cursor)?)));
            }
            let context = self.dictionary.push_context(&frames)?;
            contexts.push(context.ok_or_else(|| malformed(cursor, "a context has no frames"))?);
        }
        Ok(contexts)
    }

    /// Whether a name is a context in brackets, which is all that shows a context-sensitive profile of LLVM 12.
    pub fn has_contexts_in_names(&self) -> bool {
        self.dictionary.names.iter().any(|name| matches!(name, NameRef::Text([b'[', .., b']'])))
    }

    /// Makes the context table of a profile from LLVM 13 or older, where every name may be one.
    pub fn parse_contexts_in_names(&mut self) -> Result<()> {
        let table = self.dictionary.names.clone();
        let contexts = table.ids().map(|id| {
            let parsed = match table.get(id) {
                NameRef::Text([b'[', frames @ .., b']']) => parse_context(frames, &mut self.dictionary)?,
                _ => None,
            };
            Ok(parsed.unwrap_or(Subject::Name(id)))
        });
        self.contexts = Some(contexts.collect::<Result<_>>()?);
        Ok(())
    }

    /// The top-level function at an index that `cursor` has just read.
    #[inline]
    pub fn subject(&self, index: u64, cursor: &Cursor<'_>) -> Result<Subject> {
        match &self.contexts {
            Some(contexts) => check_index(index, contexts.len(), cursor).map(|index| contexts[index]),
            None => name_at(index, self.fields.name_count, cursor).map(Subject::Name),
        }
    }
}

#[inline]
pub(super) fn write_position(out: &mut Vec<u8>, position: Position) {
    leb128::write(out, position.offset.into());
    leb128::write(out, position.discriminator.into());
}
