//! Finding the files in a directory.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::inputs::Inputs;
use super::settings::Ingest;
use crate::diagnostic::{Error, Result};
use crate::profile::Weight;

impl Ingest {
    /// The regular files under `directory` that are to be taken, in the byte order of their paths.
    ///
    /// Symbolic links are followed, except those that dangle or lead back up the tree. The temporary files of an output
    /// that is being written are left out.
    pub fn walk(&self, directory: &Path, weight: Weight) -> Result<Inputs> {
        let outputs: Vec<_> = self.exclude.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut files = Inputs::default();
        // Folders are listed one at a time, so that depth costs no descriptors. Each comes with its real path, and with
        // how many of `above` it lies under.
        let real = |path: &Path| path.canonicalize().map_err(|error| Error::io(path, error));
        let mut folders = vec![(directory.to_owned(), real(directory)?, 0)];
        let mut above = Vec::new();
        while let Some((folder, real_folder, depth)) = folders.pop() {
            above.truncate(depth);
            above.push(real_folder);
            for entry in WalkDir::new(&folder).min_depth(1).max_depth(1) {
                let Some((entry, is_folder)) = classify(entry, &folder)? else { continue };
                let below = entry.path().strip_prefix(directory).unwrap_or(entry.path());
                if self.filter.excludes(below) {
                    continue;
                }
                if is_folder {
                    let real_inner = if entry.path_is_symlink() {
                        real(entry.path())?
                    } else {
                        above[depth].join(entry.file_name())
                    };
                    folders.extend((!above.contains(&real_inner)).then(|| (entry.into_path(), real_inner, depth + 1)));
                } else if self.filter.includes(below) && !is_output(&entry, &outputs) {
                    files.add_scaled(entry.path(), weight)?;
                }
            }
        }
        files.sort();
        Ok(files)
    }
}

/// An entry that is a regular file or a folder, and whether it is a folder.
fn classify(entry: Result<DirEntry, walkdir::Error>, folder: &Path) -> Result<Option<(DirEntry, bool)>> {
    let entry = match entry {
        Ok(entry) => entry,
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            return error.into_io_error().map_or(Ok(()), |error| tolerate(error, &path)).map(|()| None);
        }
    };
    let (is_file, is_folder) = match entry.path_is_symlink().then(|| entry.path().metadata()) {
        None => (entry.file_type().is_file(), entry.file_type().is_dir()),
        Some(Ok(target)) => (target.is_file(), target.is_dir()),
        Some(Err(error)) => return tolerate(error, entry.path()).map(|()| None),
    };
    Ok((is_file || is_folder).then_some((entry, is_folder)))
}

fn is_output(entry: &DirEntry, outputs: &[PathBuf]) -> bool {
    let name = entry.file_name();
    // Names are compared first, because resolving a path takes several system calls.
    let may_be = |output: &PathBuf| entry.path_is_symlink() || output.file_name() == Some(name);
    let is_temporary = name.as_encoded_bytes().strip_prefix(b".profweld-").is_some_and(|rest| rest.ends_with(b".tmp"));
    is_temporary
        || (outputs.iter().any(may_be) && entry.path().canonicalize().is_ok_and(|path| outputs.contains(&path)))
}

/// Lets a walk pass what leads nowhere. Any other failure hides an unknown number of inputs.
fn tolerate(error: std::io::Error, path: &Path) -> Result<()> {
    #[cfg(unix)]
    let is_link_cycle = error.raw_os_error() == Some(libc::ELOOP);
    #[cfg(not(unix))]
    let is_link_cycle = false;
    if is_link_cycle || matches!(error.kind(), NotFound | NotADirectory) { Ok(()) } else { Err(Error::io(path, error)) }
}
