//! The text that `perf script` prints, with whichever fields it was asked for.

mod samples;
mod sideband;

use std::ops::Range;

use self::samples::{ScriptItem, ScriptLines, ScriptSample};
use self::sideband::at_line_of;
use super::context::RecordingContext;
use super::counter::SampleCounter;
use super::matching::{Matches, file_name};
use super::processes::{AddressSpaces, Attribution, Moment, ProcessLog};
use super::recording::{PART_SIZE, Recording, count_parts};
use crate::diagnostic::{Error, Result};
use crate::system::release_pages;

pub(super) fn read(text: &[u8], context: RecordingContext<'_>) -> Result<Recording> {
    let mut log = ProcessLog::new(context);
    let mut parts = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let part = start..end_of_sample_near(text, start + PART_SIZE);
        sideband::read_all(text, part.clone(), &mut log)?;
        release_pages(&text[part.clone()]);
        log.charge(0)?;
        start = part.end;
        parts.push(part);
    }
    if log.files.is_empty() {
        let reason = "the text has no mappings, which perf script prints with --show-mmap-events";
        let matches = Matches::of_only_program(context, reason)?;
        let recording = count(text, &parts, &matches, &AddressSpaces::as_linked(&matches), context)?;
        if let [matched] = &matches.programs[..]
            && recording.shares.taken == 0
        {
            let program = matched.program.path.display();
            return Err(Error::malformed(format_args!("{reason}, and no sample lies where {program} was linked")));
        }
        return Ok(recording);
    }
    let matches = Matches::of_files(&log.files, context)?;
    let (spaces, _memory) = log.replay(&matches, Attribution::Loose)?;
    count(text, &parts, &matches, &spaces, context)
}

fn count(
    text: &[u8],
    parts: &[Range<usize>],
    matches: &Matches,
    spaces: &AddressSpaces,
    context: RecordingContext<'_>,
) -> Result<Recording> {
    count_parts(context, matches, parts.len(), |counter, index| {
        count_part(text, parts[index].clone(), matches, spaces, counter)?;
        counter.finish_part(text, parts[index].clone())
    })
}

/// The end of the first sample after `offset`, where the text can be split between threads. A sample may have several
/// lines, and parsing from any of them stops at the same place.
fn end_of_sample_near(text: &[u8], offset: usize) -> usize {
    let Some(newline) = text.get(offset..).and_then(|rest| memchr::memchr(b'\n', rest)) else { return text.len() };
    let mut lines = ScriptLines::new(text, offset + newline + 1);
    lines.next_item();
    lines.offset()
}

fn count_part(
    text: &[u8],
    part: Range<usize>,
    matches: &Matches,
    spaces: &AddressSpaces,
    counter: &mut SampleCounter<'_>,
) -> Result<()> {
    let mut lines = ScriptLines::new(&text[..part.end], part.start);
    let mut branches = Vec::new();
    while let Some(item) = lines.next_item() {
        let at_last_line = |error| at_line_of(error, text, lines.offset() - 1);
        let ScriptItem::Sample(sample) = item.map_err(at_last_line)? else { continue };
        sample.read_branches(&mut branches).map_err(at_last_line)?;
        let mappings = spaces.visible(sample.pid, Moment { time: 0, position: lines.offset() as u64 - 1 });
        counter.has_call_stacks |= sample.has_call_stack;
        if !branches.is_empty() {
            counter.add_branches(mappings, branches.iter().copied(), sample.repeats);
            continue;
        }
        match (sample.address, program_of_stack(&sample, matches)) {
            (Some(offset), Some(program)) if mappings.containing(offset).is_none() => {
                counter.add_file_offset(program, sample.address_kind, offset, sample.repeats);
            }
            (Some(offset), None)
                if is_bare_offset(&sample, offset)
                    && !matches.programs.is_empty()
                    && mappings.containing(offset).is_none() =>
            {
                let cause = "this call stack gives offsets and does not name their files; \
                             print the samples with perf script --hide-call-graph, or merge perf.data itself";
                return Err(at_last_line(Error::unsupported(cause)));
            }
            (Some(address), _) => counter.add_address(mappings, sample.address_kind, address, sample.repeats),
            (None, _) => counter.add_unplaced(sample.repeats),
        }
    }
    Ok(())
}

/// The program that a call stack starts in. Many releases of perf print its frames as offsets in their files.
fn program_of_stack(sample: &ScriptSample<'_>, matches: &Matches) -> Option<usize> {
    let name = file_name(sample.file_of_stack?);
    matches.programs.iter().position(|matched| matched.program.is_called(name))
}

fn is_bare_offset(sample: &ScriptSample<'_>, address: u64) -> bool {
    sample.has_call_stack && sample.file_of_stack.is_none() && address <= u32::MAX.into()
}
