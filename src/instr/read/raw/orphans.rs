//! Counters that belong to no record.
//!
//! Those of a weak definition that lost to another stay zero. Those that count belong to objects
//! which were built for correlation, and whose records stayed in the program.

use std::ops::Range;

use super::bounds::SectionBounds;
use super::dump::Dump;
use crate::diagnostic::{Remedy, Warning, WarningKind};

/// Ascending ranges of the sections of a dump, in bytes.
#[derive(Clone)]
pub(super) struct Orphans {
    counters: Vec<Range<usize>>,
    /// The ranges of the bitmap. They are looked for only after correlation, because debug info describes no bitmaps
    /// before LLVM 23.
    bitmap: Vec<Range<usize>>,
}

impl Orphans {
    /// The counters outside `owned`, whose ranges are of counter indices.
    pub fn outside(owned: Vec<Range<usize>>, bounds: &SectionBounds) -> Self {
        // Single-byte counters are padded so that each timestamp is aligned, and a zero byte would read as a count.
        let gaps = gaps(owned, bounds.counter_count()).filter(|gap| gap.len() >= bounds.timestamp_slots as usize);
        let in_bytes = |gap: Range<usize>| bounds.counter_offset(gap.start)..bounds.counter_offset(gap.end);
        Self { counters: gaps.map(in_bytes).collect(), bitmap: Vec::new() }
    }

    pub fn add_bitmap_outside(&mut self, owned: Vec<Range<usize>>, dump: &Dump<'_>) {
        self.bitmap = gaps(owned, dump.bitmap.len()).collect();
    }

    pub fn is_empty(&self) -> bool {
        self.counters.is_empty()
    }

    pub fn contain(&self, counter_offset: u64) -> bool {
        let next = self.counters.partition_point(|range| range.end as u64 <= counter_offset);
        self.counters.get(next).is_some_and(|range| range.start as u64 <= counter_offset)
    }

    /// Whether any of the counters counted something in this run.
    pub fn have_counts(&self, dump: &Dump<'_>) -> bool {
        self.counters.iter().map(|range| &dump.counters.rest()[range.clone()]).any(|bytes| match dump.counter_size() {
            // With single-byte coverage, a block clears its byte when it runs.
            1 => bytes.contains(&0),
            _ => has_bits(bytes),
        })
    }

    /// The warning for a run that set a bit in a bitmap of no function.
    pub fn bitmap_warning(&self, dump: &Dump<'_>) -> Option<Warning> {
        self.bitmap.iter().any(|range| has_bits(&dump.bitmap[range.clone()])).then(|| {
            let bytes: usize = self.bitmap.iter().map(Range::len).sum();
            let finding = format_args!(
                "MC/DC bitmaps are dropped: the program does not describe {bytes} bytes of them; \
                 build with Clang 23 or later, or with -profile-correlate=binary"
            );
            Warning::new(WarningKind::DataDropped, finding)
        })
    }

    /// The warning is the same for every run of a program, so that a million of them are one line.
    pub fn warning(&self, dump: &Dump<'_>) -> Warning {
        let orphans = self.counters.iter().map(Range::len).sum::<usize>() as u64 / dump.counter_size();
        let all = dump.counters.rest().len() as u64 / dump.counter_size();
        let finding = format_args!("dropped the counts of {orphans} of {all} counters, which belong to no function");
        Warning::new(WarningKind::DataDropped, finding)
    }

    /// The same where no program was given that could have the missing records.
    pub fn warning_without_program(&self, dump: &Dump<'_>) -> Warning {
        let cause = "if part of the program was built for correlation, the program has their records";
        Warning::new(WarningKind::DataDropped, format_args!("{}; {cause}", self.warning(dump).message()))
            .with_remedy(Remedy::NameProgram)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.counters) + size_of_val(&*self.bitmap)
    }
}

/// The parts of `0..size` that no range covers. The ranges may overlap.
fn gaps(mut ranges: Vec<Range<usize>>, size: usize) -> impl Iterator<Item = Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut covered = 0;
    ranges.into_iter().chain(std::iter::once(size..size)).filter_map(move |range| {
        let gap = covered..range.start;
        covered = covered.max(range.end);
        (!gap.is_empty()).then_some(gap)
    })
}

fn has_bits(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |bits, byte| bits | byte) != 0
}
