//! The summary of an indexed profile's counters.

use crate::codec::Cursor;
use crate::codec::summary::{CUTOFFS, Cutoff, Histogram};
use crate::codec::vector::Word;
use crate::diagnostic::Result;
use crate::instr::record::RecordRef;

/// The figures from which a compiler tells hot code from cold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// How many records there are, without those that are only a marker.
    pub functions: u64,
    /// How many counters they have.
    pub counters: u64,
    /// The largest first counter of a function.
    pub max_first: u64,
    /// The largest counter.
    pub max: u64,
    /// The largest of the counters that are not first.
    pub max_internal: u64,
    /// The sum of all counters. It wraps at 2^64, as in LLVM.
    pub total: u64,
    /// How few counters make up how much of the total.
    pub cutoffs: Vec<Cutoff>,
}

impl Summary {
    const FIELDS: usize = 6;
    pub(super) const SIZE: usize = 8 * (2 + Self::FIELDS + 3 * CUTOFFS.len());

    pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let fields = cursor.u64()?;
        let cutoffs = cursor.u64()?;
        let fields = cursor.slice::<Word>(fields)?;
        let Some(&fields) = fields.first_chunk::<{ Self::FIELDS }>() else {
            return Err(cursor.error("malformed instrumentation profile data: the summary lacks fields"));
        };
        let [functions, counters, max_first, max, max_internal, total] = fields.map(Word::get);
        let cutoffs = cursor.slice::<[Word; 3]>(cutoffs)?.iter().map(|entry| {
            let [cutoff, min_count, counters] = entry.map(Word::get);
            Cutoff { cutoff, min_count, counters }
        });
        Ok(Self { functions, counters, max_first, max, max_internal, total, cutoffs: cutoffs.collect() })
    }

    pub(super) fn words(&self) -> impl Iterator<Item = u64> {
        let fields = [self.functions, self.counters, self.max_first, self.max, self.max_internal, self.total];
        let cutoffs = self.cutoffs.iter().flat_map(|entry| [entry.cutoff, entry.min_count, entry.counters]);
        [Self::FIELDS as u64, self.cutoffs.len() as u64].into_iter().chain(fields).chain(cutoffs)
    }
}

/// Gathers a [`Summary`] from records in any order.
#[derive(Clone, Default)]
pub(crate) struct SummaryBuilder {
    functions: u64,
    max_first: u64,
    max_internal: u64,
    pub(in crate::instr) histogram: Histogram,
}

impl SummaryBuilder {
    /// Counts a record, unless it is only a marker.
    #[inline]
    pub fn add(&mut self, record: &RecordRef<'_>) {
        if !record.is_pseudo() {
            let mut counts = record.counts();
            self.add_counts(counts.next(), counts);
        }
    }

    /// Counts a record whose counters are all 0.
    #[inline]
    pub(super) fn add_idle(&mut self, counters: usize) {
        self.functions += 1;
        self.histogram.add_zeros(counters);
    }

    /// Counts a record as LLVM 15 and older do, where any counter of all ones is left out.
    pub(super) fn add_without_markers(&mut self, record: &RecordRef<'_>) {
        let is_count = |&count: &u64| count != u64::MAX;
        let mut counts = record.counts();
        self.add_counts(counts.next().filter(is_count), counts.filter(is_count));
    }

    #[inline]
    fn add_counts(&mut self, first: Option<u64>, internal: impl Iterator<Item = u64>) {
        self.functions += 1;
        if let Some(first) = first {
            self.max_first = self.max_first.max(first);
            self.histogram.add(first);
        }
        for count in internal {
            self.max_internal = self.max_internal.max(count);
            self.histogram.add(count);
        }
    }

    pub fn combine(self, other: Self) -> Self {
        Self {
            functions: self.functions + other.functions,
            max_first: self.max_first.max(other.max_first),
            max_internal: self.max_internal.max(other.max_internal),
            histogram: self.histogram.combine(other.histogram),
        }
    }

    /// The summary, with an entry for each of `cutoffs`, which ascend.
    pub fn finish(self, cutoffs: &[u64]) -> Summary {
        Summary {
            functions: self.functions,
            counters: self.histogram.counters(),
            max_first: self.max_first,
            max: self.max_first.max(self.max_internal),
            max_internal: self.max_internal,
            total: self.histogram.total(),
            cutoffs: self.histogram.cutoffs(cutoffs),
        }
    }
}
