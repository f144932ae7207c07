//! The counts of one function: owned for users, borrowed on the way from reader to writer.

use zerocopy::IntoBytes;

use super::marker::{Marker, PSEUDO_HOT, PSEUDO_WARM};
use super::uniformity::Uniformity;
use super::unrounded::UnroundedSums;
use super::values::{SiteCounts, ValueEntry, ValueKind, ValueSite, Values};
use crate::codec::name_hash;
use crate::codec::vector::Word;
use crate::diagnostic::{Error, Result};
use crate::profile::Shape;

/// Set in the hash of a function that was instrumented after inlining.
const CONTEXT_SENSITIVE_HASH: u64 = 1 << 60;

/// Records are handled in parts of about this many, which stay in a core's cache.
pub(super) const PART_RECORDS: usize = 2048;

/// Whether a structural hash of IR instrumentation is that of a function after inlining.
#[inline]
pub(super) fn is_context_sensitive(hash: u64) -> bool {
    hash & CONTEXT_SENSITIVE_HASH != 0
}

/// The profile of one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The name as the compiler spells it; not always UTF-8.
    pub name: Vec<u8>,
    /// The hash of the function's structure. One name may have records with several hashes.
    pub hash: u64,
    /// The counters, in the compiler's order.
    pub counters: Vec<u64>,
    /// The MC/DC bitmap.
    pub bitmap: Vec<u8>,
    /// For each indirect call, its targets; see [`ValueCount::named`].
    pub call_targets: Vec<Vec<ValueCount>>,
    /// For each `memcpy`, `memset` and the like, its sizes.
    pub memop_sizes: Vec<Vec<ValueCount>>,
    /// For each virtual call, its vtables; see [`ValueCount::named`].
    pub vtables: Vec<Vec<ValueCount>>,
    uniformity: Vec<u8>,
}

/// How often a site saw a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueCount {
    /// A size, or the hash of a name; 0 for a target that could not be resolved.
    pub value: u64,
    /// How often it was seen.
    pub count: u64,
}

impl ValueCount {
    /// An entry for the function or vtable with this name.
    pub fn named(name: impl AsRef<[u8]>, count: u64) -> Self {
        Self { value: name_hash(name.as_ref()), count }
    }
}

impl Record {
    /// A record with counters alone.
    pub fn new(name: impl Into<Vec<u8>>, hash: u64, counters: impl Into<Vec<u64>>) -> Self {
        Self { name: name.into(), hash, counters: counters.into(), ..Self::default() }
    }

    /// The marker that the first counter stands for, if it is one. The counters are then no counts.
    ///
    /// ```
    /// use profweld::instr::{Marker, Record};
    ///
    /// let marked = Record::new("main", 7, [u64::MAX, 0]);
    /// assert_eq!((marked.marker(), marked.total()), (Some(Marker::Hot), 0));
    /// assert_eq!(Record::new("main", 7, [3, 4]).total(), 7);
    /// ```
    pub fn marker(&self) -> Option<Marker> {
        match self.counters.first() {
            Some(&PSEUDO_HOT) => Some(Marker::Hot),
            Some(&PSEUDO_WARM) => Some(Marker::Warm),
            _ => None,
        }
    }

    /// The sum of the counts, which is 0 with a marker.
    pub fn total(&self) -> u128 {
        self.counters.iter().filter(|_| self.marker().is_none()).map(|&count| u128::from(count)).sum()
    }

    /// Refuses a record that no profile can hold.
    pub(super) fn check(&self) -> Result<()> {
        let sizes =
            [self.name.len(), self.counters.len(), self.call_targets.len(), self.memop_sizes.len(), self.vtables.len()];
        if self.name.is_empty() || self.counters.is_empty() {
            Err(Error::usage("a record needs a name and at least one counter"))
        } else if sizes.iter().any(|&size| size > ValueSite::MAX_PER_KIND as usize) {
            Err(Error::limit("a record is past the limit of 2^30 name bytes, counters or sites"))
        } else {
            Ok(())
        }
    }

    /// Calls `visit` with the borrowed form of this record.
    pub(super) fn with_ref<T>(&self, visit: impl FnOnce(RecordRef<'_>) -> T) -> T {
        let sites = [&self.call_targets, &self.memop_sizes, &self.vtables];
        let entries = ValueKind::ALL.into_iter().zip(sites).flat_map(|(kind, sites)| {
            (0..).zip(sites).flat_map(move |(index, values)| {
                values.iter().map(move |&ValueCount { value, count }| ValueEntry {
                    site: ValueSite::new(0, kind, index),
                    value,
                    count,
                })
            })
        });
        let extras = Extras {
            bitmap: self.bitmap.clone(),
            // The counters are the user's to change, and bits that no longer fit them are void.
            uniformity: if self.uniformity.len() == self.counters.len().div_ceil(8) {
                Uniformity::of_bits(self.uniformity.clone())
            } else {
                Uniformity::NONE
            },
            sites: sites.map(|sites| sites.len() as u32),
            values: Values::new(entries.collect()),
            unrounded: None,
        };
        let counters: Vec<Word> = self.counters.iter().map(|&count| count.into()).collect();
        let extras = (!extras.is_empty()).then_some(&extras);
        visit(RecordRef {
            name: &self.name,
            name_hash: name_hash(&self.name),
            hash: self.hash,
            counters: &counters,
            extras,
        })
    }
}

/// The parts of a record that most records lack.
#[derive(Clone, Debug, Default)]
pub(super) struct Extras {
    pub bitmap: Vec<u8>,
    pub uniformity: Uniformity,
    pub sites: SiteCounts,
    pub values: Values,
    /// The sums of fractional weights. Only a merge with such weights has them, and only until it ends.
    pub unrounded: Option<Box<UnroundedSums>>,
}

static NO_EXTRAS: Extras =
    Extras { bitmap: Vec::new(), uniformity: Uniformity::NONE, sites: [0; 3], values: Values::NONE, unrounded: None };

impl Extras {
    pub fn is_empty(&self) -> bool {
        self.bitmap.is_empty() && self.uniformity.is_empty() && self.sites == [0; 3] && self.unrounded.is_none()
    }

    /// About how much memory the extras take.
    pub fn bytes(&self) -> usize {
        let unrounded =
            self.unrounded.as_ref().map_or(0, |sums| 128 + size_of_val(&*sums.counters) + sums.values.bytes());
        size_of::<Self>() + self.bitmap.len() + self.values.bytes() + unrounded
    }

    /// Makes the values readable after a merge.
    pub fn flatten(&mut self) {
        self.values.flatten();
        self.unrounded.iter_mut().for_each(|sums| sums.values.flatten());
    }

    pub fn merge_bitmap(&mut self, other: &Self) {
        self.bitmap.iter_mut().zip(&other.bitmap).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

/// A record that borrows from an input or from the merged table.
#[derive(Clone, Copy)]
pub(crate) struct RecordRef<'a> {
    pub name: &'a [u8],
    pub name_hash: u64,
    pub hash: u64,
    pub counters: &'a [Word],
    pub(super) extras: Option<&'a Extras>,
}

impl<'a> RecordRef<'a> {
    pub(super) fn extras(&self) -> &'a Extras {
        self.extras.unwrap_or(&NO_EXTRAS)
    }

    pub fn counts(&self) -> impl ExactSizeIterator<Item = u64> + Clone + use<'a> {
        self.counters.iter().map(|count| count.get())
    }

    pub fn bitmap(&self) -> &'a [u8] {
        &self.extras().bitmap
    }

    /// The values of each site of a kind.
    pub fn sites(&self, kind: ValueKind) -> impl ExactSizeIterator<Item = &'a [ValueEntry]> + Clone + use<'a> {
        let extras = self.extras();
        extras.values.sites(kind, extras.sites[kind as usize])
    }

    /// Whether the first counter is [`PSEUDO_HOT`] or [`PSEUDO_WARM`].
    #[inline]
    pub fn is_pseudo(&self) -> bool {
        self.counters.first().is_some_and(|first| first.get() >= PSEUDO_WARM)
    }

    /// The sum of the counts, which is 0 with a marker.
    #[inline]
    pub fn total(&self) -> u128 {
        if self.is_pseudo() { 0 } else { self.counts().map(u128::from).sum() }
    }

    #[inline]
    pub fn is_context_sensitive(&self) -> bool {
        is_context_sensitive(self.hash)
    }

    /// All that two records of one name must share for their counts to add up.
    pub(super) fn shape(&self) -> Shape {
        let extras = self.extras();
        let [calls, sizes, vtables] = extras.sites.map(u64::from);
        let counters = self.counters.len() as u64;
        let bitmap = extras.bitmap.len() as u64;
        let layout = [self.hash, counters, self.is_pseudo().into(), bitmap, calls, sizes, vtables].map(Word::new);
        Shape { name: self.name_hash, layout: xxhash_rust::xxh3::xxh3_64(layout.as_bytes()) }
    }

    pub fn to_record(self) -> Record {
        let own = |site: &[ValueEntry]| {
            site.iter().map(|&ValueEntry { value, count, .. }| ValueCount { value, count }).collect()
        };
        let [call_targets, memop_sizes, vtables] = ValueKind::ALL.map(|kind| self.sites(kind).map(own).collect());
        Record {
            name: self.name.to_vec(),
            hash: self.hash,
            counters: self.counts().collect(),
            bitmap: self.bitmap().to_vec(),
            call_targets,
            memop_sizes,
            vtables,
            uniformity: self.extras().uniformity.bits().to_vec(),
        }
    }
}
