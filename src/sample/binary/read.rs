//! Reading a whole file in one of the binary encodings.

use rayon::prelude::*;

use super::metadata::Fields;
use super::numbers::{malformed, open};
use super::records::{Found, OffsetTable, RecordReader};
use super::sections::{self, Section, flag, sections};
use super::symbols;
use super::tables::{NameForm, Tables};
use crate::codec::Cursor;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::profile::since;
use crate::sample::contents::{Batch, Chunk, Contents, Encoding, ReadOptions};
use crate::sample::options::Version;
use crate::sample::summary::Summary;
use crate::sample::tasks::first_error;

pub(in crate::sample) fn read(bytes: &[u8], encoding: Encoding, options: ReadOptions) -> Result<Contents<'static>> {
    let contents = Contents::new(encoding, Default::default());
    let (tables, batches, found) = Default::default();
    let mut reader = Reader { options, tables, contents, batches, found, has_vtables: false, is_llvm_13: false };
    let (version, cursor) = open(bytes)?;
    if version == Version::V104 {
        reader.needs_release(since::VERSION_104);
    }
    if encoding == Encoding::Extensible { reader.extensible(bytes, cursor) } else { reader.plain(cursor) }?;
    let Reader { tables, mut contents, batches, found, .. } = reader;
    if let Some(summary) = &contents.summary {
        found.check(summary, &Cursor::at(bytes, bytes.len() as u64)?)?;
    }
    contents.chunks.push(Chunk { dictionary: tables.dictionary, batches });
    Ok(contents)
}

struct Reader {
    options: ReadOptions,
    tables: Tables,
    contents: Contents<'static>,
    batches: Vec<Batch>,
    found: Found,
    has_vtables: bool,
    /// Whether the file has the layout of LLVM 13 and older.
    is_llvm_13: bool,
}

impl Reader {
    /// The binary and the compact encoding.
    fn plain(&mut self, mut cursor: Cursor<'_>) -> Result<()> {
        self.contents.kind = self.options.assumed_kind();
        self.tables.fields.mask = self.options.mask(self.contents.kind);
        self.contents.summary = Some(Summary::read(&mut cursor)?);
        let compact = self.contents.encoding == Encoding::Compact;
        self.tables.read_names(&mut cursor, if compact { NameForm::ShortMd5 } else { NameForm::Text })?;
        let mut records = cursor;
        let mut offsets = OffsetTable::default();
        if compact {
            let length = cursor.u64()?.checked_sub(cursor.offset() as u64);
            records = cursor.section(length.ok_or_else(|| malformed(&cursor, "the offset table is misplaced"))?)?;
            offsets = OffsetTable { base: records.offset() as u64, ..OffsetTable::read(&mut cursor)? };
            self.note_excess(cursor.rest().len() as u64);
        }
        self.records(&mut records, offsets)
    }

    fn records(&mut self, cursor: &mut Cursor<'_>, offsets: OffsetTable) -> Result<()> {
        let reader = RecordReader { tables: &self.tables, has_vtables: self.has_vtables };
        self.batches.extend(reader.read(cursor, offsets, &mut self.found)?);
        Ok(())
    }

    fn extensible(&mut self, bytes: &[u8], table: Cursor<'_>) -> Result<()> {
        let all = sections(bytes)?;
        let end = all.iter().filter(|section| section.size != 0).map(|section| section.offset + section.size).max();
        self.note_excess(end.map_or(0, |end| bytes.len() as u64 - end));
        self.is_llvm_13 = sections::is_llvm_13(&all);
        let mut wanted: Vec<Section> = Vec::new();
        for &section in &all {
            if !section.is_read()? {
                continue;
            }
            let repeats = wanted.iter().filter(|earlier| earlier.kind == section.kind).count();
            if repeats > usize::from(matches!(section.kind, sections::OFFSETS | sections::RECORDS)) {
                let cause = format!("{} is repeated", section.name());
                return Err(malformed(&Cursor::at(bytes, section.offset)?, cause));
            }
            wanted.push(section);
        }
        // LLVM takes a file without a summary. But where a section is skipped, that may be the summary, damaged.
        if !wanted.iter().any(|section| section.kind == sections::SUMMARY) && wanted.len() < all.len().max(1) {
            return Err(malformed(&table, "there is no summary"));
        }
        let payloads = first_error(wanted.par_iter().map(|section| section.payload(bytes)))?;
        let mut offsets = OffsetTable::default();
        for (section, payload) in wanted.iter().zip(payloads) {
            section.read(&payload, |cursor| match section.kind {
                sections::OFFSETS => OffsetTable::read(cursor).map(|table| offsets = table),
                sections::RECORDS => {
                    self.check_contexts(cursor)?;
                    self.records(cursor, std::mem::take(&mut offsets))
                }
                _ => self.other_section(section, cursor),
            })?;
        }
        if !self.is_llvm_13 {
            self.needs_release(since::CONTEXT_TABLE);
        }
        Ok(())
    }

    fn check_contexts(&mut self, cursor: &Cursor<'_>) -> Result<()> {
        let kind = &mut self.contents.kind;
        kind.context_sensitive |= self.is_llvm_13 && self.tables.has_contexts_in_names();
        match (kind.context_sensitive && self.tables.contexts.is_none(), self.is_llvm_13) {
            (false, _) => Ok(()),
            (true, true) => self.tables.parse_contexts_in_names(),
            (true, false) => Err(malformed(cursor, "the profile is context-sensitive and has no context table")),
        }
    }

    fn other_section(&mut self, section: &Section, cursor: &mut Cursor<'_>) -> Result<()> {
        self.needs_release(section.first_release());
        let kind = &mut self.contents.kind;
        match section.kind {
            sections::SUMMARY => {
                kind.context_sensitive = section.has(flag::CONTEXT_SENSITIVE);
                kind.flow_sensitive = section.has(flag::FLOW_SENSITIVE);
                kind.pre_inlined = section.has(flag::PRE_INLINED);
                self.tables.fields.mask = self.options.mask(*kind);
                self.has_vtables = section.has(flag::VTABLES);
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
                let form = if section.has(flag::MD5) { NameForm::FixedMd5 } else { NameForm::Text };
                self.contents.symbols = symbols::read(cursor, form)?;
            }
            _ => {
                kind.probe_based = section.has(flag::CHECKSUMS);
                let inlinees = !kind.context_sensitive && !self.is_llvm_13;
                let fields = Fields { checksum: kind.probe_based, attributes: section.has(flag::ATTRIBUTES), inlinees };
                self.batches.push(fields.read(cursor, &self.tables)?);
            }
        }
        Ok(())
    }

    fn needs_release(&mut self, release: u32) {
        self.contents.first_release = self.contents.first_release.max(release);
    }

    fn note_excess(&mut self, bytes: u64) {
        if bytes != 0 {
            let finding = format_args!("dropped {bytes} bytes that follow the end of the profile");
            self.contents.warnings.push(Warning::new(WarningKind::DataDropped, finding));
        }
    }
}
