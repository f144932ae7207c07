//! One heap profile, whole and in memory.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::binary::Binaries;
use crate::diagnostic::{Result, Warning};
use crate::memprof::{
    AccessFact, DataAccesses, Frame, FrameIndex, FunctionRenames, HeapCall, HeapSink, HeapSummary, MemInfo, RawHeap,
    RecordOrder, SharedStacks, StackIndex, StackTable, StackTree, SymbolCache, Thresholds, symbolize_raw,
};
use crate::profile::{Input, Weight};
use crate::system::Budget;

/// An indexed or YAML profile, which its reader fills in.
#[derive(Default)]
pub(in crate::inspect) struct HeapListing {
    pub stacks: StackTable,
    pub records: Vec<ListedRecord>,
    pub infos: Vec<MemInfo>,
    pub accesses: DataAccesses,
}

pub(in crate::inspect) struct ListedRecord {
    pub function: u64,
    /// The stack of each site, and the index of its measurements.
    pub sites: Vec<(StackIndex, usize)>,
    pub calls: Vec<HeapCall>,
}

/// A raw profile. Its stacks and names stay with its [`RawHeapLister`].
pub(in crate::inspect) struct RawListing<'a> {
    pub raw: RawHeap<'a>,
    pub records: Vec<ListedRecord>,
    /// How many contexts still have frames.
    pub contexts: usize,
}

/// Reads raw profiles. Their programs are symbolized once for all of them.
pub(in crate::inspect) struct RawHeapLister {
    binaries: Binaries,
    symbols: SymbolCache,
    stacks: SharedStacks,
}

impl RawHeapLister {
    pub fn new(binaries: Binaries) -> Self {
        let stacks = SharedStacks::new(&Budget::unlimited(), Arc::default());
        Self { binaries, symbols: SymbolCache::keeping_names(), stacks }
    }

    pub fn list<'a>(&self, bytes: &'a [u8]) -> Result<RawListing<'a>> {
        let input = Input::new("", bytes, 0, Weight::ONE);
        let heap = symbolize_raw(&input, &self.binaries, &FunctionRenames::default(), &self.symbols, &self.stacks)?;
        let mut records = Vec::new();
        for record in heap.records.list {
            records.push(ListedRecord { function: record.function, sites: Vec::new(), calls: record.calls });
        }
        for site in heap.sites {
            records[site.record as usize].sites.push((site.stack, site.context as usize));
        }
        Ok(RawListing { raw: heap.raw, records, contexts: heap.contexts })
    }

    /// Lets `visit` see the stacks of the listings, and the names of functions by their GUIDs.
    pub fn with_stacks<T>(&self, visit: impl FnOnce(&StackTree, &HashMap<u64, Box<[u8]>>) -> T) -> T {
        let known = self.symbols.known.read();
        visit(&self.stacks.table.read().tree, &known.names)
    }

    /// What has been found wrong with the programs.
    pub fn warnings(&self) -> Vec<Warning> {
        self.symbols.warnings()
    }
}

impl ListedRecord {
    /// The summary that LLVM prints for a profile that stores none.
    pub fn summary(records: &[Self], infos: &[MemInfo], tree: &StackTree) -> HeapSummary {
        let mut summary = HeapSummary::default();
        let mut is_counted = vec![false; tree.nodes.len()];
        for &(stack, info) in records.iter().flat_map(|record| &record.sites) {
            if !std::mem::replace(&mut is_counted[stack as usize], true) {
                summary.add(&infos[info], Thresholds::default());
            }
        }
        summary
    }
}

impl HeapSink for HeapListing {
    /// Reports have no memory limit.
    fn hold(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn frame(&mut self, frame: Frame) -> Result<FrameIndex> {
        self.stacks.add_frame(frame)
    }

    fn node(&mut self, callers: StackIndex, frame: FrameIndex) -> Result<StackIndex> {
        self.stacks.add_node(callers, frame)
    }

    fn record(&mut self, function: u64) -> Result<()> {
        self.records.push(ListedRecord { function, sites: Vec::new(), calls: Vec::new() });
        Ok(())
    }

    fn site(&mut self, stack: StackIndex, info: &MemInfo) -> Result<()> {
        if let Some(record) = self.records.last_mut() {
            record.sites.push((stack, self.infos.len()));
            self.infos.push(*info);
        }
        Ok(())
    }

    fn call(&mut self, call: HeapCall) -> Result<()> {
        if let Some(record) = self.records.last_mut() {
            record.calls.push(call);
        }
        Ok(())
    }

    fn access(&mut self, fact: AccessFact) -> Result<()> {
        self.accesses.add(fact);
        Ok(())
    }

    fn end_profile(&mut self, _: RecordOrder) -> Result<()> {
        Ok(())
    }
}
