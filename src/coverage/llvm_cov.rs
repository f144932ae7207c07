//! The rules by which `llvm-cov` 22 counts, faults included. [`Rules::Llvm`] uses them in place of `load::assign` and
//! `unite`, so that users and tests can compare the bytes of the two tools.

use hashbrown::HashSet;
use rayon::prelude::*;

use super::count::Count;
use super::findings::{Findings, MismatchCause, Rules};
use super::instance::{CountedBranch, CountedRegion, Executions, Instance, PathId, Standing, StoredInstance};
use super::lines::LineCounts;
use super::load::{Counts, DecodedRecord, ProfileRecord, Records};
use super::mapping::{Position, RegionKind};
use super::model::{DecisionSite, FileModel};
use super::segments::{self, LineSegments, Segment};
use super::summary::{CoverageSummary, Ratio};
use crate::diagnostic::Result;

/// In a profile for PGO, this bit of a hash marks a record as context-sensitive. LLVM looks at it for coverage too,
/// where it is as random as the others, and takes a function for absent if the bit differs.
const CONTEXT_SENSITIVE_HASH: u64 = 1 << 60;

enum RecordFate {
    Counted(Option<Box<Executions>>),
    Mismatched(MismatchCause),
    Dropped,
}

/// The records that `CoverageMapping::loadFunctionRecord` keeps: the first of each name and list of paths that does not
/// mismatch the profile. That may be a placeholder, which then hides a function that ran.
pub(super) fn instances(
    records: &Records,
    counts: &Counts<'_>,
    findings: &mut Findings,
) -> Result<Vec<StoredInstance>> {
    records.check_programs(counts, findings)?;
    let ids = records.in_object_order();
    let fate = |&id: &usize| fate_of(records.get(id), counts).map_err(|error| records.blame(error, id));
    let fates: Vec<_> = ids.par_iter().map(fate).collect();
    let mut seen = HashSet::with_capacity(ids.len());
    let mut instances = Vec::new();
    for (id, fate) in ids.into_iter().zip(fates) {
        match fate? {
            RecordFate::Counted(executions) if seen.insert((records.shown_name(id), records.get(id).file_list)) => {
                instances.push(records.instance(id, Standing::Counted, executions));
            }
            RecordFate::Mismatched(cause) => findings.mismatches.push(records.mismatch(id, cause)),
            RecordFate::Counted(_) | RecordFate::Dropped => {}
        }
    }
    Ok(instances)
}

fn fate_of(record: DecodedRecord<'_>, counts: &Counts<'_>) -> Result<RecordFate> {
    if record.is_shadowed {
        return Ok(RecordFate::Dropped);
    }
    let found = counts.lookup(record.name, record.name_hash)?;
    let has_other_hash = found.iter().any(|other| (other.hash ^ record.hash) & CONTEXT_SENSITIVE_HASH == 0);
    let was_called = |own: &ProfileRecord| own.counters.first().is_some_and(|first| first.get() > 0);
    Ok(match ProfileRecord::with_hash(&found, record.hash) {
        Some(own) if record.mapping.is_lone_zero() && was_called(own) => RecordFate::Dropped,
        Some(own) if own.fits(record.mapping) => RecordFate::Counted(own.executions(record.mapping, Rules::Llvm)?),
        Some(_) => RecordFate::Mismatched(MismatchCause::TooFewCounters),
        None if !has_other_hash => RecordFate::Counted(None),
        None if record.is_placeholder() => RecordFate::Mismatched(MismatchCause::Unused),
        None => RecordFate::Mismatched(MismatchCause::OtherBuild),
    })
}

/// The segments of `regions`, after those with one span have been added up.
pub(super) fn segments_of<'a>(regions: impl Iterator<Item = CountedRegion<'a>>) -> Vec<Segment> {
    let mut regions: Vec<_> = regions.map(|it| (it.region.span, it.region.kind, it.count.or_zero())).collect();
    regions.sort_unstable_by_key(|&(span, kind, _)| segments::nesting_order(span, kind));
    regions.dedup_by(|(span, kind, count), (first_span, first_kind, sum)| {
        if span == first_span && kind == first_kind {
            *sum = sum.wrapping_add(*count);
        }
        span == first_span
    });
    let outlines: Vec<_> = regions.iter().map(|&(span, kind, _)| (span, kind)).collect();
    let mut segments: Vec<Segment> = Vec::new();
    for boundary in segments::flatten(&outlines) {
        let region = boundary.region.map(|index| regions[index]);
        let count = region.filter(|&(_, kind, _)| kind != RegionKind::Skipped).map(|(.., count)| count);
        let repeats_last = segments.last().is_some_and(|last| !last.is_entry && last.count == count);
        if region.is_none() || boundary.is_entry || !repeats_last {
            let is_gap = region.is_some_and(|(_, kind, _)| kind == RegionKind::Gap);
            segments.push(Segment { start: boundary.start, count, is_entry: boundary.is_entry, is_gap });
        }
    }
    segments
}

/// The segments of all that `instances` have in a source.
pub(super) fn file_segments(instances: &[Instance<'_>], path: PathId) -> Vec<Segment> {
    segments_of(instances.iter().flat_map(|&it| it.file_ids_in(path).flat_map(move |id| it.regions_in(id))))
}

pub(super) fn lines_of(segments: &[Segment]) -> LineCounts {
    let mut lines = LineCounts::default();
    let mut carried: Option<&Segment> = None;
    for on_line in segments.chunk_by(|left, right| left.start.line == right.start.line) {
        let line = on_line[0].start.line;
        if let Some(&Segment { start, count: Some(count), .. }) = carried {
            lines.push_run(start.line + 1..line, Count::exactly(count));
        }
        if let Some(count) = (LineSegments { carried, segments: on_line }).count_as_in_llvm() {
            lines.push_run(line..line + 1, Count::exactly(count));
        }
        carried = on_line.last();
    }
    lines
}

/// The `FunctionCoverageSummary` of one instance.
pub(super) fn summary_of(instance: Instance<'_>) -> CoverageSummary {
    let code = instance.regions().filter(|counted| counted.region.kind == RegionKind::Code);
    let itself = Ratio::of(1, instance.calls() > 0);
    let regions = Ratio::count(code.map(|counted| counted.count.has_run()));
    let mut summary = CoverageSummary { functions: itself, instantiations: itself, regions, ..Default::default() };
    let Some(main_id) = instance.mapping().main_id else { return summary };
    summary.lines = lines_of(&segments_of(instance.regions_in(main_id))).ratio();
    summary.branches = instance.branches_in(main_id).map(|branch| branch.ratio()).sum();
    for expansion in instance.own_expansions() {
        expansion.visit_branches(&mut Vec::new(), &mut |_, branch| summary.branches += branch.ratio());
    }
    let own_decisions = DecisionSite::all_of(instance).filter(|it| it.decision(instance.tables).file_id == main_id);
    summary.mcdc = own_decisions.map(|site| site.ratio(instance.tables)).sum();
    summary
}

/// Replaces the lines and totals of a model. A function takes the best figures among its instances, not their union,
/// and a file adds up its functions, so its totals need not be those of its lines.
///
/// `instances` are those in the report, and `all` also those that a filter has left out, which still count as calls.
pub(super) fn recount(model: &mut FileModel, instances: &[(u32, Instance<'_>)], all: &[Instance<'_>], path: PathId) {
    let called = all.iter().filter(|instance| instance.calls() > 0);
    let called: HashSet<_> = called.filter_map(|instance| instance.definition()).collect();
    let best = |ours: Ratio, theirs: Ratio| Ratio {
        covered: ours.covered.max(theirs.covered),
        total: ours.total.max(theirs.total),
    };
    for function in &mut model.functions {
        let functions = Ratio::of(1, called.contains(&(path, function.start)));
        let mut summary = CoverageSummary { functions, instantiations: function.instantiations, ..Default::default() };
        let members = function.instances.iter().filter_map(|own| instances.binary_search_by_key(own, |it| it.0).ok());
        for member in members.map(|index| summary_of(instances[index].1)) {
            summary.lines = best(summary.lines, member.lines);
            summary.regions = best(summary.regions, member.regions);
            summary.branches = best(summary.branches, member.branches);
            summary.mcdc = best(summary.mcdc, member.mcdc);
        }
        function.summary = summary;
    }
    model.summary = model.functions.iter().map(|function| function.summary).sum();
    model.lines = lines_of(&file_segments(&instances.iter().map(|it| it.1).collect::<Vec<_>>(), path));
    model.branches.retain(|site| site.branch.is_live());
}

/// The branches of `instances` that lie in a source, one for each instance and each use of a macro.
pub(super) fn branches_in(instances: &[Instance<'_>], path: PathId) -> Vec<CountedBranch> {
    instances
        .iter()
        .flat_map(|&it| it.branches().filter(move |branch| it.paths()[branch.file_id as usize] == path))
        .collect()
}

/// The decisions of `instances` that lie in a source, one for each instance and each use of a macro.
pub(super) fn decisions_in(instances: &[Instance<'_>], path: PathId) -> Vec<DecisionSite> {
    let lies_here =
        |it: Instance<'_>, site: &DecisionSite| it.paths()[site.decision(it.tables).file_id as usize] == path;
    instances.iter().flat_map(|&it| DecisionSite::all_of(it).filter(move |site| lies_here(it, site))).collect()
}

/// The line and the two counts of each branch in lcov.
///
/// A macro's branches are listed at its definition and again at its use, where they are all added into one. Folded
/// sides are listed as never taken, and counts are cut to 32 bits.
pub(super) fn lcov_branches(
    instances: &[Instance<'_>],
    path: PathId,
    adds_instances: bool,
) -> Vec<(u32, [Option<u64>; 2])> {
    // Each branch is keyed by the starts of the macro uses that lead to it. Its index in its list orders equal keys.
    let mut listed: Vec<(Vec<Position>, usize, [u64; 2])> = Vec::new();
    let counts_of = |branch: CountedBranch| branch.known_counts().map(Option::unwrap_or_default);
    for (index, branch) in branches_in(instances, path).into_iter().filter(CountedBranch::is_live).enumerate() {
        listed.push((vec![branch.span.start], index, counts_of(branch)));
    }
    let mut index = 0;
    for expansion in instances.iter().filter(|it| it.is_defined_in(path)).flat_map(|it| it.own_expansions()) {
        expansion.visit_branches(&mut Vec::new(), &mut |route, branch| {
            if branch.is_live() {
                listed.push((route.to_vec(), index, counts_of(branch)));
            }
            index += 1;
        });
    }
    listed.sort_by(|left, right| (&left.0, left.1).cmp(&(&right.0, right.1)));
    if adds_instances {
        listed.dedup_by(|(key, _, counts), (first_key, _, sums)| {
            if key == first_key {
                *sums = [sums[0].wrapping_add(counts[0]), sums[1].wrapping_add(counts[1])];
            }
            key == first_key
        });
    }
    listed
        .into_iter()
        .map(|(key, _, counts)| (key[0].line, counts.map(|count| Some(count & u64::from(u32::MAX)))))
        .collect()
}
