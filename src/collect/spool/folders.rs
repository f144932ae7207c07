//! Removing the emptied folders of a spool, without taking one from a producer that is about to use it.
//!
//! A folder is removed only if it has long been unused, only if its producer can make the same one again, and only by
//! `rmdir`, which fails if a file has just appeared.
//!
//! LLVM's profile runtime needs more. It makes the folder and an empty file when the program starts, and does not make
//! the folder again when it writes, perhaps days later. So collecting an empty file leaves a hidden marker, which keeps
//! the folder until a file of that name has arrived with data.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::file_status::age;
use crate::system::is_plain_folder;

const MARKER_PREFIX: &str = ".profweld-awaits-";

/// After this time, the producer that a marker or a prepared folder waits for is assumed to be gone.
const LONGEST_WAIT: Duration = Duration::from_secs(90 * 86_400);

/// What one walk has learned of the folders. A failure here is ignored, since no count depends on it.
#[derive(Default)]
pub(super) struct FolderSweep {
    /// The places of the unused folders, and how long they have been unused. Each comes after the one above it.
    unused: Vec<(PathBuf, Duration)>,
    markers: HashSet<PathBuf>,
}

impl FolderSweep {
    pub fn note_unused(&mut self, place: PathBuf, age: Duration) {
        self.unused.push((place, age));
    }

    pub fn note_hidden(&mut self, name: &OsStr, entry: &DirEntry) {
        if !name.as_encoded_bytes().starts_with(MARKER_PREFIX.as_bytes()) {
            return;
        }
        if entry.metadata().is_ok_and(|metadata| age(&metadata) > LONGEST_WAIT) {
            _ = fs::remove_file(entry.path());
        } else {
            self.markers.insert(entry.path());
        }
    }

    /// Sets or clears the marker for a file of `size` bytes that is about to be claimed.
    pub fn prepare_claim(&mut self, spool: &Path, place: &Path, size: u64) {
        let marker = || {
            let name = xxh3_64(place.file_name().unwrap_or_default().as_encoded_bytes());
            spool.join(place).with_file_name(format!("{MARKER_PREFIX}{name:016x}"))
        };
        if size == 0 && place.iter().count() > 1 {
            _ = File::create(marker());
        } else if !self.markers.is_empty() && self.markers.remove(&marker()) {
            _ = fs::remove_file(marker());
        }
    }

    /// Removes the unused folders that are empty by now, except those for which `stays` is true.
    ///
    /// A folder with its own owner or permissions may have been prepared by an administrator, so it is never removed
    /// from the top `lasting_depth` levels. Deeper down there may be one for each host, so it goes after
    /// [`LONGEST_WAIT`].
    pub fn remove_emptied(self, spool: &Path, lasting_depth: usize, stays: impl Fn(&Path) -> bool) {
        for (place, age) in self.unused.iter().rev() {
            let folder = spool.join(place);
            let is_abandoned = place.iter().count() > lasting_depth && *age > LONGEST_WAIT;
            if !stays(place) && (is_abandoned || can_be_made_again(&folder)) {
                _ = fs::remove_dir(folder);
            }
        }
    }
}

fn can_be_made_again(folder: &Path) -> bool {
    match (folder.metadata(), folder.parent().map(Path::metadata)) {
        (Ok(folder), Some(Ok(parent))) => is_plain_folder(&folder, &parent),
        _ => false,
    }
}
