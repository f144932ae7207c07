//! Names as integers: the lists that inputs bring, and the sorted names of a merged profile.

use std::borrow::Cow;

use crate::codec::name_hash;
use crate::codec::vector::prefetch;
use crate::diagnostic::{Error, Result};
use crate::text::push_decimal;

/// What `-funique-internal-linkage-names` adds to a name.
pub(crate) const UNIQUE_SUFFIX: &[u8] = b".__uniq.";

/// A name's place in a list, from 1. In a merged profile, ids compare as their names do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NameId(pub(super) u32);

impl NameId {
    pub(super) const NONE: Self = Self(0);

    pub(super) fn new(index: usize) -> Result<Self> {
        u32::try_from(index).map(Self).map_err(|_| too_many())
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[cold]
fn too_many() -> Error {
    Error::limit("the inputs are past the limit of 2^32 names, or of 4 GiB in one")
}

/// A name as its file gives it. The order is that of all output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SampleName<'a> {
    Md5(u64),
    Text(&'a [u8]),
}

impl<'a> SampleName<'a> {
    /// The name, unless only its MD5 is known.
    #[inline]
    pub fn spelling(self) -> Option<&'a [u8]> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn md5(self) -> u64 {
        match self {
            Self::Md5(md5) => md5,
            Self::Text(text) => name_hash(text),
        }
    }

    /// Appends the name, or its MD5 in decimal.
    #[inline]
    pub(super) fn push_text(self, out: &mut Vec<u8>) {
        match self {
            Self::Text(text) => out.extend_from_slice(text),
            Self::Md5(md5) => push_decimal(out, md5),
        }
    }

    /// The name, or its MD5 in decimal.
    pub fn text(self) -> Cow<'a, [u8]> {
        match self {
            Self::Md5(hash) => hash.to_string().into_bytes().into(),
            Self::Text(text) => text.into(),
        }
    }
}

/// What the names of a merge can tell about an id, both while it goes on and when it has ended.
pub(crate) trait NameLookup {
    fn md5(&self, id: NameId) -> u64;

    /// Appends the name, or its MD5 in decimal.
    fn push_text(&self, out: &mut Vec<u8>, id: NameId);
}

/// Where a name is in the bytes of its list.
#[derive(Clone, Copy)]
enum NameSpan {
    Md5(u64),
    Text { start: usize, length: u32 },
}

impl NameSpan {
    #[inline]
    fn get(self, bytes: &[u8]) -> SampleName<'_> {
        match self {
            Self::Md5(md5) => SampleName::Md5(md5),
            Self::Text { start, length } => SampleName::Text(&bytes[start..][..length as usize]),
        }
    }
}

/// Names in the order in which they were given. They may repeat.
#[derive(Clone, Default)]
pub(super) struct NameSequence<'a> {
    bytes: Cow<'a, [u8]>,
    names: Vec<NameSpan>,
}

impl<'a> NameSequence<'a> {
    /// What a name takes beside its bytes.
    pub const BYTES_PER_NAME: usize = size_of::<NameSpan>();

    /// An empty list with space for `count` names of `text_bytes` in all.
    pub fn with_capacity(count: usize, text_bytes: usize) -> Result<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(text_bytes)?;
        let mut names = Vec::new();
        names.try_reserve_exact(count)?;
        Ok(Self { bytes: bytes.into(), names })
    }

    /// An empty list that copies no name that lies in `source`. Most of a text profile is names.
    pub fn borrowing(source: &'a [u8]) -> Self {
        Self { bytes: source.into(), names: Vec::new() }
    }

    pub fn into_owned(self) -> NameSequence<'static> {
        NameSequence { bytes: self.bytes.into_owned().into(), names: self.names }
    }

    #[inline]
    pub fn push(&mut self, name: SampleName<'_>) -> Result<NameId> {
        let stored = match name {
            SampleName::Md5(md5) => NameSpan::Md5(md5),
            SampleName::Text(text) => {
                NameSpan::Text { length: text.len().try_into().map_err(|_| too_many())?, start: self.store(text)? }
            }
        };
        self.names.try_reserve(1)?;
        self.names.push(stored);
        NameId::new(self.names.len())
    }

    /// Returns where `text` starts in the bytes.
    #[inline]
    fn store(&mut self, text: &[u8]) -> Result<usize> {
        let start = text.as_ptr().addr().wrapping_sub(self.bytes.as_ptr().addr());
        if self.bytes.len().checked_sub(text.len()).is_some_and(|last_start| start <= last_start) {
            return Ok(start);
        }
        let bytes = self.bytes.to_mut();
        bytes.try_reserve(text.len())?;
        bytes.extend_from_slice(text);
        Ok(bytes.len() - text.len())
    }

    #[inline]
    pub fn push_text(&mut self, text: &[u8]) -> Result<NameId> {
        self.push(SampleName::Text(text))
    }

    #[inline]
    pub fn get(&self, id: NameId) -> SampleName<'_> {
        self.names[id.index() - 1].get(&self.bytes)
    }

    /// Asks for the start of a name's bytes.
    #[inline]
    pub fn prefetch(&self, id: NameId) {
        prefetch(self.get(id).spelling().unwrap_or_default(), 3);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn ids(&self) -> impl Iterator<Item = NameId> + Clone + use<> {
        (1..=self.names.len() as u32).map(NameId)
    }

    pub fn iter(&self) -> impl Iterator<Item = SampleName<'_>> {
        self.names.iter().map(|stored| stored.get(&self.bytes))
    }

    /// What it takes on the heap.
    pub fn held_bytes(&self) -> usize {
        let bytes = if let Cow::Owned(bytes) = &self.bytes { bytes.capacity() } else { 0 };
        bytes + self.names.capacity() * size_of::<NameSpan>()
    }

    /// The length of all the names together.
    pub fn text_bytes(&self) -> usize {
        self.iter().map(|name| name.spelling().map_or(0, <[u8]>::len)).sum()
    }
}

/// The names of a merged profile, in order and all in memory. It may hold some that no function uses.
pub(crate) struct SampleNames {
    pub(super) list: NameSequence<'static>,
    /// The MD5 of each name, by the index of its id.
    pub(super) md5s: Vec<u64>,
}

impl SampleNames {
    #[inline]
    pub fn get(&self, id: NameId) -> SampleName<'_> {
        self.list.get(id)
    }

    /// Whether any name is known only by its MD5. Those come first.
    pub fn has_bare_md5s(&self) -> bool {
        matches!(self.list.iter().next(), Some(SampleName::Md5(_)))
    }
}

impl NameLookup for SampleNames {
    #[inline]
    fn md5(&self, id: NameId) -> u64 {
        self.md5s[id.index()]
    }

    #[inline]
    fn push_text(&self, out: &mut Vec<u8>, id: NameId) {
        self.get(id).push_text(out);
    }
}
