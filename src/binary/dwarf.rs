//! The DWARF of a program, including what lies in `.dwo` and `.dwp` files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use addr2line::SplitDwarfLoad;
use bstr::ByteSlice;
use gimli::{AttributeValue, DebugInfoOffset, DwAt, RunTimeEndian, SectionId, UnitOffset};
use object::{Object, ObjectSection};

use super::compression::plain_content;
use super::macho;
use super::program::{Program, with_program};
use crate::diagnostic::{Error, Fault, Result};
use crate::system::with_suffix;

/// The bytes of a DWARF section. They are copied out of the file, so that they outlive it and cannot change.
pub(super) type Bytes = gimli::EndianArcSlice<RunTimeEndian>;
pub(super) type Dwarf = gimli::Dwarf<Bytes>;
pub(super) type Unit<'a> = gimli::UnitRef<'a, Bytes>;
pub(super) type Value = AttributeValue<Bytes>;

/// How many references are followed to find an attribute. An inlined call refers to its abstract function, and that to
/// a declaration, so a much longer chain must be a cycle.
const MAX_REFERENCES: usize = 16;

/// Large sections that say nothing about functions or counters.
const UNUSED: [SectionId; 6] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugNames,
    SectionId::DebugTypes,
];

type LazyUnit = OnceLock<Option<Box<gimli::Unit<Bytes>>>>;

pub(super) struct DebugInfo {
    pub dwarf: Arc<Dwarf>,
    /// In file order. A unit is parsed when another first refers to it.
    units: Vec<(gimli::UnitHeader<Bytes>, LazyUnit)>,
    package: Option<gimli::DwarfPackage<Bytes>>,
    folder: PathBuf,
}

pub(super) fn damaged(error: gimli::Error) -> Error {
    Error::malformed(format_args!("damaged DWARF: {error}"))
}

impl DebugInfo {
    /// A program without DWARF gives no units, and so does a Mach-O program whose dSYM bundle is missing.
    pub fn load(program: &Program<'_>) -> Result<Self> {
        match Self::load_required(program) {
            Err(error) if error.fault() == Fault::Unavailable => Self::load_file(program),
            loaded => loaded,
        }
    }

    /// Like [`Self::load`], but a missing dSYM bundle is an error.
    pub fn load_required(program: &Program<'_>) -> Result<Self> {
        if program.needs_dsym() { macho::with_dsym(program, Self::load_file) } else { Self::load_file(program) }
    }

    fn load_file(program: &Program<'_>) -> Result<Self> {
        let dwarf = Dwarf::load(|id| section(program, Some(id.name()).filter(|_| !UNUSED.contains(&id))))?;
        let units = dwarf.units().map(|header| Ok((header.map_err(damaged)?, OnceLock::new())));
        let units = units.collect::<Result<_>>()?;
        let folder = program.path.parent().map(Path::to_owned).unwrap_or_default();
        let mut debug_info = Self { dwarf: Arc::new(dwarf), units, package: None, folder };
        debug_info.use_package_beside(program.path)?;
        Ok(debug_info)
    }

    /// Takes split DWARF from the `.dwp` file that belongs to the file at `path`, unless it already has such a file.
    pub fn use_package_beside(&mut self, path: &Path) -> Result<()> {
        let package_path = with_suffix(path, ".dwp");
        if self.package.is_none() && package_path.is_file() {
            self.package = Some(with_program(&package_path, load_package)?);
        }
        Ok(())
    }

    pub fn headers(&self) -> impl Iterator<Item = gimli::UnitHeader<Bytes>> {
        self.units.iter().map(|(header, _)| header.clone())
    }

    /// Loads the split DWARF that a skeleton unit refers to. With `-gsplit-dwarf`, the program keeps only such stubs.
    ///
    /// It is looked for in the `.dwp` package, then where the compiler wrote the `.dwo` file, then beside the program.
    pub fn load_split(&self, split: &SplitDwarfLoad<Bytes>) -> Result<Dwarf> {
        if let Some(package) = &self.package
            && let Some(dwarf) = package.find_cu(split.dwo_id, &split.parent).map_err(damaged)?
        {
            return Ok(dwarf);
        }
        let path = |bytes: &Option<Bytes>| bytes.as_deref().unwrap_or_default().to_path_lossy().into_owned();
        let built = path(&split.comp_dir).join(path(&split.path));
        let beside = self.folder.join(built.file_name().unwrap_or_default());
        let Some(found) = [&built, &beside].into_iter().find(|path| path.is_file()) else {
            return Err(Error::malformed("split DWARF is missing").in_file(built.display()));
        };
        with_program(found, |file| {
            let mut dwarf = Dwarf::load(|id| section(file, id.dwo_name().filter(|_| !UNUSED.contains(&id))))?;
            dwarf.make_dwo(&split.parent);
            let is_wanted = |unit: gimli::Unit<Bytes>| unit.dwo_id == Some(split.dwo_id);
            if !dwarf.units().map_while(|header| dwarf.unit(header.ok()?).ok()).any(is_wanted) {
                return Err(Error::malformed("split DWARF is from another build"));
            }
            Ok(dwarf)
        })
    }

    /// If `unit` is a skeleton unit, the split unit that holds its entries, together with that unit's sections.
    pub fn split_unit(&self, unit: Unit<'_>) -> Result<Option<(Dwarf, gimli::Unit<Bytes>)>> {
        let Some(dwo_id) = unit.dwo_id else { return Ok(None) };
        let path = unit.dwo_name().and_then(|name| name.map(|name| unit.attr_string(name)).transpose());
        let path = path.map_err(damaged)?;
        let request = SplitDwarfLoad { dwo_id, comp_dir: unit.comp_dir.clone(), path, parent: self.dwarf.clone() };
        let dwarf = self.load_split(&request)?;
        for header in dwarf.units() {
            let mut split = header.and_then(|header| dwarf.unit(header)).map_err(damaged)?;
            if split.dwo_id == Some(dwo_id) {
                split.copy_relocated_attributes(&unit);
                return Ok(Some((dwarf, split)));
            }
        }
        Err(Error::malformed("split DWARF is from another build"))
    }

    /// The first of the attributes `names` that an entry has, directly or through its abstract origin or specification.
    pub fn inherited<'a>(&'a self, unit: Unit<'a>, entry: UnitOffset, names: &[DwAt]) -> Option<(Unit<'a>, Value)> {
        let mut unit = unit;
        let mut offset = entry;
        for _ in 0..MAX_REFERENCES {
            let entry = unit.entry(offset).ok()?;
            let first = |names: &[DwAt]| names.iter().find_map(|&name| entry.attr_value(name));
            if let Some(value) = first(names) {
                return Some((unit, value));
            }
            (unit, offset) = match first(&[gimli::DW_AT_abstract_origin, gimli::DW_AT_specification])? {
                AttributeValue::UnitRef(offset) => (unit, offset),
                AttributeValue::DebugInfoRef(offset) if unit.dwarf.file_type == gimli::DwarfFileType::Main => {
                    self.entry_at(offset)?
                }
                _ => return None,
            };
        }
        None
    }

    fn entry_at(&self, offset: DebugInfoOffset) -> Option<(Unit<'_>, UnitOffset)> {
        let after = self.units.partition_point(|(header, _)| header.offset().0 <= offset.0);
        let (header, unit) = &self.units[after.checked_sub(1)?];
        let unit = unit.get_or_init(|| self.dwarf.unit(header.clone()).ok().map(Box::new)).as_ref()?;
        Some((unit.unit_ref(&self.dwarf), offset.to_unit_offset(header)?))
    }

    /// A function's mangled name, or its plain one if it has no other.
    pub fn linkage_name(&self, unit: Unit<'_>, function: UnitOffset) -> Option<Bytes> {
        let mangled = self.inherited(unit, function, &[gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_linkage_name]);
        let (unit, name) = mangled.or_else(|| self.inherited(unit, function, &[gimli::DW_AT_name]))?;
        unit.attr_string(name).ok()
    }

    /// The line on which a function is declared, or 0.
    pub fn declaration_line(&self, unit: Unit<'_>, function: UnitOffset) -> u64 {
        self.inherited(unit, function, &[gimli::DW_AT_decl_line]).and_then(|(_, line)| line.udata_value()).unwrap_or(0)
    }

    /// The file in which a function is declared, relative to the compiler's working folder.
    pub fn declaration_file(&self, unit: Unit<'_>, function: UnitOffset) -> Option<Vec<u8>> {
        let (unit, AttributeValue::FileIndex(index)) = self.inherited(unit, function, &[gimli::DW_AT_decl_file])?
        else {
            return None;
        };
        let lines = unit.line_program.as_ref()?.header();
        let file = lines.file(index)?;
        let name = unit.attr_string(file.path_name()).ok()?;
        if file.directory_index() == 0 || name.starts_with(b"/") {
            return Some(name.to_vec());
        }
        let folder = unit.attr_string(file.directory(lines)?).ok()?;
        Some([folder.strip_suffix(b"/").unwrap_or(&folder), &name].join(&b'/'))
    }
}

/// About how much memory a program's DWARF takes once every address has been looked up, with this number of addr2line
/// contexts.
///
/// The factors were measured on optimised C++ and Rust. Loose `.dwo` files are not counted, since only the units tell
/// where those are.
pub(super) fn memory_to_symbolize(program: &Program<'_>, contexts: usize) -> usize {
    let mut copied = with_suffix(program.path, ".dwp").metadata().map_or(0, |metadata| metadata.len());
    let mut parsed = copied;
    for section in program.object.sections() {
        let name = section.name().unwrap_or_default().replacen(".zdebug_", ".debug_", 1);
        if !name.starts_with(".debug_") || UNUSED.iter().any(|unused| unused.name() == name) {
            continue;
        }
        // The stated size of a compressed section may be wrong. Real DWARF never compresses by a factor of 100.
        let size = section.compressed_data().map_or(0, |data| data.uncompressed_size.min(100 * data.data.len() as u64));
        let growth = match name.as_str() {
            ".debug_abbrev" => 16 * contexts as u64,
            ".debug_line" => 8,
            ".debug_info" => 2,
            _ => 0,
        };
        copied = copied.saturating_add(size);
        parsed = parsed.saturating_add(growth * size);
    }
    // At the peak, the copies are held together with either the mapped sections or the parsed tables, but not both.
    usize::try_from(copied.saturating_add(parsed.max(copied))).unwrap_or(usize::MAX)
}

fn load_package(file: &Program<'_>) -> Result<gimli::DwarfPackage<Bytes>> {
    // gimli checks the package's index against every section, so even the unused ones must be loaded.
    let sections = gimli::DwarfPackageSections::load(|id| section(file, id.dwo_name()).map_err(LoadError));
    let empty = section(file, None)?;
    sections.map_err(|LoadError(error)| error)?.borrow(Bytes::clone, empty).map_err(damaged)
}

/// Lets gimli convert its errors, without making its type part of the public API.
struct LoadError(Error);

impl From<gimli::Error> for LoadError {
    fn from(error: gimli::Error) -> Self {
        Self(damaged(error))
    }
}

fn section(file: &Program<'_>, name: Option<&str>) -> Result<Bytes> {
    // Older GNU tools mark a compressed section by its name.
    let compressed = |name: &str| file.object.section_by_name(&name.replacen(".debug_", ".zdebug_", 1));
    let found = name.and_then(|name| file.object.section_by_name(name).or_else(|| compressed(name)));
    let content = found.as_ref().map(plain_content).transpose()?;
    let order = if file.object.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    Ok(Bytes::new(content.unwrap_or_default().into(), order))
}
