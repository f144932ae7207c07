//! A profile of any kind as its functions with their totals, and the stacks that lead to them.

mod aliases;
mod heap;
mod instr;
mod sample;
mod stacks;

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashTable, hash_table};
use rayon::prelude::*;

pub(super) use self::instr::total_of;
use super::share;
use crate::binary::{Binaries, ProgramFunctions};
use crate::codec::summary::Cutoff;
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind, counted};
use crate::inspect::NamedProfile;
use crate::inspect::heap::AllocationReader;
use crate::inspect::report::{NameSearch, ReportSubject};
use crate::inspect::source::RecordingConverter;
use crate::instr::Kind;
use crate::perf::RecordedProfiles;
use crate::profile::stable_key;
use crate::text::grouped;

/// How profiles are read.
#[derive(Default)]
pub(crate) struct BreakdownOptions {
    /// The kind of profile to read, or `None` to detect it.
    pub subject: Option<ReportSubject>,
    /// For IR profiles: whether to take the counts from after inlining.
    pub context_sensitive: bool,
    /// Whether to take the counts from after inlining if the profile has any.
    pub prefers_context_sensitive: bool,
    /// Whether to work out [`Breakdown::distribution`].
    pub with_distribution: bool,
    /// Whether instrumented functions that never ran keep their names. They are most functions, and few reports list them.
    pub with_idle_names: bool,
    /// Which functions are united with their aliases.
    pub aliases: AliasRule,
    /// The programs of lightweight and raw heap profiles.
    pub binaries: Binaries,
    /// Names for the functions that a profile knows only by their MD5.
    pub programs: ProgramFunctions,
}

impl BreakdownOptions {
    /// The kind of counts to take from a profile.
    pub fn subject_of(&self, bytes: &[u8]) -> ReportSubject {
        self.subject.unwrap_or_else(|| ReportSubject::with_counts(bytes))
    }
}

/// Which functions are united with their aliases, the names that differ from theirs only in compiler-generated parts.
/// Finding those costs a demangling for each Rust name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AliasRule {
    /// Each name is a function of its own, as it is to a compiler.
    #[default]
    KeepApart,
    /// Only the functions that have counts are united.
    UniteCounted,
    UniteAll,
}

impl AliasRule {
    /// The key by which a name finds its aliases.
    #[inline]
    fn key(self, name: &[u8], md5: u64, has_counts: bool) -> u64 {
        match self {
            Self::UniteAll => stable_key(name, md5),
            Self::UniteCounted if has_counts => stable_key(name, md5),
            _ => md5,
        }
    }
}

/// Which function gets the counts of inlined code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attribution {
    /// The function that the code was inlined into.
    WithInlinees,
    /// The function that the code was written in.
    Own,
}

/// What a compiler compares to see that counts fit a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct FunctionShape {
    /// The structural hash, or the checksum of pseudo-probes.
    pub hash: u64,
    pub counters: u32,
}

/// All that a profile has under one name.
#[derive(Clone, Copy)]
pub(super) struct ProfiledFunction {
    pub md5: u64,
    /// The MD5 of its name without compiler-generated parts, or `md5` if the [`AliasRule`] did not ask for that.
    pub stable_key: u64,
    /// The counts of its top-level copy, including what was inlined into that.
    pub total: u64,
    /// The counts in its own code, wherever that was inlined.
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
    /// The index of the caller's frame, which comes earlier in the list.
    pub caller: Option<u32>,
    pub function: u32,
    pub is_inlined: bool,
    /// The checksum of its pseudo-probes.
    pub checksum: Option<u64>,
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
    /// The version of the format, if the profile is an indexed one.
    pub(super) indexed_version: Option<u32>,
    /// Whether samples are placed by pseudo-probes, and not by lines.
    pub(super) is_probe_based: bool,
    pub(super) functions: Vec<ProfiledFunction>,
    /// The tree of stacks. It is empty for an instrumentation profile, which has none.
    pub(super) frames: Vec<StackFrame>,
    pub(super) distribution: Distribution,
    total: u128,
    own_total: u128,
    names: Vec<Vec<u8>>,
    /// Indices into `functions`, hashed by MD5. An indexed profile stores its records in the same order, so reading one
    /// fills this table sequentially.
    by_md5: HashTable<u32>,
    /// The other names of the functions that have several, by the MD5 of the name that was kept.
    aliases: HashMap<u64, Vec<ProfiledFunction>>,
    /// The total of each shape of the functions that have several.
    shapes: BTreeMap<(u64, FunctionShape), u64>,
}

impl ProfiledFunction {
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
    pub fn read(input: NamedProfile<'_>, options: &BreakdownOptions) -> Result<Self> {
        if let Some(recorded) = RecordingConverter::new(&options.binaries).convert(input)? {
            return Self::of_recording(input.name, recorded, options);
        }
        let mut breakdown = Self::new(input.name, options.subject_of(input.bytes));
        match breakdown.subject {
            ReportSubject::Instr => breakdown.read_instr(input.bytes, options),
            ReportSubject::Sample => breakdown.read_samples(input, options),
            ReportSubject::Memory => {
                breakdown.read_heap(input.bytes, &AllocationReader::new(options.binaries.clone()), options)
            }
        }
        .map_err(|error| error.in_file(input.name))?;
        Ok(breakdown.finish(options.aliases))
    }

    pub(super) fn of_recording(name: &str, recorded: RecordedProfiles, options: &BreakdownOptions) -> Result<Self> {
        let (bytes, warnings) = recorded.into_one().map_err(|error| error.in_file(name))?;
        let mut breakdown = Self::read(NamedProfile { name, bytes: &bytes }, options)?;
        breakdown.warnings.extend(warnings.into_iter().map(|warning| warning.in_input(name, 0)));
        Ok(breakdown)
    }

    /// Reads one of many heap profiles, whose programs `reader` remembers.
    pub(super) fn of_heap(
        input: NamedProfile<'_>,
        reader: &AllocationReader,
        options: &BreakdownOptions,
    ) -> Result<Self> {
        let mut breakdown = Self::new(input.name, ReportSubject::Memory);
        breakdown.read_heap(input.bytes, reader, options).map_err(|error| error.in_file(input.name))?;
        Ok(breakdown.finish(options.aliases))
    }

    fn new(file: &str, subject: ReportSubject) -> Self {
        Self {
            file: file.to_owned(),
            subject,
            warnings: Vec::new(),
            instrumentation: Kind::default(),
            indexed_version: None,
            is_probe_based: false,
            functions: Vec::new(),
            frames: Vec::new(),
            distribution: Distribution::default(),
            total: 0,
            own_total: 0,
            names: Vec::new(),
            by_md5: HashTable::new(),
            aliases: HashMap::new(),
            shapes: BTreeMap::new(),
        }
    }

    fn finish(mut self, aliases: AliasRule) -> Self {
        if aliases != AliasRule::KeepApart {
            // Instrumented functions got their keys while they were read, because some of them do not keep their names.
            if self.subject != ReportSubject::Instr {
                let key = |function: &ProfiledFunction| stable_key(self.name(function), function.md5);
                let keys: Vec<_> = self.functions.par_iter().map(key).collect();
                for (function, key) in self.functions.iter_mut().zip(keys) {
                    function.stable_key = key;
                }
            }
            self.unite_aliases();
        }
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

    /// The sum over all functions. The attributions differ only where inlinees have more counts than their caller's
    /// total.
    pub(super) fn total(&self, by: Attribution) -> u128 {
        match by {
            Attribution::WithInlinees => self.total,
            Attribution::Own => self.own_total,
        }
    }

    pub(super) fn share(&self, function: &ProfiledFunction, by: Attribution) -> f64 {
        share(function.count(by), self.total(by))
    }

    /// The name as the profile stores it.
    pub(super) fn name(&self, function: &ProfiledFunction) -> &[u8] {
        let NameSpan { block, start, length } = function.name;
        &self.names[block as usize][start as usize..][..length as usize]
    }

    /// The other names of a function, as the profile stores them.
    pub(super) fn aliases(&self, function: &ProfiledFunction) -> impl Iterator<Item = &[u8]> {
        self.aliases.get(&function.md5).into_iter().flatten().map(|alias| self.name(alias))
    }

    /// Whether the search finds the function by any of its names.
    pub(super) fn is_found(&self, function: &ProfiledFunction, search: &NameSearch) -> bool {
        let mut names = [function].into_iter().chain(self.aliases.get(&function.md5).into_iter().flatten());
        names.any(|named| search.matches(self.name(named), named.md5))
    }

    /// How many functions have counts.
    pub(super) fn counted(&self, by: Attribution) -> usize {
        self.functions.iter().filter(|function| function.count(by) != 0).count()
    }

    pub(super) fn find(&self, md5: u64) -> Option<&ProfiledFunction> {
        self.index_of(md5).map(|index| &self.functions[index as usize])
    }

    fn index_of(&self, md5: u64) -> Option<u32> {
        self.by_md5.find(md5, |&index| self.functions[index as usize].md5 == md5).copied()
    }

    pub(super) fn function_of(&self, frame: &StackFrame) -> &ProfiledFunction {
        &self.functions[frame.function as usize]
    }

    /// Each shape of a function in ascending order, with its total.
    pub(super) fn shapes(&self, function: &ProfiledFunction) -> impl Iterator<Item = (FunctionShape, u64)> {
        let last = FunctionShape { hash: u64::MAX, counters: u32::MAX };
        let several = self.shapes.range((function.md5, FunctionShape::default())..=(function.md5, last));
        let only = function.only_shape().map(|shape| (shape, function.total));
        several.map(|(&(_, shape), &total)| (shape, total)).chain(only)
    }

    /// Adds `function`, or returns the index of the one that has its name.
    #[inline]
    fn insert(&mut self, function: ProfiledFunction) -> Result<Option<usize>> {
        let md5_of = |&index: &u32| self.functions[index as usize].md5;
        match self.by_md5.entry(function.md5, |index| md5_of(index) == function.md5, md5_of) {
            hash_table::Entry::Occupied(known) => Ok(Some(*known.get() as usize)),
            hash_table::Entry::Vacant(place) => {
                place.insert(to_u32(self.functions.len())?);
                self.functions.push(function);
                Ok(None)
            }
        }
    }
}

#[inline]
fn to_u32(index: usize) -> Result<u32> {
    u32::try_from(index)
        .map_err(|_| Error::limit("the profile is past the limit of 2^32 functions, stacks or name bytes"))
}
