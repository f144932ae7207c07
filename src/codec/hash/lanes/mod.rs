//! MD5 (RFC 1321) of many names side by side, in vector lanes.
//!
//! MD5 is a chain of dependent steps, so one name leaves most of a core idle, and the md-5 crate
//! has no interface for several. Hashing names is otherwise half the work of a large merge.
#![allow(unsafe_code)]

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
mod vector;

use zerocopy::transmute;

use self::vector::{VECTORS, Vector, WIDTH, add, and, or, rotate, splat, transpose, with_end, xor};

const LANES: usize = WIDTH * VECTORS;
const BLOCK: usize = 64;
const VECTORS_IN_BLOCK: usize = BLOCK / size_of::<Vector>();
/// Names of more blocks than this are rare, and are hashed one at a time.
const MAX_BLOCKS: usize = 16;

type State = [Vector; 4];
/// One block of each lane of a vector. It is loaded with a lane's words in each row, and then transposed, so that a
/// row has the same word of every lane.
type Squares = [[Vector; WIDTH]; VECTORS_IN_BLOCK];

/// The hash of each name, or `None` if the processor has none of the vector instructions that are needed.
pub(super) fn hash(names: &[&[u8]]) -> Option<Vec<u64>> {
    VARIANTS.iter().find_map(|hash| hash(names))
}

/// The hashing code, compiled for one set of processor features. It returns `None` on a processor that lacks them.
type Variant = fn(&[&[u8]]) -> Option<Vec<u64>>;

macro_rules! round {
    ($states:ident, $words:ident, $round:literal: $($shift:literal)*) => {
        for quarter in 0..4 {
            let mut number = 16 * $round + 4 * quarter..;
            $( step::<$round, $shift, { 32 - $shift }>(&mut $states, &$words, number.next().unwrap()); )*
        }
    };
}

/// Compiles the hashing code as a [`Variant`]. This is a macro because a function cannot be generic over processor
/// features. With AVX-512, the compiler turns the same steps into rotations and three-way logic instructions.
macro_rules! variant {
    ($block_at:path, $is_detected:ident: $($feature:tt),*) => {
        |names| {
            $( #[target_feature(enable = $feature)] )*
            fn hash_batch(names: &[&[u8]], batch: &[usize], hashes: &mut [u64]) {
                let mut states = [INITIAL.map(|word| splat(word)); VECTORS];
                let mut words: [Squares; VECTORS] = [[[splat(0); WIDTH]; VECTORS_IN_BLOCK]; VECTORS];
                let blocks = blocks(names[batch[0]]);
                for block in 0..blocks {
                    for (lane, &index) in batch.iter().enumerate() {
                        let mut rows = $block_at(names[index], block * BLOCK);
                        if block + 1 == blocks {
                            let [.., last] = &mut rows;
                            *last = with_end(*last, names[index].len() as u64 * 8);
                        }
                        for (square, row) in words[lane / WIDTH].iter_mut().zip(rows) {
                            square[lane % WIDTH] = row;
                        }
                    }
                    words.as_flattened_mut().iter_mut().for_each(|square| transpose(square));
                    let mut mixed = states;
                    round!(mixed, words, 0: 7 12 17 22);
                    round!(mixed, words, 1: 5 9 14 20);
                    round!(mixed, words, 2: 4 11 16 23);
                    round!(mixed, words, 3: 6 10 15 21);
                    for (word, mixed) in states.as_flattened_mut().iter_mut().zip(mixed.as_flattened()) {
                        *word = add(*word, *mixed);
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
            ($( std::arch::$is_detected!($feature) )&&*).then(|| hash_by_length(names, hash_batch))
        }
    };
}

/// The variants for this architecture, fastest first.
const VARIANTS: &[Variant] = &[
    #[cfg(target_arch = "x86_64")]
    variant!(vector::masked_block, is_x86_feature_detected: "avx512bw", "avx512vl"),
    #[cfg(target_arch = "x86_64")]
    variant!(copied_block, is_x86_feature_detected: "avx2"),
    #[cfg(target_arch = "aarch64")]
    variant!(copied_block, is_aarch64_feature_detected: "neon"),
];

/// How many blocks MD5 makes of a name. It pads the name with a 1 bit, zeros, and the length in 8 bytes.
fn blocks(name: &[u8]) -> usize {
    (name.len() + 8) / BLOCK + 1
}

/// Hashes the names in batches that have the same number of blocks, so that no lane waits for another.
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

/// The 64 bytes at `offset` of the name, padded with a 1 bit and zeros where the name ends.
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn copied_block(name: &[u8], offset: usize) -> [Vector; VECTORS_IN_BLOCK] {
    let mut window = [0; 2 * BLOCK];
    let mut block = [0; BLOCK];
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

#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn step<const ROUND: usize, const LEFT: i32, const RIGHT: i32>(
    states: &mut [State; VECTORS],
    words: &[Squares; VECTORS],
    number: usize,
) {
    for (state, words) in states.iter_mut().zip(words) {
        let [a, b, c, d] = *state;
        let (mixed, word) = match ROUND {
            0 => (xor(d, and(b, xor(c, d))), number),
            1 => (xor(c, and(d, xor(b, c))), 5 * number + 1),
            2 => (xor(b, xor(c, d)), 3 * number + 5),
            _ => (xor(c, or(b, xor(d, splat(u32::MAX)))), 7 * number),
        };
        let sum = add(add(add(a, words.as_flattened()[word % 16]), splat(SINES[number])), mixed);
        *state = [d, add(b, rotate::<LEFT, RIGHT>(sum)), b, c];
    }
}

const INITIAL: [u32; 4] = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];

/// MD5's constant for each step, which is `floor(2^32 * abs(sin(step + 1)))`.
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
        let expected: Vec<u64> = names.iter().map(|name| name_hash(name)).collect();
        let results: Vec<_> = super::VARIANTS.iter().filter_map(|hash| hash(&names)).collect();
        #[cfg(target_arch = "x86_64")]
        assert_eq!(!results.is_empty(), is_x86_feature_detected!("avx2"));
        #[cfg(target_arch = "aarch64")]
        assert_eq!(results.len(), 1);
        for hashes in results {
            assert_eq!(hashes, expected);
        }
    }
}
