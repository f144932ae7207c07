//! The usual form of a function's sum: one sorted array, to which a body is added in a single pass.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::upcoming::UpcomingEntries;
use crate::profile::{Unrounded, Weight};
use crate::sample::entry::EntryRole;
use crate::sample::flat::{self, FlatEntry};
use crate::sample::node::FunctionTotals;
use crate::sample::overflow::OverflowFlag;

/// What one input adds to a function.
#[derive(Clone, Copy)]
pub(in crate::sample) struct SumTerm<'a> {
    pub totals: FunctionTotals,
    pub body: &'a [FlatEntry],
    /// A weight that is not whole. A whole one has been applied already.
    pub weight: Option<Weight>,
    /// The order of the input.
    pub input: u64,
}

impl<'a> SumTerm<'a> {
    /// A term that comes from a merged profile, and so from no input that a warning could name.
    pub fn of_result(totals: FunctionTotals, body: &'a [FlatEntry]) -> Self {
        Self { totals, body, weight: None, input: u64::MAX }
    }

    #[inline]
    pub fn weigh(&self, count: u64) -> Unrounded {
        self.weight.map_or(Unrounded::new(count, 0), |weight| weight.scale(count))
    }
}

#[derive(Clone, Default)]
pub(super) struct SortedSum {
    pub total: Unrounded,
    pub head: Unrounded,
    /// Their counts are the whole parts of the sums.
    pub entries: Vec<FlatEntry>,
    /// One for each entry, once a weight was not whole.
    fractions: Vec<u64>,
    /// Whether the function or any inlinee has a checksum or attributes.
    has_metadata: bool,
}

impl SortedSum {
    /// The sum of one term.
    pub fn new(term: SumTerm<'_>, overflow: &mut OverflowFlag) -> Self {
        let mut sum = Self::default();
        sum.has_metadata = append_new(&mut sum.entries, term.body, term.input);
        sum.add_totals(term, overflow);
        if let Some(weight) = term.weight {
            sum.fractions = vec![0; sum.entries.len()];
            weigh_in_place(&mut sum.entries, &mut sum.fractions, weight, overflow);
        }
        sum
    }

    #[inline]
    fn add_totals(&mut self, term: SumTerm<'_>, overflow: &mut OverflowFlag) {
        overflow.add_unrounded(&mut self.total, term.weigh(term.totals.total));
        overflow.add_unrounded(&mut self.head, term.weigh(term.totals.head));
    }

    pub fn count(&self, at: usize) -> Unrounded {
        Unrounded::new(self.entries[at].count, self.fractions.get(at).copied().unwrap_or(0))
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<FlatEntry>() + self.fractions.capacity() * size_of::<u64>()
    }

    /// Gives the terms from which this sum comes back exactly: its whole counts, and any fractions.
    pub fn into_terms(mut self, mut take: impl FnMut(SumTerm<'_>)) {
        take(SumTerm::of_result(FunctionTotals { total: self.total.whole(), head: self.head.whole() }, &self.entries));
        let totals = FunctionTotals { total: self.total.fraction(), head: self.head.fraction() };
        if totals.total == 0 && totals.head == 0 && self.fractions.iter().all(|&fraction| fraction == 0) {
            return;
        }
        self.fractions.resize(self.entries.len(), 0);
        for (entry, &fraction) in self.entries.iter_mut().zip(&self.fractions).filter(|(entry, _)| !entry.is_metadata())
        {
            entry.count = fraction;
        }
        take(SumTerm { weight: Some(Weight::LAST_PLACE), ..SumTerm::of_result(totals, &self.entries) });
    }

    pub fn into_rounded(mut self) -> (FunctionTotals, Vec<FlatEntry>) {
        for (entry, fraction) in self.entries.iter_mut().zip(self.fractions) {
            entry.count = Unrounded::new(entry.count, fraction).round();
        }
        if self.has_metadata {
            self.entries.retain(|entry| !entry.is(EntryRole::FirstInput));
        }
        (FunctionTotals { total: self.total.round(), head: self.head.round() }, self.entries)
    }
}

/// Appends entries that are new to a sum, and notes beside each checksum which input brought it.
///
/// Returns whether any of them is metadata.
fn append_new(out: &mut Vec<FlatEntry>, new: &[FlatEntry], input: u64) -> bool {
    let metadata = new.iter().filter(|entry| entry.is_metadata()).count();
    out.reserve(new.len() + metadata);
    if metadata == 0 {
        out.extend_from_slice(new);
        return false;
    }
    for (at, entry) in new.iter().enumerate() {
        out.push(*entry);
        if entry.is(EntryRole::Checksum) && !new.get(at + 1).is_some_and(|next| next.is(EntryRole::FirstInput)) {
            out.push(entry.sibling(EntryRole::FirstInput, input));
        }
    }
    true
}

fn weigh_in_place(entries: &mut [FlatEntry], fractions: &mut [u64], weight: Weight, overflow: &mut OverflowFlag) {
    for (entry, fraction) in entries.iter_mut().zip(fractions).filter(|(entry, _)| !entry.is_metadata()) {
        let weighed = overflow.weigh(entry.count, weight);
        entry.count = weighed.whole();
        *fraction = weighed.fraction();
    }
}

/// How far a sweep has come.
#[derive(Clone, Copy)]
struct SweepPosition {
    in_sum: usize,
    in_body: usize,
}

/// Adds bodies to sorted sums, and keeps its buffer from one to the next.
#[derive(Default)]
pub(super) struct Sweep {
    /// The entries that the sum lacks.
    missing: Vec<FlatEntry>,
    /// Each run of those, with the index in the sum that it goes before.
    gaps: Vec<(usize, Range<usize>)>,
    is_metadata_missing: bool,
    pub overflow: OverflowFlag,
    /// Whether it has left out something that had another checksum.
    pub has_conflict: bool,
    /// The next sum and its term, of which a little is fetched at each step of this sweep.
    ///
    /// Both come from memory, and most are too short for the hardware to catch on. Asking for all of them at once
    /// stalls the processor until the first have arrived.
    pub upcoming: [UpcomingEntries; 2],
}

impl Sweep {
    /// Adds `term` to `sum`, whose attributes stay. What has another checksum is left out.
    pub fn add(&mut self, sum: &mut SortedSum, term: SumTerm<'_>) {
        if !self.admits(flat::checksum(&sum.entries), flat::checksum(term.body)) {
            return;
        }
        sum.add_totals(term, &mut self.overflow);
        let SortedSum { entries, fractions, has_metadata, .. } = sum;
        match term.weight {
            None if *has_metadata => {
                self.walk::<true>(entries, term, |overflow, _, sum, count| overflow.add(sum, count))
            }
            None => self.walk::<false>(entries, term, |overflow, _, sum, count| overflow.add(sum, count)),
            Some(weight) => {
                fractions.resize(entries.len(), 0);
                self.walk::<true>(entries, term, |overflow, at, whole, count| {
                    let mut sum = Unrounded::new(*whole, fractions[at]);
                    overflow.add_unrounded(&mut sum, weight.scale(count));
                    *whole = sum.whole();
                    fractions[at] = sum.fraction();
                });
            }
        }
        if !self.missing.is_empty() {
            self.insert_missing(sum, term.weight);
        }
    }

    /// Whether a body with the checksum `theirs` may be added to one with `ours`, where 0 is none yet. This is the rule
    /// of LLVM's `FunctionSamples::merge`.
    #[inline]
    fn admits(&mut self, ours: u64, theirs: u64) -> bool {
        let agrees = ours == 0 || ours == theirs;
        self.has_conflict |= !agrees;
        agrees
    }

    /// Adds the counts of the entries that `sum` has, and notes the others as missing.
    #[inline]
    fn walk<const METADATA: bool>(
        &mut self,
        sum: &mut [FlatEntry],
        SumTerm { body, input, .. }: SumTerm<'_>,
        mut add: impl FnMut(&mut OverflowFlag, usize, &mut u64, u64),
    ) {
        let mut position = SweepPosition { in_sum: 0, in_body: 0 };
        loop {
            position = self.add_shared::<METADATA>(sum, body, position, &mut add);
            let rest = &body[position.in_body..];
            let Some(theirs) = rest.first() else { return };
            let with_body = flat::first_with_body(rest);
            if sum.get(position.in_sum).is_some_and(|ours| ours.key() == theirs.key()) {
                // An inlinee whose checksum was refused.
                position.in_sum += 1;
            } else if !theirs.is_metadata() || theirs.is(EntryRole::Checksum) {
                let start = self.missing.len();
                self.is_metadata_missing |= append_new(&mut self.missing, with_body, input);
                self.gaps.push((position.in_sum, start..self.missing.len()));
            }
            position.in_body += with_body.len();
        }
    }

    /// Goes on up to the first entry of `body` that the sum lacks or refuses.
    ///
    /// Which entries of the sum the body lacks cannot be predicted, so each step adds something, if only 0. The loop has
    /// a function of its own to keep it in registers.
    #[inline(never)]
    fn add_shared<const METADATA: bool>(
        &mut self,
        sum: &mut [FlatEntry],
        body: &[FlatEntry],
        SweepPosition { in_sum: mut at, in_body: mut next }: SweepPosition,
        add: &mut impl FnMut(&mut OverflowFlag, usize, &mut u64, u64),
    ) -> SweepPosition {
        let upcoming = self.upcoming;
        while let (Some(ours), Some(theirs)) = (sum.get(at), body.get(next))
            && ours.key() <= theirs.key()
        {
            upcoming.iter().for_each(|entries| entries.fetch(at));
            let is_same = ours.key() == theirs.key();
            if METADATA
                && is_same & theirs.is(EntryRole::Inlinee)
                && !self.admits(flat::checksum(&sum[at + 1..]), flat::checksum(&body[next + 1..]))
            {
                break;
            }
            let count = select_unpredictable(is_same & !(METADATA && theirs.is_metadata()), theirs.count, 0);
            add(&mut self.overflow, at, &mut sum[at].count, count);
            at += 1;
            next += usize::from(is_same);
        }
        SweepPosition { in_sum: at, in_body: next }
    }

    fn insert_missing(&mut self, sum: &mut SortedSum, weight: Option<Weight>) {
        let filler = self.missing[0];
        sum.has_metadata |= std::mem::take(&mut self.is_metadata_missing);
        let growth = self.missing.len();
        let SortedSum { entries, fractions, .. } = sum;
        let mut end = entries.len();
        let has_fractions = weight.is_some() || !fractions.is_empty();
        if entries.capacity() < end + growth {
            entries.reserve_exact(growth + end / 8);
        }
        entries.resize(end + growth, filler);
        if has_fractions {
            fractions.resize(end + growth, 0);
        }
        // From the back, so that each entry moves once.
        let mut shift = growth;
        for (at, run) in self.gaps.drain(..).rev() {
            let missing = &self.missing[run];
            let gap = at + shift - missing.len()..at + shift;
            entries.copy_within(at..end, gap.end);
            entries[gap.clone()].copy_from_slice(missing);
            if has_fractions {
                fractions.copy_within(at..end, gap.end);
                fractions[gap.clone()].fill(0);
            }
            if let Some(weight) = weight {
                weigh_in_place(&mut entries[gap.clone()], &mut fractions[gap], weight, &mut self.overflow);
            }
            end = at;
            shift -= missing.len();
        }
        self.missing.clear();
    }
}
