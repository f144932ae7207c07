//! Choosing the sources of a report, and saying when a choice does not do what it seems to.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hashbrown::HashMap;
use regex::bytes::Regex;

use super::locate::{Locator, SourceLocation};
use crate::binary::container;
use crate::coverage::findings::{Doubt, DoubtKind, Findings, Rules};
use crate::coverage::instance::PathId;
use crate::coverage::path;
use crate::diagnostic::{Remedy, Warning, WarningKind};
use crate::text::{Dialect, compile_pattern};

/// The sources to report on. The default is all that the objects have code from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceSelection {
    /// If there are any, only these files and those in these folders, in this order.
    pub named: Vec<PathBuf>,
    /// If there are any, only the sources whose paths match one of these POSIX extended regular expressions.
    pub include_patterns: Vec<Vec<u8>>,
    /// No source whose path matches one of these.
    pub ignore_patterns: Vec<Vec<u8>>,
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

/// A pattern as it was written, and as it is matched unless it is not valid.
struct PathPattern {
    text: Vec<u8>,
    regex: Result<Regex, &'static str>,
}

impl PathPattern {
    /// As in LLVM, an empty pattern is none.
    fn compile_all(patterns: &[Vec<u8>]) -> Vec<Self> {
        let compile = |text: &Vec<u8>| Self { text: text.clone(), regex: compile_pattern(text, Dialect::Posix) };
        patterns.iter().filter(|text| !text.is_empty()).map(compile).collect()
    }

    /// Scripts for `llvm-cov` match the recorded path, and people the one that they see.
    fn matches(&self, source: &SourceLocation) -> bool {
        let Ok(regex) = &self.regex else { return false };
        let recorded = &source.recorded;
        regex.is_match(&source.shown) || (!recorded.is_empty() && recorded.iter().all(|path| regex.is_match(path)))
    }

    fn warning_if_idle(&self, sources: &[&SourceLocation]) -> Option<Warning> {
        let text = self.text.as_bstr();
        let finding = match self.regex {
            Err(flaw) => format!("the pattern '{text}' matches nothing: {flaw}"),
            Ok(_) if sources.iter().any(|source| self.matches(source)) => return None,
            Ok(_) => {
                format!("the pattern '{text}' matches no source; paths are like {}", sources.first()?.shown.as_bstr())
            }
        };
        let warning = Warning::new(WarningKind::Notice, finding);
        let is_like_glob = text.starts_with(b"*") || ["**", "/*"].iter().any(|part| text.contains_str(part));
        Some(if is_like_glob { warning.with_remedy(Remedy::UseSourceGlobs) } else { warning })
    }
}

/// A [`SourceSelection`], ready to be applied.
pub(in crate::coverage) struct Selector {
    rules: Rules,
    named: Vec<PathBuf>,
    /// For each absolute path that a named file or folder has, the indices of those that have it.
    named_by_path: HashMap<Vec<u8>, Vec<usize>>,
    included: Vec<PathPattern>,
    ignored: Vec<PathPattern>,
}

impl Selector {
    pub fn new(selection: &SourceSelection, rules: Rules, locator: &Locator) -> Self {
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
        let included = PathPattern::compile_all(&selection.include_patterns);
        Self { rules, named, named_by_path, included, ignored: PathPattern::compile_all(&selection.ignore_patterns) }
    }

    /// Whether a source belongs in the report, if there is coverage for it.
    pub fn selects(&self, source: &SourceLocation) -> bool {
        self.passes_filters(source) && (self.named.is_empty() || !self.names_of(source).is_empty())
    }

    fn passes_filters(&self, source: &SourceLocation) -> bool {
        let any_matches = |patterns: &[PathPattern]| patterns.iter().any(|pattern| pattern.matches(source));
        (self.included.is_empty() || any_matches(&self.included)) && !any_matches(&self.ignored)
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
        let locations: Vec<_> = sources.iter().map(|&(_, location)| location).collect();
        findings
            .warnings
            .extend(self.included.iter().chain(&self.ignored).filter_map(|it| it.warning_if_idle(&locations)));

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
        if let Some(example) = locations.first().filter(|_| files.is_empty() && !is_explained) {
            let finding = format!("the filters leave out every source; paths are like {}", example.shown.as_bstr());
            findings
                .doubts
                .push(Doubt::new(DoubtKind::MissingSources, Warning::new(WarningKind::DataDropped, finding)));
        }
        (files, falls_back && self.named.iter().any(|named| named.exists()))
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
