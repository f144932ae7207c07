//! Caches of the programs and translation units in earlier raw inputs, with a running sum for each.
//!
//! The second time that a program is seen, its checked layout is kept. Each later run is recognised by comparing bytes,
//! and its whole counter section is added to a running sum, with no work for each function. Programs that run only
//! once still share translation units, whose counters add up in the order that they lie in.

mod evicted;
mod program_sums;
mod programs;
mod unit_sums;
mod units;

use std::ops::Range;
use std::sync::Arc;

use self::program_sums::ProgramSum;
use self::programs::ProgramCache;
use self::unit_sums::{UnitAdder, UnitSums};
use self::units::UnitCache;
use crate::codec::names::Chunk;
use crate::diagnostic::Result;
use crate::instr::origin::RecordSource;
use crate::instr::read::raw::context::{ProgramCandidates, ProgramSize, Recall};
use crate::instr::read::raw::known::KnownProgram;
use crate::instr::read::raw::run::CheckedDump;
use crate::instr::read::raw::unit::{NameUnit, UnitRecall};
use crate::instr::record::RecordRef;
use crate::system::Budget;

/// What each cache may take however small the result is, and how many times the result it may take beyond that. These
/// keep memory in proportion to the job where the limit is high.
const PROGRAM_CAP: (usize, usize) = (128 << 20, 3);
const UNIT_CAP: (usize, usize) = (64 << 20, 2);

pub(super) struct Caches {
    programs: ProgramCache,
    units: UnitCache,
}

/// A sum that has left its cache, and has yet to reach the table.
pub(super) enum EvictedSum {
    Program(Box<ProgramSum>),
    Unit(Arc<UnitSums>),
}

impl Caches {
    pub fn new(budget: &Budget) -> Self {
        let caches = Self { programs: ProgramCache::new(budget), units: UnitCache::new(budget) };
        caches.follow_result(0);
        caches
    }

    /// Lets the caches grow with a result that now has `bytes`.
    pub fn follow_result(&self, bytes: usize) {
        let cap = |(least, times): (usize, usize)| bytes.saturating_mul(times).max(least);
        self.programs.raise_cap(cap(PROGRAM_CAP));
        self.units.raise_cap(cap(UNIT_CAP));
    }

    /// Adds a whole run to the sums of its program, and returns true, if the program is kept.
    pub fn add_to_program(&self, dump: &CheckedDump<'_>, source: RecordSource<'_>) -> bool {
        let sums = dump.program.as_ref().and_then(|program| self.programs.sums_of(program));
        sums.is_some_and(|sums| sums.add(&dump.counts, source))
    }

    /// Adds some functions of a run to the sums of their units, and returns the indices of those that are not taken there.
    pub fn add_to_units(&self, dump: &CheckedDump<'_>, range: Range<usize>, source: RecordSource<'_>) -> Vec<usize> {
        let mut rest = Vec::new();
        let mut indices = range.clone();
        for functions in dump.layout.functions[range].chunk_by(|a, b| a.name.unit == b.name.unit) {
            let sums = self.units.sums_of(dump.layout.names.unit(functions[0].name));
            let mut adder = sums.as_ref().and_then(|sums| sums.adder(&dump.counts.counters, dump.counts.bound, source));
            for (function, index) in functions.iter().zip(&mut indices) {
                let take = |adder: &mut UnitAdder<'_>| {
                    adder.take(function.name.index as usize, function.hash, function.counters.range())
                };
                if function.has_extras() || !adder.as_mut().is_some_and(take) {
                    rest.push(index);
                }
            }
        }
        rest
    }

    /// Takes the sums that were evicted to make room for others.
    pub fn take_evicted(&self) -> Vec<EvictedSum> {
        let programs = self.programs.take_evicted().into_iter().map(|sum| EvictedSum::Program(Box::new(sum)));
        programs.chain(self.units.take_evicted().into_iter().map(EvictedSum::Unit)).collect()
    }

    /// Empties the caches.
    pub fn take_all(&self) -> Vec<EvictedSum> {
        self.programs.evict_all();
        self.units.evict_all();
        self.take_evicted()
    }
}

impl UnitRecall for Caches {
    fn remembers_units_of(&self, section_size: usize) -> bool {
        self.units.has_room_for(section_size)
    }

    fn unit(&self, chunk: &Chunk<'_>) -> Result<Arc<NameUnit>> {
        self.units.get_or_read(chunk)
    }
}

impl Recall for Caches {
    fn programs(&self, fingerprint: u32) -> ProgramCandidates {
        self.programs.candidates(fingerprint)
    }

    fn offer(
        &self,
        candidates: &ProgramCandidates,
        size: ProgramSize,
        make: &dyn Fn() -> KnownProgram,
    ) -> Option<Arc<KnownProgram>> {
        self.programs.keep(candidates, size, make)
    }
}

impl EvictedSum {
    /// Hands the sums to `add`, as records, perhaps from several threads.
    pub fn add_with(self, add: impl Fn(&[RecordRef<'_>], RecordSource<'_>) -> Result<()> + Sync) -> Result<()> {
        match self {
            Self::Program(sum) => sum.add_with(add),
            Self::Unit(sums) => sums.take(add),
        }
    }
}
