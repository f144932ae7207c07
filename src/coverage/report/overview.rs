//! The figures of each file that the reports for a pull request or a script have in common.

use std::ops::RangeInclusive;

use super::scope::Report;
use crate::coverage::files::SourceFile;
use crate::coverage::lines::LineCounts;
use crate::coverage::summary::Ratio;

/// A source, or the lines that a change adds to it.
pub(super) struct CountedLines<'a> {
    pub file: SourceFile<'a>,
    pub name: &'a [u8],
    pub lines: LineCounts,
}

impl CountedLines<'_> {
    pub fn ratio(&self) -> Ratio {
        self.lines.ratio()
    }

    pub fn missed_stretches(&self) -> Vec<RangeInclusive<u32>> {
        self.lines.missed_stretches(&self.file.model().lines)
    }
}

impl<'a> Report<'a> {
    pub(super) fn lines_of_files(&self) -> Vec<CountedLines<'a>> {
        let whole = |file: SourceFile<'a>| CountedLines { file, name: file.path(), lines: file.model().lines.clone() };
        self.sorted_files().into_iter().map(whole).collect()
    }

    /// The lines of code that the report's change adds, if it has a change.
    pub(super) fn added_lines_of_files(&self) -> Option<Vec<CountedLines<'a>>> {
        let mut files = Vec::new();
        for changed in &self.change?.files {
            let file = self.coverage.file(changed.id);
            let name = if self.coverage.selector.root().is_some() { file.path() } else { &changed.name };
            files.push(CountedLines { file, name, lines: changed.lines(self.coverage) });
        }
        files.retain(|added| added.ratio().total > 0);
        Some(files)
    }
}
