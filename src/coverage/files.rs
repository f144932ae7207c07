//! Loaded coverage, and its source files.

use std::fmt;
use std::sync::Arc;

use bstr::ByteSlice;

use super::findings::{Doubt, Mismatch, Rules};
use super::instance::{CountedBranch, Expansion, Instance, InstanceTables, PathId, StoredInstance};
use super::lines::{LineCount, LineCounts, LineSet};
use super::model::{BranchSite, DecisionSite, FileModel};
use super::segments::Segment;
use super::sources::{ExclusionRules, FunctionBody, Language, Locator, Selector, SourceLocation, SyntaxTree};
use super::summary::CoverageSummary;
use super::tracefile::{TracedFile, TracefilePlacer};
use super::{llvm_cov, unite};
use crate::diagnostic::Warning;

/// All that is known of one source.
pub(super) struct SourceEntry {
    pub location: SourceLocation,
    /// The indices of the instances that have any body in it, in order.
    pub instances: Vec<u32>,
    /// Its records in the tracefiles that were added.
    pub traced: Vec<Arc<TracedFile>>,
    /// Its functions, if it counts although no program contains it.
    pub unbuilt: Vec<FunctionBody>,
    /// The lines of its test code, if that is left out.
    pub test_lines: LineSet,
    /// The lines that no report counts.
    pub excluded_lines: LineSet,
    /// The lines whose branches and decisions no report counts.
    pub branchless_lines: LineSet,
    /// Empty unless the source is in the report.
    pub model: FileModel,
}

impl SourceEntry {
    pub fn new(location: SourceLocation) -> Self {
        Self {
            location,
            instances: Vec::new(),
            traced: Vec::new(),
            unbuilt: Vec::new(),
            test_lines: LineSet::default(),
            excluded_lines: LineSet::default(),
            branchless_lines: LineSet::default(),
            model: FileModel::default(),
        }
    }

    pub fn has_coverage(&self) -> bool {
        !(self.instances.is_empty() && self.traced.is_empty() && self.unbuilt.is_empty())
    }

    /// Takes `lines` out of the model and its totals.
    pub fn exclude(&mut self, lines: &LineSet, tables: &InstanceTables) {
        self.excluded_lines = self.excluded_lines.union(lines);
        self.model.remove_lines(lines);
        self.model.remove_branches(&self.branchless_lines);
        self.model.summarize(tables);
    }

    pub fn counts_branches_on(&self, line: u32) -> bool {
        !self.excluded_lines.contains(line) && !self.branchless_lines.contains(line)
    }

    /// Whether a tracefile says that the line ran. The region counts from the objects are then incomplete for that
    /// line.
    pub fn ran_elsewhere(&self, line: u32) -> bool {
        self.traced.iter().any(|traced| traced.lines.any_has_run(line..line + 1))
    }
}

/// The sources of some programs, with how often each part of them ran.
pub struct Coverage {
    pub(super) rules: Rules,
    pub(super) exclusion_rules: ExclusionRules,
    pub(super) tables: InstanceTables,
    /// In the order of the objects.
    pub(super) instances: Vec<StoredInstance>,
    /// Which instances pass the filter on functions, if there is one.
    pub(super) kept_instances: Option<Vec<bool>>,
    /// All known sources, indexed by [`PathId`].
    pub(super) sources: Vec<SourceEntry>,
    /// The sources of the report, in order.
    pub(super) files: Vec<PathId>,
    /// Whether `files` has all sources although some were named. `llvm-cov` does that if the named ones have no
    /// coverage.
    pub(super) ignores_named_sources: bool,
    pub(super) locator: Locator,
    pub(super) selector: Selector,
    /// Whether the profile only tells if code ran, and not how often.
    pub(super) has_single_byte_counters: bool,
    pub(super) mismatches: Vec<Mismatch>,
    pub(super) notes: Vec<Warning>,
    pub(super) warnings: Vec<Warning>,
    pub(super) doubts: Vec<Doubt>,
}

impl Coverage {
    /// The selected sources that hold code. They are in the order in which they were named, or else in that of their
    /// paths.
    pub fn files(&self) -> impl ExactSizeIterator<Item = SourceFile<'_>> {
        self.files.iter().map(|&id| self.file(id))
    }

    /// The functions that are not known to have run because the profile does not fit them, in the order of the objects.
    pub fn mismatches(&self) -> &[Mismatch] {
        &self.mismatches
    }

    /// Notes on what has changed the totals as intended, such as exclusion markers and skipped programs.
    pub fn notes(&self) -> &[Warning] {
        &self.notes
    }

    /// What the coverage leaves out, apart from its [`doubts`](Self::doubts).
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The reasons why its totals may not be those of the code that the caller means.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// Whether the compiler recorded branches at all, in or outside the report.
    pub(crate) fn records_branches(&self) -> bool {
        self.tables.mappings.iter().any(|mapping| !mapping.branches.is_empty())
    }

    /// Whether the compiler recorded MC/DC decisions at all.
    pub(crate) fn records_decisions(&self) -> bool {
        self.tables.mappings.iter().any(|mapping| !mapping.decisions.is_empty())
    }

    /// Removes from the report the sources whose code has all been excluded.
    pub(super) fn drop_emptied_files(&mut self) {
        self.files.retain(|&id| {
            let SourceEntry { excluded_lines, model, .. } = &self.sources[id as usize];
            excluded_lines.is_empty() || !model.lines.is_empty() || !model.functions.is_empty()
        });
    }

    /// The lines that would count if a program contained `source`, or `None` if its `text` cannot be parsed.
    pub(super) fn lines_if_unbuilt(&self, source: &SourceLocation, text: &[u8]) -> Option<LineSet> {
        let tree = SyntaxTree::parse(text, Language::of(&source.local)?)?;
        let lines = LineSet::overlaid(tree.function_bodies().into_iter().map(|body| body.lines).collect(), |(), ()| ());
        let exclusions = self.exclusion_rules.apply(source, text).unwrap_or_default();
        Some(lines.without(&exclusions.test_lines).without(&exclusions.marked.lines))
    }

    pub(super) fn tracefile_placer(&self) -> TracefilePlacer<'_> {
        let known = self.sources.iter().filter(|source| source.has_coverage()).map(|source| &source.location.real[..]);
        TracefilePlacer { locator: &self.locator, checkout: self.selector.checkout(), known: known.collect() }
    }

    pub(crate) fn ignores_named_sources(&self) -> bool {
        self.ignores_named_sources
    }

    pub(super) fn file(&self, id: PathId) -> SourceFile<'_> {
        SourceFile { coverage: self, id }
    }

    pub(super) fn instance(&self, index: u32) -> Instance<'_> {
        Instance { tables: &self.tables, stored: &self.instances[index as usize] }
    }

    pub(super) fn keeps(&self, instance: u32) -> bool {
        self.kept_instances.as_ref().is_none_or(|kept| kept[instance as usize])
    }

    /// The lines of one body of an instance.
    pub(super) fn body_lines(&self, instance: Instance<'_>, file_id: u32) -> LineCounts {
        let source = &self.sources[instance.paths()[file_id as usize] as usize];
        match self.rules {
            Rules::Exact => {
                unite::body_lines(instance, file_id, &source.model.innermost_bodies).without(&source.excluded_lines)
            }
            Rules::Llvm => llvm_cov::lines_of(&self.body_segments(instance, file_id)),
        }
    }

    /// The segments of one body of an instance.
    pub(super) fn body_segments(&self, instance: Instance<'_>, file_id: u32) -> Vec<Segment> {
        match self.rules {
            Rules::Exact => unite::body_segments(instance, file_id),
            Rules::Llvm => llvm_cov::segments_of(instance.regions_in(file_id)),
        }
    }
}

impl fmt::Debug for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Coverage").field("files", &self.files.len()).finish_non_exhaustive()
    }
}

/// A file that holds functions, or macros that they use.
#[derive(Clone, Copy)]
pub struct SourceFile<'a> {
    pub(super) coverage: &'a Coverage,
    pub(super) id: PathId,
}

impl<'a> SourceFile<'a> {
    /// The path that reports give it.
    pub fn path(self) -> &'a [u8] {
        &self.location().shown
    }

    /// How much of it ran.
    pub fn summary(self) -> CoverageSummary {
        self.model().summary
    }

    /// The lines that hold code, in order.
    pub fn lines(self) -> Vec<LineCount> {
        self.model().lines.each().collect()
    }

    /// How many of its lines hold code whose count is unknown. They are in no total.
    pub fn unknown_lines(self) -> u64 {
        self.model().lines.unknown_lines()
    }

    pub(super) fn entry(self) -> &'a SourceEntry {
        &self.coverage.sources[self.id as usize]
    }

    pub(super) fn location(self) -> &'a SourceLocation {
        &self.entry().location
    }

    pub(super) fn model(self) -> &'a FileModel {
        &self.entry().model
    }

    /// The instances that have any body in it and pass the filter, with their indices.
    pub(super) fn indexed_instances(self) -> impl Iterator<Item = (u32, Instance<'a>)> {
        self.unfiltered_instances().filter(move |&(index, _)| self.coverage.keeps(index))
    }

    /// The instances that have any body in this file, before the filter on functions. An instance that starts in test
    /// code is left out whole, since rustdoc maps the end of a documentation test past its comment.
    pub(super) fn unfiltered_instances(self) -> impl Iterator<Item = (u32, Instance<'a>)> {
        let test_lines = &self.entry().test_lines;
        let is_test = move |instance: Instance<'_>| {
            !test_lines.is_empty() && instance.is_defined_in(self.id) && test_lines.contains(instance.first_line())
        };
        let all = self.entry().instances.iter().map(move |&index| (index, self.coverage.instance(index)));
        all.filter(move |&(_, instance)| !is_test(instance))
    }

    pub(super) fn instances(self) -> Vec<Instance<'a>> {
        self.indexed_instances().map(|(_, instance)| instance).collect()
    }

    /// The indices of the instances of its own functions, in the order of the objects.
    pub(super) fn own_instance_indices(self) -> Vec<u32> {
        let mut indices: Vec<_> = self.model().functions.iter().flat_map(|it| &it.instances).copied().collect();
        indices.sort_unstable();
        indices
    }

    pub(super) fn own_instances(self) -> impl Iterator<Item = Instance<'a>> {
        self.own_instance_indices().into_iter().map(move |index| self.coverage.instance(index))
    }

    /// The points at which the count changes, inside lines too.
    pub(super) fn segments(self) -> Vec<Segment> {
        match self.coverage.rules {
            Rules::Exact => unite::file_segments(&self.instances(), self.id),
            Rules::Llvm => llvm_cov::file_segments(&self.instances(), self.id),
        }
    }

    /// The macros that its own functions use directly. `llvm-cov` lists each use once for every instance.
    pub(super) fn expansions(self) -> Vec<Expansion<'a>> {
        if self.coverage.rules == Rules::Llvm {
            return self.own_instances().flat_map(Instance::own_expansions).collect();
        }
        let users = self.model().macro_users.iter().map(|stored| Instance { tables: &self.coverage.tables, stored });
        let is_counted = |it: &Expansion<'_>| !self.entry().excluded_lines.contains(it.site.region.span.start.line);
        users.flat_map(Instance::own_expansions).filter(is_counted).collect()
    }

    /// The branches that are written in it. `llvm-cov` lists those of each instance, and those in the bodies of macros.
    pub(super) fn written_branches(self) -> Vec<CountedBranch> {
        let is_written_here = |site: &&BranchSite| !site.is_in_macro;
        match self.coverage.rules {
            Rules::Exact => self.model().branches.iter().filter(is_written_here).map(|site| site.branch).collect(),
            Rules::Llvm => llvm_cov::branches_in(&self.instances(), self.id),
        }
    }

    /// Its decisions. `llvm-cov` lists those of each instance, and those of a macro where the macro is defined.
    pub(super) fn listed_decisions(self) -> Vec<DecisionSite> {
        match self.coverage.rules {
            Rules::Exact => self.model().decisions.clone(),
            Rules::Llvm => llvm_cov::decisions_in(&self.instances(), self.id),
        }
    }
}

impl fmt::Debug for SourceFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SourceFile").field(&self.path().as_bstr()).finish()
    }
}
