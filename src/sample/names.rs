//! Names as integers: given out by many threads during a merge, and sorted when it ends.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Mutex;

use hashbrown::{DefaultHashBuilder, HashTable};
use rayon::prelude::*;

use crate::codec::name_hash;
use crate::codec::vector::prefetch;
use crate::error::{Error, Result};
use crate::grouping::Grouped;
use crate::sync::{into_inner, lock};

/// What `-funique-internal-linkage-names` adds to a name.
pub(crate) const UNIQUE_SUFFIX: &[u8] = b".__uniq.";

const SHARDS: usize = 256;
const NAMES_PER_TASK: usize = 4096;

/// In a merged profile, ids compare as their names do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NameId(u32);

impl NameId {
    pub(super) const NONE: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    fn in_shard(shard: usize, index: usize) -> Option<Self> {
        u32::try_from((index + 1) * SHARDS + shard).ok().map(Self)
    }

    fn shard_and_index(self) -> (usize, usize) {
        (self.index() % SHARDS, self.index() / SHARDS - 1)
    }
}

/// A name as its file gives it. The order is that of all output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum NameRef<'a> {
    Md5(u64),
    Text(&'a [u8]),
}

impl<'a> NameRef<'a> {
    /// The bytes that it borrows.
    fn bytes(self) -> &'a [u8] {
        if let Self::Text(text) = self { text } else { &[] }
    }

    /// The name, or its MD5 in decimal.
    pub fn text(self) -> Cow<'a, [u8]> {
        match self {
            Self::Md5(hash) => hash.to_string().into_bytes().into(),
            Self::Text(text) => text.into(),
        }
    }
}

/// What both forms of the name table can tell about an id.
pub(crate) trait Lookup {
    fn md5(&self, id: NameId) -> u64;

    /// Appends the name, or its MD5 in decimal.
    fn push_text(&self, out: &mut Vec<u8>, id: NameId);
}

#[derive(Default)]
struct Shard {
    indices: HashTable<(u32, u32)>,
    slots: Vec<Slot>,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Slot {
    md5: u64,
    start: usize,
    /// `None` if only the MD5 is known.
    length: Option<u32>,
}

impl Slot {
    #[inline]
    fn name(self, bytes: &[u8]) -> NameRef<'_> {
        self.length.map_or(NameRef::Md5(self.md5), |length| NameRef::Text(&bytes[self.start..][..length as usize]))
    }
}

/// The names of all inputs so far, each stored once. Which id a name gets depends on timing.
pub(super) struct Interner {
    hasher: DefaultHashBuilder,
    shards: Vec<Mutex<Shard>>,
}

impl Default for Interner {
    fn default() -> Self {
        Self { hasher: DefaultHashBuilder::default(), shards: (0..SHARDS).map(|_| Mutex::default()).collect() }
    }
}

impl Shard {
    /// The index of a name, which is added if it is new.
    #[inline]
    fn intern(&mut self, name: NameRef<'_>, tag: u32) -> Option<usize> {
        let Self { indices, slots, bytes } = self;
        let is_same = |&(other, index): &(u32, u32)| other == tag && slots[index as usize].name(bytes) == name;
        if let Some(&(_, index)) = indices.find(spread(tag), is_same) {
            return Some(index as usize);
        }
        let slot = match name {
            NameRef::Md5(md5) => Slot { md5, start: 0, length: None },
            NameRef::Text(text) => {
                let length = Some(u32::try_from(text.len()).ok()?);
                bytes.extend_from_slice(text);
                Slot { md5: name_hash(text), start: bytes.len() - text.len(), length }
            }
        };
        indices.insert_unique(spread(tag), (tag, slots.len() as u32), |&(tag, _)| spread(tag));
        slots.push(slot);
        Some(slots.len() - 1)
    }
}

/// The table takes its bucket from the low bits and its control byte from the high ones.
fn spread(tag: u32) -> u64 {
    u64::from(tag) << 32 | u64::from(tag)
}

fn too_many() -> Error {
    Error::limit("the inputs are past the limit of 2^32 names, or of 4 GiB in one")
}

impl Interner {
    /// The shard of a name, and its tag there.
    #[inline]
    fn locate(&self, name: NameRef<'_>) -> (usize, u32) {
        let hash = self.hasher.hash_one(name);
        (hash as usize % SHARDS, (hash >> 32) as u32)
    }

    pub fn intern(&self, name: NameRef<'_>) -> Result<NameId> {
        let (shard, tag) = self.locate(name);
        lock(&self.shards[shard])
            .intern(name, tag)
            .and_then(|index| NameId::in_shard(shard, index))
            .ok_or_else(too_many)
    }

    pub fn intern_text(&self, text: &[u8]) -> Result<NameId> {
        self.intern(NameRef::Text(text))
    }

    /// The id and the MD5 of each name. A shard is locked once, and stays in the cache for all its names.
    pub fn intern_all(&self, names: &[NameRef<'_>]) -> Result<(Vec<NameId>, Vec<u64>)> {
        let located: Vec<_> = names.par_iter().with_min_len(NAMES_PER_TASK).map(|&name| self.locate(name)).collect();
        let by_shard = Grouped::new(0..names.len(), SHARDS, |&place| located[place].0);
        let intern_group = |number| {
            let (places, mut shard) = (by_shard.group(number), lock(&self.shards[number]));
            places.iter().for_each(|&place| prefetch(names[place].bytes(), 2));
            let mut intern = |place: usize| {
                let index = shard.intern(names[place], located[place].1)?;
                Some((place, NameId::in_shard(number, index)?, shard.slots[index].md5))
            };
            places.iter().map(|&place| intern(place)).collect::<Option<Vec<_>>>()
        };
        let shards_per_task = SHARDS / (names.len() / NAMES_PER_TASK).max(1);
        let groups: Option<Vec<_>> =
            (0..SHARDS).into_par_iter().with_min_len(shards_per_task).map(intern_group).collect();
        let (mut ids, mut md5s) = (vec![NameId::NONE; names.len()], vec![0; names.len()]);
        for (place, id, md5) in groups.ok_or_else(too_many)?.into_iter().flatten() {
            (ids[place], md5s[place]) = (id, md5);
        }
        Ok((ids, md5s))
    }

    /// Calls `visit` with a name. It must not use the interner.
    pub fn with_name<T>(&self, id: NameId, visit: impl FnOnce(NameRef<'_>, u64) -> T) -> T {
        let (shard, index) = id.shard_and_index();
        let shard = lock(&self.shards[shard]);
        let slot = shard.slots[index];
        visit(slot.name(&shard.bytes), slot.md5)
    }

    /// The sorted names, and for the index of each id given out so far, its id among them.
    pub fn sort(self) -> (Names, Vec<NameId>) {
        let shards: Vec<Shard> = self.shards.into_iter().map(into_inner).collect();
        let ids = shards.iter().enumerate().flat_map(|(shard, Shard { slots, bytes, .. })| {
            let ids = (0..).map_while(move |index| NameId::in_shard(shard, index));
            slots.iter().map(|slot| slot.name(bytes)).zip(ids)
        });
        let mut sorted: Vec<_> = ids.collect();
        sorted.par_sort_unstable();
        let longest = shards.iter().map(|shard| shard.slots.len()).max().unwrap_or(0);
        let mut ranks = vec![NameId::NONE; (longest + 1) * SHARDS];
        (1..).zip(&sorted).for_each(|(rank, (_, id))| ranks[id.index()] = NameId(rank));
        let slots = sorted.par_iter().with_min_len(NAMES_PER_TASK).map(|(_, id)| {
            let (shard, index) = id.shard_and_index();
            (shards[shard].slots[index], shard as u8)
        });
        (Names { slots: slots.collect(), bytes: shards.into_iter().map(|shard| shard.bytes).collect() }, ranks)
    }
}

impl Lookup for Interner {
    fn md5(&self, id: NameId) -> u64 {
        self.with_name(id, |_, md5| md5)
    }

    fn push_text(&self, out: &mut Vec<u8>, id: NameId) {
        self.with_name(id, |name, _| out.extend_from_slice(&name.text()));
    }
}

/// The names of a merged profile, in order. It may hold some that no function uses.
pub(crate) struct Names {
    /// Each with the shard that has its bytes.
    slots: Vec<(Slot, u8)>,
    bytes: Vec<Vec<u8>>,
}

impl Names {
    #[inline]
    pub fn get(&self, id: NameId) -> NameRef<'_> {
        let (slot, shard) = self.slots[id.index() - 1];
        slot.name(&self.bytes[usize::from(shard)])
    }

    pub fn ids(&self) -> impl Iterator<Item = NameId> + use<> {
        (1..=self.slots.len() as u32).map(NameId)
    }

    /// The size of a table that has a place for the index of every id.
    pub fn table_size(&self) -> usize {
        self.slots.len() + 1
    }
}

impl Lookup for Names {
    #[inline]
    fn md5(&self, id: NameId) -> u64 {
        self.slots[id.index() - 1].0.md5
    }

    #[inline]
    fn push_text(&self, out: &mut Vec<u8>, id: NameId) {
        out.extend_from_slice(&self.get(id).text());
    }
}
