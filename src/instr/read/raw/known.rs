//! The layout of a program that has been checked before, and the bytes that identify another run of it.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::dump::{Dump, Machine};
use super::layout::DumpLayout;
use super::targets::{CallTargets, addresses};
use crate::codec::vector;

/// How much of each end of the names goes into a fingerprint.
const SAMPLED_NAMES: usize = 512;
const BYTES_PER_TASK: usize = 4 << 20;
/// The mask covers this many records, so that its length is a multiple of any vector's.
const MASKED_RECORDS: usize = 32;

/// The fields of the header that are the same in every run of a program.
type Outline = [u64; 8];

pub(in crate::instr) struct KnownProgram {
    pub layout: Arc<DumpLayout>,
    pub fingerprint: u32,
    outline: Outline,
    binary_ids: Vec<Vec<u8>>,
    data: Vec<u8>,
    names: Vec<u8>,
    vtable_names: Vec<u8>,
    /// A mask that clears the fields of `data` which differ from run to run, such as addresses.
    mask: Vec<u8>,
    counters_delta: u64,
    functions: OnceLock<CallTargets>,
}

fn outline<M: Machine>(dump: &Dump<'_>) -> Outline {
    [
        M::u64(&M::MAGIC.to_le_bytes(), 0),
        dump.version_word,
        dump.data.rest().len() as u64,
        dump.counters.rest().len() as u64,
        dump.bitmap.len() as u64,
        dump.names.rest().len() as u64,
        if dump.relative { dump.counters_delta } else { 0 },
        if dump.bitmap.is_empty() { 0 } else { dump.bitmap_delta },
    ]
}

/// A hash that is equal for all runs of one program. It only finds candidates, and [`KnownProgram::matches`] decides.
pub(super) fn fingerprint<M: Machine>(dump: &Dump<'_>) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(zerocopy::IntoBytes::as_bytes(&outline::<M>(dump)));
    dump.binary_ids.iter().for_each(|id| crc.update(id));
    let names = dump.names.rest();
    crc.update(&names[..names.len().min(SAMPLED_NAMES)]);
    crc.update(&names[names.len().saturating_sub(SAMPLED_NAMES)..]);
    crc.finalize()
}

impl KnownProgram {
    pub(super) fn new<M: Machine>(dump: &Dump<'_>, layout: Arc<DumpLayout>) -> Self {
        let fields = &dump.fields;
        let moving = [
            (fields.function_pointer, true),
            (fields.values_pointer, true),
            (fields.uniform_pointer, true),
            (fields.bitmap_pointer, dump.bitmap.is_empty()),
            (fields.counter_pointer, !dump.relative),
        ];
        let is_moving =
            |byte: usize| moving.iter().any(|&(start, moves)| moves && (start..start + M::POINTER).contains(&byte));
        let mask: Vec<u8> = (0..fields.stride).map(|byte| if is_moving(byte) { 0 } else { 0xff }).collect();
        Self {
            layout,
            fingerprint: fingerprint::<M>(dump),
            outline: outline::<M>(dump),
            binary_ids: dump.binary_ids.iter().map(|id| id.to_vec()).collect(),
            data: dump.data.rest().to_vec(),
            names: dump.names.rest().to_vec(),
            vtable_names: dump.vtable_names.rest().to_vec(),
            mask: mask.repeat(MASKED_RECORDS),
            counters_delta: dump.counters_delta,
            functions: OnceLock::new(),
        }
    }

    /// Whether reading the records and names of `dump` would give the layout that ours gave.
    pub(super) fn matches<M: Machine>(&self, dump: &Dump<'_>) -> bool {
        self.outline == outline::<M>(dump)
            && self.binary_ids == dump.binary_ids
            && self.vtable_names == dump.vtable_names.rest()
            && in_pieces(&self.names, dump.names.rest(), BYTES_PER_TASK, |ours, theirs| ours == theirs)
            && in_pieces(
                &self.data,
                dump.data.rest(),
                BYTES_PER_TASK.next_multiple_of(self.mask.len()),
                |ours, theirs| vector::equal_under_mask(ours, theirs, &self.mask),
            )
            && (dump.relative || self.counters_moved_together::<M>(dump))
    }

    fn pointers<'s, M: Machine>(&'s self, dump: &Dump<'s>, field: usize) -> impl Iterator<Item = (u64, u64)> {
        let pairs = self.data.chunks_exact(dump.fields.stride).zip(dump.records());
        pairs.map(move |(ours, theirs)| (M::pointer(ours, field), M::pointer(theirs, field)))
    }

    fn counters_moved_together<M: Machine>(&self, dump: &Dump<'_>) -> bool {
        let shift = dump.counters_delta.wrapping_sub(self.counters_delta);
        self.pointers::<M>(dump, dump.fields.counter_pointer).all(|(ours, theirs)| ours.wrapping_add(shift) == theirs)
    }

    /// The known functions by address, and the offset by which `dump` has moved them, if all have moved by the same.
    pub(super) fn call_targets<M: Machine>(&self, dump: &Dump<'_>) -> Option<(&CallTargets, u64)> {
        let pointers = || self.pointers::<M>(dump, dump.fields.function_pointer);
        let shift = pointers().find(|&(ours, _)| ours != 0).map_or(0, |(ours, theirs)| theirs.wrapping_sub(ours));
        // This avoids a branch, which would be mispredicted: no pattern says which functions have an address.
        let expected = |ours: u64| ours.wrapping_add(shift * u64::from(ours != 0));
        let astray = pointers().fold(0, |astray, (ours, theirs)| astray | (expected(ours) ^ theirs));
        let find_targets = || CallTargets::new(addresses::<M>(&self.data, &dump.fields).collect());
        (astray == 0).then(|| (self.functions.get_or_init(find_targets), shift))
    }

    /// About how much memory it takes to remember `dump`, without its layout.
    pub(super) fn bytes_for(dump: &Dump<'_>) -> usize {
        let sections = [dump.data, dump.names, dump.vtable_names].map(|section| section.rest().len());
        size_of::<Self>() + MASKED_RECORDS * dump.fields.stride + sections.iter().sum::<usize>()
    }
}

/// Compares two sections of equal length, on several threads if they are large.
fn in_pieces(ours: &[u8], theirs: &[u8], piece: usize, equal: impl Fn(&[u8], &[u8]) -> bool + Sync) -> bool {
    if ours.len() <= piece {
        return equal(ours, theirs);
    }
    ours.par_chunks(piece).zip(theirs.par_chunks(piece)).all(|(ours, theirs)| equal(ours, theirs))
}
