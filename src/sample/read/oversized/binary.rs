//! Checking a large binary file from its start to its end, and putting its tables and records into the store.

use std::sync::Arc;

use zerocopy::{FromBytes, IntoBytes};

use super::pages::{PassedPages, ReleasingReader, to_temporary_file};
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::profile::store::{Backing, Cells, IndexedList, IndexedListBuilder, ListItems, LoadBuffer, Packer, Store};
use crate::sample::entry::Position;
use crate::sample::flat;
use crate::sample::header::SampleEncoding;
use crate::sample::names::{NameId, NameLookup};
use crate::sample::node::{CallContext, ContextFrame};
use crate::sample::packed::{
    LookupRate, NameReader, NameTable, NameTableBuilder, TableName, cell_among, pack_function,
};
use crate::sample::read::binary::{self, BinarySink, FileTables, ListedOffset, OffsetTable, RecordBatch, RecordReader};
use crate::sample::read::contents::{EntryBatch, RecordSubject, SampleReadOptions};
use crate::sample::read::stored::{CELL_GROWTH, StoredSamples, reserve_for_function};
use crate::sample::sections::NameForm;
use crate::system::{FileBytes, Reservation};

/// What a thread's own buffers can hold of parsed entries.
const USUAL_ENTRIES: usize = 32 << 10;
/// The entries of an offset table go to the store when they have so many bytes.
const PACKED_OFFSET_BYTES: usize = 64 << 10;

pub(super) fn store_binary(
    bytes: &[u8],
    encoding: SampleEncoding,
    options: SampleReadOptions,
    backing: &Arc<Backing>,
) -> Result<Option<StoredSamples>> {
    let mut sink = StoringSink {
        backing,
        names: NameTableBuilder::new(backing).finish()?,
        symbols: None,
        contexts: IndexedListBuilder::new(backing).finish()?,
        functions: None,
        needs_memory: false,
    };
    let facts = match binary::read_into(bytes, encoding, options, &mut sink) {
        Err(_) if sink.needs_memory => return Ok(None),
        facts => facts?,
    };
    let (store, _) = sink.functions.unwrap_or_else(|| (Store::with_cells(Arc::clone(backing), 1), 1));
    StoredSamples::of_packed(facts, store.into_cells()?, sink.names, sink.symbols, false).map(Some)
}

/// Puts the tables and the records of a binary file into the store.
struct StoringSink<'a> {
    backing: &'a Arc<Backing>,
    names: Arc<NameTable>,
    symbols: Option<Arc<NameTable>>,
    /// For each context, the name, the line offset and the discriminator of each frame.
    contexts: IndexedList,
    /// The records by key, and the number of their cells.
    functions: Option<(Store, usize)>,
    /// Whether the file has turned out to be of a kind that must be read into memory.
    needs_memory: bool,
}

impl BinarySink for StoringSink<'_> {
    type Inflated = FileBytes;

    fn inflate(&self, packed: &[u8], plain_size: u64) -> Result<FileBytes> {
        let inflater = binary::inflater(ReleasingReader::new(packed), plain_size);
        to_temporary_file(inflater, &self.backing.resources.budget)
    }

    fn take_names(&mut self, cursor: &mut Cursor<'_>, count: u64, form: NameForm) -> Result<()> {
        self.names = self.store_names(cursor, Some(count), form)?;
        Ok(())
    }

    fn take_symbols(&mut self, cursor: &mut Cursor<'_>, form: NameForm) -> Result<()> {
        self.symbols = Some(self.store_names(cursor, None, form)?);
        Ok(())
    }

    fn take_contexts(&mut self, cursor: &mut Cursor<'_>, count: u64, tables: &FileTables) -> Result<()> {
        let mut contexts = IndexedListBuilder::new(self.backing);
        let mut pages = PassedPages::new(cursor.rest());
        let mut frames = Vec::new();
        for _ in 0..count {
            // Each frame takes three bytes or more.
            let claimed = (cursor.clone().uleb()? as usize).min(cursor.rest().len() / 3);
            let _large_context = self.reserve_if_large(claimed)?;
            tables.read_context(cursor, &mut frames)?;
            let words =
                frames.iter().map(|ContextFrame { name, position }| [name.0, position.offset, position.discriminator]);
            contexts.push(&[Vec::from_iter(words).as_bytes()])?;
            pages.release_before(cursor.rest());
        }
        self.contexts = contexts.finish()?;
        Ok(())
    }

    fn parse_contexts_in_names(&mut self) -> Result<Vec<RecordSubject>> {
        self.needs_memory = true;
        Err(Error::out_of_memory("the contexts of LLVM 13 and older are read only in memory"))
    }

    fn has_contexts_in_names(&self) -> Result<bool> {
        let mut has_contexts = false;
        self.names.for_each(|_, name| {
            has_contexts |= binary::context_in_name(name.name).is_some();
            Ok(())
        })?;
        Ok(has_contexts)
    }

    fn take_records(
        &mut self,
        cursor: &mut Cursor<'_>,
        reader: RecordReader<'_>,
        offsets: OffsetTable<'_>,
        mut note: impl FnMut(&RecordBatch),
    ) -> Result<()> {
        let (store, cells) = self.functions.take().unwrap_or_else(|| {
            let cells = self.backing.cells_for(cursor.rest().len().saturating_mul(3 * CELL_GROWTH));
            (Store::with_cells(Arc::clone(self.backing), cells), cells)
        });
        let mut listed = SortedOffsets::new(offsets, cursor, self.backing)?;
        let mut pages = PassedPages::new(cursor.rest());
        let mut packer = Packer::default();
        NameReader::with(&self.names, LookupRate::Frequent, |names| {
            loop {
                self.backing.resources.progress.check_cancelled()?;
                let start = *cursor;
                let mut read = reader.read_batch(cursor, Some(USUAL_ENTRIES))?;
                let _large_function = self.reserve_if_large(read.batch.dropped_entries + read.batch.entries.len())?;
                if read.batch.dropped_entries != 0 {
                    read = reader.read_batch(&mut start.clone(), None)?;
                }
                read.check_offsets(&listed.take_before(cursor)?, cursor)?;
                note(&read);
                self.pack_batch(&read.batch, names, cells, &mut packer)?;
                store.put(&mut packer)?;
                pages.release_before(cursor.rest());
                if cursor.is_empty() {
                    return Ok(());
                }
            }
        })?;
        self.functions = Some((store, cells));
        Ok(())
    }
}

impl StoringSink<'_> {
    /// Stores so many names, or else all that are left, which are the symbols.
    fn store_names(&self, cursor: &mut Cursor<'_>, count: Option<u64>, form: NameForm) -> Result<Arc<NameTable>> {
        let mut table = NameTableBuilder::new(self.backing);
        let mut pages = PassedPages::new(cursor.rest());
        let mut stored = 0;
        while count.map_or(!cursor.is_empty(), |count| stored < count) {
            let name = form.read(cursor)?;
            let _large_name = self.reserve_if_large(name.spelling().map_or(0, <[u8]>::len) / 16)?;
            table.push(TableName { name, md5: name.md5(), is_symbol: count.is_none() })?;
            pages.release_before(cursor.rest());
            stored += 1;
        }
        table.finish()
    }

    /// Reserves the memory for so many entries, unless a thread's own buffers hold them.
    fn reserve_if_large(&self, entries: usize) -> Result<Option<Reservation>> {
        if entries <= USUAL_ENTRIES {
            return Ok(None);
        }
        reserve_for_function(&self.backing.resources.budget, entries).map(Some)
    }

    fn pack_batch(&self, batch: &EntryBatch, names: &impl NameLookup, cells: usize, packer: &mut Packer) -> Result<()> {
        let mut buffer = ListItems::default();
        for record in &batch.records {
            let context = match record.subject {
                RecordSubject::Name(name) => CallContext::named(name, names),
                RecordSubject::Context(index) => {
                    self.contexts.read(index..index + 1, &mut buffer)?;
                    let mut frames = frames_of(buffer.iter().next().unwrap_or_default());
                    let Some(leaf) = frames.pop() else { continue };
                    CallContext::new(&frames, leaf, names)
                }
            };
            let entries = flat::nest(&batch.entries[record.entries.clone()]);
            packer.pack(cell_among(context.key, cells), 1, |out| pack_function(out, &context, record.totals, &entries));
        }
        Ok(())
    }
}

fn frames_of(bytes: &[u8]) -> Vec<ContextFrame> {
    let words = bytes.chunks_exact(size_of::<[u32; 3]>()).flat_map(FromBytes::read_from_bytes);
    let frame =
        |[name, offset, discriminator]: [u32; 3]| ContextFrame::new(NameId(name), Position::new(offset, discriminator));
    words.map(frame).collect()
}

/// The entries of an offset table in the order of their offsets, of which only a few are in memory.
struct SortedOffsets {
    /// Cells by ranges of offsets, the last one first.
    unread: Vec<Cells>,
    read: Vec<ListedOffset>,
}

impl SortedOffsets {
    fn new(table: OffsetTable<'_>, records: &Cursor<'_>, backing: &Arc<Backing>) -> Result<Self> {
        let cells = backing.cells_for(table.len() * size_of::<ListedOffset>());
        let store = Store::with_cells(Arc::clone(backing), cells);
        let bytes_per_cell = (records.rest().len() / cells + 1) as u64;
        let mut packer = Packer::default();
        let mut pages = PassedPages::new(table.bytes());
        table.for_each(records, |listed, rest| {
            let cell = listed.offset.saturating_sub(records.offset() as u64) / bytes_per_cell;
            packer.pack_value(cell.min(cells as u64 - 1) as usize, &listed);
            pages.release_before(rest);
            if packer.len() < PACKED_OFFSET_BYTES { Ok(()) } else { store.put(&mut packer).map(drop) }
        })?;
        store.put(&mut packer)?;
        Ok(Self { unread: store.into_cells()?.split().into_iter().rev().collect(), read: Vec::new() })
    }

    /// Takes the entries for the records that `cursor` has passed, which at their end are all that are left.
    fn take_before(&mut self, cursor: &Cursor<'_>) -> Result<Vec<ListedOffset>> {
        let end = cursor.offset() as u64;
        while self.read.last().is_none_or(|last| last.offset < end)
            && let Some(cell) = self.unread.pop()
        {
            let _workspace = cell.budget().reserve("checking the offset table of this profile", 3 * cell.bytes())?;
            self.read.extend(cell.load([0], &mut LoadBuffer::default())?.values::<ListedOffset>());
            self.read.sort_unstable();
        }
        Ok(self.read.drain(..ListedOffset::count_passed(&self.read, cursor)).collect())
    }
}
