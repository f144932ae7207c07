//! The functions of any build, under the names that sample and heap profiles know them by.

use addr2line::SplitDwarfLoad;
use bstr::ByteSlice;
use hashbrown::HashMap;
use object::{BinaryFormat, Endian, Object, ObjectSymbol, SymbolKind};
use rayon::prelude::*;

use super::counters::contents;
use crate::binary::dwarf::{Bytes, DebugInfo, Unit, damaged};
use crate::binary::program::Program;
use crate::codec::{Cursor, name_hash};
use crate::diagnostic::Result;

/// What optimisers add to the symbol of a part or a copy of a function. Profiles know it without them.
const SUFFIXES: [&str; 5] = [".llvm.", ".part.", ".cold", ".__part.", ".__uniq."];

/// The functions in the symbols, debug info and pseudo-probes of a build.
#[derive(Debug, Default)]
pub(crate) struct CodeFunctions {
    names: HashMap<u64, Vec<u8>>,
    /// The checksum of the control flow of each function that has pseudo-probes.
    checksums: HashMap<u64, u64>,
    /// How many of the files had no symbol table but the dynamic one, which lacks private functions.
    pub without_symbols: usize,
    /// How many had no debug info with linkage names.
    pub without_debug_info: usize,
    /// How many had no pseudo-probes.
    pub without_probes: usize,
    /// How many had neither of the last two, so that a function that was always inlined has left no trace.
    pub without_inlinees: usize,
}

impl CodeFunctions {
    /// Reads programs, libraries or their debug files.
    pub fn read(paths: &[impl AsRef<std::path::Path>]) -> Result<Self> {
        let mut functions = Self::default();
        paths
            .iter()
            .try_for_each(|path| super::with_program(path.as_ref(), |program| functions.add(program).map(drop)))?;
        Ok(functions)
    }

    /// Returns whether the program names any function.
    pub(super) fn add(&mut self, program: &Program<'_>) -> Result<bool> {
        let symbols = symbols(program, program.object.symbols());
        let exported = program.object.dynamic_symbols();
        let exported = self::symbols(program, exported);
        let (described, is_whole) = debug_info_names(program)?;
        // Line tables alone give the plain names of C++ functions, which no profile has.
        let is_mangled = |name: &[u8]| name.starts_with(b"_Z") || name.starts_with(b"_R");
        let has_linkage_names = described.iter().any(|name| is_mangled(name))
            || !(described.is_empty() || symbols.iter().any(|name| is_mangled(name)));
        let has_debug_info = is_whole && has_linkage_names;
        let has_probes = self.add_probes(program).map_err(|error| error.context("pseudo-probe descriptions"))?;
        self.without_symbols += usize::from(symbols.is_empty());
        self.without_debug_info += usize::from(!has_debug_info);
        self.without_probes += usize::from(!has_probes);
        self.without_inlinees += usize::from(!has_debug_info && !has_probes);
        let names = symbols.iter().chain(&exported).copied().chain(described.iter().map(|name| &**name));
        Ok(names.map(|name| self.add_name(name)).count() != 0 || has_probes)
    }

    /// Adds a name, and what is left of it before each suffix.
    fn add_name(&mut self, name: &[u8]) {
        let ends = name.find_iter(".").filter(|&dot| SUFFIXES.iter().any(|suffix| name[dot..].starts_with_str(suffix)));
        for end in ends.take(SUFFIXES.len()).chain([name.len()]) {
            self.names.entry(name_hash(&name[..end])).or_insert_with(|| name[..end].to_vec());
        }
    }

    /// Each description is a function's GUID and checksum, then the length of its name and the name.
    fn add_probes(&mut self, program: &Program<'_>) -> Result<bool> {
        let order = program.object.endianness();
        let mut found = false;
        for section in contents(program, &[".pseudo_probe_desc", "__probe_descs"]) {
            let section = section?;
            let mut cursor = Cursor::new(&section);
            while !cursor.is_empty() {
                let guid = cursor.u64()?;
                let checksum = cursor.u64()?;
                let length = cursor.uleb()?;
                self.add_name(cursor.take(length)?);
                self.checksums.insert(order.read_u64(guid.to_le_bytes()), order.read_u64(checksum.to_le_bytes()));
                found = true;
            }
        }
        Ok(found)
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn has(&self, md5: u64) -> bool {
        self.names.contains_key(&md5)
    }

    /// The name that has this hash.
    pub fn name(&self, md5: u64) -> Option<&[u8]> {
        self.names.get(&md5).map(Vec::as_slice)
    }

    pub fn checksum(&self, md5: u64) -> Option<u64> {
        self.checksums.get(&md5).copied()
    }
}

/// The names of the functions that the file defines.
fn symbols<'a>(program: &Program<'a>, symbols: impl Iterator<Item = impl ObjectSymbol<'a>>) -> Vec<&'a [u8]> {
    let prefix: &[u8] = if program.object.format() == BinaryFormat::MachO { b"_" } else { b"" };
    let functions = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined());
    let names = functions.filter_map(|symbol| symbol.name_bytes().ok());
    names.map(|name| name.strip_prefix(prefix).unwrap_or(name)).collect()
}

/// The linkage name of every function that has code, its own or inlined, and whether no split DWARF was missing.
fn debug_info_names(program: &Program<'_>) -> Result<(Vec<Bytes>, bool)> {
    // The strings of an object file's debug info are right only once it is linked.
    if program.check_linked().is_err() {
        return Ok((Vec::new(), true));
    }
    let debug_info = &DebugInfo::load(program)?;
    let read_unit = |header| {
        let unit = debug_info.dwarf.unit(header).map_err(damaged)?;
        let mut names = Vec::new();
        let unit = unit.unit_ref(&debug_info.dwarf);
        push_functions(debug_info, unit, &mut names).map_err(damaged)?;
        if let Some(dwo_id) = unit.dwo_id {
            let path = unit.dwo_name().and_then(|name| name.map(|name| unit.attr_string(name)).transpose());
            let comp_dir = unit.comp_dir.clone();
            let parent = debug_info.dwarf.clone();
            let split = SplitDwarfLoad { dwo_id, comp_dir, path: path.map_err(damaged)?, parent };
            let split = match debug_info.load_split(&split) {
                Err(error) if error.fault() != crate::Fault::System => return Ok((names, false)),
                split => split?,
            };
            for header in split.units() {
                let unit = header.and_then(|header| split.unit(header)).map_err(damaged)?;
                push_functions(debug_info, unit.unit_ref(&split), &mut names).map_err(damaged)?;
            }
        }
        Ok((names, true))
    };
    let units: Vec<Result<_>> = Vec::from_iter(debug_info.headers()).into_par_iter().map(read_unit).collect();
    let (names, whole): (Vec<_>, Vec<_>) = units.into_iter().collect::<Result<_>>()?;
    Ok((names.concat(), !whole.contains(&false)))
}

fn push_functions(debug_info: &DebugInfo, unit: Unit<'_>, names: &mut Vec<Bytes>) -> gimli::Result<()> {
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let offset = entries.next_offset();
        let Some(entry) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(entry.attributes())?;
        let is_declaration = || entry.attributes().iter().any(|attribute| attribute.name() == gimli::DW_AT_declaration);
        if entry.tag() == gimli::DW_TAG_subprogram && !is_declaration() {
            names.extend(debug_info.linkage_name(unit, offset));
        }
    }
    Ok(())
}
