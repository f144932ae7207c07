//! What changes between the runs of a program: counters, bitmaps, values and timestamps.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use zerocopy::IntoBytes;

use super::bounds::SectionBounds;
use super::dump::{Dump, Machine};
use super::functions::DataRecord;
use super::layout::DumpLayout;
use crate::codec::Cursor;
use crate::codec::vector::{self, Word};
use crate::diagnostic::{Error, Result};
use crate::instr::record::{Extras, RecordRef};
use crate::instr::uniformity::Uniformity;
use crate::instr::value_block;
use crate::instr::values::{SiteCounts, ValueEntry, Values, gallop};
use crate::system::release_pages;

/// No run lasts long enough to count further, so a larger counter is damage.
pub(super) const MAX_RAW_COUNT: u64 = 1 << 56;
const WORDS_PER_TASK: usize = 1 << 17;
/// The pages of a smaller section are not released, since faulting them in again costs more than it saves.
const RELEASED_FROM: usize = 4 << 20;

/// What becomes of the mapped pages of a large counter section once it has been checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CounterPages {
    /// The pages stay, because the section is about to be added as a whole.
    Keep,
    /// The pages are released. They are faulted in again a few at a time, as the records are added.
    Release,
}

/// The whole sections of one run, or the sums of several.
pub(in crate::instr) struct RunCounts<'a> {
    pub counters: Cow<'a, [Word]>,
    pub bitmap: Cow<'a, [u8]>,
    pub values: Values,
    /// The uniform counters of GPU code. A sum of runs has none.
    pub uniform_counters: Cow<'a, [Word]>,
    /// An upper bound on the counters of all functions, and on the counts of all values.
    pub bound: u64,
}

impl<'a> RunCounts<'a> {
    /// Reads the sections of a run. Its values come later, through [`Self::set_values`].
    pub(super) fn read<M: Machine>(dump: &Dump<'a>, layout: &DumpLayout, pages: CounterPages) -> Result<Self> {
        let counters = counters_in::<M>(dump, &layout.bounds, 0..layout.bounds.counter_count())?;
        Ok(Self {
            bound: bound(layout, &counters, pages),
            counters,
            bitmap: dump.bitmap.into(),
            values: Values::NONE,
            uniform_counters: words::<M>(dump.uniform_counters)?,
        })
    }

    pub fn set_values(&mut self, values: Vec<ValueEntry>) {
        self.bound = values.iter().fold(self.bound, |bound, entry| bound.max(entry.count));
        self.values = Values::new(values);
    }

    /// The sum of the functions' counters.
    pub fn total(&self, layout: &DumpLayout) -> u128 {
        let sum = |counters: &[Word]| counters.iter().map(|count| u128::from(count.get())).sum::<u128>();
        if layout.counters == self.counters.len() && layout.orphans.is_empty() && layout.bounds.timestamp_slots == 0 {
            sum(&self.counters)
        } else {
            layout.functions.iter().map(|function| sum(&self.counters[function.counters.range()])).sum()
        }
    }

    /// The records of some functions of `layout`, whose indices ascend.
    pub fn records<'s>(
        &'s self,
        layout: &'s DumpLayout,
        indices: impl Iterator<Item = usize> + Clone,
        scratch: &'s mut Vec<Extras>,
    ) -> Vec<RecordRef<'s>> {
        let mut entries = self.values.entries();
        scratch.extend(indices.clone().filter(|&index| layout.functions[index].has_extras()).map(|index| {
            entries = &entries[gallop(entries, |entry| entry.site.function() < index)..];
            let own = entries.iter().take_while(|entry| entry.site.function() == index).count();
            let own = entries.split_off(..own).unwrap_or_default();
            let function = &layout.functions[index];
            Extras {
                bitmap: self.bitmap[function.bitmap.range()].to_vec(),
                uniformity: layout.uniform_counters.get(index).map_or(Uniformity::NONE, |uniform| {
                    Uniformity::of_counts(
                        &self.counters[function.counters.range()],
                        &self.uniform_counters[uniform.range()],
                    )
                }),
                sites: function.sites(),
                values: Values::new(
                    own.iter().map(|entry| ValueEntry { site: entry.site.within_record(), ..*entry }).collect(),
                ),
                unrounded: None,
            }
        }));
        let mut extras = scratch.iter();
        let records = indices.map(|index| &layout.functions[index]).map(|function| RecordRef {
            name: layout.names.get(function.name),
            name_hash: function.name_hash,
            hash: function.hash,
            counters: &self.counters[function.counters.range()],
            extras: function.has_extras().then(|| extras.next()).flatten(),
        });
        records.collect()
    }
}

/// The counters with these indices, as words.
pub(super) fn counters_in<'a, M: Machine>(
    dump: &Dump<'a>,
    bounds: &SectionBounds,
    indices: Range<usize>,
) -> Result<Cow<'a, [Word]>> {
    let section = dump.counters.rest();
    let bytes =
        section.get(bounds.counter_offset(indices.start)..bounds.counter_offset(indices.end)).unwrap_or_default();
    match dump.counter_size() {
        // With single-byte coverage, a byte starts at 0xff and its block clears it when it runs.
        1 => collect(bytes.iter().map(|&byte| (byte == 0).into())),
        _ => words::<M>(bytes),
    }
}

/// A section as little-endian words, in place where it is that already.
pub(super) fn words<M: Machine>(bytes: &[u8]) -> Result<Cow<'_, [Word]>> {
    if !M::is_big_endian() {
        return Ok(Cursor::new(bytes).slice(bytes.len() as u64 / 8)?.into());
    }
    collect(bytes.chunks_exact(8).map(|word| M::u64(word, 0)))
}

fn collect<'a>(counts: impl ExactSizeIterator<Item = u64>) -> Result<Cow<'a, [Word]>> {
    let mut words = Vec::new();
    words.try_reserve_exact(counts.len())?;
    words.extend(counts.map(Word::new));
    Ok(words.into())
}

/// A bound on the counters of the functions. It is above [`MAX_RAW_COUNT`] only if one of them is.
fn bound(layout: &DumpLayout, counters: &[Word], pages: CounterPages) -> u64 {
    let releases = pages == CounterPages::Release && size_of_val(counters) >= RELEASED_FROM;
    let union_of = |counters: &[Word]| {
        let union = vector::union(counters);
        if releases {
            release_pages(counters.as_bytes());
        }
        union
    };
    let union = match counters.len() {
        ..=WORDS_PER_TASK => vector::union(counters),
        _ => counters.par_chunks(WORDS_PER_TASK).map(union_of).reduce(|| 0, |a, b| a | b),
    };
    if union <= MAX_RAW_COUNT {
        return union;
    }
    // Timestamps and padding may hold anything, so only the functions' own counters decide.
    let own = layout.functions.iter().flat_map(|function| &counters[function.counters.range()]);
    own.map(|count| count.get()).max().unwrap_or(0)
}

/// Appends the value block of `function`, whose record says that it has `sites`. Targets are still addresses.
pub(super) fn read_value_block<M: Machine>(
    cursor: &mut Cursor<'_>,
    function: u32,
    sites: SiteCounts,
    entries: &mut Vec<ValueEntry>,
) -> Result<()> {
    let start = cursor.offset();
    if value_block::read::<M::Order>(cursor, function, entries)? != sites {
        let cause = "malformed instrumentation profile data: a value block does not have the sites of its record";
        return Err(Error::malformed(cause).at_offset(start));
    }
    Ok(())
}

/// The size of the value blocks at `cursor`, or a small number that is not below it.
pub(super) fn value_bytes<M: Machine>(cursor: Cursor<'_>) -> usize {
    const SMALL: usize = 256 << 10;
    let all = cursor.rest();
    if all.len() <= SMALL {
        return all.len();
    }
    let mut end = 0;
    let mut released = 0;
    // A block starts with its size, which is a multiple of 8. No magic number starts with one.
    while let size @ 8.. = M::u32(all, end) as usize
        && size.is_multiple_of(8)
    {
        end = all.len().min(end + size);
        if end - released > RELEASED_FROM {
            release_pages(&all[released..end]);
            released = end;
        }
    }
    end
}

/// When a function first ran, and its name hash, if the dump has timestamps and the function did run.
pub(super) fn timestamp_of<M: Machine>(
    dump: &Dump<'_>,
    bounds: &SectionBounds,
    function: &DataRecord,
) -> Option<(u64, u64)> {
    if bounds.timestamp_slots == 0 {
        return None;
    }
    let time = M::u64(dump.counters.rest(), bounds.counter_offset(function.counters.range().start) - 8);
    (time != 0 && time != u64::MAX).then_some((time, function.name_hash))
}
