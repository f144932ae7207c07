//! `perf.data`, as `tools/perf/Documentation/perf.data-file-format.txt` in Linux describes it.
//!
//! The linux-perf-data crate cannot serve here. It discards branch records, takes a cut pipe for a whole one, and
//! copies and sorts all the samples of a round, which may be the whole file.

mod events;
mod header;
mod records;
mod sideband;

use std::ops::Range;

use self::events::EventTable;
use self::header::FileHeader;
use self::records::{Record, RecordWalker};
use self::sideband::Sideband;
use super::context::RecordingContext;
use super::counter::SampleCounter;
use super::matching::Matches;
use super::processes::{AddressSpaces, Attribution};
use super::recording::{PART_SIZE, Recording, count_parts};
use crate::diagnostic::{Error, Result};
use crate::system::release_pages;

/// Records that one thread counts at a time.
struct DataPart {
    bytes: Range<usize>,
    /// How many records come before them.
    position: u64,
}

pub(super) fn read(bytes: &[u8], context: RecordingContext<'_>) -> Result<Recording> {
    let header = FileHeader::read(bytes)?;
    let mut sideband = Sideband::new(header.events, context);
    let parts = survey(bytes, header.records, &mut sideband)?;
    if let Some(table) = header.build_ids {
        sideband.read_build_id_table(table)?;
    }
    if sideband.has_trace && !sideband.has_samples {
        return Err(Error::unsupported(
            "this recording holds a hardware trace and no samples; make them with perf inject --itrace=i1000il --strip",
        ));
    }
    let (events, log) = sideband.finish();
    let matches = Matches::of_files(&log.files, context)?;
    let attribution = if events.names_processes() { Attribution::Exact } else { Attribution::Loose };
    let (spaces, _memory) = log.replay(&matches, attribution)?;
    count_parts(context, &matches, parts.len(), |counter, index| {
        let part = &parts[index];
        let mut walker = RecordWalker::new(bytes, part.bytes.clone(), part.position);
        while !walker.is_finished() {
            let stretch = walker.walk(PART_SIZE, |record| count(&record, &events, &spaces, counter))?;
            counter.finish_part(bytes, stretch)?;
        }
        Ok(())
    })
}

/// Checks the framing of all records, reads those that are not samples, and cuts the file into parts.
fn survey(bytes: &[u8], records: Range<usize>, sideband: &mut Sideband<'_>) -> Result<Vec<DataPart>> {
    let mut parts = Vec::new();
    let mut walker = RecordWalker::new(bytes, records.clone(), 0);
    while !walker.is_finished() {
        let position = walker.position();
        let stretch = walker.walk(PART_SIZE, |record| sideband.read(&record))?;
        release_pages(&bytes[stretch.clone()]);
        sideband.charge(walker.window_size())?;
        parts.push(DataPart { bytes: stretch, position });
    }
    if walker.has_met_compression() {
        // The compressed records of a file are one zstd stream, which cannot be entered in the middle.
        return Ok(vec![DataPart { bytes: records, position: 0 }]);
    }
    Ok(parts)
}

#[inline]
fn count(
    record: &Record<'_>,
    events: &EventTable,
    spaces: &AddressSpaces,
    counter: &mut SampleCounter<'_>,
) -> Result<()> {
    if record.kind != records::SAMPLE {
        return Ok(());
    }
    let sample = events.read_sample(record)?;
    let mappings = spaces.visible(sample.pid, sample.moment);
    counter.has_call_stacks |= sample.has_call_stack;
    if record.is_of_guest() {
        counter.add_unplaced(1);
    } else if !sample.branches.is_empty() {
        counter.add_branches(
            mappings,
            sample.branches.iter().map(|branch| (branch.source.get(), branch.target.get())),
            1,
        );
    } else if let Some(address) = sample.address {
        counter.add_address(mappings, sample.address_kind, address, 1);
    } else {
        counter.add_unplaced(1);
    }
    Ok(())
}
