//! The parts of sources that a report leaves out because of what their text says.

use bstr::ByteSlice;
use hashbrown::HashSet;
use rayon::prelude::*;

use super::locate::{SourceLocation, read_source};
use super::markers::{MarkedLines, find_markers, may_have_markers};
use super::syntax::{Language, SyntaxTree};
use super::test_code::{TestCode, find_test_code, possible_parents};
use crate::coverage::lines::LineSet;
use crate::coverage::path;
use crate::diagnostic::Result;

/// Which kinds of code are left out.
#[derive(Clone, Copy)]
pub(in crate::coverage) struct ExclusionRules {
    pub markers: bool,
    pub test_code: bool,
}

/// What one source leaves out.
#[derive(Default)]
pub(in crate::coverage) struct Exclusions {
    pub marked: MarkedLines,
    pub test_lines: LineSet,
    /// The files and folders of the test modules that it declares.
    test_modules: Vec<Vec<u8>>,
}

impl ExclusionRules {
    /// A source is parsed only if a quick search finds something to look at.
    pub fn apply(self, source: &SourceLocation, text: &[u8]) -> Result<Exclusions> {
        let language = Language::of(&source.local);
        let has_markers = self.markers && may_have_markers(text);
        let has_tests = self.test_code && language == Some(Language::Rust);
        let tree = language.filter(|_| has_markers || has_tests).and_then(|language| SyntaxTree::parse(text, language));
        let mut exclusions = Exclusions::default();
        if has_markers {
            let marked = find_markers(text, tree.as_ref());
            exclusions.marked = marked.map_err(|error| error.in_file(source.shown.as_bstr()))?;
        }
        if let Some(tree) = tree.filter(|_| has_tests) {
            TestCode { lines: exclusions.test_lines, modules: exclusions.test_modules } =
                find_test_code(&tree, &source.real);
        }
        Ok(exclusions)
    }
}

/// Leaves out all of each source that is a test module of another. That other may have no code, and be in no report.
pub(in crate::coverage) fn exclude_test_modules(sources: &mut [(&SourceLocation, &mut Exclusions)]) {
    let known: HashSet<_> = sources.iter().map(|(source, _)| &source.real[..]).collect();
    let rust_sources = known.iter().filter(|path| Language::of(path) == Some(Language::Rust));
    let parents: HashSet<_> = rust_sources.flat_map(|path| possible_parents(path)).collect();
    let unread: Vec<_> = parents.iter().filter(|parent| !known.contains(&parent[..])).collect();
    let modules_of = |parent: &Vec<u8>| {
        let text = read_source(&parent.to_path_lossy()).ok()?;
        Some(find_test_code(&SyntaxTree::parse(&text, Language::Rust)?, parent).modules)
    };
    let mut modules: Vec<_> = unread.into_par_iter().filter_map(modules_of).flatten().collect();
    for (_, exclusions) in sources.iter_mut() {
        modules.append(&mut exclusions.test_modules);
    }
    let modules: HashSet<_> = modules.iter().map(Vec::as_slice).collect();
    for (source, exclusions) in sources {
        let is_rust = Language::of(&source.real) == Some(Language::Rust);
        if is_rust && path::with_ancestors(&source.real).any(|above| modules.contains(above)) {
            exclusions.test_lines = LineSet::over(0..u32::MAX, ());
        }
    }
}
