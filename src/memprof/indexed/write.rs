//! Writing a MemProf section of any version, and saying what that version cannot hold.

use rayon::prelude::*;

use super::radix;
use super::table::{self, Items, KeySize, put, split_off};
use crate::codec::hash_table::Geometry;
use crate::diagnostic::{Remedy, Result, Warning, WarningKind};
use crate::memprof::access::push_words;
use crate::memprof::block::{FIELDS, Schema};
use crate::memprof::heap::{Allocation, Blocks, Heap, Order, Record};
use crate::memprof::hotness::{self, Summary};
use crate::memprof::options::{Version, WriteOptions};
use crate::memprof::stacks::{Frame, Stack, Stacks};
use crate::profile::Release;

/// One function may hold most allocations, so its sites are shared out in runs of this many.
const SITES_PER_TASK: usize = 4096;

/// A section, and what it lacks.
pub(crate) struct Section {
    pub bytes: Vec<u8>,
    pub warnings: Vec<Warning>,
}

pub(in crate::memprof) fn write(heap: &Heap, offset: u64, options: &WriteOptions, release: Release) -> Result<Section> {
    let Some((version, schema)) = options.encoding(release)? else {
        let warnings = vec![dropped(format!("heap data is dropped: LLVM {release} has no MemProf section"))];
        return Ok(Section { bytes: Vec::new(), warnings });
    };
    let randomized = options.random_hotness.map(|seed| hotness::randomize(heap, seed));
    let (records, blocks) =
        randomized.as_ref().map_or((&heap.records, &heap.blocks), |(records, blocks)| (records, blocks));
    let visited: Vec<_> = heap.visiting_order().into_iter().map(|place| &records[place]).collect();

    let mut bytes = Vec::new();
    push_words(&mut bytes, (version > Version::V0).then_some(version as u64));
    let header = bytes.len()..bytes.len() + 8 * super::header_offsets(version);
    bytes.resize(header.end, 0);
    if version >= Version::V4 {
        bytes.extend(Summary::FIELDS.to_le_bytes());
        push_words(&mut bytes, Summary::of(visited.iter().copied(), blocks, options.thresholds).to_words());
    }
    schema.write(&mut bytes);

    let mut writer = Writer { heap, version, schema: &schema, blocks, base: offset, bytes };
    let records = match heap.order {
        Order::Inserted | Order::Extended => table::arrange(records.iter().collect(), |record| record.function),
        Order::Sorted => table::arrange(visited, |record| record.function),
        Order::Stored => by_bucket(records),
    };
    let offsets = if version >= Version::V3 { writer.with_arrays(&records)? } else { writer.with_tables(&records)? };
    let mut slots = &mut writer.bytes[header];
    offsets.into_iter().for_each(|offset| put(&mut slots, &offset.to_le_bytes()));
    Ok(Section { bytes: writer.bytes, warnings: losses(heap, version, &schema) })
}

/// Records that keep their order within each chain.
fn by_bucket(records: &[Record]) -> Vec<&Record> {
    let geometry = Geometry::new(records.len());
    let mut records = Vec::from_iter(records);
    records.sort_by_key(|record| geometry.bucket(record.function));
    records
}

fn dropped(finding: impl std::fmt::Display) -> Warning {
    Warning::new(WarningKind::DataDropped, finding)
}

fn losses(heap: &Heap, version: Version, schema: &Schema) -> Vec<Warning> {
    let mut losses = Vec::new();
    let mut needs_version_4 = |what| {
        let finding = format_args!("{what} are dropped: MemProf version {version} cannot hold them");
        losses.push(dropped(finding).with_remedy(Remedy::UseNewestHeapVersion));
    };
    if version < Version::V4
        && heap.records.iter().flat_map(|record| &record.calls).any(|call| !call.callees.is_empty())
    {
        needs_version_4("the callees of call sites");
    }
    if version < Version::V4 && !heap.access.is_empty() {
        needs_version_4("data-access profiles");
    }
    let mut fields = FIELDS.into_iter().filter(|&field| heap.blocks.used.get(field) != 0 && !schema.contains(field));
    if let Some(first) = fields.next() {
        let more = match fields.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let finding = format!("heap fields that compilers do not use are dropped: {}{more}", first.name);
        losses.push(match version {
            Version::V0 | Version::V1 => dropped(format_args!("{finding}; that release lacks them")),
            _ => dropped(finding).with_remedy(Remedy::KeepAllHeapFields),
        });
    }
    if heap.has_histograms {
        losses.push(dropped("access histograms are dropped: only raw heap profiles can hold them"));
    }
    losses
}

struct Writer<'a> {
    heap: &'a Heap,
    version: Version,
    schema: &'a Schema,
    blocks: &'a Blocks,
    /// The offset of `bytes` in the file.
    base: u64,
    bytes: Vec<u8>,
}

impl Writer<'_> {
    fn offset(&self) -> u64 {
        self.base + self.bytes.len() as u64
    }

    /// Appends a table, and returns the offsets of its chains and of its buckets.
    fn table<T: Items>(&mut self, table: &T, items: &[T::Item]) -> Result<[u64; 2]> {
        Ok([self.offset(), table::write(table, items, &mut self.bytes, self.base)?])
    }

    fn records(&mut self, records: &[&Record], references: References<'_>) -> Result<[u64; 2]> {
        let has_callees = self.version >= Version::V4;
        self.table(&RecordTable { references, schema: self.schema, blocks: self.blocks, has_callees }, records)
    }

    /// Versions 3 and 4. Returns the offsets for the header.
    fn with_arrays(&mut self, records: &[&Record]) -> Result<Vec<u64>> {
        let encoded = radix::encode(&self.heap.stacks);
        encoded.frames.iter().for_each(|frame| self.bytes.extend_from_slice(&frame.to_bytes()));
        let mut offsets = vec![self.offset()];
        self.bytes.extend(encoded.words.iter().flat_map(|word| word.to_le_bytes()));
        offsets.extend(self.records(records, References::Positions(&encoded.positions))?);
        if self.version >= Version::V4 && self.heap.access.is_empty() {
            offsets.push(0);
        } else if self.version >= Version::V4 {
            offsets.push(self.offset());
            self.heap.access.write(&mut self.bytes)?;
        }
        Ok(offsets)
    }

    /// Versions 0 to 2. Returns the offsets for the header.
    fn with_tables(&mut self, records: &[&Record]) -> Result<Vec<u64>> {
        let stacks = &self.heap.stacks;
        let frame_ids: Vec<_> = stacks.frames().par_iter().map(|frame| frame.id()).collect();
        let frames = self.arrange(frame_ids.iter().copied().zip(stacks.frames().iter().copied()).collect());
        let lists = FrameLists { stacks, frame_ids: &frame_ids };
        if self.version < Version::V2 {
            let [_, index] = self.records(records, References::FrameIds(lists))?;
            return Ok([&[index][..], &self.table(&FrameTable, &frames)?].concat());
        }
        let listed: Vec<_> = stacks.listed().par_iter().map(|&stack| (stacks.id(stack, &frame_ids), stack)).collect();
        let mut stack_ids = vec![0; stacks.nodes().len()];
        listed.iter().for_each(|&(id, stack)| stack_ids[stack as usize] = id);
        let [_, index] = self.records(records, References::StackIds(&stack_ids))?;
        Ok([&[index][..], &self.table(&FrameTable, &frames)?, &self.table(&lists, &self.arrange(listed))?].concat())
    }

    /// Puts frames or stacks, with their ids, in the order of the file.
    fn arrange<T: Send>(&self, mut items: Vec<(u64, T)>) -> Vec<(u64, T)> {
        if self.heap.order != Order::Inserted {
            items.par_sort_unstable_by_key(|&(id, _)| id);
        }
        table::arrange(items, |&(id, _)| id)
    }
}

struct FrameTable;

impl Items for FrameTable {
    type Item = (u64, Frame);

    fn key(&self, &(id, _): &Self::Item) -> u64 {
        id
    }

    fn size(&self, _: &Self::Item) -> usize {
        Frame::SIZE
    }

    fn fill(&self, (_, frame): &Self::Item, out: &mut [u8]) {
        out.copy_from_slice(&frame.to_bytes());
    }
}

/// Stacks as lists of frame ids.
#[derive(Clone, Copy)]
struct FrameLists<'a> {
    stacks: &'a Stacks,
    frame_ids: &'a [u64],
}

impl FrameLists<'_> {
    fn put(&self, out: &mut &mut [u8], stack: Stack) {
        self.stacks.walk(stack).for_each(|frame| put(out, &self.frame_ids[frame as usize].to_le_bytes()));
    }
}

impl Items for FrameLists<'_> {
    type Item = (u64, Stack);
    const KEY_SIZE: KeySize = KeySize::Implied;

    fn key(&self, &(id, _): &Self::Item) -> u64 {
        id
    }

    fn size(&self, &(_, stack): &Self::Item) -> usize {
        8 * self.stacks.depth(stack) as usize
    }

    fn fill(&self, &(_, stack): &Self::Item, mut out: &mut [u8]) {
        self.put(&mut out, stack);
    }
}

/// How records name their stacks.
enum References<'a> {
    FrameIds(FrameLists<'a>),
    StackIds(&'a [u64]),
    Positions(&'a [u32]),
}

impl References<'_> {
    #[inline]
    fn size(&self, stack: Stack) -> usize {
        match self {
            Self::FrameIds(lists) => 8 + 8 * lists.stacks.depth(stack) as usize,
            Self::StackIds(_) => 8,
            Self::Positions(_) => 4,
        }
    }

    #[inline]
    fn put(&self, out: &mut &mut [u8], stack: Stack) {
        match self {
            Self::FrameIds(lists) => {
                put_count(out, lists.stacks.depth(stack) as usize);
                lists.put(out, stack);
            }
            Self::StackIds(ids) => put(out, &ids[stack as usize].to_le_bytes()),
            Self::Positions(positions) => put(out, &positions[stack as usize].to_le_bytes()),
        }
    }
}

struct RecordTable<'a> {
    references: References<'a>,
    schema: &'a Schema,
    blocks: &'a Blocks,
    has_callees: bool,
}

impl RecordTable<'_> {
    fn allocations_size(&self, allocations: &[Allocation]) -> usize {
        let references: usize = allocations.iter().map(|allocation| self.references.size(allocation.stack)).sum();
        references + allocations.len() * self.schema.block_size()
    }

    fn fill_allocations(&self, allocations: &[Allocation], mut out: &mut [u8]) {
        let block_size = self.schema.block_size();
        for allocation in allocations {
            self.references.put(&mut out, allocation.stack);
            self.schema.pack(&self.blocks[allocation.block], split_off(&mut out, block_size));
        }
    }
}

impl<'a> Items for RecordTable<'a> {
    type Item = &'a Record;

    fn key(&self, record: &&Record) -> u64 {
        record.function
    }

    fn size(&self, record: &&Record) -> usize {
        let callees = |count: usize| if self.has_callees { 8 + 8 * count } else { 0 };
        let calls: usize =
            record.calls.iter().map(|call| self.references.size(call.stack) + callees(call.callees.len())).sum();
        8 + self.allocations_size(&record.allocations) + 8 + calls
    }

    fn fill(&self, record: &&Record, mut out: &mut [u8]) {
        put_count(&mut out, record.allocations.len());
        let runs = record.allocations.chunks(SITES_PER_TASK);
        let runs: Vec<_> = runs.map(|run| (run, split_off(&mut out, self.allocations_size(run)))).collect();
        runs.into_par_iter().for_each(|(run, out)| self.fill_allocations(run, out));
        put_count(&mut out, record.calls.len());
        for call in &record.calls {
            self.references.put(&mut out, call.stack);
            if self.has_callees {
                put_count(&mut out, call.callees.len());
                call.callees.iter().for_each(|callee| put(&mut out, &callee.to_le_bytes()));
            }
        }
    }
}

fn put_count(out: &mut &mut [u8], count: usize) {
    put(out, &(count as u64).to_le_bytes());
}
