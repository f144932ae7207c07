//! Finding the coverage sections in a file: an object of any format, an archive of them, or a universal binary.

mod architecture;
mod sections;

use std::path::Path;

pub use architecture::Architecture;
use bstr::ByteSlice;
use object::FileKind;
use object::read::archive::{ArchiveFile, ArchiveMember};
use object::read::macho::{FatArch, MachOFatFile};
pub(super) use sections::Sections;

use crate::codec::Cursor;
use crate::diagnostic::{Error, Remedy, Result};
use crate::system::FileBytes;

/// One object of a file.
pub(super) struct Member<'a> {
    /// As messages name it: `program`, or `library.a(member.o)`.
    pub name: String,
    /// `None` if it has no coverage mapping.
    pub sections: Result<Option<Sections<'a>>>,
}

/// Calls `work` with the objects in `file`, which lies at `path`. Only an archive has other than one.
pub(super) fn with_members<T>(
    path: &Path,
    file: &[u8],
    architecture: Option<&Architecture>,
    work: impl FnOnce(Vec<Member<'_>>) -> Result<T>,
) -> Result<T> {
    let (content, architecture) = match FileKind::parse(file) {
        Ok(FileKind::MachOFat32) => (slice::<object::macho::FatArch32>(file, architecture)?, None),
        Ok(FileKind::MachOFat64) => (slice::<object::macho::FatArch64>(file, architecture)?, None),
        _ => (Cursor::new(file), architecture),
    };
    let read = |name: String, object| Member {
        sections: Sections::read(object, architecture).map_err(|error| error.in_file(&name)),
        name,
    };
    if ![object::archive::MAGIC, object::archive::THIN_MAGIC].iter().any(|magic| content.rest().starts_with(magic)) {
        return work(vec![read(path.display().to_string(), content)]);
    }

    let damaged = |error| content.error(format_args!("damaged archive: {error}"));
    let archive = ArchiveFile::parse(content.rest()).map_err(damaged)?;
    let entries = archive.members().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    let outside = entries.iter().map(|entry| entry.is_thin().then(|| open_thin_member(path, entry)).transpose());
    let outside = outside.collect::<Result<Vec<_>>>()?;
    let mut members = Vec::new();
    for (entry, outside) in entries.iter().zip(&outside) {
        let object = match outside {
            Some(file) => Cursor::new(file),
            None => {
                let bytes = entry.data(content.rest()).map_err(damaged)?;
                Cursor::with_offset(bytes, content.offset() + entry.file_range().0 as usize)
            }
        };
        members.push(read(format!("{}({})", path.display(), entry.name().as_bstr()), object));
    }
    let result = work(members);
    outside.iter().flatten().try_for_each(FileBytes::check_unchanged)?;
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

/// The part of a universal binary that is for the `wanted` architecture.
fn slice<'a, Entry: FatArch>(file: &'a [u8], wanted: Option<&Architecture>) -> Result<Cursor<'a>> {
    let damaged = |error| Error::malformed(format_args!("damaged universal binary: {error}")).at_offset(0);
    let entries = MachOFatFile::<Entry>::parse(file).map_err(damaged)?.arches();
    let is_wanted = |entry: &&Entry| wanted.is_some_and(|wanted| wanted.name() == architecture::slice_name(*entry));
    let Some(entry) = entries.iter().find(is_wanted) else {
        let names: Vec<_> = entries.iter().map(architecture::slice_name).collect();
        let cause = format!("the architecture is invalid or missing for a universal binary of {}", names.join(", "));
        return Err(Error::usage(cause).with_remedy(Remedy::ChooseArchitecture));
    };
    Ok(Cursor::with_offset(entry.data(file).map_err(damaged)?, entry.file_range().0 as usize))
}
