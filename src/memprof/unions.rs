//! Lists that keep the order in which their items were first seen.

use std::hash::Hash;

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};

/// A list shorter than this is searched, which needs no index.
const SHORT_LIST: usize = 16;

/// Distinct items in the order in which they were first seen.
#[derive(Clone)]
pub(crate) struct OrderedSet<T> {
    pub items: Vec<T>,
    places: HashMap<T, usize>,
}

impl<T> Default for OrderedSet<T> {
    fn default() -> Self {
        Self { items: Vec::new(), places: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> OrderedSet<T> {
    /// The item's place, which is the last if it is new.
    pub fn insert(&mut self, item: T) -> usize {
        match self.places.entry(item) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.items.push(new.key().clone());
                *new.insert(self.items.len() - 1)
            }
        }
    }

    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) {
        for item in items {
            self.insert(item);
        }
    }
}

/// Adds to many lists, each known by a key, in time for what is added. Only long lists get an index.
#[derive(Clone)]
pub(super) struct ListUnions<K, T> {
    indexed: HashSet<K>,
    members: HashSet<(K, T)>,
}

impl<K, T> Default for ListUnions<K, T> {
    fn default() -> Self {
        Self { indexed: HashSet::new(), members: HashSet::new() }
    }
}

impl<K: Copy + Eq + Hash, T: Clone + Eq + Hash> ListUnions<K, T> {
    /// Appends the items that `ours` lacks, and returns how many those were. Nothing else may change `ours`.
    pub fn unite(&mut self, key: K, ours: &mut Vec<T>, theirs: Vec<T>) -> usize {
        let length_before = ours.len();
        for item in theirs {
            if ours.len() >= SHORT_LIST && self.indexed.insert(key) {
                self.members.extend(ours.iter().map(|known| (key, known.clone())));
            }
            let is_new =
                if ours.len() < SHORT_LIST { !ours.contains(&item) } else { self.members.insert((key, item.clone())) };
            if is_new {
                ours.push(item);
            }
        }
        ours.len() - length_before
    }
}
