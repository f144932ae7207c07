//! Checking a heap profile, and adding it to the sum.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use super::builder::HeapBuilder;
use super::census::{InputCensus, MemoryCensus};
use super::checked::{CheckedHeap, CheckedSites, InputSites, OrderedHeap};
use super::cost::SUMMED_CONTEXT_BYTES;
use super::raw_records::symbolize_raw;
use super::renames::FunctionRenames;
use super::tables::SumTables;
use crate::binary::Binaries;
use crate::diagnostic::{Error, ErrorKind, Result, Warning, WarningKind};
use crate::memprof::data::HeapData;
use crate::memprof::profile::Profile;
use crate::memprof::read::section::read_section;
use crate::memprof::read::yaml::{RepeatedRecords, read_yaml};
use crate::memprof::sink::HeapSink;
use crate::memprof::totals::SiteOverflows;
use crate::profile::store::Backing;
use crate::profile::{Accumulator, FileFormat, Input, MergeRules, Remapping, Weight, since};
use crate::system::{Budget, Priority, Reservation, Resources, SharedRwLock, lock, return_freed_memory};

/// The running sum of heap profiles. An indexed file can hold both heap data and counters, so the sum of counters owns
/// this one.
pub(crate) struct HeapSum {
    binaries: Binaries,
    sums_contexts: bool,
    pub(super) is_exact: bool,
    remapping: Option<Remapping>,
    /// The rules of `remapping`, once an input needs them.
    renames: OnceLock<(FunctionRenames, Reservation)>,
    pub(super) backing: Arc<Backing>,
    /// The tables, or `None` once they have not fitted in memory. The remaining inputs are then only counted in
    /// `census`.
    tables: SharedRwLock<Option<Arc<SumTables>>>,
    table_bytes: Arc<AtomicUsize>,
    census: Mutex<MemoryCensus>,
}

/// What a reader returns about its input, apart from the data that it gives to its sink.
struct HeapOrigin {
    first_release: u32,
    warnings: Vec<Warning>,
}

impl HeapOrigin {
    fn of_release(first_release: u32) -> Self {
        Self { first_release, warnings: Vec::new() }
    }
}

/// Whether an error is a lack of memory that waiting for other inputs to finish would not cure.
fn is_shortage(error: &Error) -> bool {
    error.kind() == ErrorKind::OutOfMemory && !error.can_wait()
}

impl HeapSum {
    pub fn new(binaries: Binaries, sums_contexts: bool, rules: &MergeRules, resources: &Resources) -> Self {
        let backing = Backing::new(resources.clone());
        let table_bytes = Arc::default();
        let tables = SumTables::new(sums_contexts, &backing, Arc::clone(&table_bytes));
        Self {
            binaries,
            sums_contexts,
            is_exact: rules.exact,
            remapping: rules.remapping.clone().filter(|_| rules.exact),
            renames: OnceLock::new(),
            backing,
            tables: SharedRwLock::new(Some(Arc::new(tables))),
            table_bytes,
            census: Mutex::default(),
        }
    }

    /// Checks the section at `offset` of an indexed profile.
    pub fn check_section(&self, input: &Input<'_>, offset: u64) -> Result<CheckedHeap> {
        let read = |sink: &mut dyn HeapSink| {
            let header = read_section(input.bytes, offset, sink)?;
            Ok(HeapOrigin::of_release(header.version.first_writer(&header.schema)))
        };
        let no_renames = FunctionRenames::default();
        let renames = if input.is_result { &no_renames } else { self.renames() };
        self.check_read(input, renames, read).map_err(|error| error.in_file(input.name))
    }

    /// Checks heap data that the caller has built. `input` gives only its name and its order.
    pub fn check_profile(&self, input: &Input<'_>, profile: &Profile) -> Result<CheckedHeap> {
        let first_release = profile.first_release.unwrap_or(since::HEAP_VERSION_3_BY_DEFAULT);
        self.check_read(input, self.renames(), |sink| {
            profile.read_into(sink)?;
            Ok(HeapOrigin::of_release(first_release))
        })
    }

    /// Adds the result of another sum as one input, with `renames` in the place of this sum's own remapping.
    ///
    /// Functions that get one name are united, just as if the inputs had had the new names.
    pub fn add_result(&self, input: &Input<'_>, result: &HeapData, renames: &FunctionRenames) -> Result<()> {
        let mut checked = self.check_read(input, renames, |sink| {
            result.read_into(sink)?;
            Ok(HeapOrigin::of_release(result.first_release))
        })?;
        if let Some(ordered) = &mut checked.ordered {
            ordered.records.has_histograms = result.records.has_histograms;
        }
        self.add_in_order(checked, input)
    }

    /// Commits a checked input at once and adds it.
    pub fn add_in_order(&self, mut checked: CheckedHeap, input: &Input<'_>) -> Result<()> {
        if let Some(ordered) = self.take_ordered(&mut checked, input)? {
            self.commit(ordered)?;
        }
        self.add(checked, input)
    }

    pub(super) fn budget(&self) -> &Budget {
        &self.backing.resources.budget
    }

    /// The tables. If they were given up, the error names a memory limit within which they would have fitted.
    pub(super) fn tables(&self) -> Result<Arc<SumTables>> {
        self.tables.read().clone().ok_or_else(|| {
            let needed = lock(&self.census).needed_bytes(self.table_bytes.load(Relaxed));
            self.budget().too_small("merging these heap profiles", needed)
        })
    }

    fn renames(&self) -> &FunctionRenames {
        if let Some((renames, _)) = self.renames.get() {
            return renames;
        }
        // Making room can run other inputs on this thread, so it must not happen while the cell is being filled.
        let renames = self.remapping.as_ref().map(FunctionRenames::of_rules).unwrap_or_default();
        let memory = self.budget().overdraw(renames.bytes());
        &self.renames.get_or_init(|| (renames, memory)).0
    }

    /// The weight to apply to an input. Without `exact` that is 1, because LLVM does not weigh heap data.
    fn weight_of(&self, input: &Input<'_>) -> Weight {
        if self.is_exact { input.weight } else { Weight::ONE }
    }

    /// Lets `check` take an input into the tables. Where there is no room for that, `count` takes it into the census.
    fn check_or_count(
        &self,
        input: &Input<'_>,
        check: impl FnOnce(Arc<SumTables>) -> Result<CheckedHeap>,
        count: impl Fn(&mut InputCensus<'_>) -> Result<()>,
    ) -> Result<CheckedHeap> {
        let tables = self.tables.read().clone();
        match tables.map(check) {
            Some(Err(error)) if is_shortage(&error) => {}
            Some(checked) => return checked,
            None => {}
        }
        // The tables are kept until the input has proved sound, so that a large bad input does not end the merge.
        loop {
            let mut counted = InputCensus::new(input, self.budget(), self.sums_contexts);
            match count(&mut counted) {
                Ok(()) => lock(&self.census).add(counted),
                Err(error) if !is_shortage(&error) => return Err(error),
                Err(_) if self.give_up_tables() => continue,
                Err(_) => lock(&self.census).add_uncounted(counted),
            }
            self.give_up_tables();
            return Ok(CheckedHeap::default());
        }
    }

    /// Frees the tables, and returns whether they were still there.
    fn give_up_tables(&self) -> bool {
        let tables = self.tables.write().take();
        let were_there = tables.is_some();
        drop(tables);
        if were_there {
            return_freed_memory();
        }
        were_there
    }

    fn check_raw(&self, input: &Input<'_>) -> Result<CheckedHeap> {
        let check = |tables: Arc<SumTables>| {
            let heap = symbolize_raw(input, &self.binaries, self.renames(), &tables.symbols, &tables.stacks)?;
            let context_memory = self.reserve_contexts(input, heap.sites.len())?;
            let first_release = match heap.raw.first_release() {
                // The runtimes of LLVM 19 to 21 write one raw version, and only indexed version 3 suits them all.
                since::HEAP_HISTOGRAMS => since::HEAP_VERSION_3_BY_DEFAULT,
                release => release,
            };
            let sites = InputSites::Raw {
                sites: heap.sites,
                functions: heap.records.list.iter().map(|record| record.function).collect(),
                infos: heap.raw.infos,
                _memory: heap.site_memory,
            };
            let ordered = OrderedHeap::new(
                &tables,
                heap.records,
                heap.record_memory,
                first_release,
                Vec::from_iter(heap.raw.overflows.warning()),
            );
            let sites = CheckedSites { tables, sites, context_memory };
            Ok(CheckedHeap { ordered: Some(ordered), sites: Some(sites), is_empty: false, build_ids: heap.build_ids })
        };
        self.check_or_count(input, check, |census| census.count_raw(&self.binaries))
    }

    /// Checks an input that has frames and stacks of its own, which `read` gives to a sink.
    fn check_read(
        &self,
        input: &Input<'_>,
        renames: &FunctionRenames,
        read: impl Fn(&mut dyn HeapSink) -> Result<HeapOrigin>,
    ) -> Result<CheckedHeap> {
        let check = |tables: Arc<SumTables>| {
            let mut builder = HeapBuilder::new(input, &self.backing, renames, self.sums_contexts);
            let HeapOrigin { first_release, warnings } = read(&mut builder)?;
            let mut heap = builder.finish()?;
            let stacks = tables.stacks.link(heap.stacks, heap.stack_memory, input)?;
            if let Some(stacks) = &stacks {
                for call in heap.records.list.iter_mut().flat_map(|record| &mut record.calls) {
                    call.stack = stacks[call.stack as usize];
                }
            }
            let _memory = input.reserve(self.budget(), stacks.as_deref().map_or(0, size_of_val))?;
            let context_memory = self.reserve_contexts(input, heap.contexts)?;
            let is_empty = heap.records.is_empty();
            let ordered = OrderedHeap::new(&tables, heap.records, heap.record_memory, first_release, warnings);
            let sites = InputSites::Packed { log: Box::new(heap.sites), stacks, _memory };
            let sites = CheckedSites { tables, sites, context_memory };
            Ok(CheckedHeap { ordered: Some(ordered), sites: Some(sites), is_empty, build_ids: Vec::new() })
        };
        self.check_or_count(input, check, |census| read(census).map(drop))
    }

    fn reserve_contexts(&self, input: &Input<'_>, contexts: usize) -> Result<Reservation> {
        if self.sums_contexts {
            input.reserve(self.budget(), contexts * SUMMED_CONTEXT_BYTES)
        } else {
            Ok(self.budget().nothing(Priority::Work))
        }
    }
}

impl Accumulator for HeapSum {
    type Checked<'a> = CheckedHeap;
    type Ordered = OrderedHeap;

    /// Checks a raw or a YAML profile.
    fn check(&self, input: &Input<'_>) -> Result<CheckedHeap> {
        let checked = if input.format == FileFormat::RawHeap {
            self.check_raw(input)
        } else {
            let repeated = if self.is_exact { RepeatedRecords::United } else { RepeatedRecords::Dropped };
            self.check_read(input, self.renames(), |sink| {
                let warnings = read_yaml(input.bytes, repeated, self.budget().largest_buffer(), sink)?;
                Ok(HeapOrigin { first_release: since::HEAP_YAML, warnings })
            })
        };
        checked.map_err(|error| error.in_file(input.name))
    }

    fn take_ordered(&self, checked: &mut CheckedHeap, input: &Input<'_>) -> Result<Option<OrderedHeap>> {
        let Some(mut ordered) = checked.ordered.take() else { return Ok(None) };
        let weight = self.weight_of(input);
        if weight != input.weight && !checked.is_empty {
            ordered.warnings.push(Warning::new(WarningKind::Notice, "weights do not apply to heap data, as in LLVM"));
        }
        if weight != Weight::ONE {
            ordered.records.accesses.weigh(weight);
        }
        if let Some(CheckedSites { sites, .. }) = checked.sites.take_if(|_| !self.sums_contexts) {
            let mut overflows = SiteOverflows::default();
            ordered.sites = Some(sites.into_log(weight, &self.backing, &mut overflows)?);
            ordered.warnings.extend(overflows.warning());
        }
        let warnings = ordered.warnings.drain(..).map(|warning| warning.in_input(input.name, input.order));
        ordered.warnings = warnings.collect();
        Ok(Some(ordered))
    }

    fn commit(&self, ordered: OrderedHeap) -> Result<()> {
        let OrderedHeap { tables, records, memory, sites, first_release, warnings } = ordered;
        let mut committed = tables.committed.lock();
        committed.first_release = committed.first_release.max(Some(first_release));
        committed.warnings.extend(warnings);
        if let Some(sites) = sites {
            committed.sites.append(sites)?;
        }
        let bytes_before = committed.records.bytes();
        committed.records.add_profile(records);
        let grown = committed.records.bytes() - bytes_before;
        drop(committed);
        tables.stacks.memory.keep(memory, grown);
        Ok(())
    }

    fn add(&self, checked: CheckedHeap, input: &Input<'_>) -> Result<()> {
        let Some(CheckedSites { tables, sites, context_memory }) = checked.sites else { return Ok(()) };
        let Some(contexts) = &tables.contexts else { return Ok(()) };
        let mut adder = contexts.adder(&tables.stacks, input.order, self.weight_of(input));
        sites.drain(|function, stack, info| {
            adder.add(function, stack, info);
            Ok(())
        })?;
        tables.stacks.memory.keep(context_memory, adder.new_contexts * SUMMED_CONTEXT_BYTES);
        Ok(())
    }
}
