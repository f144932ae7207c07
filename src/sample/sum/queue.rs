//! The inputs in input order, between their commit and the last shard that takes them.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use super::addend::{Addend, SHARDS};
use super::journal::{Journal, JournalSegment};
use crate::diagnostic::Result;
use crate::profile::store::Backing;
use crate::system::lock;

/// Small inputs wait until they hold this much together, so that a visit to every shard is worth its cost.
const ROUND_BYTES: usize = 1 << 20;

/// The functions of an input, once it has been added.
pub(super) enum ArrivedFunctions {
    Parsed(Box<Addend>),
    /// Its thread has packed them, since the table had gone to the store by then.
    Packed(JournalSegment),
    /// Adding it has failed.
    Nothing,
}

/// An input's place in the queue. Its functions may arrive before or after it is committed.
#[derive(Default)]
pub(super) struct QueuePlace(Mutex<Option<ArrivedFunctions>>);

/// The right to fill a place. Dropping it fills the place with nothing, so that the queue never waits in vain.
pub(super) struct PlaceHolder(Option<Arc<QueuePlace>>);

impl PlaceHolder {
    pub fn new() -> (Self, Arc<QueuePlace>) {
        let place = Arc::new(QueuePlace::default());
        (Self(Some(Arc::clone(&place))), place)
    }

    pub fn fill(&mut self, arrival: ArrivedFunctions) {
        if let Some(place) = self.0.take() {
            *lock(&place.0) = Some(arrival);
        }
    }
}

impl Drop for PlaceHolder {
    fn drop(&mut self) {
        self.fill(ArrivedFunctions::Nothing);
    }
}

/// Consecutive inputs, which a shard takes in one visit.
pub(super) struct QueueRound {
    /// How many inputs came before them.
    pub first: u64,
    pub addends: Vec<Addend>,
    pub bytes: usize,
    pub shards_left: AtomicUsize,
}

pub(super) struct InputQueue {
    /// The rounds that some shard has yet to take.
    pub rounds: VecDeque<Arc<QueueRound>>,
    /// The inputs of the next round.
    open: Vec<Addend>,
    open_bytes: usize,
    inputs_in_rounds: u64,
    /// The inputs after those, of which the first still waits for its functions.
    pub waiting: VecDeque<Arc<QueuePlace>>,
    /// Once the table has gone to the store, the inputs go here and into no round.
    pub journal: Option<Journal>,
    backing: Arc<Backing>,
}

impl InputQueue {
    pub fn new(backing: &Arc<Backing>) -> Self {
        Self {
            rounds: VecDeque::new(),
            open: Vec::new(),
            open_bytes: 0,
            inputs_in_rounds: 0,
            waiting: VecDeque::new(),
            journal: None,
            backing: Arc::clone(backing),
        }
    }

    /// Passes on the inputs whose functions have arrived.
    pub fn advance(&mut self) -> Result<()> {
        while let Some(arrival) = self.waiting.front().and_then(|place| lock(&place.0).take()) {
            self.waiting.pop_front();
            match arrival {
                ArrivedFunctions::Parsed(addend) => self.take_parsed(*addend)?,
                ArrivedFunctions::Packed(segment) => {
                    self.journal.get_or_insert_with(|| Journal::new(&self.backing)).push(segment)?
                }
                ArrivedFunctions::Nothing => {}
            }
        }
        Ok(())
    }

    fn take_parsed(&mut self, addend: Addend) -> Result<()> {
        if let Some(journal) = &mut self.journal {
            return journal.push(addend.into_segment(&self.backing)?);
        }
        self.open_bytes += addend.memory.bytes();
        self.open.push(addend);
        if self.open_bytes >= ROUND_BYTES.min(self.backing.resources.budget.largest_buffer() / 4) {
            self.close_round();
        }
        Ok(())
    }

    /// Makes a round of the inputs that are in none yet, however small they are.
    pub fn close_round(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let round = QueueRound {
            first: self.inputs_in_rounds,
            addends: std::mem::take(&mut self.open),
            bytes: std::mem::take(&mut self.open_bytes),
            shards_left: AtomicUsize::new(SHARDS),
        };
        self.inputs_in_rounds += round.addends.len() as u64;
        self.rounds.push_back(Arc::new(round));
    }
}

impl QueueRound {
    /// The inputs that are left for a shard which has `taken` so many in all.
    #[inline]
    pub fn after(&self, taken: u64) -> &[Addend] {
        let skipped = taken.saturating_sub(self.first).min(self.addends.len() as u64);
        &self.addends[skipped as usize..]
    }
}
