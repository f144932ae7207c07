//! Finding the nodes of an input's records while it is checked, and adding to them once it has passed.
//!
//! A node never moves and never changes its shape, so what was found stays true whatever other inputs add meanwhile.
//! This suits indexed profiles, whose records come in runs of one shard.

use std::ops::Range;

use super::arena::Spot;
use super::node::{self, Arrival, Role};
use super::shard::{AHEAD, Shard};
use super::{Outcome, Source, Table};
use crate::codec::vector::{Word, prefetch};
use crate::instr::record::RecordRef;

/// A record's counters, and where they go.
#[derive(Clone, Copy)]
pub(in crate::instr) struct Located<'a> {
    counters: &'a [Word],
    spot: Spot,
    shard: u16,
    found: Found,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Found {
    Nothing,
    /// The first node of the name, under the same name hash.
    Name,
    /// That, and both are ordinary counts of one shape, without extras.
    Shape,
}

impl Located<'_> {
    pub fn has_name(&self) -> bool {
        self.found != Found::Nothing
    }

    /// Says that the record has extras, which it was located without.
    pub fn note_extras(&mut self) {
        self.found = self.found.min(Found::Name);
    }
}

impl Table {
    /// Appends where each record goes. It leaves the table as it is, and does not remap.
    pub fn locate<'a>(&self, records: &[RecordRef<'a>], all: &mut Vec<Located<'a>>) {
        let start = all.len();
        all.extend(records.iter().map(|record| Located {
            counters: record.counters,
            spot: Spot::default(),
            shard: self.shard_of(record) as u16,
            found: Found::Nothing,
        }));
        let located = &mut all[start..];
        let runs: Vec<_> = runs(located).collect();
        self.lock_each(runs.into_iter(), |shard, run| locate_run(shard, &records[run.clone()], &mut located[run]));
    }

    /// Adds records that this table has located. `whole` gives those that take more than an addition.
    pub fn add_located<'a>(
        &self,
        located: &[Located<'_>],
        source: Source<'_>,
        whole: impl Fn(usize) -> Option<RecordRef<'a>>,
    ) {
        let mut outcome = Outcome::default();
        self.lock_each(runs(located), |shard, run| {
            let mut ahead = located[run.clone()].iter();
            ahead.by_ref().take(AHEAD).for_each(|later| prefetch_both(shard, later));
            for (&Located { counters, spot, found, .. }, index) in located[run.clone()].iter().zip(run) {
                ahead.next().into_iter().for_each(|later| prefetch_both(shard, later));
                let source = source.after(index);
                if found == Found::Shape {
                    let counts = RecordRef { name: &[], name_hash: 0, hash: 0, counters, extras: None };
                    let added = shard.fold(spot, &counts, &Arrival::of_counts(source));
                    outcome.note(added, || shard.record(spot).name, source);
                } else if let Some(record) = whole(index) {
                    outcome.note(shard.add(&record, &Arrival::new(&record, source)), || record.name, source);
                }
            }
        });
        self.keep(outcome, source);
    }
}

/// The stretches that go to one shard, with its number.
fn runs(located: &[Located<'_>]) -> impl Iterator<Item = (usize, Range<usize>)> {
    located.chunk_by(|a, b| a.shard == b.shard).scan(0, |end, run| {
        *end += run.len();
        Some((run[0].shard.into(), *end - run.len()..*end))
    })
}

fn locate_run(shard: &Shard, records: &[RecordRef<'_>], located: &mut [Located<'_>]) {
    if shard.names.is_empty() {
        return;
    }
    // All the nodes are asked for first, so that the waits overlap.
    for (record, located) in records.iter().zip(&mut *located) {
        if let Some(spot) = shard.candidate(record) {
            (located.spot, located.found) = (spot, Found::Name);
        }
    }
    for (record, located) in records.iter().zip(located).filter(|(_, located)| located.has_name()) {
        let (head, counters, name) = node::split(shard.arena.at(located.spot));
        let plain = head.extras == 0 && head.role() == Role::Counts && !record.is_pseudo();
        if head.name_hash != record.name_hash || name != record.name {
            located.found = Found::Nothing;
        } else if plain && head.hash == record.hash && counters.len() == record.counters.len() {
            located.found = Found::Shape;
        }
    }
}

#[inline]
fn prefetch_both(shard: &Shard, located: &Located<'_>) {
    prefetch(located.counters, 3);
    if located.has_name() {
        prefetch(shard.arena.at(located.spot), 3);
    }
}
