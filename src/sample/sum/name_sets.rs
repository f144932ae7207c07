//! The names of a running merge, in sets that go to the store one after another when memory is short.
//!
//! Each set numbers its names by itself, so one name may be in several. The terms of an input keep their set alive, and
//! only at the end are all sets sorted into one table.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use zerocopy::byteorder::native_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::interner::{Interner, RecentTable};
use crate::diagnostic::Result;
use crate::profile::store::{Backing, PieceList};
use crate::sample::names::{NameId, NameLookup};
use crate::sample::packed::{NameHeader, TableName};
use crate::system::{Priority, Reservation, lock};

pub(super) struct NameSets {
    current: Mutex<Arc<NameSet>>,
}

pub(super) struct NameSet {
    pub number: u32,
    /// Nobody ever waits to write, so a thread may take the lock to read again, as rayon can make it do.
    state: RwLock<SetState>,
    /// Whether new inputs get another set, so that this one can go to the store once no thread is using it.
    is_retired: AtomicBool,
    backing: Arc<Backing>,
}

enum SetState {
    Open(Box<OpenNames>),
    /// A [`NameRecord`] for each name.
    Stored(PieceList),
}

pub(super) struct OpenNames {
    pub interner: Interner,
    pub recent_names: RecentTable,
    pub recent_symbols: RecentTable,
    memory: Mutex<Reservation>,
}

/// A name with its set and its id there. In the store, its text follows.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(super) struct NameRecord {
    pub set: U32,
    pub id: U32,
    length: U32,
    header: NameHeader,
}

impl NameRecord {
    #[inline]
    pub fn push(list: &mut PieceList, set: u32, id: NameId, name: TableName<'_>) -> Result<()> {
        let length = U32::new(name.text().len() as u32);
        let record = Self { set: set.into(), id: id.0.into(), length, header: name.header() };
        list.push(|out| {
            out.extend_from_slice(record.as_bytes());
            out.extend_from_slice(name.text());
        })
    }

    /// Takes the bytes of the first record off `rest`.
    #[inline]
    pub fn split_off<'r>(rest: &mut &'r [u8]) -> Option<&'r [u8]> {
        let (record, _) = Self::ref_from_prefix(rest).ok()?;
        rest.split_off(..size_of::<Self>() + record.length.get() as usize)
    }

    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<(Self, TableName<'_>)> {
        let (record, text) = Self::read_from_prefix(bytes).ok()?;
        Some((record, TableName::new(record.header, text)))
    }
}

impl NameSets {
    pub fn new(backing: &Arc<Backing>) -> Self {
        Self { current: Mutex::new(NameSet::new(0, backing)) }
    }

    pub fn current(&self) -> Arc<NameSet> {
        Arc::clone(&lock(&self.current))
    }

    /// Calls `work` with the set that takes new names, which stays in memory meanwhile.
    pub fn with_current<T>(&self, work: impl FnOnce(&Arc<NameSet>, &OpenNames) -> Result<T>) -> Result<T> {
        loop {
            let set = self.current();
            let state = set.state();
            // Another thread may have retired and stored the set just now.
            if let SetState::Open(names) = &*state {
                let result = work(&set, names);
                drop(state);
                return set.store_if_retired().and(result);
            }
        }
    }

    /// Gives later inputs a new set. No term of this one may be in the table, whose warnings need the names.
    pub fn retire(&self, set: &Arc<NameSet>) -> Result<()> {
        let mut current = lock(&self.current);
        if Arc::ptr_eq(&current, set) {
            *current = NameSet::new(set.number + 1, &set.backing);
            set.is_retired.store(true, SeqCst);
        }
        drop(current);
        set.store_if_retired()
    }
}

impl NameSet {
    fn new(number: u32, backing: &Arc<Backing>) -> Arc<Self> {
        let names = OpenNames {
            interner: Interner::default(),
            recent_names: RecentTable::default(),
            recent_symbols: RecentTable::default(),
            memory: Mutex::new(backing.resources.budget.nothing(Priority::Table)),
        };
        let state = RwLock::new(SetState::Open(Box::new(names)));
        Arc::new(Self { number, state, is_retired: AtomicBool::new(false), backing: Arc::clone(backing) })
    }

    fn state(&self) -> RwLockReadGuard<'_, SetState> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// What it holds in memory, apart from the store.
    pub fn held_bytes(&self) -> usize {
        match &*self.state() {
            SetState::Open(names) => names.held_bytes(),
            SetState::Stored(_) => 0,
        }
    }

    /// Every thread calls this when it is done with the set, so the last one finds the lock free.
    fn store_if_retired(&self) -> Result<()> {
        if self.is_retired.load(SeqCst)
            && let Ok(mut state) = self.state.try_write()
            && let SetState::Open(names) = &*state
        {
            let mut records = self.records_of(names)?;
            records.seal()?;
            records.tail = Vec::new();
            *state = SetState::Stored(records);
        }
        Ok(())
    }

    /// A [`NameRecord`] for each name so far.
    pub fn records(&self) -> Result<PieceList> {
        let records = match &*self.state() {
            SetState::Open(names) => self.records_of(names)?,
            SetState::Stored(records) => records.clone(),
        };
        self.store_if_retired().map(|()| records)
    }

    fn records_of(&self, names: &OpenNames) -> Result<PieceList> {
        let mut records = PieceList::new(&self.backing);
        names.interner.for_each(|id, name| NameRecord::push(&mut records, self.number, id, name))?;
        Ok(records)
    }
}

impl OpenNames {
    pub fn held_bytes(&self) -> usize {
        self.interner.held_bytes() + self.recent_names.held_bytes() + self.recent_symbols.held_bytes()
    }

    /// Takes the new names into the budget, and returns whether they fit. Until then, their input has paid for them.
    pub fn try_account(&self) -> bool {
        let bytes = self.held_bytes();
        lock(&self.memory).try_cover(bytes)
    }
}

/// Only the table looks up names here, and it has gone to the store before any set does.
impl NameLookup for NameSet {
    fn md5(&self, id: NameId) -> u64 {
        match &*self.state() {
            SetState::Open(names) => names.interner.md5(id),
            SetState::Stored(_) => 0,
        }
    }

    fn push_text(&self, out: &mut Vec<u8>, id: NameId) {
        if let SetState::Open(names) = &*self.state() {
            names.interner.push_text(out, id);
        }
    }
}
