//! What a collector remembers of the files that it had to leave: since when, why, and when to try again.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::diagnostic::Result;
use crate::instr;
use crate::system::FileBytes;

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(300);

/// The files that were left, by their place. One that a whole walk does not find is forgotten, so this does not grow
/// beyond the files in the spool.
#[derive(Default)]
pub(super) struct HeldFiles {
    by_place: HashMap<PathBuf, HeldFile>,
    /// The number of the walk that is under way.
    walk: u64,
}

struct HeldFile {
    first_seen: Instant,
    postponed: Option<Postponement>,
    /// The file's date when it was last found to look like a profile of continuous mode.
    continuous_at: Option<SystemTime>,
    last_walk: u64,
}

struct Postponement {
    until: Instant,
    length: Duration,
}

impl HeldFiles {
    /// Leaves a file alone for a while, and twice as long each time.
    pub fn postpone(&mut self, place: &Path) {
        let file = self.entry(place);
        let length = file.postponed.as_ref().map_or(FIRST_DELAY, |last| LONGEST_DELAY.min(last.length * 2));
        file.postponed = Some(Postponement { until: Instant::now() + length, length });
    }

    /// Whether a file must still wait. It also notes that the current walk has seen the file.
    pub fn is_postponed(&mut self, place: &Path) -> bool {
        let Some(file) = self.by_place.get_mut(place) else { return false };
        file.last_walk = self.walk;
        file.postponed.as_ref().is_some_and(|postponed| Instant::now() < postponed.until)
    }

    /// How long a file that keeps changing has been there. Not every file system knows when one was made.
    pub fn time_in_spool(&mut self, place: &Path, metadata: &Metadata) -> Duration {
        let since_made = metadata.created().ok().and_then(|made| made.elapsed().ok());
        since_made.unwrap_or_else(|| self.entry(place).first_seen.elapsed())
    }

    /// Whether a program in continuous mode could have written the file at `path`. Such a file stays, so the answer
    /// is remembered until its date changes.
    pub fn may_be_continuous(&mut self, place: &Path, path: &Path, modified: Option<SystemTime>) -> Result<bool> {
        if modified.is_some() && self.by_place.get(place).is_some_and(|file| file.continuous_at == modified) {
            return Ok(true);
        }
        let may_be = instr::may_be_continuous(&FileBytes::open(path)?);
        if may_be {
            self.entry(place).continuous_at = modified;
        }
        Ok(may_be)
    }

    /// Forgets a file that has left the spool, since its name may come again.
    pub fn forget(&mut self, place: &Path) {
        self.by_place.remove(place);
    }

    pub fn end_walk(&mut self) {
        self.by_place.retain(|_, file| file.last_walk == self.walk);
        self.walk += 1;
    }

    fn entry(&mut self, place: &Path) -> &mut HeldFile {
        let new = HeldFile { first_seen: Instant::now(), postponed: None, continuous_at: None, last_walk: self.walk };
        self.by_place.entry(place.to_owned()).or_insert(new)
    }
}
