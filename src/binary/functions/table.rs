//! The names and shapes of a build's functions, by the MD5s that profiles know them by.

use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use crate::profile::stable_key;

/// What matching takes for each name of a build: its place in the index, and the claims of a few earlier names.
const MATCHING_BYTES_PER_NAME: usize = 256;

/// What a name means to the compiler that uses a profile for the build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NameUse {
    /// The build mentions the name, but has no function that would take counts under it.
    Mentioned,
    /// A function that has another name also takes the counts under this one.
    Alternative,
    /// It is a function's own name.
    Own,
}

#[derive(Debug)]
struct TableEntry {
    /// Where the name lies in [`FunctionTable::text`].
    name: Range<usize>,
    name_use: NameUse,
    has_shape: bool,
}

/// The functions of a build. A shape is the structural hash of a function, or the checksum of its pseudo-probes.
#[derive(Debug, Default)]
pub(crate) struct FunctionTable {
    text: Vec<u8>,
    entries: HashMap<u64, TableEntry>,
    /// Pairs of an MD5 and a shape. Static functions of different files may share a name and differ in shape.
    shapes: HashSet<[u64; 2]>,
    /// The shapes alone, made on first use.
    any_shapes: OnceLock<HashSet<u64>>,
    /// Made on first use, which spares a profile that fits as it is.
    by_stable_name: OnceLock<StableNameIndex>,
}

/// The functions of a build that have some stable name, or that and some shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Candidates {
    None,
    /// The MD5 of the only one.
    One(u64),
    Several,
}

impl Candidates {
    fn add(&mut self, md5: u64) {
        *self = if *self == Self::None { Self::One(md5) } else { Self::Several };
    }
}

#[derive(Debug, Default)]
struct StableNameIndex {
    by_key: HashMap<u64, Candidates>,
    /// Only for the keys that several functions have.
    by_key_and_shape: HashMap<[u64; 2], Candidates>,
    /// Those of these keys that a function without a shape has. No shape can rule that function out.
    undecidable: HashSet<u64>,
}

impl FunctionTable {
    pub(super) fn add_name(&mut self, name: &[u8], md5: u64, name_use: NameUse) {
        let entry = self.entries.entry(md5).or_insert_with(|| {
            self.text.extend_from_slice(name);
            TableEntry { name: self.text.len() - name.len()..self.text.len(), name_use, has_shape: false }
        });
        entry.name_use = entry.name_use.max(name_use);
    }

    /// Notes that a function has a name that was added before, and this shape.
    pub(super) fn add_shape(&mut self, md5: u64, shape: u64) {
        if let Some(entry) = self.entries.get_mut(&md5) {
            entry.name_use = NameUse::Own;
            entry.has_shape = true;
            self.shapes.insert([md5, shape]);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The name that has this MD5, if the build mentions it at all.
    pub fn name(&self, md5: u64) -> Option<&[u8]> {
        self.entries.get(&md5).map(|entry| &self.text[entry.name.clone()])
    }

    /// Whether a function takes the counts that a profile has under this MD5.
    pub fn has(&self, md5: u64) -> bool {
        self.entries.get(&md5).is_some_and(|entry| entry.name_use != NameUse::Mentioned)
    }

    /// Whether the build gives the function any shape.
    pub fn is_shaped(&self, md5: u64) -> bool {
        self.entries.get(&md5).is_some_and(|entry| entry.has_shape)
    }

    /// Whether the function has this shape, or `None` if the build gives it no shape.
    pub fn has_shape(&self, md5: u64, shape: u64) -> Option<bool> {
        self.is_shaped(md5).then(|| self.shapes.contains(&[md5, shape]))
    }

    /// Whether the function has this shape. A name that the build lacks may yet be renamed, so any function's will do.
    pub fn may_have_shape(&self, md5: u64, shape: u64) -> bool {
        if self.has(md5) {
            return self.shapes.contains(&[md5, shape]);
        }
        self.any_shapes.get_or_init(|| self.shapes().collect()).contains(&shape)
    }

    /// The MD5 and the own name of each function.
    pub(super) fn own_names(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let own = self.entries.iter().filter(|(_, entry)| entry.name_use == NameUse::Own);
        own.map(|(&md5, entry)| (md5, &self.text[entry.name.clone()]))
    }

    /// About the memory that the table takes while a profile is matched with it.
    pub fn bytes_to_match(&self) -> usize {
        let held = self.text.capacity() + self.entries.allocation_size() + self.shapes.allocation_size();
        held + self.entries.len() * MATCHING_BYTES_PER_NAME
    }

    /// The shapes of all the functions.
    pub fn shapes(&self) -> impl Iterator<Item = u64> {
        self.shapes.iter().map(|&[_, shape]| shape)
    }

    /// The functions whose [`stable_key`] is `key`. If there are several, `shape` may decide between them.
    pub(super) fn candidates(&self, key: u64, shape: Option<u64>) -> Candidates {
        let index = self.stable_name_index();
        match (index.by_key.get(&key), shape) {
            (Some(Candidates::Several), Some(shape)) if !index.undecidable.contains(&key) => {
                index.by_key_and_shape.get(&[key, shape]).copied().unwrap_or(Candidates::None)
            }
            (found, _) => found.copied().unwrap_or(Candidates::None),
        }
    }

    fn stable_name_index(&self) -> &StableNameIndex {
        if let Some(index) = self.by_stable_name.get() {
            return index;
        }
        // The index is made outside the lock. A thread that waits for parallel work runs other tasks meanwhile, and
        // one of those may come here too.
        let index = StableNameIndex::of(self);
        self.by_stable_name.get_or_init(|| index)
    }
}

impl StableNameIndex {
    fn of(table: &FunctionTable) -> Self {
        let functions = Vec::from_iter(table.entries.iter().filter(|(_, entry)| entry.name_use == NameUse::Own));
        let key_of = |&(&md5, entry): &(&u64, &TableEntry)| stable_key(&table.text[entry.name.clone()], md5);
        let keys: Vec<u64> = functions.par_iter().map(key_of).collect();

        let mut index = Self::default();
        for (&(&md5, _), &key) in functions.iter().zip(&keys) {
            index.by_key.entry(key).or_insert(Candidates::None).add(md5);
        }
        let mut shared_keys = HashMap::new();
        for (&(&md5, entry), &key) in functions.iter().zip(&keys) {
            if index.by_key[&key] == Candidates::Several {
                shared_keys.insert(md5, key);
                if !entry.has_shape {
                    index.undecidable.insert(key);
                }
            }
        }
        for &[md5, shape] in &table.shapes {
            if let Some(&key) = shared_keys.get(&md5) {
                index.by_key_and_shape.entry([key, shape]).or_insert(Candidates::None).add(md5);
            }
        }
        index
    }
}
