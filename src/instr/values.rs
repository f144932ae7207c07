//! Value profiles: which targets and sizes each site saw, and how often.

use std::cmp::Reverse;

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
pub(super) struct Site(u64);

impl Site {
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
}

/// One value at one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(super) site: Site,
    pub value: u64,
    pub count: u64,
}

impl Entry {
    /// Equal values, such as unresolved targets, pair up by rank: largest with largest.
    fn merge_key(&self) -> (Site, u64, Reverse<u64>) {
        (self.site, self.value, Reverse(self.count))
    }
}

/// The entries of many sites in one list, ordered by site.
///
/// Within a site they keep their input order until the first merge, and ascend by value after
/// it. That is the order in which LLVM leaves equal counts.
#[derive(Clone, Debug, Default)]
pub(super) struct Values {
    entries: Vec<Entry>,
    merged: bool,
}

impl Values {
    pub const NONE: Self = Self { entries: Vec::new(), merged: false };

    pub fn new(mut entries: Vec<Entry>) -> Self {
        if !entries.is_sorted_by_key(|entry| entry.site) {
            entries.sort_by_key(|entry| entry.site);
        }
        Self { entries, merged: false }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries of each of the first `sites` sites of a kind.
    pub fn sites(&self, kind: ValueKind, sites: u32) -> impl ExactSizeIterator<Item = &[Entry]> + Clone {
        let mut rest = &self.entries[self.entries.partition_point(|entry| entry.site < Site::new(0, kind, 0))..];
        (0..sites).map(move |index| {
            let length = rest.iter().take_while(|entry| entry.site == Site::new(0, kind, index)).count();
            rest.split_off(..length).unwrap_or_default()
        })
    }

    pub fn of_kind(&self, kind: ValueKind) -> Self {
        Self::new(self.entries.iter().filter(|entry| entry.site.is(kind)).copied().collect())
    }

    /// Multiplies every count. Returns whether one saturated.
    pub fn scale(&mut self, weight: u64) -> bool {
        let mut overflowed = false;
        for entry in &mut self.entries {
            entry.count = add_weighted(0, entry.count, weight, &mut overflowed);
        }
        overflowed
    }

    pub fn map_counts(&mut self, map: impl Fn(u64) -> u64) {
        self.entries.iter_mut().for_each(|entry| entry.count = map(entry.count));
    }

    /// Puts the entries in the order that merging needs.
    pub fn sort(&mut self) {
        if !std::mem::replace(&mut self.merged, true) {
            self.entries
                .chunk_by_mut(|a, b| a.site == b.site)
                .for_each(|site| site.sort_unstable_by_key(Entry::merge_key));
        }
    }

    /// Adds `weight` times `other` in one sweep. Returns whether a count saturated.
    pub fn merge(&mut self, other: &Self, weight: u64) -> bool {
        if !other.merged && !other.entries.is_sorted_by_key(Entry::merge_key) {
            let mut sorted = other.clone();
            sorted.sort();
            return self.merge(&sorted, weight);
        }
        self.sort();
        let (known, mut next, mut overflowed) = (self.entries.len(), 0, false);
        for entry in &other.entries {
            next += gallop(&self.entries[next..known], |ours| (ours.site, ours.value) < (entry.site, entry.value));
            match self.entries[..known]
                .get_mut(next)
                .filter(|ours| (ours.site, ours.value) == (entry.site, entry.value))
            {
                Some(ours) => {
                    ours.count = add_weighted(ours.count, entry.count, weight, &mut overflowed);
                    next += 1;
                }
                None => {
                    self.entries.push(Entry { count: add_weighted(0, entry.count, weight, &mut overflowed), ..*entry })
                }
            }
        }
        if self.entries.len() > known {
            // Two sorted runs, which the stable sort merges in linear time.
            self.entries.sort_by_key(Entry::merge_key);
        }
        overflowed
    }
}

fn add_weighted(sum: u64, count: u64, weight: u64, overflowed: &mut bool) -> u64 {
    let exact = count.checked_mul(weight).and_then(|count| count.checked_add(sum));
    *overflowed |= exact.is_none();
    exact.unwrap_or(u64::MAX)
}

/// `partition_point` for an answer that is usually near the front.
#[inline]
pub(super) fn gallop(entries: &[Entry], before: impl Fn(&Entry) -> bool) -> usize {
    let mut end = 1;
    while entries.get(end - 1).is_some_and(&before) {
        end *= 2;
    }
    end / 2 + entries[end / 2..entries.len().min(end - 1)].partition_point(before)
}

/// Most values that a written site holds.
pub(super) const MAX_WRITTEN: usize = 255;

/// A site as it is written: the largest counts first, and no more than fit.
pub(super) fn rank<'a>(site: &[Entry], ranked: &'a mut Vec<Entry>) -> &'a [Entry] {
    site.clone_into(ranked);
    ranked.sort_by_key(|entry| Reverse(entry.count));
    &ranked[..site.len().min(MAX_WRITTEN)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(pairs: &[(u64, u64)]) -> Values {
        let site = Site::new(0, ValueKind::CallTarget, 0);
        Values::new(pairs.iter().map(|&(value, count)| Entry { site, value, count }).collect())
    }

    #[test]
    fn unresolved_targets_pair_by_rank_and_new_values_are_weighted() {
        let mut values = site(&[(0, 1), (7, 2), (0, 9)]);
        assert!(!values.merge(&site(&[(0, 2), (0, 1), (5, 3), (0, 30)]), 10));
        assert_eq!(values.entries, site(&[(0, 309), (0, 21), (0, 10), (5, 30), (7, 2)]).entries);
    }

    #[test]
    fn counts_saturate() {
        let mut values = site(&[(1, u64::MAX - 1)]);
        assert!(values.merge(&site(&[(1, 2)]), 1));
        assert_eq!(values.entries[0].count, u64::MAX);
    }
}
