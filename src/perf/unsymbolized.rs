//! The counts that `llvm-profgen --skip-symbolization` writes, as its `UnsymbolizedProfileReader` reads them.
//!
//! ```text
//! [main:2 @ parse]    only with call stacks: a calling context, of which there are then many
//! 2                   the number of ranges
//! 7b0-7c4:120         first and last instruction, as hexadecimal offsets in the code, and the count
//! 7d0-7f1:8
//! 1                   the number of branches
//! 7c4->7d0:8          source, target and count
//! ```

use bstr::ByteSlice;

use super::context::RecordingContext;
use super::counter::{ProgramSamples, SampleCounter, SampleKind};
use super::counts::{AddressCounts, EXTERNAL, OffsetPair, increase};
use super::matching::Matches;
use super::recording::{PART_SIZE, Recording, count_parts};
use crate::binary::sampled::{CodeOffset, SampledCode};
use crate::diagnostic::{Error, Result};
use crate::text::{decimal, hexadecimal, lines};

/// One line of a table: two offsets and a count.
type TableRow = (u64, u64, u64);

/// What the next line must be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ExpectedLine {
    ContextOrRangeCount,
    RangeCount,
    /// A range, with this number of ranges left to read.
    Range(u64),
    BranchCount,
    Branch(u64),
}

pub(super) fn read(text: &[u8], context: RecordingContext<'_>) -> Result<Recording> {
    let matches = Matches::of_only_program(context, "unsymbolized counts do not say which program they are of")?;
    let code = matches.programs.first().map(|matched| &*matched.code);
    count_parts(context, &matches, 1, |counter, _| {
        let mut expected = ExpectedLine::ContextOrRangeCount;
        let mut stretch_start = 0;
        for (number, line) in lines(text).filter(|(_, line)| !line.starts_with(b"#")) {
            expected =
                read_line(line.trim_ascii_start(), expected, code, counter).map_err(|error| error.at_line(number))?;
            let offset = line.as_ptr().addr() - text.as_ptr().addr();
            if offset - stretch_start >= PART_SIZE {
                counter.finish_part(text, stretch_start..offset)?;
                stretch_start = offset;
            }
        }
        if expected != ExpectedLine::ContextOrRangeCount {
            return Err(Error::malformed("truncated profile data: the counts are cut short"));
        }
        // The samples themselves are gone, so each range stands for one.
        let counted = &mut counter.kinds[SampleKind::Branches as usize];
        if let Some(samples) = counted.programs.first() {
            counted.taken = samples.seen.max((!samples.counts.is_empty()).into());
            counter.samples = counted.taken;
        }
        counter.finish_part(text, stretch_start..text.len())
    })
}

/// Reads a line, and says what must follow it. Without a program, the line is only checked.
fn read_line(
    line: &[u8],
    expected: ExpectedLine,
    code: Option<&SampledCode>,
    counter: &mut SampleCounter<'_>,
) -> Result<ExpectedLine> {
    let rows = || decimal(line).ok_or_else(|| Error::malformed("expected the number of ranges or branches"));
    let row = |separator| {
        read_row(line, separator)
            .ok_or_else(|| Error::malformed(format_args!("expected OFFSET{separator}OFFSET:COUNT")))
    };
    let program = code.zip(counter.kinds[SampleKind::Branches as usize].programs.first_mut());
    let next = match expected {
        ExpectedLine::ContextOrRangeCount if line.starts_with(b"[") && line.ends_with(b"]") => {
            counter.has_call_stacks = true;
            ExpectedLine::RangeCount
        }
        ExpectedLine::ContextOrRangeCount | ExpectedLine::RangeCount => ExpectedLine::Range(rows()?),
        ExpectedLine::BranchCount => ExpectedLine::Branch(rows()?),
        ExpectedLine::Range(left) => {
            let range = row("-")?;
            if let Some((code, samples)) = program {
                add_range(code, range, samples);
            }
            ExpectedLine::Range(left - 1)
        }
        ExpectedLine::Branch(left) => {
            let branch = row("->")?;
            if let Some((code, samples)) = program {
                add_branch(code, branch, &mut samples.counts);
            }
            ExpectedLine::Branch(left - 1)
        }
    };
    Ok(match next {
        ExpectedLine::Range(0) => ExpectedLine::BranchCount,
        ExpectedLine::Branch(0) => ExpectedLine::ContextOrRangeCount,
        _ => next,
    })
}

fn read_row(line: &[u8], separator: &str) -> Option<TableRow> {
    let (offsets, count) = line.split_once_str(":")?;
    let (from, to) = offsets.split_once_str(separator)?;
    Some((hexadecimal(from)?, hexadecimal(to)?, decimal(count)?))
}

/// Adds a range if it lies in the code. Like llvm-profgen, this does not check that it can have run, because the tool
/// that wrote the counts has done so.
fn add_range(code: &SampledCode, (first, last, count): TableRow, samples: &mut ProgramSamples) {
    increase(&mut samples.seen, count);
    if first <= last && last < code.layout.size.into() {
        let range = OffsetPair::new(first as CodeOffset, last as CodeOffset);
        increase(samples.counts.ranges.entry(range).or_default(), count);
    }
}

fn add_branch(code: &SampledCode, (source, target, count): TableRow, counts: &mut AddressCounts<u64>) {
    let instruction = |offset| CodeOffset::try_from(offset).ok().filter(|&offset| code.instructions.starts_at(offset));
    if let Some(target) = instruction(target)
        && code.is_entry(target)
    {
        let call = OffsetPair::new(instruction(source).unwrap_or(EXTERNAL), target);
        increase(counts.calls.entry(call).or_default(), count);
    }
}
