//! The model of one source file, which every format prints and every gate judges.
//!
//! It knows the source as its author does: a function is one place, however often it was compiled, and a line has one
//! count.

use super::count::Count;
use super::instance::{CountedBranch, Instance, InstanceTables, PathId, StoredInstance};
use super::lines::{LineCounts, LineSet};
use super::mapping::{Decision, Position, Span, TestVectors};
use super::steps::Steps;
use super::summary::{CoverageSummary, Ratio};

/// For each line that lies inside functions or macro bodies, the extent of the one that starts last.
pub(super) type InnermostBodies = Steps<u32, Span>;

/// A function as it is written.
pub(super) struct FunctionModel {
    pub start: Position,
    /// The mangled name of one instance, which reports use for the whole function.
    pub name: Box<[u8]>,
    /// How often any instance was called.
    pub calls: u64,
    /// The indices of its instances, in the order of the objects.
    pub instances: Vec<u32>,
    /// How many of its instances were called.
    pub instantiations: Ratio,
    /// Its own lines. Those of the lambdas inside it are theirs.
    pub lines: LineCounts,
    pub is_mismatched: bool,
    pub summary: CoverageSummary,
}

impl FunctionModel {
    /// A function that is known only from a tracefile, or from the text of its source.
    pub fn without_instances(start: Position, name: &[u8], calls: u64, lines: LineCounts) -> Self {
        Self {
            start,
            name: name.into(),
            calls,
            instances: Vec::new(),
            instantiations: Ratio::default(),
            lines,
            is_mismatched: false,
            summary: CoverageSummary::default(),
        }
    }
}

/// A region of code in a function, or in a macro that it uses.
pub(super) struct RegionSite {
    /// Where the function starts.
    pub function: Position,
    /// The line of the function that has the region or uses the macro.
    pub line: u32,
    pub count: Count,
}

/// A branch in a function, or in a macro that it uses.
#[derive(Clone, Copy)]
pub(super) struct BranchSite {
    /// Where the function starts.
    pub function: Position,
    /// Where the function has the branch or uses the macro.
    pub anchor: Position,
    pub is_in_macro: bool,
    /// The source that the span of the branch lies in.
    pub path: PathId,
    /// The branch with its united counts. A side is folded only if it is folded in all the instances.
    pub branch: CountedBranch,
}

impl BranchSite {
    /// Those of `sites` that are on a line. They must be in order of their anchors.
    pub fn on_line(sites: &[Self], line: u32) -> &[Self] {
        let rest = &sites[sites.partition_point(|site| site.anchor.line < line)..];
        &rest[..rest.partition_point(|site| site.anchor.line == line)]
    }
}

/// An MC/DC decision in a function, or in a macro that it uses.
#[derive(Clone)]
pub(super) struct DecisionSite {
    /// Where the function starts.
    pub function: Position,
    /// Where the function has the decision or uses the macro.
    pub anchor: Span,
    mapping: u32,
    index: usize,
    file_list: u32,
    pub vectors: TestVectors,
}

impl DecisionSite {
    /// The decision with this index in one instance, at its own span.
    pub fn new(instance: Instance<'_>, index: usize) -> Self {
        Self {
            function: instance.mapping().regions[0].span.start,
            anchor: instance.mapping().decisions[index].span,
            mapping: instance.stored.mapping,
            index,
            file_list: instance.stored.file_list,
            vectors: instance.vectors_of(index).cloned().unwrap_or_default(),
        }
    }

    /// The same decision as a part of the function at `function`, which has it or uses its macro at `anchor`.
    pub fn placed(self, function: Position, anchor: Span) -> Self {
        Self { function, anchor, ..self }
    }

    pub fn all_of(instance: Instance<'_>) -> impl Iterator<Item = Self> {
        (0..instance.mapping().decisions.len()).map(move |index| Self::new(instance, index))
    }

    pub fn decision<'a>(&self, tables: &'a InstanceTables) -> &'a Decision {
        &tables.mappings[self.mapping as usize].decisions[self.index]
    }

    /// The source of a file id of the decision or of its conditions.
    pub fn path_of(&self, tables: &InstanceTables, file_id: u32) -> PathId {
        tables.file_lists[self.file_list as usize][file_id as usize]
    }

    /// How many conditions were shown to affect the result. Constant ones are not counted.
    pub fn ratio(&self, tables: &InstanceTables) -> Ratio {
        let conditions = self.decision(tables).conditions.iter().enumerate();
        let unfolded = conditions.filter(|(_, condition)| !condition.is_folded);
        Ratio::count(unfolded.map(|(index, _)| self.vectors.pair(index).is_some()))
    }
}

/// All that is known of one source. Each list is in order of source.
#[derive(Default)]
pub(super) struct FileModel {
    /// The lines of its functions, and those of the macro bodies in it that any function uses.
    pub lines: LineCounts,
    pub functions: Vec<FunctionModel>,
    pub regions: Vec<RegionSite>,
    pub branches: Vec<BranchSite>,
    pub decisions: Vec<DecisionSite>,
    /// The instances of its functions that use macros. Those that share a mapping are added up into one.
    pub macro_users: Vec<StoredInstance>,
    pub innermost_bodies: InnermostBodies,
    pub summary: CoverageSummary,
}

impl FileModel {
    pub fn function_at(&self, start: Position) -> Option<&FunctionModel> {
        let index = self.functions.binary_search_by_key(&start, |function| function.start).ok()?;
        Some(&self.functions[index])
    }

    /// How many sides of the branches on a line were taken.
    pub fn branches_on(&self, line: u32) -> Ratio {
        BranchSite::on_line(&self.branches, line).iter().map(|site| site.branch.ratio()).sum()
    }

    /// Takes out `lines`, with the functions, regions, branches and decisions that start on them.
    pub fn remove_lines(&mut self, lines: &LineSet) {
        if lines.is_empty() {
            return;
        }
        self.lines = self.lines.without(lines);
        self.functions.retain(|function| !lines.contains(function.start.line));
        for function in &mut self.functions {
            function.lines = function.lines.without(lines);
        }
        self.regions.retain(|site| !lines.contains(site.line));
        self.remove_branches(lines);
    }

    /// Takes out the branches and decisions that start on `lines`.
    pub fn remove_branches(&mut self, lines: &LineSet) {
        self.branches.retain(|site| !lines.contains(site.anchor.line));
        self.decisions.retain(|site| !lines.contains(site.anchor.start.line));
    }

    /// Works out the summary of the file and of each function from their parts.
    pub fn summarize(&mut self, tables: &InstanceTables) {
        let mut total =
            CoverageSummary { lines: self.lines.ratio(), unknown: self.summary.unknown, ..CoverageSummary::default() };
        for function in &mut self.functions {
            function.summary = CoverageSummary {
                lines: function.lines.ratio(),
                functions: Ratio::of(1, function.calls > 0),
                instantiations: function.instantiations,
                unknown: total.unknown,
                ..CoverageSummary::default()
            };
            total.functions += function.summary.functions;
            total.instantiations += function.instantiations;
        }
        let functions = &mut self.functions;
        let mut add = |start: Position, measure: fn(&mut CoverageSummary) -> &mut Ratio, ratio: Ratio| {
            *measure(&mut total) += ratio;
            if let Ok(index) = functions.binary_search_by_key(&start, |function| function.start) {
                *measure(&mut functions[index].summary) += ratio;
            }
        };
        for site in &self.regions {
            if let Some(count) = site.count.known() {
                add(site.function, |summary| &mut summary.regions, Ratio::of(1, count > 0));
            }
        }
        for site in &self.branches {
            add(site.function, |summary| &mut summary.branches, site.branch.ratio());
        }
        for site in &self.decisions {
            add(site.function, |summary| &mut summary.mcdc, site.ratio(tables));
        }
        self.summary = total;
    }
}
