//! Laying out the sections of an extensible file, as LLVM's `SampleProfileWriterExtBinary` does.
//!
//! ```text
//!           in the section table                                   in the file
//! default   summary names contexts offsets records symbols meta    ... records symbols offsets meta
//! split     summary names offsets records offsets records ...      ... records offsets records offsets ...
//! ```

use super::encoder::{EncoderBuffers, FilePart, PartEncoder, RecordGroup, SizedRecords, size_of_parts};
use crate::codec::{leb128, zlib};
use crate::diagnostic::Result;
use crate::profile::store::PieceList;
use crate::sample::header::{SampleEncoding, header_bytes};
use crate::sample::options::Version;
use crate::sample::sections::{self, MetadataFields, NameForm, SampleSection, flag};
use crate::sample::summary::Summary;

/// What zlib takes at its highest level, with the buffers around it.
const DEFLATER_BYTES: usize = 640 << 10;

/// A section before its place is known.
struct UnplacedSection {
    kind: u64,
    flags: u64,
    payload: Vec<FilePart>,
}

impl UnplacedSection {
    fn new(kind: u64, flags: &[(u64, bool)], payload: Vec<FilePart>) -> Self {
        Self { kind, flags: flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum(), payload }
    }
}

/// The header with the section table, and the parts that follow it.
pub(super) fn lay_out(
    encoder: &PartEncoder<'_>,
    summary: &Summary,
    names: Vec<FilePart>,
) -> Result<(Vec<u8>, Vec<FilePart>)> {
    let plan = &encoder.plan;
    let fields = MetadataFields {
        checksum: plan.kind.probe_based,
        attributes: plan.keeps_attributes(),
        inlinees: plan.keeps_inlinee_metadata(),
    };
    let records = encoder.measure_records(Some(fields).filter(|fields| fields.checksum || fields.attributes))?;

    let mut unplaced = vec![summary_section(encoder, summary), names_section(encoder, names)];
    if !plan.options.split && !plan.is_llvm_13() {
        unplaced.push(contexts_section(encoder));
    }
    unplaced.extend(record_sections(encoder, &records, RecordGroup::Main)?);
    if plan.options.split {
        unplaced.extend(record_sections(encoder, &records, RecordGroup::Flat)?);
    }
    unplaced.push(symbols_section(encoder)?);
    let flags = [(flag::CHECKSUMS, fields.checksum), (flag::ATTRIBUTES, fields.attributes)];
    unplaced.push(UnplacedSection::new(sections::METADATA, &flags, FilePart::of_cells(records.metadata).collect()));
    if plan.options.compress {
        compress_all(encoder, &mut unplaced)?;
    }

    let mut file_order: Vec<usize> = (0..unplaced.len()).collect();
    for (at, _) in unplaced.iter().enumerate().filter(|(_, section)| section.kind == sections::OFFSETS) {
        file_order[at..at + if plan.options.split { 2 } else { 3 }].rotate_left(1);
    }
    Ok(place(unplaced, &file_order, plan.options.version))
}

fn summary_section(encoder: &PartEncoder<'_>, summary: &Summary) -> UnplacedSection {
    let plan = &encoder.plan;
    let mut payload = Vec::new();
    summary.write(&mut payload);
    let flags = [
        (flag::PARTIAL, plan.options.partial || plan.kind.partial),
        (flag::CONTEXT_SENSITIVE, plan.kind.context_sensitive && plan.has_marks()),
        (flag::FLOW_SENSITIVE, plan.kind.flow_sensitive && plan.has_marks()),
        (flag::PRE_INLINED, plan.kind.pre_inlined && !plan.is_llvm_13()),
        (flag::VTABLES, encoder.has_vtables),
    ];
    UnplacedSection::new(sections::SUMMARY, &flags, vec![FilePart::of_bytes(payload)])
}

fn names_section(encoder: &PartEncoder<'_>, names: Vec<FilePart>) -> UnplacedSection {
    let flags = [
        (flag::MD5 | flag::FIXED_LENGTH, encoder.name_form == NameForm::FixedMd5),
        (flag::UNIQUE_SUFFIXES, encoder.plan.unique_suffixes && encoder.plan.marks_unique_suffixes()),
    ];
    UnplacedSection::new(sections::NAMES, &flags, names)
}

fn contexts_section(encoder: &PartEncoder<'_>) -> UnplacedSection {
    let mut payload = vec![FilePart::of_number(encoder.contexts.as_ref().map_or(0, |_| encoder.functions.len()))];
    if let Some(contexts) = &encoder.contexts {
        payload.extend(FilePart::of_cells(contexts.encoded.clone()));
    }
    UnplacedSection::new(sections::CONTEXTS, &[], payload)
}

fn record_sections(
    encoder: &PartEncoder<'_>,
    records: &SizedRecords,
    group: RecordGroup,
) -> Result<[UnplacedSection; 2]> {
    let flat = (flag::FLAT, group == RecordGroup::Flat);
    let ordered = (flag::ORDERED, encoder.plan.kind.context_sensitive && !encoder.plan.is_llvm_13());
    Ok([
        UnplacedSection::new(sections::OFFSETS, &[flat, ordered], encoder.offset_table(records, group, 0)?),
        UnplacedSection::new(sections::RECORDS, &[flat], records.parts_of(group)),
    ])
}

fn symbols_section(encoder: &PartEncoder<'_>) -> Result<UnplacedSection> {
    let plan = &encoder.plan;
    let backing = &plan.names.backing;
    let list =
        if plan.has_md5_symbols() { plan.symbols.encode_md5s(backing) } else { plan.symbols.encode_names(backing) };
    Ok(UnplacedSection::new(sections::SYMBOLS, &[(flag::MD5, plan.has_md5_symbols())], FilePart::of_list(list?)?))
}

/// A section is one zlib stream, so each thread takes a section. An empty one stays empty, but gets the flag too.
fn compress_all(encoder: &PartEncoder<'_>, unplaced: &mut [UnplacedSection]) -> Result<()> {
    let cells = encoder.functions.cells();
    let workspace = cells.workspace() + DEFLATER_BYTES;
    let (workers, _workspace) = cells.budget().reserve_workers("compressing this result", workspace, unplaced.len())?;
    let compress = |buffers: &mut EncoderBuffers, section: &mut UnplacedSection| {
        section.flags |= flag::COMPRESSED;
        let plain_size = size_of_parts(&section.payload);
        if plain_size == 0 {
            return Ok(());
        }
        let mut deflater = zlib::Deflater::new();
        let mut packed = PieceList::new(&cells.backing);
        let mut plain = Vec::new();
        for part in &section.payload {
            cells.resources().progress.check_cancelled()?;
            plain.resize(part.size as usize, 0);
            encoder.encode(part, &mut plain, buffers)?;
            let deflated = deflater.deflate(&plain)?;
            packed.push(|out| out.append(deflated))?;
        }
        packed.tail.append(&mut deflater.finish()?);

        let mut sizes = Vec::new();
        leb128::write(&mut sizes, plain_size);
        leb128::write(&mut sizes, packed.bytes() as u64);
        section.payload = vec![FilePart::of_bytes(sizes)];
        section.payload.extend(FilePart::of_list(packed)?);
        Ok(())
    };
    cells.resources().pass(unplaced.iter_mut(), workers, EncoderBuffers::default, compress).map(drop)
}

/// The header, and then the payloads in `file_order`.
fn place(mut unplaced: Vec<UnplacedSection>, file_order: &[usize], version: Version) -> (Vec<u8>, Vec<FilePart>) {
    let mut header = header_bytes(SampleEncoding::Extensible, version);
    header.extend((unplaced.len() as u64).to_le_bytes());
    let mut offset = (header.len() + unplaced.len() * SampleSection::ENTRY_SIZE) as u64;
    let mut table = vec![[0; 4]; unplaced.len()];
    let mut parts = Vec::new();
    for &index in file_order {
        let UnplacedSection { kind, flags, payload } = &mut unplaced[index];
        table[index] = [*kind, *flags, offset, size_of_parts(payload)];
        offset += size_of_parts(payload);
        parts.append(payload);
    }
    header.extend(table.into_iter().flatten().flat_map(u64::to_le_bytes));
    (header, parts)
}
