//! An ELF, Mach-O, COFF or WebAssembly object: its identity and its profile sections.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::elf::PF_X;
use object::{BinaryFormat, FileKind, Object, ObjectKind, ObjectSection, ObjectSegment, SegmentFlags};

use super::compression::plain_content;
use super::container;
use crate::codec::Cursor;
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
pub(crate) struct Program<'a> {
    pub path: &'a Path,
    pub object: object::File<'a>,
    /// The bytes of the object, which may be only a part of the file.
    bytes: Cursor<'a>,
}

/// Calls `work` with the file at `path`, or in the dSYM bundle there. Errors name the file.
pub(super) fn with_program<T>(path: &Path, work: impl FnOnce(&Program<'_>) -> Result<T>) -> Result<T> {
    with_architectures(path, |programs| match programs {
        [program] => work(program),
        _ => Err(Error::unsupported("this is a universal binary; take one architecture out with lipo -thin")),
    })
}

/// Like [`with_program`], with each architecture of a universal binary. Any other file is one program.
pub(super) fn with_architectures<T>(path: &Path, work: impl FnOnce(&[Program<'_>]) -> Result<T>) -> Result<T> {
    let path = &if path.is_dir() { bundle_member(path)? } else { path.to_owned() };
    Loader::default().with_file(path, |file| {
        let mut programs = Vec::new();
        for slice in container::every_slice(file)? {
            if container::is_archive(slice.rest()) {
                return Err(Error::unsupported("an archive is not read here; name the linked program, or the members"));
            }
            programs.push(Program::parse(path, slice)?);
        }
        work(&programs)
    })
}

/// Whether the file, or one of its architectures, has this build id.
pub(super) fn has_build_id(path: &Path, wanted: &[u8]) -> Result<bool> {
    with_architectures(path, |programs| {
        Ok(programs.iter().any(|program| program.build_id().as_deref() == Some(wanted)))
    })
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

pub(super) fn unreadable(error: object::Error) -> Error {
    Error::malformed(error)
}

fn damaged(object: Cursor<'_>, error: object::Error) -> Error {
    object.error(format_args!("damaged object file: {error}"))
}

impl<'a> Program<'a> {
    /// Parses the `bytes` of an object in the file at `path`.
    pub fn parse(path: &'a Path, bytes: Cursor<'a>) -> Result<Self> {
        if FileKind::parse(bytes.rest()).is_err() {
            return Err(Error::malformed("not an object file, an archive or a program"));
        }
        let object = object::File::parse(bytes.rest()).map_err(|error| damaged(bytes, error))?;
        Ok(Self { path, object, bytes })
    }

    /// The error for a part of the object that cannot be read.
    pub fn damaged(&self, error: object::Error) -> Error {
        damaged(self.bytes, error)
    }

    /// The id that the profile runtime records: ELF's note, Mach-O's UUID or COFF's PDB signature.
    pub fn build_id(&self) -> Option<Vec<u8>> {
        let note = || Some(self.object.build_id().ok()??.to_vec());
        let uuid = || Some(self.object.mach_uuid().ok()??.to_vec());
        let signature = || Some(self.object.pdb_info().ok()??.guid().to_vec());
        note().or_else(uuid).or_else(signature)
    }

    /// The bytes of a section as the file has them, with their offset for messages.
    pub fn stored_content(&self, section: &object::Section<'a, '_>) -> Result<Cursor<'a>> {
        let content = section.data().map_err(|error| self.damaged(error))?;
        let object = self.bytes.rest();
        // The content of an empty section need not point into the object.
        let start = content.as_ptr().addr().wrapping_sub(object.as_ptr().addr()).min(object.len());
        Ok(Cursor::with_offset(content, self.bytes.offset() + start))
    }

    /// Fails if the file is no longer the build that it was when first opened.
    pub fn check_build(&self, build_id: Option<&[u8]>) -> Result<()> {
        if self.build_id().as_deref() == build_id {
            return Ok(());
        }
        Err(Error::malformed("the program was replaced by another build after it was opened"))
    }

    /// Fails for a relocatable object file, whose addresses are not final.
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

    /// The executable segments of an ELF program.
    pub(super) fn executable_segments(&self) -> impl Iterator<Item = object::Segment<'a, '_>> {
        let is_code = |flags| matches!(flags, SegmentFlags::Elf { p_flags, .. } if p_flags.contains(PF_X));
        self.object.segments().filter(move |segment| is_code(segment.flags()))
    }

    pub fn is_coff(&self) -> bool {
        matches!(self.object.format(), BinaryFormat::Pe | BinaryFormat::Coff)
    }

    pub(super) fn section(&self, name: SectionName) -> Result<object::Section<'a, '_>> {
        let name = if self.is_coff() { name.coff } else { name.usual };
        let missing = || Error::malformed(format_args!("could not find section ({name})"));
        self.object.section_by_name(name).ok_or_else(missing)
    }

    pub(super) fn content(&self, name: SectionName) -> Result<Cow<'a, [u8]>> {
        plain_content(&self.section(name)?)
    }

    /// The addresses of the part of a section that a raw profile copies.
    pub(super) fn addresses(&self, name: SectionName) -> Result<Range<u64>> {
        let section = self.section(name)?;
        // COFF linkers define no symbols for the bounds of a section, so the runtime marks each end with one extra
        // byte.
        let marker = u64::from(self.is_coff());
        let end = section.address().saturating_add(section.size().saturating_sub(marker));
        Ok(section.address().saturating_add(marker).min(end)..end)
    }
}

/// Turns a stored failure to read a program into the error of a profile that needs it.
///
/// The profile is not at fault, so it may be tried again later. Only a failure of the system stops the merge.
pub(super) fn blame_program(error: &Error) -> Error {
    use std::io::ErrorKind::{NotFound, PermissionDenied};
    let is_missing = matches!(error.io_kind(), Some(NotFound | PermissionDenied));
    let fault = if error.fault() == Fault::System && !is_missing { Fault::System } else { Fault::Unavailable };
    Error::new(error.kind(), error).with_fault(fault)
}
