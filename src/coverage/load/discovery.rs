//! Finding the files that may be programs in a build folder.

use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use rayon::prelude::*;

use crate::binary::container;
use crate::diagnostic::{Error, Result, Warning, WarningKind};

/// Build tools keep only intermediate files in these folders, and the programs with which they probe the compiler.
const PRIVATE_FOLDERS: [&str; 6] = ["CMakeFiles", "meson-private", "incremental", ".fingerprint", "_objs", ".git"];
/// Bazel links all that a program needs into a folder with this extension, and Apple puts debug information in one.
const PRIVATE_EXTENSIONS: [&str; 2] = ["runfiles", "dSYM"];
/// The commonest files in a build folder that are no programs. Any other file is opened to see what it is.
const OTHER_EXTENSIONS: [&str; 26] = [
    "o", "obj", "a", "lib", "rlib", "rmeta", "d", "dwo", "pdb", "pch", "pcm", "gcda", "gcno", "profraw", "profdata",
    "c", "cc", "cpp", "h", "hpp", "rs", "cmake", "json", "txt", "html", "class",
];

/// The files below `folder` that start as objects do, in order of their paths. A file is listed once, however many links
/// lead to it.
pub(super) fn objects_below(folder: &Path, warnings: &mut Vec<Warning>) -> Result<Vec<PathBuf>> {
    let top = folder.canonicalize().map_err(|error| Error::io(folder, error))?;
    let mut walk =
        FolderWalk { pending: vec![folder.to_owned()], files: Vec::new(), link_targets: HashSet::new(), top };
    while let Some(next) = walk.pending.pop() {
        match walk.list(&next) {
            Ok(()) => {}
            Err(error) if next == folder => return Err(Error::io(folder, error)),
            Err(error) => {
                let finding = format!("this folder cannot be searched for programs: {error}");
                warnings.push(Warning::new(WarningKind::DataDropped, finding).in_input(&next.to_string_lossy(), 0));
            }
        }
    }
    let mut objects: Vec<_> = walk.files.into_par_iter().filter(|file| container::starts_as_object(file)).collect();
    objects.sort();
    Ok(objects)
}

struct FolderWalk {
    /// The real path of the build folder.
    top: PathBuf,
    pending: Vec<PathBuf>,
    files: Vec<PathBuf>,
    link_targets: HashSet<PathBuf>,
}

impl FolderWalk {
    fn list(&mut self, folder: &Path) -> io::Result<()> {
        let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            let has_extension = |known: &[&str]| path.extension().is_some_and(|own| known.iter().any(|it| own == *it));
            let kind = entry.file_type()?;
            if kind.is_symlink() && !self.leads_to_something_new(&path) {
                continue;
            }
            if kind.is_dir() || (kind.is_symlink() && path.is_dir()) {
                if !has_extension(&PRIVATE_EXTENSIONS) && !PRIVATE_FOLDERS.iter().any(|name| entry.file_name() == *name)
                {
                    self.pending.push(path);
                }
            } else if !has_extension(&OTHER_EXTENSIONS) {
                self.files.push(path);
            }
        }
        Ok(())
    }

    /// Whether to follow a link. A target inside the build folder is found without it, and one above the build folder
    /// is the whole project or system.
    fn leads_to_something_new(&mut self, link: &Path) -> bool {
        let Ok(target) = link.canonicalize() else { return false };
        !target.starts_with(&self.top) && !self.top.starts_with(&target) && self.link_targets.insert(target)
    }
}
