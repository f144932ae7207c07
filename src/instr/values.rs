//! Value profiles: which targets and sizes each site saw, and how often.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use crate::profile::Unrounded;

/// What a value site records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueKind {
    CallTarget,
    MemopSize,
    Vtable,
}

impl ValueKind {
    pub const ALL: [Self; 3] = [Self::CallTarget, Self::MemopSize, Self::Vtable];
}

/// How many sites of each kind a function has.
pub(super) type SiteCounts = [u32; ValueKind::ALL.len()];

/// A site, as one number that sorts by function, kind and index.
///
/// Within a record the function is 0. A whole raw profile numbers its functions, so that all of
/// its values are one list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ValueSite(u64);

impl ValueSite {
    const INDEX_BITS: u32 = 30;
    pub const MAX_PER_KIND: u32 = (1 << Self::INDEX_BITS) - 1;

    pub fn new(function: u32, kind: ValueKind, index: u32) -> Self {
        Self(u64::from(function) << 32 | (kind as u64) << Self::INDEX_BITS | u64::from(index))
    }

    pub fn function(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn is(self, kind: ValueKind) -> bool {
        self.0 as u32 >> Self::INDEX_BITS == kind as u32
    }

    pub fn within_record(self) -> Self {
        Self(u64::from(self.0 as u32))
    }

    pub fn to_bits(self) -> u64 {
        self.0
    }

    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// How often a value was seen: a whole number, or one that is not yet rounded.
pub(crate) trait Count: Copy + Default + Ord {
    /// `self + weight * other`, and whether that saturated.
    fn add_weighted(self, other: Self, weight: u64) -> (Self, bool);

    fn whole_part(self) -> u64;
}

impl Count for u64 {
    #[inline]
    fn add_weighted(self, other: Self, weight: u64) -> (Self, bool) {
        let exact = other.checked_mul(weight).and_then(|count| count.checked_add(self));
        (exact.unwrap_or(u64::MAX), exact.is_none())
    }

    fn whole_part(self) -> u64 {
        self
    }
}

/// An unrounded count already includes its weight. Whether it saturated shows when it is rounded.
impl Count for Unrounded {
    fn add_weighted(self, other: Self, _: u64) -> (Self, bool) {
        (self.saturating_add(other), false)
    }

    fn whole_part(self) -> u64 {
        self.whole()
    }
}

/// One value at one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ValueEntry<C = u64> {
    pub(super) site: ValueSite,
    pub value: u64,
    pub count: C,
}

impl<C: Count> ValueEntry<C> {
    #[inline]
    fn key(&self) -> u128 {
        u128::from(self.site.0) << 64 | u128::from(self.value)
    }

    /// Equal values, such as unresolved targets, pair up by rank: largest with largest.
    #[inline]
    fn merge_key(&self) -> (ValueSite, u64, Reverse<C>) {
        (self.site, self.value, Reverse(self.count))
    }

    /// 56 bits that nearly always give the merge order within a site. Sizes and unresolved targets are small values,
    /// and hashes differ in their first bits.
    #[inline]
    fn rough_key(&self) -> u64 {
        const COUNT_BITS: u32 = 35;
        const LARGEST_COUNT: u64 = (1 << COUNT_BITS) - 1;
        let small = self.value << COUNT_BITS | (LARGEST_COUNT - self.count.whole_part().min(LARGEST_COUNT));
        select_unpredictable(self.value >> (55 - COUNT_BITS) == 0, small, 1 << 55 | self.value >> 9)
    }
}

/// Appends the entries of one site in merge order. Sorting numbers takes a third of the time of sorting entries.
fn push_sorted<C: Count>(site: &[ValueEntry<C>], keys: &mut Vec<u64>, sorted: &mut Vec<ValueEntry<C>>) {
    let start = sorted.len();
    if site.len() <= 1 << u8::BITS {
        keys.clear();
        keys.extend((0..).zip(site).map(|(index, entry)| entry.rough_key() << u8::BITS | index));
        keys.sort_unstable();
        sorted.extend(keys.iter().map(|&key| site[usize::from(key as u8)]));
        if keys.windows(2).all(|pair| pair[0] >> u8::BITS != pair[1] >> u8::BITS) {
            return;
        }
    } else {
        sorted.extend(site);
    }
    sorted[start..].sort_unstable_by_key(ValueEntry::merge_key);
}

/// The entries of many sites in one list, ordered by site.
///
/// Within a site they keep their input order until the first merge, and ascend by value after
/// it. That is the order in which LLVM leaves equal counts.
#[derive(Clone, Debug, Default)]
pub(super) struct Values<C = u64> {
    entries: Vec<ValueEntry<C>>,
    merged: bool,
    /// The sums of the entries that found no partner here. They join the list only when they are many, because a
    /// list that was sorted again for every input would take quadratic time.
    newcomers: Option<Box<Self>>,
}

impl Values {
    /// The entries of each of the first `sites` sites of a kind.
    pub fn sites(&self, kind: ValueKind, sites: u32) -> impl ExactSizeIterator<Item = &[ValueEntry]> + Clone {
        let entries = self.entries();
        let mut rest = &entries[entries.partition_point(|entry| entry.site < ValueSite::new(0, kind, 0))..];
        (0..sites).map(move |index| {
            let length = rest.iter().take_while(|entry| entry.site == ValueSite::new(0, kind, index)).count();
            rest.split_off(..length).unwrap_or_default()
        })
    }

    pub fn of_kind(&self, kind: ValueKind) -> Self {
        Self::new(self.entries().iter().filter(|entry| entry.site.is(kind)).copied().collect())
    }

    /// Multiplies every count. Returns whether one saturated.
    pub fn scale(&mut self, weight: u64) -> bool {
        self.entries.iter_mut().fold(false, |overflowed, entry| {
            let saturated;
            (entry.count, saturated) = 0.add_weighted(entry.count, weight);
            overflowed | saturated
        })
    }

    /// Changes each count. `map` must keep the order of the counts.
    pub fn map_counts(&mut self, mut map: impl FnMut(u64) -> u64) {
        self.entries.iter_mut().for_each(|entry| entry.count = map(entry.count));
    }

    /// Lets `edit` change the count of each entry, and keeps those for which it returns true.
    pub fn retain(&mut self, edit: impl FnMut(&mut ValueEntry) -> bool) {
        self.entries.retain_mut(edit);
        self.merged = false;
    }

    /// Gives the targets of calls and the vtables new hashes. Entries that come to have the same one add up.
    pub fn rename(&mut self, new_hash: impl Fn(u64) -> Option<u64>) {
        let mut renamed = Vec::new();
        self.entries.retain(|entry| {
            let value = new_hash(entry.value).filter(|_| !entry.site.is(ValueKind::MemopSize));
            value.map(|value| renamed.push(ValueEntry { value, ..*entry })).is_none()
        });
        renamed.into_iter().for_each(|entry| _ = self.merge(&Self::new(vec![entry]), 1));
        self.flatten();
    }
}

impl<C: Count> Values<C> {
    pub const NONE: Self = Self::restore(Vec::new(), false);

    pub fn new(mut entries: Vec<ValueEntry<C>>) -> Self {
        if !entries.is_sorted_by_key(|entry| entry.site) {
            entries.sort_by_key(|entry| entry.site);
        }
        Self::restore(entries, false)
    }

    /// Rebuilds a list from what [`Self::entries`] and [`Self::is_merged`] gave.
    pub const fn restore(entries: Vec<ValueEntry<C>>, merged: bool) -> Self {
        Self { entries, merged, newcomers: None }
    }

    /// All the entries. After a merge, [`Self::flatten`] must be called first.
    pub fn entries(&self) -> &[ValueEntry<C>] {
        debug_assert!(self.newcomers.is_none());
        &self.entries
    }

    pub fn is_merged(&self) -> bool {
        self.merged
    }

    /// The heap bytes that it holds.
    pub fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<ValueEntry<C>>()
            + self.newcomers.as_ref().map_or(0, |values| values.bytes())
    }

    /// The same entries with other counts, which must rank as the old ones did.
    pub fn map<D: Count>(&self, map: impl Fn(C) -> D) -> Values<D> {
        let entries = self.entries().iter().map(|&ValueEntry { site, value, count }| ValueEntry {
            site,
            value,
            count: map(count),
        });
        Values::restore(entries.collect(), self.merged)
    }

    /// The entries of one function of a whole raw profile, as those of a record.
    pub fn of_function(&self, function: usize) -> Self {
        let from = &self.entries()[self.entries.partition_point(|entry| entry.site.function() < function)..];
        let own = from.iter().take_while(|entry| entry.site.function() == function);
        Self::restore(own.map(|entry| ValueEntry { site: entry.site.within_record(), ..*entry }).collect(), self.merged)
    }

    /// Puts the entries in the order that merging needs.
    pub fn sort(&mut self) {
        if !std::mem::replace(&mut self.merged, true) {
            self.entries
                .chunk_by_mut(|a, b| a.site == b.site)
                .for_each(|site| site.sort_unstable_by_key(ValueEntry::merge_key));
        }
    }

    /// Adds `weight` times `other` in one sweep. Returns whether a count saturated.
    pub fn merge(&mut self, other: &Self, weight: u64) -> bool {
        self.sort();
        if other.merged || other.entries.is_sorted_by_key(ValueEntry::merge_key) {
            return self.merge_sorted(other.entries(), weight);
        }
        let mut keys = Vec::new();
        let mut sorted = Vec::with_capacity(other.entries.len());
        other.entries().chunk_by(|a, b| a.site == b.site).for_each(|site| push_sorted(site, &mut keys, &mut sorted));
        self.merge_sorted(&sorted, weight)
    }

    fn merge_sorted(&mut self, theirs: &[ValueEntry<C>], weight: u64) -> bool {
        const SHORT_LIST: usize = 64;
        let mut next = 0;
        let mut overflowed = false;
        let mut unpaired = Vec::new();
        let mut rest = theirs;
        // A branch on whether an entry has a partner would be mispredicted. So between lists of similar length, each
        // step adds something, if only 0.
        let is_dense = self.entries.len() < 4 * theirs.len();
        while let Some(entry) = rest.first() {
            if !is_dense {
                next += gallop(&self.entries[next..], |ours| ours.key() < entry.key());
            }
            match self.entries.get_mut(next).filter(|ours| ours.key() <= entry.key()) {
                Some(ours) => {
                    let is_same = ours.key() == entry.key();
                    let saturated;
                    let count = select_unpredictable(is_same, entry.count, C::default());
                    (ours.count, saturated) = ours.count.add_weighted(count, weight);
                    next += 1;
                    rest = &rest[usize::from(is_same)..];
                    overflowed |= saturated;
                }
                None => {
                    unpaired.push(*entry);
                    rest = &rest[1..];
                }
            }
        }
        if unpaired.is_empty() {
            return overflowed;
        }
        if self.entries.is_empty() {
            for entry in &mut unpaired {
                let saturated;
                (entry.count, saturated) = C::default().add_weighted(entry.count, weight);
                overflowed |= saturated;
            }
            self.entries = unpaired;
            return overflowed;
        }
        let newcomers = self.newcomers.get_or_insert_with(|| Box::new(Self::restore(Vec::new(), true)));
        overflowed |= newcomers.merge_sorted(&unpaired, weight);
        if self.entries.len() <= SHORT_LIST.max(8 * newcomers.entries.len()) {
            self.flatten();
        }
        overflowed
    }

    /// Makes one list of all the entries.
    pub fn flatten(&mut self) {
        if let Some(mut newcomers) = self.newcomers.take() {
            newcomers.flatten();
            self.entries.append(&mut newcomers.entries);
            // Two sorted runs, which the stable sort merges in linear time.
            self.entries.sort_by_key(ValueEntry::merge_key);
        }
    }
}

/// `partition_point` for an answer that is usually near the front.
#[inline]
pub(super) fn gallop<T>(entries: &[T], before: impl Fn(&T) -> bool) -> usize {
    let mut end = 1;
    while entries.get(end - 1).is_some_and(&before) {
        end *= 2;
    }
    end / 2 + entries[end / 2..entries.len().min(end - 1)].partition_point(before)
}

/// Most values that a written site holds.
pub(super) const MAX_WRITTEN: usize = 255;

/// A site as it is written: the largest counts first, and no more than fit.
pub(super) fn rank<'a>(site: &[ValueEntry], ranked: &'a mut Vec<ValueEntry>) -> &'a [ValueEntry] {
    site.clone_into(ranked);
    ranked.sort_by_key(|entry| Reverse(entry.count));
    &ranked[..site.len().min(MAX_WRITTEN)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(pairs: &[(u64, u64)]) -> Values {
        let site = ValueSite::new(0, ValueKind::CallTarget, 0);
        Values::new(pairs.iter().map(|&(value, count)| ValueEntry { site, value, count }).collect())
    }

    #[test]
    fn unresolved_targets_pair_by_rank_and_new_values_are_weighted() {
        let mut values = site(&[(0, 1), (7, 2), (0, 9)]);
        assert!(!values.merge(&site(&[(0, 2), (0, 1), (5, 3), (0, 30)]), 10));
        assert_eq!(values.entries, site(&[(0, 309), (0, 21), (0, 10), (5, 30), (7, 2)]).entries);
    }

    #[test]
    fn newcomers_that_wait_add_up_as_if_they_had_joined_at_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut lazy = Values::NONE;
        let mut eager = Values::NONE;
        for round in 1..2000 {
            let pairs: Vec<_> = (0..3).map(|_| (random.u64(..round) * random.u64(..3), random.u64(..99))).collect();
            lazy.merge(&site(&pairs), 2);
            eager.merge(&site(&pairs), 2);
            eager.flatten();
        }
        assert!(lazy.newcomers.is_some());
        lazy.flatten();
        assert_eq!(lazy.entries, eager.entries);
    }

    #[test]
    fn rough_keys_never_spoil_the_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [2, 24, 256, 257].repeat(50) {
            let mut number = || (1u64 << random.u32(..64)).wrapping_add(random.u64(..3)) - 1;
            let mut entries = site(&(0..length).map(|_| (number(), number())).collect::<Vec<_>>()).entries;
            let mut sorted = Vec::new();
            push_sorted(&entries, &mut Vec::new(), &mut sorted);
            entries.sort_by_key(ValueEntry::merge_key);
            assert_eq!(sorted, entries);
        }
    }

    #[test]
    fn counts_saturate() {
        let mut values = site(&[(1, u64::MAX - 1)]);
        assert!(values.merge(&site(&[(1, 2)]), 1));
        assert_eq!(values.entries[0].count, u64::MAX);
    }
}
