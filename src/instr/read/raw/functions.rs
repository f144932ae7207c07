//! The data records of a dump, each checked against its sections and its names.

use rayon::prelude::*;
use zerocopy::FromZeros;

use super::bounds::{CounterClaim, SectionBounds, SectionSpan};
use super::dump::{Dump, Fields, Machine};
use super::names::{NameFinder, NameIndex};
use crate::codec::vector::prefetch_address;
use crate::diagnostic::{Error, Result};
use crate::instr::values::SiteCounts;
use crate::system::release_pages;

pub(super) const RECORDS_PER_TASK: usize = 8192;
/// The mapped pages of the data records are released after this many, so that a large dump is not in memory twice.
const RECORDS_PER_RELEASE: usize = 1 << 16;
/// The processor does not read ahead across pages by itself, so each record asks for the one this many bytes on.
const READ_AHEAD: usize = 2048;
/// The raw version of LLVM 19 to 22, for which the reader is specialised.
const USUAL_VERSION: u32 = 10;

#[derive(Clone, Copy, Default, FromZeros)]
pub(in crate::instr) struct DataRecord {
    pub name_hash: u64,
    pub hash: u64,
    pub name: NameIndex,
    /// The function's counters, without its timestamp.
    pub counters: SectionSpan,
    pub bitmap: SectionSpan,
    pub sites: [u16; 3],
    pub has_uniform_counters: bool,
}

impl DataRecord {
    /// Reads a record into `self`. Returning a new one is slower: the processor stalls on copying fields that it has
    /// just stored.
    #[inline(always)]
    fn read<M: Machine>(
        &mut self,
        dump: &Dump<'_>,
        (fields, bounds): (&Fields, &SectionBounds),
        (index, record): (usize, &[u8]),
        find: impl FnOnce(u64) -> Option<NameIndex>,
    ) -> Result<()> {
        let bitmap_offset = dump.offset::<M>(M::pointer(record, fields.bitmap_pointer), dump.bitmap_delta, index);
        let name_hash = M::u64(record, Fields::NAME_HASH);
        self.name_hash = name_hash;
        self.hash = M::u64(record, Fields::HASH);
        self.counters = bounds.counters(counters_of::<M>(dump, fields, record, index))?;
        self.bitmap = bounds.bitmap(bitmap_offset, M::u32(record, fields.bitmap_bytes))?;
        self.name = find(name_hash).ok_or_else(|| missing_name(name_hash))?;
        self.sites = fields.site_counts::<M>(record).map(|sites| sites as u16);
        self.has_uniform_counters = !dump.uniform_counters.is_empty();
        Ok(())
    }

    /// Reads one record, and leaves finding its name to the caller.
    pub(super) fn without_name<M: Machine>(
        dump: &Dump<'_>,
        bounds: &SectionBounds,
        index: usize,
        bytes: &[u8],
    ) -> Result<Self> {
        let mut record = Self::default();
        let read = record.read::<M>(dump, (&dump.fields, bounds), (index, bytes), |_| Some(NameIndex::default()));
        read.map(|()| record).map_err(|error| in_record(error, dump, index))
    }

    pub fn sites(&self) -> SiteCounts {
        self.sites.map(u32::from)
    }

    pub fn has_sites(&self) -> bool {
        self.sites != [0; 3]
    }

    #[inline]
    pub fn has_extras(&self) -> bool {
        self.has_sites() || !self.bitmap.range().is_empty() || self.has_uniform_counters
    }
}

pub(super) fn read_functions<M: Machine>(
    dump: &Dump<'_>,
    bounds: &SectionBounds,
    finder: &NameFinder<'_>,
) -> Result<Vec<DataRecord>> {
    let data = dump.data.rest();
    let stride = dump.fields.stride;
    // The vector is allocated zeroed, so that each page is first touched by the thread that fills it.
    let mut functions = DataRecord::new_vec_zeroed(data.len() / stride)
        .map_err(|_| Error::out_of_memory("out of memory for the records of a raw profile"))?;
    let read_task = |(task, (functions, records)): (usize, (&mut [DataRecord], &[u8]))| {
        let first = task * RECORDS_PER_TASK;
        if first != 0 && first.is_multiple_of(RECORDS_PER_RELEASE) {
            release_pages(data);
        }
        // With offsets that the compiler knows, a record takes half the instructions.
        let usual = Fields::new(USUAL_VERSION, M::POINTER);
        if dump.fields == usual {
            read_consecutive::<M>(dump, (&usual, bounds), finder, (first, records), functions).err()
        } else {
            read_consecutive::<M>(dump, (&dump.fields, bounds), finder, (first, records), functions).err()
        }
    };
    let tasks = functions.par_chunks_mut(RECORDS_PER_TASK).zip(data.par_chunks(RECORDS_PER_TASK * stride));
    tasks.enumerate().find_map_first(read_task).map_or(Ok(functions), Err)
}

/// Reads the records from the index `first` on.
#[inline(always)]
fn read_consecutive<M: Machine>(
    dump: &Dump<'_>,
    (fields, bounds): (&Fields, &SectionBounds),
    finder: &NameFinder<'_>,
    (first, records): (usize, &[u8]),
    functions: &mut [DataRecord],
) -> Result<()> {
    let mut guess = finder.guess(first);
    let bounds = *bounds;
    for (index, (function, record)) in (first..).zip(functions.iter_mut().zip(records.chunks_exact(fields.stride))) {
        prefetch_address(record.as_ptr().addr().wrapping_add(READ_AHEAD));
        let read = function.read::<M>(dump, (fields, &bounds), (index, record), |hash| finder.find(hash, &mut guess));
        read.map_err(|error| in_record(error, dump, index))?;
    }
    Ok(())
}

#[cold]
pub(super) fn missing_name(hash: u64) -> Error {
    Error::malformed(format_args!("no name has the hash {hash:#x}"))
}

/// Places a fault at the data record that starts at `offset`.
pub(super) fn at_record(error: Error, offset: usize) -> Error {
    error.context("malformed instrumentation profile data").at_offset(offset)
}

fn in_record(error: Error, dump: &Dump<'_>, index: usize) -> Error {
    at_record(error, dump.data.offset() + index * dump.fields.stride)
}

/// The counters that the first record claims, which show how those of all records are laid out.
pub(super) fn first_claim<M: Machine>(dump: &Dump<'_>) -> Option<CounterClaim> {
    dump.records().next().map(|record| counters_of::<M>(dump, &dump.fields, record, 0))
}

#[inline(always)]
pub(super) fn counters_of<M: Machine>(dump: &Dump<'_>, fields: &Fields, record: &[u8], index: usize) -> CounterClaim {
    let offset = dump.offset::<M>(M::pointer(record, fields.counter_pointer), dump.counters_delta, index);
    CounterClaim { offset, counters: M::u32(record, fields.counters) }
}

/// Either every record has uniform counters, as many as it has counters, or none has.
pub(super) fn read_uniform_counters<M: Machine>(dump: &Dump<'_>, bounds: &SectionBounds) -> Result<Vec<SectionSpan>> {
    if dump.uniform_counters.is_empty() {
        return Ok(Vec::new());
    }
    (0..dump.records().len()).map(|index| uniform_counters_of::<M>(dump, bounds, index)).collect()
}

pub(super) fn uniform_counters_of<M: Machine>(
    dump: &Dump<'_>,
    bounds: &SectionBounds,
    index: usize,
) -> Result<SectionSpan> {
    let record = &dump.data.rest()[index * dump.fields.stride..][..dump.fields.stride];
    let offset = dump.offset::<M>(M::pointer(record, dump.fields.uniform_pointer), dump.uniform_delta, index);
    let claim = CounterClaim { offset, counters: M::u32(record, dump.fields.counters) };
    bounds.uniform_counters(claim).map_err(|error| in_record(error, dump, index))
}
