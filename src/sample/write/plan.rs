//! What one write puts out: its format, and what the reading release allows.

use std::sync::Arc;

use super::symbols::SymbolList;
use crate::diagnostic::{Error, Remedy, Result};
use crate::profile::since::{EXTENSIBLE_BY_DEFAULT, VTABLES_AND_FLAT_MARKS};
use crate::profile::{Release, since};
use crate::sample::kind::Kind;
use crate::sample::options::{Format, Version, WriteOptions};
use crate::sample::packed::NameTable;

#[derive(Clone, Copy)]
pub(super) struct WritePlan<'a> {
    pub options: &'a WriteOptions,
    pub format: Format,
    pub release: u32,
    pub kind: Kind,
    /// Whether to keep what LLVM drops unless it is asked for it.
    exact: bool,
    /// Whether vtable counts are written, where the functions have any.
    pub keeps_vtables: bool,
    /// Whether any name has a unique suffix. As in LLVM, those that a size limit drops count too.
    pub unique_suffixes: bool,
    pub names: &'a Arc<NameTable>,
    pub symbols: &'a SymbolList<'a>,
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

impl<'a> WritePlan<'a> {
    /// It fails if the format cannot hold a profile of this kind.
    pub fn new(
        options: &'a WriteOptions,
        kind: Kind,
        exact: bool,
        names: &'a Arc<NameTable>,
        symbols: &'a SymbolList<'a>,
    ) -> Result<Self> {
        let release = options.release();
        let is_plain = kind == Kind::default() && symbols.is_empty() && names.counts.bare == 0;
        // Every release reads the extensible format, so its default must lose nothing.
        let format = if exact && options.format.is_none() && !is_plain { Format::Extensible } else { options.format() };
        let keeps_vtables = release >= VTABLES_AND_FLAT_MARKS
            && (format == Format::Text || format == Format::Extensible && (options.vtables || exact));
        let unique_suffixes = kind.hashed_suffixes;
        let plan = Self { options, format, release, kind, exact, keeps_vtables, unique_suffixes, names, symbols };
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
        self.options.md5_symbols || self.symbols.has_bare
    }

    pub fn keeps_inlinee_metadata(&self) -> bool {
        !self.is_llvm_13() && (self.format == Format::Text || !self.kind.context_sensitive)
    }

    /// Whether the name table can say that names have unique suffixes.
    ///
    /// After LLVM 16, asking for MD5s leaves that out, and the compiler then finds no function that has a suffix.
    pub fn marks_unique_suffixes(&self) -> bool {
        self.has_marks() && (self.exact || !self.options.md5_names || self.release < EXTENSIBLE_BY_DEFAULT)
    }
}
