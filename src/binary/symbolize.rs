//! Turning code addresses into the functions, lines and columns that DWARF gives them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use addr2line::{LookupContinuation, LookupResult};
use object::{BinaryFormat, Object, ObjectSegment};

use super::dwarf::{Bytes, DebugInfo, damaged, memory_to_symbolize};
use super::program::{blame_program, with_program};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::system::lock;

/// The most lanes of [`SymbolLanes`]. Each parses all unit headers again, so more would cost memory and save little
/// time.
const MOST_LANES: usize = 4;
/// The fewest units for each lane. A unit whose code spans two stripes is parsed twice, and with fewer units most
/// would.
const UNITS_PER_LANE: usize = 8;
/// With several stripes for each lane, the lanes share the work even if it is all in one part of the program.
const STRIPES_PER_LANE: u64 = 4;

/// A program or shared library that heap profiles came from.
pub(crate) struct Profiled {
    pub path: PathBuf,
    /// Empty if it has none, which only a perf recording can do without.
    pub build_id: Vec<u8>,
    /// The address, as linked, of each executable segment.
    pub code: Vec<u64>,
    /// Whether it has neither symbols nor debug info. For a perf recording, a separate debug file may supply them.
    pub is_stripped: bool,
    code_size: u64,
    /// About how many bytes its debug info takes once all of it has been parsed.
    pub memory: usize,
    lanes: OnceLock<Result<SymbolLanes>>,
}

/// One of the functions, inlined or not, that an address lies in.
pub(crate) struct SourceFrame<'a> {
    pub linkage_name: &'a [u8],
    pub file: &'a str,
    /// The line's distance from the declaration of the function. A negative distance wraps.
    pub line_offset: u32,
    pub column: u32,
}

/// Several addr2line contexts for one program, called lanes, so that several threads can symbolize at once.
///
/// A context parses units on demand, and so serves one thread at a time. The code is cut into stripes of addresses,
/// which are assigned to the lanes in turn, so that each lane parses only the units of its own stripes.
struct SymbolLanes {
    debug_info: DebugInfo,
    contexts: Vec<Mutex<Option<addr2line::Context<Bytes>>>>,
    stripe_size: u64,
    /// Why split DWARF could not be loaded.
    faults: Mutex<BTreeSet<String>>,
}

/// Exclusive access to one of a program's [`SymbolLanes`].
pub(crate) struct SymbolLane<'a> {
    path: &'a Path,
    lanes: &'a SymbolLanes,
    context: MutexGuard<'a, Option<addr2line::Context<Bytes>>>,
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

            Ok(Self {
                path: path.to_owned(),
                build_id: program.build_id().unwrap_or_default(),
                is_stripped: program.object.symbol_table().is_none() && !program.object.has_debug_symbols(),
                code: program.executable_segments().map(|segment| segment.address()).collect(),
                code_size: program.executable_segments().map(|segment| segment.size()).max().unwrap_or(0),
                memory: memory_to_symbolize(program, MOST_LANES),
                lanes: OnceLock::new(),
            })
        })
    }

    /// The number of the lane that is responsible for `address`. The first call reads the debug info.
    pub fn lane_of(&self, address: u64) -> Result<usize> {
        let lanes = self.lanes()?;
        Ok((address / lanes.stripe_size % lanes.contexts.len() as u64) as usize)
    }

    /// Waits until no other thread uses the lane with this number.
    pub fn lane(&self, number: usize) -> Result<SymbolLane<'_>> {
        let lanes = self.lanes()?;
        Ok(SymbolLane { path: &self.path, lanes, context: lock(&lanes.contexts[number]) })
    }

    /// Whether an attempt to read its debug info has failed.
    pub(super) fn is_unreadable(&self) -> bool {
        matches!(self.lanes.get(), Some(Err(_)))
    }

    /// What has been found wrong with the debug info so far.
    pub fn warnings(&self) -> Vec<Warning> {
        let Some(Ok(lanes)) = self.lanes.get() else { return Vec::new() };
        let warning = |fault| Warning::new(WarningKind::DataDropped, format_args!("frames may be dropped: {fault}"));
        lock(&lanes.faults).iter().map(warning).collect()
    }

    fn lanes(&self) -> Result<&SymbolLanes> {
        self.lanes.get_or_init(|| self.load()).as_ref().map_err(blame_program)
    }

    fn load(&self) -> Result<SymbolLanes> {
        with_program(&self.path, |program| {
            program.check_build(Some(&self.build_id))?;
            let debug_info = DebugInfo::load(program)?;
            let units = debug_info.headers().count();
            if units == 0 {
                return Err(Error::malformed("no DWARF: name the unstripped program or its debug file, built with -g"));
            }
            // The first context is made at once, because that shows whether the DWARF is sound.
            let first = addr2line::Context::from_arc_dwarf(debug_info.dwarf.clone()).map_err(damaged)?;
            let count = (units / UNITS_PER_LANE).clamp(1, rayon::current_num_threads().min(MOST_LANES));
            let mut contexts = vec![Mutex::new(Some(first))];
            contexts.resize_with(count, Mutex::default);
            let stripe_size = (self.code_size / count as u64 / STRIPES_PER_LANE).max(1);
            Ok(SymbolLanes { debug_info, contexts, stripe_size, faults: Mutex::default() })
        })
    }
}

impl SymbolLane<'_> {
    /// Calls `visit` with each function that `address` lies in, the most deeply inlined first.
    pub fn symbolize(&mut self, address: u64, visit: &mut dyn FnMut(SourceFrame<'_>)) -> Result<()> {
        self.visit_frames(address, visit).map_err(|error| damaged(error).context(self.path.display()))
    }

    fn visit_frames(&mut self, address: u64, visit: &mut dyn FnMut(SourceFrame<'_>)) -> gimli::Result<()> {
        let debug_info = &self.lanes.debug_info;
        let context = match &mut *self.context {
            Some(context) => context,
            unmade => unmade.insert(addr2line::Context::from_arc_dwarf(debug_info.dwarf.clone())?),
        };
        let mut frames = self.lanes.complete(context.find_frames(address))?;
        let Some(unit) = self.lanes.complete(context.find_dwarf_and_unit(address)) else { return Ok(()) };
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

impl SymbolLanes {
    /// Finishes a lookup, loading the split DWARF that it asks for.
    fn complete<L: LookupContinuation<Buf = Bytes>>(&self, mut lookup: LookupResult<L>) -> L::Output {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    let split = self.debug_info.load_split(&load);
                    if let Err(error) = &split {
                        lock(&self.faults).insert(error.to_string());
                    }
                    lookup = continuation.resume(split.ok().map(Arc::new));
                }
            }
        }
    }
}
