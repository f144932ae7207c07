//! Renaming functions, for every kind of profile.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use hashbrown::{DefaultHashBuilder, HashTable, hash_table};

use super::Release;
use crate::diagnostic::{Error, Result};
use crate::system::open;
use crate::text::{self};

/// New names for functions, by rule or by the path of their file.
///
/// The first rule for a name wins, and rules do not chain. A name that has no rule may still have its path mapped.
#[derive(Clone, Debug, Default)]
pub struct Remapping {
    rules: Arc<NameRules>,
    /// The path prefixes to replace, longest first.
    prefixes: Vec<PathPrefix>,
    /// The release whose separator static names get.
    translation: Option<Release>,
}

/// The rules take little more memory than their file, since a rename of a whole program has one for every function.
#[derive(Clone, Debug, Default)]
struct NameRules {
    /// The old and the new name of each rule, one after the other.
    names: Vec<u8>,
    /// Where the old name of each rule starts, where its new name starts, and where that ends.
    bounds: HashTable<[usize; 3]>,
    hasher: DefaultHashBuilder,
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
        let (file, metadata) = open(path).map_err(|error| Error::io(path, error))?;
        Self::read(file, metadata.len()).map_err(|error| error.in_file(path.display()))
    }

    fn read(file: impl Read, size: u64) -> Result<Self> {
        let mut rules = NameRules::default();
        rules.names.try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX))?;
        for (number, line) in (1..).zip(BufReader::new(text::reader(file)).split(b'\n')) {
            let line = line?;
            let line = text::decode(&line)?;
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            match (words.next(), words.next(), words.next()) {
                (None | Some([b'#', ..]), ..) => {}
                (Some(old), Some(new), None) => rules.add(old, new),
                _ => {
                    let found = line.trim_ascii_end().as_bstr();
                    let cause =
                        format!("unexpected line in remapping file: expected 'old_symbol new_symbol', found '{found}'");
                    return Err(Error::malformed(cause).at_line(number));
                }
            }
        }
        Ok(Self { rules: Arc::new(rules), ..Self::default() })
    }

    /// Adds a rule, unless `old` has one.
    pub fn add(&mut self, old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) {
        Arc::make_mut(&mut self.rules).add(&old.into(), &new.into());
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
            Some(release) if release.major() >= super::since::SEMICOLON_NAMES => b';',
            Some(_) => b':',
            None => separator,
        };
        let [prefix, rest] = moved.unwrap_or([&[], file]);
        Some([prefix, rest, &[separator], symbol].concat()).filter(|new| new != name)
    }

    pub(crate) fn has_rules(&self) -> bool {
        !self.rules.bounds.is_empty()
    }

    /// The memory that the rules take.
    pub(crate) fn bytes(&self) -> usize {
        self.rules.names.len() + self.rules.bounds.allocation_size()
    }

    /// The old and the new name of each rule, in the order in which they were given.
    pub(crate) fn rules(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        let NameRules { names, bounds, .. } = &*self.rules;
        let mut bounds: Vec<_> = bounds.iter().collect();
        bounds.sort_unstable();
        bounds.into_iter().map(|&[old, new, end]| (&names[old..new], &names[new..end]))
    }

    /// The new name of a function that has a rule.
    pub(crate) fn get(&self, name: &[u8]) -> Option<&[u8]> {
        let NameRules { names, bounds, hasher } = &*self.rules;
        let &[_, new, end] = bounds.find(hasher.hash_one(name), |&[old, new, _]| &names[old..new] == name)?;
        Some(&names[new..end])
    }
}

impl NameRules {
    fn add(&mut self, old_name: &[u8], new_name: &[u8]) {
        let Self { names, bounds, hasher } = self;
        let old_of = |&[old, new, _]: &[usize; 3]| &names[old..new];
        let entry = bounds.entry(
            hasher.hash_one(old_name),
            |rule| old_of(rule) == old_name,
            |rule| hasher.hash_one(old_of(rule)),
        );
        if let hash_table::Entry::Vacant(entry) = entry {
            let start = names.len();
            entry.insert([start, start + old_name.len(), start + old_name.len() + new_name.len()]);
            names.extend_from_slice(old_name);
            names.extend_from_slice(new_name);
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Location;

    #[test]
    fn remapping_reads_a_file_as_editors_save_it() {
        let rules = Remapping::read(&b"\xef\xbb\xbfa b \r\n\r\n# note\r\na c\r\nb\td"[..], 0).unwrap();
        assert_eq!(rules.get(b"a"), Some(&b"b"[..]));
        assert_eq!(rules.get(b"b"), Some(&b"d"[..]));
        assert_eq!(rules.get(b"c"), None);
    }

    #[test]
    fn remapping_names_the_bad_line() {
        let error = Remapping::read(&b"a b\n\nlonely\n"[..], 0).unwrap_err();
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
}
