//! What every step of reading a recording needs: the input, the wanted programs and the memory limit.

use crate::binary::sampled::SampledPrograms;
use crate::diagnostic::Result;
use crate::profile::Input;
use crate::system::{Priority, Reservation, Resources};

/// Whether a recording is an error if its programs are not at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProgramNeed {
    /// No program is needed. Without one, the recording is only checked for damage.
    Optional,
    /// Some programs must be named, but a recording may have none of them, as on a host where they did not run.
    Named,
    /// The recording must have one of them. This is for a caller that deletes its inputs, and can wait for a program.
    Recorded,
}

/// What is needed to read one recording.
#[derive(Clone, Copy)]
pub(super) struct RecordingContext<'a> {
    pub input: &'a Input<'a>,
    pub wanted: &'a SampledPrograms,
    pub need: ProgramNeed,
    pub resources: &'a Resources,
}

/// A reservation of memory for a table that grows while a recording is read.
pub(super) struct GrowingReservation<'a> {
    context: RecordingContext<'a>,
    pub held: Reservation,
}

impl<'a> GrowingReservation<'a> {
    pub fn new(context: RecordingContext<'a>) -> Self {
        Self { context, held: context.resources.budget.nothing(Priority::Work) }
    }

    /// Makes room for a table of `bytes`, and for its copy while it grows. It also fails once the merge is cancelled.
    pub fn cover(&mut self, bytes: usize) -> Result<()> {
        self.context.resources.progress.check_cancelled()?;
        let missing = bytes.saturating_mul(2).saturating_sub(self.held.bytes());
        if missing != 0 {
            let RecordingContext { input, resources, .. } = self.context;
            self.held.join(input.reserve_for("reading this recording", &resources.budget, missing + bytes / 4)?);
        }
        Ok(())
    }
}
