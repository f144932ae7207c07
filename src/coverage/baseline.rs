//! The coverage of an earlier version of a project, to compare with.

use std::collections::BTreeMap;

use super::count::Count;
use super::files::{Coverage, SourceFile};
use super::findings::{Doubt, DoubtKind, Findings};
use super::lines::LineCounts;
use super::summary::Ratio;
use super::tracefile::{Tracefile, TracefileUse};
use crate::diagnostic::{Remedy, Warning, WarningKind};

/// The line coverage that a tracefile has for the sources that one [`Coverage`] selects, even those that are now gone.
#[derive(Debug)]
pub struct Baseline {
    /// The line coverage of each source, by its real path.
    files: BTreeMap<Vec<u8>, Ratio>,
    doubts: Vec<Doubt>,
}

impl Baseline {
    /// Locates the sources of `tracefile` in the same way as `coverage`, and applies the same selection.
    pub fn new(tracefile: &Tracefile, coverage: &Coverage) -> Self {
        let mut findings = Findings::default();
        let sources = coverage.tracefile_placer().place(tracefile, TracefileUse::Baseline, &mut findings);
        let mut records = BTreeMap::<_, Vec<_>>::new();
        for (source, (_, traced)) in sources.into_iter().zip(&tracefile.records) {
            if coverage.selector.selects(&source) {
                records.entry(source.real).or_default().push(traced.lines.clone());
            }
        }
        let sum = |(path, records)| (path, LineCounts::overlaid(records, Count::plus).ratio());
        let mut baseline = Self { files: records.into_iter().map(sum).collect(), doubts: findings.doubts };
        if baseline.doubts.is_empty() && coverage.files().all(|file| baseline.lines_of(file).is_none()) {
            let warning = Warning::new(WarningKind::DataDropped, "it has none of the sources of the report");
            let warning = warning.in_input(&tracefile.name(), 0).with_remedy(Remedy::MapSourcePaths);
            baseline.doubts.push(Doubt::new(DoubtKind::MissingSources, warning));
        }
        baseline
    }

    /// The line coverage of all its sources.
    pub fn lines(&self) -> Ratio {
        self.files.values().copied().sum()
    }

    /// The line coverage of one source, or `None` if the baseline lacks it.
    pub fn lines_of(&self, file: SourceFile<'_>) -> Option<Ratio> {
        self.files.get(&file.location().real).copied()
    }

    /// The reasons why the baseline may not be of this project.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }
}
