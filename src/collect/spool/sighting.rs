//! One look at a file: who writes it, and what would show that it has changed.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::diagnostic::{Error, Result};
use crate::system::Writers;

#[derive(Clone, Copy)]
pub(in crate::collect) struct Sighting {
    pub writers: Writers,
    pub size: u64,
    pub modified: Option<SystemTime>,
    /// How long it had been unchanged.
    pub age: Duration,
}

impl Sighting {
    pub fn of(path: &Path) -> Result<Self> {
        let look = || {
            let file = File::open(path)?;
            // Asking first and looking second leaves no moment in which a writer could finish unseen.
            let writers = Writers::of(&file);
            Ok::<_, io::Error>(Self::new(writers, &file.metadata()?))
        };
        match look() {
            Err(error) if Writers::caused(&error) => {
                Ok(Self { writers: Writers::Present, size: 0, modified: None, age: Duration::ZERO })
            }
            seen => seen.map_err(|error| Error::io(path, error)),
        }
    }

    fn new(writers: Writers, metadata: &Metadata) -> Self {
        Self { writers, size: metadata.len(), modified: metadata.modified().ok(), age: age(metadata) }
    }

    /// Whether the file is as it was `earlier`, and nobody is known to write it.
    pub fn confirms(&self, earlier: &Self) -> bool {
        self.writers != Writers::Present && (self.size, self.modified) == (earlier.size, earlier.modified)
    }
}

/// How long a file has been unchanged. A date in the future was copied from another clock.
pub(super) fn age(metadata: &Metadata) -> Duration {
    let since = |time: Option<SystemTime>| time?.elapsed().ok();
    since(metadata.modified().ok()).or_else(|| since(arrival(metadata))).unwrap_or_default()
}

/// When a file was last written or renamed, by this machine's clock.
#[cfg(unix)]
fn arrival(metadata: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
}

#[cfg(not(unix))]
fn arrival(metadata: &Metadata) -> Option<SystemTime> {
    metadata.created().ok()
}
