//! The sections of a dump that the ranges of each function must lie in.

use std::ops::Range;

use super::dump::Dump;
use crate::diagnostic::{Error, Result};
use crate::instr::kind::Kind;

const TIMESTAMP_BYTES: u64 = 8;

/// A range of a section, in half the bytes of a `Range`.
#[derive(Clone, Copy, Default, zerocopy::FromZeros)]
pub(in crate::instr) struct SectionSpan {
    start: u32,
    length: u32,
}

impl SectionSpan {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}

/// The counters that a data record says its function has. They have not been checked against the section yet.
#[derive(Clone, Copy, Default)]
pub(super) struct CounterClaim {
    /// Where they start, in bytes from the start of the section.
    pub offset: u64,
    /// How many there are, including the slots of a timestamp.
    pub counters: u32,
}

#[derive(Clone, Copy)]
pub(super) struct SectionBounds {
    counter_bytes: u64,
    counter_size: u64,
    /// Bytes in front of the first counter. On Windows the section starts with a marker byte.
    pub skew: usize,
    /// How many counters the timestamp in front of each function's takes up.
    pub timestamp_slots: u32,
    bitmap_bytes: u64,
    uniform_bytes: u64,
}

impl SectionBounds {
    /// Works out the bounds of a dump. The counters of its `first` function show how those of all are laid out.
    pub fn new(dump: &Dump<'_>, first: Option<CounterClaim>) -> Self {
        let first = first.unwrap_or_default();
        let counter_size = dump.counter_size();
        let slots = (TIMESTAMP_BYTES / counter_size) as u32;
        // With function entry coverage, Clang sets the temporal flag but reserves no timestamps.
        let has_timestamps =
            dump.kind.contains(Kind::TEMPORAL) && (!dump.kind.contains(Kind::ENTRY_ONLY) || first.counters > slots);
        Self {
            counter_bytes: dump.counters.rest().len() as u64,
            counter_size,
            skew: (first.offset % counter_size) as usize,
            timestamp_slots: if has_timestamps { slots } else { 0 },
            bitmap_bytes: dump.bitmap.len() as u64,
            uniform_bytes: dump.uniform_counters.len() as u64,
        }
    }

    /// The whole counters in the section.
    pub fn counter_count(&self) -> usize {
        (self.counter_bytes.saturating_sub(self.skew as u64) / self.counter_size) as usize
    }

    /// How many bytes into the section the counter with this index lies.
    pub fn counter_offset(&self, index: usize) -> usize {
        self.skew + index * self.counter_size as usize
    }

    /// The counters of a function, without its timestamp.
    #[inline(always)]
    pub fn counters(&self, CounterClaim { offset, counters }: CounterClaim) -> Result<SectionSpan> {
        if counters < self.timestamp_slots.max(1) {
            return Err(Error::malformed("number of counters is zero"));
        }
        let end = offset.saturating_add(u64::from(counters) * self.counter_size);
        if offset & (self.counter_size - 1) != self.skew as u64 || end > self.counter_bytes {
            return Err(outside("counter", offset, end, self.counter_bytes));
        }
        Ok(self.after_timestamp(offset >> self.counter_size.trailing_zeros(), counters))
    }

    /// The uniform counters of a function, whose claim to ordinary counters has passed.
    pub fn uniform_counters(&self, CounterClaim { offset, counters }: CounterClaim) -> Result<SectionSpan> {
        let end = offset.saturating_add(8 * u64::from(counters));
        if !offset.is_multiple_of(8) || end > self.uniform_bytes {
            return Err(outside("uniform counter", offset, end, self.uniform_bytes));
        }
        Ok(self.after_timestamp(offset / 8, counters))
    }

    #[inline]
    fn after_timestamp(&self, start: u64, counters: u32) -> SectionSpan {
        SectionSpan { start: start as u32 + self.timestamp_slots, length: counters - self.timestamp_slots }
    }

    #[inline]
    pub fn bitmap(&self, offset: u64, length: u32) -> Result<SectionSpan> {
        let end = offset.saturating_add(length.into());
        match length {
            0 => Ok(SectionSpan::default()),
            _ if end > self.bitmap_bytes => Err(outside("bitmap", offset, end, self.bitmap_bytes)),
            _ => Ok(SectionSpan { start: offset as u32, length }),
        }
    }
}

#[cold]
fn outside(section: &str, offset: u64, end: u64, size: u64) -> Error {
    let offset = offset as i64;
    let end = end as i64;
    Error::malformed(format_args!(
        "{section} offset {offset} to {end} is misaligned or outside the section of {size} bytes"
    ))
}
