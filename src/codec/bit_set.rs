//! A set of small numbers, stored as one bit each, with the rank and select queries of a succinct bit vector.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const WORD_BITS: usize = u64::BITS as usize;

/// A set that several threads can insert into at the same time.
pub(crate) struct BitSet(Vec<AtomicU64>);

/// A finished [`BitSet`]. Each word is stored with the number of members before it, which makes rank queries fast.
pub(crate) struct CountedBitSet {
    words: Vec<(u64, usize)>,
    len: usize,
}

impl BitSet {
    /// An empty set for the numbers below `bound`.
    pub fn new(bound: usize) -> Self {
        Self((0..bound.div_ceil(WORD_BITS)).map(|_| AtomicU64::new(0)).collect())
    }

    /// The memory that a set for the numbers below `bound` takes, together with its [`CountedBitSet`].
    pub fn bytes_for(bound: usize) -> usize {
        bound.div_ceil(WORD_BITS) * (size_of::<u64>() + size_of::<(u64, usize)>())
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0[number / WORD_BITS].load(Relaxed) >> (number % WORD_BITS) & 1 != 0
    }

    #[inline]
    pub fn insert(&self, number: usize) {
        // A write takes the cache line away from the other cores, so the bit is set only if it is still clear.
        if !self.contains(number) {
            self.0[number / WORD_BITS].fetch_or(1 << (number % WORD_BITS), Relaxed);
        }
    }

    pub fn into_counted(self) -> CountedBitSet {
        let mut counted = CountedBitSet { words: Vec::with_capacity(self.0.len()), len: 0 };
        for word in self.0.into_iter().map(AtomicU64::into_inner) {
            counted.words.push((word, counted.len));
            counted.len += word.count_ones() as usize;
        }
        counted
    }
}

impl CountedBitSet {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.words[number / WORD_BITS].0 >> (number % WORD_BITS) & 1 != 0
    }

    /// How many members are smaller than `number`.
    #[inline]
    pub fn count_below(&self, number: usize) -> usize {
        match self.words.get(number / WORD_BITS) {
            Some(&(word, before)) => before + (word & ((1 << (number % WORD_BITS)) - 1)).count_ones() as usize,
            None => self.len,
        }
    }

    /// The member at position `index`, counting from 0 in ascending order.
    #[inline]
    pub fn nth(&self, index: usize) -> usize {
        let place = self.words.partition_point(|&(_, before)| before <= index) - 1;
        let (mut word, before) = self.words[place];
        if word == u64::MAX {
            return place * WORD_BITS + index - before;
        }
        for _ in before..index {
            word &= word - 1;
        }
        place * WORD_BITS + word.trailing_zeros() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_and_finding_undo_each_other() {
        let members: Vec<_> = [0, 5, 63].into_iter().chain(256..400).chain([999]).collect();
        let set = BitSet::new(1000);
        members.iter().for_each(|&member| set.insert(member));
        let set = set.into_counted();
        for (index, &member) in members.iter().enumerate() {
            assert_eq!((set.count_below(member), set.nth(index)), (index, member));
        }
        assert_eq!((set.count_below(100), set.count_below(5000), set.contains(100)), (3, members.len(), false));
    }
}
