//! The name and context tables, which records refer to by index.

use super::sections::{Section, flag};
use super::{look_up, malformed, read_u32};
use crate::codec::{Cursor, leb128};
use crate::error::Result;
use crate::sample::contents::Reading;
use crate::sample::entry::Position;
use crate::sample::names::{NameId, NameRef};
use crate::sample::node::{Context, Frame};
use crate::sample::text::parse_context;

/// How a name table holds its names.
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
}

/// The tables of one input.
pub(super) struct Tables<'a> {
    pub reading: Reading<'a>,
    pub names: Vec<NameId>,
    /// The MD5 of each name, which spares every record a visit to the interner.
    md5s: Vec<u64>,
    /// Where there is one, top-level functions refer to it and not to the names.
    pub contexts: Option<Vec<Context>>,
    /// The discriminator bits to keep.
    pub mask: u32,
}

impl<'a> Tables<'a> {
    pub fn new(reading: Reading<'a>) -> Self {
        Self { reading, names: Vec::new(), md5s: Vec::new(), contexts: None, mask: u32::MAX }
    }

    pub fn read_names(&mut self, cursor: &mut Cursor<'_>, form: NameForm) -> Result<()> {
        let count = cursor.uleb()?;
        let mut names = Vec::with_capacity(cursor.rest().len().min(count as usize).min(1 << 20));
        for _ in 0..count {
            names.push(match form {
                NameForm::Text => NameRef::Text(cursor.c_string()?),
                NameForm::ShortMd5 => NameRef::Md5(cursor.uleb()?),
                NameForm::FixedMd5 => NameRef::Md5(cursor.u64()?),
            });
        }
        (self.names, self.md5s) = self.reading.names.intern_all(&names)?;
        Ok(())
    }

    pub fn read_contexts(&mut self, cursor: &mut Cursor<'_>) -> Result<Vec<Context>> {
        let (mut contexts, mut frames) = (Vec::new(), Vec::new());
        for _ in 0..cursor.uleb()? {
            frames.clear();
            for _ in 0..cursor.uleb()? {
                frames.push(Frame::new(self.name(cursor)?, Position::new(read_u32(cursor)?, read_u32(cursor)?)));
            }
            let context = Context::of_frames(&frames, self.reading.names);
            contexts.push(context.ok_or_else(|| malformed(cursor, "a context has no frames"))?);
        }
        Ok(contexts)
    }

    /// Makes the context table of a profile from LLVM 13, where every name may be one.
    pub fn parse_contexts_in_names(&mut self) -> Result<()> {
        let names = self.reading.names;
        let contexts = self.names.iter().map(|&id| {
            let parsed = match &*names.with_name(id, |name, _| name.text().into_owned()) {
                [b'[', frames @ .., b']'] => parse_context(frames, names)?,
                _ => None,
            };
            Ok(parsed.unwrap_or_else(|| Context::named(id, names)))
        });
        self.contexts = Some(contexts.collect::<Result<_>>()?);
        Ok(())
    }

    #[inline(always)]
    pub fn name(&self, cursor: &mut Cursor<'_>) -> Result<NameId> {
        look_up(&self.names, cursor.irregular_uleb()?, cursor).copied()
    }

    #[inline(always)]
    pub fn position(&self, cursor: &mut Cursor<'_>) -> Result<Position> {
        Ok(Position::new(read_u32(cursor)?, read_u32(cursor)? & self.mask))
    }

    /// The top-level function at an index that `cursor` has just read.
    pub fn context(&self, index: u64, cursor: &Cursor<'_>) -> Result<Context> {
        match &self.contexts {
            Some(contexts) => look_up(contexts, index, cursor).cloned(),
            None => look_up(&self.names, index, cursor).map(|&name| Context::with_md5(name, self.md5s[index as usize])),
        }
    }
}

#[inline]
pub(super) fn write_position(out: &mut Vec<u8>, position: Position) {
    leb128::write(out, position.offset.into());
    leb128::write(out, position.discriminator.into());
}

pub(super) fn write_name(out: &mut Vec<u8>, name: NameRef<'_>, md5: u64, form: NameForm) {
    match form {
        NameForm::Text => {
            out.extend_from_slice(&name.text());
            out.push(0);
        }
        NameForm::ShortMd5 => leb128::write(out, md5),
        NameForm::FixedMd5 => out.extend(md5.to_le_bytes()),
    }
}
