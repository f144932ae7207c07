//! What stays the same between the runs of a program: its functions, and where their counts lie.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::dump::{Dump, Fields, Machine};
use super::names::{Finder, NameRef, Names};
use super::unit::Unit;
use super::units::Units;
use crate::binary::Correlation;
use crate::codec::names;
use crate::error::{Error, Result};
use crate::instr::values::SiteCounts;
use crate::sync::{into_inner, lock};

/// Records of weak functions share counters, but never so many as to multiply the file by this.
const MAX_SHARING: u128 = 64;
const RECORDS_PER_TASK: usize = 8192;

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

    #[inline]
    pub fn has_extras(&self) -> bool {
        self.has_sites() || self.bitmap.length != 0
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
    /// Bytes in front of the first counter. On Windows the section starts with a marker byte.
    pub skew: usize,
}

impl Layout {
    /// Reads and checks the data records and names of a dump.
    pub fn read<M: Machine>(dump: &Dump<'_>, cache: Option<&Units>) -> Result<Self> {
        let names = Names::read(dump.names, cache)?;
        let bounds = Bounds::new(dump, dump.records().next().map(|record| offsets::<M>(dump, record, 0).0));
        let functions = read_functions::<M>(dump, &bounds, &names.finder())?;
        Self::new(dump, &bounds, functions, names)
    }

    /// The layout of a dump whose records stayed in its program.
    pub fn correlated(dump: &Dump<'_>, program: &Correlation) -> Result<Self> {
        let bounds = Bounds::new(dump, program.functions.first().map(|function| function.counter_offset));
        let functions = (0..).zip(&program.functions).map(|(index, function)| {
            Ok(Function {
                name_hash: function.name_hash,
                hash: function.hash,
                name: NameRef { unit: 0, index },
                counters: bounds.counters(function.counter_offset, function.counters)?,
                bitmap: bounds.bitmap(function.bitmap_offset, function.bitmap_bytes)?,
                sites: [0; 3],
            })
        });
        let misfit =
            |error: Error| error.context("the profile does not fit its program").at_offset(dump.counters.offset());
        let functions = functions.collect::<Result<_>>().map_err(misfit)?;
        let names: Vec<_> = program.functions.iter().map(|function| &function.name[..]).collect();
        Self::new(dump, &bounds, functions, Names::of(Unit::of(&names)))
    }

    fn new(dump: &Dump<'_>, bounds: &Bounds, functions: Vec<Function>, names: Names) -> Result<Self> {
        let survey = |(task, functions): (usize, &[Function])| {
            let (mut claimed, mut with_sites) = (0, Vec::new());
            for (index, function) in (task * RECORDS_PER_TASK..).zip(functions) {
                claimed += u64::from(function.counters.length) + u64::from(function.bitmap.length);
                with_sites.extend(function.has_sites().then(|| (index as u32, function.sites())));
            }
            (u128::from(claimed), with_sites)
        };
        let (claimed, with_sites): (Vec<_>, Vec<_>) =
            functions.par_chunks(RECORDS_PER_TASK).enumerate().map(survey).unzip();
        let stored = dump.data.rest().len() + dump.counters.rest().len() + dump.bitmap.len();
        if claimed.iter().sum::<u128>() > MAX_SHARING * stored as u128 {
            let cause = format_args!("the records share their counters more than {MAX_SHARING} times over");
            return Err(Error::limit(cause).at_offset(dump.data.offset()));
        }
        Ok(Self {
            functions,
            names,
            with_sites: with_sites.concat(),
            vtable_names: names::read(dump.vtable_names)?,
            skew: bounds.skew as usize,
        })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.functions) + size_of_val(&*self.with_sites) + self.names.bytes()
    }
}

fn read_functions<M: Machine>(dump: &Dump<'_>, bounds: &Bounds, finder: &Finder<'_>) -> Result<Vec<Function>> {
    // Collecting results would take the parallel fill of one array away, so faults go aside.
    let first_fault = Mutex::new(None::<(usize, Error)>);
    let read = |guess: &mut Option<NameRef>, (index, record)| {
        let guess = guess.get_or_insert_with(|| finder.guess(index));
        read_function::<M>(dump, bounds, (index, record), |hash| finder.find(hash, guess)).unwrap_or_else(|error| {
            let mut first = lock(&first_fault);
            *first = first.take().into_iter().chain([(index, error)]).min_by_key(|&(index, _)| index);
            Function::default()
        })
    };
    let records = dump.data.rest().par_chunks_exact(dump.fields.stride).enumerate().with_min_len(RECORDS_PER_TASK);
    let functions = records.map_init(|| None, read).collect();
    let Some((index, error)) = into_inner(first_fault) else { return Ok(functions) };
    Err(error
        .context("malformed instrumentation profile data")
        .at_offset(dump.data.offset() + index * dump.fields.stride))
}

#[inline]
fn read_function<M: Machine>(
    dump: &Dump<'_>,
    bounds: &Bounds,
    (index, record): (usize, &[u8]),
    find: impl FnOnce(u64) -> Option<NameRef>,
) -> Result<Function> {
    let (counter_offset, bitmap_offset) = offsets::<M>(dump, record, index);
    let name_hash = M::u64(record, Fields::NAME_HASH);
    Ok(Function {
        name_hash,
        hash: M::u64(record, Fields::HASH),
        counters: bounds.counters(counter_offset, M::u32(record, dump.fields.counters))?,
        bitmap: bounds.bitmap(bitmap_offset, M::u32(record, dump.fields.bitmap_bytes))?,
        name: find(name_hash).ok_or_else(|| Error::malformed(format_args!("no name has the hash {name_hash:#x}")))?,
        sites: dump.fields.site_counts::<M>(record).map(|sites| sites as u16),
    })
}

/// How many bytes into their sections the counters and the bitmap of a record lie.
#[inline]
fn offsets<M: Machine>(dump: &Dump<'_>, record: &[u8], index: usize) -> (u64, u64) {
    let base = if dump.relative { (index * dump.fields.stride) as u64 } else { 0 };
    let offset = |field, delta| M::pointer(record, field).wrapping_sub(delta).wrapping_add(base) & M::ADDRESS_MASK;
    (offset(dump.fields.counter_pointer, dump.counters_delta), offset(dump.fields.bitmap_pointer, dump.bitmap_delta))
}

/// The sections that the ranges of every function must lie in.
struct Bounds {
    counter_bytes: u64,
    counter_size: u64,
    skew: u64,
    timestamp_slots: u32,
    bitmap_bytes: u64,
}

impl Bounds {
    fn new(dump: &Dump<'_>, first_offset: Option<u64>) -> Self {
        Self {
            counter_bytes: dump.counters.rest().len() as u64,
            counter_size: dump.counter_size(),
            skew: first_offset.unwrap_or(0) % dump.counter_size(),
            timestamp_slots: dump.timestamp_slots(),
            bitmap_bytes: dump.bitmap.len() as u64,
        }
    }

    #[inline]
    fn counters(&self, offset: u64, count: u32) -> Result<Span> {
        if count < self.timestamp_slots.max(1) {
            return Err(Error::malformed("number of counters is zero"));
        }
        let end = offset.saturating_add(u64::from(count) * self.counter_size);
        if offset & (self.counter_size - 1) != self.skew || end > self.counter_bytes {
            return Err(outside("counter", offset, end, self.counter_bytes));
        }
        let start = (offset >> self.counter_size.trailing_zeros()) as u32;
        Ok(Span { start: start + self.timestamp_slots, length: count - self.timestamp_slots })
    }

    #[inline]
    fn bitmap(&self, offset: u64, length: u32) -> Result<Span> {
        let end = offset.saturating_add(length.into());
        match length {
            0 => Ok(Span::default()),
            _ if end > self.bitmap_bytes => Err(outside("bitmap", offset, end, self.bitmap_bytes)),
            _ => Ok(Span { start: offset as u32, length }),
        }
    }
}

#[cold]
fn outside(section: &str, offset: u64, end: u64, size: u64) -> Error {
    let (offset, end) = (offset as i64, end as i64);
    Error::malformed(format_args!(
        "{section} offset {offset} to {end} is misaligned or outside the section of {size} bytes"
    ))
}
