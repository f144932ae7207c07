//! The records that have been added so far: a table in shards by name hash, in front of a store.
//!
//! The table adds up what many small inputs repeat. A shard that finds no more memory is packed into the
//! store and starts again. The records of a large input go to the store at once, which adds them up cell by cell.

mod arena;
mod index;
mod node;
mod notes;
mod shard;

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

pub(super) use self::arena::Spot;
pub(super) use self::node::add_counters;
pub(super) use self::notes::InputNotes;
pub(super) use self::shard::TableShard;
use crate::codec::grouping::Grouped;
use crate::codec::name_hash;
use crate::codec::vector::{Word, prefetch};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::instr::origin::{Arrival, Origin, RecordSource};
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::record::{PackRecords, PackedRecord, Unpacker, cell_of};
use crate::instr::packed::repeats::RepeatedNames;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::unrounded::UnroundedSums;
use crate::instr::values::Values;
use crate::profile::store::{Backing, Cells, Loaded, Packer, Store};
use crate::profile::{Remapping, Weight};
use crate::system::{Priority, Reservation, Resources, SharedMutex, Spill, lock};

/// The records that are added under one lock: enough to pay for the lock, and few enough to stay in a core's cache.
const RECORDS_PER_LOCK: usize = 48;
/// How much is packed before it goes to the store.
const PACKED_BYTES: usize = 256 << 10;

pub(super) struct RecordTable {
    shards: Vec<Mutex<(TableShard, Reservation)>>,
    /// Whether records were lost because the store failed while memory was being freed for another job.
    has_lost_records: AtomicBool,
    /// The most that any shard has taken.
    largest_shard: AtomicUsize,
    pub store: Store,
    pub notes: SharedMutex<InputNotes>,
    /// The remapping of the merge, if it has any rules by name.
    pub remapping: Option<Remapping>,
}

impl RecordTable {
    pub fn new(remapping: Option<&Remapping>, resources: &Resources) -> Arc<Self> {
        // Enough shards that threads seldom meet, and few enough that a batch has many records for each.
        let shards = (4 * rayon::current_num_threads()).next_power_of_two().clamp(8, 256);
        let new_shard = |_| Mutex::new((TableShard::default(), resources.budget.nothing(Priority::Table)));
        let table = Arc::new(Self {
            shards: (0..shards).map(new_shard).collect(),
            has_lost_records: AtomicBool::new(false),
            largest_shard: AtomicUsize::new(0),
            store: Store::new(Backing::new(resources.clone())),
            notes: SharedMutex::default(),
            remapping: remapping.filter(|remapping| remapping.has_rules()).cloned(),
        });
        resources.budget.register(Priority::Table, Arc::downgrade(&table) as _);
        table
    }

    /// About the bytes that the records take.
    pub fn bytes(&self) -> usize {
        self.largest_shard.load(Relaxed) * self.shards.len() + self.store.backing.bytes()
    }

    /// Adds consecutive records, under their new names.
    pub fn add(&self, records: &[RecordRef<'_>], source: RecordSource<'_>) -> Result<()> {
        let batch_size = RECORDS_PER_LOCK * self.shards.len();
        let mut is_first = false;
        for (start, batch) in (0..).step_by(batch_size).zip(records.chunks(batch_size)) {
            let add = |records: &[RecordRef<'_>]| self.deal(records, source.after(start));
            is_first |= self.with_new_names(batch, source, |records| with_fractions(records, source.weight, add))?;
        }
        if is_first {
            self.notes.lock().name_input(source);
        }
        Ok(())
    }

    /// Adds some records of a large input by way of the store. Lookups in a table of that size would miss the cache.
    pub fn add_many(&self, records: &[RecordRef<'_>], source: RecordSource<'_>, packer: &mut Packer) -> Result<()> {
        if source.weight != Weight::ONE {
            return self.add(records, source);
        }
        self.with_new_names(records, source, |records| {
            records.iter().enumerate().for_each(|(index, record)| packer.push(record, &source.arrival(record, index)));
        });
        Ok(())
    }

    /// Packs the records that `is_wanted` chooses by their new names, each with its weight applied, and adds none up.
    pub fn pack_singly(
        &self,
        records: &[RecordRef<'_>],
        source: RecordSource<'_>,
        is_wanted: impl Fn(&RecordRef<'_>) -> bool,
        packer: &mut Packer,
    ) {
        let mut shard = TableShard::default();
        let mut pack = |record: &RecordRef<'_>, index| {
            let is_blamed = shard.add(record, &source.arrival(record, index)).overflowed;
            let mut notes = self.notes.lock();
            notes.name_input(source);
            if is_blamed {
                notes.note_overflow(record, source.origin);
            }
            for spot in shard.first_nodes() {
                packer.push(&shard.record(spot), &Arrival { is_blamed, ..shard.head(spot).arrival() });
            }
            shard.clear();
        };
        self.with_new_names(records, source, |records| {
            for (index, &record) in records.iter().enumerate().filter(|(_, record)| is_wanted(record)) {
                with_fractions(&[record], source.weight, |scaled| pack(&scaled[0], index));
            }
        });
    }

    fn with_new_names<T>(
        &self,
        records: &[RecordRef<'_>],
        source: RecordSource<'_>,
        work: impl FnOnce(&[RecordRef<'_>]) -> T,
    ) -> T {
        let Some(remapping) = self.remapping.as_ref().filter(|_| !source.is_remapped) else { return work(records) };
        let renamed = records.iter().map(|&record| match remapping.get(record.name) {
            Some(name) => RecordRef { name, name_hash: name_hash(name), ..record },
            None => record,
        });
        work(&renamed.collect::<Vec<_>>())
    }

    /// Adds each record to its shard, locking each shard once and the free ones first. Returns whether a record was the
    /// earliest of its shape.
    fn deal(&self, records: &[RecordRef<'_>], source: RecordSource<'_>) -> Result<bool> {
        // The shards visit the records out of order, so the records are first prefetched in the order in which they
        // lie.
        for record in records {
            prefetch(record.counters, 2);
            prefetch(record.name, 2);
        }
        let shard_of = |&index: &u32| cell_of(records[index as usize].name_hash) & (self.shards.len() - 1);
        let by_shard = Grouped::new(0..records.len() as u32, self.shards.len(), shard_of);
        let mut is_first = false;
        let mut busy = Vec::new();
        let mut add_to = |(shard, reservation): &mut (TableShard, Reservation), number| {
            shard.add_each(records, by_shard.group(number), source, |record, added| {
                is_first |= added.first;
                if added.overflowed {
                    self.notes.lock().note_overflow_in(record, source);
                }
            });
            self.spill_if_full(shard, reservation)
        };
        for number in (0..self.shards.len()).filter(|&number| !by_shard.group(number).is_empty()) {
            match self.shards[number].try_lock() {
                Ok(mut shard) => add_to(&mut shard, number)?,
                Err(_) => busy.push(number),
            }
        }
        busy.into_iter().try_for_each(|number| add_to(&mut lock(&self.shards[number]), number))?;
        Ok(is_first)
    }

    #[inline]
    fn spill_if_full(&self, shard: &mut TableShard, reservation: &mut Reservation) -> Result<()> {
        if shard.bytes() > self.largest_shard.load(Relaxed) {
            self.largest_shard.fetch_max(shard.bytes() / 8 * 9, Relaxed);
        }
        // The index doubles, and values grow by copying, so a shard takes more than its records for a moment.
        if shard.bytes() as u64 <= arena::MOST_BYTES && reservation.try_cover(shard.bytes() / 4 * 5) {
            return Ok(());
        }
        self.spill_shard(shard, reservation)
    }

    /// Moves the records of a shard into the store, and frees it.
    fn spill_shard(&self, shard: &mut TableShard, reservation: &mut Reservation) -> Result<()> {
        let spilled = pack_shard(&mut std::mem::take(shard), |packer| self.put(packer));
        reservation.shrink_to(0);
        spilled
    }

    /// Moves all records into the store.
    pub fn spill_all(&self) -> Result<()> {
        let spill = |shard| {
            let (shard, reservation) = &mut *lock(shard);
            self.spill_shard(shard, reservation)
        };
        // A small table is not worth waking another thread.
        let per_task = if self.bytes() < PACKED_BYTES { self.shards.len() } else { 1 };
        self.shards.par_iter().with_min_len(per_task).try_for_each(spill)?;
        if self.has_lost_records.load(Relaxed) {
            return Err(Error::new(ErrorKind::Io, "counts were lost when a temporary file could not be written"));
        }
        Ok(())
    }

    /// Remembers a failure to spill, since whoever asked for the memory may go on without it.
    pub fn unless_lost(&self, spilled: Result<()>) -> Result<()> {
        spilled.inspect_err(|_| self.has_lost_records.store(true, Relaxed))
    }

    /// Empties `packer` into the store.
    pub fn put(&self, packer: &mut Packer) -> Result<()> {
        self.fold(self.store.put(packer)?)
    }

    /// Takes over the records of another store with the same backing.
    pub fn adopt(&self, cells: Cells) -> Result<()> {
        const CELLS_PER_TASK: usize = 16;
        self.store.adopt(cells)?.par_chunks(CELLS_PER_TASK).try_for_each(|cells| self.fold(cells.to_vec()))
    }

    /// Adds up the repeats in some cells of the store.
    fn fold(&self, cells: Vec<usize>) -> Result<()> {
        let mut shard = TableShard::default();
        let mut repeats = RepeatedNames::default();
        cells.into_iter().try_for_each(|cell| {
            self.store.fold(cell, |records, packer| {
                repeats.clear();
                records.records().for_each(|record| repeats.note(record));
                // A few repeats can wait until the end, when every cell is added up.
                if repeats.surplus_bytes > records.bytes() / 4 {
                    let note_overflow = |record: PackedRecord<'_>| {
                        self.notes.lock().note_overflow(&record.heading(), record.arrival().origin)
                    };
                    shard.add_repeats(records, &repeats, packer, note_overflow);
                    let Ok(()) = shard.for_each_name::<Infallible>(|shard, first, nodes| {
                        pack_nodes(shard, first, nodes, packer);
                        Ok(())
                    });
                    shard.clear();
                }
            })
        })
    }

    /// Adds the records of another merge, as if its inputs came `shift` places later.
    pub fn absorb(&self, cells: &Cells, notes: InputNotes, shift: u64) -> Result<()> {
        self.notes.lock().absorb(notes, shift);
        let shift_cell = |(packer, unpacker): &mut (Packer, Unpacker), cell: &Loaded<'_>| {
            for packed in cell.records() {
                let arrival = packed.arrival();
                let origin = Origin { input: arrival.origin.input + shift, ..arrival.origin };
                packer.push(&unpacker.unpack(packed), &Arrival { origin, ..arrival });
            }
            self.put(packer)
        };
        cells.scan(Default::default, shift_cell).map(drop)
    }
}

impl Spill for RecordTable {
    /// Frees memory by spilling shards. One that is locked is skipped, since the request may come from the thread that
    /// holds it.
    fn spill(&self, bytes: usize) -> Result<()> {
        let mut freed = 0;
        for mut guard in self.shards.iter().filter_map(|shard| shard.try_lock().ok()) {
            let (shard, reservation) = &mut *guard;
            freed += reservation.bytes();
            self.unless_lost(self.spill_shard(shard, reservation))?;
            if freed >= bytes {
                break;
            }
        }
        Ok(())
    }
}

/// Empties a shard into packers, and lets `put` empty each.
pub(super) fn pack_shard(shard: &mut TableShard, put: impl Fn(&mut Packer) -> Result<()>) -> Result<()> {
    let mut packer = Packer::default();
    let packed = shard.for_each_name(|shard, first, nodes| {
        pack_nodes(shard, first, nodes, &mut packer);
        if packer.len() < PACKED_BYTES { Ok(()) } else { put(&mut packer) }
    });
    shard.clear();
    packed.and_then(|()| put(&mut packer))
}

#[inline]
pub(super) fn pack_nodes(shard: &TableShard, first: Spot, nodes: &[Spot], packer: &mut Packer) {
    nodes.iter().for_each(|&spot| packer.push(&shard.named_record(first, spot), &shard.head(spot).arrival()));
}

/// Calls `work` with `records`. With a fractional weight, their scaled counts have first moved to their unrounded sums.
pub(super) fn with_fractions<T>(
    records: &[RecordRef<'_>],
    weight: Weight,
    work: impl FnOnce(&[RecordRef<'_>]) -> T,
) -> T {
    if weight.as_whole().is_some() {
        return work(records);
    }
    let scale = |record: &RecordRef<'_>| {
        let has_counts = record.total() != 0 || (!record.is_pseudo() && !record.extras().values.entries().is_empty());
        has_counts.then(|| {
            let mut unrounded = Box::<UnroundedSums>::default();
            let extras = record.extras();
            unrounded.add_scaled(record.counters, &extras.values, weight);
            let bitmap = extras.bitmap.clone();
            let uniformity = extras.uniformity.clone();
            Extras { bitmap, uniformity, sites: extras.sites, values: Values::NONE, unrounded: Some(unrounded) }
        })
    };
    let scaled: Vec<_> = records.iter().map(scale).collect();
    let zeros = vec![Word::ZERO; records.iter().map(|record| record.counters.len()).max().unwrap_or(0)];
    let records = records.iter().zip(&scaled).map(|(&record, scaled)| match scaled {
        Some(extras) => RecordRef { counters: &zeros[..record.counters.len()], extras: Some(extras), ..record },
        None => record,
    });
    work(&records.collect::<Vec<_>>())
}
