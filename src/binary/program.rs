//! An ELF, Mach-O or COFF file: its identity and its profile sections.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::read::macho::{FatArch, MachOFatFile};
use object::{BinaryFormat, FileKind, Object, ObjectKind, ObjectSection};

use super::compression::plain_content;
use crate::diagnostic::{Error, Fault, Result};
use crate::system::Loader;

/// A section that instrumentation adds.
#[derive(Clone, Copy)]
pub(super) struct SectionName {
    usual: &'static str,
    coff: &'static str,
}

pub(super) const COUNTERS: SectionName = SectionName { usual: "__llvm_prf_cnts", coff: ".lprfc" };
pub(super) const BITMAP: SectionName = SectionName { usual: "__llvm_prf_bits", coff: ".lprfb" };
pub(super) const RECORDS: SectionName = SectionName { usual: "__llvm_covdata", coff: ".lcovd" };
pub(super) const NAMES: SectionName = SectionName { usual: "__llvm_covnames", coff: ".lcovn" };

/// A parsed object file.
pub(super) struct Program<'a> {
    pub path: &'a Path,
    pub object: object::File<'a>,
}

/// Calls `work` with the file at `path`, or in the dSYM bundle there. Errors name the file.
pub(super) fn with_program<T>(path: &Path, work: impl FnOnce(&Program<'_>) -> Result<T>) -> Result<T> {
    with_architectures(path, |programs| match programs {
        [program] => work(program),
        _ => Err(Error::unsupported("this is a universal binary; take one architecture out with lipo -thin")),
    })
}

/// The same with each architecture of a universal binary. Any other file is one program.
pub(super) fn with_architectures<T>(path: &Path, work: impl FnOnce(&[Program<'_>]) -> Result<T>) -> Result<T> {
    let path = &if path.is_dir() { bundle_member(path)? } else { path.to_owned() };
    Loader::default().with_file(path, |bytes| {
        if matches!(FileKind::parse(bytes), Ok(FileKind::Archive)) {
            return Err(Error::unsupported("an archive is not read here; name the linked program, or the members"));
        }
        let parse = |bytes| Ok(Program { path, object: object::File::parse(bytes)? });
        let programs = architectures(bytes).and_then(|files| files.into_iter().map(parse).collect());
        let programs: Vec<_> = programs.map_err(|error| unreadable(error).context("not an object file"))?;
        work(&programs)
    })
}

fn architectures(bytes: &[u8]) -> object::Result<Vec<&[u8]>> {
    fn of_universal<Architecture: FatArch>(bytes: &[u8]) -> object::Result<Vec<&[u8]>> {
        MachOFatFile::<Architecture>::parse(bytes)?
            .arches()
            .iter()
            .map(|architecture| architecture.data(bytes))
            .collect()
    }
    match FileKind::parse(bytes)? {
        FileKind::MachOFat32 => of_universal::<object::macho::FatArch32>(bytes),
        FileKind::MachOFat64 => of_universal::<object::macho::FatArch64>(bytes),
        _ => Ok(vec![bytes]),
    }
}

/// Whether the file, or one of its architectures, has this build id.
pub(super) fn has_build_id(path: &Path, wanted: &[u8]) -> Result<bool> {
    with_architectures(path, |programs| {
        Ok(programs.iter().any(|program| program.build_id().as_deref() == Some(wanted)))
    })
}

/// The id that the profile runtime records: ELF's note, Mach-O's UUID or COFF's PDB signature.
pub(crate) fn build_id(object: &object::File<'_>) -> Option<Vec<u8>> {
    let note = || Some(object.build_id().ok()??.to_vec());
    let uuid = || Some(object.mach_uuid().ok()??.to_vec());
    let signature = || Some(object.pdb_info().ok()??.guid().to_vec());
    note().or_else(uuid).or_else(signature)
}

fn bundle_member(bundle: &Path) -> Result<PathBuf> {
    let folder = bundle.join("Contents/Resources/DWARF");
    let list = || std::fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
    let members = list().map_err(|error| Error::io(bundle, error).context("not a file or a dSYM bundle"))?;
    let [member] = members.try_into().map_err(|members: Vec<_>| {
        let cause = format!("the dSYM bundle holds {} objects; name the one to use", members.len());
        Error::unsupported(cause).in_file(bundle.display())
    })?;
    Ok(member)
}

/// The name of a file that belongs to the one at `path`, such as its `.dwp`.
pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(super) fn unreadable(error: object::Error) -> Error {
    Error::malformed(error)
}

impl<'a> Program<'a> {
    pub fn build_id(&self) -> Option<Vec<u8>> {
        build_id(&self.object)
    }

    /// Fails if the file is no longer the build that it was when first opened.
    pub fn check_build(&self, build_id: Option<&[u8]>) -> Result<()> {
        if self.build_id().as_deref() == build_id {
            return Ok(());
        }
        Err(Error::malformed("the program was replaced by another build after it was opened"))
    }

    /// Fails on the output of a compiler, whose addresses are not final.
    pub fn check_linked(&self) -> Result<()> {
        match self.object.kind() {
            ObjectKind::Relocatable => Err(Error::unsupported("this object is not linked; name the whole program")),
            _ => Ok(()),
        }
    }

    /// Whether its DWARF, if it has any, is in a dSYM bundle. Apple's linkers leave it in the objects.
    pub fn needs_dsym(&self) -> bool {
        self.object.format() == BinaryFormat::MachO && !self.object.has_debug_symbols()
    }

    pub fn is_coff(&self) -> bool {
        matches!(self.object.format(), BinaryFormat::Pe | BinaryFormat::Coff)
    }

    pub fn section(&self, name: SectionName) -> Result<object::Section<'a, '_>> {
        let name = if self.is_coff() { name.coff } else { name.usual };
        let missing = || Error::malformed(format_args!("could not find section ({name})"));
        self.object.section_by_name(name).ok_or_else(missing)
    }

    pub fn content(&self, name: SectionName) -> Result<Cow<'a, [u8]>> {
        plain_content(&self.section(name)?)
    }

    /// The addresses of the part of a section that a raw profile copies.
    pub fn addresses(&self, name: SectionName) -> Result<Range<u64>> {
        let section = self.section(name)?;
        // COFF linkers name no section bounds, so the runtime puts a byte of its own at each end.
        let marker = u64::from(self.is_coff());
        let end = section.address().saturating_add(section.size().saturating_sub(marker));
        Ok(section.address().saturating_add(marker).min(end)..end)
    }
}

/// A program's remembered failure, as the cause of one more profile's. Whatever ails the program, the profile is sound.
pub(super) fn blame_program(error: &Error) -> Error {
    use std::io::ErrorKind::{NotFound, PermissionDenied};
    let is_missing = matches!(error.io_kind(), Some(NotFound | PermissionDenied));
    let fault = if error.fault() == Fault::System && !is_missing { Fault::System } else { Fault::Unavailable };
    Error::new(error.kind(), error).with_fault(fault)
}
