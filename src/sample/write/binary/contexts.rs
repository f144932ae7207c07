//! The context table of a context-sensitive profile, and the index that each function has in it.

use std::sync::Arc;

use zerocopy::{FromBytes, IntoBytes};

use super::records::NumberSink;
use crate::diagnostic::Result;
use crate::profile::store::{Cells, CellsBuilder, LoadBuffer, Packer, SortedCells, Store};
use crate::sample::node::push_context;
use crate::sample::packed::{LookupRate, NameReader, OrderedFunctions, PackedFunction};
use crate::sample::write::plan::WritePlan;
use crate::sample::write::survey::OutputSurvey;

/// The part of a function, its place in that part, and the length of its frames, which follow.
type ContextHeader = [u32; 3];

pub(super) struct ContextTable {
    /// The entries of the table in order. For LLVM 13 and older, they are names for the name table.
    pub encoded: Cells,
    /// For each part, the place of each function in it and the index of its context.
    indices: Cells,
}

fn split_off_context<'r>(rest: &mut &'r [u8]) -> Option<&'r [u8]> {
    let ([.., length], _) = ContextHeader::read_from_prefix(rest).ok()?;
    rest.split_off(..size_of::<ContextHeader>() + length as usize)
}

impl ContextTable {
    pub fn new(plan: &WritePlan<'_>, functions: &OrderedFunctions<'_>, survey: &OutputSurvey) -> Result<Self> {
        let backing = &functions.cells().backing;
        let parts = functions.cells().count();
        let contexts = CellsBuilder::new(backing, parts);
        functions.scan(|packer: &mut Packer, part, functions| {
            for (place, function) in functions.iter().enumerate() {
                let header: ContextHeader = [part, place, function.frame_bytes().len()].map(|number| number as u32);
                packer.pack(part, 1, |out| {
                    out.extend_from_slice(header.as_bytes());
                    out.extend_from_slice(function.frame_bytes());
                });
            }
            contexts.put(packer)
        })?;
        let push_frames =
            |record: &[u8], key: &mut Vec<u8>| key.extend_from_slice(&record[size_of::<ContextHeader>()..]);
        let sorted = SortedCells::new(contexts.finish(), split_off_context, push_frames)?;

        let encoded = CellsBuilder::new(backing, sorted.cells.count());
        let indices = Store::with_cells(Arc::clone(backing), parts);
        let first_indices = sorted.first_indices();
        let (workers, _workspace) = sorted.cells.reserve_workers()?;
        let usage = if plan.is_llvm_13() { LookupRate::Frequent } else { LookupRate::Rare };
        NameReader::with(plan.names, usage, |names| {
            let encode_cell = |(buffer, entries, places): &mut (LoadBuffer, Packer, Packer), cell: usize| {
                for (record, index) in
                    sorted.sort(&sorted.cells.load([cell], buffer)?).into_iter().zip(first_indices[cell]..)
                {
                    let Ok(([part, place, _], frames)) = ContextHeader::read_from_prefix(record) else { continue };
                    places.pack_value(part as usize, &[u64::from(place), index as u64]);
                    entries.pack(cell, 1, |out| {
                        if plan.is_llvm_13() { encode_as_name(frames, names, out) } else { encode(frames, survey, out) }
                    });
                }
                encoded.put(entries)?;
                indices.put(places).map(drop)
            };
            backing.resources.pass(sorted.cells.occupied().into_iter(), workers, Default::default, encode_cell)
        })?;
        Ok(Self { encoded: encoded.finish(), indices: indices.into_cells()? })
    }

    /// The index of each function of a part.
    pub fn indices_in(&self, part: usize) -> Result<Vec<u64>> {
        let mut indices = vec![0; self.indices.records_of(part)];
        for [place, index] in self.indices.load([part], &mut LoadBuffer::default())?.values::<[u64; 2]>() {
            indices[place as usize] = index;
        }
        Ok(indices)
    }
}

fn encode(frames: &[u8], survey: &OutputSurvey, mut out: &mut Vec<u8>) {
    out.number(PackedFunction::frames_of(frames).len() as u64);
    for frame in PackedFunction::frames_of(frames) {
        out.number(survey.index_of(frame.name));
        out.position(frame.position);
    }
}

fn encode_as_name(frames: &[u8], names: &NameReader, out: &mut Vec<u8>) {
    out.push(b'[');
    push_context(out, PackedFunction::frames_of(frames), names);
    out.extend_from_slice(b"]\0");
}
