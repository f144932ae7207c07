//! From the addresses of raw profiles to frames and stacks.
//!
//! Runs of one program repeat the same stacks, apart from where the code was loaded. So each address is symbolized once
//! for the whole merge, and each stack is built once. As with the shared stacks, an input locks others out only to add
//! what is new, and it does not read DWARF under that lock.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;
use zerocopy::IntoBytes;
use zerocopy::little_endian::U64;

use super::cost::{ADDRESS_BYTES, ADDRESS_STACK_BYTES, FRAME_BYTES, NODE_BYTES, cover};
use super::linker::SharedStacks;
use super::process::{CodePlace, ProcessMap};
use super::renames::FunctionRenames;
use crate::binary::{Profiled, SourceFrame, SymbolLane, canonical_name};
use crate::diagnostic::{Error, Result, Warning};
use crate::memprof::stacks::{EMPTY_STACK, Frame, FrameIndex, StackIndex, StackTable, guid};
use crate::profile::Input;
use crate::system::{Priority, SharedRwLock, lock};

/// The allocator's own frames, which are on every stack and say nothing.
const RUNTIME_FILES: [&str; 3] = ["memprof_malloc_linux.cpp", "memprof_interceptors.cpp", "memprof_new_delete.cpp"];
/// A thread that wants to write waits for the readers, so none keeps a lock for more stacks or addresses than this.
pub(super) const ITEMS_PER_LOCK: usize = 256;
/// How many frames an address is expected to have before it is symbolized. Optimised C++ has two to four.
pub(super) const EXPECTED_FRAMES: usize = 4;
/// What an address takes while it waits to be symbolized.
const NEW_ADDRESS_BYTES: usize = 64;

/// A hash of the places of a stack. Its 128 bits stand for them, as the runtime lets 64 bits do.
type StackKey = [u64; 2];

#[derive(Default)]
pub(crate) struct SymbolCache {
    /// The programs that have been needed, whose debug info counts against the budget.
    programs: Mutex<Vec<Arc<Profiled>>>,
    /// Nothing runs on rayon or draws on the budget under this lock. It is taken before that of the stacks.
    pub(crate) known: SharedRwLock<KnownSymbols>,
    keeps_names: bool,
}

#[derive(Default)]
pub(crate) struct KnownSymbols {
    /// The names of functions, if the cache keeps them.
    pub names: HashMap<u64, Box<[u8]>>,
    /// The index of each place in `addresses`, or `None` for one that is left out of stacks.
    address_at: HashMap<CodePlace, Option<u32>>,
    pub(super) addresses: Vec<KnownAddress>,
    stack_at: HashMap<StackKey, KnownStack>,
    /// The addresses of each stack in turn, leaf first.
    stack_addresses: Vec<u32>,
}

pub(super) struct KnownAddress {
    /// Its frames and their functions, the most deeply inlined first.
    pub frames: Box<[(FrameIndex, u64)]>,
    /// The stack of only those frames.
    pub stack: StackIndex,
}

#[derive(Clone, Copy, Default)]
pub(super) struct KnownStack {
    pub stack: StackIndex,
    length: u32,
    start: usize,
}

/// An address that has yet to be symbolized.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NewAddress {
    program: usize,
    lane: usize,
    address: u64,
    place: CodePlace,
}

/// A stack whose addresses are known, and whose callers are in the shared tree as far as `callers`.
struct NewStack {
    key: StackKey,
    callers: StackIndex,
    /// Ranges in the lists of its batch. The frames are those below `callers`, outermost first.
    addresses: Range<usize>,
    frames: Range<usize>,
}

/// Symbolizes the stacks of one input.
pub(super) struct StackSymbolizer<'a> {
    pub cache: &'a SymbolCache,
    pub stacks: &'a SharedStacks,
    pub process: &'a ProcessMap,
    pub renames: &'a FunctionRenames,
    pub input: &'a Input<'a>,
}

#[inline]
pub(super) fn stack_key(places: &[CodePlace]) -> StackKey {
    let hash = xxh3_128(places.as_bytes());
    [hash as u64, (hash >> 64) as u64]
}

impl SymbolCache {
    /// A cache for reports, which print the names of functions.
    pub fn keeping_names() -> Self {
        Self { keeps_names: true, ..Self::default() }
    }

    /// What has been found wrong with the programs.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut programs = lock(&self.programs).clone();
        // Threads come to need the programs in any order.
        programs.sort_by(|one, other| one.path.cmp(&other.path));
        programs.iter().flat_map(|program| program.warnings()).collect()
    }

    /// The memory of the programs' debug info, which outlives the cache.
    pub(super) fn program_bytes(&self) -> usize {
        lock(&self.programs).iter().map(|program| program.memory).sum()
    }
}

impl KnownSymbols {
    #[inline]
    pub(super) fn addresses_of(&self, stack: KnownStack) -> &[u32] {
        &self.stack_addresses[stack.start..][..stack.length as usize]
    }
}

impl StackSymbolizer<'_> {
    /// What each of the `stacks` of addresses stands for.
    pub fn symbolize(&self, stacks: &[&[U64]]) -> Result<Vec<KnownStack>> {
        let mut found = Vec::with_capacity(stacks.len());
        let mut missing = Vec::new();
        let mut places = Vec::new();
        let mut keys = Vec::new();
        for batch in stacks.chunks(ITEMS_PER_LOCK) {
            keys.extend(batch.iter().map(|addresses| stack_key(self.process.places(addresses, &mut places))));
            let known = self.cache.known.read();
            for key in keys.drain(..) {
                let stack = known.stack_at.get(&key).copied();
                if stack.is_none() {
                    missing.push(found.len());
                }
                found.push(stack.unwrap_or_default());
            }
        }
        if missing.is_empty() {
            return Ok(found);
        }

        let new_stacks: Vec<_> = missing.iter().map(|&index| stacks[index]).collect();
        self.reserve_programs()?;
        self.learn_addresses(&new_stacks)?;
        let batches = new_stacks.par_chunks(ITEMS_PER_LOCK).map(|batch| self.learn_stacks(batch));
        let learned: Vec<_> = batches.collect::<Result<_>>()?;
        for (index, stack) in missing.into_iter().zip(learned.into_iter().flatten()) {
            found[index] = stack;
        }
        Ok(found)
    }

    fn reserve_programs(&self) -> Result<()> {
        for program in &self.process.programs {
            let is_among = |programs: &[Arc<Profiled>]| programs.iter().any(|known| Arc::ptr_eq(known, program));
            if is_among(&lock(&self.cache.programs)) {
                continue;
            }
            let reserved = self.input.reserve(&self.stacks.memory.budget, program.memory)?;
            let mut programs = lock(&self.cache.programs);
            if !is_among(&programs) {
                programs.push(Arc::clone(program));
                drop(programs);
                self.stacks.memory.keep(reserved, program.memory);
            }
        }
        Ok(())
    }

    /// Symbolizes the addresses of `stacks` that are not known yet, with a task for each lane of each program.
    fn learn_addresses(&self, stacks: &[&[U64]]) -> Result<()> {
        let budget = &self.stacks.memory.budget;
        let mut list_memory = budget.nothing(Priority::Work);
        let mut new_places = HashSet::<CodePlace>::new();
        let mut places = Vec::new();
        for batch in stacks.chunks(ITEMS_PER_LOCK) {
            let known = self.cache.known.read();
            for addresses in batch {
                let places = self.process.places(addresses, &mut places).iter();
                new_places.extend(places.filter(|&place| !known.address_at.contains_key(place)));
            }
            drop(known);
            cover(self.input, budget, &mut list_memory, new_places.len() * NEW_ADDRESS_BYTES)?;
        }
        let mut addresses = Vec::with_capacity(new_places.len());
        for place in new_places {
            addresses.extend(self.process.locate(place).map(|(program, address)| NewAddress {
                program,
                lane: 0,
                address,
                place,
            }));
        }
        let expected_bytes = addresses.len() * (ADDRESS_BYTES + EXPECTED_FRAMES * (FRAME_BYTES + NODE_BYTES));
        let reserved = self.input.reserve(budget, expected_bytes)?;
        // The order makes it always the same program that is blamed, if several cannot be read.
        addresses.sort_unstable();
        for new in &mut addresses {
            new.lane = self.process.programs[new.program].lane_of(new.address)?;
        }
        addresses.sort_by_key(|new| (new.program, new.lane));

        // Inputs that are read at the same time need the same addresses. Each starts with another lane, and then finds
        // that the others have done the rest.
        let mut lanes: Vec<_> = addresses.chunk_by(|a, b| (a.program, a.lane) == (b.program, b.lane)).collect();
        let first_lane = rayon::current_thread_index().unwrap_or(0) % lanes.len().max(1);
        lanes.rotate_left(first_lane);
        let learn_lane = |addresses| {
            let mut grown = 0;
            let failure = self.learn_lane(addresses, &mut grown).err();
            (grown, failure)
        };
        let (grown, failures): (Vec<usize>, Vec<_>) = lanes.into_par_iter().with_max_len(1).map(learn_lane).unzip();
        self.stacks.memory.keep(reserved, grown.into_iter().sum());
        match failures.into_iter().flatten().min_by_key(|(new, _)| (new.program, new.address)) {
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }

    /// Adds to `grown` what the tables take for these addresses of one lane. An error comes with its address.
    fn learn_lane(&self, addresses: &[NewAddress], grown: &mut usize) -> Result<(), (NewAddress, Error)> {
        let first = addresses[0];
        let mut lane = self.process.programs[first.program].lane(first.lane).map_err(|error| (first, error))?;
        for batch in addresses.chunks(ITEMS_PER_LOCK) {
            let known = self.cache.known.read();
            let still_new: Vec<_> = batch.iter().filter(|new| !known.address_at.contains_key(&new.place)).collect();
            drop(known);
            let mut names = Vec::new();
            let mut chains = Vec::new();
            for &new in still_new {
                let chain = self.inline_chain(&mut lane, new.address, &mut names).map_err(|error| (new, error))?;
                chains.push((new.place, chain));
            }
            if !chains.is_empty() {
                *grown += self.add_addresses(&chains, names).map_err(|error| (first, error))?;
            }
        }
        Ok(())
    }

    /// The frames of an address; none if it has no function or belongs to the runtime.
    fn inline_chain(
        &self,
        lane: &mut SymbolLane<'_>,
        address: u64,
        names: &mut Vec<(u64, Box<[u8]>)>,
    ) -> Result<Vec<Frame>> {
        let mut chain = Vec::new();
        let mut is_dropped = None;
        lane.symbolize(address, &mut |SourceFrame { linkage_name, file, line_offset, column }| {
            let is_runtime = || file.rsplit('/').next().is_some_and(|name| RUNTIME_FILES.contains(&name));
            if *is_dropped.get_or_insert_with(|| linkage_name.is_empty() || is_runtime()) {
                return;
            }
            let function = self.renames.apply(guid(linkage_name));
            if self.cache.keeps_names {
                names.push((function, canonical_name(linkage_name).into()));
            }
            chain.push(Frame { function, line_offset, column, is_inline: true });
        })?;
        if let Some(outermost) = chain.last_mut() {
            outermost.is_inline = false;
        }
        Ok(chain)
    }

    /// Adds symbolized addresses to the tables, and returns by how many bytes those have grown.
    fn add_addresses(&self, chains: &[(CodePlace, Vec<Frame>)], names: Vec<(u64, Box<[u8]>)>) -> Result<usize> {
        let known = &mut *self.cache.known.write();
        known.names.extend(names);
        let mut grown = chains.len() * ADDRESS_BYTES;
        let stack_bytes = self.stacks.change(|table| {
            for (place, chain) in chains {
                let mut index = None;
                if !chain.is_empty() {
                    index = Some(known.addresses.len() as u32);
                    known.addresses.push(add_chain(chain, table)?);
                    grown += chain.len() * size_of::<(FrameIndex, u64)>();
                }
                known.address_at.insert(*place, index);
            }
            Ok(())
        })?;
        Ok(grown + stack_bytes)
    }

    /// Adds some stacks, all of whose addresses are known.
    fn learn_stacks(&self, batch: &[&[U64]]) -> Result<Vec<KnownStack>> {
        let mut new_stacks = Vec::with_capacity(batch.len());
        let mut addresses = Vec::new();
        let mut frames = Vec::new();
        let mut places = Vec::new();
        let known = self.cache.known.read();
        let table = self.stacks.table.read();
        for stack in batch {
            let places = self.process.places(stack, &mut places);
            let first_address = addresses.len();
            let first_frame = frames.len();
            addresses.extend(places.iter().filter_map(|place| *known.address_at.get(place)?));
            let mut callers = EMPTY_STACK;
            for &address in addresses[first_address..].iter().rev() {
                for &(frame, _) in known.addresses[address as usize].frames.iter().rev() {
                    let found = if frames.len() == first_frame { table.find_node(callers, frame) } else { None };
                    match found {
                        Some(node) => callers = node,
                        None => frames.push(frame),
                    }
                }
            }
            new_stacks.push(NewStack {
                key: stack_key(places),
                callers,
                addresses: first_address..addresses.len(),
                frames: first_frame..frames.len(),
            });
        }
        drop(table);
        drop(known);

        let most_bytes = batch.len() * ADDRESS_STACK_BYTES + size_of_val(&addresses[..]) + frames.len() * NODE_BYTES;
        let reserved = self.input.reserve(&self.stacks.memory.budget, most_bytes)?;
        let mut learned = Vec::with_capacity(batch.len());
        let grown = self.add_stacks(&new_stacks, &addresses, &frames, &mut learned)?;
        self.stacks.memory.keep(reserved, grown);
        Ok(learned)
    }

    /// Adds new stacks to the tables, and returns by how many bytes those have grown.
    fn add_stacks(
        &self,
        new_stacks: &[NewStack],
        addresses: &[u32],
        frames: &[FrameIndex],
        learned: &mut Vec<KnownStack>,
    ) -> Result<usize> {
        let KnownSymbols { stack_at, stack_addresses, .. } = &mut *self.cache.known.write();
        let mut grown = 0;
        let stack_bytes = self.stacks.change(|table| {
            for new in new_stacks {
                let entry = match stack_at.entry(new.key) {
                    Entry::Occupied(known) => {
                        learned.push(*known.get());
                        continue;
                    }
                    Entry::Vacant(entry) => entry,
                };
                let mut stack = new.callers;
                for &frame in &frames[new.frames.clone()] {
                    stack = table.add_node(stack, frame)?;
                }
                let addresses = &addresses[new.addresses.clone()];
                let start = stack_addresses.len();
                stack_addresses.extend_from_slice(addresses);
                learned.push(*entry.insert(KnownStack { stack, length: addresses.len() as u32, start }));
                grown += ADDRESS_STACK_BYTES + size_of_val(addresses);
            }
            Ok(())
        })?;
        Ok(grown + stack_bytes)
    }
}

fn add_chain(chain: &[Frame], table: &mut StackTable) -> Result<KnownAddress> {
    let mut frames = Vec::with_capacity(chain.len());
    for &frame in chain {
        frames.push((table.add_frame(frame)?, frame.function));
    }
    let mut stack = EMPTY_STACK;
    for &(frame, _) in frames.iter().rev() {
        stack = table.add_node(stack, frame)?;
    }
    Ok(KnownAddress { frames: frames.into(), stack })
}
