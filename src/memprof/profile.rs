//! Heap data as users read and build it.

use hashbrown::HashSet;

use super::access::{AccessFact, AccessSubject, DataUses, SharedName};
use super::data::HeapData;
use super::mem_info::{ALLOC_COUNT, FIELDS, MemInfo, MemInfoField, TOTAL_LIFETIME, TOTAL_SIZE};
use super::records::{HeapCall, RecordOrder};
use super::sink::HeapSink;
use super::stacks::Frame;
use crate::codec::names::SEPARATOR;
use crate::diagnostic::{Error, Result};

/// The heap data of a profile.
///
/// [`instr::Profile::heap`](crate::instr::Profile::heap) gives a copy, and
/// [`instr::Merger::add_heap`](crate::instr::Merger::add_heap) takes one, so that it comes back whole.
///
/// ```
/// use profweld::instr::{MergeOptions, Merger};
/// use profweld::memprof::{AllocationSite, Frame, Measurements, Profile, Record, guid};
///
/// let mut measurements = Measurements::default();
/// measurements.set("TotalSize", 4096)?;
/// let mut parse = Record::new(guid(b"parse"));
/// parse.allocations.push(AllocationSite::new(vec![Frame::new(guid(b"parse"), 3, 10)], measurements));
/// let mut heap = Profile::default();
/// heap.records.push(parse);
///
/// let mut options = MergeOptions::default();
/// options.sum_heap_contexts = true;
/// let mut merger = Merger::new(options);
/// merger.add_heap(&heap)?;
/// merger.add_heap(&heap)?;
///
/// let sum = merger.finish()?.heap()?.unwrap();
/// assert_eq!(sum.records[0].allocations[0].measurements.total_size(), 8192);
/// # Ok::<(), profweld::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// One for each function that allocates, or that calls on the way to an allocation.
    pub records: Vec<Record>,
    /// How often static variables and string literals were used.
    pub data_accesses: Vec<DataAccess>,
    /// The variables that are known to be cold.
    pub cold_symbols: Vec<Vec<u8>>,
    /// The string literals that are known to be cold, by the hash of their content.
    pub cold_literals: Vec<u64>,
    /// The order of the records in the source, which is kept so that a rebuilt profile is written with the same bytes.
    order: RecordOrder,
    pub(super) first_release: Option<u32>,
}

/// What a function allocates, and the calls that it makes on the way to allocations.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The function's [`guid`](super::guid).
    pub function: u64,
    /// The contexts that allocate in it, also through what is inlined into it.
    pub allocations: Vec<AllocationSite>,
    /// Its calls.
    pub calls: Vec<CallSite>,
}

/// What was allocated through one chain of calls, in one input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationSite {
    /// The call of the allocator first, and the root last.
    pub stack: Vec<Frame>,
    /// How much was allocated, and how it was used.
    pub measurements: Measurements,
}

/// A call on the way to an allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallSite {
    /// The call first, and then what it is inlined into.
    pub frames: Vec<Frame>,
    /// The GUIDs of the functions that it called.
    pub callees: Vec<u64>,
}

/// The uses of a static variable or a string literal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DataAccess {
    /// What was used.
    pub data: StaticData,
    /// How often.
    pub count: u64,
    /// The files and lines that define it.
    pub locations: Vec<(Vec<u8>, u32)>,
}

/// Data that is not on the heap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StaticData {
    /// A variable, by its symbol.
    Symbol(Vec<u8>),
    /// A string literal, by the hash of its content.
    Literal(u64),
}

/// The fields of LLVM's `MemInfoBlock`, under the names that YAML gives them. One that no input had is 0.
///
/// ```
/// let mut measurements = profweld::memprof::Measurements::default();
/// measurements.set("TotalSize", 4096)?;
/// assert_eq!((measurements.total_size(), measurements.get("MaxSize")), (4096, Some(0)));
/// assert!(measurements.set("AllocCount", 1 << 32).is_err());
/// # Ok::<(), profweld::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Measurements(MemInfo);

impl Measurements {
    /// How many allocations there were.
    pub fn count(&self) -> u64 {
        self.0.get(ALLOC_COUNT)
    }

    /// Their bytes in all.
    pub fn total_size(&self) -> u64 {
        self.0.get(TOTAL_SIZE)
    }

    /// Their lifetimes in all, in milliseconds.
    pub fn total_lifetime(&self) -> u64 {
        self.0.get(TOTAL_LIFETIME)
    }

    /// The field of this name, if there is one.
    pub fn get(&self, name: &str) -> Option<u64> {
        MemInfoField::named(name).map(|field| self.0.get(field))
    }

    /// Sets a field. It fails if there is none of this name, or if the value is too large for it.
    pub fn set(&mut self, name: &str, value: u64) -> Result<()> {
        let field = MemInfoField::named(name);
        let field = field.ok_or_else(|| Error::usage(format_args!("a MemInfoBlock has no field '{name}'")))?;
        if value > field.max() {
            return Err(Error::usage(format_args!("{name} cannot be above {}", field.max())));
        }
        self.0.set(field, value);
        Ok(())
    }

    /// The name and the value of every field.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        FIELDS.into_iter().map(|field| (field.name, self.0.get(field)))
    }
}

impl std::fmt::Debug for Measurements {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter().filter(|&(_, value)| value != 0)).finish()
    }
}

impl Record {
    /// A record without sites.
    pub fn new(function: u64) -> Self {
        Self { function, allocations: Vec::new(), calls: Vec::new() }
    }
}

impl AllocationSite {
    /// The site with this stack.
    pub fn new(stack: Vec<Frame>, measurements: Measurements) -> Self {
        Self { stack, measurements }
    }
}

impl CallSite {
    /// A call whose callees are not known.
    pub fn new(frames: Vec<Frame>) -> Self {
        Self { frames, callees: Vec::new() }
    }
}

impl DataAccess {
    /// Uses of data whose place in the source is not known.
    pub fn new(data: StaticData, count: u64) -> Self {
        Self { data, count, locations: Vec::new() }
    }
}

impl Profile {
    pub(crate) fn copy_of(data: &HeapData) -> Result<Self> {
        let frames = |stack| data.stacks.frames_of(stack).collect();
        let mut records = Vec::new();
        for record in &data.records.list {
            let call = |call: &HeapCall| CallSite { frames: frames(call.stack), callees: call.callees.clone() };
            records.push(Record { calls: record.calls.iter().map(call).collect(), ..Record::new(record.function) });
        }
        data.for_all_parts(|part| {
            let sites = part.sites().map(|site| AllocationSite::new(frames(site.stack()), Measurements(site.unpack())));
            records[part.index].allocations.extend(sites);
            Ok(())
        })?;

        let accesses = &data.records.accesses;
        let mut data_accesses = Vec::new();
        for (subject, uses) in accesses.used() {
            let data = match subject {
                AccessSubject::Symbol(name) => StaticData::Symbol(name.to_vec()),
                AccessSubject::Literal(hash) => StaticData::Literal(*hash),
            };
            let locations = uses.locations.iter().map(|(file, line)| (file.to_vec(), *line)).collect();
            data_accesses.push(DataAccess { data, count: uses.count(), locations });
        }
        Ok(Self {
            records,
            data_accesses,
            cold_symbols: accesses.cold_symbols.items.iter().map(|name| name.to_vec()).collect(),
            cold_literals: accesses.cold_literals.items.clone(),
            order: data.records.order,
            first_release: Some(data.first_release),
        })
    }

    /// Gives all of it to `sink`, as the reader of a file would.
    pub(super) fn read_into(&self, sink: &mut dyn HeapSink) -> Result<()> {
        let mut functions = HashSet::new();
        for Record { function, allocations, calls } in &self.records {
            if !functions.insert(function) {
                return Err(Error::usage(format_args!("the function {function:#x} has two heap records")));
            }
            sink.record(*function)?;
            for site in allocations {
                let stack = sink.stack(&site.stack)?;
                sink.site(stack, &site.measurements.0)?;
            }
            for call in calls {
                let stack = sink.stack(&call.frames)?;
                sink.call(HeapCall { stack, callees: call.callees.clone() })?;
            }
        }
        for DataAccess { data, count, locations } in &self.data_accesses {
            let subject = match data {
                StaticData::Symbol(name) => AccessSubject::Symbol(checked_name(name)?),
                StaticData::Literal(hash) => AccessSubject::Literal(*hash),
            };
            let locations = locations.iter().map(|(file, line)| Ok((checked_name(file)?, *line)));
            sink.access(AccessFact::Used(subject, DataUses::new(*count, locations.collect::<Result<_>>()?)))?;
        }
        for name in &self.cold_symbols {
            sink.access(AccessFact::Cold(AccessSubject::Symbol(checked_name(name)?)))?;
        }
        for &hash in &self.cold_literals {
            sink.access(AccessFact::Cold(AccessSubject::Literal(hash)))?;
        }
        sink.end_profile(self.order)
    }
}

fn checked_name(name: &[u8]) -> Result<SharedName> {
    if name.contains(&SEPARATOR) { Err(Error::usage("a name cannot hold byte 1")) } else { Ok(name.into()) }
}
