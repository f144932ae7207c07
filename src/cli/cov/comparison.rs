//! The flags that name a change to look at, and a baseline to compare with.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::cli::messages;
use crate::coverage::{Baseline, Change, Coverage, Patch, Ratio, Report, Tracefile};
use crate::diagnostic::Result;
use crate::system::FileBytes;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Changes")]
pub(super) struct ComparisonFlags {
    /// Look at the lines that were added since HEAD parted from this git revision, committed or not
    #[arg(long, value_name = "REV", conflicts_with = "patch")]
    since: Option<String>,

    /// Look at the lines that this unified diff adds; - for standard input
    #[arg(long, value_name = "FILE")]
    pub patch: Option<PathBuf>,

    /// Show how the share of lines has moved since this lcov tracefile
    #[arg(long, value_name = "FILE", conflicts_with = "FunctionFilterFlags")]
    pub baseline: Option<PathBuf>,
}

/// What the flags name. It is read before the coverage, so that a mistake is found at once.
pub(super) struct ComparisonInputs {
    patch: Option<Patch>,
    tracefile: Option<Tracefile>,
}

/// The patch and the baseline, once their paths have been matched with the sources of a report.
pub(super) struct Comparison {
    pub change: Option<Change>,
    pub baseline: Option<Baseline>,
}

impl ComparisonFlags {
    pub fn read(&self, root: Option<&Path>) -> Result<ComparisonInputs> {
        let patch = match (&self.since, &self.patch) {
            (Some(revision), _) => Some(Patch::since(revision, root.filter(|it| it.is_dir()).unwrap_or(".".as_ref()))?),
            (None, Some(path)) => Some(read_patch(path)?),
            (None, None) => None,
        };
        Ok(ComparisonInputs { patch, tracefile: self.baseline.as_ref().map(Tracefile::open).transpose()? })
    }
}

impl ComparisonInputs {
    pub fn apply_to(self, coverage: &Coverage) -> Comparison {
        Comparison {
            change: self.patch.map(|patch| patch.apply_to(coverage)),
            baseline: self.tracefile.map(|tracefile| Baseline::new(&tracefile, coverage)),
        }
    }
}

impl Comparison {
    pub fn add_to<'a>(&'a self, mut report: Report<'a>) -> Report<'a> {
        if let Some(change) = &self.change {
            report = report.with_change(change);
        }
        if let Some(baseline) = &self.baseline {
            report = report.with_baseline(baseline);
        }
        report
    }

    /// Says how the share of lines has moved, for the outputs that have no place for that.
    pub fn note_baseline(&self, coverage: &Coverage) {
        if let Some(baseline) = &self.baseline {
            messages::note(describe_move(baseline.lines(), coverage.files().map(|file| file.summary().lines).sum()));
        }
    }
}

pub(super) fn describe_move(before: Ratio, now: Ratio) -> String {
    let points = now.points_above(before);
    let [before, now] = [before, now].map(Ratio::shown_percent);
    format!("the share of lines that ran has gone from {before:.2}% to {now:.2}% ({points:+.2} points)")
}

fn read_patch(path: &Path) -> Result<Patch> {
    let patch = if path.as_os_str() == "-" {
        let mut diff = Vec::new();
        std::io::stdin().read_to_end(&mut diff)?;
        Patch::parse(&diff).map_err(|error| error.in_file("standard input"))
    } else {
        Patch::parse(&FileBytes::open(path)?).map_err(|error| error.in_file(path.display()))
    };
    Ok(patch?.made_in(std::env::current_dir()?))
}
