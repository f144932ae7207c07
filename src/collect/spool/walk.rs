//! One walk over the spool, which claims the files that are ready, a batch at a time and the oldest first.

use std::cell::LazyCell;
use std::cmp::Ordering;
use std::fs::{self, DirEntry, File, ReadDir};
use std::io::ErrorKind::{CrossesDevices, InvalidFilename, NotADirectory, NotFound, PermissionDenied};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::batch::{Batch, POOL_PATIENCE};
use super::folders::Folders;
use super::mappings::{Mapped, Mappings, hides_mappings};
use super::sighting::{Sighting, age};
use super::{Left, Spool, place};
use crate::collect::files::is_hidden;
use crate::collect::options::CollectOptions;
use crate::collect::route::Routing;
use crate::diagnostic::{Error, Result};
use crate::system::Writers;

/// Enough files to outweigh the flushes of a commit, and few enough to free the disk soon.
const BATCH_FILES: usize = 10_000;

/// How many files are put in order at once, which bounds the memory that a backlog takes.
const LISTED_FILES: usize = 250_000;

const MAY_BE_MAPPED: &str = "cannot tell whether a program of its owner still writes it; run the collector as that \
    user, or give it CAP_LEASE and a local spool that is not on overlayfs";

pub(in crate::collect) struct Walk {
    settle: Duration,
    max_wait: Option<Duration>,
    keep_folders: Duration,
    by_top_folder: bool,
    /// The places of the folders that are still to be listed.
    unlisted: Vec<PathBuf>,
    /// Only one folder is open at a time, however deep the spool is.
    listing: Option<(PathBuf, ReadDir)>,
    /// The last is claimed first.
    ready: Vec<Candidate>,
    folders: Folders,
}

struct Candidate {
    place: PathBuf,
    modified: Option<SystemTime>,
    /// Whether it is a merge pool that has waited long enough to be taken while it is busy.
    is_overdue_pool: bool,
}

impl Walk {
    pub fn new(options: &CollectOptions) -> Self {
        Self {
            settle: options.settle,
            max_wait: options.max_wait,
            keep_folders: options.keep_folders.max(options.settle),
            by_top_folder: options.routing == Some(Routing::Directory),
            unlisted: vec![PathBuf::new()],
            listing: None,
            ready: Vec::new(),
            folders: Folders::default(),
        }
    }

    /// Claims the next files that are ready. Nothing if the walk has no more.
    pub fn claim(&mut self, spool: &mut Spool, left: &mut Left) -> Result<Option<Batch>> {
        let mut batch = Batch::new(&spool.root, &spool.state_id);
        if self.ready.is_empty() {
            self.list(spool, left)?;
        }
        let on_overlay = hides_mappings(&spool.root);
        let mappings = LazyCell::new(Mappings::read);
        while batch.files.len() < BATCH_FILES
            && let Some(candidate) = self.ready.pop()
        {
            let path = spool.root.join(&candidate.place);
            if batch.files.is_empty() {
                batch.create_folder()?;
            }
            let claimed = Sighting::of(&path).and_then(|seen| {
                let may_be_mapped = on_overlay || seen.writers == Writers::Unknown;
                match if may_be_mapped { mappings.of(&path) } else { Mapped::No } {
                    Mapped::Perhaps if on_overlay => left.leave_alone(&path, MAY_BE_MAPPED),
                    Mapped::Likely => left.leave_alone(&path, MAY_BE_MAPPED),
                    Mapped::Yes => left.note_in_use(seen.modified),
                    _ => return self.claim_if_ready(&candidate, seen, &spool.root, &mut batch, left),
                }
                Ok(())
            });
            claimed.or_else(|error| leave_or_fail(error, left))?;
            if self.ready.is_empty() && batch.files.is_empty() {
                self.list(spool, left)?;
            }
        }
        left.ready = self.ready.len() as u64;
        left.oldest_ready = self.ready.iter().filter_map(|candidate| candidate.modified).min();
        if batch.files.is_empty() {
            batch.remove();
            return Ok(None);
        }
        Ok(Some(batch))
    }

    /// Ends a walk that has no more files. `stays` says which folders, by their place, are never removed.
    pub fn finish(self, spool: &mut Spool, stays: impl Fn(&Path) -> bool) {
        spool.delays.end_walk();
        self.folders.remove_emptied(&spool.root, stays);
    }

    fn claim_if_ready(
        &mut self,
        candidate: &Candidate,
        seen: Sighting,
        spool: &Path,
        batch: &mut Batch,
        left: &mut Left,
    ) -> Result<()> {
        let Candidate { place, is_overdue_pool, .. } = candidate;
        let claimed = if *is_overdue_pool {
            File::open(spool.join(place)).and_then(|pool| {
                if Writers::lock_out(&pool, POOL_PATIENCE) {
                    batch.claim_busy_pool(place, seen).map(|()| true)
                } else {
                    Ok(false)
                }
            })
        } else if seen.writers == Writers::Present {
            Ok(false)
        } else if seen.age < self.settle {
            left.note_unsettled(seen.modified);
            return Ok(());
        } else {
            self.folders.prepare_claim(spool, place, seen.size);
            batch.claim(place, seen).map(|()| true)
        };
        match claimed {
            Ok(true) => {}
            Err(error) if !Writers::caused(&error) => return Err(Error::io(&spool.join(place), error)),
            _ => left.note_in_use(seen.modified),
        }
        Ok(())
    }

    /// Finds the next files that may be ready.
    fn list(&mut self, spool: &mut Spool, left: &mut Left) -> Result<()> {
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
            let Some(entry) = entries.next() else { continue };
            let noted = entry.map_err(|error| Error::io(&spool.root.join(&folder), error));
            noted
                .and_then(|entry| self.note(&entry, &folder, spool, left))
                .or_else(|error| leave_or_fail(error, left))?;
            self.listing = Some((folder, entries));
        }
        // The order of time shows which release is the newer. A batch within few routes writes few segments.
        self.ready.sort_unstable_by(|a, b| {
            let by_route = if self.by_top_folder {
                place::top_folder(&b.place).cmp(&place::top_folder(&a.place))
            } else {
                Ordering::Equal
            };
            by_route.then(b.modified.cmp(&a.modified)).then_with(|| b.place.as_os_str().cmp(a.place.as_os_str()))
        });
        Ok(())
    }

    fn note(&mut self, entry: &DirEntry, folder: &Path, spool: &mut Spool, left: &mut Left) -> Result<()> {
        let name = entry.file_name();
        let path = entry.path();
        if is_hidden(&name) {
            self.folders.note_hidden(&name, entry);
            return Ok(());
        }
        if spool.left_out.contains(&path) {
            return Ok(());
        }
        let place = folder.join(&name);
        let metadata = entry.metadata().map_err(|error| Error::io(&path, error))?;
        let modified = metadata.modified().ok();
        if metadata.is_dir() {
            if age(&metadata) >= self.keep_folders {
                self.folders.note_unused(place.clone());
            }
            self.unlisted.push(place);
        } else if !metadata.is_file() {
            left.leave_alone(&path, "it is not a regular file");
        } else if spool.delays.is_postponed(&place) {
            left.waiting += 1;
            left.note_date(modified);
        } else {
            let max_wait = self.max_wait.filter(|_| is_merge_pool(name.as_encoded_bytes()));
            let is_overdue_pool = max_wait.is_some_and(|most| spool.delays.time_in_spool(&place, &metadata) >= most);
            if is_overdue_pool || age(&metadata) >= self.settle {
                self.ready.push(Candidate { place, modified, is_overdue_pool });
            } else {
                left.note_unsettled(modified);
            }
        }
        Ok(())
    }
}

/// For `%m`, the runtime writes the program's signature, an underscore and the number of the pool.
///
/// Any other file that keeps changing is not whole yet, and must not be taken.
fn is_merge_pool(name: &[u8]) -> bool {
    // A 64-bit hash is almost never shorter, and a date with its time has only 14 digits.
    const DIGITS: usize = 15;
    let is_pool = |part: &[u8]| matches!(part, [hash @ .., b'_', b'0'..=b'9'] if hash.iter().all(u8::is_ascii_digit));
    name.windows(DIGITS + 2).any(is_pool)
}

/// A file that cannot be claimed stays where it is, and does not hold up the others.
fn leave_or_fail(error: Error, left: &mut Left) -> Result<()> {
    match (error.io_kind(), error.file()) {
        // Its producer, or another collector, was quicker.
        (Some(NotFound | NotADirectory), _) => {}
        (Some(PermissionDenied | CrossesDevices | InvalidFilename), Some(file)) => {
            left.leave_alone(Path::new(file), error.message());
        }
        _ => return Err(error),
    }
    Ok(())
}
