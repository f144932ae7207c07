//! A change, in terms of the sources of a report.

use hashbrown::HashMap;

use crate::coverage::files::Coverage;
use crate::coverage::findings::{Doubt, Rules};
use crate::coverage::instance::PathId;
use crate::coverage::lines::{LineCounts, LineSet};
use crate::coverage::summary::Ratio;
use crate::diagnostic::{Error, Remedy, Result};

/// The lines that a [`Patch`](super::Patch) adds to the sources of one [`Coverage`].
#[derive(Debug, Default)]
pub struct Change {
    /// The changed sources, sorted by name.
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

    /// Like [`Self::added_lines`], for each source, with the path that the diff gives it.
    pub fn added_lines_by_file<'a>(&'a self, coverage: &'a Coverage) -> impl Iterator<Item = (&'a [u8], Ratio)> {
        self.files.iter().map(|file| (&file.name[..], file.lines(coverage).ratio()))
    }

    /// How many added lines hold code whose count is unknown.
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

impl Coverage {
    /// Leaves only the lines that `change` adds, with the functions, regions and branches that start on them.
    pub fn retain_added_lines(&mut self, change: &Change) -> Result<()> {
        if self.rules == Rules::Llvm {
            let cause = "the rules of llvm-cov have no place for an export of a change";
            return Err(Error::usage(cause).with_remedy(Remedy::UseExactRules));
        }
        let added: HashMap<_, _> = change.files.iter().map(|file| (file.id, &file.added)).collect();
        self.files.retain(|id| added.contains_key(id));
        for id in &self.files {
            self.sources[*id as usize].exclude(&LineSet::over(0..u32::MAX, ()).without(added[id]), &self.tables);
        }
        self.drop_emptied_files();
        Ok(())
    }
}
