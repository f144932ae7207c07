//! Text files as people save them: byte-order marks, CRLF, trailing spaces and blank lines.

use std::borrow::Cow;
use std::io::Read;

use bstr::ByteSlice;

use crate::error::Result;

/// The bytes without a byte-order mark. UTF-16 becomes UTF-8; anything else stays as it is,
/// except that a text whose first line ends in a lone CR gets LF for every CR.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let mut text = Cow::Borrowed(bytes);
    // No mark starts with ASCII, and a large profile is not worth copying on one thread.
    if !bytes.first().is_some_and(u8::is_ascii) {
        text = Cow::Owned(Vec::with_capacity(bytes.len()));
        reader(bytes).read_to_end(text.to_mut())?;
    }
    let first_end = memchr::memchr2(b'\r', b'\n', &text).map(|end| &text[end..]);
    if matches!(first_end, Some([b'\r', next, ..]) if *next != b'\n') {
        text.to_mut().iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    Ok(text)
}

/// The same for a text that need not be held whole.
pub(crate) fn reader(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// The lines that are not blank, without trailing white space, and their numbers from 1.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    (1..).zip(text.lines().map(<[u8]>::trim_ascii_end)).filter(|(_, line)| !line.is_empty())
}

/// A number of decimal digits alone, with no sign.
#[inline]
pub(crate) fn decimal(digits: &[u8]) -> Option<u64> {
    in_radix(digits, 10)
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
#[inline]
pub(crate) fn push_decimal(out: &mut Vec<u8>, value: u64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}
