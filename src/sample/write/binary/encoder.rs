//! The payloads of a binary file as parts of known size, any of which a thread can encode in place.
//!
//! Names and records, which are nearly all of a file, are measured first and encoded straight into the output. The
//! small tables that depend on their sizes are encoded at once, and wait in the store.

use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;

use super::contexts::ContextTable;
use super::records::{ByteCounter, FunctionEncoder, NumberSink};
use crate::codec::leb128;
use crate::diagnostic::Result;
use crate::profile::store::{Cells, CellsBuilder, ListItems, LoadBuffer, Loaded, Packer, PieceList, Store};
use crate::sample::entry::FunctionBody;
use crate::sample::names::UNIQUE_SUFFIX;
use crate::sample::options::Format;
use crate::sample::packed::{BodyUnpacker, OrderedFunctions, PackedFunction, TableName};
use crate::sample::sections::{MetadataFields, NameForm};
use crate::sample::write::plan::WritePlan;
use crate::sample::write::survey::OutputSurvey;

pub(super) struct FilePart {
    pub size: u64,
    content: PartContent,
}

enum PartContent {
    Bytes(Vec<u8>),
    Stored(Cells),
    /// Those of the names with these indices that the output uses.
    Names(Range<usize>),
    /// The records that one part of the functions has for one group.
    Records {
        part: usize,
        group: RecordGroup,
    },
}

/// The split layout has a section of records for each group. Otherwise all functions are in the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RecordGroup {
    Main = 0,
    /// The functions without inlinees.
    Flat = 1,
}

impl FilePart {
    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, content: PartContent::Bytes(bytes) }
    }

    pub fn of_number(number: usize) -> Self {
        let mut bytes = Vec::new();
        leb128::write(&mut bytes, number as u64);
        Self::of_bytes(bytes)
    }

    /// A part for each cell.
    pub fn of_cells(cells: Cells) -> impl Iterator<Item = Self> {
        cells.split().into_iter().map(|cell| Self { size: cell.bytes() as u64, content: PartContent::Stored(cell) })
    }

    pub fn of_list(list: PieceList) -> Result<Vec<Self>> {
        Ok(Self::of_cells(list.into_cells()?).collect())
    }
}

pub(super) fn size_of_parts(parts: &[FilePart]) -> u64 {
    parts.iter().map(|part| part.size).sum()
}

pub(super) struct PartEncoder<'a> {
    pub plan: WritePlan<'a>,
    pub functions: OrderedFunctions<'static>,
    pub survey: OutputSurvey,
    pub contexts: Option<ContextTable>,
    pub name_form: NameForm,
    /// Whether every record ends with its vtable counts.
    pub has_vtables: bool,
}

/// What a thread keeps from one part to the next.
#[derive(Default)]
pub(super) struct EncoderBuffers {
    functions: LoadBuffer,
    names: ListItems,
    unpacker: BodyUnpacker,
}

/// What measuring the records has given.
pub(super) struct SizedRecords {
    /// For each part of the functions, the bytes and the number of its records in each group.
    parts: Vec<[(u64, usize); 2]>,
    /// For each function its index, its part, its group and where its record starts among those.
    offsets: Cells,
    pub metadata: Cells,
}

impl PartEncoder<'_> {
    /// The name table, and whether any of its names has a unique suffix.
    pub fn measure_names(&self) -> Result<(Vec<FilePart>, bool)> {
        let table = self.plan.names;
        let looks_for_suffixes = self.plan.marks_unique_suffixes();
        let by_thread = table.scan(|(parts, has_suffixes): &mut (Vec<_>, bool), number, indices, buffer| {
            let mut size = 0;
            for (_, name) in table.read(indices.clone(), buffer)?.filter(|&(id, _)| self.survey.uses(id)) {
                size += self.size_of_name(name) as u64;
                *has_suffixes = *has_suffixes || (looks_for_suffixes && name.text().contains_str(UNIQUE_SUFFIX));
            }
            parts.push((number, FilePart { size, content: PartContent::Names(indices) }));
            Ok(())
        })?;
        let has_suffixes = by_thread.iter().any(|&(_, has_suffixes)| has_suffixes);
        let mut numbered: Vec<_> = by_thread.into_iter().flat_map(|(parts, _)| parts).collect();
        numbered.sort_unstable_by_key(|&(number, _)| number);

        let contexts = self.contexts.as_ref().filter(|_| self.plan.is_llvm_13());
        let mut parts =
            vec![FilePart::of_number(self.survey.name_count() + contexts.map_or(0, |_| self.functions.len()))];
        parts.extend(numbered.into_iter().map(|(_, part)| part).filter(|part| part.size != 0));
        if let Some(contexts) = contexts {
            parts.extend(FilePart::of_cells(contexts.encoded.clone()));
        }
        Ok((parts, has_suffixes))
    }

    #[inline]
    fn size_of_name(&self, name: TableName<'_>) -> usize {
        match self.name_form {
            NameForm::Text => name.name.text().len() + 1,
            NameForm::ShortMd5 => leb128::length(name.md5),
            NameForm::FixedMd5 => size_of::<u64>(),
        }
    }

    /// Measures the records, and encodes the metadata if it has any `fields`.
    pub fn measure_records(&self, fields: Option<MetadataFields>) -> Result<SizedRecords> {
        let backing = &self.functions.cells().backing;
        let part_count = self.functions.cells().count();
        let offsets = Store::with_cells(Arc::clone(backing), part_count);
        let metadata = CellsBuilder::new(backing, part_count);
        let by_thread = self.functions.scan(|state: &mut (Vec<_>, BodyUnpacker, [Packer; 2]), part, functions| {
            let (sizes, unpacker, [offset_rows, entries]) = state;
            let mut groups = [(0, 0); 2];
            for (&function, index) in functions.iter().zip(self.indices_of(part, functions)?) {
                let body = unpacker.body(function);
                let group = self.group_of(body);
                let (bytes, count) = &mut groups[group as usize];
                if self.plan.format != Format::Binary {
                    let row = [index, part as u64, group as u64, *bytes];
                    offset_rows.pack_value(self.offset_cell(index, part), &row);
                }
                let mut encoder = FunctionEncoder::new(ByteCounter(*bytes), &self.survey, self.has_vtables);
                encoder.measure_record(index, function.totals(), body);
                *bytes = encoder.out.0;
                *count += 1;
                if let Some(fields) = fields {
                    entries.pack(part, 1, |out| {
                        FunctionEncoder::new(out, &self.survey, false).metadata(index, fields, body)
                    });
                }
            }
            sizes.push((part, groups));
            metadata.put(entries)?;
            offsets.put(offset_rows).map(drop)
        })?;
        let mut parts = vec![[(0, 0); 2]; part_count];
        for (part, groups) in by_thread.into_iter().flat_map(|(sizes, ..)| sizes) {
            parts[part] = groups;
        }
        Ok(SizedRecords { parts, offsets: offsets.into_cells()?, metadata: metadata.finish() })
    }

    /// LLVM 13 has its contexts in the name table, after the names.
    fn first_context_index(&self) -> u64 {
        if self.plan.is_llvm_13() { self.survey.name_count() as u64 } else { 0 }
    }

    /// What records and other sections call each function of a part.
    fn indices_of(&self, part: usize, functions: &[PackedFunction<'_>]) -> Result<Vec<u64>> {
        Ok(match &self.contexts {
            Some(contexts) => {
                contexts.indices_in(part)?.into_iter().map(|index| self.first_context_index() + index).collect()
            }
            None => functions.iter().map(|function| self.survey.index_of(function.name())).collect(),
        })
    }

    /// An offset table lists contexts in their own order, and other functions in that of their records.
    fn offset_cell(&self, index: u64, part: usize) -> usize {
        if self.contexts.is_none() {
            return part;
        }
        ((index - self.first_context_index()) * self.functions.cells().count() as u64 / self.functions.len() as u64)
            as usize
    }

    fn group_of(&self, body: FunctionBody<'_>) -> RecordGroup {
        let is_split = self.plan.options.split && self.plan.format == Format::Extensible;
        if is_split && body.inlinees().next().is_none() { RecordGroup::Flat } else { RecordGroup::Main }
    }

    /// The offset table of a group whose records start at `base`.
    pub fn offset_table(&self, records: &SizedRecords, group: RecordGroup, base: u64) -> Result<Vec<FilePart>> {
        let mut starts = Vec::with_capacity(records.parts.len());
        let mut start = base;
        for groups in &records.parts {
            starts.push(start);
            start += groups[group as usize].0;
        }
        let encode = |mut out: &mut Vec<u8>, _, loaded: &Loaded<'_>| {
            let mut rows: Vec<[u64; 4]> =
                loaded.values().filter(|&[_, _, of, _]: &[u64; 4]| of == group as u64).collect();
            if self.contexts.is_some() {
                rows.sort_unstable();
            }
            for [index, part, _, offset] in rows {
                out.number(index);
                out.number(starts[part as usize] + offset);
            }
            Ok(())
        };
        let mut table = PieceList::new(&records.offsets.backing);
        leb128::write(&mut table.tail, records.parts.iter().map(|groups| groups[group as usize].1 as u64).sum());
        let (slots, _workspace) = records.offsets.reserve_slots(records.offsets.workspace())?;
        records.offsets.clone().map_in_order(slots, encode, |encoded| table.push(|out| out.append(encoded)))?;
        FilePart::of_list(table)
    }

    /// Fills `out`, which has the size of `part`.
    pub fn encode(&self, part: &FilePart, mut out: &mut [u8], buffers: &mut EncoderBuffers) -> Result<()> {
        match &part.content {
            PartContent::Bytes(bytes) => put_bytes(&mut out, bytes),
            PartContent::Stored(cell) => {
                cell.load([0], &mut buffers.functions)?.pieces().iter().for_each(|piece| put_bytes(&mut out, piece));
            }
            PartContent::Names(indices) => {
                let names = self.plan.names.read(indices.clone(), &mut buffers.names)?;
                names.filter(|&(id, _)| self.survey.uses(id)).for_each(|(_, name)| self.encode_name(name, &mut out));
            }
            &PartContent::Records { part, group } => {
                let functions = self.functions.load(part, &mut buffers.functions)?;
                let mut encoder = FunctionEncoder::new(out, &self.survey, self.has_vtables);
                for (&function, index) in functions.iter().zip(self.indices_of(part, &functions)?) {
                    let body = buffers.unpacker.body(function);
                    if self.group_of(body) == group {
                        encoder.record(index, function.totals(), body);
                    }
                }
                out = encoder.out;
            }
        }
        assert!(out.is_empty(), "sizing and writing disagree");
        Ok(())
    }

    #[inline]
    fn encode_name(&self, name: TableName<'_>, out: &mut &mut [u8]) {
        match self.name_form {
            NameForm::Text => {
                put_bytes(out, &name.name.text());
                put_bytes(out, &[0]);
            }
            NameForm::ShortMd5 => out.number(name.md5),
            NameForm::FixedMd5 => put_bytes(out, &name.md5.to_le_bytes()),
        }
    }
}

impl SizedRecords {
    pub fn parts_of(&self, group: RecordGroup) -> Vec<FilePart> {
        let sizes = self.parts.iter().map(|groups| groups[group as usize].0).enumerate();
        let sizes = sizes.filter(|&(_, size)| size != 0);
        sizes.map(|(part, size)| FilePart { size, content: PartContent::Records { part, group } }).collect()
    }
}

#[inline]
fn put_bytes(out: &mut &mut [u8], bytes: &[u8]) {
    let (front, rest) = std::mem::take(out).split_at_mut(bytes.len());
    front.copy_from_slice(bytes);
    *out = rest;
}
