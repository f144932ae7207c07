//! Where a record comes from. A sum remembers its earliest record, so that inputs can be added in any order and
//! conflicts still be resolved in input order.

use super::marker::PSEUDO_HOT;
use super::record::RecordRef;
use crate::profile::Weight;

/// A place in input order: the input, and the record within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin {
    pub input: u64,
    pub record: u32,
}

impl Origin {
    #[inline]
    pub fn after(self, records: usize) -> Self {
        Self { record: self.record.saturating_add(u32::try_from(records).unwrap_or(u32::MAX)), ..self }
    }
}

/// Where some consecutive records come from.
#[derive(Clone, Copy)]
pub(super) struct RecordSource<'a> {
    pub name: &'a str,
    /// The origin of the first record; the others follow it.
    pub origin: Origin,
    pub weight: Weight,
    /// How many inputs each record is already the sum of.
    pub times: u32,
    /// Whether the records have their new names already.
    pub is_remapped: bool,
    /// Whether a weight turns a marker into counts that overflow, as it does in LLVM.
    pub scales_markers: bool,
}

impl<'a> RecordSource<'a> {
    /// The first records of one input.
    pub fn new(name: &'a str, order: u64, weight: Weight) -> Self {
        Self {
            name,
            origin: Origin { input: order, record: 0 },
            weight,
            times: 1,
            is_remapped: false,
            scales_markers: false,
        }
    }

    /// The source of the records that start `records` places later in the same input.
    pub fn after(self, records: usize) -> Self {
        Self { origin: self.origin.after(records), ..self }
    }

    /// The [`Arrival`] of the record with this index. A fractional weight is applied to its unrounded sums instead.
    #[inline]
    pub fn arrival(&self, record: &RecordRef<'_>, index: usize) -> Arrival {
        let is_marker = record.is_pseudo();
        let weight = if is_marker && !self.scales_markers { 1 } else { self.weight.as_whole().unwrap_or(1) };
        let role = match weight {
            _ if !is_marker => Role::Counts,
            1 => Role::Marker,
            _ => Role::WeightedMarker,
        };
        let hot = is_marker && record.counters[0] == PSEUDO_HOT;
        Arrival { origin: self.origin.after(index), weight, times: self.times, role, hot, is_blamed: false }
    }
}

/// How a record merges with others of its name and hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Counts,
    /// It is a hot or warm marker. Of several, the counters of the first one stay.
    Marker,
    /// A marker with a weight. If it comes first, LLVM scales it into ordinary counts.
    WeightedMarker,
}

impl Role {
    #[inline]
    pub fn from_byte(byte: u8) -> Self {
        match byte {
            0 => Self::Counts,
            1 => Self::Marker,
            _ => Self::WeightedMarker,
        }
    }
}

/// What a sum needs to know about a record that is added to it, apart from the record's own data.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub origin: Origin,
    pub weight: u64,
    pub times: u32,
    pub role: Role,
    /// Whether any of the markers that were merged into the record was hot.
    pub hot: bool,
    /// Whether an overflow of this record has already been reported, when its weight was applied.
    pub is_blamed: bool,
}
