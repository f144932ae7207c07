//! Uniting records. Each function has one, and equal calls become one, in the order in which they were first met.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::cost::{CALLEE_BYTES, call_bytes, record_bytes};
use crate::memprof::records::{HeapRecord, HeapRecords, RecordOrder};
use crate::memprof::stacks::StackIndex;
use crate::memprof::unions::ListUnions;

/// The index of a record, and the stack of one of its calls.
type CallKey = (u32, StackIndex);

#[derive(Default)]
pub(super) struct RecordUnion {
    pub records: HeapRecords,
    indices: HashMap<u64, u32>,
    /// For each record, whether its calls are in `call_places`. They are put there when it is first added to.
    has_indexed_calls: Vec<bool>,
    /// LLVM lists a call of a raw profile once for each address that it has. This is the place of the last.
    call_places: HashMap<CallKey, u32>,
    callees: ListUnions<CallKey, u64>,
    record_bytes: usize,
    /// How many records there were before the current profile.
    earlier_records: usize,
    /// Whether the current profile has had a record.
    has_added: bool,
}

impl RecordUnion {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.record_bytes + self.records.accesses.bytes()
    }

    /// Frees the indexes.
    pub fn into_records(self) -> HeapRecords {
        self.records
    }

    pub fn add_profile(&mut self, profile: HeapRecords) {
        for record in profile.list {
            self.add_record(record);
        }
        for fact in profile.accesses.facts() {
            self.records.accesses.add(fact);
        }
        self.records.has_histograms |= profile.has_histograms;
        self.end_profile(profile.order);
    }

    pub fn add_record(&mut self, record: HeapRecord) {
        self.has_added = true;
        let index = *self.indices.entry(record.function).or_insert(self.records.list.len() as u32);
        let Some(known) = self.records.list.get_mut(index as usize) else {
            self.record_bytes += record_bytes(&record);
            self.records.list.push(record);
            self.has_indexed_calls.push(false);
            return;
        };
        known.sites += record.sites;
        if !record.calls.is_empty() && !std::mem::replace(&mut self.has_indexed_calls[index as usize], true) {
            self.call_places.extend(known.calls.iter().zip(0..).map(|(call, place)| ((index, call.stack), place)));
        }
        for call in record.calls {
            match self.call_places.entry((index, call.stack)) {
                Entry::Occupied(_) if call.callees.is_empty() => {}
                Entry::Occupied(place) => {
                    let callees = &mut known.calls[*place.get() as usize].callees;
                    self.record_bytes += self.callees.unite(*place.key(), callees, call.callees) * CALLEE_BYTES;
                }
                Entry::Vacant(place) => {
                    place.insert(known.calls.len() as u32);
                    self.record_bytes += call_bytes(&call);
                    known.calls.push(call);
                }
            }
        }
    }

    /// Ends a profile whose records came in this `order`.
    pub fn end_profile(&mut self, order: RecordOrder) {
        let count = self.records.list.len();
        if self.earlier_records == 0 {
            self.records.order = order;
        } else if self.earlier_records < count {
            self.records.order = RecordOrder::Sorted;
        } else if self.has_added && self.records.order == RecordOrder::Inserted {
            self.records.order = RecordOrder::Extended;
        }
        self.earlier_records = count;
        self.has_added = false;
    }
}
