//! Loops over whole sections, in the widest vector instructions that the processor has.
#![allow(unsafe_code)]

use multiversion::multiversion;

/// A count as profiles store it: little-endian, at any alignment.
pub(crate) type Word = zerocopy::little_endian::U64;

/// The bits that are set in any word; no word is larger.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn union(words: &[Word]) -> u64 {
    words.iter().fold(0, |bits, word| bits | word.get())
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

/// Asks for the first `lines` cache lines of `bytes`, to hide the wait behind other work.
#[inline(always)]
pub(crate) fn prefetch(bytes: &[u8], lines: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..lines {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch reads nothing, so any address will do.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(64 * line).cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (bytes, lines);
}
