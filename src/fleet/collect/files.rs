//! The steps on files and folders that the parts of the collector share. Errors name the path.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::io::{follow_links, sync_folder};

/// Leaves room for our suffixes in the 255 bytes that file systems allow a name.
const MAX_NAME: usize = 200;

pub(super) fn unique_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The last part of `path`, cut if it is very long.
pub(super) fn short_name(path: &Path) -> OsString {
    let name = path.file_name().unwrap_or_default();
    if name.len() <= MAX_NAME {
        return name.to_owned();
    }
    let text = name.to_string_lossy();
    OsStr::new(&text[..text.floor_char_boundary(MAX_NAME)]).to_owned()
}

pub(super) fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| Error::io(path, error))
}

/// The canonical path of the file that a write to `path` would make, if one could.
pub(super) fn destination(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(follow_links(path).ok()?).ok()?;
    path.ancestors().find_map(|above| {
        let mut resolved = above.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(above).ok()?);
        Some(resolved)
    })
}

/// The sorted names in a folder.
pub(super) fn names_in(folder: &Path) -> Result<Vec<OsString>> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>();
    let mut names = list().map_err(|error| Error::io(folder, error))?;
    names.sort();
    Ok(names)
}

/// Makes a folder and those above it, so that they survive a loss of power.
pub(super) fn create_folder(folder: &Path) -> Result<()> {
    let folder = std::path::absolute(folder).map_err(|error| Error::io(folder, error))?;
    let missing = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(&folder).map_err(|error| Error::io(&folder, error))?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync)
}

pub(super) fn sync(folder: &Path) -> Result<()> {
    sync_folder(folder).map_err(|error| Error::io(folder, error))
}

pub(super) fn remove(file: &Path) -> Result<()> {
    fs::remove_file(file).map_err(|error| Error::io(file, error))
}

pub(super) fn walk_error(error: walkdir::Error) -> Error {
    let path = error.path().map(Path::to_owned).unwrap_or_default();
    Error::io(&path, error.into_io_error().unwrap_or_else(|| std::io::Error::other("a loop of symbolic links")))
}
