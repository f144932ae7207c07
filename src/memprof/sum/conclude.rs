//! From a running sum to finished heap data.

use hashbrown::HashMap;

use super::accumulator::HeapSum;
use super::tables::{CommittedHeaps, SumTables};
use crate::codec::hash_table::Geometry;
use crate::diagnostic::{Result, Warning};
use crate::memprof::chains::in_file_order;
use crate::memprof::data::{HeapData, PlacedRecord, SlotLayout};
use crate::memprof::packed::{SiteLog, SiteRun};
use crate::memprof::records::{HeapRecords, RecordOrder};
use crate::memprof::stacks::StackTree;
use crate::memprof::totals::SiteOverflows;
use crate::profile::store::{CELLS, Cells, Packer, Store};
use crate::system::{Reservation, share_out};

/// A cell stands for at least so many sites, if the limit allows. Fewer would not be worth a task.
const SLOTS_PER_CELL: usize = 4096;
/// The most bytes of sites that are dealt to their cells at a time.
const LARGEST_ROUND: usize = 2 << 20;
/// Less than this is not worth waking another thread.
const BYTES_PER_WORKER: usize = 256 << 10;

/// The finished heap data of a sum, with its warnings.
#[derive(Default)]
pub(crate) struct HeapResult {
    /// Present if any input had a place for heap data.
    pub data: Option<HeapData>,
    pub warnings: Vec<Warning>,
}

/// What has been taken or copied from the tables.
struct SumParts {
    stacks: StackTree,
    records: HeapRecords,
    sites: SiteLog,
    first_release: u32,
    warnings: Vec<Warning>,
    memory: Reservation,
}

impl HeapSum {
    pub fn finish(self) -> Result<HeapResult> {
        let tables = self.tables()?;
        let committed = std::mem::replace(&mut *tables.committed.lock(), CommittedHeaps::new(&self.backing));
        let CommittedHeaps { records, sites, first_release, warnings } = committed;
        let Some(first_release) = first_release else { return Ok(HeapResult::default()) };
        let kept_bytes = records.bytes() + tables.symbols.program_bytes();
        *tables.symbols.known.write() = Default::default();
        let mut parts = SumParts {
            stacks: std::mem::take(&mut *tables.stacks.table.write()).into_tree(),
            records: records.into_records(),
            sites,
            first_release,
            warnings: warnings.into_vec(),
            memory: tables.stacks.memory.take(),
        };
        parts.take_from(&tables)?;
        if let Some(contexts) = &tables.contexts {
            contexts.clear();
        }
        parts.memory.shrink_to(kept_bytes + parts.stacks.bytes());
        self.conclude(parts)
    }

    /// The result that [`Self::finish`] would give now. The caller must see that no input is being added meanwhile.
    pub fn snapshot(&self) -> Result<HeapResult> {
        let tables = self.tables()?;
        let Some(first_release) = tables.committed.lock().first_release else { return Ok(HeapResult::default()) };
        let bytes = tables.committed.lock().records.bytes() + tables.stacks.table.read().tree.bytes();
        let memory = self.budget().reserve("a snapshot of this heap profile", bytes)?;
        let stacks = tables.stacks.table.read().tree.clone();
        let committed = tables.committed.lock();
        let mut parts = SumParts {
            stacks,
            records: committed.records.records.clone(),
            sites: committed.sites.clone(),
            first_release,
            warnings: committed.warnings.clone().into_vec(),
            memory,
        };
        drop(committed);
        parts.take_from(&tables)?;
        self.conclude(parts)
    }

    fn conclude(&self, parts: SumParts) -> Result<HeapResult> {
        let SumParts { stacks, records, sites, first_release, warnings, memory } = parts;
        let slots = self.lay_out(&records);
        let data = HeapData {
            stacks,
            used_fields: sites.used_fields,
            cells: self.deal(sites, &records, &slots)?,
            slots,
            first_release,
            needs_version_4: self.is_exact && (records.has_callees() || !records.accesses.is_empty()),
            records,
            _memory: memory,
        };
        Ok(HeapResult { data: Some(data), warnings })
    }

    fn lay_out(&self, records: &HeapRecords) -> SlotLayout {
        let function_of = |index: usize| records.list[index].function;
        let mut indices: Vec<_> = (0..records.list.len()).collect();
        match records.order {
            RecordOrder::Inserted | RecordOrder::Extended => indices = in_file_order(&indices, function_of),
            RecordOrder::Sorted => indices = in_file_order(&records.visiting_order(), function_of),
            RecordOrder::Stored => {
                let geometry = Geometry::new(indices.len());
                indices.sort_by_key(|&index| geometry.bucket(function_of(index)));
            }
        }
        let mut placed = Vec::with_capacity(indices.len());
        let mut slots = 0;
        for index in indices {
            placed.push(PlacedRecord { index, first_slot: slots });
            // A record without calls still has the slot that ends it.
            slots += records.list[index].sites + records.list[index].calls.len().max(1) as u64;
        }
        let fewest_slots = (self.budget().largest_buffer() / CELLS).clamp(1, SLOTS_PER_CELL) as u64;
        let slots_per_cell = slots.div_ceil(CELLS as u64).max(fewest_slots);
        SlotLayout { records: placed, slots_per_cell, cells: slots.div_ceil(slots_per_cell) as usize }
    }

    /// Moves the sites from the order of the inputs into the cells of their slots.
    fn deal(&self, sites: SiteLog, records: &HeapRecords, slots: &SlotLayout) -> Result<Cells> {
        let first_slots = slots.records.iter().map(|placed| (records.list[placed.index].function, placed.first_slot));
        let mut next_slots: HashMap<_, _> = first_slots.collect();
        let store = Store::new(self.backing.clone());
        let round_bytes = (self.budget().largest_buffer() / 4).min(LARGEST_ROUND).min(sites.pieces.bytes());
        // A round is held as it was loaded, as a list of runs, and packed anew.
        let _workspace = self.budget().reserve("sorting the sites of this heap profile", 4 * round_bytes)?;
        let deal_runs = |packer: &mut Packer, runs: &[SiteRun<'_>]| {
            for mut run in runs.iter().copied() {
                while run.count != 0 {
                    let cell = slots.cell_of(run.key);
                    let left_in_cell = (cell as u64 + 1) * slots.slots_per_cell - run.key;
                    let front = run.split_front(left_in_cell as usize);
                    packer.pack(cell, front.count, |out| front.pack(out));
                }
            }
            store.put(packer).map(drop)
        };
        sites.pieces.drain(round_bytes, |loaded| {
            let mut runs = Vec::new();
            for mut run in loaded.items(SiteRun::split_off) {
                let next_slot = next_slots.entry(run.key).or_default();
                run.key = *next_slot;
                *next_slot += run.count as u64;
                runs.push(run);
            }
            let tasks = loaded.bytes() / BYTES_PER_WORKER + 1;
            share_out(runs.chunks(runs.len() / tasks + 1), tasks, Packer::default, deal_runs).map(drop)
        })?;
        store.into_cells()
    }
}

impl SumParts {
    /// Adds what the tables have beside their committed part: summed contexts, and warnings about programs.
    fn take_from(&mut self, tables: &SumTables) -> Result<()> {
        self.warnings.extend(tables.symbols.warnings());
        let Some(contexts) = &tables.contexts else { return Ok(()) };
        let mut counts = HashMap::<u64, u64>::new();
        let mut overflows = SiteOverflows::default();
        contexts.pack(&mut self.sites, &mut overflows, |function| *counts.entry(function).or_default() += 1)?;
        self.sites.finish()?;
        for record in &mut self.records.list {
            record.sites = counts.get(&record.function).copied().unwrap_or(0);
        }
        self.warnings.extend(overflows.warning());
        Ok(())
    }
}
