//! The vector operations of MD5 with AVX2, and a faster way to load a block with AVX-512.

use std::arch::x86_64::*;
pub(super) use std::arch::x86_64::{
    __m256i as Vector, _mm256_add_epi32 as add, _mm256_and_si256 as and, _mm256_or_si256 as or, _mm256_xor_si256 as xor,
};

/// Words in a vector.
pub(super) const WIDTH: usize = 8;
/// How many independent vectors are hashed together, so that one runs while the others wait for a result.
pub(super) const VECTORS: usize = 3;

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn splat(word: u32) -> Vector {
    _mm256_set1_epi32(word as i32)
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn rotate<const LEFT: i32, const RIGHT: i32>(words: Vector) -> Vector {
    or(_mm256_slli_epi32::<LEFT>(words), _mm256_srli_epi32::<RIGHT>(words))
}

/// Replaces the last 8 bytes of `words` with `end`. MD5 stores the length of the message there.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn with_end(words: Vector, end: u64) -> Vector {
    _mm256_insert_epi64::<3>(words, end as i64)
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn transpose(rows: &mut [Vector; WIDTH]) {
    let [a, b, c, d, e, f, g, h] = *rows;
    let words = |x, y| (_mm256_unpacklo_epi32(x, y), _mm256_unpackhi_epi32(x, y));
    let pairs = |x, y| (_mm256_unpacklo_epi64(x, y), _mm256_unpackhi_epi64(x, y));
    let halves = |x, y| (_mm256_permute2x128_si256::<0x20>(x, y), _mm256_permute2x128_si256::<0x31>(x, y));
    let (a, b) = words(a, b);
    let (c, d) = words(c, d);
    let (e, f) = words(e, f);
    let (g, h) = words(g, h);
    let ((a, b), (c, d), (e, f), (g, h)) = (pairs(a, c), pairs(b, d), pairs(e, g), pairs(f, h));
    let (a, e) = halves(a, e);
    let (b, f) = halves(b, f);
    let (c, g) = halves(c, g);
    let (d, h) = halves(d, h);
    *rows = [a, b, c, d, e, f, g, h];
}

/// The 64 bytes at `offset` of the name, padded with a 1 bit and zeros. A masked load avoids every branch.
#[inline]
#[target_feature(enable = "avx512bw,avx512vl")]
pub(super) fn masked_block(name: &[u8], offset: usize) -> [Vector; 2] {
    let rest = &name[offset.min(name.len())..];
    let end = 1u64.unbounded_shl(rest.len().min(size_of::<__m512i>()) as u32);
    let padding = _mm512_maskz_set1_epi8(if offset <= name.len() { end } else { 0 }, i8::MIN);
    // SAFETY: the mask has a bit for each of the first 64 bytes that `rest` has, and no other byte is touched.
    let block = unsafe { _mm512_mask_loadu_epi8(padding, end.wrapping_sub(1), rest.as_ptr().cast()) };
    [_mm512_castsi512_si256(block), _mm512_extracti64x4_epi64::<1>(block)]
}
