//! Finding the files in a directory.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::Inputs;
use crate::error::{Error, Result};

/// The regular files under `directory`, in the byte order of their paths.
///
/// Symbolic links are followed, except those that dangle or lead back up the tree. The files in
/// `exclude` are left out, and so are the temporary files of an output that is being written.
pub(crate) fn walk(directory: &Path, weight: u64, exclude: &[PathBuf]) -> Result<Inputs> {
    let exclude: Vec<_> = exclude.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let mut files = Inputs::default();
    for entry in WalkDir::new(directory).follow_links(true) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && !is_output(&entry, &exclude) => {
                files.add(entry.path(), weight)?;
            }
            Ok(_) => {}
            Err(error) => tolerate(error, directory)?,
        }
    }
    files.sort();
    Ok(files)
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
fn tolerate(error: walkdir::Error, directory: &Path) -> Result<()> {
    let path = error.path().unwrap_or(directory).to_owned();
    match error.into_io_error() {
        Some(error) if error.kind() != NotFound && !is_link_cycle(&error) => Err(Error::io(&path, error)),
        _ => Ok(()),
    }
}

#[cfg(unix)]
fn is_link_cycle(error: &std::io::Error) -> bool {
    error.raw_os_error() == Some(libc::ELOOP)
}

#[cfg(not(unix))]
fn is_link_cycle(_: &std::io::Error) -> bool {
    false
}
