//! The names of some inputs, each stored once and known by an integer.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hashbrown::{DefaultHashBuilder, HashTable};
use rayon::prelude::*;

use crate::codec::grouping::Grouped;
use crate::codec::{name_hash, name_hashes};
use crate::diagnostic::Result;
use crate::sample::names::{NameId, NameLookup, NameSequence, SampleName};
use crate::sample::packed::TableName;
use crate::sample::tasks::first_error;
use crate::system::lock;

const SHARDS: usize = 256;
const NAMES_PER_TASK: usize = 4096;

/// Which id a name gets depends on timing, so no output may depend on it.
pub(super) struct Interner {
    hasher: DefaultHashBuilder,
    shards: Vec<Mutex<InternerShard>>,
    held_bytes: AtomicUsize,
}

#[derive(Default)]
struct InternerShard {
    places: HashTable<TaggedName>,
    names: NameSequence<'static>,
    /// One for each name.
    md5s: Vec<u64>,
    /// For each name up to the last symbol, whether the symbol list has it.
    is_symbol: Vec<bool>,
}

/// An entry of a shard's hash table.
#[derive(Clone, Copy)]
struct TaggedName {
    tag: u32,
    id_in_shard: NameId,
}

/// A name that is to be interned, with what its hash says.
#[derive(Clone, Copy, Default)]
struct WantedName {
    id_in_list: NameId,
    shard: u32,
    tag: u32,
}

/// An input's list of names, with what the merge calls each.
pub(super) struct InternedList<'a> {
    pub list: NameSequence<'a>,
    /// For the index of each id of `list`. `NameId::NONE` stays what it is.
    pub ids: Vec<NameId>,
    pub md5s: Vec<u64>,
}

/// The sorted table that was interned last.
///
/// The hosts of a fleet have nearly the same table. Walking two tables side by side reads memory in sequence and takes
/// no lock, where each look-up by hash waits for three cache misses.
#[derive(Default)]
pub(super) struct RecentTable(Mutex<Option<Arc<InternedList<'static>>>>);

impl RecentTable {
    pub fn held_bytes(&self) -> usize {
        let held = |table: &Arc<InternedList<'_>>| {
            table.list.held_bytes() + size_of_val(&table.ids[..]) + size_of_val(&table.md5s[..])
        };
        lock(&self.0).as_ref().map_or(0, held)
    }
}

/// What the names of a list are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ListRole {
    Names,
    Symbols,
}

impl Default for Interner {
    fn default() -> Self {
        let shards = (0..SHARDS).map(|_| Mutex::default()).collect();
        Self { hasher: DefaultHashBuilder::default(), shards, held_bytes: AtomicUsize::new(0) }
    }
}

impl<'a> InternedList<'a> {
    fn unresolved(list: NameSequence<'a>) -> Self {
        Self { ids: vec![NameId::NONE; list.len() + 1], md5s: vec![0; list.len() + 1], list }
    }

    /// Takes the ids of the names that `known` has too, as far as both lists are sorted.
    fn copy_ids(&mut self, known: &InternedList<'_>) {
        let mut theirs = known.list.iter().zip(1..).peekable();
        for (name, index) in self.list.iter().zip(1..) {
            while let Some(&(their_name, their_index)) = theirs.peek() {
                let order = their_name.cmp(&name);
                if order == Ordering::Greater {
                    break;
                }
                theirs.next();
                if order == Ordering::Equal {
                    self.ids[index] = known.ids[their_index];
                    self.md5s[index] = known.md5s[their_index];
                    break;
                }
            }
        }
    }
}

impl Interner {
    pub fn intern<'a>(&self, list: NameSequence<'a>) -> Result<InternedList<'a>> {
        self.resolve(InternedList::unresolved(list), ListRole::Names)
    }

    /// The same for a list that is likely to be sorted. All lists that share `recent` must have one `role`.
    pub fn intern_table(
        &self,
        list: NameSequence<'static>,
        role: ListRole,
        recent: &RecentTable,
    ) -> Result<Arc<InternedList<'static>>> {
        if list.len() < SHARDS {
            return self.resolve(InternedList::unresolved(list), role).map(Arc::new);
        }
        let mut interned = InternedList::unresolved(list);
        let known = lock(&recent.0).clone();
        if let Some(known) = &known {
            interned.copy_ids(known);
        }
        let interned = Arc::new(self.resolve(interned, role)?);
        *lock(&recent.0) = Some(interned.clone());
        Ok(interned)
    }

    /// Finds the ids that are still missing. A shard is locked once, for all its names.
    fn resolve<'a>(&self, mut interned: InternedList<'a>, role: ListRole) -> Result<InternedList<'a>> {
        let list = &interned.list;
        let missing: Vec<_> = list.ids().filter(|id| interned.ids[id.index()] == NameId::NONE).collect();
        let wanted = missing.par_iter().with_min_len(NAMES_PER_TASK).map(|&id_in_list| {
            let hash = self.hasher.hash_one(list.get(id_in_list));
            WantedName { id_in_list, shard: hash as u32 % SHARDS as u32, tag: (hash >> 32) as u32 }
        });
        let mut wanted: Vec<_> = wanted.collect();
        if wanted.len() > SHARDS {
            wanted = Grouped::new(wanted.iter().copied(), SHARDS, |name| name.shard as usize).into_items();
        }
        let tasks = wanted.par_chunks(NAMES_PER_TASK).map(|wanted| {
            let mut found = Vec::with_capacity(wanted.len());
            for same_shard in wanted.chunk_by(|a, b| a.shard == b.shard) {
                self.resolve_in_shard(same_shard, list, role, &mut found)?;
            }
            Ok(found)
        });
        for (name, (id, md5)) in wanted.iter().zip(first_error(tasks)?.into_iter().flatten()) {
            interned.ids[name.id_in_list.index()] = id;
            interned.md5s[name.id_in_list.index()] = md5;
        }
        Ok(interned)
    }

    /// Appends the id and the MD5 of each name to `found`.
    fn resolve_in_shard(
        &self,
        wanted: &[WantedName],
        list: &NameSequence<'_>,
        role: ListRole,
        found: &mut Vec<(NameId, u64)>,
    ) -> Result<()> {
        let number = wanted[0].shard as usize;
        let start = found.len();
        wanted.iter().for_each(|name| list.prefetch(name.id_in_list));
        let mut shard = lock(&self.shards[number]);
        let bytes_before = shard.held_bytes();
        wanted.iter().for_each(|name| shard.prefetch(name.tag));
        let placed = wanted.iter().try_for_each(|name| {
            found.push((shard.place(list.get(name.id_in_list), name.tag)?, 0));
            Result::<()>::Ok(())
        });
        shard.hash_new_names();
        if role == ListRole::Symbols {
            let count = shard.names.len();
            shard.is_symbol.resize(count, false);
            found[start..].iter().for_each(|(id, _)| shard.is_symbol[id.index() - 1] = true);
        }
        if shard.held_bytes() > bytes_before {
            self.held_bytes.fetch_add(shard.held_bytes() - bytes_before, Relaxed);
        }
        for (id, md5) in &mut found[start..] {
            *md5 = shard.md5s[id.index() - 1];
            *id = NameId::new(id.index() * SHARDS + number)?;
        }
        placed
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes.load(Relaxed)
    }

    /// Calls `visit` with every name so far, in no fixed order.
    pub fn for_each(&self, mut visit: impl FnMut(NameId, TableName<'_>) -> Result<()>) -> Result<()> {
        for (number, shard) in self.shards.iter().enumerate() {
            let shard = lock(shard);
            for (place, (name, &md5)) in shard.names.iter().zip(&shard.md5s).enumerate() {
                let is_symbol = shard.is_symbol.get(place) == Some(&true);
                visit(NameId::new((place + 1) * SHARDS + number)?, TableName { name, md5, is_symbol })?;
            }
        }
        Ok(())
    }
}

/// The table takes its bucket from the low bits and its control byte from the high ones.
fn spread(tag: u32) -> u64 {
    u64::from(tag) << 32 | u64::from(tag)
}

impl InternerShard {
    /// Asks for the name that has this tag, so that the cache misses of several look-ups overlap.
    #[inline]
    fn prefetch(&self, tag: u32) {
        if let Some(place) = self.places.find(spread(tag), |place| place.tag == tag) {
            self.names.prefetch(place.id_in_shard);
        }
    }

    /// The id of a name in this shard, to which it is added if it is new.
    #[inline]
    fn place(&mut self, name: SampleName<'_>, tag: u32) -> Result<NameId> {
        let is_same = |place: &TaggedName| place.tag == tag && self.names.get(place.id_in_shard) == name;
        if let Some(place) = self.places.find(spread(tag), is_same) {
            return Ok(place.id_in_shard);
        }
        let id_in_shard = self.names.push(name)?;
        self.places.insert_unique(spread(tag), TaggedName { tag, id_in_shard }, |place| spread(place.tag));
        Ok(id_in_shard)
    }

    /// Hashes the names that have no MD5 yet, together, since that is several times faster.
    fn hash_new_names(&mut self) {
        let new = (self.md5s.len() + 1..=self.names.len()).map(|index| self.names.get(NameId(index as u32)));
        let mut hashes = name_hashes(&new.clone().filter_map(SampleName::spelling).collect::<Vec<_>>()).into_iter();
        self.md5s.extend(new.map(|name| match name {
            SampleName::Md5(md5) => md5,
            SampleName::Text(text) => hashes.next().unwrap_or_else(|| name_hash(text)),
        }));
    }

    fn held_bytes(&self) -> usize {
        let lists = self.md5s.capacity() * size_of::<u64>() + self.is_symbol.capacity();
        self.names.held_bytes() + self.places.allocation_size() + lists
    }
}

impl NameLookup for Interner {
    fn md5(&self, id: NameId) -> u64 {
        lock(&self.shards[id.index() % SHARDS]).md5s[id.index() / SHARDS - 1]
    }

    fn push_text(&self, out: &mut Vec<u8>, id: NameId) {
        let shard = lock(&self.shards[id.index() % SHARDS]);
        shard.names.get(NameId(id.0 / SHARDS as u32)).push_text(out);
    }
}
