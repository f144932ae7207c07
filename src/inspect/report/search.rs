//! Choosing functions by a regular expression that may match the stored or the demangled name.

use std::borrow::Cow;

use bstr::ByteSlice;
use rayon::prelude::*;

use crate::binary::Binaries;
use crate::codec::name_hash;
use crate::diagnostic::{Printable, Result, Warning, WarningKind};
use crate::inspect::samples::SampleFile;
use crate::inspect::source::InstrFile;
use crate::inspect::{NamedProfile, SampleReading};
use crate::instr::RecordRef;
use crate::profile::{FileFormat, FunctionFilter};
use crate::text::demangle;

/// What the user gave to choose functions by.
pub(crate) struct NameSearch {
    source: String,
    filter: FunctionFilter,
    /// The hash of the one name that the pattern spells, for profiles that have only hashes.
    md5: u64,
}

impl NameSearch {
    pub fn new(pattern: &str) -> Result<Self> {
        Ok(Self {
            source: pattern.to_owned(),
            filter: FunctionFilter::new(Some(pattern), None)?,
            md5: name_hash(pattern.trim_start_matches('^').trim_end_matches('$').as_bytes()),
        })
    }

    /// Matches the names that hold `text`.
    pub fn literal(text: &str) -> Result<Self> {
        Ok(Self { source: text.to_owned(), md5: name_hash(text.as_bytes()), ..Self::new(&regex::escape(text))? })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn matches(&self, name: &[u8], md5: u64) -> bool {
        md5 == self.md5
            || self.filter.keeps(name)
            || matches!(demangle(name), Cow::Owned(readable) if self.filter.keeps(readable.as_bytes()))
    }
}

/// A warning if no stored name or context holds `text`. It ends in `advice` if a demangled name is seen to hold it.
pub(crate) fn search_failure(input: NamedProfile<'_>, text: &[u8], advice: &str) -> Result<Option<Warning>> {
    let names = if FileFormat::of(input.bytes).is_sample() {
        ProfileNames::Sample(Box::new(SampleFile::read(input, &SampleReading::default())?))
    } else {
        ProfileNames::Instr(Box::new(InstrFile::read_as_stored(input.bytes, &Binaries::default())?))
    };
    if names.any(|name| name.contains_str(text)) {
        return Ok(None);
    }
    // Demangling every name would take many times as long as the report. For a hint, it is enough to try the names that
    // hold the first word of the text, which is nearly always a part of the mangled name too.
    let mut words = text.split(|byte| !byte.is_ascii_alphanumeric());
    let first_word = words.find(|word| !word.is_empty()).unwrap_or_default();
    let mut finding = format!("no function matches '{}'", Printable::name(text));
    if names.any(|name| name.contains_str(first_word) && demangle(name).as_bytes().contains_str(text)) {
        finding += &format!("; it would match a demangled name, so {advice}");
    }
    Ok(Some(Warning::new(WarningKind::Notice, finding)))
}

/// The names, or the contexts, of a profile's functions.
enum ProfileNames<'a> {
    Instr(Box<InstrFile<'a>>),
    Sample(Box<SampleFile>),
}

impl ProfileNames<'_> {
    fn any(&self, matches: impl Fn(&[u8]) -> bool + Sync) -> bool {
        match self {
            Self::Instr(file) => {
                let has_match = |records: &[RecordRef<'_>]| records.iter().any(|record| matches(record.name));
                (0..file.contents.parts()).into_par_iter().any(|part| file.visit(part, has_match))
            }
            Self::Sample(file) => file.functions().par_iter().any(|node| matches(&node.context.text(file.names()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_spelling_matches() {
        let name = b"_ZN3geo5Shape4areaESsmPv";
        let matches = |pattern| NameSearch::new(pattern).unwrap().matches(name, 0);
        for pattern in ["^_ZN3geo", "geo::Shape", r"areas?\(std::string", "unsigned long", "void", "(?i)SHAPE::"] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["^Shape", "geo::area", "perimeter"] {
            assert!(!matches(pattern), "{pattern}");
        }
    }
}
