//! Everything that is read from a sampled program, in one go when a recording first needs it.

use std::borrow::Cow;
use std::path::Path;

use fixedbitset::FixedBitSet;
use object::{Architecture, Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::functions::{CodeSymbol, FunctionRanges};
use super::instructions::{InstructionSet, Instructions};
use super::layout::{CodeLayout, CodeOffset, is_executable};
use super::lines::LineTables;
use super::probes::ProbeTable;
use crate::binary::compression::plain_content;
use crate::binary::dwarf::DebugInfo;
use crate::binary::program::Program;
use crate::binary::pseudo_probes::{DESCRIPTORS_SECTION, PROBES_SECTION};
use crate::diagnostic::{Error, Result};
use crate::system::Reservation;

/// The variable that a compiler defines when it emits flow-sensitive discriminators.
const FLOW_SENSITIVE_MARK: &[u8] = b"__llvm_fs_discriminator__";

/// A function that reserves this number of bytes of the memory limit.
pub(crate) type ReserveMemory<'a> = &'a (dyn Fn(usize) -> Result<Reservation> + Sync);

/// The code of a program, and what is known of its source. It holds no file open.
pub(crate) struct SampledCode {
    pub layout: CodeLayout,
    pub instructions: Instructions,
    pub functions: FunctionRanges,
    pub source_map: SourceMap,
    /// Whether its discriminators have bits from late compiler passes.
    pub is_flow_sensitive: bool,
    /// A bit for each offset at which a function is entered. It is a bit set because every branch record is tested.
    entries: FixedBitSet,
    _memory: Reservation,
}

/// What ties instructions to the source.
#[allow(clippy::large_enum_variant, reason = "there is one for each program")]
pub(crate) enum SourceMap {
    Lines(LineTables),
    Probes(ProbeTable),
}

impl SampledCode {
    /// Reads the code of `program` and the debug info of `debug_file`, which may be the same file.
    pub(super) fn read(program: &Program<'_>, debug_file: &Program<'_>, reserve: ReserveMemory<'_>) -> Result<Self> {
        let instruction_set = match program.object.architecture() {
            Architecture::X86_64 => InstructionSet::X86_64,
            Architecture::Aarch64 if program.object.is_little_endian() => InstructionSet::Aarch64,
            _ => return Err(Error::unsupported("recordings are read only for x86-64 and AArch64 programs")),
        };
        let layout = CodeLayout::of(program)?;
        let sections = layout.sections(program)?;
        let (kept_bytes, mapped_bytes) = memory_needed(&[program, debug_file], &layout);
        let mut memory = reserve(kept_bytes + mapped_bytes)?;
        let symbol_file = if debug_file.object.symbol_table().is_some() { debug_file } else { program };
        let symbols = code_symbols(symbol_file, &layout);
        let mut debug_info = DebugInfo::load(debug_file)?;
        debug_info.use_package_beside(program.path)?;

        let starts: Vec<_> = symbols.iter().map(|symbol| symbol.start).collect();
        let (instructions, tables) = rayon::join(
            || Instructions::decode(instruction_set, layout.size, &sections, &starts),
            || LineTables::new(debug_info, &layout),
        );
        let (mut tables, described) = tables?;
        let mut functions = FunctionRanges::new(described, &symbols);
        let source_map = match read_probes(&[program, debug_file], &symbols, &layout)? {
            Some(probes) => {
                functions.add_symbols(&symbols);
                SourceMap::Probes(probes)
            }
            None if functions.all().is_empty() => return Err(no_debug_info(tables.missing_cause.take())),
            None => SourceMap::Lines(tables),
        };
        if symbols.is_empty() {
            return Err(Error::unsupported(
                "the program has no symbol table; name the file from before it was stripped",
            ));
        }

        let mut entries = FixedBitSet::with_capacity(layout.size as usize);
        entries.extend(functions.all().iter().filter(|range| range.is_entry).map(|range| range.offsets.start as usize));
        let is_flow_sensitive = symbol_file.object.symbol_by_name_bytes(FLOW_SENSITIVE_MARK).is_some();
        memory.shrink_to(kept_bytes);
        Ok(Self { layout, instructions, functions, source_map, is_flow_sensitive, entries, _memory: memory })
    }

    pub fn has_probes(&self) -> bool {
        matches!(self.source_map, SourceMap::Probes(_))
    }

    /// Why some instructions have no source location, worded to follow "the instructions that ran, which".
    pub fn lack_of_source(&self) -> String {
        match &self.source_map {
            SourceMap::Probes(_) => "have no pseudo-probes".to_owned(),
            SourceMap::Lines(LineTables { missing_cause: Some(cause), .. }) => format!("have no debug info ({cause})"),
            SourceMap::Lines(_) => "have no debug info".to_owned(),
        }
    }

    /// Whether a branch to this offset calls a function.
    #[inline]
    pub fn is_entry(&self, offset: CodeOffset) -> bool {
        self.entries.contains(offset as usize)
    }
}

/// About how many bytes are kept of a program, and how many more are mapped while it is read.
fn memory_needed(files: &[&Program<'_>; 2], layout: &CodeLayout) -> (usize, usize) {
    const DECODER_TABLES: u64 = 1 << 19;
    let distinct_files = if files[0].path == files[1].path { &files[..1] } else { &files[..] };
    // There are four sets with a bit for each byte of code.
    let mut kept = DECODER_TABLES + u64::from(layout.size) / 2;
    let mut mapped = u64::from(layout.size);
    for section in distinct_files.iter().flat_map(|file| file.object.sections()) {
        let growth = match section.name().unwrap_or_default() {
            ".debug_loc" | ".debug_loclists" => continue,
            PROBES_SECTION => 8,
            DESCRIPTORS_SECTION | ".symtab" | ".strtab" => 2,
            name if name.starts_with(".debug_") || name.starts_with(".zdebug_") => 1,
            _ => continue,
        };
        let Ok(stored) = section.compressed_data() else { continue };
        // The stated size of a compressed section may be wrong. No real section compresses by a factor of 1,000.
        kept += growth * stored.uncompressed_size.min(1000 * stored.data.len() as u64);
        mapped += stored.data.len() as u64;
    }
    let to_usize = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX / 2);
    (to_usize(kept), to_usize(mapped))
}

fn no_debug_info(missing_split: Option<Error>) -> Error {
    match missing_split {
        Some(cause) => Error::unavailable(format_args!("the program's debug info is split off: {cause}")),
        None => Error::unavailable(
            "the program has no debug info; build it with -gline-tables-only or -g, \
             and name the file from before it was stripped, or its debug file as well",
        ),
    }
}

/// The symbols that lie in the code, sorted by their start.
fn code_symbols<'a>(file: &Program<'a>, layout: &CodeLayout) -> Vec<CodeSymbol<'a>> {
    let mut symbols = Vec::new();
    for symbol in file.object.symbols() {
        let section = symbol.section_index().and_then(|index| file.object.section_by_index(index).ok());
        if section.is_some_and(|section| is_executable(&section))
            && let Some(start) = layout.offset_of(symbol.address())
        {
            let range = layout.range_of(symbol.address(), symbol.address().saturating_add(symbol.size()));
            let end = range.filter(|_| symbol.kind() == SymbolKind::Text).map(|range| range.end);
            symbols.push(CodeSymbol { name: symbol.name_bytes().unwrap_or_default(), start, end });
        }
    }
    symbols.sort_by_key(|symbol| symbol.start);
    symbols
}

/// The pseudo-probes of the first of `files` that has any.
fn read_probes(files: &[&Program<'_>], symbols: &[CodeSymbol<'_>], layout: &CodeLayout) -> Result<Option<ProbeTable>> {
    for file in files {
        let descriptors = section_content(file, DESCRIPTORS_SECTION)?;
        let probes = section_content(file, PROBES_SECTION)?;
        if !descriptors.is_empty() && !probes.is_empty() {
            let table = ProbeTable::decode(&descriptors, &probes, symbols, layout);
            return table.map(Some).map_err(|error| damaged_probes(&error, file.path));
        }
    }
    Ok(None)
}

fn section_content<'a>(file: &Program<'a>, name: &str) -> Result<Cow<'a, [u8]>> {
    file.object.section_by_name(name).map_or(Ok(Cow::default()), |section| plain_content(&section))
}

fn damaged_probes(cause: &Error, file: &Path) -> Error {
    Error::malformed(format_args!("damaged pseudo-probes: {cause}")).in_file(file.display())
}
