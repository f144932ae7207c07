//! What each thing in the tables of a sum takes, and how those tables draw on the budget.
//!
//! Each figure includes the thing's entries in hash tables, at the moment when those are at their emptiest.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use crate::diagnostic::Result;
use crate::memprof::records::{HeapCall, HeapRecord};
use crate::memprof::stacks::StackTree;
use crate::profile::Input;
use crate::system::{Budget, Priority, Reservation, lock};

pub(super) const FRAME_BYTES: usize = 44;
pub(super) const NODE_BYTES: usize = 32;
pub(super) const RECORD_BYTES: usize = 160;
pub(super) const CALL_BYTES: usize = 112;
pub(super) const CALLEE_BYTES: usize = 80;
pub(super) const SUMMED_CONTEXT_BYTES: usize = 352;
/// An address of a raw profile that has been symbolized, apart from its frames.
pub(super) const ADDRESS_BYTES: usize = 144;
/// A stack of such addresses, apart from four bytes for each.
pub(super) const ADDRESS_STACK_BYTES: usize = 112;

/// An input's reservation grows by at least this much, so that it seldom touches the budget.
const GROWTH_STEP: usize = 64 << 10;

pub(super) fn stack_bytes(tree: &StackTree) -> usize {
    tree.frames.len() * FRAME_BYTES + (tree.nodes.len() - 1) * NODE_BYTES
}

pub(super) fn call_bytes(call: &HeapCall) -> usize {
    CALL_BYTES + call.callees.len() * CALLEE_BYTES
}

pub(super) fn record_bytes(record: &HeapRecord) -> usize {
    RECORD_BYTES + record.calls.iter().map(call_bytes).sum::<usize>()
}

/// Makes the reservation of an input that is being checked cover `bytes` in all.
#[inline]
pub(super) fn cover(input: &Input<'_>, budget: &Budget, reservation: &mut Reservation, bytes: usize) -> Result<()> {
    if bytes > reservation.bytes() {
        reservation.join(input.reserve(budget, (bytes - reservation.bytes()).max(GROWTH_STEP))?);
    }
    Ok(())
}

/// The memory of the tables of one sum.
///
/// A table grows only by what an input has reserved while it was checked. So only a check can run out of memory, and a
/// check can be tried again.
pub(super) struct TableMemory {
    pub budget: Budget,
    reservation: Mutex<Reservation>,
    /// All that the tables have taken. It can still be read once they are gone.
    taken: Arc<AtomicUsize>,
}

impl TableMemory {
    pub fn new(budget: &Budget, taken: Arc<AtomicUsize>) -> Self {
        Self { budget: budget.clone(), reservation: budget.nothing(Priority::Work).into(), taken }
    }

    /// Keeps the bytes by which the tables have `grown` out of what an input had `reserved`, and frees the rest.
    ///
    /// Others may be asked to make room, so the caller must hold no lock.
    pub fn keep(&self, mut reserved: Reservation, grown: usize) {
        reserved.shrink_to(grown);
        if grown > reserved.bytes() {
            reserved.join(self.budget.overdraw(grown - reserved.bytes()));
        }
        if grown != 0 {
            self.taken.fetch_add(grown, Relaxed);
            lock(&self.reservation).join(reserved);
        }
    }

    /// Hands the memory to a result that has taken the tables over.
    pub fn take(&self) -> Reservation {
        std::mem::replace(&mut lock(&self.reservation), self.budget.nothing(Priority::Work))
    }
}
