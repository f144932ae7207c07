//! A record as the table stores it: a head, the counters and the name, side by side.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::codec::vector::Word;
use crate::instr::marker::MAX_COUNT;
use crate::instr::origin::{Arrival, Origin, Role};
use crate::instr::record::RecordRef;
use crate::instr::values::SiteCounts;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(in crate::instr::sum) struct NodeHead {
    pub name_hash: u64,
    pub hash: u64,
    first_input: u64,
    first_record: u32,
    /// How many records have been folded into this one.
    pub times: u32,
    pub counters: u32,
    /// The length of the name. Only the first node of a name stores it, and the others have 0.
    pub name_length: u32,
    /// One more than the index of the extras, or 0.
    pub extras: u32,
    role: u8,
    /// Whether the counters have been through an addition, which caps them.
    pub capped: u8,
    /// Whether any record was pseudo-hot.
    pub hot: u8,
    padding: u8,
}

/// What records must share to be added up whatever their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct NodeShape {
    pub hash: u64,
    pub counters: usize,
    pub role: Role,
    pub bitmap: usize,
    pub sites: SiteCounts,
}

impl NodeShape {
    #[inline]
    pub fn of(record: &RecordRef<'_>, role: Role) -> Self {
        let extras = record.extras();
        Self {
            hash: record.hash,
            counters: record.counters.len(),
            role,
            bitmap: extras.bitmap.len(),
            sites: extras.sites,
        }
    }
}

impl NodeHead {
    pub fn new(record: &RecordRef<'_>, name_length: usize, arrival: &Arrival) -> Self {
        Self {
            name_hash: record.name_hash,
            hash: record.hash,
            first_input: arrival.origin.input,
            first_record: arrival.origin.record,
            times: arrival.times,
            counters: record.counters.len() as u32,
            name_length: name_length as u32,
            extras: 0,
            role: arrival.role as u8,
            capped: 0,
            padding: 0,
            hot: arrival.hot.into(),
        }
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        Origin { input: self.first_input, record: self.first_record }
    }

    pub fn set_origin(&mut self, origin: Origin) {
        self.first_input = origin.input;
        self.first_record = origin.record;
    }

    #[inline]
    pub fn role(&self) -> Role {
        Role::from_byte(self.role)
    }

    /// Whether the node must be rounded or reported at the end, even if its name has no other node.
    pub fn needs_resolving(&self) -> bool {
        self.extras != 0 || self.role() == Role::WeightedMarker
    }

    /// The [`Arrival`] with which this node is added to another sum.
    #[inline]
    pub fn arrival(&self) -> Arrival {
        let hot = self.hot != 0;
        Arrival { origin: self.origin(), weight: 1, times: self.times, role: self.role(), hot, is_blamed: false }
    }

    pub fn node_size(&self) -> usize {
        size_of::<Self>() + size_of::<Word>() * self.counters as usize + self.name_length as usize
    }
}

/// Panics for bytes that are no node. Unlike `expect`, this does not make the hot path keep an error to print.
#[cold]
fn not_a_node() -> ! {
    unreachable!("the arena holds a whole, aligned node here")
}

/// The head, counters and name of the node at the front of `bytes`.
#[inline(always)]
pub(super) fn split(bytes: &[u8]) -> (&NodeHead, &[Word], &[u8]) {
    let (head, rest) = NodeHead::ref_from_prefix(bytes).unwrap_or_else(|_| not_a_node());
    let (counters, rest) =
        <[Word]>::ref_from_prefix_with_elems(rest, head.counters as usize).unwrap_or_else(|_| not_a_node());
    (head, counters, &rest[..head.name_length as usize])
}

#[inline(always)]
pub(super) fn split_mut(bytes: &mut [u8]) -> (&mut NodeHead, &mut [Word], &mut [u8]) {
    let (head, rest) = NodeHead::mut_from_prefix(bytes).unwrap_or_else(|_| not_a_node());
    let (counters, rest) =
        <[Word]>::mut_from_prefix_with_elems(rest, head.counters as usize).unwrap_or_else(|_| not_a_node());
    let name = &mut rest[..head.name_length as usize];
    (head, counters, name)
}

/// Adds `weight` times each count to its sum. Returns whether one saturated.
#[inline]
pub(in crate::instr::sum) fn add_counters(sums: &mut [Word], counts: &[Word], weight: u64) -> bool {
    !(weight == 1 && add_small_counters(sums, counts)) && add_saturating(sums, counts, weight)
}

/// Adds counts to their sums, unless one of either is near the ceiling or is a marker.
#[inline(always)]
pub(super) fn add_small_counters(sums: &mut [Word], counts: &[Word]) -> bool {
    // The compiler vectorises a loop without checks, and a wrapping addition can be undone if a count proves too large.
    let mut bits = 0;
    for (sum, count) in sums.iter_mut().zip(counts.iter().map(|count| count.get())) {
        bits |= sum.get() | count;
        sum.set(sum.get().wrapping_add(count));
    }
    if bits >> 62 != 0 {
        take_back(sums, counts);
    }
    bits >> 62 == 0
}

#[cold]
fn take_back(sums: &mut [Word], counts: &[Word]) {
    sums.iter_mut().zip(counts).for_each(|(sum, count)| sum.set(sum.get().wrapping_sub(count.get())));
}

#[inline(never)]
fn add_saturating(sums: &mut [Word], counts: &[Word], weight: u64) -> bool {
    let mut overflowed = false;
    for (sum, count) in sums.iter_mut().zip(counts) {
        let total = count.get().saturating_mul(weight).saturating_add(sum.get());
        overflowed |= total > MAX_COUNT;
        sum.set(total.min(MAX_COUNT));
    }
    overflowed
}
