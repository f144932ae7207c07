//! Renaming and filtering functions, for every kind of profile.

use std::borrow::Cow;
use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;
use regex::bytes::Regex;

use super::Release;
use crate::codec::name_hash;
use crate::diagnostic::{Error, Printable, Result};
use crate::text::{self, Dialect, compile_pattern};

/// The first release whose IR instrumentation names a static function `file;name` and not `file:name`.
pub(crate) const SEMICOLON_NAMES: u32 = 18;

/// New names for functions, by rule or by the path of their file.
///
/// The first rule for a name wins, and rules do not chain. A name that has no rule may still have its path mapped.
#[derive(Clone, Debug, Default)]
pub struct Remapping {
    rules: HashMap<Vec<u8>, Vec<u8>>,
    /// Longest first.
    prefixes: Vec<PathPrefix>,
    /// The release whose separator static names get.
    translation: Option<Release>,
}

#[derive(Clone, Debug)]
struct PathPrefix {
    old: Vec<u8>,
    new: Vec<u8>,
}

/// What gave the names of a profile, which decides how a release spells the static ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    /// IR instrumentation, which went from `file:name` to `file;name`.
    Ir,
    /// Front-end instrumentation or sampling, where every release has the same separator.
    Unchanged,
}

impl Remapping {
    /// Reads a file of `old new` lines; lines that start with `#` are comments.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|error| Error::io(path, error))?;
        Self::parse(&bytes).map_err(|error| error.in_file(path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let mut remapping = Self::default();
        for (number, line) in text::lines(&text::decode(bytes)?) {
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            match (words.next(), words.next(), words.next()) {
                (Some([b'#', ..]), ..) => {}
                (Some(old), Some(new), None) => remapping.add(old, new),
                _ => {
                    let found = line.as_bstr();
                    let cause =
                        format!("unexpected line in remapping file: expected 'old_symbol new_symbol', found '{found}'");
                    return Err(Error::malformed(cause).at_line(number));
                }
            }
        }
        Ok(remapping)
    }

    /// Adds a rule, unless `old` has one.
    pub fn add(&mut self, old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) {
        self.rules.entry(old.into()).or_insert_with(|| new.into());
    }

    /// Replaces a leading `old` in the file part of static names, in call targets, vtables and traces too.
    ///
    /// Where several prefixes fit, the longest wins.
    pub fn map_path(&mut self, old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) {
        let prefix = PathPrefix { old: old.into(), new: new.into() };
        let place = self.prefixes.partition_point(|known| known.old.len() >= prefix.old.len());
        self.prefixes.insert(place, prefix);
    }

    /// Gives static names the separator that `release` looks for: `file;name` from LLVM 18, and `file:name` before.
    ///
    /// Only IR instrumentation changed its separator, so other profiles keep theirs.
    pub fn translate_static_names(&mut self, release: Release) {
        self.translation = Some(release);
    }

    /// The new name of a function, by its rule or else by its path. `None` if it stays.
    pub(crate) fn new_name(&self, name: &[u8], naming: Naming) -> Option<Cow<'_, [u8]>> {
        self.get(name).map(Cow::Borrowed).or_else(|| self.moved_name(name, naming).map(Cow::Owned))
    }

    pub(crate) fn maps_paths(&self) -> bool {
        !self.prefixes.is_empty()
    }

    /// Whether [`Self::moved_name`] can change any name.
    pub(crate) fn moves_static_names(&self) -> bool {
        self.maps_paths() || self.translation.is_some()
    }

    /// The new name by its path alone. LLVM's rules leave the call targets of an instrumentation profile as they are.
    pub(crate) fn moved_name(&self, name: &[u8], naming: Naming) -> Option<Vec<u8>> {
        if !self.moves_static_names() {
            return None;
        }
        let StaticName { file, separator, symbol } = StaticName::parse(name)?;
        let moved =
            self.prefixes.iter().find_map(|prefix| Some([&prefix.new[..], file.strip_prefix(&prefix.old[..])?]));
        let separator = match self.translation.filter(|_| naming == Naming::Ir) {
            Some(release) if release.major() >= SEMICOLON_NAMES => b';',
            Some(_) => b':',
            None => separator,
        };
        let [prefix, rest] = moved.unwrap_or([&[], file]);
        Some([prefix, rest, &[separator], symbol].concat()).filter(|new| new != name)
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.rules.iter().map(|(old, new)| (&old[..], &new[..]))
    }

    /// The new name of a function that has a rule.
    pub(crate) fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.rules.get(name).map(Vec::as_slice)
    }
}

/// The name that instrumentation gives a function with internal linkage: `file;symbol` or `file:symbol`.
pub(crate) struct StaticName<'a> {
    pub file: &'a [u8],
    separator: u8,
    pub symbol: &'a [u8],
}

impl<'a> StaticName<'a> {
    pub fn parse(name: &'a [u8]) -> Option<Self> {
        // A colon is no separator in a drive letter, which comes earlier, in an Objective-C selector or in `::`.
        let colon = || {
            let method = [b"-[", b"+["].into_iter().filter_map(|start| name.find(start)).min();
            let before_method = &name[..method.unwrap_or(name.len())];
            let is_doubled = |at: usize| name[..at].ends_with(b":") || name[at + 1..].starts_with(b":");
            memchr::memrchr_iter(b':', before_method).find(|&at| !is_doubled(at))
        };
        let at = name.rfind_byte(b';').or_else(colon)?;
        Some(Self { file: &name[..at], separator: name[at], symbol: &name[at + 1..] })
    }
}

/// Chooses functions by unanchored regular expressions. The default keeps all of them.
#[derive(Clone, Debug, Default)]
pub struct FunctionFilter {
    pub(crate) keep: Option<Pattern>,
    pub(crate) drop: Option<Pattern>,
}

impl FunctionFilter {
    /// Keeps the names that match `keep` and do not match `drop`. An empty pattern is no pattern.
    pub fn new(keep: Option<&str>, drop: Option<&str>) -> Result<Self> {
        let compile = |typed: Option<&str>| typed.filter(|typed| !typed.is_empty()).map(Pattern::new).transpose();
        Ok(Self { keep: compile(keep)?, drop: compile(drop)? })
    }

    pub(crate) fn is_active(&self) -> bool {
        self.keep.is_some() || self.drop.is_some()
    }

    pub(crate) fn keeps(&self, name: &[u8]) -> bool {
        self.keeps_if(|pattern| pattern.is_match(name))
    }

    /// The same for a function whose name may be known only by its MD5.
    pub(crate) fn keeps_function(&self, name: Option<&[u8]>, md5: u64) -> bool {
        self.keeps_if(|pattern| pattern.matches(name, md5))
    }

    /// Applies the rule with another idea of matching, for names that are known only by hash.
    pub(crate) fn keeps_if(&self, matches: impl Fn(&Pattern) -> bool) -> bool {
        self.keep.as_ref().is_none_or(&matches) && !self.drop.as_ref().is_some_and(&matches)
    }
}

/// An unanchored regular expression for names.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    typed: String,
    /// The MD5 of what was typed, without `^` and `$`, by which an exact name matches in a profile that has no names.
    pub md5: u64,
}

impl Pattern {
    fn new(typed: &str) -> Result<Self> {
        // A leading `?` is no valid expression, but it does start every name that MSVC mangles.
        let source = if typed.starts_with('?') { regex::escape(typed) } else { typed.to_owned() };
        let regex = compile_pattern(source.as_bytes(), Dialect::WithPerlEscapes).map_err(|cause| {
            Error::usage(format_args!("bad function pattern '{}': {cause}", Printable::name(typed)))
        })?;
        let name = typed.strip_prefix('^').and_then(|rest| rest.strip_suffix('$')).unwrap_or(typed);
        Ok(Self { regex, typed: typed.to_owned(), md5: name_hash(name.as_bytes()) })
    }

    pub fn as_str(&self) -> &str {
        &self.typed
    }

    pub fn is_match(&self, name: &[u8]) -> bool {
        self.regex.is_match(name)
    }

    /// Without a name, it matches the MD5 in decimal, or the MD5 of its own text.
    pub fn matches(&self, name: Option<&[u8]>, md5: u64) -> bool {
        match name {
            Some(name) => self.is_match(name),
            None => md5 == self.md5 || self.is_match(itoa::Buffer::new().format(md5).as_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Location;

    #[test]
    fn remapping_reads_a_file_as_editors_save_it() {
        let rules = Remapping::parse(b"\xef\xbb\xbfa b \r\n\r\n# note\r\na c\r\nb\td").unwrap();
        assert_eq!(rules.get(b"a"), Some(&b"b"[..]));
        assert_eq!(rules.get(b"b"), Some(&b"d"[..]));
        assert_eq!(rules.get(b"c"), None);
    }

    #[test]
    fn remapping_names_the_bad_line() {
        let error = Remapping::parse(b"a b\n\nlonely\n").unwrap_err();
        assert_eq!(error.location(), Some(Location::Line(3)));
    }

    #[test]
    fn only_the_file_part_of_a_static_name_moves() {
        let mut remapping = Remapping::default();
        remapping.map_path("old/", "new/");
        remapping.map_path("old/lib/", "");
        remapping.map_path(r"C:\old", r"D:\new");
        remapping.add("old/a.c;ruled", "other");
        remapping.translate_static_names(Release::DEFAULT);
        for (name, naming, expected) in [
            ("old/a.c;f", Naming::Ir, Some("new/a.c;f")),
            ("old/a.c:f", Naming::Ir, Some("new/a.c;f")),
            ("old/a.c:f", Naming::Unchanged, Some("new/a.c:f")),
            ("old/lib/b.c;f", Naming::Ir, Some("b.c;f")),
            ("old/a.c;ruled", Naming::Ir, Some("other")),
            (r"C:\old\a.c:f", Naming::Ir, Some(r"D:\new\a.c;f")),
            ("old/v.m:-[View draw:in:]", Naming::Ir, Some("new/v.m;-[View draw:in:]")),
            ("-[View draw:in:]", Naming::Ir, None),
            ("old/geo::area", Naming::Ir, None),
            ("b.c;f", Naming::Ir, None),
        ] {
            assert_eq!(remapping.new_name(name.as_bytes(), naming).as_deref(), expected.map(str::as_bytes), "{name}");
        }
    }

    #[test]
    fn exclusion_wins() {
        let filter = FunctionFilter::new(Some("^f"), Some("o$")).unwrap();
        assert!(filter.keeps(b"fab") && !filter.keeps(b"foo") && !filter.keeps(b"bar"));
    }
}
