//! Reading recordings against the programs that are wanted, within a merge's memory.

use std::sync::OnceLock;

use super::context::{ProgramNeed, RecordingContext};
use super::recording::Recording;
use super::{data, script, unsymbolized};
use crate::binary::Binaries;
use crate::binary::sampled::SampledPrograms;
use crate::diagnostic::{Error, Result};
use crate::profile::{Input, RecordingFormat};
use crate::system::Resources;
use crate::text;

/// Reads recordings on any thread, and each of their programs once.
pub(crate) struct RecordingReader {
    binaries: Binaries,
    /// The wanted programs. They are opened when the first recording arrives, since most merges have none.
    wanted: OnceLock<Result<SampledPrograms>>,
    need: ProgramNeed,
    pub(super) resources: Resources,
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
