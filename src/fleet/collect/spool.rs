//! The spool: which of its files are ready, and the batches that are in flight in it.

use std::fs;
use std::io::ErrorKind::{CrossesDevices, InvalidFilename, NotFound, PermissionDenied};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::{DirEntry, WalkDir};

use super::Left;
use super::batch::{self, Batch, PREFIX};
use super::files::{names_in, walk_error};
use crate::error::{Error, Result};
use crate::io::Writers;
use crate::warning::{Warning, WarningKind};

/// Enough files to outweigh rewriting the result, and few enough to free the disk soon.
const BATCH_FILES: usize = 10_000;

#[derive(Clone)]
pub(super) struct Spool {
    /// Canonical, like the paths in `left_out`.
    pub root: PathBuf,
    pub left_out: Vec<PathBuf>,
    pub settle: Duration,
    pub state_id: String,
}

impl Spool {
    /// The batches of this state that an earlier collector claimed and did not finish.
    pub fn batches_in_flight(&self) -> Result<Vec<Batch>> {
        let names = names_in(&self.root)?;
        Ok(names.iter().filter_map(|name| Batch::existing(&self.root, &self.state_id, name.to_str()?)).collect())
    }

    /// Files that another state has claimed are in no result if that state is gone.
    pub fn foreign_batches(&self) -> Result<Vec<Warning>> {
        let is_foreign = |name: &str| name.starts_with(PREFIX) && !name.contains(&self.state_id);
        let folders = names_in(&self.root)?.into_iter().filter(|name| name.to_str().is_some_and(is_foreign));
        let cause = "holds files that were claimed for another state directory, which alone knows if they are counted";
        Ok(folders
            .map(|name| self.root.join(name))
            .filter(|path| path.is_dir())
            .map(|path| left_alone(&path, cause))
            .collect())
    }

    /// One walk over the spool, in sorted order.
    pub fn walk(&self) -> impl Iterator<Item = Result<DirEntry>> {
        let is_hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
        let walk = WalkDir::new(&self.root).min_depth(1).sort_by_file_name().into_iter();
        let is_wanted =
            move |entry: &DirEntry| !is_hidden(entry) && !self.left_out.iter().any(|path| path == entry.path());
        walk.filter_entry(is_wanted).map(|entry| entry.map_err(walk_error))
    }

    /// Claims the next files of a walk that are ready. Nothing if the walk has no more.
    pub fn claim(&self, walk: &mut impl Iterator<Item = Result<DirEntry>>, left: &mut Left) -> Result<Option<Batch>> {
        let batch = Batch::new(&self.root, &self.state_id);
        let mut claimed = 0;
        while claimed < BATCH_FILES
            && let Some(entry) = walk.next()
        {
            match entry.and_then(|entry| self.claim_if_ready(&entry, &batch, left)) {
                Ok(taken) => claimed += usize::from(taken),
                Err(error) => leave_or_fail(error, left)?,
            }
        }
        if claimed == 0 {
            return batch.remove().map(|()| None);
        }
        Ok(Some(batch))
    }

    fn claim_if_ready(&self, entry: &DirEntry, batch: &Batch, left: &mut Left) -> Result<bool> {
        let path = entry.path();
        if entry.file_type().is_dir() {
            return Ok(false);
        }
        if !entry.file_type().is_file() {
            left.warnings.push(left_alone(path, "it is not a regular file"));
        } else if age(&path.symlink_metadata().map_err(|error| Error::io(path, error))?) < self.settle {
            left.unsettled += 1;
        } else if batch::inspect(path)?.writers == Writers::Present {
            left.in_use += 1;
        } else {
            return batch.claim(path).map(|()| true);
        }
        Ok(false)
    }
}

/// A file that cannot be claimed stays where it is, and does not hold up the others.
fn leave_or_fail(error: Error, left: &mut Left) -> Result<()> {
    match (error.io_kind(), error.file()) {
        // Its producer, or another collector, was quicker.
        (Some(NotFound), _) => {}
        (Some(PermissionDenied | CrossesDevices | InvalidFilename), Some(file)) => {
            left.warnings.push(left_alone(Path::new(file), error.message()));
        }
        _ => return Err(error),
    }
    Ok(())
}

fn left_alone(path: &Path, cause: &str) -> Warning {
    Warning::new(WarningKind::Notice, format_args!("left alone: {cause}")).in_input(&path.to_string_lossy(), 0)
}

/// How long a file has been unchanged. A date in the future was copied from another clock.
fn age(metadata: &fs::Metadata) -> Duration {
    let since = |time: Option<SystemTime>| time?.elapsed().ok();
    since(metadata.modified().ok()).or_else(|| since(arrival(metadata))).unwrap_or_default()
}

#[cfg(unix)]
fn arrival(metadata: &fs::Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
}

#[cfg(not(unix))]
fn arrival(metadata: &fs::Metadata) -> Option<SystemTime> {
    metadata.created().ok()
}
