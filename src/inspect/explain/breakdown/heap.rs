//! The functions and stacks of a heap profile, with the bytes that they allocated.

use hashbrown::HashSet;

use super::stacks::{FrameKey, FunctionLabel, StackBuilder};
use super::{Breakdown, BreakdownOptions, Distribution};
use crate::codec::summary::{CUTOFFS, Histogram};
use crate::diagnostic::{Error, Result};
use crate::inspect::heap::{AllocationReader, Allocations};
use crate::inspect::source::InstrFile;
use crate::instr::{IndexedHeader, RecordRef};
use crate::profile::FileFormat;

impl Breakdown {
    pub(super) fn read_heap(
        &mut self,
        bytes: &[u8],
        reader: &AllocationReader,
        options: &BreakdownOptions,
    ) -> Result<()> {
        let allocations =
            if FileFormat::of(bytes).is_heap() { reader.read(bytes)? } else { read_indexed(bytes, options)? };
        let Allocations { calls, names, warnings } = allocations;
        self.warnings = warnings;
        let mut stacks = StackBuilder::new(self);
        let mut sizes = Histogram::default();
        // For each call, its frame, and the nearest frame at or above it that is not inlined.
        let mut frames = Vec::<u32>::new();
        let mut hosts = Vec::<u32>::new();
        for call in calls {
            let md5 = call.guid;
            let host = call.caller.filter(|_| call.is_inlined).map(|caller| hosts[caller]);
            let key = FrameKey { caller: call.caller.map(|caller| frames[caller]), md5, is_inlined: host.is_some() };
            let frame = stacks.frame(key, || {
                let name = names.get(&md5).map(|name| &**name).or_else(|| options.programs.name(md5));
                name.map_or_else(|| FunctionLabel::Hash(format!("{md5:#018x}")), FunctionLabel::Name)
            })?;
            frames.push(frame);
            hosts.push(host.unwrap_or(frame));
            stacks.add_own(frame, call.bytes);
            stacks.add_total(host.unwrap_or(frame), call.bytes);
            let objects = &mut stacks.breakdown.frames[frame as usize].objects;
            *objects = objects.saturating_add(call.objects);
            if call.bytes != 0 {
                sizes.add(call.bytes);
            }
        }
        self.distribution = Distribution { counters: sizes.counters(), cutoffs: sizes.cutoffs(&CUTOFFS) };
        Ok(())
    }
}

/// Reads the heap section of an indexed profile. It has no names, so those are taken from the counter records.
fn read_indexed(bytes: &[u8], options: &BreakdownOptions) -> Result<Allocations> {
    let header = (FileFormat::of(bytes) == FileFormat::IndexedInstr).then(|| IndexedHeader::read(bytes)).transpose()?;
    let offset = header.and_then(|header| header.memprof_offset());
    let offset = offset.ok_or_else(|| Error::unsupported("the profile has no heap data (no MemProf section)"))?;
    let mut allocations = AllocationReader::read_section(bytes, offset)?;
    let wanted: HashSet<_> = allocations.calls.iter().map(|call| call.guid).collect();
    let names = |records: &[RecordRef<'_>]| {
        let records = records.iter().filter(|record| wanted.contains(&record.name_hash));
        Vec::from_iter(records.map(|record| (record.name_hash, Box::from(record.name))))
    };
    allocations
        .names
        .extend(InstrFile::read_as_stored(bytes, &options.binaries)?.in_parts(names).into_iter().flatten());
    Ok(allocations)
}
