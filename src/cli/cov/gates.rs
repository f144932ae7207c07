//! The flags that fail a build whose coverage is too low, or cannot be judged.

use std::process::ExitCode;

use crate::cli::advice::Advised;
use crate::cli::messages;
use crate::cli::report::percentage;
use crate::coverage::{Change, Coverage, CoverageSummary, Doubt, DoubtKind, Ratio};
use crate::diagnostic::{Warning, counted};

/// How many failures of one kind are printed before the rest become a count.
const SHOWN: usize = 10;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Gates (the output is still written)")]
pub(super) struct GateFlags {
    /// Exit with 1 if a smaller share of lines ran; with --patch, of the added lines
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_lines: Option<f64>,
    /// The same for functions
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_functions: Option<f64>,
    /// The same for regions
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_regions: Option<f64>,
    /// The same for branches
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_branches: Option<f64>,
    /// Judge even if the profiles seem older than the programs, or the programs older than their sources
    #[arg(long, hide_short_help = true)]
    allow_outdated: bool,
}

/// What the gates have found. It is printed after the output.
#[derive(Default)]
pub(super) struct GateVerdict {
    warnings: Vec<Warning>,
    failures: Vec<String>,
}

impl GateVerdict {
    pub fn print(self) -> ExitCode {
        messages::warnings(&self.warnings);
        self.failures.iter().for_each(messages::error);
        if self.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    fn fail_for_each(&mut self, failures: Vec<String>) {
        let unshown = failures.len().saturating_sub(SHOWN);
        self.failures.extend(failures.into_iter().take(SHOWN));
        if unshown > 0 {
            self.failures.push(format!("and {unshown} more like that"));
        }
    }

    fn check(&mut self, ratio: Ratio, things: &str, flag: &str, limit: Option<f64>) {
        self.failures.extend(limit.and_then(|limit| shortfall(ratio, things, flag, limit)));
    }
}

impl GateFlags {
    /// With a change, the gate on lines judges the lines that it adds.
    pub fn judge(&self, coverage: &Coverage, change: Option<&Change>) -> GateVerdict {
        let mut verdict = GateVerdict { warnings: coverage.warnings().to_vec(), failures: Vec::new() };
        let other_limits = [self.fail_under_functions, self.fail_under_regions, self.fail_under_branches];
        let judges_lines = self.fail_under_lines.is_some();
        let judges_all = other_limits.iter().any(Option::is_some) || (judges_lines && change.is_none());
        let judges_change = judges_lines && change.is_some();

        let mut obstacles = Vec::new();
        let mut weigh = |doubt: &Doubt, is_judged: bool| {
            if is_judged && !(self.allow_outdated && doubt.kind == DoubtKind::Outdated) {
                obstacles.push(format!("the gate cannot judge: {}", Advised(&doubt.warning, doubt.warning.remedy())));
            } else if doubt.kind != DoubtKind::Mismatched {
                verdict.warnings.push(doubt.warning.clone());
            }
        };
        for doubt in coverage.doubts() {
            weigh(doubt, judges_all || (judges_change && change.is_some_and(|change| change.is_affected_by(doubt))));
        }
        for doubt in change.iter().flat_map(|change| change.doubts()) {
            weigh(doubt, judges_change);
        }
        verdict.fail_for_each(obstacles);
        if judges_all || judges_change {
            self.check_totals(coverage, change, &mut verdict);
        }
        verdict
    }

    fn check_totals(&self, coverage: &Coverage, change: Option<&Change>, verdict: &mut GateVerdict) {
        let totals: CoverageSummary = coverage.files().map(|file| file.summary()).sum();
        // A report on nothing is a mistake in the filters, which must not pass for good coverage.
        if totals.lines.total == 0 && totals.functions.total == 0 {
            return verdict.failures.push("the gate cannot judge: the report has no functions".to_owned());
        }
        let (lines, unknown_lines, noun) = match change {
            Some(change) => (change.added_lines(coverage), change.unknown_lines(coverage), "added lines"),
            None => (totals.lines, coverage.files().map(|file| file.unknown_lines()).sum(), "lines"),
        };
        verdict.check(lines, noun, "lines", self.fail_under_lines);
        let at_worst = Ratio { total: lines.total + unknown_lines, ..lines };
        if self.fail_under_lines.is_some_and(|limit| is_below(at_worst, limit) && !is_below(lines, limit)) {
            let unknown = counted(unknown_lines, "line");
            verdict.failures.push(format!("the gate cannot judge: it depends on {unknown} with a count below zero"));
        }
        verdict.check(totals.functions, "functions", "functions", self.fail_under_functions);
        verdict.check(totals.regions, "regions", "regions", self.fail_under_regions);
        verdict.check(totals.branches, "branches", "branches", self.fail_under_branches);
        if self.fail_under_branches > Some(0.0) && totals.branches.total == 0 && !coverage.records_branches() {
            let cause = "the objects record no branches; rustc records them only with -Zcoverage-options=branch";
            verdict.failures.push(format!("the gate cannot judge: {cause}"));
        }
    }
}

/// One division is exact where the share is a round number, unlike a division and a multiplication.
fn is_below(Ratio { covered, total }: Ratio, limit: f64) -> bool {
    total > 0 && (100 * covered) as f64 / (total as f64) < limit
}

fn shortfall(ratio: Ratio, things: &str, flag: &str, limit: f64) -> Option<String> {
    let Ratio { covered, total } = ratio;
    is_below(ratio, limit).then(|| {
        let share = (10_000 * covered / total) as f64 / 100.0;
        format!("{covered} of {total} {things} ran ({share:.2}%), which is below --fail-under-{flag}={limit}")
    })
}
