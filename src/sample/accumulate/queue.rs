//! The inputs in input order, between their commit and the last shard that takes them.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

use super::addend::{Addend, SHARDS};
use crate::diagnostic::Warnings;
use crate::profile::{OrderedPart, Shape, ShapeInputs};
use crate::sample::kind::{Kind, Kinds};
use crate::sample::profile::Origin;

/// Small inputs wait until they hold this much together, so that a visit to every shard is worth its cost.
const ROUND_BYTES: usize = 1 << 20;

/// An input's place in the queue. Its functions may arrive before or after it is committed.
#[derive(Default)]
pub(super) struct Place(OnceLock<Option<Addend>>);

impl Place {
    /// `None` until the functions have arrived, and for an input that was given up.
    pub fn addend(&self) -> Option<&Addend> {
        self.0.get()?.as_ref()
    }
}

/// The right to fill a [`Place`]. Dropping it leaves the place empty, so that the queue never waits in vain.
#[derive(Default)]
pub(super) struct Reservation(pub Arc<Place>);

impl Reservation {
    pub fn fill(self, addend: Addend) {
        _ = self.0.0.set(Some(addend));
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        _ = self.0.0.set(None);
    }
}

/// What a commit needs of an input.
pub(crate) struct OrderedSamples {
    pub(super) place: Arc<Place>,
    pub(super) kind: Kind,
    pub(super) has_functions: bool,
    pub(super) held_bytes: usize,
}

impl OrderedPart for OrderedSamples {
    fn held_bytes(&self) -> usize {
        self.held_bytes
    }
}

/// What the inputs tell beside their functions.
#[derive(Clone, Default)]
pub(super) struct Ledger {
    pub kinds: Kinds,
    pub origin: Origin,
    pub warnings: Warnings,
    /// How many inputs had each shape.
    pub shapes: HashMap<Shape, ShapeInputs>,
    /// The order and the name of each input that had any.
    pub inputs: Vec<(u64, String)>,
}

impl Ledger {
    pub fn record(&mut self, addend: &Addend) {
        self.origin.include(addend.origin);
        for &shape in &addend.shapes {
            self.shapes.entry(shape).or_insert(ShapeInputs { count: 0, first: addend.order }).count += 1;
        }
        if !addend.shapes.is_empty() {
            self.inputs.push((addend.order, addend.name.clone()));
        }
        self.warnings.extend(addend.functions.warnings.iter().cloned());
    }
}

/// Consecutive inputs, which a shard takes in one visit.
pub(super) struct Round {
    pub number: u64,
    pub places: Vec<Arc<Place>>,
    pub bytes: usize,
    pub shards_left: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Queue {
    pub ledger: Ledger,
    /// The rounds that some shard has yet to take.
    pub rounds: VecDeque<Arc<Round>>,
    /// The inputs of the next round.
    open: Vec<Arc<Place>>,
    open_bytes: usize,
    next_round: u64,
    /// The inputs after those, of which the first still waits for its functions.
    pub waiting: VecDeque<Arc<Place>>,
}

impl Queue {
    /// Takes the next input.
    pub fn commit(&mut self, ticket: OrderedSamples) {
        self.ledger.kinds.note(ticket.kind, ticket.has_functions);
        self.waiting.push_back(ticket.place);
        self.advance();
    }

    /// Puts the inputs whose functions have arrived into rounds.
    pub fn advance(&mut self) {
        while self.waiting.front().is_some_and(|place| place.0.get().is_some())
            && let Some(place) = self.waiting.pop_front()
        {
            let Some(addend) = place.addend() else { continue };
            self.ledger.record(addend);
            self.open_bytes += addend.held_bytes;
            self.open.push(place);
            if self.open_bytes >= ROUND_BYTES {
                self.close_round();
            }
        }
    }

    /// The same, however small the last round is.
    pub fn flush(&mut self) {
        self.advance();
        if !self.open.is_empty() {
            self.close_round();
        }
    }

    fn close_round(&mut self) {
        let places = std::mem::take(&mut self.open);
        let bytes = std::mem::take(&mut self.open_bytes);
        let round = Round { number: self.next_round, places, bytes, shards_left: AtomicUsize::new(SHARDS) };
        self.rounds.push_back(Arc::new(round));
        self.next_round += 1;
    }
}
