//! A batch: claimed files, in a hidden folder of the spool that mirrors where they were.
//!
//! The folder is in the spool so that a claim is one rename wherever the state is. Its name is
//! never used again, so a producer may reuse the names of its files at once.

use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use super::Collector;
use super::files::{self, short_name, sync, unique_name, walk_error};
use crate::error::{Error, Result};
use crate::io::Writers;

pub(super) const PREFIX: &str = ".profweld-";

pub(super) struct Batch {
    pub name: String,
    spool: PathBuf,
    folder: PathBuf,
}

/// A claimed file, as it was before it was read.
pub(super) struct Claimed {
    pub path: PathBuf,
    seen: Sighting,
}

#[derive(PartialEq, Eq)]
pub(super) struct Sighting {
    pub writers: Writers,
    size: u64,
    modified: Option<SystemTime>,
}

impl Batch {
    /// Its folder is made by the first claim.
    pub fn new(spool: &Path, state_id: &str) -> Self {
        Self::named(spool, state_id, unique_name())
    }

    /// The batch that a folder of the spool holds, if it is one of this state.
    pub fn existing(spool: &Path, state_id: &str, folder_name: &str) -> Option<Self> {
        let name = folder_name.strip_prefix(PREFIX)?.strip_prefix(state_id)?.strip_prefix('-')?;
        Some(Self::named(spool, state_id, name.to_owned()))
    }

    fn named(spool: &Path, state_id: &str, name: String) -> Self {
        Self { folder: spool.join(format!("{PREFIX}{state_id}-{name}")), spool: spool.to_owned(), name }
    }

    pub fn claim(&self, origin: &Path) -> Result<()> {
        let path = rebase(origin, &self.spool, &self.folder);
        let folder = path.parent().unwrap_or(&self.folder);
        let claim = || {
            if !folder.is_dir() {
                fs::create_dir_all(folder)?;
            }
            fs::rename(origin, &path)
        };
        claim().map_err(|error| Error::io(origin, error))
    }

    /// The files to merge, with their claims made durable.
    ///
    /// A file that a writer opened just before its claim goes back to the spool, under a new name.
    pub fn seal(&self) -> Result<Vec<Claimed>> {
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        for entry in self.entries()? {
            if entry.file_type().is_dir() {
                folders.push(entry.into_path());
                continue;
            }
            let seen = inspect(entry.path())?;
            if seen.writers == Writers::Present {
                self.give_back(entry.path())?;
            } else {
                files.push(Claimed { path: entry.into_path(), seen });
            }
        }
        // A rename that a power loss undid would bring a counted file back.
        for folder in folders {
            sync(&folder)?;
            unless_gone(sync(&rebase(&folder, &self.folder, &self.spool)))?;
        }
        if files.iter().any(|file| file.seen.writers == Writers::Unknown) {
            std::thread::sleep(Collector::GRACE);
        }
        files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok(files)
    }

    /// Deletes the files durably. The folder stays, so that a restart still finds the batch.
    pub fn delete_files(&self) -> Result<()> {
        let (folders, files): (Vec<_>, Vec<_>) =
            self.entries()?.into_iter().partition(|entry| entry.file_type().is_dir());
        files.iter().try_for_each(|file| files::remove(file.path()))?;
        folders.iter().try_for_each(|folder| sync(folder.path()))
    }

    /// Removes the folder of a batch that has no files.
    pub fn remove(self) -> Result<()> {
        unless_gone(fs::remove_dir_all(&self.folder).map_err(|error| Error::io(&self.folder, error)))
    }

    fn entries(&self) -> Result<Vec<DirEntry>> {
        WalkDir::new(&self.folder).into_iter().map(|entry| entry.map_err(walk_error)).collect()
    }

    /// Whether what was read of the files is still all there is. Those that changed go back to the spool.
    pub fn confirm(&self, files: &[Claimed]) -> Result<bool> {
        let mut unchanged = true;
        for file in files {
            if inspect(&file.path)? != file.seen {
                self.give_back(&file.path)?;
                unchanged = false;
            }
        }
        Ok(unchanged)
    }

    /// The old name may have a new file by now.
    fn give_back(&self, claimed: &Path) -> Result<()> {
        let target = self.spool.join(format!("{}-{}", unique_name(), short_name(claimed).display()));
        fs::rename(claimed, target).map_err(|error| Error::io(claimed, error))
    }
}

/// What messages call a claimed file: the path that its producer gave it.
pub(super) fn origin_name(claimed: &Path) -> String {
    let parts = claimed.iter().filter(|part| !part.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    parts.collect::<PathBuf>().display().to_string()
}

pub(super) fn inspect(path: &Path) -> Result<Sighting> {
    let inspect = || {
        let file = File::open(path)?;
        let writers = Writers::of(&file);
        let metadata = file.metadata()?;
        Ok(Sighting { writers, size: metadata.len(), modified: metadata.modified().ok() })
    };
    inspect().map_err(|error| Error::io(path, error))
}

fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.join(path.strip_prefix(from).unwrap_or(path))
}

fn unless_gone(result: Result<()>) -> Result<()> {
    result.or_else(|error| if error.io_kind() == Some(NotFound) { Ok(()) } else { Err(error) })
}
