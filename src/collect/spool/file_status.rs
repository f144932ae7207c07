//! The status of a file in the spool: who is writing it, whether it is a copy, and its size and date.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::diagnostic::{Error, Result};
use crate::system::{Writers, has_other_names, last_change};

/// A producer is assumed to rename its file within this time of its last write.
const TIME_TO_RENAME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(in crate::collect) struct FileStatus {
    pub writers: Writers,
    pub size: u64,
    pub modified: Option<SystemTime>,
    /// How long it had been unchanged.
    pub age: Duration,
    /// Whether it is a copy or a link that has the date of its original, and so may be brought again.
    pub is_dated_copy: bool,
    /// When it was last written, renamed or given its date.
    pub last_change: Option<SystemTime>,
}

impl FileStatus {
    pub fn of(path: &Path) -> Result<Self> {
        let look = || {
            let file = File::open(path)?;
            // Writers are checked before the size and date. In the other order, one could finish unseen between the
            // two.
            let writers = Writers::of(&file);
            Ok::<_, io::Error>(Self::new(writers, &file.metadata()?))
        };
        match look() {
            Err(error) if Writers::caused(&error) => Ok(Self {
                writers: Writers::Present,
                size: 0,
                modified: None,
                age: Duration::ZERO,
                is_dated_copy: false,
                last_change: None,
            }),
            status => status.map_err(|error| Error::io(path, error)),
        }
    }

    fn new(writers: Writers, metadata: &Metadata) -> Self {
        Self {
            writers,
            size: metadata.len(),
            modified: metadata.modified().ok(),
            age: age(metadata),
            is_dated_copy: has_other_names(metadata) || has_foreign_date(metadata),
            last_change: last_change(metadata),
        }
    }

    /// Whether the file is as it was `earlier`, and nobody is known to write it.
    pub fn confirms(&self, earlier: &Self) -> bool {
        self.writers != Writers::Present && self.size == earlier.size && self.modified == earlier.modified
    }
}

/// How long a file has been unchanged. A date in the future was copied from another clock.
pub(super) fn age(metadata: &Metadata) -> Duration {
    let since = |time: Option<SystemTime>| time?.elapsed().ok();
    since(metadata.modified().ok()).or_else(|| since(last_change(metadata))).unwrap_or_default()
}

/// Whether a file's date was set explicitly, as `cp -p`, `rsync -t` and `aws s3 sync` do. An ordinary write gives it a
/// date between its creation and its last status change.
fn has_foreign_date(metadata: &Metadata) -> bool {
    let Ok(modified) = metadata.modified() else { return false };
    let Some(changed) = last_change(metadata) else { return false };
    match metadata.created() {
        Ok(made) if made > SystemTime::UNIX_EPOCH => modified < made || (cfg!(unix) && modified > changed),
        _ => changed.duration_since(modified).map_or(true, |since_write| since_write > TIME_TO_RENAME),
    }
}
