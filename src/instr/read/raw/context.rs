//! What the reader of raw profiles is given beside their bytes.

use std::sync::Arc;

use super::known::KnownProgram;
use super::unit::UnitRecall;
use super::wild::WildCounters;
use crate::binary::Binaries;
use crate::instr::read::room::ReadingRoom;

#[derive(Clone, Copy)]
pub(in crate::instr) struct ReadContext<'a> {
    pub binaries: &'a Binaries,
    pub recall: Option<&'a dyn Recall>,
    pub wild: WildCounters,
    /// The memory limit of the reader. Without one, it holds whatever it needs.
    pub room: Option<&'a ReadingRoom<'a>>,
}

/// What the caller remembers of earlier inputs, so that the reader need not check the same bytes again.
pub(in crate::instr) trait Recall: UnitRecall {
    /// The programs that have this fingerprint.
    fn programs(&self, fingerprint: u32) -> ProgramCandidates;

    /// Offers a program that was not among the `candidates`. If the caller wants it, it calls `make` and returns that.
    fn offer(
        &self,
        candidates: &ProgramCandidates,
        size: ProgramSize,
        make: &dyn Fn() -> KnownProgram,
    ) -> Option<Arc<KnownProgram>>;
}

/// The remembered programs that have one fingerprint.
pub(in crate::instr) struct ProgramCandidates {
    pub fingerprint: u32,
    pub programs: Vec<Arc<KnownProgram>>,
    /// When the fingerprint was last seen, on the caller's clock. A program that runs only once is not worth
    /// remembering.
    pub last_seen: Option<u64>,
}

/// The memory that it takes to remember a program.
#[derive(Clone, Copy)]
pub(in crate::instr) struct ProgramSize {
    /// The bytes of the [`KnownProgram`].
    pub known: usize,
    /// The bytes of the counters and the bitmap of one run, once they are widened to words.
    pub counts: usize,
}
