//! Text files as people save them: byte-order marks, CRLF, trailing spaces and blank lines.

use std::borrow::Cow;
use std::io::Read;

use bstr::ByteSlice;

use crate::diagnostic::{Error, Result};

/// The bytes without a byte-order mark. UTF-16 becomes UTF-8, and anything else stays as it is.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let mut text = Cow::Borrowed(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    if needs_decoding(bytes) {
        text = Cow::Owned(Vec::with_capacity(bytes.len()));
        reader(bytes).read_to_end(text.to_mut())?;
    }
    // A text with only CRs would be read as one long line, which may be a comment or a name that matches nothing.
    if !text.contains(&b'\n') && text.trim_ascii().contains(&b'\r') {
        return Err(Error::malformed("its lines end in CR alone; save it with LF or CRLF").at_line(1));
    }
    Ok(text)
}

/// Whether [`decode`] makes a copy, which only UTF-16 needs.
pub(crate) fn needs_decoding(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// Like [`decode`], as a stream.
pub(crate) fn reader(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// The lines that are not blank, without trailing white space, and their numbers from 1.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    (1..).zip(text.lines().map(<[u8]>::trim_ascii_end)).filter(|(_, line)| !line.is_empty())
}
