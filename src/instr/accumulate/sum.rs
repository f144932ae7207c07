//! Checking an instrumentation profile, and adding it by the fastest way that is open to it.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;
use rayon::prelude::*;

use super::checked::{Checked, Ordered, TracedRecords};
use super::facts::{Facts, Signature};
use super::options::MergeOptions;
use super::slices::{Deferred, Sliced};
use super::table::Table;
use crate::codec::name_hash;
use crate::diagnostic::Result;
use crate::instr::contents::{Contents, Encoding, PART_RECORDS, RecordSet, Scratch};
use crate::instr::kind::{self, Kind};
use crate::instr::origin::Source;
use crate::instr::record::{Record, RecordRef};
use crate::instr::store::Packer;
use crate::instr::traces::{Reservoir, Traces};
use crate::instr::{raw, reader};
use crate::memprof;
use crate::profile::{Accumulator, Input, Naming, Weight};
use crate::system::{Share, SharedMutex, SharedRwLock, lock, release_pages, share_out};

/// From this many records on, an input goes past the table.
const MANY_RECORDS: usize = 1 << 15;
/// After so many, what the input holds for them is freed.
const RECORDS_PER_WAVE: usize = 1 << 16;
/// How much a thread packs before it goes to the store: a few records for each cell.
const PACKED_BYTES: usize = 1 << 20;

/// How the records of inputs reach the result.
#[derive(Clone, Default)]
pub(crate) enum Method {
    /// Each input is checked whole, and then added.
    #[default]
    InputByInput,
    /// Large indexed files wait for [`Sum::add_slices`], which may fail in a way that only starting again mends.
    BySlices,
    /// Only the functions with these name hashes are added, and in input order, so that each overflow is blamed on the
    /// input that a merge on one thread would blame.
    TracingOverflows(HashSet<u64>),
}

pub(crate) struct Sum {
    pub options: MergeOptions,
    method: Method,
    pub(super) table: Table,
    pub(super) caches: raw::Caches,
    pub(super) sliced: SharedMutex<Vec<Sliced>>,
    pub(in crate::instr) facts: SharedRwLock<Facts>,
    pub(super) traces: Mutex<Reservoir>,
    pub(in crate::instr) memprof: memprof::Merger,
    /// The names that text inputs give their call targets, where paths are mapped.
    pub(super) target_names: SharedMutex<HashSet<Vec<u8>>>,
    /// Whether the system failed while an input was half added.
    pub(super) is_broken: AtomicBool,
}

impl Sum {
    pub fn new(options: MergeOptions, method: Method) -> Self {
        let memprof = memprof::Merger::new(options.binaries.clone());
        if options.sum_heap_contexts {
            memprof.sum_contexts();
        }
        Self {
            table: Table::new(options.remapping.as_ref(), &options.memory),
            caches: raw::Caches::new(&options.memory),
            sliced: SharedMutex::default(),
            facts: SharedRwLock::default(),
            traces: Reservoir::new(options.trace_reservoir_size, options.random_seed).into(),
            memprof,
            target_names: SharedMutex::default(),
            is_broken: false.into(),
            options,
            method,
        }
    }

    pub(in crate::instr) fn add_record(&self, record: &Record, source: Source<'_>) -> Result<()> {
        self.unless_broken(record.with_ref(|record| self.table.add(&[record], source)))
    }

    /// Starts from an earlier result, which is not remapped again.
    pub fn resume(&mut self, earlier: &Input<'_>) -> Result<()> {
        let remapping = self.table.remapping.take();
        let added = self.add_input(earlier);
        self.table.remapping = remapping;
        added
    }

    pub(in crate::instr) fn add_traces(&self, mut traces: Traces) {
        traces.truncate(self.options.max_trace_length);
        lock(&self.traces).add(traces);
    }

    pub(in crate::instr) fn add_heap(&self, heap: memprof::CheckedHeap) -> Result<()> {
        self.memprof.commit([heap.pending])?;
        // Writing it takes as much again.
        self.options.memory.require("this heap profile", 2 * self.memprof.bytes(), Share::LARGEST)
    }

    /// Notes a failure that leaves the sum neither with nor without an input.
    pub(super) fn unless_broken(&self, added: Result<()>) -> Result<()> {
        added.inspect_err(|_| self.is_broken.store(true, Relaxed))
    }

    /// Makes room for the `bytes` that one input is about to hold.
    fn reserve(&self, bytes: usize) -> Result<()> {
        if bytes > self.options.memory.share(Share::INPUT) {
            self.options.memory.require("reading this profile", bytes, Share::LARGEST)?;
            self.unless_broken(self.table.store.move_to_disk().and_then(|()| self.empty_into_store()))?;
        }
        Ok(())
    }

    /// Moves what the caches and the table hold into the store.
    pub(super) fn empty_into_store(&self) -> Result<()> {
        self.add_summed(self.caches.take_all())?;
        self.table.spill_all()
    }

    fn add_summed(&self, sums: Vec<raw::Summed>) -> Result<()> {
        let add = |summed: raw::Summed| summed.add_with(|records, source| self.table.add(records, source));
        if sums.is_empty() { Ok(()) } else { sums.into_par_iter().try_for_each(add) }
    }

    fn check_counts<'a>(&self, input: &Input<'a>) -> Result<Checked<'a>> {
        let can_defer = matches!(self.method, Method::BySlices) && self.table.remapping.is_none();
        if let Some((deferred, header)) = can_defer.then(|| Deferred::new(input)).flatten() {
            return Ok(Checked { deferred: Some(deferred), ..Checked::new(header.sections(input.bytes)?) });
        }
        let wild = if self.options.drop_wild_functions { raw::WildCounters::Drop } else { raw::WildCounters::Refuse };
        let binaries = &self.options.binaries;
        let reserve = &|bytes| self.reserve(bytes);
        let contents =
            reader::read_with(input.bytes, raw::Context { binaries, caches: Some(&self.caches), wild, reserve })?;
        if contents.dumps.len() > 1 {
            kind::check_dumps(&contents.kinds(), self.options.allow_mixed_kinds)?;
        }
        Ok(Checked::new(contents))
    }

    fn add_contents(&self, mut contents: Contents<'_>, input: &Input<'_>) -> Result<()> {
        if self.options.remapping.as_ref().is_some_and(|remapping| remapping.moves_static_names()) {
            let names: HashSet<_> = contents.target_names().collect();
            self.target_names.lock().extend(names.into_iter().map(<[u8]>::to_vec));
        }
        let mut source = Source::new(input.name, input.order, weight_for(&contents, input));
        let mut unsummed = Vec::new();
        for set in &mut contents.sets {
            let after = source.after(set.len());
            if !set.add_to_program(source) {
                unsummed.push((&mut **set, source));
            }
            source = after;
        }
        if !unsummed.is_empty() {
            self.add_sets(&mut unsummed, input)?;
            self.caches.follow_result(self.table.bytes());
        }
        self.add_summed(self.caches.take_evicted())
    }

    fn add_sets<'a>(&self, sets: &mut [(&mut (dyn RecordSet + 'a), Source<'_>)], input: &Input<'_>) -> Result<()> {
        let parts_of = |(set, (records, _)): (usize, &(&mut (dyn RecordSet + 'a), _))| {
            let length = records.len();
            let size = records.len().div_ceil((records.len() / PART_RECORDS).max(1));
            (0..length).step_by(size.max(1)).map(move |start| (set, start..length.min(start + size)))
        };
        let parts: Vec<_> = sets.iter().enumerate().flat_map(parts_of).collect();
        let is_large = sets.iter().map(|(set, _)| set.len()).sum::<usize>() >= MANY_RECORDS;
        if is_large {
            self.table.notes.lock().name_input(Source::new(input.name, input.order, input.weight));
        }
        let packed_bytes =
            PACKED_BYTES.min(self.options.memory.share(Share::IN_FLIGHT) / rayon::current_num_threads() / 4);
        let wave_parts = (RECORDS_PER_WAVE / PART_RECORDS).max(4 * rayon::current_num_threads());
        // Each wave brings about this much of a mapped input in.
        let fitting_parts =
            self.options.memory.share(Share::IN_FLIGHT) / (input.bytes.len() / parts.len().max(1)).max(1);
        let waves = parts.chunks(wave_parts.min(fitting_parts).max(1));
        for (wave, is_only_wave) in waves.clone().zip(std::iter::repeat(waves.len() == 1)) {
            let add_part = |packer: &mut Packer, part: usize| {
                let (set, range) = &wave[part];
                let mut scratch = Vec::new();
                let source = sets[*set].1.after(range.start);
                let set = &sets[*set].0;
                let records = set.add_to_units(range.clone(), source, &mut scratch);
                if is_large {
                    self.table.add_many(&records, source, packer)
                } else {
                    self.table.add(&records, source)
                }?;
                if packer.len() < packed_bytes { Ok(()) } else { self.table.put(packer) }
            };
            let packers = share_out(wave.len(), usize::MAX, Packer::default, add_part)?;
            packers
                .into_par_iter()
                .filter(|packer| packer.len() != 0)
                .try_for_each(|mut packer| self.table.put(&mut packer))?;
            if let Some((set, range)) = wave.last().filter(|_| !is_only_wave) {
                sets[*set].0.forget_before(range.end);
                release_pages(input.bytes);
            }
        }
        Ok(())
    }

    /// The records of `contents` that come to have one of these name hashes.
    fn traced_records(&self, contents: &Contents<'_>, traced: &HashSet<u64>) -> Vec<Record> {
        let naming = if contents.kind.contains(Kind::IR) { Naming::Ir } else { Naming::Unchanged };
        let is_traced = |record: &&RecordRef<'_>| {
            let new_name =
                self.options.remapping.as_ref().and_then(|remapping| remapping.new_name(record.name, naming));
            traced.contains(&new_name.map_or(record.name_hash, |name| name_hash(&name)))
        };
        let of_part = |part| {
            contents
                .records(part, &mut Scratch::default())
                .iter()
                .filter(is_traced)
                .map(|record| record.to_record())
                .collect::<Vec<_>>()
        };
        (0..contents.parts()).into_par_iter().flat_map_iter(of_part).collect()
    }
}

/// A byte of coverage only says whether its block ran, which no fraction changes.
fn weight_for(contents: &Contents<'_>, input: &Input<'_>) -> Weight {
    let is_unscaled = contents.kind.contains(Kind::BYTE_COVERAGE) && input.weight.as_whole().is_none();
    if is_unscaled { Weight::ONE } else { input.weight }
}

impl Accumulator for Sum {
    type Checked<'a> = Checked<'a>;
    type Ordered = Ordered;

    fn check<'a>(&self, input: &Input<'a>) -> Result<Checked<'a>> {
        self.options.memory.check()?;
        if memprof::detect(input.bytes) {
            let heap = Some(self.memprof.prepare(input)?);
            return Ok(Checked { heap, ..Checked::new(Contents::new(Encoding::Text, 0, Kind::default())) });
        }
        let mut checked = self.check_counts(input).map_err(|error| error.in_file(input.name))?;
        let read_heap = |offset| self.memprof.prepare_section(input, offset);
        checked.heap = checked.contents.memprof_offset.map(read_heap).transpose()?;
        Ok(checked)
    }

    fn take_ordered(&self, checked: &mut Checked<'_>, input: &Input<'_>) -> Result<Option<Ordered>> {
        let signature = Signature::of(&checked.contents, checked.has_records());
        let contents = &mut checked.contents;
        let news = self.facts.read().take_news(contents, signature, input, self.options.allow_mixed_kinds)?;
        let mut ordered =
            Ordered { news, traces: std::mem::take(&mut contents.traces), heap: checked.heap.take(), traced: None };
        ordered.traces.truncate(self.options.max_trace_length);
        if let Encoding::Raw(_) = contents.encoding {
            ordered.traces.traces.iter_mut().for_each(|trace| trace.weight = input.weight.scale(1).round());
        }
        if let Method::TracingOverflows(traced) = &self.method {
            let records = self.traced_records(contents, traced);
            let weight = weight_for(contents, input);
            ordered.traced = Some(TracedRecords { records, name: input.name.to_owned(), order: input.order, weight });
        }
        Ok(Some(ordered).filter(|ordered| !ordered.is_empty()))
    }

    fn commit(&self, Ordered { news, traces, heap, traced }: Ordered) -> Result<()> {
        news.map(|news| self.facts.write().learn(news, self.options.allow_mixed_kinds)).transpose()?;
        heap.map(|heap| self.add_heap(heap)).transpose()?;
        self.add_traces(traces);
        let Some(TracedRecords { records, name, order, weight }) = traced else { return Ok(()) };
        (0..)
            .zip(&records)
            .try_for_each(|(index, record)| self.add_record(record, Source::new(&name, order, weight).after(index)))
    }

    fn add(&self, Checked { contents, deferred, gave_total, .. }: Checked<'_>, input: &Input<'_>) -> Result<()> {
        let has_counts = deferred.is_some() || contents.record_count() != 0;
        if has_counts && weight_for(&contents, input).as_whole().is_none() && !self.facts.read().has_fractions {
            self.facts.write().has_fractions = true;
        }
        if let Some(mut file) = deferred {
            file.checks_total = gave_total.get();
            let sliced =
                Sliced { file, name: input.name.to_owned(), order: input.order, weight: weight_for(&contents, input) };
            self.sliced.lock().push(sliced);
        } else if !matches!(self.method, Method::TracingOverflows(_)) {
            self.unless_broken(self.add_contents(contents, input))?;
        }
        Ok(())
    }
}
