//! The files that lie in the spool of a collector which keeps its inputs, and what became of each.
//!
//! The state holds them as a log, in which a later record of a place replaces an earlier one. A file that leaves the
//! spool leaves the log too, so memory follows the files that are there.
//!
//! ```text
//! list   := record*
//! record := place:[u8; 16]  stamp:u64le  fingerprint:[u8; 16]  standing:u8     0 for a file that has gone
//! ```

use std::path::Path;
use std::time::SystemTime;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::change::{StateChange, read};
use super::manifest::{Manifest, StoredFile};
use super::receipts::{Fingerprint, nanoseconds, shortened};
use crate::collect::tiers;
use crate::diagnostic::{Error, Result};
use crate::system::FileBytes;

const GONE: u8 = 0;

/// What became of a kept file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::collect) enum KeptStanding {
    Counted = 1,
    /// It was counted, and has other bytes now.
    Changed = 2,
    /// It was empty, rejected or past the retention. If it changes, it is taken as a new file.
    Uncounted = 3,
}

#[derive(Clone, Copy)]
pub(in crate::collect) struct KeptFile {
    /// A hash of its size and date. While that stays the same, the file is not read again.
    pub stamp: u64,
    /// A hash of its place and its latest bytes.
    pub fingerprint: Fingerprint,
    pub standing: KeptStanding,
}

/// The hash of a place in the spool.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::collect) struct PlaceKey(pub Fingerprint);

#[derive(Default)]
pub(in crate::collect) struct KeptFiles {
    /// Each kept file, with whether the current walk has seen it.
    by_place: HashMap<PlaceKey, (KeptFile, bool)>,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct KeptRecord {
    place: Fingerprint,
    stamp: U64,
    fingerprint: Fingerprint,
    standing: u8,
}

/// A hash of a file's size and date.
pub(in crate::collect) fn stamp(size: u64, modified: Option<SystemTime>) -> u64 {
    xxh3_64_with_seed(&nanoseconds(modified).to_le_bytes(), size)
}

impl PlaceKey {
    pub fn of(place: &[u8]) -> Self {
        Self(shortened(blake3::Hasher::new().update(place)))
    }
}

impl KeptFiles {
    pub fn load(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let mut kept = Self::default();
        for list in &manifest.kept_files {
            for record in <[KeptRecord]>::ref_from_bytes(&read_list(folder, list)?).unwrap_or_default() {
                kept.apply(PlaceKey(record.place), record.file());
            }
        }
        Ok(kept)
    }

    pub fn get(&self, place: PlaceKey) -> Option<KeptFile> {
        self.by_place.get(&place).map(|&(file, _)| file)
    }

    pub fn begin_walk(&mut self) {
        for (_, is_seen) in self.by_place.values_mut() {
            *is_seen = false;
        }
    }

    /// Notes that there is a file at `place`. Returns its standing, unless it is new or may have changed.
    pub fn note_seen(&mut self, place: &[u8], stamp: u64) -> Option<KeptStanding> {
        let (file, is_seen) = self.by_place.get_mut(&PlaceKey::of(place))?;
        *is_seen = true;
        (file.stamp == stamp).then_some(file.standing)
    }

    /// The files that the current walk has not met.
    pub fn unseen(&self) -> impl Iterator<Item = (PlaceKey, KeptFile)> {
        self.by_place.iter().filter(|(_, (_, is_seen))| !is_seen).map(|(&place, &(file, _))| (place, file))
    }

    /// Sets or removes files, here and in `change`. If the change is not committed, this value must be loaded again.
    pub fn store(&mut self, change: &mut StateChange, updates: &[(PlaceKey, Option<KeptFile>)]) -> Result<()> {
        if updates.is_empty() {
            return Ok(());
        }
        for &(place, file) in updates {
            self.apply(place, file);
        }
        let new: Vec<_> = updates.iter().map(|&(place, file)| KeptRecord::new(place, file)).collect();
        let lists = &mut change.manifest.kept_files;
        let logged = lists.iter().map(|list| list.size).sum::<u64>() as usize / size_of::<KeptRecord>() + new.len();
        if logged > 2 * self.by_place.len() {
            return self.start_log_anew(change);
        }
        let first = tiers::first_to_join(lists.iter().map(|list| list.size), new.as_bytes().len() as u64);
        let joined = lists.split_off(first);
        lists.push(change.drafts.list(|sink| {
            for list in &joined {
                sink.write_all(&read_list(&change.drafts.state, list)?)?;
            }
            Ok(sink.write_all(new.as_bytes())?)
        })?);
        Ok(())
    }

    fn start_log_anew(&mut self, change: &mut StateChange) -> Result<()> {
        self.by_place.shrink_to_fit();
        change.manifest.kept_files.clear();
        if !self.by_place.is_empty() {
            change.manifest.kept_files.push(change.drafts.list(|sink| {
                for (&place, &(file, _)) in &self.by_place {
                    sink.write_all(KeptRecord::new(place, Some(file)).as_bytes())?;
                }
                Ok(())
            })?);
        }
        Ok(())
    }

    fn apply(&mut self, place: PlaceKey, file: Option<KeptFile>) {
        match file {
            Some(file) => self.by_place.insert(place, (file, true)),
            None => self.by_place.remove(&place),
        };
    }
}

impl KeptRecord {
    fn new(PlaceKey(place): PlaceKey, file: Option<KeptFile>) -> Self {
        match file {
            Some(file) => {
                Self { place, stamp: file.stamp.into(), fingerprint: file.fingerprint, standing: file.standing as u8 }
            }
            None => Self { place, stamp: 0.into(), fingerprint: Fingerprint::default(), standing: GONE },
        }
    }

    fn file(&self) -> Option<KeptFile> {
        let standings = [KeptStanding::Counted, KeptStanding::Changed, KeptStanding::Uncounted];
        let standing = standings.into_iter().find(|&standing| standing as u8 == self.standing)?;
        Some(KeptFile { stamp: self.stamp.get(), fingerprint: self.fingerprint, standing })
    }
}

/// Reads one list of the log. Damage is an error, because going on without the list would count its files again.
fn read_list(folder: &Path, list: &StoredFile) -> Result<FileBytes> {
    read(folder, list)?.map_err(|damage| {
        let cause = format_args!(
            "the state is damaged: this list of the files that have counted {}; restore the whole directory from a \
             backup, or start a new state, which counts the spool anew",
            damage.cause
        );
        Error::malformed(cause).in_file(folder.join(&list.name).display())
    })
}
