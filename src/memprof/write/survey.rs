//! What has to be known of all the sites before any is written.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::diagnostic::Result;
use crate::memprof::data::{HeapData, RecordPart};
use crate::memprof::stacks::StackIndex;

const NO_SITE: u64 = u64::MAX;

/// The rank of a site is its place in the order in which LLVM would visit all sites.
pub(super) struct SiteSurvey {
    /// The rank of the first site of each record, by the record's index.
    first_ranks: Vec<u64>,
    pub sites: u64,
    /// For each stack, the lowest rank of a site that has it.
    first_uses: Vec<AtomicU64>,
    /// The depths of the stacks of sites, added up for each record in the order of the file, and for each cell.
    pub record_frames: Vec<u64>,
    pub cell_frames: Vec<u64>,
}

fn counters(count: usize, value: u64) -> Vec<AtomicU64> {
    (0..count).map(|_| AtomicU64::new(value)).collect()
}

impl SiteSurvey {
    pub fn of(data: &HeapData) -> Result<Self> {
        let records = &data.records.list;
        let mut first_ranks = vec![0; records.len()];
        let mut sites = 0;
        for index in data.records.visiting_order() {
            first_ranks[index] = sites;
            sites += records[index].sites;
        }
        let first_uses = counters(data.stacks.nodes.len(), NO_SITE);
        let record_frames = counters(records.len(), 0);
        let cell_frames = counters(data.slots.cells, 0);
        data.scan(|(), cell, part| {
            let mut frames = 0;
            for (rank, site) in (first_ranks[part.index] + part.earlier_sites..).zip(part.sites()) {
                frames += u64::from(data.stacks.depth(site.stack()));
                let first_use = &first_uses[site.stack() as usize];
                // Most sites repeat a stack, and reading alone leaves its cache line shared among the threads.
                if rank < first_use.load(Relaxed) {
                    first_use.fetch_min(rank, Relaxed);
                }
            }
            record_frames[part.place].fetch_add(frames, Relaxed);
            cell_frames[cell].fetch_add(frames, Relaxed);
        })?;
        let values = |counters: Vec<AtomicU64>| counters.into_iter().map(AtomicU64::into_inner).collect();
        Ok(Self {
            first_ranks,
            sites,
            first_uses,
            record_frames: values(record_frames),
            cell_frames: values(cell_frames),
        })
    }

    /// The rank of the first site of a part.
    pub fn first_rank(&self, part: &RecordPart<'_>) -> u64 {
        self.first_ranks[part.index] + part.earlier_sites
    }

    /// The rank of the first site that has a stack, if any has.
    #[inline]
    pub fn first_use(&self, stack: StackIndex) -> Option<u64> {
        Some(self.first_uses[stack as usize].load(Relaxed)).filter(|&rank| rank != NO_SITE)
    }

    /// For each node, whether a site or a call has it as its stack. The others are only callers, or are not used at all.
    pub fn used_stacks(&self, data: &HeapData) -> Vec<bool> {
        let mut is_used: Vec<_> = self.first_uses.iter().map(|rank| rank.load(Relaxed) != NO_SITE).collect();
        for call in data.records.list.iter().flat_map(|record| &record.calls) {
            is_used[call.stack as usize] = true;
        }
        is_used
    }

    /// The used stacks as LLVM would meet them in a single input: record by record, and sites before calls.
    pub fn stacks_as_met(&self, data: &HeapData) -> Vec<StackIndex> {
        let stacks = 0..data.stacks.nodes.len() as StackIndex;
        let mut of_sites: Vec<_> = stacks.filter(|&stack| self.first_use(stack).is_some()).collect();
        of_sites.sort_unstable_by_key(|&stack| self.first_use(stack));
        let mut of_sites = of_sites.into_iter().peekable();

        let mut is_met = vec![false; data.stacks.nodes.len()];
        let mut met = Vec::new();
        for (record, first_rank) in data.records.list.iter().zip(&self.first_ranks) {
            let is_own = |&stack: &StackIndex| self.first_use(stack) < Some(first_rank + record.sites);
            let own_sites = std::iter::from_fn(|| of_sites.next_if(is_own));
            for stack in own_sites.chain(record.calls.iter().map(|call| call.stack)) {
                if !std::mem::replace(&mut is_met[stack as usize], true) {
                    met.push(stack);
                }
            }
        }
        met
    }
}
