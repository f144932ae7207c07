//! Loops over whole sections, in the widest vector instructions that the processor has.
#![allow(unsafe_code)]

use multiversion::multiversion;

/// A count as profiles store it: little-endian, at any alignment.
pub(crate) type Word = zerocopy::little_endian::U64;

pub(crate) const CACHE_LINE: usize = 64;

/// The bitwise OR of all words. It is an upper bound on each word, and faster to compute than their maximum.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn union(words: &[Word]) -> u64 {
    const LINES: usize = 8;
    let (blocks, rest) = words.as_chunks::<{ LINES * CACHE_LINE / size_of::<Word>() }>();
    let mut bits = [0; CACHE_LINE / size_of::<Word>()];
    for block in blocks {
        // This is the first pass over a mapped section, and the processor does not prefetch across pages.
        (0..LINES).for_each(|line| prefetch_address(block.as_ptr().addr() + ReadAhead::DISTANCE + line * CACHE_LINE));
        for line in block.chunks_exact(bits.len()) {
            bits.iter_mut().zip(line).for_each(|(bits, word)| *bits |= word.get());
        }
    }
    rest.iter().map(|word| word.get()).chain(bits).fold(0, |bits, word| bits | word)
}

/// Adds `weight` times each word to its sum. The caller rules out overflow where it matters.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn add(sums: &mut [Word], words: &[Word], weight: u64) {
    let pairs = sums.iter_mut().zip(words);
    if weight == 1 {
        pairs.for_each(|(sum, word)| sum.set(sum.get().wrapping_add(word.get())));
    } else {
        pairs.for_each(|(sum, word)| sum.set(sum.get().wrapping_add(word.get().wrapping_mul(weight))));
    }
}

/// Whether two runs of equal length agree in the bits of `mask`, which repeats.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn equal_under_mask(left: &[u8], right: &[u8], mask: &[u8]) -> bool {
    left.chunks(mask.len()).zip(right.chunks(mask.len())).all(|(left, right)| {
        left.iter().zip(right).zip(mask).fold(0, |differs, ((left, right), mask)| differs | ((left ^ right) & mask))
            == 0
    })
}

/// Prefetches the bytes ahead of a sequential reader into the processor's cache.
pub(crate) struct ReadAhead<'a> {
    bytes: &'a [u8],
    asked_until: usize,
}

impl<'a> ReadAhead<'a> {
    const DISTANCE: usize = 4096;
    const STEP_LINES: usize = 8;

    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, asked_until: 0 }
    }

    /// Prefetches what follows `offset`, which the reader has come to.
    #[inline(always)]
    pub fn reach(&mut self, offset: usize) {
        self.asked_until = self.asked_until.max(offset);
        while self.asked_until < offset + Self::DISTANCE {
            prefetch(&self.bytes[self.asked_until.min(self.bytes.len())..], Self::STEP_LINES);
            self.asked_until += CACHE_LINE * Self::STEP_LINES;
        }
    }
}

/// Prefetches the first `lines` cache lines of `items`, so that other work hides the wait for memory.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], lines: usize) {
    (0..lines).for_each(|line| prefetch_address(items.as_ptr().addr().wrapping_add(CACHE_LINE * line)));
}

/// Prefetches the cache line at an address, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch_address(address: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch reads nothing, so any address will do.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
