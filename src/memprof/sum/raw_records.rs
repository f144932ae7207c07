//! Making records of functions from a raw profile, as LLVM's `RawMemProfReader::mapRawProfileToRecords` does.
//!
//! A context becomes a site of each function at its innermost address. Every other frame becomes a call of its function.

use hashbrown::HashMap;

use super::cost::{CALL_BYTES, RECORD_BYTES, cover};
use super::linker::SharedStacks;
use super::process::ProcessMap;
use super::renames::FunctionRenames;
use super::symbols::{ITEMS_PER_LOCK, KnownAddress, KnownStack, KnownSymbols, StackSymbolizer, SymbolCache};
use crate::binary::Binaries;
use crate::codec::grouping::Grouped;
use crate::diagnostic::{Error, Result, Warning};
use crate::memprof::read::raw::{RawHeap, read_raw};
use crate::memprof::records::{HeapCall, HeapRecord, HeapRecords};
use crate::memprof::stacks::StackIndex;
use crate::profile::Input;
use crate::system::{Priority, Reservation};

/// What a context takes while it is symbolized.
pub(super) const SYMBOLIZING_BYTES: usize = 64;
/// A site is in two lists while they are sorted.
pub(super) const RAW_SITE_BYTES: usize = 2 * size_of::<RawSite>();

/// A raw profile, whose records and sites refer to shared stacks.
pub(crate) struct SymbolizedHeap<'a> {
    pub raw: RawHeap<'a>,
    /// In LLVM's order, which has the functions that allocate first.
    pub records: HeapRecords,
    /// The sites, grouped by record in the order of the records.
    pub sites: Vec<RawSite>,
    /// How many contexts still have frames.
    pub contexts: usize,
    /// The build ids of the programs that were used.
    pub(super) build_ids: Vec<Vec<u8>>,
    pub(super) site_memory: Reservation,
    pub(super) record_memory: Reservation,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RawSite {
    /// The index of its record.
    pub record: u32,
    pub stack: StackIndex,
    /// The index of its measurements.
    pub context: u32,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum AddressRole {
    Unseen,
    /// Its innermost frame allocates, and only the others are calls.
    Leaf,
    Caller,
}

#[derive(Default)]
struct RecordMaker {
    records: Vec<HeapRecord>,
    indices: HashMap<u64, u32>,
    sites: Vec<RawSite>,
    contexts: usize,
    /// For each known address, how this profile has used it so far.
    roles: Vec<AddressRole>,
    /// The function and the stack of each call.
    calls: Vec<(u64, StackIndex)>,
}

/// Reads a raw profile, and adds what is new in it to `cache` and `stacks`.
pub(crate) fn symbolize_raw<'a>(
    input: &Input<'a>,
    binaries: &Binaries,
    renames: &FunctionRenames,
    cache: &SymbolCache,
    stacks: &SharedStacks,
) -> Result<SymbolizedHeap<'a>> {
    let budget = &stacks.memory.budget;
    let mut site_memory = budget.nothing(Priority::Work);
    let raw = read_raw(input.bytes, &mut |bytes| cover(input, budget, &mut site_memory, bytes))?;
    let process = ProcessMap::new(raw.segments, binaries)?;
    let read_bytes = site_memory.bytes() + raw.stacks.len() * SYMBOLIZING_BYTES;
    cover(input, budget, &mut site_memory, read_bytes)?;
    let known_stacks = StackSymbolizer { cache, stacks, process: &process, renames, input }.symbolize(&raw.stacks)?;

    let mut record_memory = budget.nothing(Priority::Work);
    let roles = vec![AddressRole::Unseen; cache.known.read().addresses.len()];
    let mut maker = RecordMaker { roles, sites: Vec::with_capacity(known_stacks.len()), ..RecordMaker::default() };
    for (batch, first_context) in known_stacks.chunks(ITEMS_PER_LOCK).zip((0..).step_by(ITEMS_PER_LOCK)) {
        let known = cache.known.read();
        for (&stack, context) in batch.iter().zip(first_context..) {
            maker.add_context(&known, stack, context);
        }
        drop(known);
        cover(input, budget, &mut site_memory, read_bytes + maker.sites.len() * RAW_SITE_BYTES)?;
        cover(input, budget, &mut record_memory, maker.record_bytes())?;
    }
    if maker.contexts == 0 {
        let warnings: Vec<_> = process.programs.iter().flat_map(|program| program.warnings()).collect();
        let why = warnings.first().map_or("no allocation was made by code with debug info", Warning::message);
        return Err(Error::malformed(format_args!("no entries in callstack map after symbolization: {why}")));
    }
    let call_bytes = maker.calls.len() * CALL_BYTES;
    for batch in std::mem::take(&mut maker.calls).chunks(ITEMS_PER_LOCK) {
        for &(function, stack) in batch {
            let index = maker.index_of(function);
            maker.records[index as usize].calls.push(HeapCall { stack, callees: Vec::new() });
        }
        cover(input, budget, &mut record_memory, maker.record_bytes() + call_bytes)?;
    }
    record_memory.shrink_to(maker.record_bytes() + call_bytes);

    let sites = Grouped::new(maker.sites.iter().copied(), maker.records.len(), |site| site.record as usize);
    Ok(SymbolizedHeap {
        records: HeapRecords { list: maker.records, has_histograms: !raw.histograms.is_empty(), ..Default::default() },
        raw,
        sites: sites.into_items(),
        contexts: maker.contexts,
        build_ids: process.programs.iter().map(|program| program.build_id.clone()).collect(),
        site_memory,
        record_memory,
    })
}

impl RecordMaker {
    fn record_bytes(&self) -> usize {
        self.records.len() * RECORD_BYTES + self.calls.len() * CALL_BYTES
    }

    #[inline]
    fn index_of(&mut self, function: u64) -> u32 {
        let index = *self.indices.entry(function).or_insert(self.records.len() as u32);
        if index as usize == self.records.len() {
            self.records.push(HeapRecord::new(function));
        }
        index
    }

    #[inline]
    fn add_context(&mut self, known: &KnownSymbols, stack: KnownStack, context: u32) {
        let Some((&leaf, callers)) = known.addresses_of(stack).split_first() else { return };
        self.contexts += 1;
        for &(_, function) in &known.addresses[leaf as usize].frames {
            let record = self.index_of(function);
            self.records[record as usize].sites += 1;
            self.sites.push(RawSite { record, stack: stack.stack, context });
        }
        self.note_role(known, leaf, AddressRole::Leaf);
        for &caller in callers {
            self.note_role(known, caller, AddressRole::Caller);
        }
    }

    #[inline]
    fn note_role(&mut self, known: &KnownSymbols, address: u32, role: AddressRole) {
        let earlier_role = self.roles[address as usize];
        if earlier_role < role {
            self.roles[address as usize] = role;
            self.add_calls(&known.addresses[address as usize], earlier_role, role);
        }
    }

    /// Each function gets a call for an address once, however often it is inlined there.
    fn add_calls(&mut self, address: &KnownAddress, earlier_role: AddressRole, role: AddressRole) {
        let calling = |role| match role {
            AddressRole::Unseen => &[],
            AddressRole::Leaf => &address.frames[1..],
            AddressRole::Caller => &address.frames[..],
        };
        let frames = calling(role);
        for (place, &(_, function)) in frames.iter().enumerate() {
            let mut listed = calling(earlier_role).iter().chain(&frames[..place]);
            if !listed.any(|&(_, other)| other == function) {
                self.calls.push((function, address.stack));
            }
        }
    }
}
