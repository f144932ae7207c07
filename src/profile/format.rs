//! Telling from its first bytes what a file is. This is the only place that does.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::recording_format::RecordingFormat;
use crate::codec::leb128;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::system::{FileBytes, Output};
use crate::text;

/// So much of a text in UTF-16 is decoded to look at its first lines.
const DECODED_BYTES: usize = 1 << 20;

/// The format of a file, as far as its start tells. The file may still prove damaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileFormat {
    RawInstr,
    IndexedInstr,
    /// Text that is none of the other formats, or no bytes at all.
    InstrText,
    RawHeap,
    HeapYaml,
    /// The plain, the compact or the extensible binary format.
    SampleBinary,
    SampleGcc,
    SampleText,
    /// Addresses, which become samples with the help of their program.
    Recording(RecordingFormat),
    /// A file that people take for a profile of ours. The words say what it is, and what to do with it.
    Foreign(&'static str),
    Unknown,
}

impl FileFormat {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes.first_chunk::<8>() {
            // A raw profile has its machine's byte order, and `r` or `R` for 64-bit or 32-bit pointers.
            Some(b"\x81rforpl\xff" | b"\x81Rforpl\xff" | b"\xfflprofr\x81" | b"\xfflprofR\x81") => Self::RawInstr,
            Some(b"\xfflprofi\x81") => Self::IndexedInstr,
            Some(b"\x81rforpm\xff") => Self::RawHeap,
            // perf wrote `PERFFILE` up to Linux 3.3. `2ELIFREP` is from a big-endian machine.
            Some(b"PERFILE2" | b"PERFFILE" | b"2ELIFREP") if bytes.get(8..16).is_none_or(|size| size.contains(&0)) => {
                Self::Recording(RecordingFormat::PerfData)
            }
            _ => Self::of_other_binary(bytes).unwrap_or_else(|| Self::of_text(bytes)),
        }
    }

    pub fn is_sample(self) -> bool {
        matches!(self, Self::SampleBinary | Self::SampleGcc | Self::SampleText)
    }

    pub fn is_heap(self) -> bool {
        matches!(self, Self::RawHeap | Self::HeapYaml)
    }

    /// Refuses a file that is known to be something other than a profile. Whoever reads recordings does so first.
    pub fn refuse_foreign(self) -> Result<()> {
        match self {
            Self::Foreign(what) => Err(Error::unsupported(what)),
            Self::Recording(_) => Err(Error::unsupported(
                "this is a perf recording; merge it with its program first, which gives a sample profile",
            )),
            _ => Ok(()),
        }
    }

    /// The error for bytes that are no profile of any kind.
    pub fn not_a_profile(self) -> Error {
        let unknown = || Error::malformed("unrecognized instrumentation profile encoding format: not a profile");
        self.refuse_foreign().err().unwrap_or_else(|| unknown().at_offset(0))
    }

    fn of_other_binary(bytes: &[u8]) -> Option<Self> {
        const SAMPLE_MAGIC: u64 = u64::from_be_bytes(*b"SPROF42\0");
        // The last byte of that magic number tells the plain, the compact and the extensible format apart.
        if leb128::read(bytes).is_some_and(|(magic, _)| [0xff, 2, 4].contains(&(magic ^ SAMPLE_MAGIC))) {
            return Some(Self::SampleBinary);
        }
        // A function's name could start with the same letters as these formats, but text has no zero byte.
        let is_binary = || bytes.iter().take(64).any(|&byte| byte == 0);
        let foreign = match bytes.first_chunk::<4>()? {
            // GCC's sample profiles have the magic number of its counts, with a version of their own or no stamp.
            b"adcg" if bytes[4..].starts_with(b"*704") || bytes.get(8..12) == Some(&[0; 4]) => {
                return Some(Self::SampleGcc);
            }
            b"adcg" | b"gcda" if is_binary() => {
                "this is a GCC profile (.gcda), which profweld does not read; gcov-tool merges those"
            }
            b"oncg" | b"gcno" if is_binary() => {
                "this is a notes file of gcov (.gcno), which profweld does not read; gcov and gcovr report on those"
            }
            b"CTXP" if !is_text(bytes) || is_binary() => CONTEXTUAL,
            b"\x7fELF" => "this is a program or an object file, and not a profile",
            _ => return None,
        };
        Some(Self::Foreign(foreign))
    }

    fn of_text(bytes: &[u8]) -> Self {
        // The reader of text says why one cannot be decoded.
        let Some(text) = decoded_start(bytes) else { return Self::InstrText };
        let mut lines = content_lines(&text);
        let first = lines.next().unwrap_or_default();
        let second = lines.next().unwrap_or_default();
        if matches!(first, [b'-', b'-', b'-'] | [b'-', b'-', b'-', b' ' | b'\t', ..]) {
            return foreign_text(second, b"").map_or(Self::HeapYaml, Self::Foreign);
        }
        // In an instrumentation profile any name may come first, but a bare hash follows it.
        if text::any_base(second.trim_ascii()).is_none() {
            if is_sample_header(first) {
                return Self::SampleText;
            } else if let Some(what) = foreign_text(first, second) {
                return Self::Foreign(what);
            }
        }
        if let Some(format) = RecordingFormat::of_lines(content_lines(&text)) {
            return Self::Recording(format);
        }
        if is_text(&text) { Self::InstrText } else { Self::Unknown }
    }
}

const CONTEXTUAL: &str = "this is a contextual profile, which profweld does not read; llvm-ctxprof-util converts those";

/// What a text of another tool is, going by its first two lines.
fn foreign_text(first: &[u8], second: &[u8]) -> Option<&'static str> {
    // A line of BOLT's is two places, each a flag, a name and an offset, and then two counts.
    let fields: Vec<_> = first.split_str(" ").take(9).collect();
    let is_bolt_branch = matches!(fields[..], [[b'0'..=b'5'], _, _, [b'0'..=b'5'], _, _, _, _]);
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| first.starts_with_str(start));
    if is_bolt_branch || starts_with_any(&["boltedcollection", "no_lbr"]) || first == b"header:" {
        Some("this is a BOLT profile, which profweld does not read; merge-fdata merges those")
    } else if starts_with_any(&["Contexts:", "FlatProfiles:", "- Guid:"]) {
        Some(CONTEXTUAL)
    } else if starts_with_any(&["TN:", "SF:"]) || second.starts_with(b"SF:") {
        Some("this is an lcov tracefile, which is a report and not a profile; cov --add takes those")
    } else {
        None
    }
}

/// Whether a profile of some kind may start with `head`, which is long enough to hold a few lines of any text.
///
/// Unlike [`FileFormat::of`], it does not take just any text for an instrumentation profile.
pub(crate) fn could_be_profile(head: &[u8]) -> bool {
    match FileFormat::of(head) {
        FileFormat::Foreign(_) | FileFormat::Unknown => false,
        // After its flags, a profile has a line with a name or a number, and then one with a number.
        FileFormat::InstrText => decoded_start(head).is_some_and(|text| {
            let mut lines = content_lines(&text).map(<[u8]>::trim_ascii).skip_while(|line| line.starts_with(b":"));
            lines.nth(1).and_then(text::any_base).is_some()
        }),
        _ => true,
    }
}

/// Fails if `output` would take the place of a profile that holds counts. It is for a result that holds none.
///
/// `holds_counts` judges a file of the result's own kind, and gives `None` for any other.
pub(crate) fn refuse_to_erase(
    output: &Output<'_>,
    holds_counts: impl FnOnce(&[u8], FileFormat) -> Option<bool>,
) -> Result<()> {
    let Some(path) = output.replaced_file() else { return Ok(()) };
    let Ok(old) = FileBytes::open(path) else { return Ok(()) };
    if holds_counts(&old, FileFormat::of(&old)).unwrap_or_else(|| could_be_profile(&old)) {
        let cause = "no input holds any counts, so this profile, which does, is not replaced; \
                     a program that is killed leaves an empty file";
        return Err(Error::new(ErrorKind::Denied, cause).in_file(path.display()));
    }
    Ok(())
}

fn decoded_start(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    text::decode(if text::needs_decoding(bytes) { &bytes[..bytes.len().min(DECODED_BYTES)] } else { bytes }).ok()
}

/// The lines that are neither blank nor comments.
fn content_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    text::lines(text).map(|(_, line)| line).filter(|line| !line.trim_ascii_start().starts_with(b"#"))
}

/// Whether `line` is `name:total:head`, with no indentation.
fn is_sample_header(line: &[u8]) -> bool {
    let mut fields = line.rsplitn(3, |&byte| byte == b':');
    let has_counts = fields.by_ref().take(2).all(|count| text::decimal(count).is_some());
    has_counts && fields.next().is_some() && !line.starts_with(b" ")
}

/// Whether the first eight bytes are printable UTF-8, which is about what `TextInstrProfReader::hasFormat` asks.
fn is_text(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(8)];
    // An error without a length is only a character that the cut splits.
    let is_utf8 = str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    is_utf8 && start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_other_tools_are_named() {
        for (bytes, name) in [
            (&b"adcg*22B\x12\x34\x56\x78\0\0\0\xa1"[..], "GCC profile"),
            (b"oncg*22B\x12\x34\x56\x78\0\0\0\0", "notes file"),
            (b"1 main 1c 1 step 0 0 12\n1 step 4 1 main 21 0 12\n", "BOLT"),
            (b"no_lbr cycles:u:\n1 main 1c 12\n", "BOLT"),
            (b"---\nheader:\n  profile-version: 1\n", "BOLT"),
            (b"CTXP\x01\x08\0\0", "contextual"),
            (b"\nContexts:\n  - Guid: 1000\n", "contextual"),
            (b"\xef\xbb\xbfTN:\r\nSF:a.c\r\nDA:1,1\r\n", "lcov"),
        ] {
            let refusal = FileFormat::of(bytes).refuse_foreign().unwrap_err();
            assert!(refusal.message().contains(name), "{refusal}");
        }
    }

    #[test]
    fn a_function_may_have_a_name_that_starts_like_any_of_them() {
        for name in ["adcg", "CTXP_run", "SF:a.c", "header:", "no_lbr", "a:1:2"] {
            assert_eq!(FileFormat::of(format!("{name}\n7\n1\n5\n").as_bytes()), FileFormat::InstrText, "{name}");
        }
    }
}
