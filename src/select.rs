//! Renaming and filtering functions, for every kind of profile.

use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;
use regex::bytes::{Regex, RegexBuilder};

use crate::codec::text;
use crate::error::{Error, Result};

/// New names for functions. The first rule for a name wins, and rules do not chain.
#[derive(Clone, Debug, Default)]
pub struct Remapping(HashMap<Vec<u8>, Vec<u8>>);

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
        self.0.entry(old.into()).or_insert_with(|| new.into());
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(old, new)| (&old[..], &new[..]))
    }

    /// The new name of a function that has a rule.
    pub(crate) fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice)
    }
}

/// Chooses functions by unanchored regular expressions. The default keeps all of them.
#[derive(Clone, Debug, Default)]
pub struct FunctionFilter {
    keep: Option<Regex>,
    drop: Option<Regex>,
}

impl FunctionFilter {
    /// Keeps the names that match `keep` and do not match `drop`. An empty pattern is no pattern.
    pub fn new(keep: Option<&str>, drop: Option<&str>) -> Result<Self> {
        Ok(Self { keep: compile(keep)?, drop: compile(drop)? })
    }

    pub(crate) fn is_active(&self) -> bool {
        self.keep.is_some() || self.drop.is_some()
    }

    pub(crate) fn keeps(&self, name: &[u8]) -> bool {
        self.keeps_if(|pattern| pattern.is_match(name))
    }

    /// Applies the rule with another idea of matching, for names that are known only by hash.
    pub(crate) fn keeps_if(&self, matches: impl Fn(&Regex) -> bool) -> bool {
        self.keep.as_ref().is_none_or(&matches) && !self.drop.as_ref().is_some_and(&matches)
    }
}

fn compile(pattern: Option<&str>) -> Result<Option<Regex>> {
    let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else { return Ok(None) };
    // A leading `?` is no valid expression, but it does start every name that MSVC mangles.
    let source = if pattern.starts_with('?') { regex::escape(pattern) } else { escape_in_brackets(pattern) };
    let regex = RegexBuilder::new(&source).unicode(false).build();
    regex.map(Some).map_err(|error| Error::usage(format_args!("bad function pattern: {error}")))
}

/// LLVM's patterns are POSIX's, in whose brackets only a named class such as `[:digit:]` is special.
fn escape_in_brackets(pattern: &str) -> String {
    let mut escaped = String::new();
    let (mut letters, mut in_brackets) = (pattern.chars(), false);
    while let Some(letter) = letters.next() {
        let rest = letters.as_str();
        // How much of what follows belongs to this letter.
        let along = match (in_brackets, letter) {
            (false, '\\') => rest.chars().next().map_or(0, char::len_utf8),
            (false, '[') => {
                in_brackets = true;
                ["^]", "]"].iter().find(|start| rest.starts_with(**start)).map_or(0, |start| start.len())
            }
            (true, '[') if let Some(end) = rest.strip_prefix(':').and_then(|name| name.find(":]")) => end + 3,
            (true, '[' | '\\' | '&' | '~') => {
                escaped.push('\\');
                0
            }
            _ => {
                in_brackets &= letter != ']';
                0
            }
        };
        escaped.push(letter);
        escaped.push_str(&rest[..along]);
        letters = rest[along..].chars();
    }
    escaped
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
    fn brackets_mean_what_they_do_in_posix() {
        for (pattern, kept, dropped) in [
            ("^-[[]View ", "-[View draw]", "-View draw"),
            (r"\[[[:upper:]][^][]*]$", "-[View draw]", "-[view draw]"),
            (r"^a[\]b", r"a\b", "a]b"),
            ("^[a&&b]$", "&", "c"),
        ] {
            let filter = FunctionFilter::new(Some(pattern), None).unwrap();
            assert!(filter.keeps(kept.as_bytes()) && !filter.keeps(dropped.as_bytes()), "{pattern}");
        }
    }

    #[test]
    fn exclusion_wins() {
        let filter = FunctionFilter::new(Some("^f"), Some("o$")).unwrap();
        assert!(filter.keeps(b"fab") && !filter.keeps(b"foo") && !filter.keeps(b"bar"));
    }
}
