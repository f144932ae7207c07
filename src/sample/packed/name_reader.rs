//! Looking up the names of a table by id: in a copy in memory if there is room, and otherwise one by one in the store.

use std::sync::{Arc, Mutex};

use super::name_table::{NameTable, TableName};
use crate::diagnostic::{Error, Result};
use crate::profile::store::ListItems;
use crate::sample::names::{NameId, NameLookup, SampleName, SampleNames};
use crate::system::{Priority, Reservation, lock};

/// How often a pass looks up a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sample) enum LookupRate {
    /// Names are needed only for a message, so a copy in memory is not worth making.
    Rare,
    Frequent,
}

/// Looks up names by id. A lookup that fails gives the MD5 0 and stores its error, so that loops over entries need no
/// `Result`. The caller must call [`Self::check`] before it uses its results.
pub(crate) struct NameReader {
    table: Arc<NameTable>,
    copy: Option<(SampleNames, Reservation)>,
    failure: Mutex<Option<Error>>,
}

/// The names of a profile, where a bare MD5 is spelled as any other input has spelled it.
pub(in crate::sample) struct SpelledNames {
    pub as_stored: NameReader,
    spellings: Option<NameReader>,
}

impl NameReader {
    pub(in crate::sample) fn new(table: &Arc<NameTable>, usage: LookupRate) -> Result<Self> {
        let budget = &table.backing.resources.budget;
        let mut copy = None;
        if usage == LookupRate::Frequent
            && table.loaded_bytes() / 2 <= budget.largest_buffer()
            && table.loaded_bytes().saturating_add(budget.largest_buffer()) <= budget.free_for_work()
            && let Some(reservation) = budget.try_reserve(Priority::Work, table.loaded_bytes())
        {
            copy = Some((table.load()?, reservation));
        }
        Ok(Self { table: Arc::clone(table), copy, failure: Mutex::new(None) })
    }

    /// Calls `work` with a reader, and fails if one of its look-ups has.
    pub(in crate::sample) fn with<T>(
        table: &Arc<NameTable>,
        usage: LookupRate,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let reader = Self::new(table, usage)?;
        let result = work(&reader);
        reader.check().and(result)
    }

    pub fn check(&self) -> Result<()> {
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    /// Calls `take` with a name and its MD5.
    #[inline]
    pub fn with_name<T>(&self, id: NameId, take: impl FnOnce(SampleName<'_>, u64) -> T) -> T {
        match &self.copy {
            Some((names, _)) => take(names.get(id), names.md5(id)),
            None => {
                let mut buffer = ListItems::default();
                let TableName { name, md5, .. } = self.read(id, &mut buffer);
                take(name, md5)
            }
        }
    }

    #[inline(never)]
    fn read<'b>(&self, id: NameId, buffer: &'b mut ListItems) -> TableName<'b> {
        let missing = TableName { name: SampleName::Md5(0), md5: 0, is_symbol: false };
        match self.table.read(id.index() - 1..id.index(), buffer) {
            Ok(mut names) => names.next().map_or(missing, |(_, name)| name),
            Err(error) => {
                lock(&self.failure).get_or_insert(error);
                missing
            }
        }
    }

    /// Asks the processor for the bytes of some names, of which any may be [`NameId::NONE`].
    #[inline]
    pub fn prefetch(&self, ids: impl Iterator<Item = NameId>) {
        if let Some((names, _)) = &self.copy {
            ids.for_each(|id| names.list.prefetch(id.max(NameId(1))));
        }
    }
}

impl NameLookup for NameReader {
    #[inline]
    fn md5(&self, id: NameId) -> u64 {
        match &self.copy {
            Some((names, _)) => names.md5(id),
            None => self.read(id, &mut ListItems::default()).md5,
        }
    }

    #[inline]
    fn push_text(&self, out: &mut Vec<u8>, id: NameId) {
        self.with_name(id, |name, _| name.push_text(out));
    }
}

impl SpelledNames {
    /// The names as the table has them, unless `spells` is set.
    pub fn new(table: &Arc<NameTable>, spells: bool) -> Result<Self> {
        let spellings = if spells { table.spellings()? } else { None };
        Ok(Self {
            as_stored: NameReader::new(table, LookupRate::Frequent)?,
            spellings: spellings.map(|spellings| NameReader::new(spellings, LookupRate::Frequent)).transpose()?,
        })
    }

    /// Calls `work` with the spelled names, and fails if one of its look-ups has.
    pub fn with<T>(table: &Arc<NameTable>, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let names = Self::new(table, true)?;
        let result = work(&names);
        names.check().and(result)
    }

    pub fn check(&self) -> Result<()> {
        self.as_stored.check()?;
        self.spellings.as_ref().map_or(Ok(()), NameReader::check)
    }

    /// The reader that has the best spelling of this name.
    #[inline]
    pub fn reader_of(&self, id: NameId) -> &NameReader {
        match &self.spellings {
            Some(spellings) if id.index() <= spellings.table.len() => spellings,
            _ => &self.as_stored,
        }
    }
}

impl NameLookup for SpelledNames {
    fn md5(&self, id: NameId) -> u64 {
        self.as_stored.md5(id)
    }

    fn push_text(&self, out: &mut Vec<u8>, id: NameId) {
        self.reader_of(id).push_text(out, id);
    }
}
