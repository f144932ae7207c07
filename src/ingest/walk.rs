//! Finding the files in a directory, a few folders at a time, in the byte order of their paths.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use super::inputs::Inputs;
use super::settings::Ingest;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::profile::Weight;
use crate::system::is_link_cycle;

/// A step of the walk ends once it has found this many files, so that work on them can start.
const FILES_PER_STEP: usize = 1024;

/// A walk through a directory. Symbolic links are followed, except those that dangle or lead back up the tree.
pub(super) struct Walk<'a> {
    ingest: &'a Ingest,
    root: PathBuf,
    real_root: PathBuf,
    weight: Weight,
    /// The real paths of the files that the merge writes.
    outputs: Vec<PathBuf>,
    /// The folders that are being walked, outermost first. Each is listed whole and closed, so depth costs no descriptors.
    open: Vec<ListedFolder>,
    /// The real paths of the files that were taken through a link.
    linked: HashSet<PathBuf>,
    /// The first file that was left out because it had already been taken, and the number of such files.
    repeated: Option<(PathBuf, u64)>,
}

struct ListedFolder {
    real_path: PathBuf,
    /// Whether the path by which the folder was reached has a symbolic link in it.
    is_linked: bool,
    /// The sorted paths in the folder. That of a subfolder ends in a slash, so that it sorts where its files do.
    entries: Inputs,
    next: usize,
    /// The entries that are symbolic links.
    links: HashSet<PathBuf>,
}

impl Ingest {
    /// All the files under `directory` that are to be taken.
    pub fn list(&self, directory: &Path, weight: Weight) -> Result<Inputs> {
        let mut walk = Walk::new(self, directory, weight)?;
        let mut files = Inputs::default();
        walk.find(&mut files, usize::MAX)?;
        Ok(files)
    }
}

impl<'a> Walk<'a> {
    pub fn new(ingest: &'a Ingest, directory: &Path, weight: Weight) -> Result<Self> {
        let mut walk = Self {
            ingest,
            root: directory.to_owned(),
            real_root: real_path(directory)?,
            weight,
            outputs: ingest.exclude.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            open: Vec::new(),
            linked: HashSet::new(),
            repeated: None,
        };
        walk.enter(directory, walk.real_root.clone(), false)?;
        Ok(walk)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_finished(&self) -> bool {
        self.open.is_empty()
    }

    /// The next files.
    pub fn step(&mut self) -> Result<Inputs> {
        let mut files = Inputs::default();
        self.find(&mut files, FILES_PER_STEP)?;
        Ok(files)
    }

    /// The warning about the files that were left out because they had already been taken by another path.
    pub fn warning_of_repeats(&self) -> Option<Warning> {
        let (first, count) = self.repeated.as_ref()?;
        let files = if *count == 1 { "file" } else { "files" };
        let finding = format!("links lead to {count} {files} again, as {} does; each counts once", first.display());
        Some(Warning::new(WarningKind::Notice, finding))
    }

    /// Adds paths to `files` until it has `enough`, and then until the next folder would have to be listed.
    fn find(&mut self, files: &mut Inputs, enough: usize) -> Result<()> {
        while let Some(folder) = self.open.last_mut() {
            if folder.next == folder.entries.len() {
                self.open.pop();
                continue;
            }
            let path = folder.entries.get(folder.next).0;
            let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
            if is_folder && files.len() >= enough {
                break;
            }
            folder.next += 1;
            let is_link = !folder.links.is_empty() && folder.links.contains(&*path);
            let is_linked = is_link || folder.is_linked;
            if !is_folder && !is_linked {
                files.add_scaled(path, self.weight)?;
                continue;
            }
            let path = path.into_owned();
            let real =
                if is_link { real_path(&path)? } else { folder.real_path.join(path.file_name().unwrap_or_default()) };
            if is_folder {
                if self.open.iter().all(|above| above.real_path != real) {
                    self.enter(&path, real, is_linked)?;
                }
            } else if self.is_first_way_to(real) {
                files.add_scaled(path, self.weight)?;
            } else {
                self.repeated.get_or_insert((path, 0)).1 += 1;
            }
        }
        Ok(())
    }

    /// Whether to take a file that a link has led to. One that lies in the directory is taken under its own path.
    fn is_first_way_to(&mut self, real: PathBuf) -> bool {
        let has_own_path = real.strip_prefix(&self.real_root).is_ok_and(|below| self.ingest.filter.takes(below));
        self.ingest.repeats_linked_files || (!has_own_path && self.linked.insert(real))
    }

    fn enter(&mut self, path: &Path, real_path: PathBuf, is_linked: bool) -> Result<()> {
        let mut folder =
            ListedFolder { real_path, is_linked, entries: Inputs::default(), next: 0, links: HashSet::new() };
        let entries = match path.read_dir() {
            Ok(entries) => entries,
            Err(error) => return tolerate(error, path),
        };
        for entry in entries {
            self.note_entry(&entry.map_err(|error| Error::io(path, error))?, &mut folder)?;
        }
        folder.entries.sort();
        self.open.push(folder);
        Ok(())
    }

    fn note_entry(&self, entry: &DirEntry, folder: &mut ListedFolder) -> Result<()> {
        let mut path = entry.path();
        let own_type = entry.file_type();
        let is_link = own_type.as_ref().is_ok_and(|file_type| file_type.is_symlink());
        let file_type = match if is_link { path.metadata().map(|target| target.file_type()) } else { own_type } {
            Ok(file_type) => file_type,
            Err(error) => return tolerate(error, &path),
        };
        let filter = &self.ingest.filter;
        let below = path.strip_prefix(&self.root).unwrap_or(&path);
        if file_type.is_dir() && !filter.excludes(below) {
            path.as_mut_os_string().push("/");
        } else if !file_type.is_file() || !filter.takes(below) || self.is_output(&path, is_link) {
            return Ok(());
        }
        folder.entries.add_scaled(&path, Weight::ONE)?;
        if is_link {
            folder.links.insert(path);
        }
        Ok(())
    }

    /// Whether a file is an output of the merge, or the temporary file of one that is being written.
    fn is_output(&self, path: &Path, is_link: bool) -> bool {
        let name = path.file_name().unwrap_or_default();
        let is_temporary =
            name.as_encoded_bytes().strip_prefix(b".profweld-").is_some_and(|rest| rest.ends_with(b".tmp"));
        // Names are compared first, because resolving a path takes several system calls.
        let may_be_output = self.outputs.iter().any(|output| is_link || output.file_name() == Some(name));
        is_temporary || (may_be_output && path.canonicalize().is_ok_and(|real| self.outputs.contains(&real)))
    }
}

fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| Error::io(path, error))
}

/// Ignores the error of a dangling link, a cycle of links or a vanished file. Any other error fails the walk, because
/// it may hide any number of inputs.
fn tolerate(error: std::io::Error, path: &Path) -> Result<()> {
    if is_link_cycle(&error) || matches!(error.kind(), NotFound | NotADirectory) {
        Ok(())
    } else {
        Err(Error::io(path, error))
    }
}
