//! The options of a write, and the part of a merged profile that they choose.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::kind::Kind;
use super::table::{NameId, Resolved};
use super::traces::Traces;
use crate::memprof;
use crate::release::Release;
use crate::select::FunctionFilter;

/// An encoding of instrumentation profiles that can be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The `.profdata` that compilers and `llvm-cov` read.
    #[default]
    Indexed,
    /// LLVM's text form.
    Text,
}

/// How a [`Profile`](super::Profile) is written. The default is that of `llvm-profdata merge`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The encoding.
    pub format: Format,
    /// The LLVM release to write for. The default is 22, or 23 for data that only it can hold.
    pub release: Option<Release>,
    /// Write indexed version 11, as LLVM's `--write-prev-version` does.
    pub previous_version: bool,
    /// Leave out functions that never ran.
    pub sparse: bool,
    /// Keep the names of vtables, which only tools that print them need.
    pub keep_vtable_names: bool,
    /// The functions to keep.
    pub filter: FunctionFilter,
    /// How heap profiles are written.
    pub memprof: memprof::WriteOptions,
}

impl WriteOptions {
    /// The options that keep all that the format can hold, for a result that is merged again.
    pub fn lossless() -> Self {
        Self { keep_vtable_names: true, memprof: memprof::WriteOptions::lossless(), ..Self::default() }
    }
}

/// What a merged profile holds beside its records.
pub(super) struct Beside {
    pub kind: Kind,
    pub binary_ids: BTreeSet<Vec<u8>>,
    pub vtable_names: BTreeSet<Vec<u8>>,
    pub traces: Traces,
    pub memprof: memprof::Merger,
}

pub(super) struct Selection<'a> {
    pub table: &'a Resolved,
    pub beside: &'a Beside,
    pub options: &'a WriteOptions,
}

impl<'a> Selection<'a> {
    /// The names of one shard that are written.
    pub fn names(&self, shard: usize) -> impl Iterator<Item = NameId> {
        self.table.names_read_ahead(shard).filter(|&id| self.keeps(id))
    }

    #[inline]
    pub fn keeps(&self, id: NameId) -> bool {
        self.options.filter.keeps(self.table.name(id)) && (!self.options.sparse || self.ran(id))
    }

    fn ran(&self, id: NameId) -> bool {
        self.table
            .records(id)
            .any(|record| record.counts().any(|count| count != 0) || record.bitmap().iter().any(|&byte| byte != 0))
    }

    pub fn vtable_names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.beside.vtable_names.iter().filter(|_| self.options.keep_vtable_names).map(Vec::as_slice)
    }

    /// With a filter: how many names it drops, and how many there are.
    pub fn filtered(&self) -> Option<(u64, u64)> {
        let filter = Some(&self.options.filter).filter(|filter| filter.is_active())?;
        let count = |shard| {
            let names = self.table.names(shard);
            (names.clone().filter(|&id| !filter.keeps(self.table.name(id))).count() as u64, names.len() as u64)
        };
        Some((0..self.table.shards()).into_par_iter().map(count).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1)))
    }
}
