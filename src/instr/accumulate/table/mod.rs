//! The records that have been added so far: a table in shards by name hash, in front of a store.
//!
//! The table adds up what many small inputs repeat. A shard that has filled its share of the memory is packed into the
//! store and starts again. The records of a large input go to the store at once, which adds them up cell by cell.

mod arena;
mod index;
mod node;
mod notes;
mod shard;

use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

pub(super) use self::arena::Spot;
pub(super) use self::node::add_counters;
pub(super) use self::notes::Notes;
pub(super) use self::shard::Shard;
use crate::codec::grouping::Grouped;
use crate::codec::name_hash;
use crate::codec::vector::{Word, prefetch};
use crate::diagnostic::Result;
use crate::instr::origin::{Arrival, Origin, Source};
use crate::instr::record::{Extras, RecordRef};
use crate::instr::store::{Backing, Cells, Loaded, Packer, Repeats, Store, Unpacker, cell_of};
use crate::instr::unrounded::UnroundedSums;
use crate::instr::values::Values;
use crate::profile::{Remapping, Weight};
use crate::system::{Memory, Share, SharedMutex, lock};

/// Enough to pay for a lock, and few enough that a batch stays in a core's cache.
const RECORDS_PER_LOCK: usize = 48;
/// How much is packed before it goes to the store.
const PACKED_BYTES: usize = 256 << 10;

pub(super) struct Table {
    shards: Vec<Mutex<Shard>>,
    shard_budget: usize,
    /// The most that any shard has taken.
    largest_shard: AtomicUsize,
    pub store: Store,
    pub notes: SharedMutex<Notes>,
    /// Its rules, if it has any.
    pub remapping: Option<Remapping>,
}

impl Table {
    pub fn new(remapping: Option<&Remapping>, memory: &Memory) -> Self {
        // Enough shards that threads seldom meet, and few enough that a batch has many records for each.
        let shards = (4 * rayon::current_num_threads()).next_power_of_two().clamp(8, 256);
        Self {
            shards: (0..shards).map(|_| Mutex::default()).collect(),
            shard_budget: ((memory.spilling_share(Share::TABLE) / shards) as u64).min(arena::MOST_BYTES) as usize,
            largest_shard: AtomicUsize::new(0),
            store: Store::new(Backing::new(memory.clone())),
            notes: SharedMutex::default(),
            remapping: remapping.filter(|remapping| remapping.rules().next().is_some()).cloned(),
        }
    }

    /// About the bytes that the records take.
    pub fn bytes(&self) -> usize {
        self.largest_shard.load(Relaxed) * self.shards.len() + self.store.backing.bytes()
    }

    /// Adds consecutive records, under their new names.
    pub fn add(&self, records: &[RecordRef<'_>], source: Source<'_>) -> Result<()> {
        let batch_size = RECORDS_PER_LOCK * self.shards.len();
        let mut is_first = false;
        for (start, batch) in (0..).step_by(batch_size).zip(records.chunks(batch_size)) {
            let add = |records: &[RecordRef<'_>]| self.deal(records, source.after(start));
            is_first |= self.with_new_names(batch, |records| with_fractions(records, source.weight, add))?;
        }
        if is_first {
            self.notes.lock().name_input(source);
        }
        Ok(())
    }

    /// The same for some of the many records of a large input. Lookups in a table of that size would miss the cache.
    pub fn add_many(&self, records: &[RecordRef<'_>], source: Source<'_>, packer: &mut Packer) -> Result<()> {
        if source.weight != Weight::ONE {
            return self.add(records, source);
        }
        self.with_new_names(records, |records| {
            records.iter().enumerate().for_each(|(index, record)| packer.push(record, &source.arrival(record, index)));
        });
        Ok(())
    }

    fn with_new_names<T>(&self, records: &[RecordRef<'_>], work: impl FnOnce(&[RecordRef<'_>]) -> T) -> T {
        let Some(remapping) = &self.remapping else { return work(records) };
        let renamed = records.iter().map(|&record| match remapping.get(record.name) {
            Some(name) => RecordRef { name, name_hash: name_hash(name), ..record },
            None => record,
        });
        work(&renamed.collect::<Vec<_>>())
    }

    /// Takes each shard's lock once, those that are free first. Returns whether a record was the earliest of its shape.
    fn deal(&self, records: &[RecordRef<'_>], source: Source<'_>) -> Result<bool> {
        // Dealing jumps about in the input, so its bytes are first asked for in their own order.
        for record in records {
            prefetch(record.counters, 2);
            prefetch(record.name, 2);
        }
        let shard_of = |&index: &u32| cell_of(records[index as usize].name_hash) & (self.shards.len() - 1);
        let by_shard = Grouped::new(0..records.len() as u32, self.shards.len(), shard_of);
        let mut is_first = false;
        let mut busy = Vec::new();
        let mut add_to = |shard: &mut Shard, number| {
            shard.add_each(records, by_shard.group(number), source, |record, added| {
                is_first |= added.first;
                if added.overflowed {
                    self.notes.lock().note_overflow_in(record.name, source);
                }
            });
            self.spill_if_full(shard)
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
    fn spill_if_full(&self, shard: &mut Shard) -> Result<()> {
        if shard.bytes() > self.largest_shard.load(Relaxed) {
            self.largest_shard.fetch_max(shard.bytes().min(self.shard_budget) / 8 * 9, Relaxed);
        }
        if shard.bytes() > self.shard_budget { self.spill(shard) } else { Ok(()) }
    }

    /// Moves the records of any shard into the store.
    pub fn spill(&self, shard: &mut Shard) -> Result<()> {
        let mut packer = Packer::default();
        let spilled = shard.for_each_name(|shard, first, nodes| {
            pack_nodes(shard, first, nodes, &mut packer);
            if packer.len() < PACKED_BYTES { Ok(()) } else { self.put(&mut packer) }
        });
        shard.clear();
        spilled.and_then(|()| self.put(&mut packer))
    }

    /// Moves all records into the store, and frees the shards.
    pub fn spill_all(&self) -> Result<()> {
        let spill = |shard| self.spill(&mut std::mem::take(&mut *lock(shard)));
        // A small table is not worth waking another thread.
        let per_task = if self.bytes() < PACKED_BYTES { self.shards.len() } else { 1 };
        self.shards.par_iter().with_min_len(per_task).try_for_each(spill)
    }

    /// Empties `packer` into the store.
    pub fn put(&self, packer: &mut Packer) -> Result<()> {
        let mut shard = Shard::default();
        let mut repeats = Repeats::default();
        self.store.put(packer)?.into_iter().try_for_each(|cell| {
            self.store.fold(cell, |records, packer| {
                repeats.clear();
                records.records().for_each(|record| repeats.note(record));
                // A few repeats can wait until the end, when every cell is added up.
                if repeats.surplus_bytes > records.bytes() / 4 {
                    let note_overflow =
                        |name: &[u8], arrival: Arrival| self.notes.lock().note_overflow(name, arrival.origin);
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
    pub fn absorb(&self, cells: &Cells, notes: Notes, shift: u64) -> Result<()> {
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

#[inline]
pub(super) fn pack_nodes(shard: &Shard, first: Spot, nodes: &[Spot], packer: &mut Packer) {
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
