//! Loading coverage, step by step.
//!
//! ```text
//! read the objects -> give each instance its counts -> select sources -> read them -> unite -> leave out -> summarize
//! ```

use bstr::ByteSlice;
use hashbrown::HashSet;
use rayon::prelude::*;

use super::files::{Coverage, SourceEntry, SourceFile};
use super::findings::{Doubt, DoubtKind, Findings, MismatchCause, Rules};
use super::instance::{Instance, PathId};
use super::lines::LineSet;
use super::load::{Counts, LoadOptions, Object, OldestBuild, read_records};
use super::model::FileModel;
use super::sources::{Locator, Selector, read_source};
use super::summary::CoverageSummary;
use super::{llvm_cov, unite};
use crate::diagnostic::{Remedy, Result, Warning, WarningKind, counted};
use crate::text::demangle;

impl Coverage {
    /// Reads the mappings of `objects`, applies `counts` to them, and unites all the builds of each function.
    pub fn load(objects: &[Object], counts: &Counts<'_>, options: &LoadOptions) -> Result<Self> {
        let rules = options.rules;
        let locator = Locator::new(rules, &options.moved_sources);
        let selector = Selector::new(&options.sources, rules, &locator);
        let mut findings = Findings::default();
        let records = read_records(objects, counts, options, &locator, &mut findings)?;
        let (instances, oldest_builds) = rayon::join(
            || match rules {
                Rules::Exact => records.instances(counts, &mut findings),
                Rules::Llvm => llvm_cov::instances(&records, counts, &mut findings),
            },
            || records.oldest_builds(),
        );
        // A profile that was cut while it was read would look damaged.
        counts.check_unchanged()?;
        let (tables, locations) = records.into_tables();
        let entry = |location| SourceEntry {
            location,
            instances: Vec::new(),
            excluded_lines: LineSet::default(),
            model: FileModel::default(),
        };
        let mut coverage = Self {
            rules,
            tables,
            instances: instances?,
            kept_instances: None,
            sources: locations.into_iter().map(entry).collect(),
            files: Vec::new(),
            ignores_named_sources: false,
            locator,
            selector,
            has_single_byte_counters: counts.has_single_byte_counters(),
            mismatches: Vec::new(),
            warnings: Vec::new(),
            doubts: Vec::new(),
        };
        coverage.index_instances();
        coverage.select_files(&mut findings);
        let line_totals = coverage.read_sources();
        coverage.build_models();
        coverage.doubt_outdated_sources(&oldest_builds, &line_totals, &mut findings);
        coverage.keep_findings(findings);
        Ok(coverage)
    }

    /// Leaves only the functions that `keep` accepts, by the mangled name of an instance and by their summary.
    ///
    /// Every report then counts only those, and annotated source shows them in place of whole files.
    pub fn retain_functions(&mut self, keep: impl Fn(&[u8], &CoverageSummary) -> bool + Sync) {
        let is_kept = |index: u32| {
            let instance = self.instance(index);
            let Some((path, start)) = instance.definition().filter(|_| self.keeps(index)) else { return false };
            match (self.rules, self.sources[path as usize].model.function_at(start)) {
                (Rules::Exact, Some(function)) => keep(instance.name(), &function.summary),
                (Rules::Llvm, Some(_)) => keep(instance.name(), &llvm_cov::summary_of(instance)),
                (_, None) => false,
            }
        };
        self.kept_instances = Some((0..self.instances.len() as u32).into_par_iter().map(is_kept).collect());
        self.build_models();
    }

    fn index_instances(&mut self) {
        for (index, instance) in (0..).zip(&self.instances) {
            for &path in &self.tables.file_lists[instance.file_list as usize] {
                let known = &mut self.sources[path as usize].instances;
                if known.last() != Some(&index) {
                    known.push(index);
                }
            }
        }
    }

    fn select_files(&mut self, findings: &mut Findings) {
        let with_code = (0..).zip(&self.sources).filter(|(_, source)| source.has_coverage());
        let mut candidates: Vec<_> = with_code.map(|(id, source)| (id, &source.location)).collect();
        candidates.sort_unstable_by_key(|(_, location)| (&location.shown, &location.real));
        (self.files, self.ignores_named_sources) = self.selector.select(&candidates, findings);
    }

    /// The sources of the report, each once.
    fn distinct_files(&self) -> Vec<PathId> {
        let mut seen = HashSet::new();
        self.files.iter().copied().filter(|&id| seen.insert(id)).collect()
    }

    /// Returns how many lines each source has, as far as they can be read.
    fn read_sources(&mut self) -> Vec<(PathId, u32)> {
        let count_lines = |id: PathId| {
            let text = read_source(&self.sources[id as usize].location.local.to_path_lossy()).ok()?;
            // Compilers also take a carriage return alone for the end of a line.
            let lone_returns = memchr::memchr_iter(b'\r', &text).filter(|&at| text.get(at + 1) != Some(&b'\n')).count();
            Some((id, u32::try_from(text.lines().count() + lone_returns).ok()?))
        };
        self.distinct_files().into_par_iter().filter_map(count_lines).collect()
    }

    fn build_models(&mut self) {
        let files = self.distinct_files();
        let models: Vec<_> = files.par_iter().with_max_len(1).map(|&id| build_model(self.file(id))).collect();
        for (id, model) in files.into_iter().zip(models) {
            self.sources[id as usize].model = model;
        }
    }

    /// A source that has changed since it was compiled has other lines than the report says.
    fn doubt_outdated_sources(
        &mut self,
        builds: &[Option<OldestBuild>],
        line_totals: &[(PathId, u32)],
        findings: &mut Findings,
    ) {
        for &(id, line_total) in line_totals {
            let source = &mut self.sources[id as usize];
            let Some(build) = &builds[id as usize] else { continue };
            let lines_compiled = source.model.lines.end().map_or(0, |end| end - 1);
            // `llvm-cov` counts the line after the last of a file that is included in a function.
            let is_too_short = lines_compiled > line_total + u32::from(self.rules == Rules::Llvm);
            // The time of another copy of the source says nothing.
            let is_newer = !source.location.is_moved && source.location.modified > Some(build.modified);
            let finding = if is_too_short {
                format!(
                    "it has {}, but {} was built from one with {lines_compiled}",
                    counted(line_total, "line"),
                    build.name
                )
            } else if is_newer {
                format!("it has changed since {} was built", build.name)
            } else {
                continue;
            };
            if is_too_short && self.rules == Rules::Exact {
                source.excluded_lines = LineSet::over(line_total + 1..u32::MAX, ());
                source.model.remove_lines(&source.excluded_lines);
                source.model.summarize(&self.tables);
            }
            let warning = Warning::new(WarningKind::HashMismatch, finding).with_remedy(Remedy::RunAgain);
            let warning = warning.in_input(&source.location.shown.to_str_lossy(), 0);
            findings.doubts.push(Doubt::new(DoubtKind::Outdated, warning).about(id, 0..u32::MAX));
        }
    }

    /// Keeps the findings that are about the sources of the report.
    fn keep_findings(&mut self, findings: Findings) {
        let Findings { mut warnings, source_warnings, mut doubts, mut mismatches } = findings;
        // `llvm-cov` drops a mismatched function, and with it a source that has no other.
        let is_selected = |path: PathId| self.selector.selects(&self.sources[path as usize].location);
        let relevant = source_warnings.into_iter().filter(|found| found.paths.iter().copied().any(is_selected));
        warnings.extend(relevant.map(|found| found.warning));
        warnings.extend(self.files().filter_map(warning_of_unknown_lines));
        if self.rules == Rules::Exact {
            mismatches.retain(|mismatch| is_selected(mismatch.path));
        }
        for mismatch in mismatches.iter().filter(|it| it.cause != MismatchCause::Unused && is_selected(it.path)) {
            let source = self.sources[mismatch.path as usize].location.shown.as_bstr();
            let warning = Warning::new(WarningKind::HashMismatch, mismatch.cause).with_remedy(Remedy::RunAgain);
            let warning = warning.in_input(&format!("{source}:{}", mismatch.lines.start), 0);
            let doubt = Doubt::new(DoubtKind::Mismatched, warning.in_function(demangle(&mismatch.function).as_bytes()));
            doubts.push(doubt.about(mismatch.path, mismatch.lines.clone()));
        }
        self.warnings = warnings;
        self.doubts = doubts;
        self.mismatches = mismatches;
    }
}

fn build_model(file: SourceFile<'_>) -> FileModel {
    let coverage = file.coverage;
    let all: Vec<Instance<'_>> = file.entry().instances.iter().map(|&index| coverage.instance(index)).collect();
    let kept: Vec<_> = file.indexed_instances().collect();
    // A lambda keeps its lines even if a filter leaves it out.
    let innermost_bodies = unite::innermost_bodies(all.iter().copied(), file.id);
    let mut model = unite::file_model(&kept, file.id, innermost_bodies);
    match coverage.rules {
        Rules::Exact => {
            unite::make_lines_and_branches_agree(&mut model);
            model.remove_lines(&file.entry().excluded_lines);
            model.summarize(&coverage.tables);
        }
        Rules::Llvm => llvm_cov::recount(&mut model, &kept, &all, file.id),
    }
    model
}

fn warning_of_unknown_lines(file: SourceFile<'_>) -> Option<Warning> {
    let (first, _) = file.model().lines.runs().find(|(_, count)| count.known().is_none())?;
    let finding = format!(
        "counts below zero leave {} unknown and in no total; longjmp causes that, and so do threads without \
         -fprofile-update=atomic",
        counted(file.unknown_lines(), "line")
    );
    Some(
        Warning::new(WarningKind::DataDropped, finding)
            .in_input(&format!("{}:{}", file.path().as_bstr(), first.start), 0),
    )
}
