//! The memory that one input may hold while it is read.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::diagnostic::{ErrorKind, Result};
use crate::profile::Input;
use crate::profile::store::Backing;
use crate::system::Reservation;

/// The memory limit of a reader. Before it holds much, a reader asks here, and if it is refused it puts the records
/// into a store.
pub(in crate::instr) struct ReadingRoom<'a> {
    input: &'a Input<'a>,
    pub(super) backing: &'a Arc<Backing>,
    /// Whether the merge maps paths, and so needs the names of call targets that are static functions.
    pub(super) wants_static_targets: bool,
    bytes: Cell<usize>,
    reservations: RefCell<Vec<Reservation>>,
}

impl<'a> ReadingRoom<'a> {
    pub fn new(input: &'a Input<'a>, backing: &'a Arc<Backing>, wants_static_targets: bool) -> Self {
        Self { input, backing, wants_static_targets, bytes: Cell::new(0), reservations: RefCell::default() }
    }

    /// Whether one input may hold `bytes` more. The answer does not depend on what other inputs hold.
    pub(super) fn allows(&self, bytes: usize) -> bool {
        self.bytes.get().saturating_add(bytes) / 2 <= self.backing.resources.budget.largest_buffer()
    }

    /// Reserves `bytes` and returns true, unless that is more than one input may hold, or than waiting would free.
    pub(super) fn try_hold(&self, bytes: usize) -> Result<bool> {
        if !self.allows(bytes) {
            return Ok(false);
        }
        match self.hold(bytes) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && !error.can_wait() => Ok(false),
            held => held.map(|()| true),
        }
    }

    /// Reserves what the reader cannot do without.
    pub(super) fn hold(&self, bytes: usize) -> Result<()> {
        /// Amounts up to this are not reserved, since the allowance for each thread's buffers covers them.
        const UNRESERVED_BYTES: usize = 64 << 10;
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > UNRESERVED_BYTES {
            self.reservations.borrow_mut().push(self.input.reserve(&self.backing.resources.budget, bytes)?);
        }
        Ok(())
    }

    /// The reservations, which must last as long as the checked input.
    pub fn into_reservations(self) -> Vec<Reservation> {
        self.reservations.into_inner()
    }
}
