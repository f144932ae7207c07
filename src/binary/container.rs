//! Finding the objects in a file. A file is one object, a universal binary with one for each architecture, or an archive.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use object::FileKind;
use object::read::archive::{ArchiveFile, ArchiveMember};
use object::read::macho::{FatArch, MachOFatFile};

use super::architecture::{self, Architecture};
use crate::codec::Cursor;
use crate::diagnostic::{Error, Remedy, Result};
use crate::system::FileBytes;

/// The bytes of one object, which are not parsed yet.
pub(crate) struct StoredObject<'a> {
    /// The name that messages give it: `program`, or `library.a(member.o)`.
    pub name: String,
    pub bytes: Cursor<'a>,
}

/// The part of a universal binary that is for one architecture.
struct Slice<'a> {
    architecture: &'static str,
    bytes: Cursor<'a>,
}

/// The slices of a universal binary, or `None` for any other file.
fn slices(file: &[u8]) -> Result<Option<Vec<Slice<'_>>>> {
    fn read<Entry: FatArch>(file: &[u8]) -> object::Result<Vec<Slice<'_>>> {
        let mut slices = Vec::new();
        for entry in MachOFatFile::<Entry>::parse(file)?.arches() {
            let bytes = Cursor::with_offset(entry.data(file)?, entry.file_range().0 as usize);
            slices.push(Slice { architecture: architecture::slice_name(entry), bytes });
        }
        Ok(slices)
    }
    let slices = match FileKind::parse(file) {
        Ok(FileKind::MachOFat32) => read::<object::macho::FatArch32>(file),
        Ok(FileKind::MachOFat64) => read::<object::macho::FatArch64>(file),
        _ => return Ok(None),
    };
    slices.map(Some).map_err(|error| Error::malformed(format_args!("damaged universal binary: {error}")).at_offset(0))
}

/// Every slice of a universal binary. Any other file is one slice.
pub(crate) fn every_slice(file: &[u8]) -> Result<Vec<Cursor<'_>>> {
    match slices(file)? {
        Some(slices) => Ok(slices.into_iter().map(|slice| slice.bytes).collect()),
        None => Ok(vec![Cursor::new(file)]),
    }
}

/// The slice of a universal binary that is for the `wanted` architecture, or `None` for any other file.
pub(crate) fn slice_for<'a>(file: &'a [u8], wanted: Option<&Architecture>) -> Result<Option<Cursor<'a>>> {
    let Some(slices) = slices(file)? else { return Ok(None) };
    let wanted_name = wanted.map(Architecture::name);
    if let Some(slice) = slices.iter().find(|slice| Some(slice.architecture) == wanted_name) {
        return Ok(Some(slice.bytes));
    }
    let names: Vec<_> = slices.iter().map(|slice| slice.architecture).collect();
    let cause = format!("the architecture is invalid or missing for a universal binary of {}", names.join(", "));
    Err(Error::usage(cause).with_remedy(Remedy::ChooseArchitecture))
}

pub(super) fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&object::archive::MAGIC) || bytes.starts_with(&object::archive::THIN_MAGIC)
}

/// Whether `path` is a file whose first bytes are those of an object, an archive or a universal binary.
pub(crate) fn starts_as_object(path: &Path) -> bool {
    // The header of a PE file lies after a stub for DOS.
    const HEADER_BYTES: u64 = 1024;
    let mut start = Vec::new();
    let mut read = || File::open(path)?.take(HEADER_BYTES).read_to_end(&mut start);
    path.is_file() && read().is_ok() && FileKind::parse(&start[..]).is_ok()
}

/// Calls `work` with the objects in `content`, which was read from `path`: an archive's members, or else one object.
pub(crate) fn with_objects<T>(
    path: &Path,
    content: Cursor<'_>,
    work: impl FnOnce(&[StoredObject<'_>]) -> Result<T>,
) -> Result<T> {
    if !is_archive(content.rest()) {
        return work(&[StoredObject { name: path.display().to_string(), bytes: content }]);
    }
    let damaged = |error| content.error(format_args!("damaged archive: {error}"));
    let archive = ArchiveFile::parse(content.rest()).map_err(damaged)?;
    let members = archive.members().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    let mut outside_files = Vec::new();
    for member in &members {
        outside_files.push(if member.is_thin() { Some(open_thin_member(path, member)?) } else { None });
    }

    let mut objects = Vec::new();
    for (member, outside_file) in members.iter().zip(&outside_files) {
        let bytes = match outside_file {
            Some(file) => Cursor::new(file),
            None => {
                let bytes = member.data(content.rest()).map_err(damaged)?;
                Cursor::with_offset(bytes, content.offset() + member.file_range().0 as usize)
            }
        };
        objects.push(StoredObject { name: format!("{}({})", path.display(), member.name().as_bstr()), bytes });
    }
    let result = work(&objects);
    outside_files.iter().flatten().try_for_each(FileBytes::check_unchanged)?;
    result
}

/// A thin archive holds only the paths of its members, relative to itself.
fn open_thin_member(archive: &Path, member: &ArchiveMember<'_>) -> Result<FileBytes> {
    let path = archive.parent().unwrap_or(archive).join(member.name().to_path_lossy());
    // A device or a pipe may never end.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(Error::malformed(format_args!("its member {} is not a file", path.display())));
    }
    FileBytes::open(&path).map_err(|error| error.context(format_args!("a member of {}", archive.display())))
}
