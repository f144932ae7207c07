//! Reading a whole file in one of the binary encodings, as LLVM's `SampleProfileReaderBinary` and its subclasses do.
//!
//! ```text
//! plain        header, summary, name table, records
//! compact      header, summary, MD5s, the u64 offset of the offset table, records, offset table
//! extensible   header, section table, sections
//! ```

use std::io::{BufReader, Read};
use std::ops::Deref;

use rayon::prelude::*;

use super::records::{OffsetTable, RecordAmounts, RecordBatch, RecordKind, RecordReader};
use super::tables::{FileTables, SubjectTable};
use crate::codec::{Cursor, zlib};
use crate::diagnostic::{Error, ErrorKind, Result, Warning, WarningKind};
use crate::profile::{FileFormat, since};
use crate::sample::header::{SampleEncoding, malformed, read_header};
use crate::sample::kind::Kind;
use crate::sample::options::Version;
use crate::sample::read::contents::{InputFacts, RecordSubject, SampleReadOptions};
use crate::sample::sections::{self, MetadataFields, NameForm, SampleSection, flag, sections};
use crate::sample::summary::Summary;
use crate::sample::tasks::first_error;

/// Where the tables and the records of a file go: into memory, or into the store.
pub(in crate::sample::read) trait BinarySink: Sync {
    type Inflated: Deref<Target = [u8]> + Send;

    fn inflate(&self, packed: &[u8], plain_size: u64) -> Result<Self::Inflated>;

    fn take_names(&mut self, cursor: &mut Cursor<'_>, count: u64, form: NameForm) -> Result<()>;

    /// Takes all the names that are left.
    fn take_symbols(&mut self, cursor: &mut Cursor<'_>, form: NameForm) -> Result<()>;

    fn take_contexts(&mut self, cursor: &mut Cursor<'_>, count: u64, tables: &FileTables) -> Result<()>;

    fn has_contexts_in_names(&self) -> Result<bool>;

    /// What each name stands for in a profile of LLVM 13 or older, where any may be a context.
    fn parse_contexts_in_names(&mut self) -> Result<Vec<RecordSubject>>;

    /// Takes all the records that are left, and checks them against `offsets`. It shows each batch to `note`.
    fn take_records(
        &mut self,
        cursor: &mut Cursor<'_>,
        reader: RecordReader<'_>,
        offsets: OffsetTable<'_>,
        note: impl FnMut(&RecordBatch),
    ) -> Result<()>;
}

/// Checks a file whole, and gives what it holds to `sink`.
pub(in crate::sample::read) fn read_into(
    bytes: &[u8],
    encoding: SampleEncoding,
    options: SampleReadOptions,
    sink: &mut impl BinarySink,
) -> Result<InputFacts> {
    let mut file = BinaryFile {
        options,
        sink,
        tables: FileTables::default(),
        facts: InputFacts::new(encoding, Kind::default()),
        amounts: RecordAmounts::default(),
        has_vtables: false,
        is_llvm_13: false,
    };
    let (version, cursor) = read_header(bytes)?;
    if version == Version::V104 {
        file.facts.note_release(since::VERSION_104);
    }
    if encoding == SampleEncoding::Extensible { file.read_extensible(bytes, cursor) } else { file.read_plain(cursor) }?;
    if let Some(summary) = &file.facts.summary {
        file.amounts.check(summary, &Cursor::at(bytes, bytes.len() as u64)?)?;
    }
    Ok(file.facts)
}

/// Inflates a section for a sink. Every error of the stream is the fault of the file.
pub(in crate::sample::read) fn inflater(packed: impl Read, plain_size: u64) -> impl Read {
    zlib::Inflater::new(BufReader::new(packed), plain_size)
}

struct BinaryFile<'s, S> {
    options: SampleReadOptions,
    sink: &'s mut S,
    tables: FileTables,
    facts: InputFacts,
    amounts: RecordAmounts,
    has_vtables: bool,
    /// Whether the file has the layout of LLVM 13 and older.
    is_llvm_13: bool,
}

/// The plain bytes of a section.
enum SectionPayload<'a, I> {
    InFile(&'a [u8]),
    Inflated(I),
}

impl<S: BinarySink> BinaryFile<'_, S> {
    /// The binary and the compact encoding.
    fn read_plain(&mut self, mut cursor: Cursor<'_>) -> Result<()> {
        self.facts.kind = self.options.assumed_kind();
        self.tables.fields.mask = self.options.mask(self.facts.kind);
        self.facts.summary = Some(Summary::read(&mut cursor)?);
        let counts = RecordKind::Counts { has_vtables: false };
        if self.facts.encoding != SampleEncoding::Compact {
            self.read_names(&mut cursor, NameForm::Text)?;
            return self.read_records(&mut cursor, counts, OffsetTable::default());
        }
        self.read_names(&mut cursor, NameForm::ShortMd5)?;
        let length = cursor.u64()?.checked_sub(cursor.offset() as u64);
        let mut records = cursor.section(length.ok_or_else(|| malformed(&cursor, "the offset table is misplaced"))?)?;
        let offsets = OffsetTable::read(&mut cursor, records.offset() as u64)?;
        self.note_excess(cursor)?;
        self.read_records(&mut records, counts, offsets)
    }

    fn read_extensible(&mut self, bytes: &[u8], table: Cursor<'_>) -> Result<()> {
        let all = sections(bytes)?;
        let ends = all.iter().filter(|section| section.size != 0).map(|section| section.offset + section.size);
        self.note_excess(Cursor::at(bytes, ends.max().unwrap_or(bytes.len() as u64))?)?;
        self.is_llvm_13 = sections::is_llvm_13(&all);
        let wanted = sections_to_read(bytes, &all, &table)?;
        let sink = &*self.sink;
        let payloads = first_error(wanted.par_iter().map(|section| payload_of(section, bytes, sink)))?;

        let mut offsets = OffsetTable::default();
        for (section, payload) in wanted.iter().zip(&payloads) {
            let payload = match payload {
                SectionPayload::InFile(bytes) => bytes,
                SectionPayload::Inflated(bytes) => &bytes[..],
            };
            self.facts.note_release(section.first_release());
            section.read(payload, |cursor| match section.kind {
                sections::OFFSETS => OffsetTable::read(cursor, 0).map(|table| offsets = table),
                sections::RECORDS => {
                    self.check_contexts(cursor)?;
                    let counts = RecordKind::Counts { has_vtables: self.has_vtables };
                    self.read_records(cursor, counts, std::mem::take(&mut offsets))
                }
                _ => self.read_other_section(section, cursor),
            })?;
        }
        if !self.is_llvm_13 {
            self.facts.note_release(since::CONTEXT_TABLE);
        }
        Ok(())
    }

    fn read_other_section(&mut self, section: &SampleSection, cursor: &mut Cursor<'_>) -> Result<()> {
        let kind = &mut self.facts.kind;
        match section.kind {
            sections::SUMMARY => {
                kind.context_sensitive = section.has(flag::CONTEXT_SENSITIVE);
                kind.flow_sensitive = section.has(flag::FLOW_SENSITIVE);
                kind.pre_inlined = section.has(flag::PRE_INLINED);
                kind.partial = section.has(flag::PARTIAL);
                self.tables.fields.mask = self.options.mask(*kind);
                self.has_vtables = section.has(flag::VTABLES);
                self.facts.summary = Some(Summary::read(cursor)?);
                Ok(())
            }
            sections::NAMES => {
                kind.hashed_suffixes = section.has(flag::UNIQUE_SUFFIXES) && NameForm::of(section) != NameForm::Text;
                self.read_names(cursor, NameForm::of(section))
            }
            sections::CONTEXTS => {
                let count = cursor.uleb()?;
                if kind.context_sensitive {
                    self.tables.subjects = SubjectTable::Contexts(count as usize);
                }
                self.sink.take_contexts(cursor, count, &self.tables)
            }
            sections::SYMBOLS => {
                self.facts.has_symbols = !cursor.is_empty();
                self.sink.take_symbols(cursor, if section.has(flag::MD5) { NameForm::FixedMd5 } else { NameForm::Text })
            }
            _ => {
                kind.probe_based = section.has(flag::CHECKSUMS);
                let fields = MetadataFields {
                    checksum: kind.probe_based,
                    attributes: section.has(flag::ATTRIBUTES),
                    inlinees: !kind.context_sensitive && !self.is_llvm_13,
                };
                self.read_records(cursor, RecordKind::Metadata(fields), OffsetTable::default())
            }
        }
    }

    fn read_names(&mut self, cursor: &mut Cursor<'_>, form: NameForm) -> Result<()> {
        let count = cursor.uleb()?;
        self.sink.take_names(cursor, count, form)?;
        self.tables.fields.name_count = count as usize;
        Ok(())
    }

    fn read_records(&mut self, cursor: &mut Cursor<'_>, kind: RecordKind, offsets: OffsetTable<'_>) -> Result<()> {
        self.sink.take_records(cursor, RecordReader { tables: &self.tables, kind }, offsets, |read| {
            self.amounts.add(read.amounts);
            self.facts.note_records(&read.batch);
        })
    }

    /// Makes sure that the records of a context-sensitive profile have a table of contexts to refer to.
    fn check_contexts(&mut self, cursor: &Cursor<'_>) -> Result<()> {
        let kind = &mut self.facts.kind;
        kind.context_sensitive |= self.is_llvm_13 && self.sink.has_contexts_in_names()?;
        if kind.context_sensitive && matches!(self.tables.subjects, SubjectTable::Names) {
            if !self.is_llvm_13 {
                return Err(malformed(cursor, "the profile is context-sensitive and has no context table"));
            }
            self.tables.subjects = SubjectTable::ContextsInNames(self.sink.parse_contexts_in_names()?);
        }
        Ok(())
    }

    /// Handles bytes after the end of the profile. LLVM ignores them, and so loses all of a second profile that was
    /// appended.
    fn note_excess(&mut self, excess: Cursor<'_>) -> Result<()> {
        if self.options.exact
            && FileFormat::of(&excess.rest()[..excess.rest().len().min(16)]) == FileFormat::SampleBinary
        {
            return Err(malformed(&excess, "another profile follows this one; give each as a file of its own"));
        }
        if !excess.is_empty() {
            let finding = format!("dropped {} bytes that follow the end of the profile", excess.rest().len());
            self.facts.warnings.push(Warning::new(WarningKind::DataDropped, finding));
        }
        Ok(())
    }
}

/// The sections that are known and hold something, in the order of the table.
fn sections_to_read(bytes: &[u8], all: &[SampleSection], table: &Cursor<'_>) -> Result<Vec<SampleSection>> {
    let mut wanted: Vec<SampleSection> = Vec::new();
    for &section in all {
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
        return Err(malformed(table, "there is no summary"));
    }
    Ok(wanted)
}

fn payload_of<'a, S: BinarySink>(
    section: &SampleSection,
    file: &'a [u8],
    sink: &S,
) -> Result<SectionPayload<'a, S::Inflated>> {
    let mut stored = section.stored(file)?;
    if !section.has(flag::COMPRESSED) {
        return Ok(SectionPayload::InFile(stored.rest()));
    }
    let plain_size = stored.uleb()?;
    let packed_size = stored.uleb()?;
    let packed = stored.take(packed_size)?;
    let inflated = zlib::check_stated_size(packed, plain_size).and_then(|()| sink.inflate(packed, plain_size));
    inflated.map(SectionPayload::Inflated).map_err(|error: Error| match error.kind() {
        ErrorKind::Malformed | ErrorKind::Limit => error.at_offset(section.offset as usize).context(section.name()),
        _ => error,
    })
}
