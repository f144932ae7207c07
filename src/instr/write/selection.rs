//! The options of a write, and the part of a merged profile that they choose.

use crate::diagnostic::Result;
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::record::{NamedRecords, Unpacker};
use crate::instr::sections::ExtraSections;
use crate::memprof;
use crate::profile::store::Cells;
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

/// How a [`Profile`](crate::instr::Profile) is written. The default is that of `llvm-profdata merge`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The encoding.
    pub format: Format,
    /// The LLVM release to write for. For an indexed output, the default is
    /// [`Profile::default_release`](crate::instr::Profile::default_release) if there is one. Otherwise it is 22, or 23
    /// for data that only 23 can hold.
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
    /// Whether the output is for a later merge, and not for the compiler that made the inputs.
    pub(crate) is_lossless: bool,
}

impl WriteOptions {
    /// The options that keep all that the format can hold, for a result that is merged again.
    pub fn lossless() -> Self {
        Self {
            keep_vtable_names: true,
            memprof: memprof::WriteOptions::lossless(),
            is_lossless: true,
            ..Self::default()
        }
    }
}

/// A further rule for which names are written.
pub(in crate::instr) type Keep<'a> = &'a (dyn Fn(NamedRecords<'_>) -> bool + Sync);

#[derive(Clone, Copy)]
pub(in crate::instr) struct OutputSelection<'a> {
    pub cells: &'a Cells,
    pub sections: &'a ExtraSections,
    pub options: &'a WriteOptions,
    pub keep: Option<Keep<'a>>,
}

impl<'a> OutputSelection<'a> {
    #[inline]
    pub fn keeps(&self, name: NamedRecords<'_>) -> bool {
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
            for name in cell.names() {
                *dropped += u64::from(!filter.keeps(name.text()));
                *all += 1;
            }
            Ok(())
        })?;
        Ok(counts.into_iter().reduce(|a, b| (a.0 + b.0, a.1 + b.1)))
    }
}

fn ran(name: NamedRecords<'_>) -> bool {
    let has_bits = |record| Unpacker::default().unpack(record).bitmap().iter().any(|&byte| byte != 0);
    name.records().any(|record| !record.is_idle() || (record.has_extras() && has_bits(record)))
}
