//! Writing coverage out. Files are rendered in parallel and written in order, a few at a time.

mod append;
mod options;

mod branch_sites;
mod folders;
mod listing;
mod pages;
mod source;

mod cobertura;
mod html;
mod json;
mod lcov;
mod patch;
mod table;
mod text;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use hashbrown::HashSet;
use rayon::prelude::*;

use self::append::Append;
pub use self::options::{BranchStyle, DisplayOptions, ExportOptions, Names, Watermarks};
pub use self::patch::Patch;
use super::file::{Group, SourceFile};
use super::function::Function;
use super::model::Coverage;
use super::summary::Summary;
use crate::diagnostic::{Remedy, Warning, WarningKind, Warnings};
use crate::system::lock;

type FunctionFilter<'a> = dyn Fn(Function<'_>) -> bool + Sync + 'a;

/// Some of the files of a [`Coverage`], ready to be written in any format.
pub struct Report<'a> {
    coverage: &'a Coverage,
    files: Vec<SourceFile<'a>>,
    filter: Option<Box<FunctionFilter<'a>>>,
    /// For each file.
    summaries: OnceLock<Vec<Summary>>,
    /// How many branches lcov has been given only the low 32 bits of.
    cut_branches: AtomicUsize,
    warnings: Mutex<Warnings>,
    /// By the place of its file in the output.
    traces: Mutex<BTreeMap<usize, Vec<u8>>>,
}

impl<'a> Report<'a> {
    /// A report on `files`, in that order. They must be files of `coverage`.
    pub fn new(coverage: &'a Coverage, files: impl IntoIterator<Item = SourceFile<'a>>) -> Self {
        Self {
            coverage,
            files: files.into_iter().collect(),
            filter: None,
            summaries: OnceLock::new(),
            cut_branches: AtomicUsize::new(0),
            warnings: Mutex::default(),
            traces: Mutex::default(),
        }
    }

    /// Leaves the other functions out of summaries, and shows these in place of whole files.
    pub fn only_functions(self, keep: impl Fn(Function<'_>) -> bool + Sync + 'a) -> Self {
        Self { filter: Some(Box::new(keep)), summaries: OnceLock::new(), ..self }
    }

    /// The files that it is about.
    pub fn files(&self) -> &[SourceFile<'a>] {
        &self.files
    }

    /// The sum over its files.
    pub fn totals(&self) -> Summary {
        self.summaries().iter().copied().sum()
    }

    /// What is wrong with or missing from the outputs that have been written so far.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = lock(&self.warnings).clone().into_vec();
        warnings.extend(self.distortion_warning());
        warnings
    }

    /// What `llvm-cov -dump` says about the text that has been written, if the options asked for it.
    pub fn trace(&self) -> Vec<u8> {
        lock(&self.traces).values().flatten().copied().collect()
    }

    /// What `llvm-cov -dump` says before a summary: a line for each function, with the number of its instantiations.
    pub fn describe_groups(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for Group { start, members, .. } in self.files.iter().flat_map(|&file| self.groups(file)) {
            out.text("InstantiationGroup: ");
            if members.iter().all(|member| member.name() == members[0].name()) {
                out.text(members[0].name())
            } else {
                out.format(format_args!("Definition at line {}, column {}", start.line, start.column))
            };
            out.format(format_args!(" with size = {}\n", members.len()));
        }
        out
    }

    fn keeps(&self, function: Function<'_>) -> bool {
        self.filter.as_ref().is_none_or(|keep| keep(function))
    }

    fn groups(&self, file: SourceFile<'a>) -> Vec<Group<'a>> {
        file.groups(|function| self.keeps(function))
    }

    fn summaries(&self) -> &[Summary] {
        let summarize = |&file: &SourceFile<'a>| self.groups(file).iter().map(Group::summary).sum();
        // Not `get_or_init`, in which a thread that waits for rayon could take on a job that comes here again.
        let made = || self.files.par_iter().with_max_len(1).map(summarize).collect::<Vec<_>>();
        self.summaries.get().unwrap_or_else(|| {
            let summaries = made();
            self.summaries.get_or_init(|| summaries)
        })
    }

    fn warn(&self, warning: Warning) {
        lock(&self.warnings).push(warning);
    }

    /// One line on the faults of `llvm-cov` that have changed these files.
    fn distortion_warning(&self) -> Option<Warning> {
        let distortions = &self.coverage.distortions;
        let shown = self.files.iter().map(|file| file.id);
        let shown: HashSet<_> = shown.collect();
        let count = |paths: &[u32]| paths.iter().filter(|path| shown.contains(*path)).count();
        let faults = [
            (count(&distortions.misreported), "function is", "functions are", "reported from a dummy record"),
            (count(&distortions.negative), "function has", "functions have", "a negative count"),
            (self.cut_branches.load(Relaxed), "branch has", "branches have", "a count cut to 32 bits"),
            (distortions.voided_archives, "archive is", "archives are", "ignored for a member without a mapping"),
        ];
        let describe =
            |(count, one, several, fault)| format!("{count} {} {fault}", if count == 1 { one } else { several });
        let found: Vec<_> = faults.into_iter().filter(|&(count, ..)| count > 0).map(describe).collect();
        let warning = || Warning::new(WarningKind::Compatibility, format_args!("as in llvm-cov, {}", found.join(", ")));
        (!found.is_empty()).then(|| warning().with_remedy(Remedy::ExactCoverage))
    }
}

impl std::fmt::Debug for Report<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Report").field("files", &self.files).finish_non_exhaustive()
    }
}
