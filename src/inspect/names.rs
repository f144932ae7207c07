//! Function names: finding them by hash, and making them readable.

use std::borrow::Cow;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use crate::codec::name_hash;
use crate::instr::{Contents, RecordRef, ValueKind};

/// The names that the value sites and traces of a profile refer to.
#[derive(Default)]
pub(super) struct Symbols(HashMap<u64, Vec<u8>>);

impl Symbols {
    pub fn of(contents: &Contents<'_>) -> Self {
        let targets = |records: &[RecordRef<'_>]| {
            let sites = records.iter().flat_map(|record| record.sites(ValueKind::CallTarget));
            sites.flatten().map(|entry| entry.value).collect::<Vec<_>>()
        };
        let traced = contents.traces.traces.iter().flat_map(|trace| &trace.functions).copied();
        let wanted: HashSet<u64> = in_parts(contents, targets).into_iter().flatten().chain(traced).collect();
        let named = |records: &[RecordRef<'_>]| {
            let records = records.iter().filter(|record| wanted.contains(&record.name_hash));
            records.map(|record| (record.name_hash, record.name.to_vec())).collect::<Vec<_>>()
        };
        let without_records = contents.vtable_names.iter().map(Vec::as_slice).chain(contents.target_names());
        let without_records = without_records.map(|name| (name_hash(name), name.to_vec()));
        Self(in_parts(contents, named).into_iter().flatten().chain(without_records).collect())
    }

    pub fn get(&self, hash: u64) -> Option<&[u8]> {
        self.0.get(&hash).map(Vec::as_slice)
    }
}

/// What `visit` gives for each part of the records, in file order.
pub(super) fn in_parts<T: Send>(contents: &Contents<'_>, visit: impl Fn(&[RecordRef<'_>]) -> T + Sync) -> Vec<T> {
    (0..contents.parts()).into_par_iter().map(|part| contents.visit(part, &visit)).collect()
}

/// Whether `name` contains a filter that is not empty.
pub(super) fn matches(name: &[u8], filter: &[u8]) -> bool {
    !filter.is_empty() && name.contains_str(filter)
}

/// How names are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Spelling {
    #[default]
    Stored,
    Demangled,
}

impl Spelling {
    #[inline]
    pub(super) fn of(self, name: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Stored => name.into(),
            Self::Demangled => demangle_words(name).into(),
        }
    }
}

/// A symbol may follow the file of a static function, or be one frame of a context.
fn demangle_words(name: &[u8]) -> Vec<u8> {
    let is_separator = |byte: &u8| b";: ".contains(byte);
    let mut readable = Vec::with_capacity(2 * name.len());
    for word in name.chunk_by(|a, b| is_separator(a) == is_separator(b)) {
        readable.extend_from_slice(demangle(word).as_ref().map_or(word, String::as_bytes));
    }
    readable
}

fn demangle(symbol: &[u8]) -> Option<String> {
    let symbol = str::from_utf8(symbol).ok().filter(|symbol| symbol.starts_with('_'))?;
    // Rust's older scheme is also valid C++, but ends in a hash that C++ would print.
    match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => Some(format!("{rust:#}")),
        Err(_) => cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_demangled_wherever_they_stand() {
        for (stored, readable) in [
            ("main", "main"),
            ("_Znot", "_Znot"),
            ("a.cpp;_ZL4areaii", "a.cpp;area(int, int)"),
            ("_Z1fv:3.1 @ _ZN1a1gEi", "f():3.1 @ a::g(int)"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RNvCs1234_7collatz5steps", "collatz::steps"),
        ] {
            assert_eq!(Spelling::Demangled.of(stored.as_bytes()).as_bstr(), readable);
        }
    }
}
