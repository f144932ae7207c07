//! Telling a new file from one that has counted before.
//!
//! A file comes again in three ways: an upload is retried, a mirror brings back what the collector has deleted, or the
//! collector keeps its inputs. What is remembered of a batch is committed together with its counts.

use std::collections::HashSet;
use std::time::Duration;

use rayon::prelude::*;

use super::calendar::Moment;
use super::options::CollectOptions;
use super::spool::{BatchFile, SpoolBatch, place};
use super::state::kept::{KeptFile, KeptFiles, KeptStanding, PlaceKey, stamp};
use super::state::manifest::ReceiptKind;
use super::state::receipts::{Fingerprint, Receipts, fingerprint, with_date};
use super::state::{StateChange, StateDirectory};
use crate::diagnostic::Result;

/// How long the receipt of a copy, or of a kept file that has left the spool, lasts after the file was last seen. A
/// mirror that is running brings the file back far sooner.
const REMEMBERED_FOR: Duration = Duration::from_secs(30 * 86_400);

/// What a file of a batch turns out to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileVerdict {
    New,
    /// The file matches the receipt of one that has been counted.
    Repeat,
    /// A kept file that has been counted, and whose date has changed but not its bytes.
    Touched,
    /// A kept file that has been counted, and whose bytes have changed since.
    Changed,
}

/// The files of one batch, by their index in it.
pub(super) struct BatchVerdicts {
    pub by_file: Vec<FileVerdict>,
    /// Whether some repeat is a copy with its old date.
    pub has_mirrored_repeats: bool,
    /// The fingerprint of each file, or `None` for one that need not be remembered.
    fingerprints: Vec<Option<Fingerprint>>,
    /// The receipts of uploads, or `None` without [`CollectOptions::dedupe`].
    retries: Option<Receipts>,
    copies: Receipts,
}

/// The receipts of the kept files that have left the spool.
fn departed(now: Moment) -> Receipts {
    Receipts::new(ReceiptKind::Kept, REMEMBERED_FOR, now)
}

impl BatchVerdicts {
    pub fn of(
        batch: &SpoolBatch,
        state: &StateDirectory,
        kept: &KeptFiles,
        options: &CollectOptions,
        now: Moment,
    ) -> Result<Self> {
        let retries = options.dedupe.map(|lifetime| Receipts::new(ReceiptKind::Retry, lifetime, now));
        let needs_all = retries.is_some() || batch.is_in_place() || departed(now).has_any(state.manifest());
        let fingerprint_of = |file: &BatchFile| {
            // A merge pool always has the same name, and two runs of a program can leave the same bytes in it.
            let is_needed = (needs_all || file.status.is_dated_copy) && !file.is_busy_pool;
            is_needed.then(|| fingerprint(&place::to_bytes(&file.place), &file.path)).transpose()
        };
        let mut verdicts = Self {
            by_file: Vec::new(),
            has_mirrored_repeats: false,
            fingerprints: batch.files.par_iter().map(fingerprint_of).collect::<Result<_>>()?,
            retries,
            copies: Receipts::new(ReceiptKind::Copy, REMEMBERED_FOR, now),
        };
        verdicts.judge(batch, state, kept, now)?;
        Ok(verdicts)
    }

    /// A hash by which a file is recognised if it is rejected again, if it has one.
    pub fn identity(&self, batch: &SpoolBatch, index: usize) -> Option<String> {
        let key = if batch.is_in_place() { Some(key_of(&batch.files[index]).0) } else { self.copy_key(batch, index) };
        key.map(hex::encode)
    }

    /// Remembers the files in `change`. `has_counted` says which of the new ones gave counts to an output.
    pub fn store(
        &self,
        batch: &SpoolBatch,
        has_counted: impl Fn(usize) -> bool,
        kept: &mut KeptFiles,
        change: &mut StateChange,
        now: Moment,
    ) -> Result<()> {
        let mut retries = Vec::new();
        let mut copies = Vec::new();
        let mut replaced = Vec::new();
        let mut updates = Vec::new();
        for (index, file) in batch.files.iter().enumerate().filter(|(_, file)| !file.is_returned) {
            let Some(fingerprint) = self.fingerprints[index] else { continue };
            let earlier = kept.get(key_of(file));
            let standing = match self.by_file[index] {
                FileVerdict::New if has_counted(index) => {
                    retries.push(fingerprint);
                    KeptStanding::Counted
                }
                FileVerdict::New => KeptStanding::Uncounted,
                FileVerdict::Repeat => KeptStanding::Counted,
                FileVerdict::Touched => earlier.map_or(KeptStanding::Counted, |earlier| earlier.standing),
                FileVerdict::Changed => {
                    replaced.extend(earlier.map(|earlier| earlier.fingerprint));
                    KeptStanding::Changed
                }
            };
            if batch.is_in_place() {
                let stamp = stamp(file.status.size, file.status.modified);
                updates.push((key_of(file), Some(KeptFile { stamp, fingerprint, standing })));
            } else if standing == KeptStanding::Counted {
                // A repeat renews its receipt, so the receipt lasts as long as the mirror has the file.
                copies.extend(self.copy_key(batch, index));
            }
        }
        if let Some(receipts) = &self.retries {
            receipts.store(change, retries)?;
        }
        self.copies.store(change, copies)?;
        departed(now).store(change, replaced)?;
        kept.store(change, &updates)
    }

    fn judge(&mut self, batch: &SpoolBatch, state: &StateDirectory, kept: &KeptFiles, now: Moment) -> Result<()> {
        let find = |receipts: &Receipts, keys| receipts.find(&state.folder, state.manifest(), keys);
        let all = || self.fingerprints.iter().flatten().copied().collect();
        let copy_keys = (0..batch.files.len()).filter_map(|index| self.copy_key(batch, index));
        let mut known_copies = find(&self.copies, copy_keys.collect())?;
        let known_departed = find(&departed(now), all())?;
        let mut known_retries = match &self.retries {
            Some(retries) => find(retries, all())?,
            None => HashSet::new(),
        };
        for (index, file) in batch.files.iter().enumerate() {
            let Some(fingerprint) = self.fingerprints[index] else {
                self.by_file.push(FileVerdict::New);
                continue;
            };
            let earlier = kept.get(key_of(file)).filter(|earlier| earlier.standing != KeptStanding::Uncounted);
            // A file that went back to the spool can be in one batch with its own repeat, so each key is also added to
            // the set.
            let is_copy = self.copy_key(batch, index).is_some_and(|key| !known_copies.insert(key));
            let is_retry = self.retries.is_some() && !known_retries.insert(fingerprint);
            self.has_mirrored_repeats |= is_copy;
            self.by_file.push(match earlier {
                Some(earlier) if earlier.fingerprint == fingerprint => FileVerdict::Touched,
                Some(_) if batch.is_in_place() => FileVerdict::Changed,
                _ if is_copy || is_retry || known_departed.contains(&fingerprint) => FileVerdict::Repeat,
                _ => FileVerdict::New,
            });
        }
        Ok(())
    }

    fn copy_key(&self, batch: &SpoolBatch, index: usize) -> Option<Fingerprint> {
        let status = &batch.files[index].status;
        self.fingerprints[index].filter(|_| status.is_dated_copy).map(|content| with_date(&content, status.modified))
    }
}

/// Removes the files that the last walk did not find from the list of kept files.
///
/// Those that were counted get a receipt, because they come back if a mirror is filled anew or a missing mount returns.
pub(super) fn release_departed(kept: &mut KeptFiles, change: &mut StateChange, now: Moment) -> Result<()> {
    let mut counted = Vec::new();
    let mut updates = Vec::new();
    for (place, file) in kept.unseen() {
        if file.standing != KeptStanding::Uncounted {
            counted.push(file.fingerprint);
        }
        updates.push((place, None));
    }
    departed(now).store(change, counted)?;
    kept.store(change, &updates)
}

fn key_of(file: &BatchFile) -> PlaceKey {
    PlaceKey::of(&place::to_bytes(&file.place))
}
