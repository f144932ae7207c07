//! What is special about Mach-O programs: their DWARF is in a dSYM bundle, and their pointers may be chained fixups.

use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use object::read::macho::{Fixup, MachHeader, MachOFile};
use object::{Object, ObjectSegment};

use super::program::{Program, unreadable, with_architectures};
use crate::diagnostic::{Error, Result};
use crate::system::with_suffix;

/// Calls `work` with the part of a dSYM bundle that belongs to this build of `program`.
pub(super) fn with_dsym<T>(program: &Program<'_>, work: impl Fn(&Program<'_>) -> Result<T>) -> Result<T> {
    let mut stale = None;
    for path in dsym_places(program.path).filter(|path| path.is_file()) {
        let ours = |files: &[Program<'_>]| {
            files.iter().find(|file| file.build_id() == program.build_id()).map(&work).transpose()
        };
        match with_architectures(&path, ours)? {
            Some(result) => return Ok(result),
            None => stale = stale.or(Some(path)),
        }
    }
    let lack =
        stale.map_or("there is none beside it".into(), |path| format!("{} is from another build", path.display()));
    Err(Error::unavailable(format_args!(
        "a Mach-O program keeps its debug info in a dSYM bundle, and {lack}; make one with dsymutil, or name it"
    )))
}

/// `dsymutil` writes `tool.dSYM` beside `tool`, and Xcode writes `Tool.app.dSYM` beside the bundle that holds it.
fn dsym_places(program: &Path) -> impl Iterator<Item = PathBuf> {
    // A link such as `libfoo.dylib` has no bundle of its own.
    let paths = [std::path::absolute(program), program.canonicalize()].into_iter().flatten();
    paths.flat_map(|path| {
        let owners = path.ancestors().enumerate().filter(|(depth, owner)| *depth == 0 || owner.extension().is_some());
        let member = |(_, owner): (usize, &Path)| {
            Some(with_suffix(owner, ".dSYM").join("Contents/Resources/DWARF").join(path.file_name()?))
        };
        owners.filter_map(member).collect::<Vec<_>>()
    })
}

/// The target of each chained-fixup pointer in the segment that holds `near`, by the pointer's address.
///
/// In the file, such a pointer holds an encoded offset and a link to the next one, and the loader turns it into an
/// address. A pointer that is not in the result holds its target directly.
pub(super) fn chained_pointers(program: &Program<'_>, near: u64) -> Result<HashMap<u64, u64>> {
    match &program.object {
        object::File::MachO32(file) => read_chains(file, near).map_err(unreadable),
        object::File::MachO64(file) => read_chains(file, near).map_err(unreadable),
        _ => Ok(HashMap::new()),
    }
}

/// Reads the chains of the segment that holds the address `near`.
fn read_chains<Header: MachHeader>(file: &MachOFile<'_, Header>, near: u64) -> object::Result<HashMap<u64, u64>> {
    let endian = file.endian();
    let segments = Vec::from_iter(file.segments());
    let image = segments.iter().find(|segment| segment.name() == Ok(Some("__TEXT"))).map_or(0, |text| text.address());
    let mut targets = HashMap::new();
    for command in file.macho_load_commands()? {
        let Some(command) = command?.dyld_chained_fixups()? else { continue };
        for chains in command.chained_fixups(endian, file.data())?.segments(endian)? {
            let chains = chains?;
            let segment = segments.get(chains.index() as usize);
            let Some(segment) = segment.filter(|segment| near.wrapping_sub(segment.address()) < segment.size()) else {
                continue;
            };
            for link in chains.fixups(endian, image, segment.data()?) {
                if let (offset, Fixup::Rebase(rebase)) = link? {
                    targets.insert(segment.address().wrapping_add(offset), image.wrapping_add(rebase.target_offset));
                }
            }
        }
    }
    Ok(targets)
}
