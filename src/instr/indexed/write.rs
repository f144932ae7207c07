//! Writing an indexed profile: the output is sized first, and then each stretch of chains goes straight to its place.

use zerocopy::IntoBytes;

use super::header::{MAGIC, Offsets};
use super::item::Filler;
use super::plan::Plan;
use super::slots;
use super::summary::Summary;
use crate::codec::grouping::Grouped;
use crate::codec::hash_table::Placing;
use crate::codec::names;
use crate::codec::vector::Word;
use crate::diagnostic::{Result, Warning};
use crate::instr::binary_ids;
use crate::instr::kind::Kind;
use crate::instr::selection::Selection;
use crate::instr::store::{Name, STRETCH_BUCKETS, Unpacker};
use crate::instr::target::{Target, since};
use crate::system::{Canvas, Output, Written, share_out};

/// Where everything goes, and all but the chains and their buckets.
struct Layout {
    plan: Plan,
    header: Vec<Word>,
    /// Where each stretch of chains starts, and the last one ends.
    stretch_offsets: Vec<u64>,
    buckets_offset: u64,
    tail_offset: u64,
    tail: Vec<u8>,
    warnings: Vec<Warning>,
}

/// How many bytes [`write()`] would write.
pub(in crate::instr) fn size(selection: &Selection<'_>, target: Target) -> Result<u64> {
    Layout::new(selection, target).map(|layout| layout.size())
}

pub(in crate::instr) fn write(selection: &Selection<'_>, target: Target, output: Output<'_>) -> Result<Written> {
    let layout = Layout::new(selection, target)?;
    let written = output.fill(layout.size(), selection.cells.memory(), |canvas| {
        let slicing = layout.plan.slicing;
        let write_slice = |buffers: &mut Buffers, slice| layout.write_slice(selection, target, slice, buffers, canvas);
        share_out(slicing.slices, selection.cells.workers()?, Buffers::default, write_slice)?;
        let chains_end = layout.stretch_offsets[slicing.stretches];
        let counts = [0, slicing.geometry.buckets() as u64, layout.plan.names as u64].map(Word::new);
        let padded_counts = &counts.as_bytes()[size_of_val(&counts) - (layout.buckets_offset - chains_end) as usize..];
        canvas.write_at(padded_counts, chains_end)?;
        canvas.write_at(&layout.tail, layout.tail_offset)?;
        // Last, so that a file that was cut off is never taken for a profile.
        canvas.write_at(layout.header.as_bytes(), 0)
    })?;
    Ok(Written { warnings: layout.warnings, ..written })
}

#[derive(Default)]
struct Buffers {
    packed: Vec<u8>,
    chains: Vec<u8>,
    unpacker: Unpacker,
}

impl Layout {
    fn new(selection: &Selection<'_>, target: Target) -> Result<Self> {
        let plan = Plan::new(selection, target)?;
        let mut kind = target.kind(selection.sections.kind);
        let summaries = &plan.summaries[..1 + usize::from(kind.contains(Kind::CONTEXT_SENSITIVE))];
        let mut offsets = Offsets::default();
        let mut end = (8 * (4 + offsets.in_header(target.version).count()) + summaries.len() * Summary::SIZE) as u64;
        let mut stretch_offsets = vec![end];
        for size in &plan.stretch_sizes {
            end += size;
            stretch_offsets.push(end);
        }
        offsets.buckets = end.next_multiple_of(8);
        // The table starts with its numbers of buckets and of names.
        let buckets_offset = offsets.buckets + 16;
        let tail_offset = buckets_offset + 8 * plan.slicing.geometry.buckets() as u64;

        let mut warnings = plan.losses.warnings(selection.sections, target);
        let mut tail = Vec::new();
        if kind.contains(Kind::MEMPROF) {
            let options = selection.options;
            let section = selection.sections.memprof.section(tail_offset, &options.memprof, options.release)?;
            warnings.extend(section.warnings);
            tail = section.bytes;
            if tail.is_empty() { kind = kind.without(Kind::MEMPROF) } else { offsets.memprof = tail_offset }
        }
        append_sections(selection, target, kind, &mut tail, tail_offset, &mut offsets)?;
        let header = [MAGIC, kind.version_word(target.version), 0, 0]
            .into_iter()
            .chain(offsets.in_header(target.version).map(|offset| *offset))
            .chain(summaries.iter().flat_map(Summary::words));
        let header = header.map(Word::new).collect();
        Ok(Self { plan, header, stretch_offsets, buckets_offset, tail_offset, tail, warnings })
    }

    fn size(&self) -> u64 {
        self.tail_offset + self.tail.len() as u64
    }

    fn write_slice(
        &self,
        selection: &Selection<'_>,
        target: Target,
        slice: usize,
        Buffers { packed, chains, unpacker }: &mut Buffers,
        canvas: &Canvas<'_>,
    ) -> Result<()> {
        let slicing = self.plan.slicing;
        let cells = selection.cells.load(slicing.cells(slice), packed)?;
        let names: Vec<_> = cells.names().filter(|&name| selection.keeps(name)).collect();
        let bucket_of = |&index: &usize| slicing.bucket_in_slice(names[index].hash());
        let by_bucket = Grouped::new(0..names.len(), slicing.buckets_per_slice(), bucket_of);
        let mut buckets = vec![Word::ZERO; slicing.buckets_per_slice().min(STRETCH_BUCKETS)];
        let mut chain = Vec::new();
        for (nth, stretch) in slicing.stretches(slice).enumerate() {
            let offset = self.stretch_offsets[stretch];
            let mut out = Filler(chains);
            out.0.clear();
            for (bucket, place) in (nth * STRETCH_BUCKETS..).zip(&mut buckets) {
                let members = by_bucket.group(bucket);
                if members.is_empty() {
                    *place = Word::ZERO;
                    continue;
                }
                place.set(offset + out.0.len() as u64);
                out.bytes(&(members.len() as u16).to_le_bytes());
                if let &[only] = members {
                    write_item(&mut out, names[only], target, unpacker);
                    continue;
                }
                self.order_chain(members.iter().map(|&index| names[index]), &mut chain);
                chain.iter().for_each(|&(name, _)| write_item(&mut out, name, target, unpacker));
            }
            assert_eq!(offset + chains.len() as u64, self.stretch_offsets[stretch + 1], "sizing and writing disagree");
            canvas.write_at(chains, offset)?;
            canvas.write_at(buckets.as_bytes(), self.buckets_offset + 8 * (stretch * STRETCH_BUCKETS) as u64)?;
        }
        Ok(())
    }

    /// Puts the names of one bucket into `chain`, as LLVM's insertions and doublings leave them.
    #[inline]
    fn order_chain<'a>(&self, names: impl Iterator<Item = Name<'a>>, chain: &mut Vec<(Name<'a>, Placing)>) {
        let epoch = |name: &[u8]| self.plan.epoch_starts.range_of(name) as u8;
        chain.clear();
        chain.extend(names.map(|name| (name, Placing { hash: name.hash(), epoch: epoch(name.text()) })));
        chain.sort_unstable_by(|(a, a_place), (b, b_place)| {
            self.plan.slicing.geometry.compare(*a_place, *b_place, || a.text().cmp(b.text()))
        });
    }
}

#[inline]
fn write_item(out: &mut Filler<'_>, name: Name<'_>, target: Target, unpacker: &mut Unpacker) {
    out.item(name.hash(), name.text(), |out| {
        if name.has_one_record() {
            out.packed(name.first, target, unpacker)
        } else {
            slots::order(name.records(), target).for_each(|record| out.packed(record, target, unpacker))
        }
    });
}

/// Appends the binary ids, vtable names and traces to the bytes that start at `tail_offset`.
fn append_sections(
    selection: &Selection<'_>,
    target: Target,
    kind: Kind,
    tail: &mut Vec<u8>,
    tail_offset: u64,
    offsets: &mut Offsets,
) -> Result<()> {
    let mut append_sized = |section: Vec<u8>| {
        let offset = tail_offset + tail.len() as u64;
        tail.extend((section.len() as u64).to_le_bytes());
        tail.extend(&section);
        tail.extend(&[0; 8][..section.len().wrapping_neg() % 8]);
        offset
    };
    if target.version >= since::BINARY_IDS {
        offsets.binary_ids = append_sized(binary_ids::write(&selection.sections.binary_ids));
    }
    if target.version >= since::VTABLE_NAMES {
        offsets.vtable_names = append_sized(names::write(&selection.vtable_names().collect::<Vec<_>>())?);
    }
    if kind.contains(Kind::TEMPORAL) {
        offsets.traces = tail_offset + tail.len() as u64;
        let traces = &selection.sections.traces;
        let words = traces.traces.iter().flat_map(|trace| {
            [trace.weight, trace.functions.len() as u64].into_iter().chain(trace.functions.iter().copied())
        });
        tail.extend(
            [traces.traces.len() as u64, traces.stream_size].into_iter().chain(words).flat_map(u64::to_le_bytes),
        );
    }
    Ok(())
}
