//! A batch: the files that are merged and committed together.
//!
//! Its files are claimed by renaming them into a hidden folder of the spool, which mirrors where they were. The folder
//! is in the spool so that a claim is one rename wherever the state is. Its name is never used again, so a producer may
//! reuse the names of its files at once. A collector that keeps its inputs claims nothing, and reads them in place.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::file_status::{FileStatus, age};
use super::place;
use crate::collect::files::{HIDDEN_PREFIX, is_gone, sync, unique_name, unless_gone};
use crate::diagnostic::{Error, Result};
use crate::system::{Mapped, MappedFiles, Writers};

/// The longest that a producer is assumed to take between two steps on a file, such as opening and locking it.
pub(crate) const GRACE: Duration = Duration::from_millis(250);

/// A file that changed this shortly before its claim is looked at again. With coarse timestamps, it could change once
/// more and keep its date.
const RECENT: Duration = Duration::from_secs(2);

/// How long the processes that queue for the lock of a merge pool get to finish, after its claim.
pub(super) const POOL_LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Where folders cannot be locked, a batch that has been unchanged this long is taken to have lost its collector.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub(in crate::collect) struct SpoolBatch {
    pub name: String,
    /// In the order of their places, once the batch is sealed.
    pub files: Vec<BatchFile>,
    /// The files that have gone back to the spool.
    pub returned: Vec<ReturnedFile>,
    /// Whether an earlier look claimed it.
    pub is_resumed: bool,
    spool: PathBuf,
    /// The folder of its claimed files, or `None` if they are read in place.
    claim: Option<ClaimFolder>,
}

struct ClaimFolder {
    path: PathBuf,
    /// The places of the folders that it mirrors. It is empty until the folder is made.
    subfolders: BTreeSet<PathBuf>,
    /// A lock on the folder, which tells collectors of other states that the batch is being worked on.
    lock: Option<File>,
}

pub(in crate::collect) struct BatchFile {
    pub place: PathBuf,
    /// The file's present path, which is in the batch's folder once it is claimed.
    pub path: PathBuf,
    /// The file as it was before it was read.
    pub status: FileStatus,
    /// Whether it is a merge pool that was taken while it was busy.
    pub is_busy_pool: bool,
    pub is_returned: bool,
}

pub(in crate::collect) struct ReturnedFile {
    pub place: PathBuf,
    pub modified: Option<SystemTime>,
    /// Whether the file must wait before it is tried again, because an immediate retry would fail in the same way.
    pub must_wait: bool,
}

impl SpoolBatch {
    /// A batch that claims its files. Its folder must be made before the first claim.
    pub fn claiming(spool: &Path, state_id: &str) -> Self {
        let name = unique_name();
        let path = Self::folder_of(spool, state_id, &name);
        Self::new(spool, name, Some(ClaimFolder { path, subfolders: BTreeSet::new(), lock: None }))
    }

    /// A batch that changes nothing in the spool.
    pub fn in_place(spool: &Path) -> Self {
        Self::new(spool, unique_name(), None)
    }

    /// A batch that an earlier look claimed and did not finish.
    pub fn resume(spool: &Path, state_id: &str, name: &str) -> Result<Self> {
        let folder = Self::folder_of(spool, state_id, name);
        let lock = lock(&folder);
        let mut subfolders = BTreeSet::new();
        let mut files = Vec::new();
        for entry in WalkDir::new(&folder) {
            let entry = entry.map_err(|error| Error::io(&folder, error.into()))?;
            let place = entry.path().strip_prefix(&folder).unwrap_or(entry.path()).to_owned();
            if entry.file_type().is_dir() {
                subfolders.insert(place);
            } else {
                let status = FileStatus::of(entry.path())?;
                let path = entry.into_path();
                files.push(BatchFile { place, path, status, is_busy_pool: false, is_returned: false });
            }
        }
        let claim = ClaimFolder { path: folder, subfolders, lock };
        Ok(Self { files, is_resumed: true, ..Self::new(spool, name.to_owned(), Some(claim)) })
    }

    fn new(spool: &Path, name: String, claim: Option<ClaimFolder>) -> Self {
        Self { name, files: Vec::new(), returned: Vec::new(), is_resumed: false, spool: spool.to_owned(), claim }
    }

    pub fn folder_of(spool: &Path, state_id: &str, name: &str) -> PathBuf {
        spool.join(format!("{HIDDEN_PREFIX}{state_id}-{name}"))
    }

    /// The name of the batch that a folder of the spool holds, if it is one of this state.
    pub fn name_in<'a>(folder_name: &'a str, state_id: &str) -> Option<&'a str> {
        folder_name.strip_prefix(HIDDEN_PREFIX)?.strip_prefix(state_id)?.strip_prefix('-')
    }

    pub fn is_in_place(&self) -> bool {
        self.claim.is_none()
    }

    /// Makes its folder, if it needs one and has none. If this fails, no file of the spool is to blame.
    pub fn create_folder(&mut self) -> Result<()> {
        let Some(claim) = self.claim.as_mut().filter(|claim| claim.subfolders.is_empty()) else { return Ok(()) };
        let unwritable = |error| Error::io(&self.spool, error).context("the collector cannot write to the spool");
        fs::create_dir_all(&claim.path).map_err(unwritable)?;
        claim.subfolders.insert(PathBuf::new());
        claim.lock = lock(&claim.path);
        Ok(())
    }

    /// Takes the file at `place`, which had this status a moment ago. The writers of a busy pool get time to finish.
    pub fn take(&mut self, place: &Path, status: FileStatus, is_busy_pool: bool) -> io::Result<()> {
        let mut path = self.spool.join(place);
        if let Some(claim) = &mut self.claim {
            let subfolder = place.parent().unwrap_or(Path::new(""));
            if !claim.subfolders.contains(subfolder) {
                fs::create_dir_all(claim.path.join(subfolder))?;
                claim.subfolders.extend(subfolder.ancestors().map(Path::to_owned));
            }
            let claimed = claim.path.join(place);
            fs::rename(&path, &claimed)?;
            path = claimed;
        }
        self.files.push(BatchFile { place: place.to_owned(), path, status, is_busy_pool, is_returned: false });
        Ok(())
    }

    /// Puts the files in order, and makes their claims durable.
    pub fn seal(&mut self) -> Result<()> {
        self.files.retain(|file| !file.is_returned);
        if self.claim.is_some() {
            self.return_files_in_use()?;
            self.files.retain(|file| !file.is_returned);
        }
        self.files.sort_unstable_by(|one, other| one.place.as_os_str().cmp(other.place.as_os_str()));
        self.sync_moves()
    }

    /// Whether all files are unchanged since before they were read. Those that changed go back to the spool.
    pub fn confirm(&mut self) -> Result<bool> {
        let has_changed = |file: &BatchFile| match FileStatus::of(&file.path) {
            Ok(status) => Ok(!status.confirms(&file.status)),
            Err(error) if self.is_in_place() && is_gone(&error) => Ok(true),
            Err(error) => Err(error),
        };
        let changed: Vec<bool> = self.files.par_iter().map(has_changed).collect::<Result<_>>()?;
        for index in (0..changed.len()).filter(|&index| changed[index]) {
            self.give_back(index, false)?;
        }
        Ok(!changed.contains(&true))
    }

    /// Returns files to the spool, durably, to be taken again after a while. The others keep their indices.
    pub fn postpone(&mut self, indices: &[usize]) -> Result<()> {
        for &index in indices {
            self.give_back(index, true)?;
        }
        if indices.is_empty() { Ok(()) } else { self.sync_moves() }
    }

    /// The places of the files that it still has.
    pub fn places(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(|file| !file.is_returned).map(|file| &*file.place)
    }

    /// Deletes claimed files durably, and says whether all are gone. The folder stays, so that a restart finds the batch.
    pub fn delete_files(&self) -> Result<bool> {
        let Some(claim) = &self.claim else { return Ok(true) };
        let mut all_gone = true;
        for file in self.files.iter().filter(|file| !file.is_returned) {
            match fs::remove_file(&file.path) {
                // On Windows, a file cannot be deleted while another process, such as a virus scanner, has it open.
                Err(error) if Writers::caused(&error) => all_gone = false,
                removed => unless_gone(removed.map_err(|error| Error::io(&file.path, error)))?,
            }
        }
        claim.subfolders.par_iter().try_for_each(|subfolder| sync(&claim.path.join(subfolder)))?;
        Ok(all_gone)
    }

    /// Removes the folder of a batch that has no files. A file that it does not know of stays for the next look.
    pub fn remove(self) {
        let Some(claim) = self.claim else { return };
        for subfolder in claim.subfolders.iter().rev() {
            _ = fs::remove_dir(claim.path.join(subfolder));
        }
    }

    /// Gives back the files that a writer opened just before their claim.
    fn return_files_in_use(&mut self) -> Result<()> {
        let start = Instant::now();
        // Older files need no second look here, because a late write would change their date, which `confirm` checks.
        for file in self.files.iter_mut().filter(|file| file.status.age < RECENT || file.is_busy_pool) {
            let mut status = FileStatus::of(&file.path)?;
            while file.is_busy_pool && status.writers == Writers::Present && start.elapsed() < POOL_LOCK_TIMEOUT {
                std::thread::sleep(Duration::from_millis(1));
                status = FileStatus::of(&file.path)?;
            }
            // The rename of the claim can make a file look like a copy, so that flag keeps its earlier value.
            file.status = FileStatus { is_dated_copy: file.status.is_dated_copy, ..status };
        }
        if self.files.iter().any(|file| file.status.writers == Writers::Unknown) {
            std::thread::sleep(GRACE);
        }
        // The profile runtime maps its file before it closes it. Checking for writers first and for mappings second
        // therefore leaves no gap.
        let mapped = MappedFiles::below(&self.spool);
        for index in 0..self.files.len() {
            let BatchFile { path, status, is_busy_pool, .. } = &self.files[index];
            if status.writers == Writers::Present || mapped.is_mapped(path, status.writers) == Mapped::Yes {
                self.give_back(index, *is_busy_pool)?;
            }
        }
        Ok(())
    }

    fn give_back(&mut self, index: usize, must_wait: bool) -> Result<()> {
        let file = &mut self.files[index];
        let place = match self.claim {
            Some(_) => place::put_back(&file.path, &self.spool, &file.place)?,
            None => file.place.clone(),
        };
        file.is_returned = true;
        self.returned.push(ReturnedFile { place, modified: file.status.modified, must_wait });
        Ok(())
    }

    /// Makes the renames between the spool and the batch durable. If a power loss undid one, a counted file could come
    /// back, or an uncounted one could be deleted.
    fn sync_moves(&self) -> Result<()> {
        let Some(claim) = &self.claim else { return Ok(()) };
        claim.subfolders.par_iter().try_for_each(|subfolder| {
            sync(&claim.path.join(subfolder))?;
            unless_gone(sync(&self.spool.join(subfolder)))
        })
    }
}

/// The lock is shared, since a folder cannot be opened for writing, which an exclusive lock needs on NFS.
fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|opened| opened.lock_shared().is_ok())
}

/// Whether the folder of a batch holds files, and no collector is working on them.
pub(super) fn is_abandoned(folder: &Path) -> bool {
    let locked = File::open(folder).map_err(TryLockError::Error).and_then(|opened| opened.try_lock().map(|()| opened));
    let is_idle = match &locked {
        Ok(_) => true,
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(_)) => folder.metadata().is_ok_and(|metadata| age(&metadata) > ABANDONED_AFTER),
    };
    // A collector locks its folder before the first claim, and until the last file is gone.
    is_idle && WalkDir::new(folder).min_depth(1).into_iter().flatten().any(|entry| entry.file_type().is_file())
}
