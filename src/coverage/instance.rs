//! Instances: functions as they were compiled, each with the counts of its regions, branches and decisions.
//!
//! A function in the source may have many instances: its instantiations, and its builds in other programs or with
//! other macros.

use std::ops::Range;

use super::count::Count;
use super::mapping::{Counter, Mapping, Position, Region, RegionKind, Sides, Span, TestVectors};
use super::summary::Ratio;

/// The index of a source. The numbering differs from run to run, so no output is ordered by it.
pub(super) type PathId = u32;

/// Where a name is in a [`NameStore`].
#[derive(Clone, Copy)]
pub(super) struct NameRef {
    pub block: u32,
    pub start: u32,
    pub length: u32,
}

impl NameRef {
    /// The name without its first `bytes`.
    pub fn skipping(self, bytes: usize) -> Self {
        let skipped = bytes.min(self.length as usize) as u32;
        Self { block: self.block, start: self.start + skipped, length: self.length - skipped }
    }
}

/// The names of all the instances, in blocks.
#[derive(Default)]
pub(super) struct NameStore(pub Vec<Vec<u8>>);

impl NameStore {
    pub fn get(&self, name: NameRef) -> &[u8] {
        &self.0[name.block as usize][name.start as usize..][..name.length as usize]
    }
}

/// What instances share.
#[derive(Default)]
pub(super) struct InstanceTables {
    pub names: NameStore,
    pub mappings: Vec<Mapping>,
    /// The distinct lists that give the source of each file id.
    pub file_lists: Vec<Vec<PathId>>,
}

/// What ran of one instance.
#[derive(Clone)]
pub(super) struct Executions {
    /// The count of each slot of the mapping.
    pub counts: Box<[u64]>,
    /// The slots whose counts are only lower bounds, in order.
    pub inexact_slots: Box<[u32]>,
    /// The test vectors of each decision of the mapping.
    pub vectors: Box<[TestVectors]>,
}

/// How the counts of an instance are to be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Standing {
    /// The counts are its own.
    Counted,
    /// The compiler wrote the instance for a function that the program does not use.
    Placeholder,
    /// The counts are also those of an earlier instance, because nothing told their programs apart. They must not be
    /// added twice.
    Repeated,
    /// The profile has counts under its name that do not fit it, so it is not known to have run.
    Mismatched,
}

#[derive(Clone)]
pub(super) struct StoredInstance {
    pub name: NameRef,
    pub file_list: u32,
    /// The mapping has at least one region.
    pub mapping: u32,
    pub standing: Standing,
    /// `None` if the instance never ran, as most do not.
    pub executions: Option<Box<Executions>>,
}

/// A function as it was compiled.
#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    pub tables: &'a InstanceTables,
    pub stored: &'a StoredInstance,
}

#[derive(Clone, Copy)]
pub(super) struct CountedRegion<'a> {
    pub region: &'a Region,
    pub count: Count,
}

#[derive(Clone, Copy)]
pub(super) struct CountedBranch {
    pub span: Span,
    pub file_id: u32,
    pub is_condition: bool,
    /// `None` for a side that is folded.
    pub counts: Sides<Option<Count>>,
}

impl CountedBranch {
    /// Whether the branch can go any way at all.
    pub fn is_live(&self) -> bool {
        self.counts != Sides::default()
    }

    /// The count of each side that is neither folded nor unknown.
    pub fn known_counts(&self) -> [Option<u64>; 2] {
        self.counts.true_then_false().map(|side| side?.known())
    }

    /// `count`, which is that of one side, as a percentage of both sides.
    pub fn percent(&self, count: u64) -> f64 {
        let total: f64 = self.known_counts().into_iter().flatten().map(|count| count as f64).sum();
        if total == 0.0 { 0.0 } else { 100.0 * count as f64 / total }
    }

    pub fn ratio(&self) -> Ratio {
        Ratio::count(self.known_counts().into_iter().flatten().map(|count| count > 0))
    }
}

/// The use of a macro.
#[derive(Clone, Copy)]
pub(super) struct Expansion<'a> {
    pub instance: Instance<'a>,
    pub site: CountedRegion<'a>,
}

impl<'a> Expansion<'a> {
    pub fn expanded_id(&self) -> u32 {
        self.site.region.expanded_id
    }

    /// The source that holds the macro's body.
    pub fn path(&self) -> PathId {
        self.instance.paths()[self.expanded_id() as usize]
    }

    /// The macros that this one uses directly.
    pub fn inner(&self) -> impl Iterator<Item = Self> + use<'a> {
        self.instance.expansions_in(self.expanded_id())
    }

    /// How many regions of code never ran, in the macro and in those that it uses.
    pub fn missed_regions(&self) -> usize {
        let is_missed = |it: &CountedRegion<'_>| it.region.kind == RegionKind::Code && it.count == Count::ZERO;
        let own = self.instance.regions_in(self.expanded_id()).filter(is_missed).count();
        own + self.inner().map(|inner| inner.missed_regions()).sum::<usize>()
    }

    /// Calls `visit` with each branch in the macro and in those that it uses, the inner ones first. It also gets the
    /// start of each macro use that leads to the branch, outermost first.
    pub fn visit_branches(&self, route: &mut Vec<Position>, visit: &mut impl FnMut(&[Position], CountedBranch)) {
        route.push(self.site.region.span.start);
        for inner in self.inner() {
            inner.visit_branches(route, visit);
        }
        for branch in self.instance.branches_in(self.expanded_id()) {
            visit(route, branch);
        }
        route.pop();
    }
}

impl<'a> Instance<'a> {
    /// The mangled name.
    pub fn name(self) -> &'a [u8] {
        self.tables.names.get(self.stored.name)
    }

    /// How often the instance was called.
    pub fn calls(self) -> u64 {
        self.count_at(0).or_zero()
    }

    pub fn has_run(self) -> bool {
        self.stored.executions.is_some()
    }

    pub fn mapping(self) -> &'a Mapping {
        &self.tables.mappings[self.stored.mapping as usize]
    }

    /// The source of each file id.
    pub fn paths(self) -> &'a [PathId] {
        &self.tables.file_lists[self.stored.file_list as usize]
    }

    /// The source of the function's own text, and where the function starts there.
    pub fn definition(self) -> Option<(PathId, Position)> {
        let main_id = self.mapping().main_id?;
        Some((self.paths()[main_id as usize], self.regions_in(main_id).next()?.region.span.start))
    }

    pub fn is_defined_in(self, path: PathId) -> bool {
        self.definition().is_some_and(|(own_path, _)| own_path == path)
    }

    pub fn first_line(self) -> u32 {
        self.mapping().regions[0].span.start.line
    }

    pub fn last_line(self) -> u32 {
        let regions = self.regions_in(self.mapping().regions[0].file_id);
        regions.map(|counted| counted.region.span.end.line).max().unwrap_or_default()
    }

    /// The file ids that lie in a source.
    pub fn file_ids_in(self, path: PathId) -> impl Iterator<Item = u32> {
        (0..).zip(self.paths()).filter(move |&(_, &own_path)| own_path == path).map(|(file_id, _)| file_id)
    }

    #[inline]
    pub fn count_at(self, slot: usize) -> Count {
        let Some(executions) = &self.stored.executions else { return Count::ZERO };
        let count = executions.counts[slot];
        let is_exact = executions.inexact_slots.binary_search(&(slot as u32)).is_err();
        if is_exact { Count::exactly(count) } else { Count::at_least(count) }
    }

    pub fn regions(self) -> impl Iterator<Item = CountedRegion<'a>> {
        self.regions_at(0..self.mapping().regions.len())
    }

    pub fn regions_in(self, file_id: u32) -> impl Iterator<Item = CountedRegion<'a>> {
        self.regions_at(self.mapping().regions_in(file_id))
    }

    fn regions_at(self, slots: Range<usize>) -> impl Iterator<Item = CountedRegion<'a>> {
        let regions = &self.mapping().regions[slots.clone()];
        regions.iter().zip(slots).map(move |(region, slot)| CountedRegion { region, count: self.count_at(slot) })
    }

    pub fn expansions_in(self, file_id: u32) -> impl Iterator<Item = Expansion<'a>> {
        let sites = self.regions_in(file_id).filter(|counted| counted.region.kind == RegionKind::Expansion);
        sites.map(move |site| Expansion { instance: self, site })
    }

    /// The macros that are used in the function's own text.
    pub fn own_expansions(self) -> impl Iterator<Item = Expansion<'a>> {
        self.mapping().main_id.into_iter().flat_map(move |main_id| self.expansions_in(main_id))
    }

    pub fn branches(self) -> impl Iterator<Item = CountedBranch> {
        self.branches_at(0..self.mapping().branches.len())
    }

    pub fn branches_in(self, file_id: u32) -> impl Iterator<Item = CountedBranch> {
        self.branches_at(self.mapping().branches_in(file_id))
    }

    fn branches_at(self, indices: Range<usize>) -> impl Iterator<Item = CountedBranch> {
        let mapping = self.mapping();
        indices.map(move |index| {
            let branch = &mapping.branches[index];
            let slot = mapping.slot_of_branch(index);
            let side = |counter, slot| (counter != Counter::Zero).then(|| self.count_at(slot));
            let Sides { if_true, if_false } = branch.counters;
            let counts = Sides { if_true: side(if_true, slot), if_false: side(if_false, slot + 1) };
            CountedBranch { span: branch.span, file_id: branch.file_id, is_condition: branch.is_condition, counts }
        })
    }

    /// What ran through the decision with this index, unless the instance never ran.
    pub fn vectors_of(self, decision: usize) -> Option<&'a TestVectors> {
        self.stored.executions.as_ref()?.vectors.get(decision)
    }
}
