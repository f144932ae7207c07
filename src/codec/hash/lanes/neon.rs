//! The vector operations of MD5 with Arm's NEON.

use std::arch::aarch64::*;
pub(super) use std::arch::aarch64::{
    uint32x4_t as Vector, vaddq_u32 as add, vandq_u32 as and, vdupq_n_u32 as splat, veorq_u32 as xor, vorrq_u32 as or,
};

/// Words in a vector.
pub(super) const WIDTH: usize = 4;
/// How many independent vectors are hashed together, so that one runs while the others wait for a result. Their states
/// take half of the registers.
pub(super) const VECTORS: usize = 4;

#[inline]
#[target_feature(enable = "neon")]
pub(super) fn rotate<const LEFT: i32, const RIGHT: i32>(words: Vector) -> Vector {
    vsriq_n_u32::<RIGHT>(vshlq_n_u32::<LEFT>(words), words)
}

/// Replaces the last 8 bytes of `words` with `end`. MD5 stores the length of the message there.
#[inline]
#[target_feature(enable = "neon")]
pub(super) fn with_end(words: Vector, end: u64) -> Vector {
    vreinterpretq_u32_u64(vsetq_lane_u64::<1>(end, vreinterpretq_u64_u32(words)))
}

#[inline]
#[target_feature(enable = "neon")]
pub(super) fn transpose(rows: &mut [Vector; WIDTH]) {
    let [a, b, c, d] = *rows;
    let interleave = |x, y| (vzip1q_u32(x, y), vzip2q_u32(x, y));
    let (a, c) = interleave(a, c);
    let (b, d) = interleave(b, d);
    let (a, b) = interleave(a, b);
    let (c, d) = interleave(c, d);
    *rows = [a, b, c, d];
}
