//! What stays the same between the runs of a program: its functions, and where their counts lie.

use std::ops::Range;

use rayon::prelude::*;

use super::bounds::{Bounds, Claim, Span};
use super::dump::{Dump, Machine};
use super::functions::{Function, RECORDS_PER_TASK, counters_of, read_functions, read_uniform_counters};
use super::names::{NameRef, Names};
use super::orphans::Orphans;
use super::unit::Unit;
use super::units::Units;
use crate::binary::{CorrelatedFunction, Correlation};
use crate::codec::names;
use crate::diagnostic::{Error, Result};
use crate::instr::values::SiteCounts;

/// Records of weak functions share counters, but never so many as to multiply the file by this.
const MAX_SHARING: u128 = 64;
/// Stands for a function that was dropped, and whose value block must still be passed.
pub(super) const DROPPED: u32 = u32::MAX;

pub(super) struct Layout {
    pub functions: Vec<Function>,
    /// How many counters they have in all. One that they share counts for each.
    pub counters: usize,
    pub names: Names,
    /// The functions that have a block in the value data, in its order.
    pub with_sites: Vec<(u32, SiteCounts)>,
    /// One for each function, or none if the dump has no uniform counters.
    pub uniform_counters: Vec<Span>,
    pub vtable_names: Vec<Vec<u8>>,
    pub bounds: Bounds,
    pub orphans: Orphans,
    /// Whether the records that stayed in the program have been added.
    pub is_correlated: bool,
}

/// What some of the functions take of a dump.
#[derive(Default)]
struct Survey {
    claimed_bytes: u128,
    counters: usize,
    /// Ranges of counters. Those that adjoin are one, so most programs have a single range.
    owned: Vec<Range<usize>>,
    with_sites: Vec<(u32, SiteCounts)>,
}

impl Survey {
    fn of(functions: &[Function], first_index: usize, dump: &Dump<'_>, bounds: &Bounds) -> Self {
        let mut survey = Self::default();
        let mut bitmap_bytes = 0u64;
        let mut owned = 0..0;
        let mut counters = 0;
        for (index, function) in (first_index..).zip(functions) {
            let range = function.counters.range();
            counters += range.len();
            bitmap_bytes += function.bitmap.range().len() as u64;
            if function.has_sites() {
                survey.with_sites.push((index as u32, function.sites()));
            }
            let start = range.start - bounds.timestamp_slots as usize;
            if start != owned.end {
                survey.owned.extend(Some(owned).filter(|owned| !owned.is_empty()));
                owned = start..start;
            }
            owned.end = range.end;
        }
        survey.owned.push(owned);
        let claimed_bytes = counters as u128 * u128::from(dump.counter_size()) + u128::from(bitmap_bytes);
        Self { claimed_bytes, counters, ..survey }
    }

    fn join(mut self, later: Self) -> Self {
        self.claimed_bytes += later.claimed_bytes;
        self.counters += later.counters;
        self.owned.extend(later.owned);
        self.with_sites.extend(later.with_sites);
        self
    }
}

impl Layout {
    /// About what the layout of a dump takes, before anything is inflated.
    pub fn bytes_for(dump: &Dump<'_>) -> usize {
        let records = dump.data.rest().len() / dump.fields.stride;
        Names::bytes_for(dump.names) + records * (size_of::<Function>() + size_of::<(u64, u32)>())
    }

    /// Reads and checks the data records and names of a dump.
    pub fn read<M: Machine>(dump: &Dump<'_>, cache: Option<&Units>) -> Result<Self> {
        let names = Names::read(dump.names, cache)?;
        let bounds =
            Bounds::new(dump, dump.records().next().map(|record| counters_of::<M>(dump, &dump.fields, record, 0)));
        let functions = read_functions::<M>(dump, &bounds, &names.finder())?;
        let uniform_counters = read_uniform_counters::<M>(dump, &bounds)?;
        Ok(Self { uniform_counters, ..Self::new(dump, bounds, functions, names)? })
    }

    /// Adds the functions whose records stayed in the program. An inline function may have a record in both places.
    pub fn correlate(self, dump: &Dump<'_>, program: &Correlation) -> Result<Self> {
        let claim =
            |function: &CorrelatedFunction| Claim { offset: function.counter_offset, counters: function.counters };
        let Self { mut functions, mut names, orphans, .. } = self;
        let missing: Vec<_> = program
            .functions
            .iter()
            .filter(|new| functions.is_empty() || orphans.contain(new.counter_offset))
            .collect();
        let bounds =
            if functions.is_empty() { Bounds::new(dump, missing.first().copied().map(claim)) } else { self.bounds };
        let unit = names.push(Unit::of(&missing.iter().map(|function| &function.name[..]).collect::<Vec<_>>()));
        let misfit =
            |error: Error| error.context("the profile does not fit its program").at_offset(dump.counters.offset());
        for (index, function) in (0..).zip(missing) {
            functions.push(Function {
                name_hash: function.name_hash,
                hash: function.hash,
                name: NameRef { unit, index },
                counters: bounds.counters(claim(function)).map_err(misfit)?,
                bitmap: bounds.bitmap(function.bitmap_offset, function.bitmap_bytes).map_err(misfit)?,
                ..Function::default()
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

    fn new(dump: &Dump<'_>, bounds: Bounds, functions: Vec<Function>, names: Names) -> Result<Self> {
        let tasks = functions.par_chunks(RECORDS_PER_TASK).enumerate();
        let surveys = tasks.map(|(task, functions)| Survey::of(functions, task * RECORDS_PER_TASK, dump, &bounds));
        let Survey { claimed_bytes, counters, owned, with_sites } =
            surveys.reduce_with(Survey::join).unwrap_or_default();
        let stored = dump.data.rest().len() + dump.counters.rest().len() + dump.bitmap.len();
        if claimed_bytes > MAX_SHARING * stored as u128 {
            let cause = format_args!("the records share their counters more than {MAX_SHARING} times over");
            return Err(Error::limit(cause).at_offset(dump.data.offset()));
        }
        Ok(Self {
            functions,
            counters,
            names,
            with_sites,
            uniform_counters: Vec::new(),
            vtable_names: names::read(dump.vtable_names)?,
            bounds,
            orphans: Orphans::outside(owned, &bounds),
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
