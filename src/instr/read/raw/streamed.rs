//! Reading dumps that are too large to be held, in memory that does not grow with their functions.
//!
//! A data record knows its name only by hash, and the names are in a section of their own. So the records and the names
//! each go into a store, by the cell of that hash. At the end of the file, each cell is joined by itself.

use hashbrown::{HashMap, HashSet};

use super::bounds::SectionBounds;
use super::dump::{Dump, Machine};
use super::functions::{DataRecord, at_record, first_claim, missing_name, uniform_counters_of};
use super::layout::OwnedCounters;
use super::orphans::Orphans;
use super::targets::{CallTargets, Vtables};
use super::wild::{MAX_NAMED, WildCounters, WildFunctions};
use super::{counts, targets};
use crate::codec::vector::Word;
use crate::codec::{Cursor, name_hashes, names};
use crate::diagnostic::{Result, Warning};
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::record::Unpacker;
use crate::instr::read::room::ReadingRoom;
use crate::instr::read::stored::{StoredRecords, StoredRecordsBuilder};
use crate::instr::record::{Extras, RecordRef};
use crate::instr::uniformity::Uniformity;
use crate::instr::values::{ValueEntry, ValueKind, Values};
use crate::profile::store::LoadBuffer;
use crate::system::release_pages;

/// The mapped pages of the file are released after this many records.
const RECORDS_PER_RELEASE: usize = 2048;

/// The streamed dumps of one file.
pub(super) struct StreamedDumps<'a> {
    file: &'a [u8],
    room: &'a ReadingRoom<'a>,
    /// The names, stored as records without counters. Their hash field holds the offset of their dump's data records.
    names: StoredRecordsBuilder,
    /// The data records, stored without names. Their origin holds their offset in the file.
    records: StoredRecordsBuilder,
    /// The offset of the data records of each dump.
    starts: Vec<u64>,
}

/// What is known of a streamed dump without its records.
pub(super) struct StreamedDump {
    pub bounds: SectionBounds,
    pub orphans: Orphans,
    pub has_sites: bool,
}

impl<'a> StreamedDumps<'a> {
    pub fn new(file: &'a [u8], room: &'a ReadingRoom<'a>) -> Self {
        let names = StoredRecordsBuilder::new(room);
        let records = StoredRecordsBuilder::new(room);
        Self { file, room, names, records, starts: Vec::new() }
    }

    /// Reads a dump, with the value data at `values` if it has any, and appends when each of its functions first ran.
    pub fn read<M: Machine>(
        &mut self,
        dump: &Dump<'_>,
        mut values: Option<&mut Cursor<'_>>,
        wild: WildCounters,
        warnings: &mut Vec<Warning>,
        timestamps: &mut Vec<(u64, u64)>,
    ) -> Result<StreamedDump> {
        self.store_names(dump)?;
        let bounds = SectionBounds::new(dump, first_claim::<M>(dump));
        let (owned, seen_addresses) = self.survey::<M>(dump, &bounds, values.as_deref().copied())?;
        let calls = self.call_targets::<M>(dump, &seen_addresses)?;
        let vtables = Vtables::new::<M>(dump);

        let mut found_wild = WildFunctions::default();
        let mut wild_hashes = Vec::new();
        self.for_each_record::<M>(dump, &bounds, |records, index, function| {
            let mut entries = Vec::new();
            if let Some(cursor) = values.as_deref_mut().filter(|_| function.has_sites()) {
                counts::read_value_block::<M>(cursor, 0, function.sites(), &mut entries)?;
                calls.resolve(&mut entries, 0);
                vtables.resolve(&mut entries);
            }
            let counters = counts::counters_in::<M>(dump, &bounds, function.counters.range())?;
            if found_wild.note(&counters, function.counters.range().start) {
                wild_hashes.extend((wild_hashes.len() < MAX_NAMED).then_some(function.name_hash));
                return Ok(());
            }
            timestamps.extend(counts::timestamp_of::<M>(dump, &bounds, function));
            let extras = extras_of::<M>(dump, &bounds, index, function, &counters, entries)?;
            let extras = function.has_extras().then_some(&extras);
            let record = RecordRef {
                name: &[],
                name_hash: function.name_hash,
                hash: function.hash,
                counters: &counters,
                extras,
            };
            let offset = dump.data.offset() + index * dump.fields.stride;
            records.append(&record, offset as u64)
        })?;
        if !wild_hashes.is_empty() {
            let names = self.names_with_hashes(dump, &wild_hashes)?;
            wild.judge(&found_wild, &names, dump, &bounds, dump.records().len(), warnings)?;
        }
        let has_sites = owned.has_sites;
        Ok(StreamedDump { orphans: owned.into_orphans(dump, &bounds)?, bounds, has_sites })
    }

    fn store_names(&mut self, dump: &Dump<'_>) -> Result<()> {
        let start = dump.data.offset() as u64;
        names::for_each_batch(dump.names, |batch| {
            for (&name, name_hash) in batch.iter().zip(name_hashes(batch)) {
                let record = RecordRef { name, name_hash, hash: start, counters: &[], extras: None };
                self.names.append(&record, 0)?;
            }
            Ok(())
        })?;
        self.starts.push(start);
        Ok(())
    }

    /// Calls `visit` with each data record, checked against the sections. Its name is looked for only at the end.
    fn for_each_record<M: Machine>(
        &mut self,
        dump: &Dump<'_>,
        bounds: &SectionBounds,
        mut visit: impl FnMut(&mut StoredRecordsBuilder, usize, &DataRecord) -> Result<()>,
    ) -> Result<()> {
        for (index, bytes) in dump.records().enumerate() {
            if index.is_multiple_of(RECORDS_PER_RELEASE) {
                release_pages(self.file);
            }
            visit(&mut self.records, index, &DataRecord::without_name::<M>(dump, bounds, index, bytes)?)?;
        }
        Ok(())
    }

    /// Finds which counters have an owner, and which addresses the calls went to.
    fn survey<M: Machine>(
        &mut self,
        dump: &Dump<'_>,
        bounds: &SectionBounds,
        mut values: Option<Cursor<'_>>,
    ) -> Result<(OwnedCounters, HashSet<u64>)> {
        /// What the set and the map of the addresses take for each, while they grow.
        const BYTES_PER_ADDRESS: usize = 96;
        let room = self.room;
        let mut owned = OwnedCounters::default();
        let mut addresses = HashSet::new();
        let mut entries = Vec::new();
        self.for_each_record::<M>(dump, bounds, |_, _, function| {
            owned.note(function, dump, bounds);
            if let Some(cursor) = values.as_mut().filter(|_| function.has_sites()) {
                counts::read_value_block::<M>(cursor, 0, function.sites(), &mut entries)?;
                for entry in entries.drain(..).filter(|entry| entry.site.is(ValueKind::CallTarget)) {
                    if addresses.insert(entry.value) && addresses.len().is_power_of_two() {
                        room.hold(addresses.len() * BYTES_PER_ADDRESS)?;
                    }
                }
            }
            Ok(())
        })?;
        Ok((owned, addresses))
    }

    /// The functions at the `wanted` addresses. Only where several share one does LLVM's choice depend on all the others.
    fn call_targets<M: Machine>(&self, dump: &Dump<'_>, wanted: &HashSet<u64>) -> Result<CallTargets> {
        let functions_that = |keep: &dyn Fn(u64) -> bool| {
            let mut kept = Vec::new();
            for data in dump.data.rest().chunks(RECORDS_PER_RELEASE * dump.fields.stride) {
                kept.extend(targets::addresses::<M>(data, &dump.fields).filter(|&(address, _)| keep(address)));
                release_pages(data);
            }
            kept
        };
        if wanted.is_empty() {
            return Ok(CallTargets::new(Vec::new()));
        }
        let called = CallTargets::new(functions_that(&|address| wanted.contains(&address)));
        if !called.has_shared_address() {
            return Ok(called);
        }
        self.room.hold(dump.records().len() * 3 * size_of::<(u64, u64)>())?;
        Ok(called.among(functions_that(&|_| true)))
    }

    fn names_with_hashes(&self, dump: &Dump<'_>, hashes: &[u64]) -> Result<Vec<Vec<u8>>> {
        let mut found = vec![Vec::new(); hashes.len()];
        names::for_each_batch(dump.names, |batch| {
            for (name, hash) in batch.iter().zip(name_hashes(batch)) {
                for (found, _) in found.iter_mut().zip(hashes).filter(|(_, wanted)| **wanted == hash) {
                    *found = name.to_vec();
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Gives each record its name.
    pub fn finish(self) -> Result<StoredRecords> {
        release_pages(self.file);
        let names = self.names.finish()?.cells;
        let records = self.records.finish()?;
        let workspace =
            records.cells.occupied().into_iter().map(|cell| records.cells.bytes_of(cell) + names.bytes_of(cell));
        self.room.hold(3 * workspace.max().unwrap_or(0))?;

        let mut joined = StoredRecordsBuilder::new(self.room);
        let mut name_buffer = LoadBuffer::default();
        let mut record_buffer = LoadBuffer::default();
        let mut unpacker = Unpacker::default();
        // The offset and the name hash of the first record that has no name.
        let mut nameless = None;
        for cell in records.cells.occupied() {
            let known = names.load([cell], &mut name_buffer)?;
            let known: HashMap<_, _> =
                known.records().map(|name| ((name.hash(), name.name_hash()), name.name())).collect();
            for packed in records.cells.load([cell], &mut record_buffer)?.records() {
                let offset = packed.arrival().origin.input;
                let dump = self.starts[self.starts.partition_point(|&start| start <= offset) - 1];
                match known.get(&(dump, packed.name_hash())) {
                    Some(&name) => joined.push(&RecordRef { name, ..unpacker.unpack(packed) }, &packed.arrival())?,
                    None => nameless = nameless.into_iter().chain([(offset, packed.name_hash())]).min(),
                }
            }
        }
        match nameless {
            Some((offset, hash)) => Err(at_record(missing_name(hash), offset as usize)),
            None => joined.finish(),
        }
    }
}

fn extras_of<M: Machine>(
    dump: &Dump<'_>,
    bounds: &SectionBounds,
    index: usize,
    function: &DataRecord,
    counters: &[Word],
    values: Vec<ValueEntry>,
) -> Result<Extras> {
    let mut uniformity = Uniformity::NONE;
    if function.has_uniform_counters {
        let range = uniform_counters_of::<M>(dump, bounds, index)?.range();
        uniformity = Uniformity::of_counts(
            counters,
            &counts::words::<M>(&dump.uniform_counters[8 * range.start..8 * range.end])?,
        );
    }
    let bitmap = dump.bitmap[function.bitmap.range()].to_vec();
    Ok(Extras { bitmap, uniformity, sites: function.sites(), values: Values::new(values), unrounded: None })
}
