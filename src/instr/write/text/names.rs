//! The names that text can hold. It has no quoting, so a name must not look like anything else.

use bstr::ByteSlice;

use crate::codec::names::SEPARATOR;
use crate::diagnostic::{Error, Printable, Result};
use crate::instr::spelling::{UNRESOLVED, bitmap_size};
use crate::profile::FileFormat;
use crate::text::decimal;

/// Where in a text profile a name is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NameUse {
    /// The first line of a record.
    Function,
    /// The first line of a file without a header, by which readers detect the format.
    StartOfFile,
    /// A call target or a vtable, before a colon and its count.
    Target,
    /// A temporal trace, before a comma.
    Trace,
}

/// Refuses a name that would read back as another, or not at all.
#[inline]
pub(super) fn check_name(name: &[u8], place: NameUse) -> Result<()> {
    if reads_back(name, place) { Ok(()) } else { Err(refusal(name, place)) }
}

#[inline]
fn reads_back(name: &[u8], place: NameUse) -> bool {
    let ([first, ..], [.., last]) = (name, name) else { return false };
    let starts_a_line = *first != b'#' && memchr::memchr3(b'\n', b'\r', 0, name).is_none();
    let starts_a_record =
        || !last.is_ascii_whitespace() && *first != b':' && decimal(name).is_none() && bitmap_size(name).is_none();
    starts_a_line
        && match place {
            NameUse::Function => starts_a_record(),
            NameUse::StartOfFile => starts_a_record() && starts_a_file(name),
            NameUse::Target => name != UNRESOLVED && !name.contains(&SEPARATOR),
            NameUse::Trace => name.trim_ascii() == name && !name.contains(&b','),
        }
}

/// Whether a file that starts with `name` is detected as text. A byte-order mark or the magic of bzip2 would mislead
/// readers.
fn starts_a_file(name: &[u8]) -> bool {
    let is_other_format = name.starts_with_str("\u{feff}")
        || matches!(name, [0xfe | 0xff, ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..]);
    !is_other_format && FileFormat::of(&[name, b"\n0\n"].concat()) == FileFormat::InstrText
}

#[cold]
fn refusal(name: &[u8], place: NameUse) -> Error {
    let what = match place {
        NameUse::Function | NameUse::StartOfFile => "function",
        NameUse::Target => "target",
        NameUse::Trace => "traced function",
    };
    Error::unsupported(format_args!("the {what} name \"{}\" cannot be written as text", Printable::name(name)))
}
