//! A change, in terms of the sources of a report.

use crate::coverage::files::Coverage;
use crate::coverage::findings::Doubt;
use crate::coverage::instance::PathId;
use crate::coverage::lines::{LineCounts, LineSet};
use crate::coverage::summary::Ratio;

/// The lines that a [`Patch`](super::Patch) adds to the sources of one [`Coverage`].
#[derive(Debug, Default)]
pub struct Change {
    /// In order of their names.
    pub(in crate::coverage) files: Vec<ChangedFile>,
    pub(super) doubts: Vec<Doubt>,
}

#[derive(Debug)]
pub(in crate::coverage) struct ChangedFile {
    /// The part of the diff's path that fits the source.
    pub name: Vec<u8>,
    pub id: PathId,
    pub added: LineSet,
}

impl ChangedFile {
    /// The added lines that hold code.
    pub fn lines(&self, coverage: &Coverage) -> LineCounts {
        coverage.file(self.id).model().lines.only_in(&self.added)
    }
}

impl Change {
    /// How many of the added lines of code ran.
    pub fn added_lines(&self, coverage: &Coverage) -> Ratio {
        self.files.iter().map(|file| file.lines(coverage).ratio()).sum()
    }

    /// How many added lines hold code of which nothing shows whether it ran.
    pub fn unknown_lines(&self, coverage: &Coverage) -> u64 {
        self.files.iter().map(|file| file.lines(coverage).unknown_lines()).sum()
    }

    /// The reasons why the change may add code that [`Self::added_lines`] does not count.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// Whether a doubt of the coverage bears on any added line.
    pub fn is_affected_by(&self, doubt: &Doubt) -> bool {
        let Some((path, lines)) = &doubt.scope else { return true };
        self.files.iter().any(|file| file.id == *path && file.added.overlaps(lines.clone()))
    }
}
