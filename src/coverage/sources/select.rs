//! Choosing the sources of a report, and warning of patterns and names that select nothing.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::locate::{Locator, SourceLocation};
use super::patterns::{PathGlob, PathRegex};
use crate::binary::container;
use crate::coverage::findings::{Doubt, DoubtKind, Findings, Rules};
use crate::coverage::instance::PathId;
use crate::coverage::path;
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind};

/// The sources to report on. The default is all that the objects have code from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceSelection {
    /// Only the sources below this folder, with paths from it. If an object is a folder, the default is the current one.
    pub root: Option<PathBuf>,
    /// If there are any, only these files and those in these folders, in this order.
    pub named: Vec<PathBuf>,
    /// If there are any, only the sources whose paths match one of these POSIX extended regular expressions.
    pub include_patterns: Vec<Vec<u8>>,
    /// No source whose path matches one of these.
    pub ignore_patterns: Vec<Vec<u8>>,
    /// If there are any, only the sources that these lines of a `.gitignore` match, in the root or the current folder.
    pub include_globs: Vec<String>,
    /// No source that these match.
    pub exclude_globs: Vec<String>,
}

impl SourceSelection {
    /// The files that are named or lie in named folders, in the order that the system lists them.
    pub(crate) fn named_files(&self) -> impl Iterator<Item = PathBuf> {
        self.named.iter().flat_map(|named| {
            let entries = walkdir::WalkDir::new(named).follow_links(true).into_iter().flatten();
            let files = entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
            files.chain((!named.exists()).then(|| named.clone()))
        })
    }
}

/// A [`SourceSelection`], ready to be applied.
pub(in crate::coverage) struct Selector {
    rules: Rules,
    named: Vec<PathBuf>,
    /// For each absolute path that a named file or folder has, the indices of those that have it.
    named_by_path: HashMap<Vec<u8>, Vec<usize>>,
    /// The root, or else the current folder.
    checkout: SourceLocation,
    has_root: bool,
    included: Vec<PathRegex>,
    ignored: Vec<PathRegex>,
    include_globs: Vec<PathGlob>,
    exclude_globs: Vec<PathGlob>,
}

impl Selector {
    pub fn new(
        selection: &SourceSelection,
        implied_root: Option<&Path>,
        rules: Rules,
        locator: &Locator,
    ) -> Result<Self> {
        let root = selection.root.as_deref().or(implied_root);
        if let Some(root) = root.filter(|root| !root.is_dir()) {
            return Err(Error::usage("the root is not a folder").in_file(root.display()));
        }
        let named = match rules {
            Rules::Exact => selection.named.clone(),
            Rules::Llvm => selection.named_files().collect(),
        };
        let mut named_by_path = HashMap::<_, Vec<_>>::new();
        for (index, named) in named.iter().enumerate() {
            // A source may be named by where it is now, or by where it was compiled.
            let here = locator.at(path::bytes_of(named));
            for SourceLocation { absolute, real, .. } in locator.moved(&here.absolute).into_iter().chain([here]) {
                named_by_path.entry(absolute).or_default().push(index);
                named_by_path.entry(real).or_default().push(index);
            }
        }
        Ok(Self {
            rules,
            named,
            named_by_path,
            checkout: locator.at(root.map_or(b".", path::bytes_of)),
            has_root: root.is_some(),
            included: PathRegex::compile_all(&selection.include_patterns),
            ignored: PathRegex::compile_all(&selection.ignore_patterns),
            include_globs: PathGlob::compile_all(&selection.include_globs)?,
            exclude_globs: PathGlob::compile_all(&selection.exclude_globs)?,
        })
    }

    pub fn named(&self) -> &[PathBuf] {
        &self.named
    }

    pub fn root(&self) -> Option<&SourceLocation> {
        self.has_root.then_some(&self.checkout)
    }

    /// The root, or else the current folder.
    pub fn checkout(&self) -> &SourceLocation {
        &self.checkout
    }

    pub fn is_in_root(&self, source: &SourceLocation) -> bool {
        self.root().is_none_or(|root| source.below(root).is_some())
    }

    /// With a root, a source is shown by its path from there, or else by its whole path.
    pub fn show_from_root(&self, source: &mut SourceLocation) {
        if let Some(root) = self.root() {
            source.shown = source.below(root).unwrap_or(&source.absolute).to_vec();
        }
    }

    /// The path that globs match. That of a source outside the checkout starts at the top of the file system.
    fn relative_path<'s>(&self, source: &'s SourceLocation) -> &'s [u8] {
        source.below(&self.checkout).unwrap_or_else(|| path::without_root(&source.absolute))
    }

    /// Whether a source belongs in the report, if there is coverage for it.
    pub fn selects(&self, source: &SourceLocation) -> bool {
        self.passes_filters(source) && (self.named.is_empty() || !self.names_of(source).is_empty())
    }

    fn passes_filters(&self, source: &SourceLocation) -> bool {
        let mut source = Cow::Borrowed(source);
        if self.has_root {
            self.show_from_root(source.to_mut());
        }
        let any_matches = |patterns: &[PathRegex]| patterns.iter().any(|pattern| pattern.matches(&source));
        let matches_globs = |globs: &[PathGlob]| PathGlob::list_matches(globs, self.relative_path(&source));
        self.is_in_root(&source)
            && (self.included.is_empty() || any_matches(&self.included))
            && (self.include_globs.is_empty() || matches_globs(&self.include_globs))
            && !any_matches(&self.ignored)
            && !matches_globs(&self.exclude_globs)
    }

    /// Warnings for the patterns that match no source. A glob may be meant for a source without coverage, so those,
    /// from `others`, are tried before it gets a warning.
    pub fn warnings_of_unmatched_patterns(
        &self,
        sources: &[&SourceLocation],
        others: impl FnOnce() -> Vec<SourceLocation>,
    ) -> Vec<Warning> {
        let mut warnings: Vec<_> =
            self.included.iter().chain(&self.ignored).filter_map(|it| it.warning_if_unmatched(sources)).collect();
        let in_root = sources.iter().filter(|source| self.is_in_root(source));
        let mut paths: Vec<_> = in_root.map(|source| self.relative_path(source)).collect();
        let globs = || self.include_globs.iter().chain(&self.exclude_globs);
        if globs().any(|glob| glob.warning_if_unmatched(&paths).is_some()) {
            let others = others();
            paths.extend(others.iter().map(|source| self.relative_path(source)));
            warnings.extend(globs().filter_map(|glob| glob.warning_if_unmatched(&paths)));
        }
        warnings
    }

    /// The indices of the named files and folders that take in `source`, in order.
    fn names_of(&self, source: &SourceLocation) -> Vec<usize> {
        // `llvm-cov` makes the named paths absolute, so they never match a relative one.
        if self.rules == Rules::Llvm && !source.is_moved && !path::is_absolute(&source.local) {
            return Vec::new();
        }
        let paths = path::with_ancestors(&source.absolute).chain(path::with_ancestors(&source.real));
        let mut indices: Vec<_> = paths.filter_map(|path| self.named_by_path.get(path)).flatten().copied().collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    /// The sources of the report, in order. `sources` are those that have coverage, in order of their paths.
    ///
    /// The flag is set if `llvm-cov` would ignore the named sources and take all, because none has coverage.
    pub fn select(&self, sources: &[(PathId, &SourceLocation)], findings: &mut Findings) -> (Vec<PathId>, bool) {
        let mut is_matched = vec![false; self.named.len()];
        let mut passing = Vec::new();
        let mut chosen = Vec::new();
        for &(id, source) in sources {
            let mut names = self.names_of(source);
            names.iter().for_each(|&index| is_matched[index] = true);
            // `llvm-cov` lists a file as often as it is named.
            if self.rules == Rules::Exact {
                names.truncate(1);
            }
            if self.passes_filters(source) {
                passing.push(id);
                chosen.extend(names.into_iter().map(|index| (index, id)));
            }
        }
        chosen.sort_by_key(|&(index, _)| index);
        self.explain_unmatched_names(&is_matched, findings);

        let falls_back = self.rules == Rules::Llvm && !self.named.is_empty() && chosen.is_empty();
        let files =
            if self.named.is_empty() || falls_back { passing } else { chosen.into_iter().map(|it| it.1).collect() };
        let is_explained = !self.named.is_empty() && !is_matched.contains(&true);
        if files.is_empty() && !is_explained {
            let warning = self.warning_of_nothing_left(sources.iter().map(|&(_, source)| source));
            findings.doubts.extend(warning.map(|warning| Doubt::new(DoubtKind::MissingSources, warning)));
        }
        (files, falls_back && self.named.iter().any(|named| named.exists()))
    }

    fn warning_of_nothing_left<'s>(
        &self,
        mut sources: impl Iterator<Item = &'s SourceLocation> + Clone,
    ) -> Option<Warning> {
        if let Some(example) = sources.clone().find(|source| self.is_in_root(source)) {
            let finding = format!("the filters leave out every source; paths are like {}", example.shown.as_bstr());
            return Some(Warning::new(WarningKind::DataDropped, finding));
        }
        let example = sources.next()?;
        let [root, shown] = [&self.checkout.absolute, &example.shown].map(|path| path.as_bstr());
        let warning =
            Warning::new(WarningKind::DataDropped, format_args!("no source lies below {root}; paths are like {shown}"));
        Some(warning.with_remedy(if example.modified.is_some() { Remedy::ChooseRoot } else { Remedy::MapSourcePaths }))
    }

    fn explain_unmatched_names(&self, is_matched: &[bool], findings: &mut Findings) {
        let about = |named: &Path, finding: &str| {
            Warning::new(WarningKind::DataDropped, finding).in_input(&named.to_string_lossy(), 0)
        };
        let mut doubts = Vec::new();
        for (named, _) in self.named.iter().zip(is_matched).filter(|&(_, &is_matched)| !is_matched) {
            if !named.exists() {
                doubts.push(about(named, "Source file doesn't exist, proceeded by ignoring it."));
            } else if named.is_dir() && is_matched.contains(&true) {
                findings.warnings.push(about(named, "no object has code from this folder"));
            } else if self.rules == Rules::Exact && container::starts_as_object(named) {
                doubts.push(
                    about(named, "this is an object, but it is named as a source").with_remedy(Remedy::NameObjects),
                );
            }
        }
        if !self.named.is_empty() && !is_matched.contains(&true) {
            let finding = "none of the named sources is in the objects' coverage mappings";
            doubts.push(Warning::new(WarningKind::DataDropped, finding).with_remedy(Remedy::NameObjects));
        }
        findings.doubts.extend(doubts.into_iter().map(|warning| Doubt::new(DoubtKind::MissingSources, warning)));
    }
}
