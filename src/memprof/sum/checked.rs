//! A heap profile that has been checked, and the part of it that must be committed in input order.

use std::sync::Arc;

use super::raw_records::RawSite;
use super::tables::SumTables;
use crate::diagnostic::{Result, Warning};
use crate::memprof::mem_info::MemInfo;
use crate::memprof::packed::SiteLog;
use crate::memprof::records::HeapRecords;
use crate::memprof::stacks::StackIndex;
use crate::memprof::totals::{MemInfoSum, SiteOverflows};
use crate::profile::store::Backing;
use crate::profile::{CheckedInput, OrderedPart, Property, Variant, Weight};
use crate::system::Reservation;

/// A checked heap profile. Its stacks are in the shared tree already, where they have no effect until a site or a call
/// refers to them.
///
/// It has neither part if the sum has run out of memory, and only finds out how much it would need.
#[derive(Default)]
pub(crate) struct CheckedHeap {
    pub(super) ordered: Option<OrderedHeap>,
    pub(super) sites: Option<CheckedSites>,
    pub(super) is_empty: bool,
    pub(super) build_ids: Vec<Vec<u8>>,
}

pub(crate) struct OrderedHeap {
    pub(super) tables: Arc<SumTables>,
    pub(super) records: HeapRecords,
    /// The reservation for the records, which also covers what they add to the sum.
    pub(super) memory: Reservation,
    /// The sites, once they have been packed, unless they are summed.
    pub(super) sites: Option<SiteLog>,
    /// The oldest LLVM release that could have written the input.
    pub(super) first_release: u32,
    pub(super) warnings: Vec<Warning>,
}

pub(super) struct CheckedSites {
    pub tables: Arc<SumTables>,
    pub sites: InputSites,
    /// Room for the summed contexts that they could start.
    pub context_memory: Reservation,
}

pub(super) enum InputSites {
    Raw {
        sites: Vec<RawSite>,
        /// The function of each record.
        functions: Vec<u64>,
        infos: Vec<MemInfo>,
        _memory: Reservation,
    },
    Packed {
        log: Box<SiteLog>,
        /// The shared index of each stack that the log refers to, unless those are the same.
        stacks: Option<Vec<StackIndex>>,
        _memory: Reservation,
    },
}

impl InputSites {
    /// Calls `visit` with the function, the shared stack and the measurements of each site, in their order.
    #[inline]
    pub fn drain(self, mut visit: impl FnMut(u64, StackIndex, &MemInfo) -> Result<()>) -> Result<()> {
        match self {
            Self::Raw { sites, functions, infos, _memory } => sites
                .iter()
                .try_for_each(|site| visit(functions[site.record as usize], site.stack, &infos[site.context as usize])),
            Self::Packed { log, stacks, _memory } => log.drain(|function, site| {
                let stack = stacks.as_ref().map_or(site.stack(), |stacks| stacks[site.stack() as usize]);
                visit(function, stack, &site.unpack())
            }),
        }
    }

    /// The sites as the sum keeps them: weighted, packed, and with shared stacks.
    pub fn into_log(self, weight: Weight, backing: &Arc<Backing>, overflows: &mut SiteOverflows) -> Result<SiteLog> {
        let mut linked = SiteLog::new(backing);
        match self {
            _ if weight != Weight::ONE => self.drain(|function, stack, info| {
                linked.push(function, stack, &MemInfoSum::new(info, weight).rounded(overflows))
            })?,
            Self::Raw { .. } => self.drain(|function, stack, info| linked.push(function, stack, info))?,
            Self::Packed { log, stacks: None, .. } => return Ok(*log),
            Self::Packed { log, stacks: Some(stacks), _memory } => {
                linked.used_fields = log.used_fields;
                log.drain(|function, site| linked.push_packed(function, stacks[site.stack() as usize], site))?;
            }
        }
        linked.finish()?;
        Ok(linked)
    }
}

impl CheckedInput for CheckedHeap {
    /// Heap data is compatible with any kind of instrumentation.
    fn variant(&self) -> Option<Variant> {
        (!self.is_empty).then(|| Variant::default().with(Property::Instrumented))
    }

    /// Allocations are no counters, so they take no part in normalising.
    fn total(&self) -> u128 {
        0
    }

    fn build_ids(&self) -> &[Vec<u8>] {
        &self.build_ids
    }
}

impl OrderedHeap {
    /// The ordered part of an input whose sites have not been packed yet.
    pub(super) fn new(
        tables: &Arc<SumTables>,
        records: HeapRecords,
        memory: Reservation,
        first_release: u32,
        warnings: Vec<Warning>,
    ) -> Self {
        Self { tables: Arc::clone(tables), records, memory, sites: None, first_release, warnings }
    }
}

impl OrderedPart for OrderedHeap {
    fn held_bytes(&self) -> usize {
        self.memory.bytes() + self.sites.as_ref().map_or(0, |sites| sites.pieces.tail.capacity())
    }
}
