//! The section table of an extensible binary profile, which follows its header.
//!
//! ```text
//! count      u64
//! sections   for each: type, flags, offset in the file and size, all u64
//! ```
//!
//! A compressed section holds its plain size and its packed size as LEB128, and then a zlib stream.

use super::header::{malformed, read_header};
use super::names::SampleName;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Fault, Location, Result};
use crate::profile::since;

pub(super) const SUMMARY: u64 = 1;
pub(super) const NAMES: u64 = 2;
pub(super) const SYMBOLS: u64 = 3;
pub(super) const OFFSETS: u64 = 4;
pub(super) const METADATA: u64 = 5;
pub(super) const CONTEXTS: u64 = 6;
pub(super) const RECORDS: u64 = 32;
/// What takes the place of the records in a composite profile of LLVM 24.
const COMPOSITE_RECORDS: u64 = 33;

/// The low half of the flags is the same for all sections; the high half depends on the type.
pub(super) mod flag {
    pub const COMPRESSED: u64 = 1;
    pub const FLAT: u64 = 1 << 1;

    pub const PARTIAL: u64 = 1 << 32;
    pub const CONTEXT_SENSITIVE: u64 = 1 << 33;
    pub const FLOW_SENSITIVE: u64 = 1 << 34;
    pub const PRE_INLINED: u64 = 1 << 36;
    pub const VTABLES: u64 = 1 << 37;

    pub const MD5: u64 = 1 << 32;
    pub const FIXED_LENGTH: u64 = 1 << 33;
    pub const UNIQUE_SUFFIXES: u64 = 1 << 34;
    pub const INDEXED_NAMES: u64 = 1 << 35;

    pub const ORDERED: u64 = 1 << 32;
    pub const INDEXED_OFFSETS: u64 = 1 << 33;

    pub const CHECKSUMS: u64 = 1 << 32;
    pub const ATTRIBUTES: u64 = 1 << 33;
}

const INDEXED_TABLE: &str =
    "is an indexed MD5 table of LLVM 24, whose layout is not known yet; have LLVM write plain tables";

type FlagLabels = &'static [(u64, &'static str)];

const COMMON_LABELS: FlagLabels = &[(flag::COMPRESSED, "compressed"), (flag::FLAT, "flat")];

/// Each type with the name and the flags that LLVM shows, in its order.
const TYPES: [(u64, &str, FlagLabels); 7] = [
    (
        SUMMARY,
        "ProfileSummarySection",
        &[
            (flag::PARTIAL, "partial"),
            (flag::CONTEXT_SENSITIVE, "context"),
            (flag::PRE_INLINED, "preInlined"),
            (flag::FLOW_SENSITIVE, "fs-discriminator"),
            (flag::VTABLES, ""),
        ],
    ),
    (
        NAMES,
        "NameTableSection",
        &[(flag::FIXED_LENGTH, "fixlenmd5"), (flag::MD5, "md5"), (flag::UNIQUE_SUFFIXES, "uniq")],
    ),
    (SYMBOLS, "ProfileSymbolListSection", &[(flag::MD5, "md5")]),
    (OFFSETS, "FuncOffsetTableSection", &[(flag::ORDERED, "ordered")]),
    (METADATA, "FunctionMetadata", &[(flag::CHECKSUMS, "probe"), (flag::ATTRIBUTES, "attr")]),
    (CONTEXTS, "CSNameTableSection", &[]),
    (RECORDS, "LBRProfileSection", &[]),
];

/// An entry of the section table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SampleSection {
    pub kind: u64,
    pub flags: u64,
    pub offset: u64,
    pub size: u64,
}

/// The section table of an extensible binary profile, whose sections all lie within `bytes`.
pub(crate) fn sections(bytes: &[u8]) -> Result<Vec<SampleSection>> {
    let (_, mut cursor) = read_header(bytes)?;
    let mut sections = Vec::new();
    let mut sizes = 0u64;
    for _ in 0..cursor.u64()? {
        let section =
            SampleSection { kind: cursor.u64()?, flags: cursor.u64()?, offset: cursor.u64()?, size: cursor.u64()? };
        section.stored(bytes)?;
        sizes += section.size;
        if sizes > bytes.len() as u64 {
            return Err(malformed(&cursor, "its sections overlap"));
        }
        sections.push(section);
    }
    Ok(sections)
}

/// LLVM 13 has no context table. Nor has the split layout, which is told by its flat sections.
pub(crate) fn is_llvm_13(sections: &[SampleSection]) -> bool {
    !sections.iter().any(|section| section.kind == CONTEXTS || section.has(flag::FLAT))
}

impl SampleSection {
    pub(super) const ENTRY_SIZE: usize = 32;

    fn described(&self) -> Option<(&'static str, FlagLabels)> {
        TYPES.iter().find(|&&(kind, ..)| kind == self.kind).map(|&(_, name, labels)| (name, labels))
    }

    pub fn name(&self) -> &'static str {
        self.described().map_or("UnknownSection", |(name, _)| name)
    }

    /// The flags as LLVM lists them.
    pub fn labels(&self) -> impl Iterator<Item = &'static str> {
        let implied = if self.kind == NAMES && self.has(flag::FIXED_LENGTH) { flag::MD5 } else { 0 };
        let labels = COMMON_LABELS.iter().chain(self.described().map_or(&[][..], |(_, labels)| labels));
        labels.filter(move |&&(flag, label)| self.has(flag & !implied) && !label.is_empty()).map(|&(_, label)| label)
    }

    pub fn announces_vtables(&self) -> bool {
        self.kind == SUMMARY && self.has(flag::VTABLES)
    }

    pub(super) fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// The oldest LLVM release that knows its flags, where they show any.
    pub fn first_release(&self) -> u32 {
        match self.kind {
            SYMBOLS if self.has(flag::MD5) => since::MD5_SYMBOLS,
            SUMMARY if self.has(flag::VTABLES) => since::VTABLES_AND_FLAT_MARKS,
            SUMMARY if self.has(flag::CONTEXT_SENSITIVE | flag::FLOW_SENSITIVE) => since::ATTRIBUTES,
            NAMES if self.has(flag::UNIQUE_SUFFIXES) => since::ATTRIBUTES,
            METADATA if self.has(flag::ATTRIBUTES) => since::ATTRIBUTES,
            _ => 0,
        }
    }

    /// Whether it has anything to read. A flag that is not known could change what that means.
    pub(super) fn is_read(&self) -> Result<bool> {
        let refuse = |cause: &dyn std::fmt::Display| Err(Error::unsupported(cause).at_offset(self.offset as usize));
        match self.kind {
            _ if self.size == 0 => return Ok(false),
            COMPOSITE_RECORDS => return refuse(&"it is a composite profile of LLVM 24, whose layout is not known yet"),
            NAMES | OFFSETS
                if self.has(if self.kind == NAMES { flag::INDEXED_NAMES } else { flag::INDEXED_OFFSETS }) =>
            {
                return refuse(&format_args!("{} {INDEXED_TABLE}", self.name()));
            }
            _ => {}
        }
        let Some((name, labels)) = self.described() else { return Ok(false) };
        match COMMON_LABELS.iter().chain(labels).fold(self.flags, |unknown, (flag, _)| unknown & !flag) {
            0 => Ok(true),
            unknown => {
                let bit = unknown.trailing_zeros();
                refuse(&format_args!("{name} has the unknown flag bit {bit}; it may be from a newer LLVM"))
            }
        }
    }

    /// Its bytes as the file has them.
    pub(super) fn stored<'a>(&self, file: &'a [u8]) -> Result<Cursor<'a>> {
        let stored = if self.size == 0 { Ok(Cursor::new(&[])) } else { Cursor::at(file, self.offset) };
        stored.and_then(|mut rest| rest.section(self.size)).map_err(|error| error.context(self.name()))
    }

    /// Calls `read` with a cursor over `payload`, which it must use up.
    pub(super) fn read<'a, T>(&self, payload: &'a [u8], read: impl FnOnce(&mut Cursor<'a>) -> Result<T>) -> Result<T> {
        let compressed = self.has(flag::COMPRESSED);
        let mut cursor = Cursor::with_offset(payload, if compressed { 0 } else { self.offset as usize });
        let result = read(&mut cursor).and_then(|value| match cursor.rest().len() {
            0 => Ok(value),
            left => Err(malformed(&cursor, format_args!("{left} bytes are left over"))),
        });
        result.map_err(|error| match error.location() {
            Some(Location::Offset(inner)) if compressed => {
                let cause = format_args!("{}, at byte {inner} once inflated: {}", self.name(), error.message());
                Error::new(error.kind(), cause).at_offset(self.offset as usize)
            }
            _ if error.fault() == Fault::System => error,
            _ => error.context(self.name()),
        })
    }
}

/// How a table holds its names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NameForm {
    Text,
    ShortMd5,
    FixedMd5,
}

impl NameForm {
    pub fn of(section: &SampleSection) -> Self {
        match (section.has(flag::FIXED_LENGTH), section.has(flag::MD5)) {
            (true, _) => Self::FixedMd5,
            (false, true) => Self::ShortMd5,
            (false, false) => Self::Text,
        }
    }

    #[inline]
    pub fn read<'a>(self, cursor: &mut Cursor<'a>) -> Result<SampleName<'a>> {
        match self {
            Self::Text => cursor.c_string().map(SampleName::Text),
            Self::ShortMd5 => cursor.uleb().map(SampleName::Md5),
            Self::FixedMd5 => cursor.u64().map(SampleName::Md5),
        }
    }
}

/// What each entry of the metadata section has.
#[derive(Clone, Copy)]
pub(super) struct MetadataFields {
    pub checksum: bool,
    pub attributes: bool,
    pub inlinees: bool,
}
