//! The merged functions, in shards that each take the inputs in input order, but on any thread and at their own pace.
//!
//! A commit only puts its input in a queue. A thread that locks a shard adds all waiting inputs to it, in order. It
//! skips a shard that another thread is working on, so none waits.
//!
//! A request for memory can make the table go to the store, which takes the locks of the queue and of every shard. So
//! nothing may run on rayon under those locks, nor ask for memory of a higher priority than a table's.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;

use super::addend::SHARDS;
use super::conclusion::Conclusion;
use super::journal::{Journal, JournalSegment};
use super::name_ranks::NameRanks;
use super::name_sets::NameSets;
use super::queue::{InputQueue, QueuePlace, QueueRound};
use super::shard::{ChecksumRule, SumShard, SumWarnings};
use super::terms::pack_term;
use crate::diagnostic::{Error, ErrorKind, Fault, Result};
use crate::profile::store::{Backing, PieceList};
use crate::sample::packed::{LookupRate, NameReader, NameTable};
use crate::system::{Priority, Reservation, SharedMutex, Spill, lock};

/// With more than this in the queue, threads wait for a busy shard, so that a slow one cannot fall behind for ever.
const MOST_QUEUED_BYTES: usize = 256 << 20;
/// Each thread starts this many shards after the one before, so that they seldom meet.
const START_STRIDE: usize = 97;
const SHARDS_PER_TASK: usize = 8;

pub(super) struct SumTable {
    pub names: NameSets,
    pub warnings: Mutex<SumWarnings>,
    queue: SharedMutex<InputQueue>,
    /// Whether the queue may have something to pass on. Most small inputs find that it has not, without a lock.
    has_work: AtomicBool,
    shards: Vec<Mutex<QueuedShard>>,
    next_start: AtomicUsize,
    /// Whether the sums have gone to the store, and the queue has a journal.
    is_spilled: AtomicBool,
    is_folding: AtomicBool,
    /// How many threads are making a result of the shards, which must stay in memory for that.
    readers: AtomicUsize,
    /// What has left the table without a part of some input, so that the merge cannot go on.
    failure: OnceLock<Error>,
    backing: Arc<Backing>,
}

/// A shard, and how far it has followed the queue.
struct QueuedShard {
    shard: SumShard,
    inputs_taken: u64,
    memory: Reservation,
}

/// Whether the merge goes on after a result has been made of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ResultTiming {
    Snapshot,
    Final,
}

impl SumTable {
    pub fn new(backing: &Arc<Backing>) -> Arc<Self> {
        let budget = &backing.resources.budget;
        let follower =
            |_| QueuedShard { shard: SumShard::default(), inputs_taken: 0, memory: budget.nothing(Priority::Table) };
        let table = Arc::new(Self {
            names: NameSets::new(backing),
            warnings: Mutex::default(),
            queue: SharedMutex::new(InputQueue::new(backing)),
            has_work: AtomicBool::new(false),
            shards: (0..SHARDS).map(follower).map(Mutex::new).collect(),
            next_start: AtomicUsize::new(0),
            is_spilled: AtomicBool::new(false),
            is_folding: AtomicBool::new(false),
            readers: AtomicUsize::new(0),
            failure: OnceLock::new(),
            backing: Arc::clone(backing),
        });
        budget.register(Priority::Table, Arc::downgrade(&table) as _);
        table
    }

    pub fn is_spilled(&self) -> bool {
        self.is_spilled.load(Relaxed)
    }

    /// Takes the next input in order.
    pub fn commit(&self, place: Arc<QueuePlace>) -> Result<()> {
        self.with_queue(|queue| {
            queue.waiting.push_back(place);
            queue.advance()
        })
    }

    fn with_queue<T>(&self, change: impl FnOnce(&mut InputQueue) -> Result<T>) -> Result<T> {
        let mut queue = self.queue.lock();
        let result = self.check_whole().and_then(|()| change(&mut queue));
        let has_work = !queue.rounds.is_empty() || !queue.waiting.is_empty();
        if self.has_work.load(Relaxed) != has_work {
            self.has_work.store(has_work, Relaxed);
        }
        result.map_err(|error| self.fail(error))
    }

    /// Remembers a failure for which no input is to blame, and returns it.
    fn fail(&self, error: Error) -> Error {
        _ = self.failure.set(Error::new(error.kind(), &error));
        error.with_fault(Fault::System)
    }

    fn check_whole(&self) -> Result<()> {
        match self.failure.get() {
            Some(failure) => Err(Error::new(failure.kind(), failure).with_fault(Fault::System)),
            None => Ok(()),
        }
    }

    /// Brings the shards that are free up to date with the queue.
    pub fn catch_up(&self) -> Result<()> {
        if !self.has_work.load(Relaxed) {
            return Ok(());
        }
        let most_queued = MOST_QUEUED_BYTES.min(self.backing.resources.budget.largest_buffer());
        self.follow_queue(most_queued)
    }

    /// With more than `most_queued` bytes in the queue, it waits for the shards that are not free.
    fn follow_queue(&self, most_queued: usize) -> Result<()> {
        let rounds = self.with_queue(|queue| queue.advance().map(|()| queue.rounds.clone()))?;
        if rounds.is_empty() {
            return Ok(());
        }
        let must_wait = rounds.iter().map(|round| round.bytes).sum::<usize>() > most_queued;
        let start = self.next_start.fetch_add(START_STRIDE, Relaxed);
        let is_full = AtomicBool::new(false);
        let followed = (0..SHARDS).into_par_iter().with_min_len(SHARDS_PER_TASK).try_for_each(|step| {
            let number = start.wrapping_add(step) % SHARDS;
            let follower = &self.shards[number];
            if let Some(mut follower) = if must_wait { Some(lock(follower)) } else { follower.try_lock().ok() }
                && !follower.follow(number, &rounds)?
            {
                is_full.store(true, Relaxed);
            }
            Ok(())
        });
        followed.map_err(|error| self.fail(error))?;
        if is_full.into_inner() {
            return self.spill_sums();
        }
        // The rounds are freed after the lock is released, when the copies above go.
        self.with_queue(|queue| {
            queue.rounds.retain(|round| round.shards_left.load(Relaxed) != 0);
            Ok(())
        })
    }

    /// Starts the journal with the sums of each shard, and with the terms that the shard has yet to take.
    pub fn spill_sums(&self) -> Result<()> {
        self.with_queue(|queue| {
            if self.is_spilled() || self.readers.load(Relaxed) != 0 {
                return Ok(());
            }
            queue.close_round();
            let mut terms = PieceList::new(&self.backing);
            for (number, follower) in self.shards.iter().enumerate() {
                let follower = &mut *lock(follower);
                let warnings = follower.spill(number, &queue.rounds, &mut terms)?;
                lock(&self.warnings).include(warnings);
            }
            queue.rounds.clear();
            let mut journal = Journal::new(&self.backing);
            let names = self.names.current();
            journal.push(JournalSegment { new_name_bytes: names.held_bytes(), names, terms })?;
            queue.journal = Some(journal);
            self.is_spilled.store(true, Relaxed);
            Ok(())
        })
    }

    /// Adds up the journal if it has grown enough. Other threads go on adding to a new one meanwhile.
    pub fn fold_if_due(&self) -> Result<()> {
        if !self.is_spilled() {
            return Ok(());
        }
        let taken = self.with_queue(|queue| {
            let is_due = queue.journal.as_ref().is_some_and(Journal::is_worth_folding);
            let is_our_turn = is_due && !self.is_folding.swap(true, Relaxed);
            Ok(if is_our_turn { queue.journal.replace(Journal::new(&self.backing)) } else { None })
        })?;
        let Some(mut earlier) = taken else { return Ok(()) };
        let folded = earlier.clone().fold().map(|(folded, warnings)| {
            earlier = folded;
            lock(&self.warnings).include(warnings);
        });
        if folded.is_err() {
            earlier.postpone_folding();
        }
        self.with_queue(|queue| {
            queue.journal.take().map_or(Ok(()), |later| earlier.append(later))?;
            queue.journal = Some(earlier);
            self.is_folding.store(false, Relaxed);
            Ok(())
        })?;
        // The inputs that are being read may hold the memory. At the end it is free, or a refusal says what is needed.
        folded.or_else(|error| if error.kind() == ErrorKind::OutOfMemory { Ok(()) } else { Err(error) })
    }

    /// Gives all sums to `conclusion`, and returns the table of their names. No input may be on its way in.
    pub fn conclude(&self, conclusion: &Conclusion<'_>, ending: ResultTiming) -> Result<Arc<NameTable>> {
        self.with_queue(|queue| queue.advance().map(|()| queue.close_round()))?;
        self.follow_queue(0)?;
        let budget = &self.backing.resources.budget;
        let largest_shard = self.shards.iter().map(|follower| lock(follower).shard.bytes_to_conclude()).max();
        let workspace = 2 * largest_shard.unwrap_or(0);
        if budget.try_reserve_work_below(Priority::Table, budget.largest_buffer().max(workspace)).is_none() {
            self.spill_sums()?;
        }
        let journal = self.with_queue(|queue| {
            self.readers.fetch_add(usize::from(queue.journal.is_none()), Relaxed);
            Ok(if ending == ResultTiming::Final { queue.journal.take() } else { queue.journal.clone() })
        })?;
        conclusion.include_warnings(lock(&self.warnings).clone());
        let Some(journal) = journal else {
            let concluded = self.conclude_shards(conclusion, ending, workspace);
            self.readers.fetch_sub(1, Relaxed);
            return concluded;
        };

        if ending == ResultTiming::Final {
            self.names.retire(&self.names.current())?;
        }
        let (table, terms) = journal.into_terms()?;
        NameReader::with(&table, LookupRate::Rare, |names| {
            terms.add_up(ChecksumRule::KeepApart, names, |shard| conclusion.take(shard, names, None, |_| {}))
        })?;
        Ok(table)
    }

    fn conclude_shards(
        &self,
        conclusion: &Conclusion<'_>,
        ending: ResultTiming,
        workspace: usize,
    ) -> Result<Arc<NameTable>> {
        let set = self.names.current();
        let ranks = NameRanks::new(None, std::slice::from_ref(&set), &self.backing)?;
        let (new_ids, _new_ids) = ranks.of_set(&set)?;

        let resources = &self.backing.resources;
        let occupied: Vec<_> = self.shards.iter().filter(|follower| lock(follower).shard.held_bytes() != 0).collect();
        let wanted = occupied.len() / SHARDS_PER_TASK;
        let (workers, _workspace) = resources.budget.reserve_workers("finishing this result", workspace, wanted)?;
        let conclude = |(): &mut (), follower: &Mutex<QueuedShard>| {
            let shard = match ending {
                ResultTiming::Snapshot => lock(follower).shard.clone(),
                ResultTiming::Final => lock(follower).take_shard(),
            };
            conclusion.take(shard, &*set, Some(&new_ids), |_| {})
        };
        resources.pass(occupied.into_iter(), workers, || (), conclude)?;
        Ok(ranks.table)
    }
}

impl Spill for SumTable {
    /// The sums go first, since without them the names can go too.
    fn spill(&self, _: usize) -> Result<()> {
        let set = self.names.current();
        if set.held_bytes() == 0 {
            Ok(())
        } else if self.is_spilled() {
            self.names.retire(&set)
        } else {
            self.spill_sums()
        }
    }
}

impl QueuedShard {
    /// Takes what is new in `rounds` as far as the budget allows, and returns whether that was all.
    fn follow(&mut self, number: usize, rounds: &VecDeque<Arc<QueueRound>>) -> Result<bool> {
        for round in rounds {
            let addends = round.after(self.inputs_taken);
            for addend in addends {
                if addend.has_terms_for(number) {
                    if !self.memory.try_cover(self.shard.most_bytes_with(addend.terms(number..number + 1))) {
                        return Ok(false);
                    }
                    self.shard.add(addend.terms(number..number + 1), &*addend.names)?;
                }
                self.inputs_taken += 1;
            }
            if !addends.is_empty() {
                round.shards_left.fetch_sub(1, Relaxed);
            }
        }
        self.memory.shrink_to(self.shard.held_bytes());
        Ok(true)
    }

    fn take_shard(&mut self) -> SumShard {
        self.memory.shrink_to(0);
        std::mem::take(&mut self.shard)
    }

    fn spill(
        &mut self,
        number: usize,
        rounds: &VecDeque<Arc<QueueRound>>,
        terms: &mut PieceList,
    ) -> Result<SumWarnings> {
        let mut kept = Ok(());
        let warnings = std::mem::take(&mut self.shard).into_terms(|context, term| {
            if kept.is_ok() {
                kept = terms.push(|out| pack_term(out, context, term));
            }
        });
        kept?;
        self.memory.shrink_to(0);
        // A thread that still has a copy of the rounds finds nothing new in them.
        let inputs_taken = std::mem::replace(&mut self.inputs_taken, u64::MAX);
        for addend in rounds.iter().flat_map(|round| round.after(inputs_taken)) {
            addend.pack_terms(number..number + 1, terms)?;
        }
        Ok(warnings)
    }
}
