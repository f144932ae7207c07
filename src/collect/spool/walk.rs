//! One walk over the spool, which takes the files that are ready, a batch at a time and the oldest first.

use std::fs::{self, DirEntry, File, Metadata, ReadDir};
use std::io::ErrorKind::{CrossesDevices, InvalidFilename, PermissionDenied};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::backlog::Left;
use super::batch::{GRACE, POOL_LOCK_TIMEOUT, SpoolBatch};
use super::file_status::{FileStatus, age};
use super::folders::FolderSweep;
use super::place;
use super::root::Spool;
use crate::collect::files::{is_gone, is_hidden};
use crate::collect::options::CollectOptions;
use crate::collect::state::kept::{KeptFiles, KeptStanding, stamp};
use crate::diagnostic::{Error, Result};
use crate::system::{Mapped, MappedFiles, Writers};

/// The most files in a batch: enough to outweigh the flushes of a commit, and few enough to free the disk soon.
const BATCH_FILES: usize = 10_000;

/// How many files are put in order at once, which bounds the memory that a backlog takes.
const LISTED_FILES: usize = 250_000;

pub(in crate::collect) struct SpoolWalk {
    settle: Duration,
    max_wait: Option<Duration>,
    keep_folders: Duration,
    keep_inputs: bool,
    assume_closed: bool,
    /// How many folders make a route, or 0 if folders make none.
    route_depth: usize,
    /// The places of the folders that are still to be listed.
    unlisted: Vec<PathBuf>,
    /// The folder that is being listed. Only one is open at a time, however deep the spool is.
    listing: Option<(PathBuf, ReadDir)>,
    /// The files that may be ready, in reverse order, so that the next one can be popped.
    ready: Vec<ListedFile>,
    folders: FolderSweep,
}

struct ListedFile {
    place: PathBuf,
    modified: Option<SystemTime>,
    /// Whether it is a merge pool that has waited long enough to be taken while it is busy.
    is_overdue_pool: bool,
}

impl SpoolWalk {
    pub fn new(options: &CollectOptions) -> Self {
        Self {
            settle: options.settle,
            max_wait: options.max_wait,
            keep_folders: options.keep_folders.max(options.settle),
            keep_inputs: options.keep_inputs,
            assume_closed: options.assume_closed,
            route_depth: options.folders_in_route(),
            unlisted: vec![PathBuf::new()],
            listing: None,
            ready: Vec::new(),
            folders: FolderSweep::default(),
        }
    }

    /// Takes the next files that are ready, apart from those that `kept` knows. Returns `None` at the end of the walk.
    pub fn next_batch(
        &mut self,
        spool: &mut Spool,
        kept: &mut KeptFiles,
        left: &mut Left,
    ) -> Result<Option<SpoolBatch>> {
        let mut batch = if self.keep_inputs {
            SpoolBatch::in_place(&spool.root)
        } else {
            SpoolBatch::claiming(&spool.root, &spool.state_id)
        };
        let mapped = MappedFiles::below(&spool.root);
        while batch.files.len() < BATCH_FILES {
            if self.ready.is_empty() && batch.files.is_empty() {
                self.list(spool, kept, left)?;
            }
            let Some(file) = self.ready.pop() else { break };
            batch.create_folder()?;
            if let Err(error) = self.take_if_ready(&file, &mapped, spool, &mut batch, left) {
                leave_or_fail(error, left)?;
            }
        }
        left.ready = self.ready.len() as u64;
        left.oldest_ready = self.ready.iter().filter_map(|file| file.modified).min();
        if batch.files.is_empty() {
            batch.remove();
            return Ok(None);
        }
        Ok(Some(batch))
    }

    /// Ends a walk that has no more files. `stays` says which folders, by their place, are never removed.
    pub fn finish(self, spool: &mut Spool, stays: impl Fn(&Path) -> bool) {
        spool.held.end_walk();
        if !self.keep_inputs {
            self.folders.remove_emptied(&spool.root, self.route_depth.max(1), stays);
        }
    }

    fn take_if_ready(
        &mut self,
        file: &ListedFile,
        mapped: &MappedFiles,
        spool: &mut Spool,
        batch: &mut SpoolBatch,
        left: &mut Left,
    ) -> Result<()> {
        let path = spool.root.join(&file.place);
        let status = FileStatus::of(&path)?;
        // The writers of an overdue pool are locked out below.
        if status.writers == Writers::Present && !file.is_overdue_pool {
            left.note_in_use(status.modified);
            return Ok(());
        }
        match mapped.is_mapped(&path, status.writers) {
            Mapped::Yes => {
                left.note_in_use(status.modified);
                return Ok(());
            }
            Mapped::Unknown(cause)
                if !self.assume_closed
                    && status.writers != Writers::Present
                    && spool.held.may_be_continuous(&file.place, &path, status.modified)? =>
            {
                left.note_maybe_in_use(&path, status.modified, cause);
                return Ok(());
            }
            _ => {}
        }
        let was_taken = if file.is_overdue_pool {
            take_busy_pool(&path, &file.place, status, batch)
        } else if status.age < self.settle {
            left.note_unsettled(status.modified);
            return Ok(());
        } else {
            self.wait_for_rename(&status);
            if !self.keep_inputs {
                self.folders.prepare_claim(&spool.root, &file.place, status.size);
            }
            batch.take(&file.place, status, false).map(|()| true)
        };
        match was_taken {
            Ok(true) => {}
            Err(error) if !Writers::caused(&error) => return Err(Error::io(&path, error)),
            _ => left.note_in_use(status.modified),
        }
        Ok(())
    }

    /// Waits briefly if the file has just been copied. A mirror downloads under a temporary name, sets the old date,
    /// and only then renames. In between, the file looks settled, and would be counted under both names.
    fn wait_for_rename(&self, status: &FileStatus) {
        if status.is_dated_copy {
            let since_change = status.last_change.and_then(|time| time.elapsed().ok()).unwrap_or(GRACE);
            std::thread::sleep(self.settle.min(GRACE).saturating_sub(since_change));
        }
    }

    /// Finds the next files that may be ready.
    fn list(&mut self, spool: &mut Spool, kept: &mut KeptFiles, left: &mut Left) -> Result<()> {
        while self.ready.len() < LISTED_FILES {
            let Some((folder, mut entries)) = self.listing.take() else {
                let Some(folder) = self.unlisted.pop() else { break };
                let path = spool.root.join(&folder);
                match fs::read_dir(&path) {
                    Ok(entries) => self.listing = Some((folder, entries)),
                    Err(error) => leave_or_fail(Error::io(&path, error), left)?,
                }
                continue;
            };
            let noted = match entries.next() {
                None => continue,
                Some(Ok(entry)) => self.note_entry(&entry, &folder, spool, kept, left),
                Some(Err(error)) => Err(Error::io(&spool.root.join(&folder), error)),
            };
            noted.or_else(|error| leave_or_fail(error, left))?;
            self.listing = Some((folder, entries));
        }
        // Files are sorted by route, so that a batch writes few segments, and then by date, which shows which release
        // is the newer.
        let depth = self.route_depth;
        self.ready.sort_unstable_by(|one, other| {
            let by_route = other.place.iter().take(depth).cmp(one.place.iter().take(depth));
            let by_name = || other.place.as_os_str().cmp(one.place.as_os_str());
            by_route.then(other.modified.cmp(&one.modified)).then_with(by_name)
        });
        Ok(())
    }

    fn note_entry(
        &mut self,
        entry: &DirEntry,
        folder: &Path,
        spool: &mut Spool,
        kept: &mut KeptFiles,
        left: &mut Left,
    ) -> Result<()> {
        let name = entry.file_name();
        let path = entry.path();
        if is_hidden(&name) {
            if !self.keep_inputs {
                self.folders.note_hidden(&name, entry);
            }
            return Ok(());
        }
        if spool.left_out.contains(&path) {
            return Ok(());
        }
        let place = folder.join(&name);
        let metadata = entry.metadata().map_err(|error| Error::io(&path, error))?;
        if metadata.is_dir() {
            if age(&metadata) >= self.keep_folders {
                self.folders.note_unused(place.clone(), age(&metadata));
            }
            self.unlisted.push(place);
            return Ok(());
        }
        if !metadata.is_file() {
            left.leave_alone(&path, "it is not a regular file");
            return Ok(());
        }
        if self.keep_inputs
            && let Some(standing) =
                kept.note_seen(&place::to_bytes(&place), stamp(metadata.len(), metadata.modified().ok()))
        {
            if standing == KeptStanding::Changed {
                left.note_changed(&path);
            }
            return Ok(());
        }
        self.note_new_file(place, &metadata, spool, left);
        Ok(())
    }

    fn note_new_file(&mut self, place: PathBuf, metadata: &Metadata, spool: &mut Spool, left: &mut Left) {
        let modified = metadata.modified().ok();
        if spool.held.is_postponed(&place) {
            left.note_waiting(modified);
            return;
        }
        let max_wait = self.max_wait.filter(|_| is_merge_pool(&place));
        let is_overdue_pool = max_wait.is_some_and(|most| spool.held.time_in_spool(&place, metadata) >= most);
        if is_overdue_pool || age(metadata) >= self.settle {
            self.ready.push(ListedFile { place, modified, is_overdue_pool });
        } else {
            left.note_unsettled(modified);
        }
    }
}

/// Claims a merge pool under the lock of its runtime, and says whether that lock came in time.
fn take_busy_pool(path: &Path, place: &Path, status: FileStatus, batch: &mut SpoolBatch) -> std::io::Result<bool> {
    let pool = File::open(path)?;
    if !Writers::lock_out(&pool, POOL_LOCK_TIMEOUT) {
        return Ok(false);
    }
    batch.take(place, status, true)?;
    Ok(true)
}

/// Whether a file is named like a merge pool. For `%m`, the runtime writes the program's signature, an underscore and
/// the number of the pool.
///
/// Any other file that keeps changing is not complete yet, and must not be taken.
fn is_merge_pool(place: &Path) -> bool {
    // The fewest digits of a signature. A 64-bit hash is almost never shorter, and a date with its time has only 14.
    const DIGITS: usize = 15;
    let is_pool = |part: &[u8]| matches!(part, [hash @ .., b'_', b'0'..=b'9'] if hash.iter().all(u8::is_ascii_digit));
    place.file_name().unwrap_or_default().as_encoded_bytes().windows(DIGITS + 2).any(is_pool)
}

/// A file that cannot be taken stays where it is, and does not hold up the others.
fn leave_or_fail(error: Error, left: &mut Left) -> Result<()> {
    match (error.io_kind(), error.file()) {
        // Its producer, or another collector, was quicker.
        _ if is_gone(&error) => {}
        (Some(PermissionDenied | CrossesDevices | InvalidFilename), Some(file)) => {
            left.leave_alone(Path::new(file), error.message());
        }
        _ => return Err(error),
    }
    Ok(())
}
