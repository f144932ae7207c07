//! Receipts of the files that were counted lately, by which a retried upload is known.
//!
//! Each batch adds a list, in the same commit as its counts. Lists are joined in tiers, as segments are.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use hashbrown::HashMap;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::change::{Change, read};
use super::manifest::ReceiptFile;
use crate::collect::calendar::Moment;
use crate::collect::tiers;
use crate::diagnostic::{Error, Result};

/// The hash of a file's place in the spool and of its bytes.
pub(in crate::collect) type Fingerprint = [u8; 16];

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Receipt {
    fingerprint: Fingerprint,
    counted: U64,
}

/// The receipts of the state, in memory.
pub(in crate::collect) struct Receipts {
    counted: HashMap<Fingerprint, Moment>,
    lifetime: Duration,
}

/// `place` is the file's path within the spool, and `path` is where it lies now.
pub(in crate::collect) fn fingerprint(place: &[u8], path: &Path) -> Result<Fingerprint> {
    let mut hasher = blake3::Hasher::new();
    let mut fingerprint = Fingerprint::default();
    // No path holds a zero byte.
    hasher.update(place).update(&[0]);
    File::open(path).and_then(|file| hasher.update_reader(file)).map_err(|error| Error::io(path, error))?;
    hasher.finalize_xof().fill(&mut fingerprint);
    Ok(fingerprint)
}

impl Receipts {
    /// Reads all lists. Those that are damaged leave the state through `change`.
    pub fn load(change: &mut Change, lifetime: Duration) -> Result<Self> {
        let mut counted = HashMap::new();
        for list in std::mem::take(&mut change.manifest.receipts) {
            if let Some(receipts) = read_list(change, &list)? {
                counted.extend(receipts.iter().map(|receipt| (receipt.fingerprint, Moment(receipt.counted.get()))));
                change.manifest.receipts.push(list);
            }
        }
        Ok(Self { counted, lifetime })
    }

    pub fn has(&self, fingerprint: &Fingerprint, now: Moment) -> bool {
        self.counted.get(fingerprint).is_some_and(|&counted| counted > now.before(self.lifetime))
    }

    /// Adds receipts to `change`, and drops expired ones from it.
    pub fn store(&self, change: &mut Change, fingerprints: &[Fingerprint], now: Moment) -> Result<()> {
        let oldest = now.before(self.lifetime);
        change.manifest.receipts.retain(|list| list.latest > oldest);
        if fingerprints.is_empty() {
            return Ok(());
        }
        let new: Vec<_> =
            fingerprints.iter().map(|&fingerprint| Receipt { fingerprint, counted: now.0.into() }).collect();
        let sizes = change.manifest.receipts.iter().map(|list| list.stored.size);
        let first = tiers::first_to_join(sizes, new.as_bytes().len() as u64);
        let mut joined = Vec::new();
        for list in change.manifest.receipts.split_off(first) {
            joined.extend(read_list(change, &list)?.into_iter().flatten().filter(|old| old.counted.get() > oldest.0));
        }
        joined.extend(new);
        change.manifest.receipts.push(ReceiptFile { latest: now, stored: change.drafts.bytes(joined.as_bytes())? });
        Ok(())
    }

    /// Learns the receipts of a change that now counts.
    pub fn remember(&mut self, fingerprints: &[Fingerprint], now: Moment) {
        // Expired receipts go only when the table would grow, which spreads the cost of looking for them.
        if self.counted.len() + fingerprints.len() > self.counted.capacity() {
            self.counted.retain(|_, counted| *counted > now.before(self.lifetime));
            self.counted.reserve(self.counted.len());
        }
        self.counted.extend(fingerprints.iter().map(|&fingerprint| (fingerprint, now)));
    }
}

fn read_list(change: &mut Change, list: &ReceiptFile) -> Result<Option<Vec<Receipt>>> {
    match read(&change.drafts.state, &list.stored)? {
        Ok(bytes) => Ok(<[Receipt]>::ref_from_bytes(&bytes).ok().map(<[Receipt]>::to_vec)),
        Err(damage) => {
            let finding = format!("this list of counted files {}, so a retry of one may count again", damage.cause);
            change.warnings.push(change.finding_about(&damage.name, finding));
            Ok(None)
        }
    }
}
