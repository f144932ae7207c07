//! What changes between the runs of a program: counters, bitmaps, values and timestamps.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use zerocopy::IntoBytes;

use super::dump::{Dump, Machine};
use super::layout::{DROPPED, Layout};
use super::unit::Adder;
use crate::codec::Cursor;
use crate::codec::vector::{self, Word};
use crate::diagnostic::{Error, Result};
use crate::instr::origin::Source;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::uniformity::Uniformity;
use crate::instr::value_block;
use crate::instr::values::{Entry, Values, gallop};
use crate::system::release_pages;

/// No run lasts long enough to count further, so a larger counter is damage.
pub(super) const MAX_RAW_COUNT: u64 = 1 << 56;
const WORDS_PER_TASK: usize = 1 << 17;
/// Mapping the pages of a smaller section again is not worth what it saves.
const RELEASED_FROM: usize = 4 << 20;

/// What becomes of the mapped pages of a large counter section once it has been checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pages {
    /// They are about to be added as a whole.
    Keep,
    /// They come back a few at a time, as the records are added.
    Release,
}

/// The whole sections of one run, or the sums of several.
pub(super) struct Counts<'a> {
    pub counters: Cow<'a, [Word]>,
    pub bitmap: Cow<'a, [u8]>,
    pub values: Values,
    /// Never those of a sum.
    pub uniform_counters: Cow<'a, [Word]>,
    /// No counter of a function, and no count of a value, is larger.
    pub bound: u64,
}

impl<'a> Counts<'a> {
    /// Reads the sections of a run. Its values come later, through [`Self::set_values`].
    pub fn read<M: Machine>(dump: &Dump<'a>, layout: &Layout, pages: Pages) -> Result<Self> {
        let bytes = &dump.counters.rest()[layout.bounds.skew..];
        let counters = match dump.counter_size() {
            // A block clears its byte when it runs.
            1 => collect(bytes.iter().map(|&byte| (byte == 0).into()))?,
            _ => words::<M>(bytes)?,
        };
        Ok(Self {
            bound: bound(layout, &counters, pages),
            counters,
            bitmap: dump.bitmap.into(),
            values: Values::NONE,
            uniform_counters: words::<M>(dump.uniform_counters)?,
        })
    }

    pub fn set_values(&mut self, values: Vec<Entry>) {
        self.bound = values.iter().fold(self.bound, |bound, entry| bound.max(entry.count));
        self.values = Values::new(values);
    }

    /// The sum of the functions' counters.
    pub fn total(&self, layout: &Layout) -> u128 {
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
        layout: &'s Layout,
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
                    own.iter().map(|entry| Entry { site: entry.site.within_record(), ..*entry }).collect(),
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

    /// Adds some functions to the sums of their units, and returns the indices of those that are not taken there.
    pub fn add_to_units(&self, layout: &Layout, range: Range<usize>, source: Source<'_>) -> Vec<usize> {
        let mut rest = Vec::new();
        let mut indices = range.clone();
        for functions in layout.functions[range].chunk_by(|a, b| a.name.unit == b.name.unit) {
            let mut adder = layout.names.unit(functions[0].name).adder(&self.counters, self.bound, source);
            for (function, index) in functions.iter().zip(&mut indices) {
                let take = |adder: &mut Adder<'_>| {
                    adder.take(function.name.index as usize, function.hash, function.counters.range())
                };
                if function.has_extras() || !adder.as_mut().is_some_and(take) {
                    rest.push(index);
                }
            }
        }
        rest
    }
}

/// A section as little-endian words, in place where it is that already.
fn words<M: Machine>(bytes: &[u8]) -> Result<Cow<'_, [Word]>> {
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
fn bound(layout: &Layout, counters: &[Word], pages: Pages) -> u64 {
    let releases = pages == Pages::Release && size_of_val(counters) >= RELEASED_FROM;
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

/// Reads the value data that follows a dump's sections. Targets are still addresses.
pub(super) fn read_values<M: Machine>(cursor: &mut Cursor<'_>, layout: &Layout) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for &(function, sites) in &layout.with_sites {
        let start = cursor.offset();
        let before = entries.len();
        if value_block::read::<M::Order>(cursor, function, &mut entries)? != sites {
            let cause = "malformed instrumentation profile data: a value block does not have the sites of its record";
            return Err(Error::malformed(cause).at_offset(start));
        }
        if function == DROPPED {
            entries.truncate(before);
        }
    }
    Ok(entries)
}

/// Appends the timestamp and name hash of each function that ran.
pub(super) fn read_timestamps<M: Machine>(dump: &Dump<'_>, layout: &Layout, timestamps: &mut Vec<(u64, u64)>) {
    if layout.bounds.timestamp_slots != 0 {
        let stamped = layout.functions.iter().map(|function| {
            let offset = layout.bounds.counter_offset(function.counters.range().start) - 8;
            (M::u64(dump.counters.rest(), offset), function.name_hash)
        });
        timestamps.extend(stamped.filter(|&(time, _)| time != 0 && time != u64::MAX));
    }
}
