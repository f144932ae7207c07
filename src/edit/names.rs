//! Lists of exact function names.

use std::path::Path;

use hashbrown::HashSet;

use super::editable::Function;
use crate::codec::name_hash;
use crate::diagnostic::{Error, Result};
use crate::text;

/// Exact names of functions. They also match in a profile that has only the MD5 of each name.
///
/// It is read from files, or collected from names: `NameList::from_iter(["main", "_Z4stepi"])`.
#[derive(Clone, Debug, Default)]
pub struct NameList {
    md5s: HashSet<u64>,
    /// The entries that are decimal numbers, which is how tools print a name of which only the MD5 is known.
    numbers: HashSet<u64>,
}

impl NameList {
    /// Adds the names in a file, which has one on each line.
    pub fn add_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|error| Error::io(path, error))?;
        self.add_lines(&bytes).map_err(|error| error.in_file(path.display()))
    }

    fn add_lines(&mut self, bytes: &[u8]) -> Result<()> {
        let text = text::decode(bytes)?;
        if text.contains(&0) {
            return Err(Error::usage("not a list of functions: expected text with one name on each line"));
        }
        self.extend(text::lines(&text).map(|(_, line)| line.trim_ascii()));
        Ok(())
    }

    /// Whether the list names `function`.
    pub fn contains(&self, function: Function<'_>) -> bool {
        self.md5s.contains(&function.md5) || self.numbers.contains(&function.md5)
    }

    pub(super) fn contains_name(&self, name: &[u8]) -> bool {
        self.md5s.contains(&name_hash(name))
    }
}

impl<N: AsRef<[u8]>> Extend<N> for NameList {
    fn extend<I: IntoIterator<Item = N>>(&mut self, names: I) {
        for name in names {
            self.md5s.insert(name_hash(name.as_ref()));
            self.numbers.extend(text::decimal(name.as_ref()));
        }
    }
}

impl<N: AsRef<[u8]>> FromIterator<N> for NameList {
    fn from_iter<I: IntoIterator<Item = N>>(names: I) -> Self {
        let mut list = Self::default();
        list.extend(names);
        list
    }
}
