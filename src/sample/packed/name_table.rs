//! The names of a profile in the store, each with its MD5, and marked if the symbol list has it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use zerocopy::byteorder::native_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::diagnostic::Result;
use crate::profile::store::{Backing, IndexedList, IndexedListBuilder, ListItems, Packer, Store};
use crate::sample::names::{NameId, NameSequence, SampleName, SampleNames};
use crate::sample::packed::function::cell_among;

/// What comes before the text of a name.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(in crate::sample) struct NameHeader {
    md5: U64,
    is_spelled: u8,
    is_symbol: u8,
}

#[derive(Clone, Copy)]
pub(in crate::sample) struct TableName<'a> {
    pub name: SampleName<'a>,
    pub md5: u64,
    /// Whether the symbol list has it.
    pub is_symbol: bool,
}

pub(in crate::sample) struct NameTableBuilder {
    list: IndexedListBuilder,
    counts: NameCounts,
    backing: Arc<Backing>,
}

#[derive(Clone, Copy, Default)]
pub(in crate::sample) struct NameCounts {
    /// The names that are known only by their MD5. In a sorted table they come first.
    pub bare: usize,
    pub bare_symbols: usize,
    pub spelled_symbols: usize,
}

/// A list of names in the store, where the name with id `n` has index `n - 1`. The table of a profile is sorted, and
/// that of an input may not be.
pub(in crate::sample) struct NameTable {
    list: IndexedList,
    pub counts: NameCounts,
    pub backing: Arc<Backing>,
    spellings: OnceLock<Option<Arc<NameTable>>>,
}

impl<'a> TableName<'a> {
    #[inline]
    pub fn new(header: NameHeader, text: &'a [u8]) -> Self {
        let md5 = header.md5.get();
        let name = if header.is_spelled != 0 { SampleName::Text(text) } else { SampleName::Md5(md5) };
        Self { name, md5, is_symbol: header.is_symbol != 0 }
    }

    #[inline]
    pub fn header(self) -> NameHeader {
        let is_spelled = self.name.spelling().is_some();
        NameHeader { md5: self.md5.into(), is_spelled: is_spelled.into(), is_symbol: self.is_symbol.into() }
    }

    /// The name's text, which is empty if only the MD5 is known.
    #[inline]
    pub fn text(self) -> &'a [u8] {
        self.name.spelling().unwrap_or_default()
    }
}

impl NameTableBuilder {
    pub fn new(backing: &Arc<Backing>) -> Self {
        Self { list: IndexedListBuilder::new(backing), counts: NameCounts::default(), backing: Arc::clone(backing) }
    }

    #[inline]
    pub fn push(&mut self, name: TableName<'_>) -> Result<NameId> {
        let is_bare = name.name.spelling().is_none();
        self.counts.bare += usize::from(is_bare);
        self.counts.bare_symbols += usize::from(is_bare && name.is_symbol);
        self.counts.spelled_symbols += usize::from(!is_bare && name.is_symbol);
        self.list.push(&[name.header().as_bytes(), name.text()])?;
        NameId::new(self.list.len())
    }

    pub fn finish(self) -> Result<Arc<NameTable>> {
        let list = self.list.finish()?;
        Ok(Arc::new(NameTable { list, counts: self.counts, backing: self.backing, spellings: OnceLock::new() }))
    }
}

impl NameTable {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn has_symbols(&self) -> bool {
        self.counts.bare_symbols + self.counts.spelled_symbols != 0
    }

    /// The length of all the names together.
    pub fn text_bytes(&self) -> usize {
        self.list.bytes() - self.len() * size_of::<NameHeader>()
    }

    /// All indices, in ranges that are small enough to be read at once.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        self.list.parts()
    }

    #[inline]
    pub fn read<'b>(
        &self,
        indices: Range<usize>,
        buffer: &'b mut ListItems,
    ) -> Result<impl Iterator<Item = (NameId, TableName<'b>)> + use<'b>> {
        self.list.read(indices.clone(), buffer)?;
        Ok(indices.zip(buffer.iter()).filter_map(|(index, item)| {
            let (header, text) = NameHeader::read_from_prefix(item).ok()?;
            Some((NameId(index as u32 + 1), TableName::new(header, text)))
        }))
    }

    /// Calls `visit` with every name in order, on this thread.
    pub fn for_each(&self, mut visit: impl FnMut(NameId, TableName<'_>) -> Result<()>) -> Result<()> {
        let mut buffer = ListItems::default();
        for part in self.parts() {
            self.backing.resources.progress.check_cancelled()?;
            self.read(part, &mut buffer)?.try_for_each(|(id, name)| visit(id, name))?;
        }
        Ok(())
    }

    /// Calls `visit` with the number and the indices of every part, in parallel. It gets a buffer to read them into.
    pub fn scan<S: Default + Send>(
        &self,
        visit: impl Fn(&mut S, usize, Range<usize>, &mut ListItems) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let resources = &self.backing.resources;
        let part_bytes = self.list.bytes() / self.parts().len().max(1);
        let (workers, _buffers) =
            resources.budget.reserve_workers("reading names", 2 * part_bytes, self.parts().len())?;
        let visit = |(state, buffer): &mut (S, ListItems), (number, part)| visit(state, number, part, buffer);
        let states = resources.pass(self.parts().enumerate(), workers, Default::default, visit)?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }

    /// What [`Self::load`] takes.
    pub fn loaded_bytes(&self) -> usize {
        self.text_bytes() + self.len() * (NameSequence::BYTES_PER_NAME + size_of::<u64>())
    }

    pub fn load(&self) -> Result<SampleNames> {
        let list = NameSequence::with_capacity(self.len(), self.text_bytes())?;
        let mut names = SampleNames { list, md5s: Vec::with_capacity(self.len() + 1) };
        names.md5s.push(0);
        self.for_each(|_, name| {
            names.md5s.push(name.md5);
            names.list.push(name.name).map(drop)
        })?;
        Ok(names)
    }

    /// The bare MD5s of a sorted table under the same ids, each spelled if the table has its name too.
    ///
    /// There is no such table unless some MD5 has a spelling.
    pub fn spellings(&self) -> Result<Option<&Arc<Self>>> {
        if self.spellings.get().is_none() {
            let is_mixed = self.counts.bare != 0 && self.counts.bare != self.len();
            _ = self.spellings.set(if is_mixed { self.find_spellings()? } else { None });
        }
        Ok(self.spellings.get().and_then(Option::as_ref))
    }

    /// Sorts all names by MD5, so that each bare one meets its spelling.
    fn find_spellings(&self) -> Result<Option<Arc<Self>>> {
        let cells = self.backing.cells_for(self.len() * size_of::<[u64; 2]>());
        let store = Store::with_cells(Arc::clone(&self.backing), cells);
        self.scan(|packer: &mut Packer, _, part, buffer| {
            for (id, name) in self.read(part, buffer)? {
                packer.pack_value(cell_among([name.md5, 0], cells), &[name.md5, id.0.into()]);
            }
            store.put(packer).map(drop)
        })?;

        let by_md5 = store.into_cells()?;
        let _workspace = by_md5.budget().reserve("matching names with MD5s", by_md5.workspace())?;
        let mut spellings = NameTableBuilder::new(&self.backing);
        let mut buffer = ListItems::default();
        by_md5.drain(|loaded| {
            let mut pairs: Vec<[u64; 2]> = loaded.values().collect();
            pairs.sort_unstable();
            for same in pairs.chunk_by(|a, b| a[0] == b[0]).filter(|same| same[0][1] <= self.counts.bare as u64) {
                let id = same[same.len() - 1][1] as usize;
                self.read(id - 1..id, &mut buffer)?.try_for_each(|(_, name)| spellings.push(name).map(drop))?;
            }
            Ok(())
        })?;
        Ok(Some(spellings.finish()?).filter(|spellings| spellings.counts.bare != spellings.len()))
    }
}
