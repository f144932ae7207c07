//! File operations that the parts of the collector share. Their errors name the path.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io;
use std::io::ErrorKind::{NotADirectory, NotFound, QuotaExceeded, StaleNetworkFileHandle, StorageFull};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::system::{follow_links, refuse_url, sync_folder};

/// How the names of our own hidden files and folders start.
pub(super) const HIDDEN_PREFIX: &str = ".profweld-";

/// The longest name that is kept whole. It leaves room for our suffixes within the 255 bytes that file systems allow.
const MAX_NAME_BYTES: usize = 200;

pub(super) fn unique_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The last part of `path`, cut if it is very long.
pub(super) fn short_name(path: &Path) -> OsString {
    let name = path.file_name().unwrap_or_default();
    if name.len() <= MAX_NAME_BYTES {
        return name.to_owned();
    }
    let mut text = name.to_string_lossy().into_owned();
    while text.len() > MAX_NAME_BYTES {
        text.pop();
    }
    text.into()
}

pub(super) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

pub(super) fn canonical(path: &Path) -> Result<PathBuf> {
    refuse_url(path).and_then(|()| path.canonicalize()).map_err(|error| Error::io(path, error))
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

/// The names in a folder that are `wanted`, sorted.
pub(super) fn names_in(folder: &Path, wanted: impl Fn(&OsStr) -> bool) -> Result<Vec<OsString>> {
    let list = || {
        let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
        names.filter(|name| name.as_ref().map_or(true, |name: &OsString| wanted(name))).collect::<io::Result<Vec<_>>>()
    };
    let mut names = list().map_err(|error| Error::io(folder, error))?;
    names.sort();
    Ok(names)
}

/// Makes a folder and those above it, so that they survive a loss of power.
pub(super) fn create_folder(folder: &Path) -> Result<()> {
    let folder =
        refuse_url(folder).and_then(|()| std::path::absolute(folder)).map_err(|error| Error::io(folder, error))?;
    let missing = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(&folder).map_err(|error| Error::io(&folder, error))?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync)
}

/// Makes the names in a folder durable.
pub(super) fn sync(folder: &Path) -> Result<()> {
    sync_folder(folder).map_err(|error| Error::io(folder, error))
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(|error| Error::io(from, error))
}

/// Removes a file, if it is there.
pub(super) fn remove(file: &Path) -> Result<()> {
    unless_gone(fs::remove_file(file).map_err(|error| Error::io(file, error)))
}

/// Removes a folder with all that it holds, if it is there.
pub(super) fn remove_folder(folder: &Path) -> Result<()> {
    unless_gone(fs::remove_dir_all(folder).map_err(|error| Error::io(folder, error)))
}

/// Whether a file or folder has been removed or replaced. NFS says that its handle is stale if another machine did it.
pub(super) fn is_gone(error: &Error) -> bool {
    matches!(error.io_kind(), Some(NotFound | NotADirectory)) || is_stale(error)
}

pub(super) fn is_stale(error: &Error) -> bool {
    error.io_kind() == Some(StaleNetworkFileHandle)
}

pub(super) fn is_disk_full(error: &Error) -> bool {
    matches!(error.io_kind(), Some(StorageFull | QuotaExceeded))
}

pub(super) fn unless_gone(result: Result<()>) -> Result<()> {
    result.or_else(|error| if error.io_kind() == Some(NotFound) { Ok(()) } else { Err(error) })
}

/// Gives `target` the content and the date of `source`. The content is flushed, and the caller must flush the folder.
///
/// It makes a hard link where the file system allows one. Any old `target` is removed, since it may be half a copy.
pub(super) fn duplicate(source: &Path, target: &Path) -> Result<()> {
    remove(target)?;
    let copy = || {
        let mut original = File::open(source)?;
        let mut copy = File::create_new(target)?;
        io::copy(&mut original, &mut copy)?;
        copy.set_modified(original.metadata()?.modified()?)?;
        copy.sync_all()
    };
    let duplicated = match fs::hard_link(source, target) {
        // Windows flushes only a file that is open for writing.
        Ok(()) => File::options().read(true).write(cfg!(windows)).open(target).and_then(|link| link.sync_all()),
        Err(_) => copy(),
    };
    duplicated.map_err(|error| Error::io(target, error))
}

/// Takes the lock at `path`, which the system releases however the process ends. If another process holds it, the error
/// has the message `if_held`.
pub(super) fn lock(path: &Path, if_held: &str) -> Result<File> {
    // Windows cannot lock a file that is open only for appending.
    let opened = File::options().read(true).write(true).create(true).truncate(false).open(path);
    let file = opened.map_err(|error| Error::io(path, error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::new(ErrorKind::Io, if_held)),
        Err(TryLockError::Error(error)) => Err(Error::io(path, error)),
    }
}
