//! Writing an indexed profile: the output is sized first, and workers fill its parts in one pass.

use rayon::prelude::*;

use super::header::{MAGIC, Offsets};
use super::item::Filler;
use super::plan::{PART_BUCKETS, Part, Plan};
use super::slots;
use super::summary::Summary;
use crate::codec::hash_table::Geometry;
use crate::codec::names;
use crate::error::Result;
use crate::grouping::ranges;
use crate::instr::binary_ids;
use crate::instr::kind::Kind;
use crate::instr::selection::Selection;
use crate::instr::table::Resolved;
use crate::instr::target::{Target, since};
use crate::io::{Output, Pages, Written};

/// The bucket count and the name count.
const TABLE_HEADER: usize = 16;

pub(in crate::instr) fn write(selection: &Selection<'_>, target: Target, output: Output<'_>) -> Result<Written> {
    let plan = Plan::new(selection, target)?;
    let mut kind = target.kind(selection.beside.kind);
    let summaries = &plan.summaries[..1 + usize::from(kind.contains(Kind::CONTEXT_SENSITIVE))];
    let mut offsets = Offsets::default();
    let chains_offset = 8 * (4 + offsets.in_header(target.version).count()) + summaries.len() * Summary::SIZE;
    let chains_end = chains_offset + plan.parts.iter().map(|part| part.size).sum::<usize>();
    let table_offset = chains_end.next_multiple_of(8);
    let tail_offset = table_offset + TABLE_HEADER + 8 * plan.geometry.buckets();
    offsets.buckets = table_offset as u64;

    let mut warnings = plan.losses.warnings(selection.beside, target);
    let mut tail = Vec::new();
    if kind.contains(Kind::MEMPROF) {
        let options = selection.options;
        let section = selection.beside.memprof.section(tail_offset as u64, &options.memprof, options.release)?;
        warnings.extend(section.warnings);
        tail = section.bytes;
        if tail.is_empty() { kind = kind.without(Kind::MEMPROF) } else { offsets.memprof = tail_offset as u64 }
    }
    append_sections(selection, target, kind, (&mut tail, tail_offset), &mut offsets)?;

    let written = output.fill(tail_offset + tail.len(), |file, pages| {
        let (front, rest) = file.split_at_mut(chains_offset);
        let (chains, rest) = rest.split_at_mut(chains_end - chains_offset);
        let mut rest = Filler(rest);
        rest.bytes(&[0; 8][..table_offset - chains_end]);
        rest.word(plan.geometry.buckets() as u64);
        rest.word(plan.names as u64);
        let (buckets, rest) = rest.0.split_at_mut(8 * plan.geometry.buckets());
        fill_parts(
            &Chains { table: selection.table, geometry: plan.geometry, target, pages },
            &plan.parts,
            (chains, chains_offset),
            buckets,
        );
        rest.copy_from_slice(&tail);
        // Last, so that a file that was cut off is never taken for a profile.
        let header = [MAGIC, kind.version_word(target.version), 0, 0]
            .into_iter()
            .chain(offsets.in_header(target.version).map(|offset| *offset));
        let mut front = Filler(front);
        header.chain(summaries.iter().flat_map(Summary::words)).for_each(|word| front.word(word));
        Ok(())
    })?;
    Ok(Written { warnings, ..written })
}

/// Appends the binary ids, vtable names and traces to the bytes that start at `tail_offset`.
fn append_sections(
    selection: &Selection<'_>,
    target: Target,
    kind: Kind,
    (tail, tail_offset): (&mut Vec<u8>, usize),
    offsets: &mut Offsets,
) -> Result<()> {
    let mut append_sized = |section: Vec<u8>| {
        let offset = tail_offset + tail.len();
        tail.extend((section.len() as u64).to_le_bytes());
        tail.extend(&section);
        tail.extend(&[0; 8][..section.len().wrapping_neg() % 8]);
        offset as u64
    };
    if target.version >= since::BINARY_IDS {
        offsets.binary_ids = append_sized(binary_ids::write(&selection.beside.binary_ids));
    }
    if target.version >= since::VTABLE_NAMES {
        offsets.vtable_names = append_sized(names::write(&selection.vtable_names().collect::<Vec<_>>())?);
    }
    if kind.contains(Kind::TEMPORAL) {
        offsets.traces = (tail_offset + tail.len()) as u64;
        let traces = &selection.beside.traces;
        let words = traces.traces.iter().flat_map(|trace| {
            [trace.weight, trace.functions.len() as u64].into_iter().chain(trace.functions.iter().copied())
        });
        tail.extend(
            [traces.traces.len() as u64, traces.stream_size].into_iter().chain(words).flat_map(u64::to_le_bytes),
        );
    }
    Ok(())
}

struct Chains<'a> {
    table: &'a Resolved,
    geometry: Geometry,
    target: Target,
    pages: Pages,
}

fn fill_parts(chains: &Chains<'_>, parts: &[Part], (mut bytes, offset): (&mut [u8], usize), buckets: &mut [u8]) {
    let places = ranges(offset, parts.iter().map(|part| part.size));
    let slices: Vec<_> =
        places.map(|place| (place.start, bytes.split_off_mut(..place.len()).unwrap_or_default())).collect();
    (parts, slices, buckets.par_chunks_mut(8 * PART_BUCKETS)).into_par_iter().for_each(
        |(part, (offset, bytes), buckets)| {
            chains.pages.fill_part(buckets, |buckets| {
                chains.pages.fill_part(bytes, |bytes| chains.fill(part, bytes, offset, buckets))
            });
        },
    );
}

impl Chains<'_> {
    /// Writes the chains of a part into `bytes`, which lie at `offset`, and its buckets.
    fn fill(&self, part: &Part, bytes: &mut [u8], offset: usize, buckets: &mut [u8]) {
        buckets.fill(0);
        let (buckets, _) = buckets.as_chunks_mut();
        let (mut out, mut index) = (Filler(bytes), 0);
        let bucket = |name_hash| self.geometry.bucket(name_hash) % PART_BUCKETS;
        for chain in part.entries.chunk_by(|a, b| bucket(a.name_hash) == bucket(b.name_hash)) {
            buckets[bucket(chain[0].name_hash)] = ((offset + part.size - out.0.len()) as u64).to_le_bytes();
            out.bytes(&(chain.len() as u16).to_le_bytes());
            for entry in chain {
                self.table.prefetch_ahead(&part.entries, index, |entry| (entry.id, entry.size as usize));
                index += 1;
                out.name(entry.name_hash, self.table.name(entry.id), entry.size as usize);
                match self.table.only_record(entry.id) {
                    Some(record) => out.record(&record, self.target),
                    None => slots::order(self.table.records(entry.id), self.target)
                        .for_each(|record| out.record(&record, self.target)),
                }
            }
        }
        assert!(out.0.is_empty(), "sizing and writing disagree");
    }
}
