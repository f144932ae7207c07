//! From the addresses of a raw profile to records of functions.
//!
//! Runs of one program repeat the same stacks, apart from where the code was loaded. So each address
//! is symbolized once for the whole merge, and each stack is built once.

use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use hashbrown::{HashMap, HashSet};
use zerocopy::little_endian::U64;

use super::heap::{Allocation, BlockIndex, Blocks, CallSite, Heap, Record};
use super::raw::Raw;
use super::stacks::{Frame, FrameIndex, Stack, Stacks, canonical_name, guid};
use crate::binary::{Binaries, Profiled, SourceFrame};
use crate::diagnostic::{Error, ErrorKind, Remedy, Result, Warning};
use crate::system::lock;

/// The allocator's own frames, which are on every stack and say nothing.
const RUNTIME_FILES: [&str; 3] = ["memprof_malloc_linux.cpp", "memprof_interceptors.cpp", "memprof_new_delete.cpp"];

/// A place in the programs that does not depend on where they were loaded: an offset into a code
/// segment, with the number of that segment above it.
type Place = u64;
const OFFSET_BITS: u32 = 40;

#[derive(Default)]
pub(super) struct Symbols {
    binaries: Binaries,
    /// Every code segment of the programs that have been needed: its program, and its address as linked.
    code: Mutex<Vec<(Arc<Profiled>, u64)>>,
    /// No rayon work runs under this lock.
    known: RwLock<Known>,
}

/// What has been symbolized so far.
#[derive(Default)]
pub(super) struct Known {
    pub stacks: Stacks,
    pub names: HashMap<u64, Box<[u8]>>,
    /// `None` for an address that is left out of stacks.
    site_at: HashMap<Place, Option<u32>>,
    sites: Vec<Site>,
    context_at: HashMap<Box<[Place]>, usize>,
    contexts: Vec<Context>,
}

/// One address.
struct Site {
    /// Innermost first.
    frames: Vec<FrameIndex>,
    functions: Vec<u64>,
    stack: Stack,
}

/// One stack of addresses.
struct Context {
    sites: Box<[u32]>,
    stack: Stack,
}

/// The records of a raw profile. They refer to the stacks of the [`Symbols`].
pub(super) struct Symbolized {
    pub heap: Heap,
    /// The contexts that still have frames.
    pub contexts: usize,
    /// Of the programs that were used.
    pub build_ids: Vec<Vec<u8>>,
}

/// Where a process had one code segment of the programs.
struct Mapping {
    start: u64,
    size: u64,
    first_place: Place,
}

impl Symbols {
    pub fn new(binaries: Binaries) -> Self {
        Self { binaries, ..Self::default() }
    }

    pub fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let mut programs: Vec<_> = lock(&self.code).iter().map(|(program, _)| Arc::clone(program)).collect();
        // Threads come to need the programs in any order.
        programs.sort_by(|one, other| one.path.cmp(&other.path));
        programs.dedup_by(|one, other| Arc::ptr_eq(one, other));
        programs.into_iter().flat_map(|program| program.warnings())
    }

    pub fn symbolize(&self, raw: Raw<'_>) -> Result<Symbolized> {
        let (mappings, build_ids) = self.mappings(&raw)?;
        let found = self.contexts(&raw.stacks, &mappings)?;
        let known = self.known();
        let mut records = Records::new(&known);
        let kept = found.iter().map(|&index| &known.contexts[index]).enumerate();
        let kept = kept.filter(|(_, context)| !context.sites.is_empty());
        let contexts = kept.map(|(place, context)| records.add(context, BlockIndex::new(place))).count();
        if contexts == 0 {
            let warning = self.warnings().next();
            let why = warning.as_ref().map_or("no allocation was made by code with debug info", Warning::message);
            return Err(Error::malformed(format_args!("no entries in callstack map after symbolization: {why}")));
        }
        let has_histograms = !raw.histograms.is_empty();
        let heap =
            Heap { records: records.finish(), blocks: Blocks::new(raw.blocks), has_histograms, ..Heap::default() };
        Ok(Symbolized { heap, contexts, build_ids })
    }

    /// Pairs the segments of a process with those of the programs, by build id and then in order.
    fn mappings(&self, raw: &Raw<'_>) -> Result<(Vec<Mapping>, Vec<Vec<u8>>)> {
        let mut mappings = Vec::new();
        let mut build_ids = Vec::new();
        for program in self.binaries.programs_of_process(&raw.build_ids())? {
            let code = self.first_code_of(&program)..;
            let loaded: Vec<_> = raw.segments.iter().filter(|segment| segment.build_id() == program.build_id).collect();
            if loaded.len() != program.code.len() {
                let path = program.path.display();
                let linked = program.code.len();
                let loaded = loaded.len();
                return Err(Error::malformed(format_args!("{path} has {linked} executable segments, not {loaded}")));
            }
            build_ids.push(program.build_id.clone());
            mappings.extend(loaded.into_iter().zip(code).map(|(segment, code)| Mapping {
                start: segment.start.get(),
                size: segment.end.get().wrapping_sub(segment.start.get()).min((1 << OFFSET_BITS) - 1),
                first_place: code << OFFSET_BITS,
            }));
        }
        if mappings.is_empty() { Err(self.needs_program(raw)) } else { Ok((mappings, build_ids)) }
    }

    /// The number of a program's first code segment. Its others follow.
    fn first_code_of(&self, program: &Arc<Profiled>) -> u64 {
        let mut code = lock(&self.code);
        let first = code.iter().position(|(known, _)| Arc::ptr_eq(known, program)).unwrap_or(code.len());
        if first == code.len() {
            code.extend(program.code.iter().map(|&start| (Arc::clone(program), start)));
        }
        first as u64
    }

    fn needs_program(&self, raw: &Raw<'_>) -> Error {
        let ids = raw.build_ids().into_iter().map(|id| format!("BuildId: {}", hex::encode(id)));
        let expected =
            format!("expected binary with one of the following build ids: {}", Vec::from_iter(ids).join(", "));
        let cause = match self.binaries.profiled() {
            [] => "Path to profiled binary is empty",
            _ => "No matching executable segments found in binary",
        };
        Error::new(ErrorKind::Incompatible, format_args!("{cause}, {expected}")).with_remedy(Remedy::NameProfiledBinary)
    }

    /// The context of each stack. Only stacks that are new to the merge take the write lock.
    fn contexts(&self, stacks: &[&[U64]], mappings: &[Mapping]) -> Result<Vec<usize>> {
        const NEW: usize = usize::MAX;
        let mut places = Vec::new();
        let known = self.known();
        let look_up = |stack| known.context_at.get(relocate(stack, mappings, &mut places)).map_or(NEW, |&index| index);
        let mut found: Vec<_> = stacks.iter().copied().map(look_up).collect();
        drop(known);
        if found.contains(&NEW) {
            let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
            for (index, stack) in found.iter_mut().zip(stacks).filter(|(index, _)| **index == NEW) {
                *index = self.learn_context(&mut known, relocate(stack, mappings, &mut places))?;
            }
        }
        Ok(found)
    }

    fn learn_context(&self, known: &mut Known, places: &[Place]) -> Result<usize> {
        if let Some(&index) = known.context_at.get(places) {
            return Ok(index);
        }
        let sites = places.iter().filter_map(|&place| self.learn_site(known, place).transpose());
        let sites: Box<[u32]> = sites.collect::<Result<_>>()?;
        let stack = known.stacks.add(sites.iter().flat_map(|&site| known.sites[site as usize].frames.iter().copied()));
        known.context_at.insert(places.into(), known.contexts.len());
        known.contexts.push(Context { sites, stack });
        Ok(known.contexts.len() - 1)
    }

    fn learn_site(&self, known: &mut Known, place: Place) -> Result<Option<u32>> {
        if let Some(&site) = known.site_at.get(&place) {
            return Ok(site);
        }
        let chain = self.inline_chain(place, &mut known.names)?;
        let site = (!chain.is_empty()).then(|| {
            let frames: Vec<_> = chain.iter().map(|&frame| known.stacks.add_frame(frame)).collect();
            let stack = known.stacks.add(frames.iter().copied());
            known.sites.push(Site { frames, functions: chain.iter().map(|frame| frame.function).collect(), stack });
            (known.sites.len() - 1) as u32
        });
        known.site_at.insert(place, site);
        Ok(site)
    }

    /// The frames of an address; none if it has no function or belongs to the runtime.
    fn inline_chain(&self, place: Place, names: &mut HashMap<u64, Box<[u8]>>) -> Result<Vec<Frame>> {
        let (program, start) = lock(&self.code)[(place >> OFFSET_BITS) as usize].clone();
        let mut chain = Vec::new();
        let mut is_dropped = None;
        let mut visit = |SourceFrame { linkage_name, file, line_offset, column }: SourceFrame<'_>| {
            let is_runtime = || file.rsplit('/').next().is_some_and(|name| RUNTIME_FILES.contains(&name));
            if !*is_dropped.get_or_insert_with(|| linkage_name.is_empty() || is_runtime()) {
                let function = guid(linkage_name);
                names.entry(function).or_insert_with(|| canonical_name(linkage_name).into());
                chain.push(Frame { function, line_offset, column, is_inline: true });
            }
        };
        program.symbolize(start.wrapping_add(place % (1 << OFFSET_BITS)), &mut visit)?;
        if let Some(outermost) = chain.last_mut() {
            outermost.is_inline = false;
        }
        Ok(chain)
    }
}

/// The places of a stack's addresses, without those in other programs.
#[inline]
fn relocate<'a>(addresses: &[U64], mappings: &[Mapping], places: &'a mut Vec<Place>) -> &'a [Place] {
    places.clear();
    places.extend(addresses.iter().filter_map(|address| {
        mappings.iter().find_map(|mapping| {
            // A return address lies after its call, so the end is included and the start is not.
            let offset = address.get().wrapping_sub(mapping.start);
            (offset.wrapping_sub(1) < mapping.size).then(|| mapping.first_place + offset)
        })
    }));
    places
}

/// Gathers the records of one profile in LLVM's order: functions that allocate come first.
struct Records<'a> {
    known: &'a Known,
    records: Vec<Record>,
    places: HashMap<u64, usize>,
    /// For each site, how it has been seen.
    roles: Vec<Role>,
    calls: Vec<(u64, u32)>,
    distinct_calls: HashSet<(u64, u32)>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Role {
    Unseen,
    /// Its innermost frame allocates, and only the others are calls.
    Leaf,
    Caller,
}

impl<'a> Records<'a> {
    fn new(known: &'a Known) -> Self {
        let roles = vec![Role::Unseen; known.sites.len()];
        Self {
            known,
            records: Vec::new(),
            places: HashMap::new(),
            roles,
            calls: Vec::new(),
            distinct_calls: HashSet::new(),
        }
    }

    #[inline]
    fn record(&mut self, function: u64) -> &mut Record {
        let place = *self.places.entry(function).or_insert(self.records.len());
        if place == self.records.len() {
            self.records.push(Record { function, ..Record::default() });
        }
        &mut self.records[place]
    }

    fn add(&mut self, context: &Context, block: BlockIndex) {
        let Some((&leaf, callers)) = context.sites.split_first() else { return };
        for &function in &self.known.sites[leaf as usize].functions {
            self.record(function).allocations.push(Allocation { stack: context.stack, block });
        }
        self.see(leaf, Role::Leaf);
        callers.iter().for_each(|&site| self.see(site, Role::Caller));
    }

    #[inline]
    fn see(&mut self, site: u32, role: Role) {
        if self.roles[site as usize] < role {
            self.roles[site as usize] = role;
            let callers = &self.known.sites[site as usize].functions[usize::from(role == Role::Leaf)..];
            let calls = callers.iter().map(|&function| (function, site));
            self.calls.extend(calls.filter(|&call| self.distinct_calls.insert(call)));
        }
    }

    fn finish(mut self) -> Vec<Record> {
        for (function, site) in std::mem::take(&mut self.calls) {
            let stack = self.known.sites[site as usize].stack;
            self.record(function).calls.push(CallSite { stack, callees: Vec::new() });
        }
        self.records
    }
}
