//! The records of one input or of a whole merge, without their allocation sites.
//!
//! All that is here grows with the program and not with the number of inputs, so it stays in memory.

use super::access::DataAccesses;
use super::stacks::StackIndex;

#[derive(Clone, Default)]
pub(crate) struct HeapRecords {
    /// One for each function, in the order in which they were first met.
    pub list: Vec<HeapRecord>,
    pub accesses: DataAccesses,
    pub order: RecordOrder,
    /// Whether a raw input had access histograms, which are not kept.
    pub has_histograms: bool,
}

#[derive(Clone)]
pub(crate) struct HeapRecord {
    pub function: u64,
    /// How many allocation sites it has.
    pub sites: u64,
    /// The calls that it makes on the way to allocations.
    pub calls: Vec<HeapCall>,
}

#[derive(Clone)]
pub(crate) struct HeapCall {
    /// The call, and what it is inlined into.
    pub stack: StackIndex,
    pub callees: Vec<u64>,
}

/// What decides the order of the records in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum RecordOrder {
    /// The records are from one raw or YAML input, and are in the order in which LLVM would insert them.
    #[default]
    Inserted,
    /// As `Inserted`, but later inputs have added sites to the records. They have added no function.
    Extended,
    /// They are those of the first input, which is indexed, and keep the order of its table.
    Stored,
    /// They are from several inputs, and are inserted by function. A table does not record the order of insertion, so
    /// only this makes a merge in stages equal a merge at once.
    Sorted,
}

impl HeapRecord {
    pub(super) fn new(function: u64) -> Self {
        Self { function, sites: 0, calls: Vec::new() }
    }
}

impl HeapRecords {
    pub(super) fn is_empty(&self) -> bool {
        self.list.is_empty() && self.accesses.is_empty()
    }

    pub(super) fn has_callees(&self) -> bool {
        self.list.iter().flat_map(|record| &record.calls).any(|call| !call.callees.is_empty())
    }

    /// The indices of the records: in LLVM's order for one raw or YAML input, and otherwise by function.
    pub(super) fn visiting_order(&self) -> Vec<usize> {
        let mut indices: Vec<_> = (0..self.list.len()).collect();
        if self.order != RecordOrder::Inserted {
            indices.sort_unstable_by_key(|&index| self.list[index].function);
        }
        indices
    }
}
