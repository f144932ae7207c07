//! Writing a whole file in one of the binary encodings.

use rayon::prelude::*;

use super::metadata::Fields;
use super::numbers::header;
use super::record_writer::RecordWriter;
use super::records::{Listed, write_offsets};
use super::sections::{self, Section, flag};
use super::symbols;
use super::tables::{NameForm, write_position};
use crate::codec::leb128;
use crate::diagnostic::Result;
use crate::sample::contents::Encoding;
use crate::sample::names::{Lookup, NameId};
use crate::sample::node::Node;
use crate::sample::options::{Format, Version};
use crate::sample::plan::{Pieces, Plan, encode_each, size, tasks};
use crate::sample::summary::Summary;
use crate::sample::tasks::first_error;

/// Encodes the functions of `plan`, which use `names`.
pub(in crate::sample) fn encode(plan: &Plan<'_>, names: &[NameId], summary: &Summary) -> Result<Pieces> {
    let writer = Writer::new(plan, names);
    match plan.format {
        Format::Extensible => writer.extensible(summary),
        _ => Ok(writer.plain(summary)),
    }
}

struct Writer<'a> {
    plan: &'a Plan<'a>,
    names: &'a [NameId],
    /// For the index of each name, its place in the name table.
    indices: Vec<u32>,
    /// In a context-sensitive profile, the functions in the order of the context table.
    contexts: Vec<&'a Node>,
}

/// A section before its place is known.
struct UnplacedSection {
    kind: u64,
    flags: u64,
    payload: Pieces,
}

impl UnplacedSection {
    fn new(kind: u64, flags: &[(u64, bool)], payload: Pieces) -> Self {
        Self { kind, flags: flags.iter().filter(|(_, set)| *set).map(|(flag, _)| flag).sum(), payload }
    }

    fn compressed(self) -> Result<Self> {
        let payload = vec![sections::compress(&self.payload.concat())?];
        Ok(Self { flags: self.flags | flag::COMPRESSED, payload, ..self })
    }
}

impl<'a> Writer<'a> {
    fn new(plan: &'a Plan<'a>, names: &'a [NameId]) -> Self {
        let mut indices = vec![0; plan.names.table_size()];
        (0..).zip(names).for_each(|(index, name)| indices[name.index()] = index);
        let mut contexts = if plan.kind.context_sensitive { plan.functions.to_vec() } else { Vec::new() };
        contexts.par_sort_unstable_by(|a, b| a.context.order(&b.context));
        Self { plan, names, indices, contexts }
    }

    /// What records and other sections call a top-level function.
    fn index(&self, function: &Node) -> u64 {
        if self.contexts.is_empty() {
            return self.indices[function.context.name().index()].into();
        }
        let place = self.contexts.partition_point(|other| other.context.order(&function.context).is_lt());
        // LLVM 13 has its contexts in the name table.
        (place + if self.plan.is_llvm_13() { self.names.len() } else { 0 }) as u64
    }

    fn name_table(&self, form: NameForm) -> Pieces {
        let names = self.plan.names;
        let contexts = if self.plan.is_llvm_13() { &self.contexts[..] } else { &[] };
        let mut pieces = vec![number(self.names.len() + contexts.len())];
        pieces.par_extend(self.names.par_chunks(8192).map(|ids| {
            let mut out = Vec::new();
            ids.iter().for_each(|&id| form.write(&mut out, names.get(id), names.md5(id)));
            out
        }));
        pieces.extend(contexts.iter().map(|function| [b"[", &*function.context.text(names), b"]\0"].concat()));
        pieces
    }

    fn context_table(&self) -> Pieces {
        let mut pieces = vec![number(self.contexts.len())];
        pieces.extend(encode_each(&self.contexts, |out, function| {
            leb128::write(out, function.context.frames().count() as u64);
            for frame in function.context.frames() {
                leb128::write(out, self.indices[frame.name.index()].into());
                write_position(out, frame.position);
            }
        }));
        pieces
    }

    /// The records of `functions`, and their offset table if they start at `base`.
    fn records(&self, functions: &[&Node], base: usize) -> (Pieces, Vec<u8>) {
        let encoded = tasks(functions).into_par_iter().map(|functions| {
            let indices = &self.indices[..];
            let has_vtables = self.plan.keeps_vtables;
            let mut writer = RecordWriter { indices, has_vtables, out: Vec::new(), sorted_targets: Vec::new() };
            let listed = functions.iter().map(|function| {
                let entry = Listed { offset: writer.out.len() as u64, index: self.index(function) };
                writer.record(entry.index, function.totals, function.body());
                entry
            });
            (listed.collect::<Vec<_>>(), writer.out)
        });
        let mut listed = Vec::with_capacity(functions.len());
        let mut pieces = Pieces::new();
        let mut start = base as u64;
        for (entries, piece) in encoded.collect::<Vec<_>>() {
            listed.extend(entries.into_iter().map(|entry| Listed { offset: start + entry.offset, ..entry }));
            start += piece.len() as u64;
            pieces.push(piece);
        }
        if self.plan.kind.context_sensitive {
            listed.sort_unstable_by_key(|entry| entry.index);
        }
        let mut table = Vec::new();
        write_offsets(&mut table, &listed);
        (pieces, table)
    }

    fn plain(&self, summary: &Summary) -> Pieces {
        let compact = self.plan.format == Format::Compact;
        let mut pieces = vec![header(if compact { Encoding::Compact } else { Encoding::Binary }, Version::V103)];
        summary.write(&mut pieces[0]);
        pieces.extend(self.name_table(if compact { NameForm::ShortMd5 } else { NameForm::Text }));
        let base = size(&pieces) + size_of::<u64>();
        let (records, offsets) = self.records(self.plan.functions, base);
        pieces.extend(compact.then(|| ((base + size(&records)) as u64).to_le_bytes().to_vec()));
        pieces.extend(records.into_iter().chain(compact.then_some(offsets)));
        pieces
    }

    fn extensible(&self, summary: &Summary) -> Result<Pieces> {
        let Plan { options, functions, .. } = self.plan;
        let mut unplaced = vec![self.summary_section(summary), self.names_section()];
        if options.split {
            let (nested, flat): (Vec<_>, Vec<_>) =
                functions.iter().partition(|node| node.body().inlinees().next().is_some());
            unplaced.extend(self.record_sections(&nested, false));
            unplaced.extend(self.record_sections(&flat, true));
        } else {
            unplaced.extend(
                (!self.plan.is_llvm_13()).then(|| UnplacedSection::new(sections::CONTEXTS, &[], self.context_table())),
            );
            unplaced.extend(self.record_sections(functions, false));
        }
        unplaced.extend([self.symbols_section(), self.metadata_section()]);
        if options.compress {
            unplaced = first_error(unplaced.into_par_iter().map(UnplacedSection::compressed))?;
        }
        // The table lists offsets before the records that they follow in the file. Unless the
        // layout is split, the symbol list comes between.
        let mut file_order: Vec<usize> = (0..unplaced.len()).collect();
        for (at, _) in unplaced.iter().enumerate().filter(|(_, section)| section.kind == sections::OFFSETS) {
            file_order[at..at + if options.split { 2 } else { 3 }].rotate_left(1);
        }
        Ok(assemble(unplaced, &file_order, options.version))
    }

    fn summary_section(&self, summary: &Summary) -> UnplacedSection {
        let kind = self.plan.kind;
        let mut payload = Vec::new();
        summary.write(&mut payload);
        let flags = [
            (flag::PARTIAL, self.plan.options.partial),
            (flag::CONTEXT_SENSITIVE, kind.context_sensitive && self.plan.has_marks()),
            (flag::FLOW_SENSITIVE, kind.flow_sensitive && self.plan.has_marks()),
            (flag::PRE_INLINED, kind.pre_inlined && !self.plan.is_llvm_13()),
            (flag::VTABLES, self.plan.keeps_vtables),
        ];
        UnplacedSection::new(sections::SUMMARY, &flags, vec![payload])
    }

    fn names_section(&self) -> UnplacedSection {
        let md5 = self.plan.has_md5_table(self.names);
        let unique = self.plan.unique_suffixes && self.plan.marks_unique_suffixes();
        let flags = [(flag::MD5 | flag::FIXED_LENGTH, md5), (flag::UNIQUE_SUFFIXES, unique)];
        UnplacedSection::new(
            sections::NAMES,
            &flags,
            self.name_table(if md5 { NameForm::FixedMd5 } else { NameForm::Text }),
        )
    }

    fn record_sections(&self, functions: &[&Node], flat: bool) -> [UnplacedSection; 2] {
        let (records, offsets) = self.records(functions, 0);
        let ordered = self.plan.kind.context_sensitive && !self.plan.is_llvm_13();
        [
            UnplacedSection::new(sections::OFFSETS, &[(flag::FLAT, flat), (flag::ORDERED, ordered)], vec![offsets]),
            UnplacedSection::new(sections::RECORDS, &[(flag::FLAT, flat)], records),
        ]
    }

    fn symbols_section(&self) -> UnplacedSection {
        let md5 = self.plan.has_md5_symbols();
        let payload = symbols::write(self.plan.symbols, if md5 { NameForm::FixedMd5 } else { NameForm::Text });
        UnplacedSection::new(sections::SYMBOLS, &[(flag::MD5, md5)], vec![payload])
    }

    fn metadata_section(&self) -> UnplacedSection {
        let kind = self.plan.kind;
        let fields = Fields {
            checksum: kind.probe_based,
            attributes: self.plan.keeps_attributes(),
            inlinees: self.plan.keeps_inlinee_metadata(),
        };
        let functions = if fields.checksum || fields.attributes { self.plan.functions } else { &[] };
        let payload = encode_each(functions, |out, function| {
            leb128::write(out, self.index(function));
            fields.write_entry(out, function.body(), &self.indices);
        });
        UnplacedSection::new(
            sections::METADATA,
            &[(flag::CHECKSUMS, fields.checksum), (flag::ATTRIBUTES, fields.attributes)],
            payload,
        )
    }
}

fn number(value: usize) -> Vec<u8> {
    let mut out = Vec::new();
    leb128::write(&mut out, value as u64);
    out
}

/// The header, and then the payloads in `file_order`.
fn assemble(mut unplaced: Vec<UnplacedSection>, file_order: &[usize], version: Version) -> Pieces {
    let mut header = header(Encoding::Extensible, version);
    header.extend((unplaced.len() as u64).to_le_bytes());
    let mut offset = header.len() + unplaced.len() * Section::ENTRY_SIZE;
    let mut table = vec![[0; 4]; unplaced.len()];
    let mut payloads = Pieces::new();
    for &index in file_order {
        let UnplacedSection { kind, flags, payload } = &mut unplaced[index];
        table[index] = [*kind, *flags, offset as u64, size(payload) as u64];
        offset += size(payload);
        payloads.append(payload);
    }
    header.extend(table.into_iter().flatten().flat_map(u64::to_le_bytes));
    std::iter::once(header).chain(payloads).collect()
}
