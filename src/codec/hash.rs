//! The hash that stands for a function name in every LLVM profile.
//!
//! MD5 is a chain of dependent steps, so one name leaves most of a core idle. [`name_hashes`]
//! runs many names side by side in vector lanes, which the md-5 crate has no interface for.

use md5::{Digest, Md5};
use multiversion::multiversion;

/// The first 8 bytes of the name's MD5, read little-endian.
pub(crate) fn name_hash(name: &[u8]) -> u64 {
    u128::from_le_bytes(Md5::digest(name).into()) as u64
}

/// [`name_hash`] of each name; several times faster than one at a time.
pub(crate) fn name_hashes(names: &[&[u8]]) -> Vec<u64> {
    if names.len() < LANES / 2 || cfg!(debug_assertions) {
        // Unoptimised, the lanes are far slower than the crate.
        return names.iter().map(|name| name_hash(name)).collect();
    }
    hash_in_lanes(names)
}

/// Two vectors of eight, so that one runs while the other waits for a result.
const LANES: usize = 16;
const BLOCK: usize = 64;
const INITIAL_STATE: [u32; 4] = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];

/// One word of every lane.
type Lanes = [u32; LANES];

/// A name on its way through a lane.
#[derive(Clone, Copy)]
struct Job {
    index: usize,
    /// Bytes of the padded name that have been hashed.
    done: usize,
}

#[multiversion(targets("x86_64+avx2"))]
fn hash_in_lanes(names: &[&[u8]]) -> Vec<u64> {
    let mut hashes = vec![0; names.len()];
    let mut waiting = (0..names.len()).map(|index| Job { index, done: 0 });
    let mut jobs: [Option<Job>; LANES] = std::array::from_fn(|_| waiting.next());
    let mut state = INITIAL_STATE.map(|word| [word; LANES]);
    let mut block = [[0; LANES]; 16];
    while jobs.iter().any(Option::is_some) {
        for (lane, job) in jobs.iter().enumerate() {
            if let Some(job) = job {
                load_block(names[job.index], job.done, &mut block, lane);
            }
        }
        compress(&mut state, &block);
        for (lane, slot) in jobs.iter_mut().enumerate() {
            let Some(job) = slot else { continue };
            job.done += BLOCK;
            if job.done > names[job.index].len() + 8 {
                hashes[job.index] = u64::from(state[0][lane]) | u64::from(state[1][lane]) << 32;
                (0..4).for_each(|word| state[word][lane] = INITIAL_STATE[word]);
                *slot = waiting.next();
            }
        }
    }
    hashes
}

/// Puts the block at `offset` of the padded name into one lane.
#[inline(always)]
fn load_block(name: &[u8], offset: usize, block: &mut [Lanes; 16], lane: usize) {
    let mut padded = [0; BLOCK];
    let bytes = name.get(offset..).and_then(<[u8]>::first_chunk).unwrap_or_else(|| {
        if let Some(tail) = name.get(offset..) {
            padded[..tail.len()].copy_from_slice(tail);
            padded[tail.len()] = 0x80;
        }
        if offset + BLOCK > name.len() + 8 {
            padded[BLOCK - 8..].copy_from_slice(&(name.len() as u64 * 8).to_le_bytes());
        }
        &padded
    });
    for (word, bytes) in block.iter_mut().zip(bytes.as_chunks().0) {
        word[lane] = u32::from_le_bytes(*bytes);
    }
}

/// The compression function of RFC 1321 on every lane.
#[inline(always)]
fn compress(state: &mut [Lanes; 4], block: &[Lanes; 16]) {
    for lane in 0..LANES / 2 {
        let pair = [lane, lane + LANES / 2];
        let mut words = [0, 1].map(|half| [0, 1, 2, 3].map(|word| state[word][pair[half]]));
        // Spelled out, because a loop over lanes is vectorised only if it holds no other loop.
        macro_rules! steps {
            ($($base:literal)*) => { $( steps!(@ $base: 0 1 2 3 4 5 6 7); )* };
            (@ $base:literal: $($step:literal)*) => { $(
                words[0] = step::<{ $base + $step }>(words[0], block, pair[0]);
                words[1] = step::<{ $base + $step }>(words[1], block, pair[1]);
            )* };
        }
        steps!(0 8 16 24 32 40 48 56);
        for (lane, words) in pair.into_iter().zip(words) {
            (0..4).for_each(|word| state[word][lane] = state[word][lane].wrapping_add(words[word]));
        }
    }
}

#[inline(always)]
fn step<const STEP: usize>([a, b, c, d]: [u32; 4], block: &[Lanes; 16], lane: usize) -> [u32; 4] {
    let (mixed, word, shifts) = match STEP / 16 {
        0 => (d ^ (b & (c ^ d)), STEP, [7, 12, 17, 22]),
        1 => (c ^ (d & (b ^ c)), 5 * STEP + 1, [5, 9, 14, 20]),
        2 => (b ^ c ^ d, 3 * STEP + 5, [4, 11, 16, 23]),
        _ => (c ^ (b | !d), 7 * STEP, [6, 10, 15, 21]),
    };
    let sum = a.wrapping_add(block[word % 16][lane]).wrapping_add(SINES[STEP]).wrapping_add(mixed);
    [d, b.wrapping_add(sum.rotate_left(shifts[STEP % 4])), b, c]
}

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
    use super::*;

    #[test]
    fn main_has_its_known_hash() {
        assert_eq!(name_hash(b"main"), 0xdb95_6436_e78d_d5fa);
    }

    #[test]
    fn lanes_agree_with_the_crate_at_every_length() {
        let mut text = [0; 300];
        fastrand::Rng::with_seed(1).fill(&mut text);
        let names: Vec<&[u8]> = (0..text.len()).map(|index| &text[index * 7 % text.len()..]).chain([&[][..]]).collect();
        assert_eq!(hash_in_lanes(&names), names.iter().map(|name| name_hash(name)).collect::<Vec<_>>());
    }
}
