//! The options of a write, and the part of a merged profile that they choose.

use super::sections::Sections;
use super::store::{Cells, Name, Unpacker};
use crate::diagnostic::Result;
use crate::memprof;
use crate::profile::{FunctionFilter, Release};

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

/// A further rule for which names are written.
pub(super) type Keep<'a> = &'a (dyn Fn(Name<'_>) -> bool + Sync);

#[derive(Clone, Copy)]
pub(super) struct Selection<'a> {
    pub cells: &'a Cells,
    pub sections: &'a Sections,
    pub options: &'a WriteOptions,
    pub keep: Option<Keep<'a>>,
}

impl<'a> Selection<'a> {
    #[inline]
    pub fn keeps(&self, name: Name<'_>) -> bool {
        self.options.filter.keeps(name.text())
            && (!self.options.sparse || ran(name))
            && self.keep.is_none_or(|keep| keep(name))
    }

    pub fn vtable_names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.sections.vtable_names.iter().filter(|_| self.options.keep_vtable_names).map(Vec::as_slice)
    }

    /// With a filter: how many names it drops, and how many there are.
    pub fn filtered(&self) -> Result<Option<(u64, u64)>> {
        let Some(filter) = Some(&self.options.filter).filter(|filter| filter.is_active()) else { return Ok(None) };
        let counts = self.cells.scan(<(u64, u64)>::default, |(dropped, all), cell| {
            cell.names()
                .for_each(|name| (*dropped, *all) = (*dropped + u64::from(!filter.keeps(name.text())), *all + 1));
            Ok(())
        })?;
        Ok(counts.into_iter().reduce(|a, b| (a.0 + b.0, a.1 + b.1)))
    }
}

fn ran(name: Name<'_>) -> bool {
    let has_bits = |record| Unpacker::default().unpack(record).bitmap().iter().any(|&byte| byte != 0);
    name.records().any(|record| !record.is_idle() || (record.has_extras() && has_bits(record)))
}
