//! The function, inlined calls, line and discriminator that DWARF gives each instruction.
//!
//! The answers are those of LLVM's `DWARFContext::getInliningInfoForAddress`. The addr2line crate, which serves heap
//! profiles, knows no discriminators. It also looks up one address at a time, where a profile needs every instruction
//! of whole functions.

use std::ops::Range;
use std::sync::Arc;

use gimli::{Abbreviation, DebuggingInformationEntry, DwAt, EntriesRaw, UnitHeader, UnitOffset};
use rayon::prelude::*;

use super::functions::{FunctionRange, FunctionRanges};
use super::layout::{CodeLayout, CodeOffset};
use super::{InlineFrame, SourcePoint};
use crate::binary::dwarf::{Bytes, DebugInfo, Unit, damaged};
use crate::binary::names::canonical_name;
use crate::diagnostic::{Error, Fault, Result};

/// A profile stores a line as its distance from the start of its function, in 16 bits. A negative distance wraps.
const LINE_OFFSET_MASK: u64 = 0xffff;

/// The DWARF of a sampled program.
pub(crate) struct LineTables {
    debug_info: DebugInfo,
    units: Vec<UnitHeader<Bytes>>,
    /// The ranges of code whose split DWARF is missing or unreadable, sorted by their start.
    missing: Vec<Range<CodeOffset>>,
    /// The error for the first unit whose split DWARF is missing.
    pub missing_cause: Option<Error>,
}

/// Where some instructions of one unit came from.
#[derive(Default)]
pub(crate) struct LocatedInstructions {
    pub frames: Vec<InlineFrame>,
    pub points: Vec<(CodeOffset, SourcePoint)>,
}

/// The functions of a unit or, if its split DWARF is missing, its ranges of code and the error.
enum UnitSurvey {
    Functions(Vec<FunctionRange>),
    MissingSplit(Vec<Range<CodeOffset>>, Error),
}

impl LineTables {
    /// Scans all units. Also returns the functions that have code, in the order of the file.
    pub(super) fn new(debug_info: DebugInfo, layout: &CodeLayout) -> Result<(Self, Vec<FunctionRange>)> {
        let units = debug_info.headers().collect();
        let mut tables = Self { debug_info, units, missing: Vec::new(), missing_cause: None };
        let surveys: Vec<_> = (0..tables.units.len()).into_par_iter().map(|unit| tables.survey(unit, layout)).collect();
        let mut functions = Vec::new();
        for survey in surveys {
            match survey? {
                UnitSurvey::Functions(ranges) => functions.extend(ranges),
                UnitSurvey::MissingSplit(ranges, cause) => {
                    tables.missing.extend(ranges);
                    tables.missing_cause.get_or_insert(cause);
                }
            }
        }
        tables.missing.sort_by_key(|range| range.start);
        Ok((tables, functions))
    }

    /// Whether the debug info of the instruction is in a `.dwo` file that is missing.
    pub fn is_missing(&self, offset: CodeOffset) -> bool {
        let later = self.missing.partition_point(|range| range.start <= offset);
        self.missing[..later].last().is_some_and(|range| range.contains(&offset))
    }

    fn survey(&self, index: usize, layout: &CodeLayout) -> Result<UnitSurvey> {
        let dwarf = &self.debug_info.dwarf;
        let unit = dwarf.unit(self.units[index].clone()).map_err(damaged)?;
        let unit = unit.unit_ref(dwarf);
        let functions = match self.debug_info.split_unit(unit) {
            Ok(None) => self.list_functions(unit, index, layout),
            Ok(Some((dwarf, split))) => self.list_functions(split.unit_ref(&dwarf), index, layout),
            Err(error) if error.fault() == Fault::System => return Err(error),
            Err(cause) => {
                let ranges = unit.unit_ranges().and_then(|ranges| code_ranges(ranges, layout)).map_err(damaged)?;
                return Ok(UnitSurvey::MissingSplit(ranges, cause));
            }
        };
        functions.map(UnitSurvey::Functions).map_err(damaged)
    }

    fn list_functions(&self, unit: Unit<'_>, index: usize, layout: &CodeLayout) -> gimli::Result<Vec<FunctionRange>> {
        let mut functions = Vec::new();
        let mut entries = unit.entries_raw(None)?;
        let is_function = |entry: &Abbreviation| entry.tag() == gimli::DW_TAG_subprogram && has_code(entry);
        while !entries.is_empty() {
            let Some(entry) = read_entry_if(&mut entries, is_function)? else { continue };
            let ranges = code_ranges(unit.die_ranges(&entry)?, layout)?;
            if !ranges.is_empty()
                && let Some(name) = self.debug_info.linkage_name(unit, entry.offset())
            {
                let name: Arc<[u8]> = name.bytes().into();
                let described_at = Some((index, entry.offset()));
                for offsets in ranges {
                    functions.push(FunctionRange { offsets, name: name.clone(), is_entry: false, described_at });
                }
            }
        }
        Ok(functions)
    }

    /// Locates the instructions at these sorted offsets. Those that have no debug info are left out.
    pub fn locate(
        &self,
        offsets: &[CodeOffset],
        functions: &FunctionRanges,
        layout: &CodeLayout,
    ) -> Result<Vec<LocatedInstructions>> {
        let mut wanted = Vec::new();
        for function in functions.all() {
            let inside = &offsets[indices_within(offsets, &function.offsets)];
            if let Some((unit, entry)) = function.described_at
                && !inside.is_empty()
            {
                wanted.push(WantedFunction { unit, entry, offsets: inside });
            }
        }
        wanted.sort_by_key(|function| function.unit);
        let by_unit = wanted.par_chunk_by(|one, other| one.unit == other.unit);
        let located: Vec<_> = by_unit.map(|functions| self.locate_in_unit(functions, layout)).collect();
        located.into_iter().collect()
    }

    fn locate_in_unit(&self, functions: &[WantedFunction<'_>], layout: &CodeLayout) -> Result<LocatedInstructions> {
        let dwarf = &self.debug_info.dwarf;
        let unit = dwarf.unit(self.units[functions[0].unit].clone()).map_err(damaged)?;
        let unit = unit.unit_ref(dwarf);
        let split = self.debug_info.split_unit(unit)?;
        let mut locator = UnitLocator {
            debug_info: &self.debug_info,
            unit: split.as_ref().map_or(unit, |(dwarf, split)| split.unit_ref(dwarf)),
            layout,
            // The line table stays in the program, even where the rest of the unit is split off.
            sequences: line_sequences(unit, layout).map_err(damaged)?,
            declaration_lines: Vec::new(),
            located: LocatedInstructions::default(),
        };
        for function in functions {
            locator.add_function(function).map_err(damaged)?;
        }
        Ok(locator.located)
    }
}

/// A range of a function, with the instructions to locate in it.
struct WantedFunction<'a> {
    unit: usize,
    entry: UnitOffset,
    offsets: &'a [CodeOffset],
}

/// The rows of a line table that describe one contiguous range of code.
struct LineSequence {
    end: CodeOffset,
    rows: Vec<LineRow>,
}

/// A row of a line table, which holds for the code up to the next row.
struct LineRow {
    start: CodeOffset,
    line: u64,
    discriminator: u32,
}

/// Where the count of an instruction is attributed.
#[derive(Clone, Copy)]
enum Owner {
    /// To the instruction's own line, in the frame with this index.
    Frame(u32),
    /// To this call, because the inlined function has no name, like the helpers that compilers generate.
    Call(SourcePoint),
}

/// Locates instructions in the functions of one unit.
struct UnitLocator<'a> {
    debug_info: &'a DebugInfo,
    unit: Unit<'a>,
    layout: &'a CodeLayout,
    /// The sequences of the unit's line table, sorted by their ends.
    sequences: Vec<LineSequence>,
    /// The line on which the function of each frame is declared.
    declaration_lines: Vec<u64>,
    located: LocatedInstructions,
}

impl UnitLocator<'_> {
    fn add_function(&mut self, function: &WantedFunction<'_>) -> gimli::Result<()> {
        let Some(outermost) = self.add_frame(function.entry, None) else { return Ok(()) };
        let owners = self.owners(function, Owner::Frame(outermost))?;
        for (&offset, owner) in function.offsets.iter().zip(owners) {
            let (line, discriminator) = self.row_at(offset).map_or((0, 0), |row| (row.line, row.discriminator));
            self.located.points.push((offset, self.point(owner, line, discriminator)));
        }
        Ok(())
    }

    /// Walks the calls that were inlined into a function, and gives each instruction to the innermost one that has it.
    fn owners(&mut self, function: &WantedFunction<'_>, outermost: Owner) -> gimli::Result<Vec<Owner>> {
        let mut owners = vec![outermost; function.offsets.len()];
        // The inlined calls that enclose the next entry, with their depths. A nested function is `None`, because its
        // code is not part of this one.
        let mut enclosing = vec![(0, Some(outermost))];
        let unit = self.unit;
        let mut entries = unit.entries_raw(Some(function.entry))?;
        read_entry_if(&mut entries, |_| false)?;
        let is_frame =
            |entry: &Abbreviation| matches!(entry.tag(), gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_subprogram);
        while entries.next_depth() > 0 && !entries.is_empty() {
            while enclosing.pop_if(|(depth, _)| *depth >= entries.next_depth()).is_some() {}
            let Some(entry) = read_entry_if(&mut entries, is_frame)? else { continue };
            let (gimli::DW_TAG_inlined_subroutine, Some(&(_, Some(caller)))) = (entry.tag(), enclosing.last()) else {
                enclosing.push((entry.depth(), None));
                continue;
            };
            let number = |name: DwAt| entry.attr_value(name).and_then(|value| value.udata_value()).unwrap_or(0);
            let call =
                self.point(caller, number(gimli::DW_AT_call_line), number(gimli::DW_AT_GNU_discriminator) as u32);
            let owner = match caller {
                Owner::Frame(_) => self.add_frame(entry.offset(), Some(call)).map_or(Owner::Call(call), Owner::Frame),
                Owner::Call(_) => caller,
            };
            for range in code_ranges(unit.die_ranges(&entry)?, self.layout)? {
                owners[indices_within(function.offsets, &range)].fill(owner);
            }
            enclosing.push((entry.depth(), Some(owner)));
        }
        Ok(owners)
    }

    /// Adds a frame for a function or an inlined call, unless it has no name.
    fn add_frame(&mut self, entry: UnitOffset, call: Option<SourcePoint>) -> Option<u32> {
        let name = self.debug_info.linkage_name(self.unit, entry)?;
        let name = Some(canonical_name(&name)).filter(|name| !name.is_empty())?;
        self.declaration_lines.push(self.debug_info.declaration_line(self.unit, entry));
        self.located.frames.push(InlineFrame { name: name.into(), checksum: 0, call });
        Some(self.located.frames.len() as u32 - 1)
    }

    fn point(&self, owner: Owner, line: u64, discriminator: u32) -> SourcePoint {
        match owner {
            Owner::Frame(frame) => {
                let offset = line.wrapping_sub(self.declaration_lines[frame as usize]) & LINE_OFFSET_MASK;
                SourcePoint { frame, offset: offset as u32, discriminator }
            }
            Owner::Call(call) => call,
        }
    }

    /// The row for an instruction. If the linker has folded functions, the first sequence that covers it is used. If
    /// several rows have its address, the last is used.
    fn row_at(&self, offset: CodeOffset) -> Option<&LineRow> {
        let rows = &self.sequences.get(self.sequences.partition_point(|sequence| sequence.end <= offset))?.rows;
        rows[..rows.partition_point(|row| row.start <= offset)].last()
    }
}

fn line_sequences(unit: Unit<'_>, layout: &CodeLayout) -> gimli::Result<Vec<LineSequence>> {
    let mut sequences = Vec::new();
    let Some(program) = unit.line_program.clone() else { return Ok(sequences) };
    let mut program = program.rows();
    let mut rows = Vec::new();
    let mut start = None;
    while let Some((_, row)) = program.next_row()? {
        let first_address = *start.get_or_insert(row.address());
        if row.end_sequence() {
            let rows = std::mem::take(&mut rows);
            if let Some(range) = layout.range_of(first_address, row.address()) {
                sequences.push(LineSequence { end: range.end, rows });
            }
            start = None;
        } else if let Some(start) = layout.offset_of(row.address()) {
            let line = row.line().map_or(0, u64::from);
            rows.push(LineRow { start, line, discriminator: row.discriminator() as u32 });
        }
    }
    sequences.sort_by_key(|sequence| sequence.end);
    Ok(sequences)
}

fn code_ranges(mut ranges: gimli::RangeIter<Bytes>, layout: &CodeLayout) -> gimli::Result<Vec<Range<CodeOffset>>> {
    let mut offsets = Vec::new();
    while let Some(range) = ranges.next()? {
        offsets.extend(layout.range_of(range.begin, range.end));
    }
    Ok(offsets)
}

fn has_code(entry: &Abbreviation) -> bool {
    entry.attributes().iter().any(|attribute| matches!(attribute.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges))
}

/// Reads the next entry if it is wanted, and otherwise skips it, which is several times faster.
fn read_entry_if(
    entries: &mut EntriesRaw<'_, Bytes>,
    is_wanted: impl Fn(&Abbreviation) -> bool,
) -> gimli::Result<Option<DebuggingInformationEntry<Bytes>>> {
    let offset = entries.next_offset();
    let depth = entries.next_depth();
    let Some(abbreviation) = entries.read_abbreviation()? else { return Ok(None) };
    if !is_wanted(abbreviation) {
        entries.skip_attributes(abbreviation.attributes())?;
        return Ok(None);
    }
    let mut attributes = Vec::new();
    entries.read_attributes(abbreviation.attributes(), &mut attributes)?;
    let mut entry = DebuggingInformationEntry::new(abbreviation.tag(), abbreviation.has_children(), attributes, offset);
    entry.depth = depth;
    Ok(Some(entry))
}

/// Which of the sorted `offsets` lie in `range`.
fn indices_within(offsets: &[CodeOffset], range: &Range<CodeOffset>) -> Range<usize> {
    offsets.partition_point(|&offset| offset < range.start)..offsets.partition_point(|&offset| offset < range.end)
}
