//! The sum of heap profiles. Every input keeps its allocation sites, unless those are summed; equal call sites become
//! one.

use std::sync::Arc;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::heap::{Allocation, BlockIndex, Blocks, CallSite, Heap, Order, Record};
use super::stacks::{Stack, Stacks, Translation};
use super::unions::Unions;
use crate::diagnostic::{Error, Result, Warning, WarningKind};

/// Frames and stacks have 32-bit indices, and the array of stacks in a file has 31-bit ones.
const MAX_NODES: usize = 1 << 29;

/// What becomes of the allocation sites that share a call stack.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Contexts {
    #[default]
    Apart,
    Summed,
}

#[derive(Clone, Default)]
pub(super) struct Merged {
    /// A snapshot or a write shares it, until the next input is added.
    pub heap: Arc<Heap>,
    pub contexts: Contexts,
    places: Places,
    /// What the lists of the records take.
    list_bytes: usize,
}

/// Where things are in the merged heap.
#[derive(Clone, Default)]
struct Places {
    records: HashMap<u64, usize>,
    /// The last place of a stack among a function's call sites.
    calls: HashMap<(u64, Stack), usize>,
    callees: Unions<(u64, Stack), u64>,
    sums: HashMap<(u64, Stack), ContextSums>,
    has_overflowed: bool,
}

/// The summed allocations of one function and stack.
///
/// A function that is inlined into itself lists each allocation once for each of its frames. Those listings take turns,
/// so that none is counted twice.
#[derive(Clone)]
struct ContextSums {
    blocks: Vec<BlockIndex>,
    listings: usize,
    turn: usize,
}

impl Merged {
    /// Adds a heap whose records refer to `stacks`.
    pub fn add(&mut self, theirs: Heap, stacks: &Stacks, translation: &mut Translation) -> Result<()> {
        let Heap { mut records, blocks, access, order, has_histograms, .. } = theirs;
        let heap = Arc::make_mut(&mut self.heap);
        let has_records = !records.is_empty();
        for record in &mut records {
            let sites = record.allocations.iter_mut().map(|allocation| &mut allocation.stack);
            for stack in sites.chain(record.calls.iter_mut().map(|call| &mut call.stack)) {
                *stack = translation.stack(stacks, &mut heap.stacks, *stack);
            }
        }
        if self.contexts == Contexts::Summed {
            records.iter_mut().for_each(|record| self.places.sum_allocations(record, &blocks, heap));
        } else {
            let moved = heap.blocks.append(blocks);
            let allocations = records.iter_mut().flat_map(|record| &mut record.allocations);
            allocations.for_each(|allocation| allocation.block = moved(allocation.block));
        }
        let functions = heap.records.len();
        self.list_bytes += records.into_iter().map(|record| self.places.add_record(record, heap)).sum::<usize>();
        heap.order = match heap.order {
            _ if functions == 0 => order,
            _ if functions < heap.records.len() => Order::Sorted,
            Order::Inserted if has_records => Order::Extended,
            order => order,
        };
        heap.access.merge(access);
        heap.has_histograms |= has_histograms;
        if heap.stacks.nodes().len() > MAX_NODES {
            return Err(Error::limit(format_args!("the heap profile has over {MAX_NODES} distinct calling contexts")));
        }
        Ok(())
    }

    /// The warning for sums that have reached their ceiling since the last call.
    pub fn take_overflow(&mut self) -> Option<Warning> {
        let finding = "Counter overflow: a summed field of an allocation site has reached its largest value";
        std::mem::take(&mut self.places.has_overflowed).then(|| Warning::new(WarningKind::Overflow, finding))
    }

    pub fn held_bytes(&self) -> usize {
        let Places { records, calls, callees, sums, .. } = &self.places;
        let tables =
            records.allocation_size() + calls.allocation_size() + sums.allocation_size() + callees.held_bytes();
        self.heap.size_without_lists() + self.list_bytes + tables
    }
}

impl Places {
    /// Adds the allocations of `record` to their sums, and leaves it with those that start a new one.
    fn sum_allocations(&mut self, record: &mut Record, theirs: &Blocks, heap: &mut Heap) {
        let function = record.function;
        record.allocations.retain_mut(|Allocation { stack, block }| {
            let sums = self.sums.entry((function, *stack)).or_insert_with(|| ContextSums {
                blocks: Vec::new(),
                listings: heap.stacks.listings(*stack, function),
                turn: 0,
            });
            let known = sums.blocks.get(sums.turn).copied();
            let newer = &theirs[*block];
            sums.turn = (sums.turn + 1) % sums.listings;
            if let Some(sum) = known {
                self.has_overflowed |= heap.blocks[sum].would_overflow(newer);
                heap.blocks.merge(sum, newer);
            } else {
                *block = heap.blocks.push(*newer);
                sums.blocks.push(*block);
            }
            known.is_none()
        });
    }

    /// Returns by how many bytes the lists have grown.
    fn add_record(&mut self, mut record: Record, heap: &mut Heap) -> usize {
        let function = record.function;
        let mut growth = size_of_val(&record.allocations[..]);
        let size = |call: &CallSite| size_of::<CallSite>() + size_of_val(&call.callees[..]);
        let place = *self.records.entry(function).or_insert(heap.records.len());
        let Some(known) = heap.records.get_mut(place) else {
            self.calls.extend(record.calls.iter().enumerate().map(|(place, call)| ((function, call.stack), place)));
            growth += record.calls.iter().map(size).sum::<usize>();
            heap.records.push(record);
            return growth;
        };
        known.allocations.append(&mut record.allocations);
        for call in record.calls {
            match self.calls.entry((function, call.stack)) {
                Entry::Occupied(place) => {
                    let callees = &mut known.calls[*place.get()].callees;
                    growth += self.callees.unite(*place.key(), callees, call.callees) * size_of::<u64>();
                }
                Entry::Vacant(place) => {
                    place.insert(known.calls.len());
                    growth += size(&call);
                    known.calls.push(call);
                }
            }
        }
        growth
    }
}
