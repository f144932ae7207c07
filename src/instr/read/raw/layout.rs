//! What stays the same between the runs of a program: its functions, and where their counts lie.

use std::ops::Range;

use rayon::prelude::*;

use super::bounds::{CounterClaim, SectionBounds, SectionSpan};
use super::dump::{Dump, Machine};
use super::functions::{DataRecord, RECORDS_PER_TASK, first_claim, read_functions, read_uniform_counters};
use super::names::{DumpNames, NameIndex};
use super::orphans::Orphans;
use super::unit::{NameUnit, UnitRecall};
use crate::binary::{CorrelatedFunction, Correlation};
use crate::codec::names;
use crate::diagnostic::{Error, Result};
use crate::instr::values::SiteCounts;

/// Records of weak functions share counters. A dump that claims more than this many times its counters is damaged.
const MAX_SHARING: u128 = 64;
/// The memory for finding one name: its hash, its place in its unit, and its entry in the map for records that are out
/// of order.
const BYTES_TO_FIND_NAME: usize = 48;
/// Stands for a function that was dropped, and whose value block must still be passed.
pub(super) const DROPPED: u32 = u32::MAX;

pub(in crate::instr) struct DumpLayout {
    pub functions: Vec<DataRecord>,
    /// How many counters the functions have in all. A shared counter counts once for each function.
    pub counters: usize,
    pub names: DumpNames,
    /// The functions that have a block in the value data, in its order.
    pub with_sites: Vec<(u32, SiteCounts)>,
    /// The uniform counters of each function. The list is empty if the dump has none.
    pub uniform_counters: Vec<SectionSpan>,
    pub vtable_names: Vec<Vec<u8>>,
    pub(super) bounds: SectionBounds,
    pub(super) orphans: Orphans,
    /// Whether the records that stayed in the program have been added.
    pub is_correlated: bool,
}

/// The counters of a dump that belong to some of its functions.
#[derive(Default)]
pub(super) struct OwnedCounters {
    claimed_bytes: u128,
    counters: usize,
    /// Ranges of counters. Those that adjoin are one, so most programs have a single range.
    ranges: Vec<Range<usize>>,
    pub has_sites: bool,
}

impl OwnedCounters {
    #[inline]
    pub fn note(&mut self, function: &DataRecord, dump: &Dump<'_>, bounds: &SectionBounds) {
        let range = function.counters.range();
        self.counters += range.len();
        self.claimed_bytes +=
            u128::from(range.len() as u64 * dump.counter_size() + function.bitmap.range().len() as u64);
        self.has_sites |= function.has_sites();
        let start = range.start - bounds.timestamp_slots as usize;
        match self.ranges.last_mut() {
            Some(last) if last.end == start => last.end = range.end,
            _ => self.ranges.push(start..range.end),
        }
    }

    fn join(mut self, later: Self) -> Self {
        self.claimed_bytes += later.claimed_bytes;
        self.counters += later.counters;
        self.ranges.extend(later.ranges);
        self.has_sites |= later.has_sites;
        self
    }

    /// The counters that no function owns. It refuses functions that claim far more than the dump has.
    pub fn into_orphans(self, dump: &Dump<'_>, bounds: &SectionBounds) -> Result<Orphans> {
        let stored = dump.data.rest().len() + dump.counters.rest().len() + dump.bitmap.len();
        if self.claimed_bytes > MAX_SHARING * stored as u128 {
            let cause = format_args!("the records share their counters more than {MAX_SHARING} times over");
            return Err(Error::limit(cause).at_offset(dump.data.offset()));
        }
        Ok(Orphans::outside(self.ranges, bounds))
    }
}

impl DumpLayout {
    /// About how much memory the layout of a dump takes, before any names are inflated.
    pub(super) fn bytes_for(dump: &Dump<'_>) -> usize {
        let records = dump.data.rest().len() / dump.fields.stride;
        DumpNames::bytes_for(dump.names) + records * (size_of::<DataRecord>() + BYTES_TO_FIND_NAME)
    }

    /// Reads and checks the data records and names of a dump.
    pub(super) fn read<M: Machine>(dump: &Dump<'_>, recall: Option<&dyn UnitRecall>) -> Result<Self> {
        let names = DumpNames::read(dump.names, recall)?;
        let bounds = SectionBounds::new(dump, first_claim::<M>(dump));
        let functions = read_functions::<M>(dump, &bounds, &names.finder())?;
        let uniform_counters = read_uniform_counters::<M>(dump, &bounds)?;
        Ok(Self { uniform_counters, ..Self::new(dump, bounds, functions, names)? })
    }

    /// Adds the functions whose records stayed in the program. An inline function may have a record in both places.
    pub(super) fn correlate(self, dump: &Dump<'_>, program: &Correlation) -> Result<Self> {
        let claim = |function: &CorrelatedFunction| CounterClaim {
            offset: function.counter_offset,
            counters: function.counters,
        };
        let Self { mut functions, mut names, orphans, .. } = self;
        let missing: Vec<_> = program
            .functions
            .iter()
            .filter(|new| functions.is_empty() || orphans.contain(new.counter_offset))
            .collect();
        let bounds = if functions.is_empty() {
            SectionBounds::new(dump, missing.first().copied().map(claim))
        } else {
            self.bounds
        };
        let unit = names.push(NameUnit::of(&missing.iter().map(|function| &function.name[..]).collect::<Vec<_>>()));
        let misfit =
            |error: Error| error.context("the profile does not fit its program").at_offset(dump.counters.offset());
        for (index, function) in (0..).zip(missing) {
            functions.push(DataRecord {
                name_hash: function.name_hash,
                hash: function.hash,
                name: NameIndex { unit, index },
                counters: bounds.counters(claim(function)).map_err(misfit)?,
                bitmap: bounds.bitmap(function.bitmap_offset, function.bitmap_bytes).map_err(misfit)?,
                ..DataRecord::default()
            });
        }
        let bitmaps =
            functions.iter().map(|function| function.bitmap.range()).filter(|range| !range.is_empty()).collect();
        let mut layout = Self::new(dump, bounds, functions, names)?;
        if !layout.functions.is_empty() {
            layout.orphans.add_bitmap_outside(bitmaps, dump);
        }
        Ok(Self { uniform_counters: self.uniform_counters, is_correlated: true, ..layout })
    }

    fn new(dump: &Dump<'_>, bounds: SectionBounds, functions: Vec<DataRecord>, names: DumpNames) -> Result<Self> {
        let survey = |functions: &[DataRecord]| {
            let mut owned = OwnedCounters::default();
            functions.iter().for_each(|function| owned.note(function, dump, &bounds));
            owned
        };
        let owned =
            functions.par_chunks(RECORDS_PER_TASK).map(survey).reduce_with(OwnedCounters::join).unwrap_or_default();
        let mut with_sites = Vec::new();
        if owned.has_sites {
            let numbered = (0..).zip(&functions).filter(|(_, function)| function.has_sites());
            with_sites.extend(numbered.map(|(index, function)| (index, function.sites())));
        }
        let counters = owned.counters;
        let orphans = owned.into_orphans(dump, &bounds)?;
        Ok(Self { functions, counters, names, with_sites, ..Self::without_functions(dump, bounds, orphans)? })
    }

    /// The layout of a dump whose records are kept elsewhere.
    pub(super) fn without_functions(dump: &Dump<'_>, bounds: SectionBounds, orphans: Orphans) -> Result<Self> {
        Ok(Self {
            functions: Vec::new(),
            counters: 0,
            names: DumpNames::default(),
            with_sites: Vec::new(),
            uniform_counters: Vec::new(),
            vtable_names: names::read(dump.vtable_names)?,
            bounds,
            orphans,
            is_correlated: false,
        })
    }

    /// The layout without the functions that have these ascending indices.
    pub fn without(&self, dropped: &[usize]) -> Self {
        fn kept<T: Copy>(items: &[T], dropped: &[usize]) -> Vec<T> {
            let items = items.iter().enumerate().filter(|(index, _)| dropped.binary_search(index).is_err());
            items.map(|(_, &item)| item).collect()
        }
        let renumber = |index: u32| dropped.binary_search(&(index as usize)).err().map(|before| index - before as u32);
        let with_sites = self.with_sites.iter().map(|&(index, sites)| (renumber(index).unwrap_or(DROPPED), sites));
        Self {
            functions: kept(&self.functions, dropped),
            counters: self.counters
                - dropped.iter().map(|&index| self.functions[index].counters.range().len()).sum::<usize>(),
            names: self.names.clone(),
            with_sites: with_sites.collect(),
            uniform_counters: kept(&self.uniform_counters, dropped),
            vtable_names: self.vtable_names.clone(),
            orphans: self.orphans.clone(),
            ..*self
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.functions) + size_of_val(&*self.with_sites) + self.names.bytes() + self.orphans.bytes()
    }
}
