//! The functions of any build, under the names that sample and heap profiles know them by.

use bstr::ByteSlice;
use object::{BinaryFormat, Object, ObjectSymbol, SymbolKind};
use rayon::prelude::*;

use super::sections_named;
use super::table::{FunctionTable, NameUse};
use crate::binary::dwarf::{Bytes, DebugInfo, Unit, damaged};
use crate::binary::program::{Program, with_program};
use crate::binary::pseudo_probes::{self, DESCRIPTORS_SECTION, ProbeDescriptor};
use crate::codec::name_hash;
use crate::diagnostic::Result;
use crate::profile::{PROMOTED_SUFFIX, UNIQUE_SUFFIX, older_rust_symbol_length};

/// The functions in the symbols, debug info and pseudo-probes of a build.
#[derive(Debug, Default)]
pub(crate) struct CodeFunctions {
    /// The shapes are the checksums of pseudo-probes.
    pub table: FunctionTable,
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
        for path in paths {
            with_program(path.as_ref(), |program| functions.add(program))?;
        }
        Ok(functions)
    }

    /// Returns whether the program names any function.
    pub(super) fn add(&mut self, program: &Program<'_>) -> Result<bool> {
        let symbols = function_symbols(program, program.object.symbols());
        let exported = function_symbols(program, program.object.dynamic_symbols());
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
        let has_names = has_probes || !symbols.is_empty() || !exported.is_empty() || !described.is_empty();
        for name in symbols.into_iter().chain(exported).chain(described.iter().map(|name| &**name)) {
            self.add_symbol(name);
        }
        Ok(has_names)
    }

    /// Adds the names under which a compiler may have looked for the counts of this symbol's function.
    fn add_symbol(&mut self, symbol: &[u8]) {
        let mut add = |name: &[u8], name_use| self.table.add_name(name, name_hash(name), name_use);
        let (source_name, unique_name) = original_names(symbol);
        add(unique_name, NameUse::Own);
        if source_name != unique_name {
            // LLVM falls back on this name for a profile that has no unique names.
            add(source_name, NameUse::Alternative);
        }
        if symbol != unique_name {
            // Some suffixes come from the front end, as in `f.avx2` and `main.omp_outlined`, and belong to the name.
            let is_promoted = symbol.contains_str(PROMOTED_SUFFIX);
            add(symbol, if is_promoted { NameUse::Mentioned } else { NameUse::Alternative });
            if let Some((name, _)) = symbol.split_once_str(PROMOTED_SUFFIX) {
                add(name, NameUse::Alternative);
            }
        }
    }

    /// Each description is a function's GUID and checksum, then the length of its name and the name.
    fn add_probes(&mut self, program: &Program<'_>) -> Result<bool> {
        let order = program.object.endianness();
        let mut found = false;
        for section in sections_named(program, &[DESCRIPTORS_SECTION, "__probe_descs"]) {
            let section = section?;
            for ProbeDescriptor { guid, checksum, name } in pseudo_probes::descriptors(&section, order)? {
                self.add_symbol(name);
                self.table.add_name(name, guid, NameUse::Own);
                self.table.add_shape(guid, checksum);
                found = true;
            }
        }
        Ok(found)
    }
}

/// A symbol without any suffix, and with only the one that `-funique-internal-linkage-names` gave it.
///
/// Passes that run after a profile has been applied add a suffix to each function that they split, copy or move:
/// `.cold`, `.part.1`, `.specialized.2`, `.llvm.123`, `.cfi`, or the hash of a module for control-flow integrity.
fn original_names(symbol: &[u8]) -> (&[u8], &[u8]) {
    let next_dot = |from: usize| symbol.get(from..).and_then(|rest| rest.find_byte(b'.')).map(|dot| from + dot);
    // Rust's older mangling has dots of its own, and a name may start with one.
    let body_length = older_rust_symbol_length(symbol).unwrap_or(1);
    let Some(suffixes) = next_dot(body_length) else { return (symbol, symbol) };
    let mut end = suffixes;
    if symbol[suffixes..].starts_with_str(UNIQUE_SUFFIX) {
        end = next_dot(suffixes + UNIQUE_SUFFIX.len()).unwrap_or(symbol.len());
    }
    (&symbol[..suffixes], &symbol[..end])
}

/// The names of the functions that the file defines.
fn function_symbols<'a>(program: &Program<'a>, symbols: impl Iterator<Item = impl ObjectSymbol<'a>>) -> Vec<&'a [u8]> {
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
        match debug_info.split_unit(unit) {
            Ok(None) => {}
            Ok(Some((dwarf, split))) => {
                push_functions(debug_info, split.unit_ref(&dwarf), &mut names).map_err(damaged)?
            }
            Err(error) if error.fault() == crate::Fault::System => return Err(error),
            Err(_) => return Ok((names, false)),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_known_by_its_name_from_before_it_was_optimised() {
        let rust = "_ZN8a..b..cd1e17h0123456789abcdefE";
        let mut functions = CodeFunctions::default();
        for symbol in ["a.9d5ed678fe57bcca610140957afab571", "b.cfi", "c.__uniq.1.llvm.2", "d.avx2.llvm.3"] {
            functions.add_symbol(symbol.as_bytes());
        }
        functions.add_symbol(format!("{rust}.specialized.1").as_bytes());
        let has = |name: &str| functions.table.has(name_hash(name.as_bytes()));
        for name in ["a", "b", "c", "c.__uniq.1", "d.avx2", rust] {
            assert!(has(name), "{name}");
        }
        for name in ["c.__uniq.1.llvm.2", "c.__uniq.2", "_ZN8a"] {
            assert!(!has(name), "{name}");
        }
    }
}
