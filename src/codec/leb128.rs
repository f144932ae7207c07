//! Unsigned LEB128.

/// The number at the front of `bytes` and what follows it, unless it is cut short or too large.
#[inline(always)]
pub(crate) fn read(bytes: &[u8]) -> Option<(u64, &[u8])> {
    if let [byte @ 0..0x80, rest @ ..] = bytes {
        return Some((u64::from(*byte), rest));
    }
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return (index < 9 || byte <= 1).then(|| (value, &bytes[index + 1..]));
        }
    }
    None
}

/// Like [`read`], for numbers of varying length, where a branch for each byte would often be mispredicted.
#[inline(always)]
pub(crate) fn read_irregular(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let word = bytes.first_chunk().map_or(u32::MAX, |&first| u32::from_le_bytes(first));
    let last_bytes = !word & 0x8080_8080;
    if last_bytes == 0 {
        return read(bytes);
    }
    let digits = word & (last_bytes ^ (last_bytes - 1)) & 0x7f7f_7f7f;
    let pairs = (digits & 0x007f_007f) | (digits & 0x7f00_7f00) >> 1;
    let value = (pairs & 0x3fff) | (pairs >> 16) << 14;
    Some((value.into(), &bytes[last_bytes.trailing_zeros() as usize / 8 + 1..]))
}

#[inline]
pub(crate) fn write(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// How many bytes `value` takes.
#[inline(always)]
pub(crate) fn length(value: u64) -> usize {
    // This is the number of its bits divided by 7 and rounded up, without a division.
    (((value | 1).ilog2() * 9 + 73) / 64) as usize
}

/// Writes `value` at the front of `out`, and returns its length. It may change up to three bytes after it.
#[inline(always)]
pub(crate) fn write_in_place(out: &mut [u8], value: u64) -> usize {
    let length = length(value);
    // Lengths follow no pattern, so short numbers are written as one word, with no branch for each byte.
    if length <= 4
        && let Some(word) = out.first_chunk_mut()
    {
        let value = value as u32;
        let pairs = (value & 0x3fff) | (value >> 14) << 16;
        let digits = (pairs & 0x007f_007f) | (pairs & 0x3f80_3f80) << 1;
        *word = (digits | 0x0080_8080 >> (8 * (4 - length))).to_le_bytes();
        return length;
    }
    for (index, byte) in out[..length].iter_mut().enumerate() {
        *byte = (value >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < length) << 7;
    }
    length
}

#[cfg(test)]
mod tests {
    #[test]
    fn round_trips_at_every_width() {
        for value in (0..64).map(|bits| 1u64 << bits).flat_map(|power| [power - 1, power]).chain([u64::MAX]) {
            let mut bytes = Vec::new();
            super::write(&mut bytes, value);
            for mut place in [vec![0xa5; bytes.len()], vec![0xa5; 12]] {
                let length = super::write_in_place(&mut place, value);
                assert_eq!(place[..length], bytes);
            }
            assert_eq!(super::read(&bytes), Some((value, &[][..])));
            assert_eq!(super::read(&bytes[..bytes.len() - 1]), None);
            assert_eq!(super::read_irregular(&bytes), Some((value, &[][..])));
            bytes.extend([0xff, 0, 0xff]);
            assert_eq!(super::read_irregular(&bytes), Some((value, &[0xff, 0, 0xff][..])));
        }
    }

    #[test]
    fn refuses_a_65th_bit() {
        assert_eq!(super::read(b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02"), None);
    }
}
