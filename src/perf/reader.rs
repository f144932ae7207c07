//! Reading recordings against the programs that are wanted, within a merge's memory.

use std::sync::OnceLock;

use super::recording::Recording;
use super::{data, script, unsymbolized};
use crate::binary::Binaries;
use crate::binary::sampled::SampledPrograms;
use crate::diagnostic::{Error, Result};
use crate::profile::{Input, RecordingFormat};
use crate::system::{Priority, Reservation, Resources};
use crate::text;

/// How much a caller insists on the programs of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProgramNeed {
    /// Without any, only the recording itself is checked.
    Optional,
    /// Some must be named. A recording may have none of them, as that of a host on which they did not run.
    Named,
    /// The recording must have one of them. This is for a caller that deletes its inputs, and can wait for a program.
    Recorded,
}

/// Reads recordings on any thread, and each of their programs once.
pub(crate) struct RecordingReader {
    binaries: Binaries,
    /// The files are looked at when the first recording comes, which in most merges is never.
    wanted: OnceLock<Result<SampledPrograms>>,
    need: ProgramNeed,
    pub(super) resources: Resources,
}

/// What the reading of one recording draws on.
#[derive(Clone, Copy)]
pub(super) struct RecordingContext<'a> {
    pub input: &'a Input<'a>,
    pub wanted: &'a SampledPrograms,
    pub need: ProgramNeed,
    pub resources: &'a Resources,
}

/// The share of the memory limit that something holds which grows while a recording is read.
pub(super) struct GrowingReservation<'a> {
    context: RecordingContext<'a>,
    pub held: Reservation,
}

impl RecordingReader {
    pub fn new(binaries: &Binaries, need: ProgramNeed, resources: &Resources) -> Self {
        Self { binaries: binaries.clone(), wanted: OnceLock::new(), need, resources: resources.clone() }
    }

    pub(super) fn wanted(&self) -> Result<&SampledPrograms> {
        let wanted = self.wanted.get_or_init(|| self.binaries.sampled());
        wanted.as_ref().map_err(|error| Error::new(error.kind(), error).with_fault(error.fault()))
    }

    /// Checks a recording whole, and counts its samples. An error names the input.
    pub fn read(&self, input: &Input<'_>, format: RecordingFormat) -> Result<Recording> {
        let read = || {
            let context =
                RecordingContext { input, wanted: self.wanted()?, need: self.need, resources: &self.resources };
            if format == RecordingFormat::PerfData {
                return data::read(input.bytes, context);
            }
            let copied_bytes = if text::needs_decoding(input.bytes) { input.bytes.len() } else { 0 };
            let _copy = input.reserve(&self.resources.budget, copied_bytes)?;
            let text = text::decode(input.bytes)?;
            if format == RecordingFormat::Script {
                script::read(&text, context)
            } else {
                unsymbolized::read(&text, context)
            }
        };
        read().map_err(|error| error.in_file(input.name))
    }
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
