//! One shard of the table: the records whose name hashes agree in a few bits.

use hashbrown::HashMap;
use zerocopy::IntoBytes;

use super::arena::{Arena, Spot};
use super::index::NodeIndex;
use super::node::{self, NodeHead, NodeShape};
use crate::codec::vector::{CACHE_LINE, Word, prefetch, prefetch_address};
use crate::instr::marker::PSEUDO_HOT;
use crate::instr::origin::{Arrival, Origin, RecordSource, Role};
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::record::{PackRecords, PackedRecord, STRETCH_BUCKETS, Unpacker};
use crate::instr::packed::repeats::RepeatedNames;
use crate::instr::record::{Extras, RecordRef};
use crate::profile::store::{CELLS, Loaded, Packer};

/// Most names fit in this many cache lines.
const NAME_LINES: usize = 3;
/// Adding so many counters costs less than finding out whether they are all zero.
const FEW_COUNTERS: usize = 8;

#[derive(Default)]
pub(in crate::instr::sum) struct TableShard {
    index: NodeIndex,
    arena: Arena,
    extras: Vec<Extras>,
    extras_bytes: usize,
    /// The first node of each name, in arena order.
    names: Vec<Spot>,
    /// The other nodes, by the first node of their name.
    siblings: HashMap<(Spot, NodeShape), Spot>,
}

/// What adding a record did.
#[derive(Clone, Copy)]
pub(in crate::instr::sum) struct AddOutcome {
    /// Whether the record is the earliest of its shape so far.
    pub first: bool,
    pub overflowed: bool,
}

/// The hash without the bits of its cell, which all the names of a shard may share.
#[inline]
fn tag(name_hash: u64) -> u32 {
    const IN_STRETCH: u64 = STRETCH_BUCKETS as u64 - 1;
    (name_hash & IN_STRETCH | (name_hash / CELLS as u64) & !IN_STRETCH) as u32
}

impl TableShard {
    /// About how much memory the shard's records take.
    pub fn bytes(&self) -> usize {
        self.arena.bytes() + self.index.bytes() + self.extras_bytes + 4 * self.names.len() + 128 * self.siblings.len()
    }

    /// Empties it, and keeps its memory for the next records.
    pub fn clear(&mut self) {
        self.index.clear();
        self.arena.clear();
        self.names.clear();
        self.extras = Vec::new();
        self.extras_bytes = 0;
        self.siblings = HashMap::new();
    }

    /// Adds the records of a cell that `repeats` has, and copies the others to `packer`. It calls `overflowed` with each
    /// that makes a count saturate.
    pub fn add_repeats(
        &mut self,
        cell: &Loaded<'_>,
        repeats: &RepeatedNames,
        packer: &mut Packer,
        mut overflowed: impl FnMut(PackedRecord<'_>),
    ) {
        let mut unpacker = Unpacker::default();
        for packed in cell.records() {
            if !repeats.has(packed) {
                packer.copy_record(packed);
            } else if self.add(&unpacker.unpack(packed), &packed.arrival()).overflowed && !packed.arrival().is_blamed {
                overflowed(packed);
            }
        }
    }

    /// The first node of each name.
    pub fn first_nodes(&self) -> impl Iterator<Item = Spot> {
        self.names.iter().copied()
    }

    /// Calls `visit` with each name's first node, and all its nodes. Afterwards the shard can only be cleared.
    pub fn for_each_name<E>(
        &mut self,
        mut visit: impl FnMut(&mut Self, Spot, &mut Vec<Spot>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.extras.iter_mut().for_each(Extras::flatten);
        let mut siblings: Vec<_> = self.siblings.drain().map(|((first, _), sibling)| (first, sibling)).collect();
        siblings.sort_unstable();
        let mut siblings = siblings.into_iter().peekable();
        let mut nodes = Vec::new();
        (0..self.names.len()).try_for_each(|index| {
            let first = self.names[index];
            nodes.clear();
            nodes.push(first);
            nodes.extend(std::iter::from_fn(|| Some(siblings.next_if(|&(owner, _)| owner == first)?.1)));
            visit(self, first, &mut nodes)
        })
    }

    /// The record at `spot`, with the name that the node `first` has.
    #[inline]
    pub fn named_record(&self, first: Spot, spot: Spot) -> RecordRef<'_> {
        RecordRef { name: self.record(first).name, ..self.record(spot) }
    }

    /// The counters of a node, and its extras, which are made if it has none.
    pub fn sums_mut(&mut self, spot: Spot) -> (&mut [Word], &mut Extras) {
        let (head, counters, _) = node::split_mut(self.arena.at_mut(spot));
        (counters, extras_of(&mut self.extras, head))
    }

    /// Adds the records with these indices, and calls `done` with the outcome of each.
    ///
    /// A lookup waits for memory twice, for the bucket and for the node. Both are asked for all
    /// records first, so that the waits overlap.
    pub fn add_each(
        &mut self,
        records: &[RecordRef<'_>],
        indices: &[u32],
        source: RecordSource<'_>,
        mut done: impl FnMut(&RecordRef<'_>, AddOutcome),
    ) {
        self.index.reserve();
        let records = indices.iter().map(|&index| &records[index as usize]);
        records.clone().for_each(|record| self.index.prefetch(tag(record.name_hash)));
        records.clone().for_each(|record| self.prefetch_node(record));
        for (record, &index) in records.zip(indices) {
            done(record, self.add(record, &source.arrival(record, index as usize)));
        }
    }

    /// Prefetches the node that most likely has the record's name.
    #[inline]
    fn prefetch_node(&self, record: &RecordRef<'_>) {
        let Some(spot) = self.index.first(tag(record.name_hash)) else { return };
        let node = self.arena.at(spot);
        prefetch(node, 2);
        prefetch(node.get(size_of::<NodeHead>() + size_of_val(record.counters)..).unwrap_or(node), NAME_LINES);
    }

    #[inline]
    pub fn head(&self, spot: Spot) -> &NodeHead {
        node::split(self.arena.at(spot)).0
    }

    /// The record at `spot`. Only the first node of a name has the name.
    #[inline(always)]
    pub fn record(&self, spot: Spot) -> RecordRef<'_> {
        let (head, counters, name) = node::split(self.arena.at(spot));
        let extras = head.extras.checked_sub(1).map(|index| &self.extras[index as usize]);
        RecordRef { name, name_hash: head.name_hash, hash: head.hash, counters, extras }
    }

    #[inline(always)]
    pub fn add(&mut self, record: &RecordRef<'_>, arrival: &Arrival) -> AddOutcome {
        let first = match self.find(record) {
            Ok(spot) => spot,
            Err(bucket) => {
                let (spot, added) = self.create(record, record.name, arrival);
                self.index.insert(bucket, tag(record.name_hash), spot);
                self.names.push(spot);
                return added;
            }
        };
        let shape = NodeShape::of(record, arrival.role);
        if NodeShape::of(&self.record(first), self.head(first).role()) == shape {
            return self.fold(first, record, arrival);
        }
        self.add_sibling(first, shape, record, arrival)
    }

    /// Adds counts to a node that has only counts, and says whether it could. If not, nothing has changed.
    ///
    /// This is what nearly every record of a large merge does, in a third of the instructions of [`Self::add`].
    #[inline(always)]
    pub fn add_bare(&mut self, record: &RecordRef<'_>, origin: Origin) -> bool {
        let Some(spot) = self.index.first(tag(record.name_hash)) else { return false };
        let (head, sums, name) = node::split_mut(self.arena.at_mut(spot));
        // Inputs of one program list their names in much the same order, so the nodes after this one come next.
        (8..12).for_each(|line| prefetch_address(name.as_ptr().addr() + line * CACHE_LINE));
        let is_alike = (head.name_hash == record.name_hash)
            & (head.hash == record.hash)
            & (sums.len() == record.counters.len())
            & (head.extras == 0)
            & (head.role() == Role::Counts)
            & (head.origin() < origin);
        let is_added = is_alike && name == record.name && node::add_small_counters(sums, record.counters);
        if is_added {
            head.times = head.times.saturating_add(1);
            head.capped = 1;
        }
        is_added
    }

    /// The first node of the record's name, or else the bucket for one.
    #[inline(always)]
    fn find(&mut self, record: &RecordRef<'_>) -> Result<Spot, usize> {
        self.index.reserve();
        self.index.find(tag(record.name_hash), |spot| {
            let (head, _, name) = node::split(self.arena.at(spot));
            head.name_hash == record.name_hash && name == record.name
        })
    }

    #[inline(never)]
    fn add_sibling(&mut self, first: Spot, shape: NodeShape, record: &RecordRef<'_>, arrival: &Arrival) -> AddOutcome {
        if let Some(&sibling) = self.siblings.get(&(first, shape)) {
            return self.fold(sibling, record, arrival);
        }
        let (sibling, added) = self.create(record, &[], arrival);
        self.siblings.insert((first, shape), sibling);
        added
    }

    fn create(&mut self, record: &RecordRef<'_>, name: &[u8], arrival: &Arrival) -> (Spot, AddOutcome) {
        let head = NodeHead::new(record, name.len(), arrival);
        let spot = self.arena.allocate(head.node_size());
        let bytes = self.arena.at_mut(spot);
        bytes[..size_of::<NodeHead>()].copy_from_slice(head.as_bytes());
        node::split_mut(bytes).2.copy_from_slice(name);
        let overflowed = self.overwrite(spot, record, arrival.weight) && arrival.role == Role::Counts;
        (spot, AddOutcome { first: true, overflowed })
    }

    /// Makes the node `weight` times `record`. Returns whether a count saturated.
    #[inline]
    fn overwrite(&mut self, spot: Spot, record: &RecordRef<'_>, weight: u64) -> bool {
        let (head, counters, _) = node::split_mut(self.arena.at_mut(spot));
        let mut overflowed = false;
        if weight == 1 {
            counters.copy_from_slice(record.counters);
        } else {
            counters.fill(0.into());
            overflowed = node::add_counters(counters, record.counters, weight);
        }
        if let Some(extras) = record.extras {
            let ours = extras_of(&mut self.extras, head);
            ours.clone_from(extras);
            ours.uniformity.scale(weight);
            overflowed |= ours.values.scale(weight);
            self.extras_bytes += ours.bytes();
        }
        overflowed
    }

    /// Adds a record to a node of its own shape.
    #[inline(always)]
    fn fold(&mut self, spot: Spot, record: &RecordRef<'_>, arrival: &Arrival) -> AddOutcome {
        let (head, counters, _) = node::split_mut(self.arena.at_mut(spot));
        head.times = head.times.saturating_add(arrival.times);
        let first = arrival.origin < head.origin();
        if first {
            head.set_origin(arrival.origin);
        }
        if arrival.role != Role::Counts {
            head.hot |= u8::from(arrival.hot);
            return self.fold_marker(spot, first.then_some(record), arrival.weight);
        }
        // Most functions do not run in most inputs, and then their sums need not even be loaded.
        let idle = counters.len() > FEW_COUNTERS
            && head.capped != 0
            && record.counts().fold(0, |bits, count| bits | count) == 0;
        let mut overflowed = !idle && node::add_counters(counters, record.counters, arrival.weight);
        head.capped = 1;
        if let Some(extras) = record.extras {
            let ours = extras_of(&mut self.extras, head);
            let bytes_before = ours.bytes();
            ours.uniformity.merge(&extras.uniformity, arrival.weight);
            ours.merge_bitmap(extras);
            overflowed |= ours.values.merge(&extras.values, arrival.weight);
            extras.unrounded.iter().for_each(|theirs| ours.unrounded.get_or_insert_default().add(theirs));
            self.extras_bytes += ours.bytes().saturating_sub(bytes_before);
        }
        AddOutcome { first, overflowed }
    }

    /// Of several markers the earliest stays, but hot wins over warm.
    #[cold]
    fn fold_marker(&mut self, spot: Spot, earliest: Option<&RecordRef<'_>>, weight: u64) -> AddOutcome {
        if let Some(record) = earliest {
            self.overwrite(spot, record, weight);
        }
        let (head, counters, _) = node::split_mut(self.arena.at_mut(spot));
        if head.role() == Role::Marker && head.hot != 0 {
            counters[0].set(PSEUDO_HOT);
        }
        AddOutcome { first: earliest.is_some(), overflowed: false }
    }
}

/// The extras of a node, made on first use.
fn extras_of<'a>(all: &'a mut Vec<Extras>, head: &mut NodeHead) -> &'a mut Extras {
    if head.extras == 0 {
        all.push(Extras::default());
        head.extras = all.len() as u32;
    }
    &mut all[head.extras as usize - 1]
}
