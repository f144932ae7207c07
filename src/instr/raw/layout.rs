//! What stays the same between the runs of a program: its functions, and where their counts lie.

use std::ops::Range;

use rayon::prelude::*;

use super::dump::{Dump, Fields, Machine};
use super::names::{Finder, NameRef, Names, Unit, UnitCache};
use crate::binary::Correlation;
use crate::codec::names;
use crate::error::{Error, Result};
use crate::instr::contents::PART_RECORDS;
use crate::instr::values::SiteCounts;

/// Records of weak functions share counters, but never so many as to multiply the file by this.
const MAX_SHARING: u64 = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Function {
    pub name_hash: u64,
    pub hash: u64,
    pub name: NameRef,
    /// Without the timestamp.
    pub counters: Span,
    pub bitmap: Span,
    sites: [u16; 3],
}

impl Function {
    pub fn sites(&self) -> SiteCounts {
        self.sites.map(u32::from)
    }

    pub fn has_sites(&self) -> bool {
        self.sites != [0; 3]
    }
}

/// A range of a section, in half the bytes of a `Range`.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    length: u32,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}

pub(super) struct Layout {
    pub functions: Vec<Function>,
    pub names: Names,
    /// The functions that have a block in the value data, in its order.
    pub with_sites: Vec<(u32, SiteCounts)>,
    pub vtable_names: Vec<Vec<u8>>,
}

impl Layout {
    /// Reads and checks the data records and names of a dump.
    pub fn read<M: Machine>(dump: &Dump<'_>, cache: Option<&UnitCache>) -> Result<Self> {
        let names = Names::read(dump.names, cache)?;
        let finder = names.finder();
        let mut functions = Vec::new();
        rayon::iter::repeat_n(Function::default(), dump.records().len())
            .with_min_len(8 * PART_RECORDS)
            .collect_into_vec(&mut functions);
        let parts = functions.par_chunks_mut(PART_RECORDS).enumerate();
        let fault = parts
            .find_map_first(|(part, functions)| read_part::<M>(dump, &finder, part * PART_RECORDS, functions).err());
        drop(finder);
        fault.map_or_else(|| Self::new(dump, functions, names), Err)
    }

    /// The layout of a dump whose records stayed in its program.
    pub fn correlated(dump: &Dump<'_>, program: &Correlation) -> Result<Self> {
        let functions = (0..).zip(&program.functions).map(|(index, function)| {
            Ok(Function {
                name_hash: function.name_hash,
                hash: function.hash,
                name: NameRef { unit: 0, index },
                counters: counter_span(dump, function.counter_offset, function.counters)?,
                bitmap: bitmap_span(dump, function.bitmap_offset, function.bitmap_bytes)?,
                sites: [0; 3],
            })
        });
        let functions = functions.collect::<Result<_>>().map_err(|error| {
            error
                .context("the profile does not fit the program that it is correlated with")
                .at_offset(dump.counters.offset())
        })?;
        let names: Vec<_> = program.functions.iter().map(|function| &function.name[..]).collect();
        Self::new(dump, functions, Names::of(Unit::of(&names)))
    }

    fn new(dump: &Dump<'_>, functions: Vec<Function>, names: Names) -> Result<Self> {
        let (mut with_sites, mut claimed) = (Vec::new(), 0u64);
        for (index, function) in (0..).zip(&functions) {
            claimed = claimed.saturating_add(u64::from(function.counters.length) + u64::from(function.bitmap.length));
            if function.has_sites() {
                with_sites.push((index, function.sites()));
            }
        }
        let stored = dump.data.rest().len() + dump.counters.rest().len() + dump.bitmap.len();
        if claimed / MAX_SHARING > stored as u64 {
            let cause = format_args!("the records share their counters more than {MAX_SHARING} times over");
            return Err(Error::limit(cause).at_offset(dump.data.offset()));
        }
        Ok(Self { functions, names, with_sites, vtable_names: names::read(dump.vtable_names)? })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.functions) + size_of_val(&*self.with_sites) + self.names.bytes()
    }
}

fn read_part<M: Machine>(dump: &Dump<'_>, finder: &Finder<'_>, first: usize, functions: &mut [Function]) -> Result<()> {
    let mut guess = finder.guess(first);
    for ((index, record), function) in (first..).zip(dump.records().skip(first)).zip(functions) {
        let position = index * dump.fields.stride;
        *function =
            read_function::<M>(dump, record, position, |hash| finder.find(hash, &mut guess)).map_err(|error| {
                error.context("malformed instrumentation profile data").at_offset(dump.data.offset() + position)
            })?;
    }
    Ok(())
}

#[inline]
fn read_function<M: Machine>(
    dump: &Dump<'_>,
    record: &[u8],
    position: usize,
    find: impl FnOnce(u64) -> Option<NameRef>,
) -> Result<Function> {
    let fields = &dump.fields;
    let base = if dump.relative { position as u64 } else { 0 };
    let offset = |field, delta| M::pointer(record, field).wrapping_sub(delta).wrapping_add(base) & M::ADDRESS_MASK;
    let name_hash = M::u64(record, Fields::NAME_HASH);
    Ok(Function {
        name_hash,
        hash: M::u64(record, Fields::HASH),
        counters: counter_span(
            dump,
            offset(fields.counter_pointer, dump.counters_delta),
            M::u32(record, fields.counters),
        )?,
        bitmap: bitmap_span(
            dump,
            offset(fields.bitmap_pointer, dump.bitmap_delta),
            M::u32(record, fields.bitmap_bytes),
        )?,
        name: find(name_hash).ok_or_else(|| Error::malformed(format_args!("no name has the hash {name_hash:#x}")))?,
        sites: fields.site_counts::<M>(record).map(|sites| sites as u16),
    })
}

#[inline]
fn counter_span(dump: &Dump<'_>, offset: u64, count: u32) -> Result<Span> {
    let (size, timestamp) = (dump.counter_size(), dump.timestamp_slots());
    if count < timestamp.max(1) {
        return Err(Error::malformed("number of counters is zero"));
    }
    let available = dump.counters.rest().len() as u64;
    if offset & (size - 1) != 0 || offset.saturating_add(u64::from(count) * size) > available {
        let offset = offset as i64;
        return Err(Error::malformed(format_args!(
            "{count} counters at counter offset {offset} do not lie in a section of {available} bytes"
        )));
    }
    Ok(Span { start: (offset >> size.ilog2()) as u32 + timestamp, length: count - timestamp })
}

#[inline]
fn bitmap_span(dump: &Dump<'_>, offset: u64, length: u32) -> Result<Span> {
    let available = dump.bitmap.len() as u64;
    if length == 0 {
        return Ok(Span::default());
    }
    if offset.saturating_add(length.into()) > available {
        let offset = offset as i64;
        return Err(Error::malformed(format_args!(
            "{length} bytes at bitmap offset {offset} do not lie in a section of {available} bytes"
        )));
    }
    Ok(Span { start: offset as u32, length })
}
