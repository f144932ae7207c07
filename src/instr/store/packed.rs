//! A record as plain bytes: a head, the name, the counters in as few bytes as the largest needs, and any extras.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::extras;
use crate::codec::grouping::Grouped;
use crate::codec::vector::Word;
use crate::instr::origin::{Arrival, Origin, Role};
use crate::instr::record::{Extras, RecordRef};

/// Enough buckets that one read or write for each stretch costs little.
pub(in crate::instr) const STRETCH_BUCKETS: usize = 1 << 9;
/// Enough that one cell of a result of millions of functions stays in a core's cache.
pub(in crate::instr) const CELLS: usize = 1 << 10;

#[inline]
pub(in crate::instr) fn cell_of(name_hash: u64) -> usize {
    name_hash as usize / STRETCH_BUCKETS % CELLS
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Head {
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

#[derive(Clone, Copy)]
pub(in crate::instr) struct Packed<'a> {
    head: &'a Head,
    /// All of it, with the head.
    pub bytes: &'a [u8],
}

impl<'a> Packed<'a> {
    /// Takes the record at the front of `bytes`, which a [`Packer`] wrote.
    #[inline(always)]
    pub(super) fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let head = Head::ref_from_prefix(bytes).ok()?.0;
        let counters = head.counters.get() as usize * usize::from(head.width);
        let size = size_of::<Head>() + head.name_length.get() as usize + counters + head.extras_length.get() as usize;
        Some(Self { head, bytes: bytes.split_off(..size)? })
    }

    #[inline]
    pub fn name(&self) -> &'a [u8] {
        &self.bytes[size_of::<Head>()..][..self.head.name_length.get() as usize]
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

    /// Puts its counters in the place of as many zeros.
    #[inline(always)]
    pub fn widen(&self, zeros: &mut [Word]) {
        #[inline(always)]
        fn from<const WIDTH: usize>(bytes: &[u8], words: &mut [Word]) {
            for (word, narrow) in words.iter_mut().zip(bytes.as_chunks::<WIDTH>().0) {
                let mut wide = [0; size_of::<Word>()];
                wide[..WIDTH].copy_from_slice(narrow);
                *word = Word::from_bytes(wide);
            }
        }
        let bytes = &self.bytes[size_of::<Head>() + self.name().len()..];
        match self.head.width {
            0 => {}
            1 => from::<1>(bytes, zeros),
            2 => from::<2>(bytes, zeros),
            4 => from::<4>(bytes, zeros),
            _ => from::<8>(bytes, zeros),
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
        let Head { input, record, times, role, flags, .. } = *self.head;
        let origin = Origin { input: input.get(), record: record.get() };
        Arrival { origin, weight: 1, times: times.get(), role: Role::from_byte(role), hot: flags & HOT != 0 }
    }
}

/// The records of one name in a finished profile, in the order that their hashes were first seen.
#[derive(Clone, Copy)]
pub(in crate::instr) struct Name<'a> {
    pub first: Packed<'a>,
    /// All of the records.
    pub bytes: &'a [u8],
}

impl<'a> Name<'a> {
    #[inline]
    pub(super) fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let all = *bytes;
        let first = Packed::split_off(bytes)?;
        let is_same = |next: &Packed<'_>| next.name() == first.name();
        while bytes.starts_with(first.head.name_hash.as_bytes())
            && let Some(next) = Packed::split_off(&mut &**bytes).filter(is_same)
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
    pub fn records(&self) -> impl Iterator<Item = Packed<'a>> + Clone + use<'a> {
        let mut rest = self.bytes;
        std::iter::from_fn(move || Packed::split_off(&mut rest))
    }
}

/// Room for the counters and extras of one record at a time.
#[derive(Default)]
pub(in crate::instr) struct Unpacker {
    pub counters: Vec<Word>,
    pub extras: Option<Extras>,
}

impl Unpacker {
    #[inline]
    pub fn unpack<'a>(&'a mut self, packed: Packed<'a>) -> RecordRef<'a> {
        self.counters.clear();
        self.counters.resize(packed.counters(), Word::ZERO);
        packed.widen(&mut self.counters);
        let extras = &packed.bytes[packed.bytes.len() - packed.head.extras_length.get() as usize..];
        self.extras = (!extras.is_empty()).then(|| extras::unpack(extras));
        self.current(packed)
    }

    /// The record that was last unpacked, with any changes made since.
    #[inline]
    pub fn current<'a>(&'a self, packed: Packed<'a>) -> RecordRef<'a> {
        RecordRef { counters: &self.counters, extras: self.extras.as_ref(), ..packed.heading() }
    }
}

/// Packs records on their way into a store.
#[derive(Default)]
pub(in crate::instr) struct Packer {
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

/// Consecutive records of one cell. A span is never split, so the records of a name stay together.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub cell: usize,
    pub records: usize,
    start: usize,
    end: usize,
}

impl Packer {
    /// The weight of `arrival` must be in the counts already.
    #[inline]
    pub fn push(&mut self, record: &RecordRef<'_>, arrival: &Arrival) {
        let start = self.bytes.len();
        let union = record.counts().fold(0, |bits, count| bits | count);
        let width = [0, 1, 2, 4, 4, 8, 8, 8, 8][(u64::BITS - union.leading_zeros()).div_ceil(8) as usize];
        let mut head = Head {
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
            flags: if arrival.hot { HOT } else { 0 },
        };
        self.bytes.extend_from_slice(head.as_bytes());
        self.bytes.extend_from_slice(record.name);
        match width {
            0 => {}
            1 => self.bytes.extend(record.counts().map(|count| count as u8)),
            2 => self.bytes.extend(record.counts().flat_map(|count| (count as u16).to_le_bytes())),
            4 => self.bytes.extend(record.counts().flat_map(|count| (count as u32).to_le_bytes())),
            _ => self.bytes.extend_from_slice(record.counters.as_bytes()),
        }
        if let Some(extras) = record.extras.filter(|extras| !extras.is_empty()) {
            let before = self.bytes.len();
            extras::pack(extras, &mut self.bytes);
            head.extras_length = ((self.bytes.len() - before) as u32).into();
            head.flags |= if extras.unrounded.is_some() { UNROUNDED } else { 0 };
            head.flags |= if extras.uniformity.is_empty() { 0 } else { UNIFORMITY };
            self.bytes[start..][..size_of::<Head>()].copy_from_slice(head.as_bytes());
        }
        self.note(cell_of(record.name_hash), start, 1);
    }

    /// Copies a name with all its records into any cell.
    #[inline]
    pub fn copy(&mut self, name: Name<'_>, cell: usize) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(name.bytes);
        self.note(cell, start, if name.has_one_record() { 1 } else { name.records().count() });
    }

    /// Copies one record into its own cell.
    #[inline]
    pub fn copy_record(&mut self, record: Packed<'_>) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(record.bytes);
        self.note(cell_of(record.name_hash()), start, 1);
    }

    #[inline]
    fn note(&mut self, cell: usize, start: usize, records: usize) {
        let end = self.bytes.len();
        match self.spans.last_mut() {
            Some(last) if last.cell == cell => (last.end, last.records) = (end, last.records + records),
            _ => self.spans.push(Span { cell, records, start, end }),
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    /// By cell, and within a cell in their own order.
    pub(super) fn sorted_spans(&mut self) -> Vec<Span> {
        if self.spans.len() > CELLS / 8 {
            return Grouped::new(self.spans.iter().copied(), CELLS, |span| span.cell).into_items();
        }
        self.spans.sort_by_key(|span| span.cell);
        self.spans.clone()
    }

    pub(super) fn bytes_of(&self, span: &Span) -> &[u8] {
        &self.bytes[span.start..span.end]
    }
}
