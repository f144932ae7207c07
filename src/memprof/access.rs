//! Data-access profiles: how often static variables and string literals were used.

use std::sync::Arc;

use bstr::ByteSlice;

use super::unions::{OrderedSet, Unions};
use crate::codec::{Cursor, names};
use crate::diagnostic::{Error, Result};

/// Shared, because a file names each string once however often it is used.
pub(super) type Name = Arc<[u8]>;

#[derive(Clone, Default)]
pub(super) struct DataAccess {
    subjects: OrderedSet<Subject>,
    /// One for each subject.
    samples: Vec<Sampled>,
    /// For the place of each subject.
    locations: Unions<usize, (Name, u32)>,
    location_count: usize,
    pub cold_symbols: OrderedSet<Name>,
    pub cold_hashes: OrderedSet<u64>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Symbol(Name),
    /// A string literal, by the hash of its content.
    Literal(u64),
}

#[derive(Clone)]
pub(super) struct Sampled {
    pub count: u64,
    /// The files and lines that define the data.
    pub locations: Vec<(Name, u32)>,
}

/// A variable's name up to the suffixes that compilers add, but with one that makes it unique.
pub(super) fn canonical_symbol(name: &[u8]) -> &[u8] {
    const UNIQUE: &str = ".__uniq.";
    let start = name.find(UNIQUE).map_or(0, |at| at + UNIQUE.len());
    match name[start..].find_byte(b'.').map(|dot| start + dot) {
        Some(end @ 1..) => &name[..end],
        _ => name,
    }
}

impl DataAccess {
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty() && self.cold_symbols.items.is_empty() && self.cold_hashes.items.is_empty()
    }

    pub fn sampled(&self) -> impl ExactSizeIterator<Item = (&Subject, &Sampled)> {
        self.subjects.items.iter().zip(&self.samples)
    }

    /// Counts of the same data add up.
    pub fn add(&mut self, subject: Subject, sampled: Sampled) {
        let place = self.subjects.insert(subject);
        match self.samples.get_mut(place) {
            None => {
                self.location_count += sampled.locations.len();
                self.samples.push(sampled);
            }
            Some(known) => {
                known.count = known.count.saturating_add(sampled.count);
                self.location_count += self.locations.unite(place, &mut known.locations, sampled.locations);
            }
        }
    }

    /// Roughly, since names are shared.
    pub fn held_bytes(&self) -> usize {
        const BYTES_PER_NAME: usize = 64;
        let sets = self.subjects.held_bytes() + self.cold_symbols.held_bytes() + self.cold_hashes.held_bytes();
        let names = self.samples.len() + self.cold_symbols.items.len() + self.location_count;
        sets + self.locations.held_bytes() + size_of_val(&self.samples[..]) + names * BYTES_PER_NAME
    }

    pub fn merge(&mut self, other: Self) {
        other.subjects.items.into_iter().zip(other.samples).for_each(|(subject, sampled)| self.add(subject, sampled));
        self.cold_symbols.extend(other.cold_symbols.items);
        self.cold_hashes.extend(other.cold_hashes.items);
    }

    pub fn read(mut cursor: Cursor<'_>) -> Result<Self> {
        let mut access = Self::default();
        let table_size = cursor.u64()?;
        let cold_symbols = cursor.u64()?;
        let blob_size = cursor.u64()?;
        let mut strings = Vec::new();
        for chunk in names::chunks(cursor.section(blob_size)?)? {
            strings.extend(chunk.joined()?.split(|&byte| byte == names::SEPARATOR).map(Name::from));
        }
        if table_size.checked_add(cold_symbols) != Some(strings.len() as u64) {
            return Err(cursor.error("the data-access profile does not hold the stated number of names"));
        }
        access.cold_symbols.extend(strings.split_off(table_size as usize));
        cursor.skip_padding(blob_size)?;
        for _ in 0..cursor.u64()? {
            access.cold_hashes.insert(cursor.u64()?);
        }
        let string = |index: u64| {
            let found = usize::try_from(index).ok().and_then(|index| strings.get(index).cloned());
            found.ok_or_else(|| Error::malformed(format_args!("the data-access profile has no name {index}")))
        };
        for _ in 0..cursor.u64()? {
            let start = cursor.offset();
            let string = |index| string(index).map_err(|error| error.at_offset(start));
            let id = cursor.u64()?;
            let is_literal = cursor.u8()? != 0;
            let count = cursor.u64()?;
            let subject = if is_literal { Subject::Literal(id) } else { Subject::Symbol(string(id)?) };
            let locations = (0..cursor.u64()?).map(|_| Ok((string(cursor.u64()?)?, cursor.u32()?)));
            access.add(subject, Sampled { count, locations: locations.collect::<Result<_>>()? });
        }
        Ok(access)
    }

    pub fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        let mut table = OrderedSet::<&[u8]>::default();
        let mut records = Vec::new();
        for (subject, sampled) in self.sampled() {
            let (id, is_literal) = match subject {
                Subject::Symbol(name) => (table.insert(name) as u64, false),
                Subject::Literal(hash) => (*hash, true),
            };
            records.extend(id.to_le_bytes());
            records.push(is_literal.into());
            push_words(&mut records, [sampled.count, sampled.locations.len() as u64]);
            for (file, line) in &sampled.locations {
                push_words(&mut records, [table.insert(file) as u64]);
                records.extend(line.to_le_bytes());
            }
        }
        let cold: Vec<&[u8]> = self.cold_symbols.items.iter().map(|name| &name[..]).collect();
        table.extend(cold.iter().copied());
        let mut blob = names::write(&[&table.items[..], &cold].concat())?;
        push_words(out, [table.items.len(), cold.len(), blob.len()].map(|size| size as u64));
        blob.resize(blob.len().next_multiple_of(8), 0);
        out.extend(blob);
        push_words(out, [self.cold_hashes.items.len() as u64]);
        push_words(out, self.cold_hashes.items.iter().copied());
        push_words(out, [self.samples.len() as u64]);
        out.extend(records);
        Ok(())
    }
}

pub(super) fn push_words(out: &mut Vec<u8>, words: impl IntoIterator<Item = u64>) {
    words.into_iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
}
