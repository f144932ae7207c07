//! The merged records, in shards by name hash.
//!
//! Inputs arrive on many threads in no fixed order, yet the result must be that of input order.
//! So records are added up only with others of their own shape, where order cannot matter, and
//! each sum remembers its earliest record. [`Table::resolve`] settles the conflicts at the end.

mod arena;
mod index;
mod located;
mod node;
mod resolve;
mod resolved;
mod shard;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

pub(super) use self::located::Located;
use self::node::Arrival;
pub(super) use self::node::Origin;
pub(super) use self::resolve::HashCheck;
pub(super) use self::resolved::{NameId, Resolved};
use self::shard::{Added, RUN_BITS, Shard};
use super::record::RecordRef;
use crate::codec::name_hash;
use crate::codec::vector::prefetch;
use crate::grouping::Grouped;
use crate::select::Remapping;
use crate::sync::{into_inner, lock};
use crate::warning::{Warning, Warnings};

/// Enough to pay for a lock, and few enough that a batch stays in a core's cache.
const RECORDS_PER_LOCK: usize = 48;

pub(super) struct Table {
    shards: Vec<Mutex<Shard>>,
    notes: Mutex<Notes>,
    pub remapping: Option<Remapping>,
}

#[derive(Default)]
struct Notes {
    /// The names of the inputs that were first with some record; no other can be in a conflict.
    inputs: BTreeMap<u64, String>,
    warnings: Warnings,
}

/// Where a run of records comes from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub name: &'a str,
    /// The origin of the first record; the others follow it.
    pub origin: Origin,
    pub weight: u64,
    /// How many inputs each record is already the sum of.
    pub times: u32,
}

impl Source<'_> {
    /// The same source, `records` records on.
    pub fn after(self, records: usize) -> Self {
        let record = self.origin.record.saturating_add(u32::try_from(records).unwrap_or(u32::MAX));
        Self { origin: Origin { record, ..self.origin }, ..self }
    }
}

/// What adding a run of records did.
#[derive(Default)]
struct Outcome {
    first: bool,
    overflows: Vec<Warning>,
}

impl Outcome {
    #[inline]
    fn note<'a>(&mut self, added: Added, function: impl FnOnce() -> &'a [u8], source: Source<'_>) {
        self.first |= added.first;
        if added.overflowed {
            self.overflows.push(overflow(function(), source.name, source.origin.input));
        }
    }
}

fn overflow(function: &[u8], input: &str, order: u64) -> Warning {
    let (kind, message) = resolve::OVERFLOW;
    Warning::new(kind, message).in_input(input, order).in_function(function)
}

impl Table {
    pub fn new(remapping: Option<Remapping>) -> Self {
        // Enough shards that threads seldom meet, and few enough that a batch has many records for each.
        let shards = (4 * rayon::current_num_threads()).next_power_of_two().clamp(8, 256);
        Self {
            shards: (0..shards).map(|_| Mutex::new(Shard::new(shards.ilog2()))).collect(),
            notes: Mutex::default(),
            remapping,
        }
    }

    fn shard_of(&self, record: &RecordRef<'_>) -> usize {
        (record.name_hash >> RUN_BITS) as usize & (self.shards.len() - 1)
    }

    /// Splits a range of records into the runs that [`Self::add`] takes fastest.
    pub fn batches(&self, records: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let size = RECORDS_PER_LOCK * self.shards.len();
        records.clone().step_by(size).map(move |start| start..records.end.min(start + size))
    }

    /// Adds a run of records, under their new names.
    pub fn add(&self, records: &[RecordRef<'_>], source: Source<'_>) {
        let Some(remapping) = &self.remapping else { return self.deal(records, source) };
        let renamed = records.iter().map(|&record| match remapping.get(record.name) {
            Some(name) => RecordRef { name, name_hash: name_hash(name), ..record },
            None => record,
        });
        self.deal(&renamed.collect::<Vec<_>>(), source);
    }

    /// Takes each shard's lock once.
    fn deal(&self, records: &[RecordRef<'_>], source: Source<'_>) {
        // Dealing jumps about in the input, so its bytes are first asked for in their own order.
        for record in records {
            prefetch(record.counters, 2);
            prefetch(record.name, 2);
        }
        let by_shard =
            Grouped::new(0..records.len() as u32, self.shards.len(), |&index| self.shard_of(&records[index as usize]));
        let groups = (0..self.shards.len()).map(|number| (number, by_shard.group(number)));
        let mut outcome = Outcome::default();
        self.lock_each(groups.filter(|(_, indices)| !indices.is_empty()), |shard, indices| {
            shard.add_each(records, indices, source, |record, added| outcome.note(added, || record.name, source));
        });
        self.keep(outcome, source);
    }

    /// Does each job under the lock of its shard, those that are free first.
    fn lock_each<T>(&self, jobs: impl Iterator<Item = (usize, T)>, mut work: impl FnMut(&mut Shard, T)) {
        let mut busy = Vec::new();
        for (number, job) in jobs {
            match self.shards[number].try_lock() {
                Ok(mut shard) => work(&mut shard, job),
                Err(_) => busy.push((number, job)),
            }
        }
        busy.into_iter().for_each(|(number, job)| work(&mut lock(&self.shards[number]), job));
    }

    fn keep(&self, outcome: Outcome, source: Source<'_>) {
        if outcome.first || !outcome.overflows.is_empty() {
            let mut notes = lock(&self.notes);
            notes.inputs.entry(source.origin.input).or_insert_with(|| source.name.to_owned());
            notes.warnings.extend(outcome.overflows);
        }
    }

    /// Adds all that `other` holds, as if its inputs came `shift` places later.
    pub fn absorb(&self, other: Self, shift: u64) {
        let Notes { inputs, warnings } = into_inner(other.notes);
        other.shards.into_par_iter().map(into_inner).for_each(|theirs| {
            let firsts = theirs.names.iter().map(|&spot| (spot, spot));
            for (first, spot) in firsts.chain(theirs.siblings.iter().map(|(&(first, _), &spot)| (first, spot))) {
                let (record, head) =
                    (RecordRef { name: theirs.record(first).name, ..theirs.record(spot) }, theirs.head(spot));
                let origin = Origin { input: head.origin().input + shift, ..head.origin() };
                let arrival = Arrival { origin, weight: 1, times: head.times, role: head.role(), hot: head.hot != 0 };
                if lock(&self.shards[self.shard_of(&record)]).add(&record, &arrival).overflowed {
                    let input = inputs.get(&head.origin().input).map_or("", String::as_str);
                    lock(&self.notes).warnings.push(overflow(record.name, input, origin.input));
                }
            }
        });
        let mut notes = lock(&self.notes);
        notes.inputs.extend(inputs.into_iter().map(|(order, name)| (order + shift, name)));
        notes.warnings.extend(warnings.into_vec());
    }

    /// The bytes that the records take.
    pub fn bytes(&self) -> usize {
        self.shards.iter().map(|shard| lock(shard).arena.bytes()).sum()
    }

    /// Settles every conflict in input order. `hashes` says whether to report differing hashes.
    pub fn resolve(self, hashes: HashCheck, warnings: &mut Warnings) -> Resolved {
        let notes = into_inner(self.notes);
        let resolve = |shard| resolve::resolve(into_inner(shard), &notes.inputs, hashes);
        let (shards, found): (Vec<_>, Vec<_>) = self.shards.into_par_iter().map(resolve).unzip();
        warnings.extend(notes.warnings.into_vec().into_iter().chain(found.into_iter().flatten()));
        Resolved::new(shards)
    }
}
