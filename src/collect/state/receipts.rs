//! Receipts of the files that were counted lately, by which a file is recognised if it arrives again.
//!
//! Each batch adds a list, in the same commit as its counts. Lists are joined in tiers, as segments are. They are
//! searched on disk, so the number of receipts costs no memory.
//!
//! ```text
//! list    := receipt*             sorted by key
//! receipt := key:[u8; 16]  time:u64le     in milliseconds since the Unix epoch
//! ```

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

use super::change::{StateChange, find_damage};
use super::manifest::{Manifest, ReceiptKind, ReceiptList, StoredFile};
use crate::collect::calendar::Moment;
use crate::collect::tiers;
use crate::diagnostic::{Error, Result};
use crate::system::{FileBytes, release_pages};

/// A search releases the mapped pages behind it after this many receipts.
const RECEIPTS_PER_RELEASE: usize = 1 << 16;

/// The start of a BLAKE3 hash.
pub(in crate::collect) type Fingerprint = [u8; 16];

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Receipt {
    key: Fingerprint,
    time: U64,
}

/// The receipts of one kind that have not expired.
#[derive(Clone, Copy)]
pub(in crate::collect) struct Receipts {
    kind: ReceiptKind,
    now: Moment,
    /// A receipt from this time or before has expired.
    expired: Moment,
}

/// The fingerprint of a file's place in the spool and of its bytes. `path` is where it lies now.
pub(in crate::collect) fn fingerprint(place: &[u8], path: &Path) -> Result<Fingerprint> {
    let mut hasher = blake3::Hasher::new();
    // A zero byte separates the place from the content, since no path can hold one.
    hasher.update(place).update(&[0]);
    File::open(path).and_then(|file| hasher.update_reader(file)).map_err(|error| Error::io(path, error))?;
    Ok(shortened(&hasher))
}

/// The fingerprint of a file's place, bytes and date.
pub(in crate::collect) fn with_date(fingerprint: &Fingerprint, modified: Option<SystemTime>) -> Fingerprint {
    shortened(blake3::Hasher::new().update(fingerprint).update(&nanoseconds(modified).to_le_bytes()))
}

pub(super) fn shortened(hasher: &blake3::Hasher) -> Fingerprint {
    let mut fingerprint = Fingerprint::default();
    hasher.finalize_xof().fill(&mut fingerprint);
    fingerprint
}

/// A file's date since the Unix epoch.
pub(super) fn nanoseconds(modified: Option<SystemTime>) -> u128 {
    modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default().as_nanos()
}

/// Checks all lists. It removes damaged ones and sorts those from version 2, and returns whether it changed anything.
pub(in crate::collect) fn verify(change: &mut StateChange) -> Result<bool> {
    let mut has_changed = false;
    for mut list in std::mem::take(&mut change.manifest.receipts) {
        if !is_sound(change, &list.stored)? {
            has_changed = true;
            continue;
        }
        if !is_sorted(&change.drafts.state, &list.stored)? {
            let bytes = FileBytes::open(&change.drafts.state.join(&list.stored.name))?;
            let mut receipts = as_receipts(&bytes).to_vec();
            receipts.sort_unstable_by_key(|receipt| (receipt.key, std::cmp::Reverse(receipt.time.get())));
            receipts.dedup_by_key(|receipt| receipt.key);
            list.stored = change.drafts.bytes(receipts.as_bytes())?;
            has_changed = true;
        }
        change.manifest.receipts.push(list);
    }
    Ok(has_changed)
}

impl Receipts {
    pub fn new(kind: ReceiptKind, lifetime: Duration, now: Moment) -> Self {
        Self { kind, now, expired: now.before(lifetime) }
    }

    pub fn has_any(&self, manifest: &Manifest) -> bool {
        manifest.receipts.iter().any(|list| self.is_current(list))
    }

    /// Those of `keys` that the state in `folder` has a receipt for.
    pub fn find(&self, folder: &Path, manifest: &Manifest, mut keys: Vec<Fingerprint>) -> Result<HashSet<Fingerprint>> {
        let mut found = HashSet::new();
        if keys.is_empty() {
            return Ok(found);
        }
        keys.sort_unstable();
        for list in manifest.receipts.iter().filter(|list| self.is_current(list)) {
            let bytes = FileBytes::open(&folder.join(&list.stored.name))?;
            let receipts = as_receipts(&bytes);
            let mut released = 0;
            for key in &keys {
                let index = receipts.partition_point(|receipt| receipt.key < *key);
                if receipts.get(index).is_some_and(|receipt| receipt.key == *key && self.is_valid(receipt)) {
                    found.insert(*key);
                }
                if index > released + RECEIPTS_PER_RELEASE {
                    release_pages(receipts[released..index].as_bytes());
                    released = index;
                }
            }
            bytes.check_unchanged()?;
        }
        Ok(found)
    }

    /// Adds receipts to `change`, or renews them, and drops the expired ones from it.
    pub fn store(&self, change: &mut StateChange, mut keys: Vec<Fingerprint>) -> Result<()> {
        change.manifest.receipts.retain(|list| list.kind != self.kind || self.is_current(list));
        if keys.is_empty() {
            return Ok(());
        }
        keys.sort_unstable();
        let new: Vec<_> = keys.into_iter().map(|key| Receipt { key, time: self.now.0.into() }).collect();
        let mut ours: Vec<_> = change.manifest.receipts.extract_if(.., |list| list.kind == self.kind).collect();
        let first = tiers::first_to_join(ours.iter().map(|list| list.stored.size), new.as_bytes().len() as u64);
        let mut readers = vec![ReceiptReader::new(Box::new(new.as_bytes()), new.as_bytes().len() as u64)?];
        for list in ours.split_off(first) {
            if is_sound(change, &list.stored)? {
                readers.push(ReceiptReader::open(&change.drafts.state, &list.stored)?);
            }
        }
        let stored = change.drafts.list(|sink| self.join(&mut readers, sink))?;
        ours.push(ReceiptList { kind: self.kind, latest: self.now, stored });
        change.manifest.receipts.extend(ours);
        Ok(())
    }

    /// Writes the receipts of sorted lists in order, with the latest time of each key.
    fn join(&self, readers: &mut [ReceiptReader<'_>], sink: &mut dyn Write) -> Result<()> {
        while let Some(key) = readers.iter().filter_map(|reader| Some(reader.current?.key)).min() {
            let mut time = 0;
            for reader in readers.iter_mut() {
                while let Some(receipt) = reader.current.filter(|receipt| receipt.key == key) {
                    time = time.max(receipt.time.get());
                    reader.advance()?;
                }
            }
            let receipt = Receipt { key, time: time.into() };
            if self.is_valid(&receipt) {
                sink.write_all(receipt.as_bytes())?;
            }
        }
        Ok(())
    }

    fn is_current(&self, list: &ReceiptList) -> bool {
        list.kind == self.kind && list.latest > self.expired
    }

    fn is_valid(&self, receipt: &Receipt) -> bool {
        receipt.time.get() > self.expired.0
    }
}

/// Reads a list from its start to its end.
struct ReceiptReader<'a> {
    source: Box<dyn Read + 'a>,
    unread: u64,
    /// The current receipt, or `None` at the end.
    current: Option<Receipt>,
}

impl<'a> ReceiptReader<'a> {
    fn open(folder: &Path, list: &StoredFile) -> Result<Self> {
        let path = folder.join(&list.name);
        let file = File::open(&path).map_err(|error| Error::io(&path, error))?;
        Self::new(Box::new(BufReader::new(file)), list.size)
    }

    fn new(source: Box<dyn Read + 'a>, size: u64) -> Result<Self> {
        let mut reader = Self { source, unread: size / size_of::<Receipt>() as u64, current: None };
        reader.advance()?;
        Ok(reader)
    }

    fn advance(&mut self) -> Result<()> {
        self.current = None;
        if self.unread > 0 {
            self.unread -= 1;
            self.source.read_exact(self.current.insert(Receipt::new_zeroed()).as_mut_bytes())?;
        }
        Ok(())
    }
}

fn as_receipts(bytes: &[u8]) -> &[Receipt] {
    <[Receipt]>::ref_from_bytes(bytes).unwrap_or_default()
}

fn is_sorted(folder: &Path, list: &StoredFile) -> Result<bool> {
    let mut reader = ReceiptReader::open(folder, list)?;
    while let Some(earlier) = reader.current {
        reader.advance()?;
        if reader.current.is_some_and(|later| later.key <= earlier.key) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Checks a list, and warns through `change` if it is damaged.
fn is_sound(change: &mut StateChange, list: &StoredFile) -> Result<bool> {
    let Some(damage) = find_damage(&change.drafts.state, list)? else { return Ok(true) };
    let finding = format!("this list of counted files {}, so one that comes again may count again", damage.cause);
    change.warnings.push(change.finding_about(&damage.name, finding));
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn receipts_are_found_across_tiers_until_they_expire_unless_renewed() {
        let folder = tempfile::tempdir().unwrap();
        let mut change = StateChange::new(folder.path(), Manifest::default());
        let at = |time| Receipts::new(ReceiptKind::Copy, Duration::from_millis(100), Moment(time));
        let key = |number: u64| shortened(blake3::Hasher::new().update(&number.to_le_bytes()));
        let keys = |numbers: std::ops::Range<u64>| numbers.map(key).collect::<Vec<_>>();
        at(1000).store(&mut change, keys(0..4000)).unwrap();
        at(1050).store(&mut change, keys(3990..4010)).unwrap();
        at(1060).store(&mut change, keys(4010..4020)).unwrap();
        assert_eq!(change.manifest.receipts.len(), 2);

        let found = |time| at(time).find(folder.path(), &change.manifest, keys(0..5000)).unwrap().len();
        assert_eq!([1099, 1100, 1150, 1160].map(found), [4020, 30, 10, 0]);
        assert!(!verify(&mut change).unwrap());
    }
}
