//! Reading a whole file in one of the binary encodings.

use rayon::prelude::*;

use super::metadata::Fields;
use super::records::{Found, RecordReader, read_offsets};
use super::sections::{self, Section, flag, sections};
use super::tables::{NameForm, Tables};
use super::{malformed, open};
use crate::codec::Cursor;
use crate::error::Result;
use crate::sample::contents::{Contents, Encoding, Reading, first_error};
use crate::sample::names::NameRef;
use crate::sample::summary::Summary;
use crate::warning::{Warning, WarningKind};

pub(in crate::sample) fn read(bytes: &[u8], encoding: Encoding, reading: Reading<'_>) -> Result<Contents> {
    let contents = Contents::new(encoding, Default::default());
    let mut reader = Reader { tables: Tables::new(reading), contents, found: Found::default(), has_vtables: false };
    if encoding == Encoding::Extensible { reader.extensible(bytes) } else { reader.plain(bytes) }?;
    if let Some(summary) = &reader.contents.summary {
        reader.found.check(summary, &Cursor::at(bytes, bytes.len() as u64)?)?;
    }
    Ok(reader.contents)
}

struct Reader<'a> {
    tables: Tables<'a>,
    contents: Contents,
    found: Found,
    has_vtables: bool,
}

impl Reader<'_> {
    /// The binary and the compact encoding.
    fn plain(&mut self, bytes: &[u8]) -> Result<()> {
        let mut cursor = open(bytes)?;
        self.contents.kind = self.tables.reading.assumed_kind();
        self.tables.mask = self.tables.reading.mask(self.contents.kind);
        self.contents.summary = Some(Summary::read(&mut cursor)?);
        let compact = self.contents.encoding == Encoding::Compact;
        self.tables.read_names(&mut cursor, if compact { NameForm::ShortMd5 } else { NameForm::Text })?;
        let (mut records, mut listed) = (cursor, Vec::new());
        if compact {
            let length = cursor.u64()?.checked_sub(cursor.offset() as u64);
            records = cursor.section(length.ok_or_else(|| malformed(&cursor, "the offset table is misplaced"))?)?;
            listed = read_offsets(&mut cursor)?;
            self.note_excess(cursor.rest().len() as u64);
        }
        let offsets = (listed, records.offset());
        let reader = RecordReader { tables: &self.tables, has_vtables: false };
        reader.read(&mut records, offsets, (&mut self.contents, &mut self.found))
    }

    fn extensible(&mut self, bytes: &[u8]) -> Result<()> {
        let all = sections(bytes)?;
        let end = all.iter().filter(|section| section.size != 0).map(|section| section.offset + section.size).max();
        self.note_excess(end.map_or(0, |end| bytes.len() as u64 - end));
        let is_llvm_13 = sections::is_llvm_13(&all);
        let mut wanted: Vec<Section> = Vec::new();
        for &section in &all {
            if !section.is_read()? {
                continue;
            }
            let repeats = wanted.iter().filter(|earlier| earlier.kind == section.kind).count();
            if repeats > usize::from(matches!(section.kind, sections::OFFSETS | sections::RECORDS)) {
                return Err(malformed(
                    &Cursor::at(bytes, section.offset)?,
                    format_args!("{} is repeated", section.name()),
                ));
            }
            wanted.push(section);
        }
        // LLVM takes a file without a summary. But where a section is skipped, that may be the summary, damaged.
        if !wanted.iter().any(|section| section.kind == sections::SUMMARY) && wanted.len() < all.len().max(1) {
            return Err(malformed(&open(bytes)?, "there is no summary"));
        }
        let payloads = first_error(wanted.par_iter().map(|section| section.payload(bytes)))?;
        let mut listed = Vec::new();
        for (section, payload) in wanted.iter().zip(payloads) {
            section.read(&payload, |cursor| match section.kind {
                sections::OFFSETS => read_offsets(cursor).map(|offsets| listed = offsets),
                sections::RECORDS => {
                    self.check_contexts(cursor, is_llvm_13)?;
                    let reader = RecordReader { tables: &self.tables, has_vtables: self.has_vtables };
                    reader.read(cursor, (std::mem::take(&mut listed), 0), (&mut self.contents, &mut self.found))
                }
                _ => self.other_section(section, cursor, is_llvm_13),
            })?;
        }
        Ok(())
    }

    fn check_contexts(&mut self, cursor: &Cursor<'_>, is_llvm_13: bool) -> Result<()> {
        match (self.contents.kind.context_sensitive && self.tables.contexts.is_none(), is_llvm_13) {
            (false, _) => Ok(()),
            (true, true) => self.tables.parse_contexts_in_names(),
            (true, false) => Err(malformed(cursor, "the profile is context-sensitive and has no context table")),
        }
    }

    fn other_section(&mut self, section: &Section, cursor: &mut Cursor<'_>, is_llvm_13: bool) -> Result<()> {
        let (kind, names) = (&mut self.contents.kind, self.tables.reading.names);
        match section.kind {
            sections::SUMMARY => {
                kind.context_sensitive = section.has(flag::CONTEXT_SENSITIVE);
                kind.flow_sensitive = section.has(flag::FLOW_SENSITIVE);
                kind.pre_inlined = section.has(flag::PRE_INLINED);
                (self.tables.mask, self.has_vtables) = (self.tables.reading.mask(*kind), section.has(flag::VTABLES));
                self.contents.summary = Some(Summary::read(cursor)?);
            }
            sections::NAMES => {
                kind.hashed_suffixes = section.has(flag::UNIQUE_SUFFIXES) && NameForm::of(section) != NameForm::Text;
                self.tables.read_names(cursor, NameForm::of(section))?;
            }
            sections::CONTEXTS => {
                self.tables.contexts = Some(self.tables.read_contexts(cursor)?).filter(|_| kind.context_sensitive);
            }
            sections::SYMBOLS => {
                let mut symbols = Vec::new();
                while !cursor.is_empty() {
                    symbols.push(NameRef::Text(cursor.c_string()?));
                }
                self.contents.symbols = names.intern_all(&symbols)?.0;
            }
            _ => {
                kind.probe_based = section.has(flag::CHECKSUMS);
                let inlinees = !kind.context_sensitive && !is_llvm_13;
                let fields = Fields { checksum: kind.probe_based, attributes: section.has(flag::ATTRIBUTES), inlinees };
                fields.read(cursor, &self.tables, &mut self.contents)?;
            }
        }
        Ok(())
    }

    fn note_excess(&mut self, bytes: u64) {
        if bytes != 0 {
            let finding = format_args!("dropped {bytes} bytes that follow the end of the profile");
            self.contents.warnings.push(Warning::new(WarningKind::DataDropped, finding));
        }
    }
}
