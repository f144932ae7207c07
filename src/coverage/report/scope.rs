//! What a report is about, and what all its formats share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::options::{DisplayOptions, ExportOptions};
use super::source_text::SourceText;
use crate::coverage::baseline::Baseline;
use crate::coverage::change::Change;
use crate::coverage::files::{Coverage, SourceFile};
use crate::coverage::findings::Rules;
use crate::coverage::instance::PathId;
use crate::coverage::lines::LineSet;
use crate::coverage::path;
use crate::coverage::sources::{SourceLocation, read_source};
use crate::coverage::summary::{CoverageSummary, Ratio};
use crate::diagnostic::{Remedy, Warning, WarningKind, Warnings};
use crate::system::lock;
use crate::text::put;

/// A source, or why it cannot be read.
type ReadSource = Result<Arc<SourceText>, String>;

/// Some of the files of a [`Coverage`], ready to be written in any format.
pub struct Report<'a> {
    pub(super) coverage: &'a Coverage,
    pub(super) files: Vec<SourceFile<'a>>,
    pub(super) change: Option<&'a Change>,
    /// The lines that the change adds, by source.
    added_lines: HashMap<PathId, &'a LineSet>,
    pub(super) baseline: Option<&'a Baseline>,
    /// The sources that other pages than their own have needed, by [`PathId`]. They are cached because they hold
    /// macros, and every page of a project may quote the same large header.
    shared_sources: Vec<OnceLock<ReadSource>>,
    warnings: Mutex<Warnings>,
    /// What `llvm-cov -dump` says of each page, by the page's index in the output.
    pub(super) traces: Mutex<BTreeMap<usize, Vec<u8>>>,
}

impl<'a> Report<'a> {
    /// A report on `files`, in that order. They must be files of `coverage`.
    pub fn new(coverage: &'a Coverage, files: impl IntoIterator<Item = SourceFile<'a>>) -> Self {
        Self {
            coverage,
            files: files.into_iter().collect(),
            change: None,
            added_lines: HashMap::new(),
            baseline: None,
            shared_sources: vec![OnceLock::new(); coverage.sources.len()],
            warnings: Mutex::default(),
            traces: Mutex::default(),
        }
    }

    /// Makes tables and summaries count the lines that `change` adds, and annotated source mark them.
    pub fn with_change(self, change: &'a Change) -> Self {
        let added_lines = change.files.iter().map(|file| (file.id, &file.added)).collect();
        Self { change: Some(change), added_lines, ..self }
    }

    /// Makes tables and summaries show how the share of lines has moved since `baseline`.
    pub fn with_baseline(self, baseline: &'a Baseline) -> Self {
        Self { baseline: Some(baseline), ..self }
    }

    /// The files that it is about.
    pub fn files(&self) -> &[SourceFile<'a>] {
        &self.files
    }

    /// The sum over its files.
    pub fn totals(&self) -> CoverageSummary {
        self.files.iter().map(|file| file.summary()).sum()
    }

    /// What is missing from the outputs that have been written so far.
    pub fn warnings(&self) -> Vec<Warning> {
        lock(&self.warnings).clone().into_vec()
    }

    /// The mangled name of each function and instance in its files.
    pub(crate) fn function_names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.files.iter().flat_map(|file| {
            let functions = file.model().functions.iter().filter(|function| function.instances.is_empty());
            file.own_instances().map(|instance| instance.name()).chain(functions.map(|function| &*function.name))
        })
    }

    /// What `llvm-cov -dump` says about the text that has been written, if the options asked for it.
    pub(crate) fn trace(&self) -> Vec<u8> {
        lock(&self.traces).values().flatten().copied().collect()
    }

    /// What `llvm-cov -dump` says before a summary: a line for each function, with the number of its instances.
    pub(crate) fn describe_groups(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for function in self.files.iter().flat_map(|file| &file.model().functions) {
            put!(out, "InstantiationGroup: ");
            if function.instances.iter().all(|&index| self.coverage.instance(index).name() == &*function.name) {
                put!(out, &*function.name);
            } else {
                put!(out, "Definition at line ", function.start.line, ", column ", function.start.column);
            }
            put!(out, " with size = ", function.instances.len(), "\n");
        }
        out
    }

    /// The lines that the report's change adds to a source.
    pub(super) fn added_to(&self, path: PathId) -> Option<&'a LineSet> {
        self.added_lines.get(&path).copied()
    }

    /// How many of the lines added to a source hold code, and how many of those ran.
    pub(super) fn added_lines_of(&self, path: PathId) -> Option<Ratio> {
        Some(self.coverage.file(path).model().lines.only_in(self.added_to(path)?).ratio())
    }

    pub(super) fn is_exact(&self) -> bool {
        self.coverage.rules == Rules::Exact
    }

    /// Whether the report is limited to some functions.
    pub(super) fn has_function_filter(&self) -> bool {
        self.coverage.kept_instances.is_some()
    }

    /// The files in order of their paths, each once.
    pub(super) fn sorted_files(&self) -> Vec<SourceFile<'a>> {
        let mut files = self.files.clone();
        files.sort_by_key(|file| file.path());
        files.dedup_by_key(|file| file.id);
        files
    }

    /// A percentage to print with two decimals. `llvm-cov` rounds up to 100.00 although something is missed.
    pub(super) fn shown_percent(&self, ratio: Ratio) -> f64 {
        if self.is_exact() { ratio.shown_percent() } else { ratio.percent() }
    }

    /// A count as lines and branches show it.
    pub(super) fn shown_count(&self, count: u64, options: &DisplayOptions) -> u64 {
        if options.binary_counts || self.coverage.has_single_byte_counters { count.min(1) } else { count }
    }

    /// The folder that readers look paths up in: the root, the one that was asked for, or else the one that all sources share.
    pub(super) fn checkout(&self, options: &ExportOptions) -> SourceLocation {
        if let Some(root) = self.coverage.selector.root() {
            return root.clone();
        }
        let locator = &self.coverage.locator;
        let asked = options.source_root.as_ref().map(|root| locator.at(path::bytes_of(root)));
        let holds_a_file = |root: &SourceLocation| self.files.iter().any(|file| file.location().below(root).is_some());
        asked.filter(holds_a_file).unwrap_or_else(|| {
            let paths = self.files.iter().map(|file| &file.location().absolute[..]);
            let length = path::common_folder_length(paths.clone());
            locator.at(paths.map(|first| &first[..length]).next().unwrap_or(b"."))
        })
    }

    fn read(&self, path: PathId) -> ReadSource {
        let local = self.coverage.file(path).location().local.to_path_lossy();
        let text = read_source(&local).map_err(|error| format!("{}: {error}", local.display()))?;
        Ok(Arc::new(SourceText::new(text)))
    }
}

/// The path of a source from the checkout if it lies there, with forward slashes.
pub(super) fn path_in_checkout(file: SourceFile<'_>, checkout: &SourceLocation) -> Vec<u8> {
    let location = file.location();
    location.below(checkout).unwrap_or(&location.absolute).replace("\\", "/")
}

impl std::fmt::Debug for Report<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Report").field("files", &self.files).finish_non_exhaustive()
    }
}

/// The sources that one page needs: its own, and those of its macros.
pub(super) struct PageSources<'r> {
    report: &'r Report<'r>,
    /// The page's index in the output, which orders the warnings.
    page: usize,
    own_path: PathId,
    known: HashMap<PathId, Option<Arc<SourceText>>>,
}

impl<'r> PageSources<'r> {
    pub fn new(report: &'r Report<'r>, page: usize, own_path: PathId) -> Self {
        Self { report, page, own_path, known: HashMap::new() }
    }

    /// The text of a source. If it cannot be read, this adds a warning to the report and returns `None`.
    pub fn get(&mut self, path: PathId) -> Option<Arc<SourceText>> {
        let read = || {
            let shared = &self.report.shared_sources[path as usize];
            let is_private = path == self.own_path && shared.get().is_none();
            let source =
                if is_private { self.report.read(path) } else { shared.get_or_init(|| self.report.read(path)).clone() };
            if let Err(cause) = &source {
                let warning = Warning::new(WarningKind::DataDropped, format_args!("cannot read the source: {cause}"));
                lock(&self.report.warnings)
                    .push(warning.at_order(self.page as u64).with_remedy(Remedy::MapSourcePaths));
            }
            source.ok()
        };
        self.known.entry(path).or_insert_with(read).clone()
    }
}
