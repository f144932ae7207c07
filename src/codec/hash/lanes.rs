//! MD5 (RFC 1321) of many names side by side, in vector lanes.
//!
//! MD5 is a chain of dependent steps, so one name leaves most of a core idle, and the md-5 crate
//! has no interface for several. Hashing names is otherwise half the work of a large merge.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use zerocopy::transmute;

const WIDTH: usize = 8;
/// Independent vectors, so that one runs while the others wait for a result.
const VECTORS: usize = 3;
const LANES: usize = WIDTH * VECTORS;
const BLOCK: usize = 64;
/// Names of more blocks than this are rare, and are hashed one at a time.
const MAX_BLOCKS: usize = 16;

type State = [__m256i; 4];

/// The hash of each name, if the processor has AVX2 or better.
pub(super) fn hash(names: &[&[u8]]) -> Option<Vec<u64>> {
    hash_with_avx512(names).or_else(|| hash_with_avx2(names))
}

macro_rules! round {
    ($states:ident, $words:ident, $round:literal: $($shift:literal)*) => {
        for quarter in 0..4 {
            let mut number = 16 * $round + 4 * quarter..;
            $( step::<$round, $shift, { 32 - $shift }>(&mut $states, &$words, number.next().unwrap()); )*
        }
    };
}

/// A function cannot be generic over processor features. With those of AVX-512, the compiler turns the same
/// steps into rotations and three-way logic.
macro_rules! hash_with {
    ($name:ident, $block_at:ident, $($feature:tt),*) => {
        fn $name(names: &[&[u8]]) -> Option<Vec<u64>> {
            $( #[target_feature(enable = $feature)] )*
            fn hash_batch(names: &[&[u8]], batch: &[usize], hashes: &mut [u64]) {
                let initial = INITIAL.map(|word| _mm256_set1_epi32(word as i32));
                let mut states = [initial; VECTORS];
                // The words of each vector's blocks: at first eight of one lane, then one of eight lanes.
                let mut words = [[[_mm256_setzero_si256(); WIDTH]; 2]; VECTORS];
                let blocks = blocks(names[batch[0]]);
                for block in 0..blocks {
                    for (lane, &index) in batch.iter().enumerate() {
                        let [low, mut high] = $block_at(names[index], block * BLOCK);
                        if block + 1 == blocks {
                            high = _mm256_insert_epi64::<3>(high, names[index].len() as i64 * 8);
                        }
                        let [lows, highs] = &mut words[lane / WIDTH];
                        (lows[lane % WIDTH], highs[lane % WIDTH]) = (low, high);
                    }
                    words.as_flattened_mut().iter_mut().for_each(|square| transpose(square));
                    let mut mixed = states;
                    round!(mixed, words, 0: 7 12 17 22);
                    round!(mixed, words, 1: 5 9 14 20);
                    round!(mixed, words, 2: 4 11 16 23);
                    round!(mixed, words, 3: 6 10 15 21);
                    for (word, mixed) in states.as_flattened_mut().iter_mut().zip(mixed.as_flattened()) {
                        *word = _mm256_add_epi32(*word, *mixed);
                    }
                }
                for (state, batch) in states.iter().zip(batch.chunks(WIDTH)) {
                    let [low, high]: [[u32; WIDTH]; 2] = transmute!([state[0], state[1]]);
                    for (lane, &index) in batch.iter().enumerate() {
                        hashes[index] = u64::from(high[lane]) << 32 | u64::from(low[lane]);
                    }
                }
            }
            // SAFETY: the closure runs only where the features are detected.
            let hash_batch = |batch: &[usize], hashes: &mut [u64]| unsafe { hash_batch(names, batch, hashes) };
            ($( is_x86_feature_detected!($feature) )&&*).then(|| hash_by_length(names, hash_batch))
        }
    };
}

hash_with!(hash_with_avx2, copied_block, "avx2");
hash_with!(hash_with_avx512, masked_block, "avx512bw", "avx512vl");

/// Blocks in a name with its padding: a 1 bit, zeros, and its length in 8 bytes.
fn blocks(name: &[u8]) -> usize {
    (name.len() + 8) / BLOCK + 1
}

/// Names that take equally many blocks go together, so that no lane waits for another.
fn hash_by_length(names: &[&[u8]], hash_batch: impl Fn(&[usize], &mut [u64])) -> Vec<u64> {
    let mut hashes = vec![0; names.len()];
    let mut waiting = [([0; LANES], 0); MAX_BLOCKS];
    for (index, name) in names.iter().enumerate() {
        if blocks(name) > MAX_BLOCKS {
            hashes[index] = super::name_hash(name);
            continue;
        }
        let (batch, filled) = &mut waiting[blocks(name) - 1];
        batch[*filled] = index;
        *filled += 1;
        if *filled == LANES {
            hash_batch(&batch[..std::mem::take(filled)], &mut hashes);
        }
    }
    for (batch, filled) in waiting.iter().filter(|(_, filled)| *filled != 0) {
        hash_batch(&batch[..*filled], &mut hashes);
    }
    hashes
}

/// The block at `offset` of the name, which a 1 bit and zeros follow.
#[inline]
#[target_feature(enable = "avx2")]
fn copied_block(name: &[u8], offset: usize) -> [__m256i; 2] {
    let (mut window, mut block) = ([0; 2 * BLOCK], [0; BLOCK]);
    if let Some(rest) = name.get(offset..) {
        if let Some(&whole) = rest.first_chunk::<BLOCK>() {
            return transmute!(whole);
        }
        // Two copies of a fixed size beat one whose size varies from name to name.
        match name.last_chunk::<BLOCK>() {
            Some(last) => window[..BLOCK].copy_from_slice(last),
            None => window[BLOCK - rest.len()..BLOCK].copy_from_slice(rest),
        }
        window[BLOCK] = 0x80;
        block.copy_from_slice(&window[BLOCK - rest.len()..][..BLOCK]);
    }
    transmute!(block)
}

/// The same without a branch.
#[inline]
#[target_feature(enable = "avx512bw,avx512vl")]
fn masked_block(name: &[u8], offset: usize) -> [__m256i; 2] {
    let rest = &name[offset.min(name.len())..];
    let end = 1u64.unbounded_shl(rest.len().min(BLOCK) as u32);
    let padding = _mm512_maskz_set1_epi8(if offset <= name.len() { end } else { 0 }, i8::MIN);
    // SAFETY: the mask has a bit for each of the first 64 bytes that `rest` has, and no other byte is touched.
    let block = unsafe { _mm512_mask_loadu_epi8(padding, end.wrapping_sub(1), rest.as_ptr().cast()) };
    [_mm512_castsi512_si256(block), _mm512_extracti64x4_epi64::<1>(block)]
}

#[inline]
#[target_feature(enable = "avx2")]
fn transpose(rows: &mut [__m256i; WIDTH]) {
    let [a, b, c, d, e, f, g, h] = *rows;
    let words = |x, y| (_mm256_unpacklo_epi32(x, y), _mm256_unpackhi_epi32(x, y));
    let pairs = |x, y| (_mm256_unpacklo_epi64(x, y), _mm256_unpackhi_epi64(x, y));
    let halves = |x, y| (_mm256_permute2x128_si256::<0x20>(x, y), _mm256_permute2x128_si256::<0x31>(x, y));
    let ((a, b), (c, d), (e, f), (g, h)) = (words(a, b), words(c, d), words(e, f), words(g, h));
    let ((a, b), (c, d), (e, f), (g, h)) = (pairs(a, c), pairs(b, d), pairs(e, g), pairs(f, h));
    let ((a, e), (b, f), (c, g), (d, h)) = (halves(a, e), halves(b, f), halves(c, g), halves(d, h));
    *rows = [a, b, c, d, e, f, g, h];
}

#[inline]
#[target_feature(enable = "avx2")]
fn step<const ROUND: usize, const LEFT: i32, const RIGHT: i32>(
    states: &mut [State; VECTORS],
    words: &[[[__m256i; WIDTH]; 2]; VECTORS],
    number: usize,
) {
    let (add, and, or, xor) = (_mm256_add_epi32, _mm256_and_si256, _mm256_or_si256, _mm256_xor_si256);
    for (state, words) in states.iter_mut().zip(words) {
        let [a, b, c, d] = *state;
        let (mixed, word) = match ROUND {
            0 => (xor(d, and(b, xor(c, d))), number),
            1 => (xor(c, and(d, xor(b, c))), 5 * number + 1),
            2 => (xor(b, xor(c, d)), 3 * number + 5),
            _ => (xor(c, or(b, xor(d, _mm256_set1_epi32(-1)))), 7 * number),
        };
        let sum = add(add(add(a, words.as_flattened()[word % 16]), _mm256_set1_epi32(SINES[number] as i32)), mixed);
        *state = [d, add(b, or(_mm256_slli_epi32::<LEFT>(sum), _mm256_srli_epi32::<RIGHT>(sum))), b, c];
    }
}

const INITIAL: [u32; 4] = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];

/// `floor(2^32 * abs(sin(step + 1)))`.
#[rustfmt::skip]
const SINES: [u32; 64] = [
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391,
];

#[cfg(test)]
mod tests {
    use super::super::name_hash;

    #[test]
    fn lanes_agree_with_the_crate_at_every_length() {
        let mut text = [0; 1100];
        fastrand::Rng::with_seed(1).fill(&mut text);
        let names: Vec<&[u8]> = (0..=text.len()).map(|index| &text[index * 7 % (text.len() + 1)..]).collect();
        let expected = is_x86_feature_detected!("avx2").then(|| names.iter().map(|name| name_hash(name)).collect());
        assert_eq!(super::hash_with_avx2(&names), expected);
        assert_eq!(super::hash(&names), expected);
    }
}
