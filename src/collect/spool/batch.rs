//! A batch: claimed files, in a hidden folder of the spool that mirrors where they were.
//!
//! The folder is in the spool so that a claim is one rename wherever the state is. Its name is never used again, so a
//! producer may reuse the names of its files at once.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::mappings::{Mapped, Mappings, hides_mappings};
use super::place;
use super::sighting::{Sighting, age};
use crate::collect::files::{HIDDEN_PREFIX, sync, unique_name, unless_gone};
use crate::diagnostic::{Error, Result};
use crate::system::Writers;

/// The time that a profile runtime needs at most to go from opening its file to locking or closing it.
pub(crate) const GRACE: Duration = Duration::from_millis(250);

/// A file that changed this shortly before its claim could change again and keep its date, on a coarse clock.
const RECENT: Duration = Duration::from_secs(2);

/// How long the processes that queue for the lock of a merge pool get to finish, after its claim.
pub(super) const POOL_PATIENCE: Duration = Duration::from_secs(2);

/// Where folders cannot be locked, a batch that has been unchanged this long is taken to have lost its collector.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub(in crate::collect) struct Batch {
    pub name: String,
    /// In the order of their places, once the batch is sealed.
    pub files: Vec<Claimed>,
    /// The files that have gone back to the spool.
    pub returned: Vec<Returned>,
    /// Whether an earlier pass claimed it.
    pub is_resumed: bool,
    spool: PathBuf,
    folder: PathBuf,
    /// The places of the folders that it mirrors.
    subfolders: BTreeSet<PathBuf>,
    /// Tells collectors of other states that the batch is being worked on.
    lock: Option<File>,
}

pub(in crate::collect) struct Claimed {
    pub place: PathBuf,
    /// Where it lies now.
    pub path: PathBuf,
    /// The file as it was before it was read.
    pub seen: Sighting,
    /// Whether it is a merge pool that was taken while it was busy.
    is_busy_pool: bool,
    is_returned: bool,
}

pub(in crate::collect) struct Returned {
    pub place: PathBuf,
    pub seen: Sighting,
    /// Whether taking it again at once would end the same way.
    pub must_wait: bool,
}

impl Batch {
    /// Its folder must be made before the first claim.
    pub fn new(spool: &Path, state_id: &str) -> Self {
        Self::named(spool, state_id, unique_name())
    }

    pub fn folder_of(spool: &Path, state_id: &str, name: &str) -> PathBuf {
        spool.join(format!("{HIDDEN_PREFIX}{state_id}-{name}"))
    }

    /// The name of the batch that a folder of the spool holds, if it is one of this state.
    pub fn name_in<'a>(folder_name: &'a str, state_id: &str) -> Option<&'a str> {
        folder_name.strip_prefix(HIDDEN_PREFIX)?.strip_prefix(state_id)?.strip_prefix('-')
    }

    /// A batch that an earlier pass claimed and did not finish.
    pub fn resume(spool: &Path, state_id: &str, name: &str) -> Result<Self> {
        let mut batch = Self { is_resumed: true, ..Self::named(spool, state_id, name.to_owned()) };
        batch.lock = lock(&batch.folder);
        for entry in WalkDir::new(&batch.folder) {
            let entry = entry.map_err(|error| Error::io(&batch.folder, error.into()))?;
            let place = entry.path().strip_prefix(&batch.folder).unwrap_or(entry.path()).to_owned();
            if entry.file_type().is_dir() {
                batch.subfolders.insert(place);
            } else {
                let seen = Sighting::of(entry.path())?;
                let path = entry.into_path();
                batch.files.push(Claimed { place, path, seen, is_busy_pool: false, is_returned: false });
            }
        }
        Ok(batch)
    }

    fn named(spool: &Path, state_id: &str, name: String) -> Self {
        let folder = Self::folder_of(spool, state_id, &name);
        let spool = spool.to_owned();
        let (files, returned, subfolders) = Default::default();
        Self { name, files, returned, is_resumed: false, spool, folder, subfolders, lock: None }
    }

    /// If this fails, no file of the spool is to blame.
    pub fn create_folder(&mut self) -> Result<()> {
        let unwritable = |error| Error::io(&self.spool, error).context("the collector cannot write to the spool");
        if self.subfolders.is_empty() {
            fs::create_dir_all(&self.folder).map_err(unwritable)?;
            self.subfolders.insert(PathBuf::new());
            self.lock = lock(&self.folder);
        }
        Ok(())
    }

    /// Takes the file at `place`, which was as `seen` a moment ago.
    pub fn claim(&mut self, place: &Path, seen: Sighting) -> io::Result<()> {
        let subfolder = place.parent().unwrap_or(Path::new(""));
        if !self.subfolders.contains(subfolder) {
            fs::create_dir_all(self.folder.join(subfolder))?;
            self.subfolders.extend(subfolder.ancestors().map(Path::to_owned));
        }
        let path = self.folder.join(place);
        fs::rename(self.spool.join(place), &path)?;
        self.files.push(Claimed { place: place.to_owned(), path, seen, is_busy_pool: false, is_returned: false });
        Ok(())
    }

    /// The same for a merge pool, whose writers get time to finish.
    pub fn claim_busy_pool(&mut self, place: &Path, seen: Sighting) -> io::Result<()> {
        self.claim(place, seen)?;
        self.files.last_mut().into_iter().for_each(|file| file.is_busy_pool = true);
        Ok(())
    }

    /// Makes the claims durable. A file that a writer opened just before its claim goes back to the spool.
    pub fn seal(&mut self) -> Result<()> {
        self.files.retain(|file| !file.is_returned);
        let start = Instant::now();
        let on_overlay = hides_mappings(&self.spool);
        // Any other file shows a late writer by its date, when it is confirmed.
        for file in self.files.iter_mut().filter(|file| file.seen.age < RECENT || file.is_busy_pool) {
            file.seen = Sighting::of(&file.path)?;
            while file.is_busy_pool && file.seen.writers == Writers::Present && start.elapsed() < POOL_PATIENCE {
                std::thread::sleep(Duration::from_millis(1));
                file.seen = Sighting::of(&file.path)?;
            }
        }
        if self.files.iter().any(|file| file.seen.writers == Writers::Unknown) {
            std::thread::sleep(GRACE);
        }
        // A runtime maps its file before it closes it, so the mappings are read after the files were looked at.
        let mappings = LazyCell::new(Mappings::read);
        for index in 0..self.files.len() {
            let Claimed { path, seen, is_busy_pool, .. } = &self.files[index];
            let may_be_mapped = on_overlay || seen.writers == Writers::Unknown;
            if seen.writers == Writers::Present || (may_be_mapped && mappings.of(path) == Mapped::Yes) {
                self.give_back(index, *is_busy_pool)?;
            }
        }
        self.files.retain(|file| !file.is_returned);
        self.files.sort_unstable_by(|a, b| a.place.as_os_str().cmp(b.place.as_os_str()));
        self.sync_moves()
    }

    /// Whether what was read of the files is still all there is. Those that changed go back to the spool.
    pub fn confirm(&mut self) -> Result<bool> {
        let has_changed = |file: &Claimed| Ok(!Sighting::of(&file.path)?.confirms(&file.seen));
        let changed: Vec<bool> = self.files.par_iter().map(has_changed).collect::<Result<_>>()?;
        (0..changed.len()).filter(|&index| changed[index]).try_for_each(|index| self.give_back(index, false))?;
        Ok(!changed.contains(&true))
    }

    /// Returns files to the spool, durably, to be taken again after a while. The others keep their indices.
    pub fn postpone(&mut self, indices: &[usize]) -> Result<()> {
        indices.iter().try_for_each(|&index| self.give_back(index, true))?;
        if indices.is_empty() { Ok(()) } else { self.sync_moves() }
    }

    /// The places of the files that it still has.
    pub fn places(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(|file| !file.is_returned).map(|file| &*file.place)
    }

    /// Deletes the files durably, and says whether all are gone. The folder stays, so that a restart finds the batch.
    pub fn delete_files(&self) -> Result<bool> {
        let mut all_gone = true;
        for file in self.files.iter().filter(|file| !file.is_returned) {
            match fs::remove_file(&file.path) {
                // A virus scanner, say, is reading it.
                Err(error) if Writers::caused(&error) => all_gone = false,
                removed => unless_gone(removed.map_err(|error| Error::io(&file.path, error)))?,
            }
        }
        self.subfolders.par_iter().try_for_each(|subfolder| sync(&self.folder.join(subfolder)))?;
        Ok(all_gone)
    }

    /// Removes the folder of a batch that has no files. One that it does not know of stays for the next pass.
    pub fn remove(self) {
        self.subfolders.iter().rev().for_each(|subfolder| _ = fs::remove_dir(self.folder.join(subfolder)));
    }

    fn give_back(&mut self, index: usize, must_wait: bool) -> Result<()> {
        let file = &mut self.files[index];
        let place = place::put_back(&file.path, &self.spool, &file.place)?;
        file.is_returned = true;
        self.returned.push(Returned { place, seen: file.seen, must_wait });
        Ok(())
    }

    /// A rename that a power loss undid would bring back a file that counts, or have one deleted that does not.
    fn sync_moves(&self) -> Result<()> {
        self.subfolders.par_iter().try_for_each(|subfolder| {
            sync(&self.folder.join(subfolder))?;
            unless_gone(sync(&self.spool.join(subfolder)))
        })
    }
}

/// It is shared, since a folder cannot be opened for writing, which an exclusive lock needs on NFS.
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
