//! Turning code addresses into the functions, lines and columns that DWARF gives them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use addr2line::{LookupContinuation, LookupResult};
use object::elf::PF_X;
use object::{BinaryFormat, Object, ObjectSegment, SegmentFlags};

use super::dwarf::{Bytes, DebugInfo, damaged};
use super::program::{blame_program, with_program};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::system::lock;

/// A program or shared library that heap profiles came from.
pub(crate) struct Profiled {
    pub path: PathBuf,
    /// Empty if it has none, which only a perf recording can do without.
    pub build_id: Vec<u8>,
    /// The address, as linked, of each executable segment.
    pub code: Vec<u64>,
    /// Whether it names no function. The program of a recording may leave that to its debug file.
    pub is_stripped: bool,
    symbolizer: Mutex<Option<Result<Symbolizer>>>,
}

/// One function of those that an address lies in.
pub(crate) struct SourceFrame<'a> {
    pub linkage_name: &'a [u8],
    pub file: &'a str,
    /// Lines after the declaration of the function; it wraps.
    pub line_offset: u32,
    pub column: u32,
}

struct Symbolizer {
    context: addr2line::Context<Bytes>,
    debug_info: DebugInfo,
    warnings: Vec<Warning>,
}

impl Profiled {
    pub(super) fn open(path: &Path) -> Result<Self> {
        with_program(path, |program| {
            if program.object.format() != BinaryFormat::Elf {
                return Err(Error::unsupported(
                    "Not an ELF file: heap profiles and perf recordings come only from ELF programs",
                ));
            }
            program.check_linked()?;
            let is_code = |flags| matches!(flags, SegmentFlags::Elf { p_flags, .. } if p_flags.contains(PF_X));
            let code = program.object.segments().filter(|segment| is_code(segment.flags()));
            Ok(Self {
                path: path.to_owned(),
                build_id: program.build_id().unwrap_or_default(),
                code: code.map(|segment| segment.address()).collect(),
                is_stripped: program.object.symbol_table().is_none() && !program.object.has_debug_symbols(),
                symbolizer: Mutex::default(),
            })
        })
    }

    /// Calls `visit` with each function that `address` lies in, the most deeply inlined first.
    pub fn symbolize(&self, address: u64, visit: &mut dyn FnMut(SourceFrame<'_>)) -> Result<()> {
        let mut symbolizer = lock(&self.symbolizer);
        let symbolizer =
            symbolizer.get_or_insert_with(|| self.load()).as_mut().map_err(|error| blame_program(error))?;
        symbolizer.symbolize(address, visit).map_err(|error| damaged(error).context(self.path.display()))
    }

    /// Whether an attempt to read its debug info has failed.
    pub(super) fn is_unreadable(&self) -> bool {
        matches!(*lock(&self.symbolizer), Some(Err(_)))
    }

    /// What has been found wrong with the debug info so far.
    pub fn warnings(&self) -> Vec<Warning> {
        lock(&self.symbolizer).iter().flatten().flat_map(|symbolizer| symbolizer.warnings.clone()).collect()
    }

    fn load(&self) -> Result<Symbolizer> {
        with_program(&self.path, |program| {
            program.check_build(Some(&self.build_id))?;
            let debug_info = DebugInfo::load(program)?;
            if debug_info.headers().next().is_none() {
                return Err(Error::malformed("no DWARF: name the unstripped program or its debug file, built with -g"));
            }
            let context = addr2line::Context::from_arc_dwarf(debug_info.dwarf.clone()).map_err(damaged)?;
            Ok(Symbolizer { context, debug_info, warnings: Vec::new() })
        })
    }
}

impl Symbolizer {
    fn symbolize(&mut self, address: u64, visit: &mut dyn FnMut(SourceFrame<'_>)) -> gimli::Result<()> {
        let Self { context, debug_info, warnings } = self;
        let mut frames = complete(context.find_frames(address), debug_info, warnings)?;
        let Some(unit) = complete(context.find_dwarf_and_unit(address), debug_info, warnings) else { return Ok(()) };
        while let Some(addr2line::Frame { dw_die_offset: Some(entry), location, .. }) = frames.next()? {
            let (file, line, column) = location.map(|place| (place.file, place.line, place.column)).unwrap_or_default();
            visit(SourceFrame {
                linkage_name: debug_info.linkage_name(unit, entry).as_deref().unwrap_or_default(),
                file: file.unwrap_or_default(),
                line_offset: line.unwrap_or(0).wrapping_sub(debug_info.declaration_line(unit, entry) as u32),
                column: column.unwrap_or(0),
            });
        }
        Ok(())
    }
}

/// Finishes a lookup, loading the split DWARF that it asks for.
fn complete<L: LookupContinuation<Buf = Bytes>>(
    mut lookup: LookupResult<L>,
    debug_info: &DebugInfo,
    warnings: &mut Vec<Warning>,
) -> L::Output {
    loop {
        match lookup {
            LookupResult::Output(output) => return output,
            LookupResult::Load { load, continuation } => {
                let warn =
                    |error| Warning::new(WarningKind::DataDropped, format_args!("frames may be dropped: {error}"));
                let split = debug_info.load_split(&load).map_err(|error| warnings.push(warn(error)));
                lookup = continuation.resume(split.ok().map(Arc::new));
            }
        }
    }
}
