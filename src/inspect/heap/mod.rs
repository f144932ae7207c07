//! Heap profiles as reports see them.

mod allocations;
mod listing;

pub(super) use allocations::{AllocationReader, Allocations};
pub(super) use listing::{HeapListing, ListedRecord, RawHeapLister};
