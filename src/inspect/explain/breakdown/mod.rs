//! A profile of any kind as its functions with their totals, and the stacks that lead to them.

mod heap;
mod instr;
mod sample;

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashTable, hash_table};

pub(super) use self::instr::total_of;
use super::share;
use crate::binary::{Binaries, ProgramFunctions};
use crate::codec::summary::Cutoff;
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind, counted};
use crate::inspect::NamedProfile;
use crate::inspect::report::ReportSubject;
use crate::instr::Kind;
use crate::memprof::AllocationReader;
use crate::text::grouped;

/// How profiles are read.
#[derive(Default)]
pub(crate) struct BreakdownOptions {
    /// Detected, if absent.
    pub subject: Option<ReportSubject>,
    /// For IR profiles: whether to take the counts from after inlining.
    pub context_sensitive: bool,
    /// Whether to work out [`Breakdown::distribution`].
    pub with_distribution: bool,
    /// Whether instrumented functions that never ran keep their names. They are most functions, and few reports list them.
    pub with_idle_names: bool,
    /// The programs of lightweight and raw heap profiles.
    pub binaries: Binaries,
    /// Names for the functions that a profile knows only by their MD5.
    pub programs: ProgramFunctions,
}

/// Which function gets the counts of inlined code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attribution {
    /// The one that it was inlined into.
    WithInlinees,
    /// The one that it was written in.
    Own,
}

/// What a compiler compares to see that counts fit a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FunctionShape {
    /// The structural hash, or the checksum of pseudo-probes.
    pub hash: u64,
    pub counters: u32,
}

/// All that a profile has under one name.
#[derive(Clone, Copy)]
pub(super) struct FunctionCounts {
    pub md5: u64,
    /// With what was inlined into it, and without its own inlined copies.
    pub total: u64,
    /// In its own code, wherever that was inlined.
    pub own: u64,
    shape: FunctionShape,
    name: NameSpan,
    /// False for a function that appears only as an inlinee or as a caller in a context.
    is_top_level: bool,
    has_several_shapes: bool,
    /// False if its name is only its MD5, written out, or was not kept.
    pub is_named: bool,
}

/// Where a name lies in [`Breakdown::names`].
#[derive(Clone, Copy)]
struct NameSpan {
    block: u32,
    start: u32,
    length: u32,
}

/// A function as reached through one stack of callers.
pub(super) struct StackFrame {
    /// The index of an earlier frame.
    pub caller: Option<u32>,
    pub function: u32,
    pub is_inlined: bool,
    /// Of its pseudo-probes, or 0.
    pub checksum: u64,
    /// Its counts, without those of the frames below it.
    pub own: u64,
    /// In a heap profile, how many allocations gave those bytes.
    pub objects: u64,
}

/// How the total is spread over single counters, lines or allocation contexts.
#[derive(Default)]
pub(super) struct Distribution {
    pub counters: u64,
    pub cutoffs: Vec<Cutoff>,
}

/// A profile, by function and by stack. It borrows nothing from its file.
pub(crate) struct Breakdown {
    pub file: String,
    pub subject: ReportSubject,
    pub warnings: Vec<Warning>,
    /// How the program was instrumented. It has `CONTEXT_SENSITIVE` if the counts are those from after inlining.
    pub(super) instrumentation: Kind,
    pub(super) functions: Vec<FunctionCounts>,
    /// Empty for an instrumentation profile, which knows no stacks.
    pub(super) frames: Vec<StackFrame>,
    pub(super) distribution: Distribution,
    total: u128,
    own_total: u128,
    names: Vec<Vec<u8>>,
    /// Placed by MD5 as in an indexed profile, whose records therefore walk it from front to back.
    by_md5: HashTable<u32>,
    /// The total of each shape of the functions that have several.
    shapes: BTreeMap<(u64, FunctionShape), u64>,
}

impl FunctionCounts {
    pub fn count(&self, by: Attribution) -> u64 {
        match by {
            Attribution::WithInlinees => self.total,
            Attribution::Own => self.own,
        }
    }

    /// Whether the profile has the function at all, when counts are attributed in this way.
    pub fn is_present(&self, by: Attribution) -> bool {
        self.is_top_level || by == Attribution::Own
    }

    /// Its shape, if it has exactly one. Samples without pseudo-probes give none.
    pub fn only_shape(&self) -> Option<FunctionShape> {
        (!self.has_several_shapes && self.shape != FunctionShape::default()).then_some(self.shape)
    }
}

impl Breakdown {
    /// Reads a profile. Errors name it.
    pub fn read(input: NamedProfile<'_>, reading: &BreakdownOptions) -> Result<Self> {
        let mut breakdown =
            Self::new(input.name, reading.subject.unwrap_or_else(|| ReportSubject::with_counts(input.bytes)));
        match breakdown.subject {
            ReportSubject::Instr => breakdown.read_instr(input.bytes, reading),
            ReportSubject::Sample => breakdown.read_samples(input, reading),
            ReportSubject::Memory => {
                breakdown.read_heap(input.bytes, &AllocationReader::new(reading.binaries.clone()), reading)
            }
        }
        .map_err(|error| error.in_file(input.name))?;
        Ok(breakdown.finish())
    }

    /// Reads one of many heap profiles, whose programs `reader` remembers.
    pub(super) fn of_heap(
        input: NamedProfile<'_>,
        reader: &AllocationReader,
        reading: &BreakdownOptions,
    ) -> Result<Self> {
        let mut breakdown = Self::new(input.name, ReportSubject::Memory);
        breakdown.read_heap(input.bytes, reader, reading).map_err(|error| error.in_file(input.name))?;
        Ok(breakdown.finish())
    }

    fn new(file: &str, subject: ReportSubject) -> Self {
        Self {
            file: file.to_owned(),
            subject,
            warnings: Vec::new(),
            instrumentation: Kind::default(),
            functions: Vec::new(),
            frames: Vec::new(),
            distribution: Distribution::default(),
            total: 0,
            own_total: 0,
            names: Vec::new(),
            by_md5: HashTable::new(),
            shapes: BTreeMap::new(),
        }
    }

    fn finish(mut self) -> Self {
        for function in &self.functions {
            self.total += u128::from(function.total);
            self.own_total += u128::from(function.own);
        }
        self.warnings = self.warnings.into_iter().map(|warning| warning.in_input(&self.file, 0)).collect();
        self
    }

    /// Says how many functions that have counts are known only by their MD5, if any is.
    pub fn unnamed_warning(&self) -> Option<Warning> {
        let unnamed = self.functions.iter().filter(|function| !function.is_named && function.own != 0).count();
        let finding = format!("the profile has only the MD5 of {}", counted(grouped(unnamed), "function"));
        let warning = Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::NameFunctions);
        (unnamed != 0).then(|| warning.in_input(&self.file, 0))
    }

    /// The sum over all functions. The two differ only where inlinees claim more than their caller's total.
    pub(super) fn total(&self, by: Attribution) -> u128 {
        match by {
            Attribution::WithInlinees => self.total,
            Attribution::Own => self.own_total,
        }
    }

    pub(super) fn share(&self, function: &FunctionCounts, by: Attribution) -> f64 {
        share(function.count(by), self.total(by))
    }

    /// The name as the profile stores it.
    pub(super) fn name(&self, function: &FunctionCounts) -> &[u8] {
        let NameSpan { block, start, length } = function.name;
        &self.names[block as usize][start as usize..][..length as usize]
    }

    pub(super) fn find(&self, md5: u64) -> Option<&FunctionCounts> {
        let function = |&index: &u32| &self.functions[index as usize];
        self.by_md5.find(md5, |index| function(index).md5 == md5).map(function)
    }

    pub(super) fn function_of(&self, frame: &StackFrame) -> &FunctionCounts {
        &self.functions[frame.function as usize]
    }

    /// Each shape of a function in ascending order, with its total.
    pub(super) fn shapes(&self, function: &FunctionCounts) -> impl Iterator<Item = (FunctionShape, u64)> {
        let md5 = function.md5;
        let several = function.has_several_shapes.then(|| self.shapes.range((md5, FunctionShape::default())..));
        let several = several.into_iter().flatten().take_while(move |((owner, _), _)| *owner == md5);
        let only = function.only_shape().map(|shape| (shape, function.total));
        several.map(|(&(_, shape), &total)| (shape, total)).chain(only)
    }

    /// Adds `function`, or returns the index of the one that has its name.
    #[inline]
    fn insert(&mut self, function: FunctionCounts) -> Result<Option<usize>> {
        let md5_of = |&index: &u32| self.functions[index as usize].md5;
        match self.by_md5.entry(function.md5, |index| md5_of(index) == function.md5, md5_of) {
            hash_table::Entry::Occupied(known) => Ok(Some(*known.get() as usize)),
            hash_table::Entry::Vacant(place) => {
                place.insert(narrow(self.functions.len())?);
                self.functions.push(function);
                Ok(None)
            }
        }
    }
}

/// Adds frames, and the functions that they name, to a breakdown. Calls from one frame to one function become one.
struct StackBuilder<'a> {
    breakdown: &'a mut Breakdown,
    frames: HashMap<FrameKey, u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FrameKey {
    caller: Option<u32>,
    md5: u64,
    is_inlined: bool,
}

/// What to call a function.
enum FunctionLabel<'a> {
    Name(&'a [u8]),
    /// Its MD5, written as LLVM writes it for this kind of profile.
    Hash(String),
}

impl<'a> StackBuilder<'a> {
    fn new(breakdown: &'a mut Breakdown) -> Self {
        breakdown.names.push(Vec::new());
        Self { breakdown, frames: HashMap::new() }
    }

    /// The index of a frame. `label` is called only for a new function.
    fn frame<'n>(&mut self, key: FrameKey, label: impl FnOnce() -> FunctionLabel<'n>) -> Result<u32> {
        if let Some(&index) = self.frames.get(&key) {
            return Ok(index);
        }
        let FrameKey { caller, md5, is_inlined } = key;
        let index = narrow(self.breakdown.frames.len())?;
        let function = narrow(self.function(md5, label)?)?;
        self.breakdown.frames.push(StackFrame { caller, function, is_inlined, checksum: 0, own: 0, objects: 0 });
        self.frames.insert(key, index);
        Ok(index)
    }

    fn function<'n>(&mut self, md5: u64, label: impl FnOnce() -> FunctionLabel<'n>) -> Result<usize> {
        let Breakdown { names, functions, by_md5, .. } = self.breakdown;
        if let Some(&known) = by_md5.find(md5, |&index| functions[index as usize].md5 == md5) {
            return Ok(known as usize);
        }
        let label = label();
        let text = match &label {
            FunctionLabel::Name(name) => name,
            FunctionLabel::Hash(digits) => digits.as_bytes(),
        };
        let name = NameSpan { block: 0, start: narrow(names[0].len())?, length: narrow(text.len())? };
        names[0].extend_from_slice(text);
        self.breakdown.insert(FunctionCounts {
            md5,
            total: 0,
            own: 0,
            shape: FunctionShape::default(),
            name,
            is_top_level: false,
            has_several_shapes: false,
            is_named: matches!(label, FunctionLabel::Name(_)),
        })?;
        Ok(self.breakdown.functions.len() - 1)
    }

    /// Adds counts that lie in a frame's own code.
    fn add_own(&mut self, frame: u32, count: u64) {
        let frame = &mut self.breakdown.frames[frame as usize];
        let function = &mut self.breakdown.functions[frame.function as usize];
        frame.own = frame.own.saturating_add(count);
        function.own = function.own.saturating_add(count);
    }

    /// Adds counts that lie in a frame that is not inlined, or in its inlinees.
    fn add_total(&mut self, frame: u32, count: u64) {
        let function = &mut self.breakdown.functions[self.breakdown.frames[frame as usize].function as usize];
        function.total = function.total.saturating_add(count);
        function.is_top_level = true;
    }
}

#[inline]
fn narrow(index: usize) -> Result<u32> {
    u32::try_from(index)
        .map_err(|_| Error::limit("the profile is past the limit of 2^32 functions, stacks or name bytes"))
}
