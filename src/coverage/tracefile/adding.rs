//! Adding the record of a tracefile to the model of a source. The two have only line numbers in common.

use hashbrown::HashMap;

use super::read::{TracedFile, TracedFunction};
use crate::coverage::count::Count;
use crate::coverage::instance::{CountedBranch, InstanceTables, PathId};
use crate::coverage::lines::LineCounts;
use crate::coverage::mapping::{Position, Sides, Span};
use crate::coverage::model::{BranchSite, FileModel, FunctionModel};
use crate::coverage::summary::{Measure, Ratio};

pub(in crate::coverage) fn add_traced_file(
    model: &mut FileModel,
    traced: &TracedFile,
    path: PathId,
    tables: &InstanceTables,
) {
    if model.lines.is_empty() {
        model.summary.set_unknown(Measure::Instantiations);
    }
    drop_unknown_measures(model, &traced.lines, tables);
    match &traced.functions {
        Some(functions) => add_functions(model, functions, &traced.lines),
        None if model.lines.is_empty() => model.summary.set_unknown(Measure::Functions),
        None => {}
    }
    for function in &mut model.functions {
        function.lines = sum_on_own_lines(&function.lines, &traced.lines);
        // A function was called if its first line ran, unless that line is also one of the function around it.
        let first_line = traced.lines.count_of(function.start.line).unwrap_or(0);
        if traced.functions.is_none() && model.innermost_bodies.at(function.start.line).is_none() {
            function.calls = function.calls.saturating_add(first_line);
        }
    }
    if traced.ways.is_none() && model.lines.is_empty() {
        model.summary.set_unknown(Measure::Branches);
    }
    model.lines = model.lines.merged(&traced.lines, |own, traced| own.into_iter().chain(traced).reduce(Count::plus));
    add_branches(model, traced.ways.as_deref().unwrap_or_default(), path);
}

fn sum_on_own_lines(own: &LineCounts, traced: &LineCounts) -> LineCounts {
    let mut sum = LineCounts::default();
    for (lines, own_count) in own.runs() {
        for (piece, traced_count) in traced.within(lines) {
            sum.push_run(piece, own_count.plus(traced_count.unwrap_or(Count::ZERO)));
        }
    }
    sum
}

/// Drops the regions or the decisions of a file if the tracefile makes them unknown. It has neither, so one that never
/// ran in the objects may have run there, if its line did.
fn drop_unknown_measures(model: &mut FileModel, traced: &LineCounts, tables: &InstanceTables) {
    let ran_there = |line: u32| traced.at(line).is_some_and(Count::has_run);
    if model.lines.is_empty() || model.regions.iter().any(|site| !site.count.has_run() && ran_there(site.line)) {
        model.regions.clear();
        model.summary.set_unknown(Measure::Regions);
    }
    let mut decisions = model.decisions.iter();
    if model.lines.is_empty()
        || decisions.any(|site| site.ratio(tables).missed() > 0 && ran_there(site.anchor.start.line))
    {
        model.decisions.clear();
        model.summary.set_unknown(Measure::Mcdc);
    }
}

fn add_functions(model: &mut FileModel, functions: &[TracedFunction], traced_lines: &LineCounts) {
    let mut new_functions = Vec::new();
    let mut groups = functions.chunk_by(|left, right| left.line == right.line).peekable();
    while let Some(on_line) = groups.next() {
        let line = on_line[0].line;
        let next_start = groups.peek().map_or(u32::MAX, |next| next[0].line);
        let own = own_functions(model, line, next_start, traced_lines);
        if !own.is_empty() {
            add_calls(own, on_line);
            continue;
        }
        for (column, function) in (1..).zip(on_line) {
            let end = function.last_line.map_or(next_start, |last| next_start.min(last + 1));
            // Of several functions that start on one line, only the last gets the following lines, to avoid quadratic
            // work.
            let end = if column as usize == on_line.len() { end } else { line + 1 };
            // The lines get their counts later, together with those of the other functions.
            let lines = traced_lines.part(line..end).filled_with(Count::ZERO);
            new_functions.push(FunctionModel::without_instances(
                Position { line, column },
                &function.name,
                function.calls,
                lines,
            ));
        }
    }
    model.functions.append(&mut new_functions);
    model.functions.sort_by_key(|function| function.start);
}

/// The functions of the model that start on `line`. GCC starts a function at its name, and Clang at its brace.
fn own_functions<'m>(
    model: &'m mut FileModel,
    line: u32,
    next_start: u32,
    traced: &LineCounts,
) -> &'m mut [FunctionModel] {
    let first = model.functions.partition_point(|function| function.start.line < line);
    let start = model.functions.get(first).map_or(u32::MAX, |function| function.start.line);
    let has_code = |lines: &LineCounts, from: u32| lines.within(from..start).any(|(_, count)| count.is_some());
    if start > line && (start >= next_start || has_code(&model.lines, line) || has_code(traced, line + 1)) {
        return &mut [];
    }
    let rest = &mut model.functions[first..];
    let length = rest.partition_point(|function| function.start.line == start);
    &mut rest[..length]
}

/// Adds the calls of the functions on one line. Names differ between compilers and between builds of Rust, so functions
/// are matched by name where that works, and otherwise by order.
fn add_calls(own: &mut [FunctionModel], traced: &[TracedFunction]) {
    let by_name: HashMap<_, _> = own.iter().zip(0..).map(|(function, index)| (function.name.to_vec(), index)).collect();
    for (order, function) in traced.iter().enumerate() {
        let by_order = if own.len() == traced.len() { order } else { 0 };
        let own = &mut own[by_name.get(&function.name).copied().unwrap_or(by_order)];
        own.calls = own.calls.saturating_add(function.calls);
        own.instantiations = Ratio { covered: own.instantiations.covered.max(own.calls.min(1)), ..own.instantiations };
    }
}

/// Adds the branch outcomes, called ways, of a tracefile. Those of a line are matched by their order. If the two
/// compilers give a line different numbers of them, the list with the better coverage is kept.
fn add_branches(model: &mut FileModel, ways: &[(u32, Count)], path: PathId) {
    let own = std::mem::take(&mut model.branches);
    let mut own_lines = own.chunk_by(|left, right| left.anchor.line == right.anchor.line).peekable();
    for on_line in ways.chunk_by(|left, right| left.0 == right.0) {
        let line = on_line[0].0;
        while let Some(earlier) = own_lines.next_if(|sites| sites[0].anchor.line < line) {
            model.branches.extend(earlier);
        }
        let mut sites = own_lines.next_if(|sites| sites[0].anchor.line == line).unwrap_or_default().to_vec();
        let counts: Vec<_> = on_line.iter().map(|&(_, count)| count).collect();
        if !add_ways(&mut sites, &counts) {
            let ours: Ratio = sites.iter().map(|site| site.branch.ratio()).sum();
            let theirs = Ratio::count(counts.iter().map(|count| count.has_run()));
            if sites.is_empty() || theirs.percent() > ours.percent() {
                let before = model.functions.partition_point(|function| function.start.line <= line);
                let around = model.functions[..before].last().map(|function| function.start);
                sites = traced_sites(
                    sites.first().map(|site| site.function).or(around).unwrap_or_default(),
                    line,
                    &counts,
                    path,
                );
            }
        }
        model.branches.extend(sites);
    }
    model.branches.extend(own_lines.flatten());

    for sites in model.branches.chunk_by_mut(|left, right| left.anchor.line == right.anchor.line) {
        let has_run = model.lines.at(sites[0].anchor.line).is_some_and(Count::has_run);
        // The line has run, so it went some way, but nothing says which.
        if has_run && sites.iter().all(|site| site.branch.ratio().covered == 0) {
            for side in sides_of(sites).flatten() {
                *side = Count::at_least(0);
            }
            model.summary.set_unknown(Measure::Branches);
        }
    }
}

fn sides_of(sites: &mut [BranchSite]) -> impl Iterator<Item = &mut Option<Count>> {
    sites.iter_mut().flat_map(|site| [&mut site.branch.counts.if_true, &mut site.branch.counts.if_false])
}

/// Adds `counts` to the sides of `sites`, and returns false if their numbers differ. The counts may include the folded
/// sides, as those from `llvm-cov` do.
fn add_ways(sites: &mut [BranchSite], counts: &[Count]) -> bool {
    let lists_folded = counts.len() == 2 * sites.len();
    let sides: Vec<_> = sides_of(sites).filter(|side| lists_folded || side.is_some()).collect();
    if sides.len() != counts.len() {
        return false;
    }
    for (side, &count) in sides.into_iter().zip(counts) {
        *side = side.map(|own| own.plus(count));
    }
    true
}

/// A tracefile does not say where on its line a branch is, so each spans the whole line.
fn traced_sites(function: Position, line: u32, counts: &[Count], path: PathId) -> Vec<BranchSite> {
    let span = Span { start: Position { line, column: 1 }, end: Position { line, column: Position::END_OF_LINE } };
    let site = |pair: &[Count]| {
        let counts = Sides { if_true: pair.first().copied(), if_false: pair.get(1).copied() };
        let branch = CountedBranch { span, file_id: 0, is_condition: false, counts };
        BranchSite { function, anchor: span.start, is_in_macro: false, path, branch }
    };
    counts.chunks(2).map(site).collect()
}
