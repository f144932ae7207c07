//! Choosing functions by a regular expression that may match the stored or the demangled name.

use std::borrow::Cow;

use bstr::ByteSlice;
use memchr::memmem::Finder;
use rayon::prelude::*;

use crate::binary::Binaries;
use crate::codec::name_hash;
use crate::diagnostic::{Printable, Result, Warning, WarningKind};
use crate::inspect::samples::SampleFile;
use crate::inspect::source::InstrFile;
use crate::inspect::{NamedProfile, SampleReading};
use crate::instr::RecordRef;
use crate::profile::FunctionFilter;
use crate::sample;
use crate::text::demangle;

/// Every word that demangling an Itanium or Rust symbol can add to the identifiers in it.
const DEMANGLER_WORDS: &str = "_BitInt _Float __float __int __vector abi alignof allocator anonymous auto \
    basic_iostream basic_istream basic_ostream basic_string bfloat_t block bool char_t char_traits class clone closure \
    complex const_cast construction constructors covariant decimal decltype default delete destructors double dyn \
    dynamic_cast enum extern false float for friend function global guard half imaginary initializer invalid \
    invocation isize java keyed lambda limit literal long mut name namespace new noexcept non null nullptr_t offset \
    operator parm punycode reached recursion reference reinterpret_cast resource restrict return shim short sizeof \
    splat static_cast std string struct syntax temporary this throw thunk TLS transaction true typeid typeinfo union \
    unnamed unsafe unsigned usize variable virtual volatile vtable VTT wchar_t wrapper";

/// A pattern for function names.
pub(crate) struct NameSearch {
    source: String,
    filter: FunctionFilter,
    /// Letters that every match holds and that demangling cannot add. Demangling costs a hundred times a search.
    needed: Option<Finder<'static>>,
    /// The hash of the one name that the pattern spells, for profiles that have only hashes.
    md5: u64,
}

impl NameSearch {
    pub fn new(source: &str) -> Result<Self> {
        let words = needed_words(source).into_iter().filter(|word| !DEMANGLER_WORDS.contains(word));
        Ok(Self {
            source: source.to_owned(),
            filter: FunctionFilter::new(Some(source), None)?,
            needed: words.max_by_key(|word| word.len()).map(|word| Finder::new(word).into_owned()),
            md5: name_hash(source.trim_start_matches('^').trim_end_matches('$').as_bytes()),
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
        let is_msvc = || memchr::memchr(b'?', name).is_some();
        let may_match = self.needed.as_ref().is_none_or(|word| word.find(name).is_some() || is_msvc());
        let matches_demangled = || matches!(demangle(name), Cow::Owned(text) if self.filter.keeps(text.as_bytes()));
        md5 == self.md5 || (may_match && (self.filter.keeps(name) || matches_demangled()))
    }
}

/// Whether a name is one of those looked for.
type Search<'a> = &'a (dyn Fn(&[u8]) -> bool + Sync);

/// How a search among the stored names has failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SearchFailure {
    Wholly,
    UnlessDemangled,
}

impl SearchFailure {
    /// `advice` follows if a demangled name would match.
    pub fn warning(self, text: &[u8], advice: &str) -> Warning {
        let mut finding = format!("no function matches '{}'", Printable::name(text));
        if self == Self::UnlessDemangled {
            finding += &format!("; it would match a demangled name, so {advice}");
        }
        Warning::new(WarningKind::Notice, finding)
    }
}

/// Nothing if the stored name or context of any function holds `text`.
pub(crate) fn search_failure(input: NamedProfile<'_>, text: &[u8]) -> Result<Option<SearchFailure>> {
    let pattern = NameSearch::literal(&String::from_utf8_lossy(text)).ok();
    let as_stored = |name: &[u8]| name.contains_str(text);
    let demangled = |name: &[u8]| pattern.as_ref().is_some_and(|pattern| pattern.matches(name, 0));
    let searches: [Search<'_>; 2] = [&as_stored, &demangled];
    let first_to_find = if sample::detect(input.bytes) {
        let samples = SampleFile::read(input, &SampleReading::default())?;
        let contexts = || samples.functions().par_iter().map(|function| function.context.text(samples.names()));
        searches.iter().position(|matches| contexts().any(|context| matches(&context)))
    } else {
        let file = InstrFile::read_as_stored(input.bytes, &Binaries::default())?;
        searches.iter().position(|matches| {
            let has_match = |records: &[RecordRef<'_>]| records.iter().any(|record| matches(record.name));
            (0..file.contents.parts()).into_par_iter().any(|part| file.visit(part, has_match))
        })
    };
    Ok(first_to_find
        .map_or(Some(SearchFailure::Wholly), |search| (search != 0).then_some(SearchFailure::UnlessDemangled)))
}

/// The runs of letters that every match holds. It gives up at anything but the simplest syntax.
fn needed_words(pattern: &str) -> Vec<&str> {
    if pattern.contains('|') || pattern.contains("(?") || !pattern.is_ascii() {
        return Vec::new();
    }
    let bytes = pattern.as_bytes();
    let mut words = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let letters = bytes[at..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        at += match byte {
            b'(' | b'[' | b'{' => break,
            b'\\' if bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric) => break,
            b'\\' => 2,
            _ if letters == 0 => 1,
            _ => {
                let is_last_optional = matches!(bytes.get(at + letters), Some(b'?' | b'*' | b'{' | b'+'));
                words.push(&pattern[at..at + letters - usize::from(is_last_optional)]);
                letters
            }
        };
    }
    words
}

#[cfg(test)]
mod tests {
    use crate::inspect::*;

    #[test]
    fn either_spelling_matches() {
        let name = b"_ZN3geo5Shape4areaESsm";
        let matches = |pattern| NameSearch::new(pattern).unwrap().matches(name, 0);
        for pattern in ["^_ZN3geo", "geo::Shape", r"areas?\(std::string", "unsigned long", "(?i)SHAPE::", "zz|::area"] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["^Shape", "geo::area", "perimeter"] {
            assert!(!matches(pattern), "{pattern}");
        }
    }

    #[test]
    fn only_letters_that_must_appear_are_needed() {
        assert_eq!(needed_words(r"^geo::shapes?\.x(yz)?"), ["geo", "shape", "x"]);
        assert_eq!(needed_words(r"a\wbc"), ["a"]);
        assert!(needed_words("a|b").is_empty());
    }
}
