//! Data-access profiles (LLVM's `DataAccessProfData`): how often static variables and string literals were used.

use std::sync::Arc;

use bstr::ByteSlice;

use super::unions::{ListUnions, OrderedSet};
use crate::profile::{UNIQUE_SUFFIX, Unrounded, Weight};

/// The name of a variable or a file. It is shared, because a file has each name once however often that is used.
pub(crate) type SharedName = Arc<[u8]>;

/// About what a name or a number takes in the lists and indexes of a [`DataAccesses`], apart from the name's bytes.
pub(super) const ACCESS_ITEM_BYTES: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct DataAccesses {
    subjects: OrderedSet<AccessSubject>,
    /// One entry for each variable or literal.
    uses: Vec<DataUses>,
    /// The index that keeps each list of locations free of repeats. Its key is an index into `uses`.
    locations: ListUnions<usize, (SharedName, u32)>,
    pub cold_symbols: OrderedSet<SharedName>,
    pub cold_literals: OrderedSet<u64>,
    bytes: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum AccessSubject {
    Symbol(SharedName),
    /// A string literal, by the hash of its content.
    Literal(u64),
}

#[derive(Clone)]
pub(crate) struct DataUses {
    count: Unrounded,
    /// The files and lines that define the data.
    pub locations: Vec<(SharedName, u32)>,
}

/// One thing that a data-access profile says.
pub(crate) enum AccessFact {
    Used(AccessSubject, DataUses),
    Cold(AccessSubject),
}

/// A variable's name up to the suffixes that compilers add, but with one that makes it unique.
pub(super) fn canonical_symbol(name: &[u8]) -> &[u8] {
    let start = name.find(UNIQUE_SUFFIX).map_or(0, |at| at + UNIQUE_SUFFIX.len());
    match name[start..].find_byte(b'.').map(|dot| start + dot) {
        Some(end @ 1..) => &name[..end],
        _ => name,
    }
}

impl AccessSubject {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Symbol(name) => ACCESS_ITEM_BYTES + name.len(),
            Self::Literal(_) => ACCESS_ITEM_BYTES,
        }
    }
}

impl DataUses {
    pub(super) fn new(count: u64, locations: Vec<(SharedName, u32)>) -> Self {
        Self { count: Unrounded::new(count, 0), locations }
    }

    pub fn count(&self) -> u64 {
        self.count.round()
    }
}

pub(super) fn location_bytes(locations: &[(SharedName, u32)]) -> usize {
    locations.iter().map(|(file, _)| ACCESS_ITEM_BYTES + file.len()).sum()
}

impl DataAccesses {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn used(&self) -> impl ExactSizeIterator<Item = (&AccessSubject, &DataUses)> {
        self.subjects.items.iter().zip(&self.uses)
    }

    /// A copy of all that it says.
    pub(super) fn facts(&self) -> impl Iterator<Item = AccessFact> {
        let used = self.used().map(|(subject, uses)| AccessFact::Used(subject.clone(), uses.clone()));
        let symbols = self.cold_symbols.items.iter().cloned().map(AccessSubject::Symbol);
        let literals = self.cold_literals.items.iter().copied().map(AccessSubject::Literal);
        used.chain(symbols.chain(literals).map(AccessFact::Cold))
    }

    /// Adds a fact. Counts of the same data add up, and lists are united.
    pub fn add(&mut self, fact: AccessFact) {
        match fact {
            AccessFact::Used(subject, uses) => self.add_uses(subject, uses),
            AccessFact::Cold(subject) => {
                let known = self.cold_symbols.items.len() + self.cold_literals.items.len();
                let bytes = subject.bytes();
                match subject {
                    AccessSubject::Symbol(name) => self.cold_symbols.insert(name),
                    AccessSubject::Literal(hash) => self.cold_literals.insert(hash),
                };
                if known < self.cold_symbols.items.len() + self.cold_literals.items.len() {
                    self.bytes += bytes;
                }
            }
        }
    }

    fn add_uses(&mut self, subject: AccessSubject, uses: DataUses) {
        let subject_bytes = subject.bytes();
        let place = self.subjects.insert(subject);
        let Some(known) = self.uses.get_mut(place) else {
            self.bytes += subject_bytes + location_bytes(&uses.locations);
            self.uses.push(uses);
            return;
        };
        known.count = known.count.saturating_add(uses.count);
        let known_locations = known.locations.len();
        self.locations.unite(place, &mut known.locations, uses.locations);
        self.bytes += location_bytes(&known.locations[known_locations..]);
    }

    pub(super) fn weigh(&mut self, weight: Weight) {
        for uses in &mut self.uses {
            uses.count = weight.scale(uses.count());
        }
    }
}
