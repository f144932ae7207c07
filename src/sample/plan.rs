//! What one write puts out: its format, its functions, and what the reading release allows.

use rayon::prelude::*;

use super::kind::Kind;
use super::names::{NameId, NameRef, Names};
use super::node::Node;
use super::options::{Format, Version, WriteOptions};
use crate::diagnostic::{Error, Remedy, Result};
use crate::profile::since::{EXTENSIBLE_BY_DEFAULT, VTABLES_AND_FLAT_MARKS};
use crate::profile::{Release, since};

/// Entries for one task.
const TASK_ENTRIES: usize = 16 << 10;

/// An encoded file or section, as the pieces that tasks made of it.
pub(super) type Pieces = Vec<Vec<u8>>;

pub(super) fn size(pieces: &Pieces) -> usize {
    pieces.iter().map(Vec::len).sum()
}

#[derive(Clone, Copy)]
pub(super) struct Plan<'a> {
    pub options: &'a WriteOptions,
    pub format: Format,
    pub release: u32,
    pub kind: Kind,
    pub keeps_vtables: bool,
    /// Whether any name has a unique suffix. As in LLVM, those that a size limit drops count too.
    pub unique_suffixes: bool,
    pub names: &'a Names,
    /// In output order.
    pub functions: &'a [&'a Node],
    /// Sorted and unique.
    pub symbols: &'a [NameRef<'a>],
}

impl WriteOptions {
    fn release(&self) -> u32 {
        self.release.unwrap_or(Release::DEFAULT).major()
    }

    pub(super) fn names_release_before(&self, first: u32) -> bool {
        self.release.is_some_and(|release| release.major() < first)
    }

    fn format(&self) -> Format {
        self.format.unwrap_or(if self.release() < EXTENSIBLE_BY_DEFAULT { Format::Binary } else { Format::Extensible })
    }

    /// Refuses what no profile can be written with.
    pub(crate) fn check(&self) -> Result<()> {
        let release = self.release();
        let format = self.format();
        let is_old = release < VTABLES_AND_FLAT_MARKS;
        let unreadable = match format {
            Format::Compact if self.release.is_some() && release >= EXTENSIBLE_BY_DEFAULT => {
                "the compact binary format"
            }
            Format::Extensible if self.vtables && is_old => "vtable counts",
            Format::Extensible if self.version == Version::V104 && self.names_release_before(since::VERSION_104) => {
                "version 104 of the sample format"
            }
            Format::Extensible if self.md5_symbols && self.names_release_before(since::MD5_SYMBOLS) => {
                "a symbol list of MD5s"
            }
            Format::Text if self.split && is_old => "the marks of the split layout in text",
            _ if self.symbols.iter().any(|symbol| symbol.contains(&0)) => {
                return Err(Error::usage("a name for the symbol list holds a NUL"));
            }
            _ => return Ok(()),
        };
        Err(Error::unsupported(format_args!("LLVM {release} cannot read {unreadable}"))
            .with_remedy(Remedy::ChooseRelease))
    }
}

impl<'a> Plan<'a> {
    /// A plan without functions or symbols yet, unless the format cannot hold a profile of this kind.
    pub fn new(options: &'a WriteOptions, kind: Kind, names: &'a Names) -> Result<Self> {
        let format = options.format();
        let release = options.release();
        let keeps_vtables = match format {
            Format::Text => release >= VTABLES_AND_FLAT_MARKS,
            _ => format == Format::Extensible && options.vtables,
        };
        let unique_suffixes = kind.hashed_suffixes;
        let functions = &[];
        let symbols = &[];
        let plan = Self { options, format, release, kind, keeps_vtables, unique_suffixes, names, functions, symbols };
        match format {
            Format::Binary | Format::Compact if kind.context_sensitive || kind.probe_based => {
                let cause = "Profile encoding format unsupported for writing operations: a context-sensitive or \
                             probe-based profile needs the extensible binary format or text";
                Err(Error::unsupported(cause).with_remedy(Remedy::UseExtensibleFormat))
            }
            Format::Extensible if kind.context_sensitive && options.split => {
                let cause = "the split layout has no context table, so it cannot hold a context-sensitive profile";
                Err(Error::unsupported(cause).with_remedy(Remedy::ConvertLayout))
            }
            _ => Ok(plan),
        }
    }

    /// LLVM 13 and older spell out contexts in the name table, and have no metadata for inlinees.
    pub fn is_llvm_13(&self) -> bool {
        self.release < since::CONTEXT_TABLE && (self.format == Format::Text || !self.options.split)
    }

    /// Whether sections can be marked as context-sensitive, as flow-sensitive and as having unique suffixes.
    pub fn has_marks(&self) -> bool {
        self.format == Format::Extensible && self.release >= since::ATTRIBUTES
    }

    pub fn keeps_attributes(&self) -> bool {
        let has_place = self.format == Format::Text || self.format == Format::Extensible && self.kind.has_attributes();
        has_place && self.release >= since::ATTRIBUTES
    }

    pub fn has_md5_symbols(&self) -> bool {
        self.options.md5_symbols || matches!(self.symbols.first(), Some(NameRef::Md5(_)))
    }

    pub fn keeps_inlinee_metadata(&self) -> bool {
        !self.is_llvm_13() && (self.format == Format::Text || !self.kind.context_sensitive)
    }

    /// Whether the name table can say that names have unique suffixes. After LLVM 16, asking for MD5s leaves that out.
    pub fn marks_unique_suffixes(&self) -> bool {
        self.has_marks() && (!self.options.md5_names || self.release < EXTENSIBLE_BY_DEFAULT)
    }

    /// Whether any of these names, which are in order, is known only by its MD5.
    pub fn has_md5(&self, names: &[NameId]) -> bool {
        names.first().is_some_and(|&first| matches!(self.names.get(first), NameRef::Md5(_)))
    }

    pub fn has_md5_table(&self, names: &[NameId]) -> bool {
        self.format == Format::Extensible && (self.options.md5_names || self.has_md5(names))
    }
}

/// Splits functions into runs of about equal work, since the hottest are far larger than the rest.
pub(super) fn tasks<'f>(functions: &'f [&'f Node]) -> Vec<&'f [&'f Node]> {
    let mut entries = 0;
    let is_full = |function: &&Node| {
        entries = if entries >= TASK_ENTRIES { 0 } else { entries } + function.entries.len() + 4;
        entries >= TASK_ENTRIES
    };
    functions.split_inclusive(is_full).collect()
}

pub(super) fn encode_each(functions: &[&Node], encode: impl Fn(&mut Vec<u8>, &Node) + Sync) -> Pieces {
    encode_tasks(functions, |out, task| task.iter().for_each(|function| encode(out, function)))
}

pub(super) fn encode_tasks(functions: &[&Node], encode: impl Fn(&mut Vec<u8>, &[&Node]) + Sync) -> Pieces {
    let pieces = tasks(functions).into_par_iter().map(|task| {
        let mut out = Vec::new();
        encode(&mut out, task);
        out
    });
    pieces.collect()
}
