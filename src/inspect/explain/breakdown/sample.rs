//! The functions, contexts and inlinees of a sample profile.

use super::stacks::{FrameKey, FunctionLabel, StackBuilder};
use super::{Breakdown, BreakdownOptions, Distribution};
use crate::diagnostic::Result;
use crate::inspect::samples::SampleFile;
use crate::inspect::{NamedProfile, SampleReading};
use crate::sample::{FunctionBody, NameId, NameLookup, SampleName, SampleNames};

struct SampleStacks<'a> {
    stacks: StackBuilder<'a>,
    names: &'a SampleNames,
    options: &'a BreakdownOptions,
}

impl Breakdown {
    pub(super) fn read_samples(&mut self, input: NamedProfile<'_>, options: &BreakdownOptions) -> Result<()> {
        let samples = SampleFile::read(input, &SampleReading::default())?;
        self.warnings.extend_from_slice(&samples.loaded.warnings);
        self.is_probe_based = samples.kind().probe_based;
        if options.with_distribution {
            let summary = samples.summary()?;
            self.distribution = Distribution { counters: summary.lines, cutoffs: summary.cutoffs };
        }
        let mut builder = SampleStacks { stacks: StackBuilder::new(self), names: samples.names(), options };
        for function in samples.functions() {
            let mut caller = None;
            for frame in function.context.callers() {
                caller = Some(builder.frame(builder.key(caller, frame.name), frame.name)?);
            }
            let name = function.context.name();
            let frame = builder.frame(builder.key(caller, name), name)?;
            builder.stacks.add_total(frame, function.totals.total);
            builder.add_body(frame, function.totals.total, function.body())?;
        }
        Ok(())
    }
}

impl SampleStacks<'_> {
    fn key(&self, caller: Option<u32>, name: NameId) -> FrameKey {
        FrameKey { caller, md5: self.names.md5(name), is_inlined: false }
    }

    fn frame(&mut self, key: FrameKey, name: NameId) -> Result<u32> {
        self.stacks.frame(key, || match self.names.get(name) {
            SampleName::Text(text) => FunctionLabel::Name(text),
            SampleName::Md5(md5) => self
                .options
                .programs
                .name(md5)
                .map_or_else(|| FunctionLabel::Hash(md5.to_string()), FunctionLabel::Name),
        })
    }

    /// Adds a body and its inlinees. A frame's own samples are its total less those of its inlinees. The sum of its
    /// lines is often far less, because profilers give a line the count of one instruction, and a function those of
    /// all.
    fn add_body(&mut self, frame: u32, total: u64, body: FunctionBody<'_>) -> Result<()> {
        let checksum = body.checksum();
        if checksum != 0 {
            let breakdown = &mut *self.stacks.breakdown;
            let frame = &mut breakdown.frames[frame as usize];
            frame.checksum = Some(checksum);
            breakdown.functions[frame.function as usize].shape.hash = checksum;
        }
        let mut own = total;
        for (inlinee, inner) in body.inlinees() {
            let key = FrameKey { is_inlined: true, ..self.key(Some(frame), inlinee.name) };
            let inlined = self.frame(key, inlinee.name)?;
            self.add_body(inlined, inlinee.count, inner)?;
            own = own.saturating_sub(inlinee.count);
        }
        self.stacks.add_own(frame, own);
        Ok(())
    }
}
