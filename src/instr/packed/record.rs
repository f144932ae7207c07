//! A record as plain bytes: a head, the name, the counters in as few bytes as the largest needs, and any extras.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::extras;
use crate::codec::vector::Word;
use crate::instr::origin::{Arrival, Origin, Role};
use crate::instr::record::{Extras, RecordRef};
use crate::profile::store::{CELLS, Packer};

/// Enough buckets that one read or write for each stretch costs little.
pub(in crate::instr) const STRETCH_BUCKETS: usize = 1 << 9;

#[inline]
pub(in crate::instr) fn cell_of(name_hash: u64) -> usize {
    name_hash as usize / STRETCH_BUCKETS % CELLS
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct PackedHead {
    name_hash: U64,
    hash: U64,
    input: U64,
    record: U32,
    times: U32,
    counters: U32,
    name_length: U32,
    extras_length: U32,
    /// The bytes of each counter: 0, 1, 2, 4 or 8.
    width: u8,
    role: u8,
    flags: u8,
}

const HOT: u8 = 1;
const UNROUNDED: u8 = 2;
const UNIFORMITY: u8 = 4;
const BLAMED: u8 = 8;

#[derive(Clone, Copy)]
pub(in crate::instr) struct PackedRecord<'a> {
    head: &'a PackedHead,
    /// The whole record, including its header.
    pub bytes: &'a [u8],
}

impl<'a> PackedRecord<'a> {
    /// Takes the record at the front of `bytes`, which a [`Packer`] wrote.
    #[inline(always)]
    pub(super) fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let head = PackedHead::ref_from_prefix(bytes).ok()?.0;
        let counters = head.counters.get() as usize * usize::from(head.width);
        let size =
            size_of::<PackedHead>() + head.name_length.get() as usize + counters + head.extras_length.get() as usize;
        Some(Self { head, bytes: bytes.split_off(..size)? })
    }

    #[inline]
    pub fn name(&self) -> &'a [u8] {
        &self.bytes[size_of::<PackedHead>()..][..self.head.name_length.get() as usize]
    }

    #[inline]
    pub fn name_hash(&self) -> u64 {
        self.head.name_hash.get()
    }

    #[inline]
    pub fn hash(&self) -> u64 {
        self.head.hash.get()
    }

    #[inline]
    pub fn counters(&self) -> usize {
        self.head.counters.get() as usize
    }

    #[inline]
    pub fn has_extras(&self) -> bool {
        self.head.extras_length != 0
    }

    /// Whether all its counters are 0.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.head.width == 0
    }

    /// The record without its counters and extras.
    #[inline]
    pub fn heading(&self) -> RecordRef<'a> {
        RecordRef { name: self.name(), name_hash: self.name_hash(), hash: self.hash(), counters: &[], extras: None }
    }

    /// Puts its counters into as many words.
    #[inline(always)]
    pub fn widen(&self, words: &mut [Word]) {
        #[inline(always)]
        fn from<const WIDTH: usize>(bytes: &[u8], words: &mut [Word]) {
            for (word, narrow) in words.iter_mut().zip(bytes.as_chunks::<WIDTH>().0) {
                let mut wide = [0; size_of::<Word>()];
                wide[..WIDTH].copy_from_slice(narrow);
                *word = Word::from_bytes(wide);
            }
        }
        let bytes = &self.bytes[size_of::<PackedHead>() + self.name().len()..];
        match self.head.width {
            0 => words.fill(Word::ZERO),
            1 => from::<1>(bytes, words),
            2 => from::<2>(bytes, words),
            4 => from::<4>(bytes, words),
            _ => from::<8>(bytes, words),
        }
    }

    pub fn is_unrounded(&self) -> bool {
        self.head.flags & UNROUNDED != 0
    }

    pub fn has_uniformity(&self) -> bool {
        self.head.flags & UNIFORMITY != 0
    }

    #[inline]
    pub fn arrival(&self) -> Arrival {
        let PackedHead { input, record, times, role, flags, .. } = *self.head;
        let origin = Origin { input: input.get(), record: record.get() };
        let role = Role::from_byte(role);
        Arrival { origin, weight: 1, times: times.get(), role, hot: flags & HOT != 0, is_blamed: flags & BLAMED != 0 }
    }
}

/// The records of one name in a finished profile, in the order that their hashes were first seen.
#[derive(Clone, Copy)]
pub(in crate::instr) struct NamedRecords<'a> {
    pub first: PackedRecord<'a>,
    /// The packed bytes of all those records.
    pub bytes: &'a [u8],
}

impl<'a> NamedRecords<'a> {
    #[inline]
    pub(super) fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let all = *bytes;
        let first = PackedRecord::split_off(bytes)?;
        let is_same = |next: &PackedRecord<'_>| next.name() == first.name();
        while bytes.starts_with(first.head.name_hash.as_bytes())
            && let Some(next) = PackedRecord::split_off(&mut &**bytes).filter(is_same)
        {
            *bytes = &bytes[next.bytes.len()..];
        }
        Some(Self { first, bytes: &all[..all.len() - bytes.len()] })
    }

    #[inline]
    pub fn text(&self) -> &'a [u8] {
        self.first.name()
    }

    #[inline]
    pub fn hash(&self) -> u64 {
        self.first.name_hash()
    }

    #[inline]
    pub fn has_one_record(&self) -> bool {
        self.bytes.len() == self.first.bytes.len()
    }

    #[inline]
    pub fn records(&self) -> impl Iterator<Item = PackedRecord<'a>> + Clone + use<'a> {
        let mut rest = self.bytes;
        std::iter::from_fn(move || PackedRecord::split_off(&mut rest))
    }
}

/// Reusable buffers for the counters and extras of one unpacked record.
#[derive(Default)]
pub(in crate::instr) struct Unpacker {
    pub counters: Vec<Word>,
    pub extras: Option<Extras>,
}

impl Unpacker {
    #[inline]
    pub fn unpack<'a>(&'a mut self, packed: PackedRecord<'a>) -> RecordRef<'a> {
        self.counters.resize(packed.counters(), Word::ZERO);
        packed.widen(&mut self.counters);
        let extras = &packed.bytes[packed.bytes.len() - packed.head.extras_length.get() as usize..];
        self.extras = (!extras.is_empty()).then(|| extras::unpack(extras));
        self.current(packed)
    }

    /// The record that was last unpacked, with any changes made since.
    #[inline]
    pub fn current<'a>(&'a self, packed: PackedRecord<'a>) -> RecordRef<'a> {
        RecordRef { counters: &self.counters, extras: self.extras.as_ref(), ..packed.heading() }
    }
}

/// Packing instrumentation records.
pub(in crate::instr) trait PackRecords {
    /// Packs a record. Its counts must already be multiplied by the weight of `arrival`.
    fn push(&mut self, record: &RecordRef<'_>, arrival: &Arrival);

    /// Copies a name with all its records into any cell.
    fn copy_name(&mut self, name: NamedRecords<'_>, cell: usize);

    /// Copies one record into its own cell.
    fn copy_record(&mut self, record: PackedRecord<'_>);
}

impl PackRecords for Packer {
    #[inline]
    fn push(&mut self, record: &RecordRef<'_>, arrival: &Arrival) {
        self.pack(cell_of(record.name_hash), 1, |bytes| append_record(bytes, record, arrival));
    }

    #[inline]
    fn copy_name(&mut self, name: NamedRecords<'_>, cell: usize) {
        let records = if name.has_one_record() { 1 } else { name.records().count() };
        self.pack(cell, records, |bytes| bytes.extend_from_slice(name.bytes));
    }

    #[inline]
    fn copy_record(&mut self, record: PackedRecord<'_>) {
        self.pack(cell_of(record.name_hash()), 1, |bytes| bytes.extend_from_slice(record.bytes));
    }
}

#[inline(always)]
fn append_record(bytes: &mut Vec<u8>, record: &RecordRef<'_>, arrival: &Arrival) {
    let start = bytes.len();
    let union = record.counts().fold(0, |bits, count| bits | count);
    let width = [0, 1, 2, 4, 4, 8, 8, 8, 8][(u64::BITS - union.leading_zeros()).div_ceil(8) as usize];
    let mut head = PackedHead {
        name_hash: record.name_hash.into(),
        hash: record.hash.into(),
        input: arrival.origin.input.into(),
        record: arrival.origin.record.into(),
        times: arrival.times.into(),
        counters: (record.counters.len() as u32).into(),
        name_length: (record.name.len() as u32).into(),
        extras_length: 0.into(),
        width,
        role: arrival.role as u8,
        flags: if arrival.hot { HOT } else { 0 } | if arrival.is_blamed { BLAMED } else { 0 },
    };
    bytes.extend_from_slice(head.as_bytes());
    bytes.extend_from_slice(record.name);
    match width {
        0 => {}
        1 => bytes.extend(record.counts().map(|count| count as u8)),
        2 => bytes.extend(record.counts().flat_map(|count| (count as u16).to_le_bytes())),
        4 => bytes.extend(record.counts().flat_map(|count| (count as u32).to_le_bytes())),
        _ => bytes.extend_from_slice(record.counters.as_bytes()),
    }
    if let Some(extras) = record.extras.filter(|extras| !extras.is_empty()) {
        let before = bytes.len();
        extras::pack(extras, bytes);
        head.extras_length = ((bytes.len() - before) as u32).into();
        head.flags |= if extras.unrounded.is_some() { UNROUNDED } else { 0 };
        head.flags |= if extras.uniformity.is_empty() { 0 } else { UNIFORMITY };
        bytes[start..][..size_of::<PackedHead>()].copy_from_slice(head.as_bytes());
    }
}
