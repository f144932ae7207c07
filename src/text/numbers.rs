//! Reading and writing numbers, fast enough for files that hold millions of them.

/// A number of decimal digits alone, with no sign.
#[inline]
pub(crate) fn decimal(digits: &[u8]) -> Option<u64> {
    in_radix(digits, 10)
}

/// The decimal number that `bytes` start with, and its length. It takes eight digits at a step, with no branch for each.
///
/// It also gives up where the number ends in the last eight bytes, so a caller needs [`decimal`] to fall back on.
#[inline(always)]
pub(crate) fn leading_decimal(bytes: &[u8]) -> Option<(u64, usize)> {
    const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let (mut value, mut length) = digits_of_word(*bytes.first_chunk()?)?;
    let mut last_length = length;
    while last_length == 8 {
        let more;
        (more, last_length) = digits_of_word(*bytes[length..].first_chunk()?).unwrap_or_default();
        value = value.checked_mul(POWERS[last_length])?.checked_add(more)?;
        length += last_length;
    }
    Some((value, length))
}

/// The value and the number of the digits at the front of `bytes`, if there is one.
#[inline(always)]
fn digits_of_word(bytes: [u8; 8]) -> Option<(u64, usize)> {
    const EACH: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(bytes) ^ (EACH * u64::from(b'0'));
    // A byte above 9 has its top bit set before or after the addition. A carry can only spoil the bytes after it.
    let others = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
    let length = others.trailing_zeros() / 8;
    let digits = digits.checked_shl(64 - 8 * length)?;
    // Neighbours are joined into numbers of two digits, then four, then eight.
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32, length as usize))
}

/// A number of hexadecimal digits alone, with no prefix.
pub(crate) fn hexadecimal(digits: &[u8]) -> Option<u64> {
    in_radix(digits, 16)
}

/// The number of up to 16 hexadecimal digits that `bytes` start with, and what follows it.
#[inline]
pub(crate) fn leading_hexadecimal(bytes: &[u8]) -> Option<(u64, &[u8])> {
    /// The value of each digit. A table avoids the branch between letters and digits, which cannot be predicted.
    static VALUES: [u8; 256] = {
        let mut values = [u8::MAX; 256];
        let mut byte = 0;
        while byte < values.len() {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as u8;
            }
            byte += 1;
        }
        values
    };
    let mut value = 0;
    let mut length = 0;
    for digit in bytes.iter().map(|&byte| VALUES[usize::from(byte)]).take_while(|&digit| digit < 16) {
        value = value << 4 | u64::from(digit);
        length += 1;
    }
    (1..=16).contains(&length).then(|| (value, &bytes[length..]))
}

/// A number whose prefix gives its base: `0x`, `0b`, `0o`, or a leading `0` for octal.
pub(crate) fn any_base(text: &[u8]) -> Option<u64> {
    match text {
        [b'0', b'x' | b'X', digits @ ..] => in_radix(digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => in_radix(digits, 2),
        [b'0', b'o', digits @ ..] => in_radix(digits, 8),
        [b'0', _, ..] => in_radix(text, 8),
        _ => decimal(text),
    }
}

#[inline]
fn in_radix(digits: &[u8], radix: u32) -> Option<u64> {
    let value = digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    });
    value.filter(|_| !digits.is_empty())
}

/// Appends `value` in decimal.
#[inline(always)]
pub(crate) fn push_decimal(out: &mut Vec<u8>, value: u64) {
    #[inline(never)]
    fn push_large(out: &mut Vec<u8>, value: u64) {
        out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    }
    // The lengths of numbers cannot be predicted, so copying four bytes and truncating is faster than a loop over
    // digits.
    match usize::try_from(value).ok().and_then(|value| SMALL_NUMBERS.get(value)) {
        Some(text @ &[.., length]) => {
            out.extend_from_slice(text);
            out.truncate(out.len() - text.len() + usize::from(length));
        }
        None => push_large(out, value),
    }
}

/// Appends each of `values` in decimal, with a comma and a space between them.
///
/// This formats into a local array, which is faster than calling [`push_decimal`] for each value. The compiler cannot
/// rule out that a write into the vector changes the vector's length, so each such call reloads that length.
pub(crate) fn push_decimal_list<T: Copy + Into<u64>>(out: &mut Vec<u8>, values: &[T]) {
    const VALUES_AT_ONCE: usize = 16;
    const MOST_BYTES_EACH: usize = ", 18446744073709551615".len();
    let mut text = [0; VALUES_AT_ONCE * MOST_BYTES_EACH];
    let mut start = ", ".len();
    for chunk in values.chunks(VALUES_AT_ONCE) {
        let mut end = 0;
        for &value in chunk {
            let value: u64 = value.into();
            if let Some(&[first, second, third, length]) =
                usize::try_from(value).ok().and_then(|at| SMALL_NUMBERS.get(at))
            {
                text[end..end + 5].copy_from_slice(&[b',', b' ', first, second, third]);
                end += 2 + usize::from(length);
            } else {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(value).as_bytes();
                text[end..end + 2].copy_from_slice(b", ");
                text[end + 2..][..digits.len()].copy_from_slice(digits);
                end += 2 + digits.len();
            }
        }
        out.extend_from_slice(&text[start..end]);
        start = 0;
    }
}

/// The digits of each small number, with their count in the last byte.
static SMALL_NUMBERS: [[u8; 4]; 1000] = {
    let mut table = [[0; 4]; 1000];
    let mut value = 0;
    while value < table.len() {
        let [hundreds, tens, ones] =
            [b'0' + (value / 100) as u8, b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8];
        table[value] = match value {
            ..10 => [ones, 0, 0, 1],
            10..100 => [tens, ones, 0, 2],
            _ => [hundreds, tens, ones, 3],
        };
        value += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_any_length_has_its_separators_only_between_numbers() {
        let values: Vec<u64> = (0..64).map(|shift| u64::MAX >> shift).chain([0; 20]).chain([u64::MAX; 40]).collect();
        for length in 0..=values.len() {
            let mut out = Vec::new();
            push_decimal_list(&mut out, &values[..length]);
            assert_eq!(format!("[{}]", String::from_utf8(out).unwrap()), format!("{:?}", &values[..length]));
        }
    }

    #[test]
    fn a_leading_number_is_read_as_a_whole_one_is() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = [u64::MAX.to_string(), (u128::from(u64::MAX) + 1).to_string(), "0".repeat(30)];
        let numbers: Vec<_> = (0..5000).map(|_| (0..random.usize(..23)).map(|_| random.digit(10)).collect()).collect();
        for (digits, end) in numbers.iter().chain(&edges).zip((0..=255u8).filter(|end| !end.is_ascii_digit()).cycle()) {
            let text = [digits.as_bytes(), &[end], b"12345678"].concat();
            assert_eq!(
                leading_decimal(&text),
                decimal(digits.as_bytes()).map(|value| (value, digits.len())),
                "{digits}"
            );
        }
    }
}
