//! What earlier inputs of a merge have taught, and the sums that are kept with it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::layout::Layout;
use super::programs::Programs;
use super::sums::{Overflow, Sum, Sums};
use super::unit::Unit;
use super::units::Units;
use crate::diagnostic::Result;
use crate::instr::origin::Source;
use crate::instr::record::RecordRef;
use crate::system::{Memory, Share};

/// What each cache may take however small the result is, and how many times the result it may take beyond that.
const PROGRAM_BUDGET: (usize, usize) = (128 << 20, 3);
const UNIT_BUDGET: (usize, usize) = (64 << 20, 2);

pub(in crate::instr) struct Caches {
    pub(super) units: Units,
    pub(super) programs: Programs,
    overflow: Arc<Overflow>,
    /// No cache takes more, however large the result grows.
    most_bytes: usize,
}

/// Sums that have left their cache, and have yet to reach the result.
pub(in crate::instr) struct Summed(Of);

#[allow(clippy::large_enum_variant, reason = "only a few exist at a time")]
enum Of {
    Program(Sum),
    Unit(Arc<Unit>),
}

impl Caches {
    pub fn new(memory: &Memory) -> Self {
        let most_bytes = memory.spilling_share(Share::CACHE);
        let overflow = Arc::new(Overflow::new(most_bytes.min(PROGRAM_BUDGET.0)));
        let caches = Self { units: Units::default(), programs: Programs::default(), overflow, most_bytes };
        caches.follow_result(0);
        caches
    }

    /// Lets the budgets grow with a result that now has `bytes`.
    pub fn follow_result(&self, bytes: usize) {
        let raise = |budget: &AtomicUsize, (least, times): (usize, usize)| {
            let wanted = bytes.saturating_mul(times).max(least).min(self.most_bytes);
            if budget.load(Relaxed) < wanted {
                budget.store(wanted, Relaxed);
            }
        };
        raise(&self.programs.budget, PROGRAM_BUDGET);
        raise(&self.units.budget, UNIT_BUDGET);
    }

    pub(super) fn new_sums(&self, layout: &Arc<Layout>, bytes_each: usize) -> Sums {
        Sums::new(Arc::clone(layout), bytes_each, Arc::clone(&self.overflow))
    }

    /// The sums that had to make room.
    pub fn take_evicted(&self) -> Vec<Summed> {
        let programs = self.overflow.take().into_iter().map(Of::Program);
        programs.chain(self.units.take_evicted().into_iter().map(Of::Unit)).map(Summed).collect()
    }

    /// Empties the caches.
    pub fn take_all(&self) -> Vec<Summed> {
        self.programs.evict_all();
        self.units.evict_all();
        self.take_evicted()
    }
}

impl Summed {
    /// Hands the sums to `add`, as records, perhaps from several threads.
    pub fn add_with(self, add: impl Fn(&[RecordRef<'_>], Source<'_>) -> Result<()> + Sync) -> Result<()> {
        match self.0 {
            Of::Program(sum) => sum.add_with(add),
            Of::Unit(unit) => unit.take_sums(add),
        }
    }
}
