//! Reading the selected sources, and building the model of each.

use bstr::ByteSlice;
use hashbrown::HashSet;
use rayon::prelude::*;

use crate::coverage::count::Count;
use crate::coverage::files::{Coverage, SourceFile};
use crate::coverage::findings::{Findings, Rules};
use crate::coverage::instance::PathId;
use crate::coverage::lines::LineCounts;
use crate::coverage::model::{FileModel, FunctionModel, RegionSite};
use crate::coverage::sources::{Exclusions, FunctionBody, exclude_test_modules, read_source};
use crate::coverage::tracefile::add_traced_file;
use crate::coverage::{llvm_cov, unite};
use crate::diagnostic::{Result, Warning, WarningKind, counted};

/// What has been learned from the text of a source.
pub(super) struct SourceFacts {
    pub id: PathId,
    pub line_total: u32,
    exclusions: Exclusions,
}

impl Coverage {
    /// The sources of the report, each once.
    fn distinct_files(&self) -> Vec<PathId> {
        let mut seen = HashSet::new();
        self.files.iter().copied().filter(|&id| seen.insert(id)).collect()
    }

    /// Reads the sources that can be read, and leaves out their test code.
    pub(super) fn read_sources(&mut self) -> Result<Vec<SourceFacts>> {
        let read = |id: PathId| {
            let location = &self.sources[id as usize].location;
            let text = read_source(&location.local.to_path_lossy()).ok()?;
            // Compilers also take a carriage return alone for the end of a line.
            let lone_returns = memchr::memchr_iter(b'\r', &text).filter(|&at| text.get(at + 1) != Some(&b'\n')).count();
            let line_total = u32::try_from(text.lines().count() + lone_returns).ok()?;
            Some(self.exclusion_rules.apply(location, &text).map(|exclusions| SourceFacts {
                id,
                line_total,
                exclusions,
            }))
        };
        let results: Vec<_> = self.distinct_files().into_par_iter().filter_map(read).collect();
        let mut sources = results.into_iter().collect::<Result<Vec<_>>>()?;
        if self.exclusion_rules.test_code {
            let located =
                sources.iter_mut().map(|read| (&self.sources[read.id as usize].location, &mut read.exclusions));
            exclude_test_modules(&mut located.collect::<Vec<_>>());
        }
        for facts in &sources {
            let source = &mut self.sources[facts.id as usize];
            source.test_lines = facts.exclusions.test_lines.clone();
            source.excluded_lines = source.test_lines.clone();
        }
        Ok(sources)
    }

    pub(super) fn build_models(&mut self) {
        let files = self.distinct_files();
        let models: Vec<_> = files.par_iter().with_max_len(1).map(|&id| build_model(self.file(id))).collect();
        for (id, model) in files.into_iter().zip(models) {
            self.sources[id as usize].model = model;
        }
    }

    /// Removes the code that exclusion markers name from the models, and adds a note of how much that is.
    pub(super) fn apply_markers(&mut self, sources: &[SourceFacts], findings: &mut Findings) {
        let mut lines = 0;
        let mut branches = 0;
        let mut files = 0_usize;
        for SourceFacts { id, exclusions: Exclusions { marked, .. }, .. } in sources {
            let source = &mut self.sources[*id as usize];
            for (line, finding) in &marked.ineffective_markers {
                let place = format!("{}:{line}", source.location.shown.as_bstr());
                findings.warnings.push(Warning::new(WarningKind::DataDropped, finding).in_input(&place, 0));
            }
            if marked.lines.is_empty() && marked.branch_lines.is_empty() {
                continue;
            }
            let before = source.model.summary;
            source.branchless_lines = marked.branch_lines.clone();
            source.exclude(&marked.lines, &self.tables);
            let after = source.model.summary;
            lines += before.lines.total - after.lines.total;
            branches += before.branches.total - after.branches.total;
            files += usize::from(before != after);
        }
        if files > 0 {
            let branches = if branches == 1 { "1 branch".to_owned() } else { format!("{branches} branches") };
            let finding =
                format!("markers left out {} and {branches} in {}", counted(lines, "line"), counted(files, "source"));
            findings.notes.push(Warning::new(WarningKind::Notice, finding));
        }
    }
}

fn build_model(file: SourceFile<'_>) -> FileModel {
    let coverage = file.coverage;
    let source = file.entry();
    let all: Vec<_> = file.unfiltered_instances().map(|(_, instance)| instance).collect();
    let kept: Vec<_> = file.indexed_instances().collect();
    // A lambda keeps its lines even if a filter leaves it out.
    let innermost_bodies = unite::innermost_bodies(all.iter().copied(), file.id);
    let mut model = unite::file_model(&kept, file.id, innermost_bodies);
    if coverage.rules == Rules::Llvm {
        llvm_cov::recount(&mut model, &kept, &all, file.id);
        return model;
    }
    unite::make_lines_and_branches_agree(&mut model);
    add_unbuilt_functions(&mut model, &source.unbuilt);
    for traced in &source.traced {
        add_traced_file(&mut model, traced, file.id, &coverage.tables);
        unite::make_lines_and_branches_agree(&mut model);
    }
    model.remove_lines(&source.excluded_lines);
    model.remove_branches(&source.branchless_lines);
    model.summarize(&coverage.tables);
    model
}

/// Adds the functions of a source that no program contains. Each gets one region that never ran, as a compiler gives to
/// an unused function.
fn add_unbuilt_functions(model: &mut FileModel, bodies: &[FunctionBody]) {
    if bodies.is_empty() {
        return;
    }
    for FunctionBody { start, name, lines } in bodies {
        model.functions.push(FunctionModel::without_instances(*start, name, 0, lines.filled_with(Count::ZERO)));
        model.regions.push(RegionSite { function: *start, line: start.line, count: Count::ZERO });
    }
    model.lines = LineCounts::overlaid(model.functions.iter().map(|it| it.lines.clone()).collect(), Count::max);
}
