//! Checking an instrumentation or heap profile, and adding it by the fastest way that is open to it.

use std::sync::{Arc, Mutex};

use hashbrown::HashSet;
use rayon::prelude::*;

use super::cache::{Caches, EvictedSum};
use super::checked::{CheckedCounts, CheckedInstr, OrderedInstr};
use super::facts::{InputEncoding, MergeFacts};
use super::options::MergeOptions;
use super::paths::MovedTargets;
use super::table::RecordTable;
use crate::codec::name_hash;
use crate::diagnostic::Result;
use crate::instr::kind::Kind;
use crate::instr::origin::RecordSource;
use crate::instr::packed::passes::for_each_batch;
use crate::instr::read::contents::{Contents, RecordSet, SetPart};
use crate::instr::read::raw::context::ReadContext;
use crate::instr::read::raw::wild::WildCounters;
use crate::instr::read::read_with;
use crate::instr::read::room::ReadingRoom;
use crate::instr::record::{PART_RECORDS, Record, RecordRef};
use crate::instr::traces::{Reservoir, Traces};
use crate::memprof::HeapSum;
use crate::profile::store::{Cells, Packer};
use crate::profile::{Accumulator, FileFormat, Input, MergeRules, Naming, Remapping, Weight};
use crate::system::{Priority, Resources, SharedMutex, SharedRwLock, Spill, lock, release_pages, share_out};

/// An input with this many records goes straight to the store, because lookups in so large a table would miss the
/// cache.
const MANY_RECORDS: usize = 1 << 15;
/// A large input is added in rounds of so many records. After each, what the input holds for them is freed.
const RECORDS_PER_ROUND: usize = 1 << 16;
/// How much a thread packs before it goes to the store: a few records for each cell.
const PACKED_BYTES: usize = 1 << 20;

pub(crate) struct InstrSum {
    pub(in crate::instr) options: MergeOptions,
    pub(in crate::instr) rules: MergeRules,
    pub(super) sums: Arc<RecordSums>,
    pub(in crate::instr) facts: SharedRwLock<MergeFacts>,
    pub(super) traces: Mutex<Reservoir>,
    pub(in crate::instr) heap: HeapSum,
    /// The call targets in text inputs whose names change because their paths are mapped.
    pub(super) moved_targets: SharedMutex<MovedTargets>,
    /// If it is set, only the functions with these name hashes are added, and in input order. That finds the input at
    /// which each overflows.
    pub(super) traced: Option<HashSet<u64>>,
}

/// The two places in which records add up. The caches empty into the table when memory is short.
pub(super) struct RecordSums {
    pub table: Arc<RecordTable>,
    pub caches: Caches,
}

impl InstrSum {
    pub fn new(options: MergeOptions, rules: MergeRules, resources: &Resources) -> Self {
        let table = RecordTable::new(rules.remapping.as_ref(), resources);
        let sums = Arc::new(RecordSums { table, caches: Caches::new(&resources.budget) });
        resources.budget.register(Priority::Cache, Arc::downgrade(&sums) as _);
        Self {
            sums,
            facts: SharedRwLock::default(),
            traces: Reservoir::new(options.trace_reservoir_size, options.random_seed).into(),
            heap: HeapSum::new(options.binaries.clone(), options.sum_heap_contexts, &rules, resources),
            moved_targets: SharedMutex::default(),
            traced: None,
            options,
            rules,
        }
    }

    pub(super) fn resources(&self) -> &Resources {
        &self.sums.table.store.backing.resources
    }

    pub(in crate::instr) fn add_record(&self, record: &Record, source: RecordSource<'_>) -> Result<()> {
        let source = RecordSource { scales_markers: !self.rules.exact, ..source };
        record.with_ref(|record| self.sums.table.add(&[record], source))
    }

    pub(in crate::instr) fn add_traces(&self, mut traces: Traces) {
        traces.truncate(self.options.max_trace_length);
        if !traces.traces.is_empty() {
            lock(&self.traces).add(traces);
        }
    }

    /// The records of the `traced` functions, weighted and packed, but not added up.
    ///
    /// They reach the store in input order, and it adds the records of a cell in the order that they were put. So each
    /// overflow is blamed on the input that a merge on one thread would blame, whatever the memory limit.
    fn pack_traced(&self, contents: &Contents<'_>, traced: &HashSet<u64>, input: &Input<'_>) -> Result<Packer> {
        let table = &self.sums.table;
        let source = self.source_of(contents, input);
        let is_traced = |record: &RecordRef<'_>| {
            let moved_name = |naming| self.rules.remapping.as_ref()?.moved_name(record.name, naming);
            let mut moved_names = [Naming::Ir, Naming::Unchanged].into_iter().filter_map(moved_name);
            traced.contains(&record.name_hash) || moved_names.any(|name| traced.contains(&name_hash(&name)))
        };
        let mut packer = Packer::default();
        let mut pack = |records: &[RecordRef<'_>], first: usize| {
            table.pack_singly(records, source.after(first), is_traced, &mut packer);
            Ok(())
        };
        for (number, part) in contents.parts.iter().enumerate() {
            contents.visit(number, |records| pack(records, part.preceding))?;
            release_pages(input.bytes);
        }
        if let Some(stored) = &contents.stored {
            let preceding = contents.record_count();
            stored.cells.for_each(|cell| {
                for_each_batch(cell, self.stored_batch_records(), |records, first| pack(records, preceding + first))
            })?;
        }
        Ok(packer)
    }

    fn source_of<'a>(&self, contents: &Contents<'_>, input: &Input<'a>) -> RecordSource<'a> {
        let source = RecordSource::new(input.name, input.order, weight_for(contents.kind, input.weight));
        RecordSource { is_remapped: input.is_result, scales_markers: !self.rules.exact, ..source }
    }

    fn moves_static_names(&self) -> bool {
        self.rules.remapping.as_ref().is_some_and(Remapping::moves_static_names)
    }

    fn check_counts<'a>(&self, input: &Input<'a>) -> Result<CheckedCounts<'a>> {
        let room = ReadingRoom::new(input, &self.sums.table.store.backing, self.moves_static_names());
        let context = ReadContext {
            binaries: &self.options.binaries,
            recall: Some(&self.sums.caches),
            wild: if self.options.drop_wild_functions { WildCounters::Drop } else { WildCounters::Refuse },
            room: Some(&room),
        };
        let contents = read_with(input.bytes, input.format, context)?;
        contents.check_kinds(self.rules.allow_mixed_kinds)?;
        Ok(CheckedCounts { contents, file: input.bytes, sliced_total: None, _reservations: room.into_reservations() })
    }

    fn add_records(&self, mut contents: Contents<'_>, input: &Input<'_>) -> Result<()> {
        if let Some(remapping) = self.rules.remapping.as_ref().filter(|_| self.moves_static_names()) {
            let stored = contents.stored.iter().flat_map(|stored| &stored.static_targets).map(Vec::as_slice);
            let moved = MovedTargets::among(contents.target_names().chain(stored), remapping);
            self.moved_targets.lock().extend(moved);
        }
        let RecordSums { table, caches } = &*self.sums;
        let source = self.source_of(&contents, input);
        let mut is_added = Vec::with_capacity(contents.sets.len());
        let mut preceding = 0;
        for set in &contents.sets {
            is_added.push(matches!(set, RecordSet::Raw(dump) if caches.add_to_program(dump, source.after(preceding))));
            preceding += set.len();
        }
        let mut parts = std::mem::take(&mut contents.parts);
        parts.retain(|part| !is_added[part.set]);
        if !parts.is_empty() {
            self.add_parts(&mut contents.sets, &parts, source, input.bytes)?;
            caches.follow_result(table.bytes());
        }
        if let Some(stored) = contents.stored {
            self.add_stored(stored.cells, source.after(preceding))?;
        }
        self.sums.add_to_table(caches.take_evicted())
    }

    fn add_parts(
        &self,
        sets: &mut [RecordSet<'_>],
        parts: &[SetPart],
        source: RecordSource<'_>,
        file: &[u8],
    ) -> Result<()> {
        let RecordSums { table, caches } = &*self.sums;
        let budget = &self.resources().budget;
        let is_large = parts.iter().map(|part| part.range.len()).sum::<usize>() >= MANY_RECORDS;
        if is_large {
            table.notes.lock().name_input(source);
        }
        let workers = budget.affordable_threads().min(rayon::current_num_threads());
        let packed_bytes = PACKED_BYTES.min(budget.largest_buffer() / workers / 4);
        // Each round faults in its share of a mapped input, which must fit in memory too.
        let fitting_parts = budget.largest_buffer() / 2 / (file.len() / parts.len()).max(1);
        let round_parts = (RECORDS_PER_ROUND / PART_RECORDS).max(4 * workers).min(fitting_parts).max(1);
        for round in parts.chunks(round_parts) {
            let add_part = |packer: &mut Packer, part: &SetPart| {
                let mut scratch = Vec::new();
                let source = source.after(part.preceding);
                let records = match &sets[part.set] {
                    RecordSet::Raw(dump) => {
                        let rest = caches.add_to_units(dump, part.range.clone(), source);
                        dump.counts.records(&dump.layout, rest.iter().copied(), &mut scratch)
                    }
                    set => set.records(part.range.clone(), &mut scratch),
                };
                if is_large { table.add_many(&records, source, packer) } else { table.add(&records, source) }?;
                if packer.len() < packed_bytes { Ok(()) } else { table.put(packer) }
            };
            let mut packers = share_out(round.iter(), workers, Packer::default, add_part)?;
            packers.retain(|packer| packer.len() != 0);
            packers.par_iter_mut().try_for_each(|packer| table.put(packer))?;
            if let Some(last) = round.last().filter(|_| round.len() < parts.len()) {
                if let RecordSet::Raw(dump) = &mut sets[last.set] {
                    dump.forget_before(last.range.end);
                }
                release_pages(file);
            }
        }
        Ok(())
    }

    /// How many stored records may be numbered as if they were neighbours in their file.
    ///
    /// Only the order among the records of one name matters, and those are in one cell. But a remapping can give one name
    /// to records of different cells, so then each keeps its own number.
    fn stored_batch_records(&self) -> usize {
        if self.rules.remapping.is_some() { 1 } else { 256 }
    }

    fn add_stored(&self, cells: Cells, source: RecordSource<'_>) -> Result<()> {
        let table = &self.sums.table;
        table.notes.lock().name_input(source);
        let mut packer = Packer::default();
        cells.drain(|cell| {
            for_each_batch(cell, self.stored_batch_records(), |records, first| {
                table.add_many(records, source.after(first), &mut packer)
            })?;
            table.put(&mut packer)
        })
    }
}

/// A byte of coverage only says whether its block ran, which no fraction changes.
pub(super) fn weight_for(kind: Kind, weight: Weight) -> Weight {
    if kind.contains(Kind::BYTE_COVERAGE) && weight.as_whole().is_none() { Weight::ONE } else { weight }
}

impl RecordSums {
    /// Moves what the caches and the table hold into the store.
    pub fn empty_into_store(&self) -> Result<()> {
        self.add_to_table(self.caches.take_all())?;
        self.table.spill_all()
    }

    fn add_to_table(&self, sums: Vec<EvictedSum>) -> Result<()> {
        let add = |sum: EvictedSum| sum.add_with(|records, source| self.table.add(records, source));
        if sums.is_empty() { Ok(()) } else { sums.into_par_iter().try_for_each(add) }
    }
}

impl Spill for RecordSums {
    fn spill(&self, _: usize) -> Result<()> {
        self.table.unless_lost(self.add_to_table(self.caches.take_all()))
    }
}

impl Accumulator for InstrSum {
    type Checked<'a> = CheckedInstr<'a>;
    type Ordered = OrderedInstr;

    fn check<'a>(&self, input: &Input<'a>) -> Result<CheckedInstr<'a>> {
        if input.format.is_heap() {
            return Ok(CheckedInstr { counts: None, heap: Some(self.heap.check(input)?) });
        }
        let counts = self.check_counts(input).map_err(|error| error.in_file(input.name))?;
        let heap = counts.contents.memprof_offset.map(|offset| self.heap.check_section(input, offset)).transpose()?;
        Ok(CheckedInstr { counts: Some(counts), heap })
    }

    fn take_ordered(&self, checked: &mut CheckedInstr<'_>, input: &Input<'_>) -> Result<Option<OrderedInstr>> {
        let mut ordered = OrderedInstr::default();
        match (&self.traced, &mut checked.counts) {
            (Some(traced), Some(counts)) => ordered.traced = self.pack_traced(&counts.contents, traced, input)?,
            (Some(_), None) => {}
            (None, counts) => {
                if let Some(heap) = &mut checked.heap {
                    ordered.heap = self.heap.take_ordered(heap, input)?;
                }
                ordered.traces =
                    counts.as_mut().map(|counts| std::mem::take(&mut counts.contents.traces)).unwrap_or_default();
            }
        }
        ordered.traces.truncate(self.options.max_trace_length);
        if input.format == FileFormat::RawInstr {
            ordered.traces.traces.iter_mut().for_each(|trace| trace.weight = input.weight.scale(1).round());
        }
        Ok(Some(ordered).filter(|ordered| !ordered.is_empty()))
    }

    fn commit(&self, mut ordered: OrderedInstr) -> Result<()> {
        if let Some(heap) = ordered.heap {
            self.heap.commit(heap)?;
        }
        self.add_traces(ordered.traces);
        self.sums.table.put(&mut ordered.traced)
    }

    fn add(&self, checked: CheckedInstr<'_>, input: &Input<'_>) -> Result<()> {
        if let Some(heap) = checked.heap.filter(|_| self.traced.is_none()) {
            self.heap.add(heap, input)?;
        }
        let Some(mut counts) = checked.counts else {
            if input.format == FileFormat::RawHeap {
                self.facts.write().note(InputEncoding::of_raw_heap());
            }
            return Ok(());
        };
        let encoding = InputEncoding::of(&counts, weight_for(counts.contents.kind, input.weight));
        if !self.facts.read().know(encoding, &counts.contents) {
            self.facts.write().learn(encoding, &mut counts.contents, input);
        }
        if self.traced.is_some() { Ok(()) } else { self.add_records(counts.contents, input) }
    }
}
