//! One function of loaded coverage: its regions, branches and decisions, each with its counts.

use std::fmt;
use std::ops::Range;

use bstr::ByteSlice;

use super::lines;
use super::mapping::{Counter, Decision, Mapping, Position, Region, RegionKind, Sides, Span, TestVectors};
use super::model::{Coverage, PathId, StoredFunction};
use super::segments::{self, CountedSpan, Segment};
use super::summary::{Summary, Tally};

/// A function as it was compiled. A template or generic function has one for each instantiation.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub(super) coverage: &'a Coverage,
    pub(super) stored: &'a StoredFunction,
}

#[derive(Clone, Copy)]
pub(super) struct CountedRegion<'a> {
    pub region: &'a Region,
    pub count: u64,
}

impl CountedRegion<'_> {
    pub fn counted_span(self) -> CountedSpan {
        CountedSpan { span: self.region.span, kind: self.region.kind, count: self.count }
    }
}

#[derive(Clone, Copy)]
pub(super) struct CountedBranch {
    pub span: Span,
    pub file_id: u32,
    pub is_condition: bool,
    /// `None` for a side that is folded.
    pub counts: Sides<Option<u64>>,
}

impl CountedBranch {
    /// Whether it can go any way at all.
    pub fn is_live(&self) -> bool {
        self.counts != Sides::default()
    }

    /// The share of both sides that the `count` of one is.
    pub fn percent(&self, count: u64) -> f64 {
        let total: f64 = self.counts.true_then_false().into_iter().flatten().map(|count| count as f64).sum();
        if total == 0.0 { 0.0 } else { 100.0 * count as f64 / total }
    }

    pub fn tally(&self) -> Tally {
        Tally::count(self.counts.true_then_false().into_iter().flatten().map(|count| count > 0))
    }
}

#[derive(Clone, Copy)]
pub(super) struct CountedDecision<'a> {
    pub function: Function<'a>,
    pub decision: &'a Decision,
    pub vectors: &'a TestVectors,
}

impl CountedDecision<'_> {
    pub fn tally(&self) -> Tally {
        let unfolded = self.decision.conditions.iter().enumerate().filter(|(_, condition)| !condition.is_folded);
        Tally::count(unfolded.map(|(index, _)| self.vectors.pair(index).is_some()))
    }
}

/// The use of a macro.
#[derive(Clone, Copy)]
pub(super) struct Expansion<'a> {
    pub function: Function<'a>,
    pub site: CountedRegion<'a>,
}

impl<'a> Expansion<'a> {
    pub fn expanded_id(&self) -> u32 {
        self.site.region.expanded_id
    }

    /// How many regions of code never ran, in the macro and in those that it uses.
    pub fn missed_regions(&self) -> usize {
        let own = self
            .function
            .regions_in(self.expanded_id())
            .filter(|it| it.region.kind == RegionKind::Code && it.count == 0);
        own.count() + self.function.expansions_in(self.expanded_id()).map(|inner| inner.missed_regions()).sum::<usize>()
    }

    /// Calls `visit` with each branch in the macro and in those that it uses, the inner ones first, and with the
    /// starts of the uses that lead to it.
    pub fn visit_branches(&self, route: &mut Vec<Position>, visit: &mut impl FnMut(&[Position], CountedBranch)) {
        route.push(self.site.region.span.start);
        self.function.expansions_in(self.expanded_id()).for_each(|inner| inner.visit_branches(route, visit));
        self.function.branches_in(self.expanded_id()).for_each(|branch| visit(route, branch));
        route.pop();
    }
}

impl Coverage {
    /// All functions, in the order of the objects.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Function<'_>> {
        (0..self.functions.len()).map(|index| self.function(index))
    }

    pub(super) fn function(&self, index: usize) -> Function<'_> {
        Function { coverage: self, stored: &self.functions[index] }
    }
}

impl<'a> Function<'a> {
    /// Its mangled name.
    pub fn name(self) -> &'a [u8] {
        self.coverage.tables.names.get(self.stored.name)
    }

    /// How often it was called.
    pub fn count(self) -> u64 {
        self.count_at(0)
    }

    /// How much of it ran.
    pub fn summary(self) -> Summary {
        let executions = &self.stored.executions;
        if executions.counts.is_empty() && executions.vectors.is_empty() {
            *self.coverage.idle_summaries[self.stored.mapping as usize].get_or_init(|| self.summarize())
        } else {
            self.summarize()
        }
    }

    fn summarize(self) -> Summary {
        let code = self.regions().filter(|counted| counted.region.kind == RegionKind::Code);
        let itself = Tally::of(1, self.count() > 0);
        let regions = Tally::count(code.map(|counted| counted.count > 0));
        let mut summary = Summary { functions: itself, instantiations: itself, regions, ..Summary::default() };
        if let Some(main_id) = self.mapping().main_id {
            let segments = self.segments_in(main_id);
            summary.lines = lines::runs(&segments).map(|run| Tally::of(run.lines.len() as u64, run.count > 0)).sum();
            self.visit_own_branches(|_, branch| summary.branches = summary.branches + branch.tally());
            summary.mcdc = self.decisions().filter(|it| it.decision.file_id == main_id).map(|it| it.tally()).sum();
        }
        summary
    }

    pub(super) fn mapping(self) -> &'a Mapping {
        &self.coverage.tables.mappings[self.stored.mapping as usize]
    }

    /// The path of each file id.
    pub(super) fn paths(self) -> &'a [PathId] {
        &self.coverage.tables.file_lists[self.stored.file_list as usize]
    }

    /// The path of its own text, and where it starts there.
    pub(super) fn definition(self) -> Option<(PathId, Position)> {
        let main_id = self.mapping().main_id?;
        Some((self.paths()[main_id as usize], self.regions_in(main_id).next()?.region.span.start))
    }

    pub(super) fn first_line(self) -> u32 {
        self.mapping().regions[0].span.start.line
    }

    pub(super) fn last_line(self) -> u32 {
        let regions = self.regions_in(self.mapping().regions[0].file_id);
        regions.map(|counted| counted.region.span.end.line).max().unwrap_or_default()
    }

    fn count_at(self, index: usize) -> u64 {
        self.stored.executions.counts.get(index).copied().unwrap_or(0)
    }

    pub(super) fn regions(self) -> impl Iterator<Item = CountedRegion<'a>> {
        self.regions_at(0..self.mapping().regions.len())
    }

    pub(super) fn regions_in(self, file_id: u32) -> impl Iterator<Item = CountedRegion<'a>> {
        self.regions_at(self.mapping().regions_in(file_id))
    }

    fn regions_at(self, indices: Range<usize>) -> impl Iterator<Item = CountedRegion<'a>> {
        let regions = &self.mapping().regions[indices.clone()];
        regions.iter().zip(indices).map(move |(region, index)| CountedRegion { region, count: self.count_at(index) })
    }

    pub(super) fn segments_in(self, file_id: u32) -> Vec<Segment> {
        segments::build(self.regions_in(file_id).map(CountedRegion::counted_span).collect())
    }

    pub(super) fn expansions_in(self, file_id: u32) -> impl Iterator<Item = Expansion<'a>> {
        let sites = self.regions_in(file_id).filter(|counted| counted.region.kind == RegionKind::Expansion);
        sites.map(move |site| Expansion { function: self, site })
    }

    /// The macros that are used in its own text.
    pub(super) fn own_expansions(self) -> impl Iterator<Item = Expansion<'a>> {
        self.mapping().main_id.into_iter().flat_map(move |main_id| self.expansions_in(main_id))
    }

    pub(super) fn branches(self) -> impl Iterator<Item = CountedBranch> {
        self.branches_at(0..self.mapping().branches.len())
    }

    pub(super) fn branches_in(self, file_id: u32) -> impl Iterator<Item = CountedBranch> {
        self.branches_at(self.mapping().branches_in(file_id))
    }

    fn branches_at(self, indices: Range<usize>) -> impl Iterator<Item = CountedBranch> {
        let mapping = self.mapping();
        indices.map(move |index| {
            let branch = &mapping.branches[index];
            let first = mapping.regions.len() + 2 * index;
            let side = |counter, index| (counter != Counter::Zero).then(|| self.count_at(index));
            let Sides { if_true, if_false } = branch.counters;
            let counts = Sides { if_true: side(if_true, first), if_false: side(if_false, first + 1) };
            CountedBranch { span: branch.span, file_id: branch.file_id, is_condition: branch.is_condition, counts }
        })
    }

    /// Calls `visit` with each branch in its own text, and as [`Expansion::visit_branches`] does for its macros.
    pub(super) fn visit_own_branches(self, mut visit: impl FnMut(&[Position], CountedBranch)) {
        if let Some(main_id) = self.mapping().main_id.filter(|_| !self.mapping().branches.is_empty()) {
            self.branches_in(main_id).for_each(|branch| visit(&[], branch));
            let mut route = Vec::new();
            self.expansions_in(main_id).for_each(|expansion| expansion.visit_branches(&mut route, &mut visit));
        }
    }

    pub(super) fn decisions(self) -> impl Iterator<Item = CountedDecision<'a>> {
        self.mapping().decisions.iter().enumerate().map(move |(index, decision)| {
            let vectors = self.stored.executions.vectors.get(index).unwrap_or(TestVectors::NONE);
            CountedDecision { function: self, decision, vectors }
        })
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("name", &self.name().as_bstr()).field("count", &self.count()).finish()
    }
}
