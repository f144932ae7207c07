//! Names as integers: the lists that inputs bring, and the sorted names of a merged profile.

use std::borrow::Cow;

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
pub(crate) enum NameRef<'a> {
    Md5(u64),
    Text(&'a [u8]),
}

impl<'a> NameRef<'a> {
    /// The name, unless only its MD5 is known.
    #[inline]
    pub fn spelling(self) -> Option<&'a [u8]> {
        if let Self::Text(text) = self { Some(text) } else { None }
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
pub(crate) trait Lookup {
    fn md5(&self, id: NameId) -> u64;

    /// Appends the name, or its MD5 in decimal.
    fn push_text(&self, out: &mut Vec<u8>, id: NameId);
}

/// Where a name is in the bytes of its list.
#[derive(Clone, Copy)]
enum Stored {
    Md5(u64),
    Text { start: usize, length: u32 },
}

impl Stored {
    #[inline]
    fn get(self, bytes: &[u8]) -> NameRef<'_> {
        match self {
            Self::Md5(md5) => NameRef::Md5(md5),
            Self::Text { start, length } => NameRef::Text(&bytes[start..][..length as usize]),
        }
    }
}

/// Names in the order in which they were given. They may repeat.
#[derive(Clone, Default)]
pub(super) struct NameList<'a> {
    bytes: Cow<'a, [u8]>,
    names: Vec<Stored>,
}

impl<'a> NameList<'a> {
    /// An empty list with space for names of this many bytes in all.
    pub fn with_bytes(capacity: usize) -> Result<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve(capacity)?;
        Ok(Self { bytes: bytes.into(), names: Vec::new() })
    }

    /// An empty list that copies no name that lies in `source`. Most of a text profile is names.
    pub fn borrowing(source: &'a [u8]) -> Self {
        Self { bytes: source.into(), names: Vec::new() }
    }

    pub fn into_owned(self) -> NameList<'static> {
        NameList { bytes: self.bytes.into_owned().into(), names: self.names }
    }

    #[inline]
    pub fn push(&mut self, name: NameRef<'_>) -> Result<NameId> {
        let stored = match name {
            NameRef::Md5(md5) => Stored::Md5(md5),
            NameRef::Text(text) => {
                Stored::Text { length: text.len().try_into().map_err(|_| too_many())?, start: self.store(text)? }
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
        self.push(NameRef::Text(text))
    }

    #[inline]
    pub fn get(&self, id: NameId) -> NameRef<'_> {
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

    pub fn iter(&self) -> impl Iterator<Item = NameRef<'_>> {
        self.names.iter().map(|stored| stored.get(&self.bytes))
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.names[..])
    }
}

/// The names of a merged profile, in order. It may hold some that no function uses.
pub(crate) struct Names {
    pub(super) list: NameList<'static>,
    /// For the index of each id.
    pub(super) md5s: Vec<u64>,
}

impl Names {
    #[inline]
    pub fn get(&self, id: NameId) -> NameRef<'_> {
        self.list.get(id)
    }

    pub fn ids(&self) -> impl Iterator<Item = NameId> + use<> {
        self.list.ids()
    }

    /// The size of a table that has a place for the index of every id.
    pub fn table_size(&self) -> usize {
        self.md5s.len()
    }

    /// For the index of each id, the id that spells the same name. It is the id itself unless that is a bare MD5 and
    /// some input has spelled the name.
    pub(super) fn spelled_ids(&self) -> Vec<NameId> {
        let mut spelled: Vec<_> = [NameId::NONE].into_iter().chain(self.ids()).collect();
        // Bare MD5s come first, and ascend.
        let bare = &self.md5s[1..][..self.list.iter().take_while(|name| name.spelling().is_none()).count()];
        for id in self.ids().skip(bare.len()) {
            if let Ok(place) = bare.binary_search(&self.md5(id)) {
                spelled[place + 1] = id;
            }
        }
        spelled
    }
}

impl Lookup for Names {
    #[inline]
    fn md5(&self, id: NameId) -> u64 {
        self.md5s[id.index()]
    }

    #[inline]
    fn push_text(&self, out: &mut Vec<u8>, id: NameId) {
        match self.get(id) {
            NameRef::Text(text) => out.extend_from_slice(text),
            NameRef::Md5(md5) => push_decimal(out, md5),
        }
    }
}
