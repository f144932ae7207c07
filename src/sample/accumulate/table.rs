//! The merged functions, in shards that each take the inputs in input order, but on any thread and at their own pace.
//!
//! Which checksum wins, whose attributes stay and which input overflows a count all depend on that order. So a commit
//! only puts its input in a queue, and threads that pass by later bring the shards up to date. A thread skips a shard
//! that another is working on, so none waits.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;

use super::addend::{Addend, SHARDS};
use super::interner::Interner;
use super::queue::{Ledger, OrderedSamples, Queue, Round};
use super::shard::Shard;
use crate::diagnostic::{Error, Fault, Result};
use crate::system::{SharedMutex, into_inner, lock};

/// With more than this in the queue, threads wait for a busy shard, so that a slow one cannot fall behind for ever.
const MOST_QUEUED_BYTES: usize = 256 << 20;
/// Each thread starts this many shards after the one before, so that they seldom meet.
const START_STRIDE: usize = 97;
const SHARDS_PER_TASK: usize = 8;

pub(super) struct Table {
    queue: SharedMutex<Queue>,
    /// Whether the queue may have something for the shards. Most small inputs find that it has not, without a lock.
    has_work: AtomicBool,
    shards: Vec<Mutex<Follower>>,
    next_start: AtomicUsize,
    held_bytes: AtomicUsize,
    /// What a shard has met. It lacks part of an input then, so the merge cannot go on.
    failure: OnceLock<Error>,
}

/// A shard, and how far it has followed the queue.
#[derive(Clone, Default)]
struct Follower {
    shard: Shard,
    next_round: u64,
    /// For the index of each name, whether the symbol list has it. The first shard keeps this for all.
    listed: Vec<bool>,
}

/// The table at one moment, with every committed input in it.
pub(super) struct Standing {
    pub ledger: Ledger,
    pub shards: Vec<Shard>,
    pub listed: Vec<bool>,
}

impl Default for Table {
    fn default() -> Self {
        let (queue, has_work, next_start, held_bytes, failure) = Default::default();
        Self {
            queue,
            has_work,
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            next_start,
            held_bytes,
            failure,
        }
    }
}

impl Table {
    pub fn commit(&self, ticket: OrderedSamples) {
        self.with_queue(|queue| queue.commit(ticket));
    }

    fn with_queue<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let mut queue = self.queue.lock();
        let result = change(&mut queue);
        let has_work = !queue.rounds.is_empty() || !queue.waiting.is_empty();
        if self.has_work.load(Relaxed) != has_work {
            self.has_work.store(has_work, Relaxed);
        }
        result
    }

    /// Brings the shards that are free up to date with the queue.
    pub fn catch_up(&self, names: &Interner) {
        if !self.has_work.load(Relaxed) {
            return;
        }
        let rounds = self.with_queue(|queue| {
            queue.advance();
            queue.rounds.clone()
        });
        if rounds.is_empty() {
            return;
        }
        let must_wait = rounds.iter().map(|round| round.bytes).sum::<usize>() > MOST_QUEUED_BYTES;
        let start = self.next_start.fetch_add(START_STRIDE, Relaxed);
        (0..SHARDS).into_par_iter().with_min_len(SHARDS_PER_TASK).for_each(|step| {
            let number = start.wrapping_add(step) % SHARDS;
            let follower = &self.shards[number];
            if let Some(mut follower) = if must_wait { Some(lock(follower)) } else { follower.try_lock().ok() } {
                self.follow(&mut follower, number, &rounds, names);
            }
        });
        // The rounds are freed after the lock is released, when the copies above go.
        self.with_queue(|queue| queue.rounds.retain(|round| round.shards_left.load(Relaxed) != 0));
    }

    fn follow(&self, follower: &mut Follower, number: usize, rounds: &VecDeque<Arc<Round>>, names: &Interner) {
        let bytes_before = follower.shard.held_bytes();
        let next_round = follower.next_round;
        for round in rounds.iter().filter(|round| round.number >= next_round) {
            let mut addends = round.places.iter().filter_map(|place| place.addend());
            if let Err(error) = addends.try_for_each(|addend| follower.add(addend, number, names)) {
                _ = self.failure.set(error);
            }
            follower.next_round = round.number + 1;
            round.shards_left.fetch_sub(1, Relaxed);
        }
        if follower.shard.held_bytes() != bytes_before {
            self.held_bytes.fetch_add(follower.shard.held_bytes().wrapping_sub(bytes_before), Relaxed);
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes.load(Relaxed)
    }

    pub fn check_whole(&self) -> Result<()> {
        match self.failure.get() {
            Some(failure) => Err(Error::new(failure.kind(), failure).with_fault(Fault::System)),
            None => Ok(()),
        }
    }

    /// A copy that has every input whole or not at all. Commits wait for it.
    pub fn snapshot(&self, names: &Interner) -> Result<Standing> {
        self.catch_up(names);
        // No job of the pool may run here while the queue is locked, so this part is serial.
        let mut queue = self.queue.lock();
        queue.flush();
        self.has_work.store(true, Relaxed);
        // These are behind an input that another thread is still adding, so only the copy takes them now.
        let overtaking: Vec<_> = queue.waiting.iter().filter_map(|place| place.addend()).collect();
        let copies = self.shards.iter().enumerate().map(|(number, follower)| {
            let mut follower = lock(follower);
            self.follow(&mut follower, number, &queue.rounds, names);
            let mut copy = follower.clone();
            overtaking.iter().try_for_each(|addend| copy.add(addend, number, names)).map(|()| copy)
        });
        let mut standing = Standing::new(queue.ledger.clone(), copies.collect::<Result<_>>()?);
        overtaking.iter().for_each(|addend| standing.ledger.record(addend));
        Ok(standing)
    }

    /// Takes all that has been committed out of the table.
    pub fn drain(&mut self, names: &Interner) -> Standing {
        self.with_queue(Queue::flush);
        self.catch_up(names);
        let followers = std::mem::take(&mut self.shards).into_iter().map(into_inner);
        Standing::new(std::mem::take(&mut self.queue.lock().ledger), followers.collect())
    }
}

impl Follower {
    #[inline]
    fn add(&mut self, addend: &Addend, number: usize, names: &Interner) -> Result<()> {
        for id in addend.symbols.iter().take_while(|_| number == 0) {
            if self.listed.len() <= id.index() {
                self.listed.resize(id.index() + 1, false);
            }
            self.listed[id.index()] = true;
        }
        if addend.functions_of_shard(number).is_empty() { Ok(()) } else { self.shard.add(addend, number, names) }
    }
}

impl Standing {
    fn new(ledger: Ledger, mut followers: Vec<Follower>) -> Self {
        let listed = std::mem::take(&mut followers[0].listed);
        Self { ledger, listed, shards: followers.into_iter().map(|follower| follower.shard).collect() }
    }
}
