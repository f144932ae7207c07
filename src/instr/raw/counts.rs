//! What changes between the runs of a program: counters, bitmaps, values and timestamps.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::dump::{Dump, Machine};
use super::layout::Layout;
use super::unit::Adder;
use crate::codec::Cursor;
use crate::codec::vector::{self, Word};
use crate::error::{Error, Result};
use crate::instr::record::{Extras, RecordRef};
use crate::instr::table::Source;
use crate::instr::value_block;
use crate::instr::values::{Entry, Values, gallop};

/// No run lasts long enough to count further, so a larger counter is damage.
const MAX_RAW_COUNT: u64 = 1 << 56;
const WORDS_PER_TASK: usize = 1 << 19;

/// The whole sections of one run, or the sums of several.
pub(super) struct Counts<'a> {
    pub counters: Cow<'a, [Word]>,
    pub bitmap: Cow<'a, [u8]>,
    pub values: Values,
    /// No counter of a function, and no count of a value, is larger.
    pub bound: u64,
}

impl<'a> Counts<'a> {
    pub fn read<M: Machine>(dump: &Dump<'a>, layout: &Layout, values: Vec<Entry>) -> Result<Self> {
        let counters = counters::<M>(dump, layout)?;
        let bound = values.iter().fold(check_counters(dump, layout, &counters)?, |bound, entry| bound.max(entry.count));
        Ok(Self { counters, bitmap: dump.bitmap.into(), values: Values::new(values), bound })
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
            let (own, function) = (entries.split_off(..own).unwrap_or_default(), &layout.functions[index]);
            Extras {
                bitmap: self.bitmap[function.bitmap.range()].to_vec(),
                uniformity: Vec::new(),
                sites: function.sites(),
                values: Values::new(
                    own.iter().map(|entry| Entry { site: entry.site.within_record(), ..*entry }).collect(),
                ),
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
        let (mut rest, mut indices) = (Vec::new(), range.clone());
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

/// The counter section as little-endian words, in place where it is that already.
fn counters<'a, M: Machine>(dump: &Dump<'a>, layout: &Layout) -> Result<Cow<'a, [Word]>> {
    let bytes = &dump.counters.rest()[layout.skew..];
    Ok(if dump.counter_size() == 1 {
        // A block clears its byte when it runs.
        bytes.iter().map(|&byte| Word::new((byte == 0).into())).collect()
    } else if M::u32(&1u32.to_le_bytes(), 0) == 1 {
        Cursor::new(bytes).slice(bytes.len() as u64 / 8)?.into()
    } else {
        bytes.chunks_exact(8).map(|word| Word::new(M::u64(word, 0))).collect()
    })
}

/// Refuses wild counters, and returns a bound on the others.
fn check_counters(dump: &Dump<'_>, layout: &Layout, counters: &[Word]) -> Result<u64> {
    let union = match counters.len() {
        ..=WORDS_PER_TASK => vector::union(counters),
        _ => counters.par_chunks(WORDS_PER_TASK).map(vector::union).reduce(|| 0, |a, b| a | b),
    };
    if union <= MAX_RAW_COUNT {
        return Ok(union);
    }
    // Timestamps and padding may hold anything, so only the functions' own counters decide.
    let mut bound = 0;
    for function in &layout.functions {
        for index in function.counters.range() {
            bound = counters[index].get().max(bound);
            if bound > MAX_RAW_COUNT {
                let name = String::from_utf8_lossy(layout.names.get(function.name));
                let cause =
                    format_args!("excessively large counter value suggests corrupted profile data: {bound} in {name}");
                return Err(Error::malformed(cause).at_offset(dump.counters.offset() + layout.skew + 8 * index));
            }
        }
    }
    Ok(bound)
}

/// Reads the value data that follows a dump's sections. Targets are still addresses.
pub(super) fn read_values<M: Machine>(cursor: &mut Cursor<'_>, layout: &Layout) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for &(function, sites) in &layout.with_sites {
        let start = cursor.offset();
        if value_block::read::<M::Order>(cursor, function, &mut entries)? != sites {
            let cause = "malformed instrumentation profile data: a value block does not have the sites of its record";
            return Err(Error::malformed(cause).at_offset(start));
        }
    }
    Ok(entries)
}

/// Appends the timestamp and name hash of each function that ran.
pub(super) fn read_timestamps<M: Machine>(dump: &Dump<'_>, layout: &Layout, timestamps: &mut Vec<(u64, u64)>) {
    if dump.timestamp_slots() != 0 {
        let stamped = layout.functions.iter().map(|function| {
            let offset = layout.skew + function.counters.range().start * dump.counter_size() as usize - 8;
            (M::u64(dump.counters.rest(), offset), function.name_hash)
        });
        timestamps.extend(stamped.filter(|&(time, _)| time != 0 && time != u64::MAX));
    }
}
