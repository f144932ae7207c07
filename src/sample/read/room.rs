//! The memory that one input may hold while it is parsed.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::profile::Input;
use crate::system::{Budget, Priority, Reservation, into_inner, lock};

const READING: &str = "reading this profile";
/// An input that cannot go to the store seldom needs more than this many times its size, from reading to writing.
const MOST_GROWTH: usize = 48;

/// The memory limit of a reader. Before it holds much, a reader asks here, and if it is refused the input is read again
/// into the store.
pub(in crate::sample) struct ParsingRoom<'a> {
    input: &'a Input<'a>,
    budget: &'a Budget,
    /// Whether the input's format can be read into the store.
    is_optional: bool,
    memory: Mutex<Reservation>,
    is_exceeded: AtomicBool,
}

impl<'a> ParsingRoom<'a> {
    /// Room for an input that can go to the store instead. It may take half of the budget.
    pub fn optional(input: &'a Input<'a>, budget: &'a Budget) -> Self {
        Self { is_optional: true, ..Self::required(input, budget) }
    }

    pub fn required(input: &'a Input<'a>, budget: &'a Budget) -> Self {
        let memory = Mutex::new(budget.nothing(Priority::Work));
        Self { input, budget, is_optional: false, memory, is_exceeded: AtomicBool::new(false) }
    }

    /// What parsed inputs leave free, so that a large one can always be read in parts of no more than this.
    pub fn spare_bytes(budget: &Budget) -> usize {
        budget.largest_buffer() / 2
    }

    /// Whether the reader has failed only because the input does not fit, now or at all.
    pub fn is_exceeded(&self) -> bool {
        self.is_exceeded.load(Relaxed)
    }

    /// Whether `bytes` are so little of the room that a closer estimate is not worth any time.
    pub(super) fn is_ample_for(&self, bytes: usize) -> bool {
        bytes <= self.budget.largest_buffer()
    }

    /// Reserves `bytes` more.
    pub(super) fn hold(&self, bytes: usize) -> Result<()> {
        let held = lock(&self.memory).bytes();
        if self.is_optional {
            let is_too_large = held.saturating_add(bytes) / 2 > self.budget.largest_buffer();
            if is_too_large || bytes.saturating_add(Self::spare_bytes(self.budget)) > self.budget.free_for_work() {
                return Err(self.exceed(self.budget.too_small(READING, bytes)));
            }
        }
        match self.input.reserve(self.budget, bytes) {
            Ok(more) => {
                lock(&self.memory).join(more);
                Ok(())
            }
            Err(error) if error.kind() != ErrorKind::OutOfMemory || error.can_wait() => Err(error),
            Err(error) if self.is_optional => Err(self.exceed(error)),
            Err(_) => {
                Err(self.budget.too_small(READING, bytes.max(self.input.bytes.len().saturating_mul(MOST_GROWTH))))
            }
        }
    }

    fn exceed(&self, error: Error) -> Error {
        self.is_exceeded.store(true, Relaxed);
        error
    }

    /// Makes the reservation `bytes`, once it is known what the input needs from now on.
    pub fn settle(&self, bytes: usize) -> Result<()> {
        lock(&self.memory).shrink_to(bytes);
        let missing = bytes - lock(&self.memory).bytes();
        if missing == 0 { Ok(()) } else { self.hold(missing) }
    }

    pub fn into_reservation(self) -> Reservation {
        into_inner(self.memory)
    }
}
