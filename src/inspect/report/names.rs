//! Function names: finding them by hash, and making them readable.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};

use crate::codec::name_hash;
use crate::inspect::source::InstrFile;
use crate::instr::{RecordRef, ValueKind};
use crate::text::demangle;

/// The names that the value sites and traces of a profile refer to.
#[derive(Default)]
pub(in crate::inspect) struct TargetNames(HashMap<u64, Vec<u8>>);

impl TargetNames {
    pub fn of(file: &InstrFile<'_>) -> Self {
        let contents = &file.contents;
        let targets = |records: &[RecordRef<'_>]| {
            let sites = records.iter().flat_map(|record| record.sites(ValueKind::CallTarget));
            sites.flatten().map(|entry| entry.value).collect::<Vec<_>>()
        };
        let traced = contents.traces.traces.iter().flat_map(|trace| &trace.functions).copied();
        let wanted: HashSet<u64> = file.in_parts(targets).into_iter().flatten().chain(traced).collect();
        let named = |records: &[RecordRef<'_>]| {
            let records = records.iter().filter(|record| wanted.contains(&record.name_hash));
            records.map(|record| (record.name_hash, record.name.to_vec())).collect::<Vec<_>>()
        };
        let without_records = contents.vtable_names.iter().map(Vec::as_slice).chain(contents.target_names());
        let without_records = without_records.map(|name| (name_hash(name), name.to_vec()));
        Self(file.in_parts(named).into_iter().flatten().chain(without_records).collect())
    }

    pub fn get(&self, hash: u64) -> Option<&[u8]> {
        self.0.get(&hash).map(Vec::as_slice)
    }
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
    pub fn of(self, name: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Stored => name.into(),
            Self::Demangled => demangle(name).into_owned().into_bytes().into(),
        }
    }
}
