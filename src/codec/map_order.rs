//! The order in which llvm-profdata walks the functions of a sample profile.
//!
//! It keeps them in libstdc++'s `unordered_map`, and that order settles the ties in its output.

use std::num::Wrapping;

/// The bucket counts that an `unordered_map` goes through as it grows.
const BUCKETS: [usize; 27] = [
    13, 29, 59, 127, 257, 541, 1109, 2357, 5087, 10273, 20753, 42043, 85229, 172933, 351061, 712697, 1447153, 2938679,
    5967347, 12117689, 24607243, 49969847, 101473717, 206062531, 418451333, 849749479, 1725587117,
];

/// The indices of distinct `keys`, inserted in turn, in the order of a walk through the map.
///
/// The map is one list. A key goes in front of its bucket, and a new bucket in front of all the
/// others. When the map grows, the list is inserted again from its start.
pub(crate) fn map_order(keys: &[u64]) -> Vec<usize> {
    let mut list = Vec::with_capacity(keys.len());
    for buckets in BUCKETS {
        if list.len() == keys.len() {
            break;
        }
        list.extend(list.len()..keys.len().min(buckets));
        let mut first_arrivals = vec![usize::MAX; buckets];
        let place = |(arrival, &index): (usize, &usize)| {
            let first = &mut first_arrivals[(keys[index] % buckets as u64) as usize];
            *first = arrival.min(*first);
            (*first, arrival, index)
        };
        let mut places: Vec<_> = list.iter().enumerate().map(place).collect();
        places.sort_unstable();
        list.iter_mut().zip(places.iter().rev()).for_each(|(slot, &(.., index))| *slot = index);
    }
    list.extend(list.len()..keys.len());
    list
}

/// The key under which LLVM's `SampleProfileMap` stores a context, given the hashes of the context's frames.
///
/// It is `hash_combine_range` of `llvm/ADT/Hashing.h`, a variant of CityHash, for input that is whole 64-bit words.
pub(crate) fn context_key(frames: &[u64]) -> u64 {
    let words: Vec<_> = frames.iter().copied().map(Wrapping).collect();
    let length = Wrapping(8 * words.len() as u64);
    let key = match words[..] {
        [] => K2 ^ SEED,
        [only] => combine(length + (only << 32 >> 29), SEED ^ (only >> 32)),
        [first, last] => combine(SEED ^ first, rotate(last + length, 16)) ^ last,
        [first, second, _] | [first, second, _, _] => {
            let a = first * K1;
            let c = words[words.len() - 1] * K2;
            let d = words[words.len() - 2] * K0;
            combine(rotate(a - second, 43) + rotate(c ^ SEED, 30) + d, a + rotate(second ^ K3, 20) - c + length + SEED)
        }
        _ if words.len() <= 8 => up_to_eight(&words, length),
        _ => in_blocks(&words, length),
    };
    key.0
}

type Word = Wrapping<u64>;

const SEED: Word = Wrapping(0xff51_afd7_ed55_8ccd);
const K0: Word = Wrapping(0xc3a5_c85c_97cb_3127);
const K1: Word = Wrapping(0xb492_b66f_be98_f273);
const K2: Word = Wrapping(0x9ae1_6a3b_2f90_404f);
const K3: Word = Wrapping(0xc949_d7c7_509e_6557);

fn rotate(word: Word, bits: u32) -> Word {
    Wrapping(word.0.rotate_right(bits))
}

fn spread(word: Word) -> Word {
    word ^ (word >> 47)
}

fn combine(low: Word, high: Word) -> Word {
    const FACTOR: Word = Wrapping(0x9ddf_ea08_eb38_2d69);
    spread((high ^ spread((low ^ high) * FACTOR)) * FACTOR) * FACTOR
}

fn up_to_eight(words: &[Word], length: Word) -> Word {
    let half = |start: Word, rest: &[Word]| {
        let sum = start + rest[0] + rest[1];
        let turned = rotate(start + rest[2], 52) + rotate(start, 37) + rotate(start + rest[0], 7) + rotate(sum, 31);
        (sum + rest[2], turned)
    };
    let tail = &words[words.len() - 4..];
    let front = half(words[0] + (length + tail[2]) * K0, &words[1..]);
    let back = half(words[2] + tail[0], &tail[1..]);
    let mixed = spread((front.0 + back.1) * K2 + (back.0 + front.1) * K0);
    spread((SEED ^ (mixed * K0)) + front.1) * K2
}

fn in_blocks(words: &[Word], length: Word) -> Word {
    let absorb = |half: &[Word], a: Word, b: Word| {
        let start = a + half[0];
        let sum = a + half[0] + half[1] + half[2];
        (sum + half[3], rotate(b + start + half[3], 21) + rotate(sum, 44) + start)
    };
    let mut x = Wrapping(0);
    let mut y = SEED;
    let mut z = combine(SEED, K1);
    let mut front = (rotate(SEED ^ K1, 49), SEED * K1);
    let mut back = (spread(SEED), combine(SEED * K1, spread(SEED)));
    // A last block that is not full reaches back into the one before it.
    for start in (0..words.len()).step_by(8) {
        let block = &words[start.min(words.len() - 8)..];
        let next = (rotate(x + y + front.0 + block[1], 37) * K1) ^ back.1;
        y = rotate(y + front.1 + block[6], 42) * K1 + front.0 + block[5];
        x = rotate(z + back.0, 33) * K1;
        z = next;
        front = absorb(block, front.1 * K1, z + back.0);
        back = absorb(&block[4..], x + back.1, y + block[2]);
    }
    combine(combine(front.0, back.0) + spread(y) * K1 + z, combine(front.1, back.1) + spread(length) * K1 + x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_keys_come_first_but_stay_with_their_bucket() {
        assert_eq!(map_order(&[1, 2, 14, 3]), [3, 1, 2, 0]);
        // The fourteenth key makes the map grow, which turns the list round.
        assert_eq!(map_order(&Vec::from_iter(0..14)), [13, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
    }

    #[test]
    fn contexts_of_every_length_have_llvms_keys() {
        let key = |frames: u64| context_key(&Vec::from_iter((1..=frames).map(|frame| frame * 0x0123_4567_89ab_cdef)));
        assert_eq!(
            [1, 2, 3, 6, 16, 19].map(key),
            [
                0x2f611948a609820c,
                0x941fea7d61f9fe0c,
                0x5123ffd0a28debe2,
                0xdbcd2bf874d50982,
                0x98496fa8a6d73d5,
                0xbbab040058e47e8
            ]
        );
    }
}
