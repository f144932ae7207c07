//! The flags that fail a build whose coverage is too low, or cannot be judged.

use std::fmt::Display;
use std::process::ExitCode;

use super::comparison::{Comparison, describe_move};
use crate::cli::advice::Advised;
use crate::cli::messages;
use crate::cli::report::percentage;
use crate::coverage::{Change, Coverage, CoverageSummary, Doubt, DoubtKind, Measure, Ratio};
use crate::diagnostic::{Printable, Warning, counted};

/// How many failures of one kind are printed before the rest become a count.
const SHOWN: usize = 10;

const CANNOT_JUDGE: &str = "the gate cannot judge";

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Gates (the output is still written)")]
pub(super) struct GateFlags {
    /// Exit with 1 if a smaller share of lines ran; with --since or --patch, of the added lines
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_lines: Option<f64>,
    /// The same for the lines of each file
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_file_lines: Option<f64>,
    /// Exit with 1 if a smaller share of all functions ran
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_functions: Option<f64>,
    /// The same for regions
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_regions: Option<f64>,
    /// The same for branches
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_branches: Option<f64>,
    /// The same for the conditions of MC/DC
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_mcdc: Option<f64>,
    /// Exit with 1 if the share of all lines has fallen by more than this since --baseline
    #[arg(long, value_name = "POINTS", value_parser = percentage, requires = "baseline")]
    fail_on_drop: Option<f64>,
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

    fn cannot_judge(&mut self, cause: impl Display) {
        self.failures.push(format!("{CANNOT_JUDGE}: {cause}"));
    }
}

/// A gate on all of one measure other than lines.
struct TotalGate {
    measure: Measure,
    things: &'static str,
    flag: &'static str,
    limit: f64,
}

impl GateFlags {
    /// With a change, the gates on lines judge the lines that it adds.
    pub fn judge(&self, coverage: &Coverage, Comparison { change, baseline }: &Comparison) -> GateVerdict {
        let change = change.as_ref();
        let mut verdict = GateVerdict { warnings: coverage.warnings().to_vec(), failures: Vec::new() };
        let total_gates = self.total_gates();
        let judges_lines = self.fail_under_lines.is_some() || self.fail_under_file_lines.is_some();
        let judges_drop = self.fail_on_drop.is_some();
        let judges_all = !total_gates.is_empty() || judges_drop || (judges_lines && change.is_none());
        let judges_change = judges_lines && change.is_some();

        let mut obstacles = Vec::new();
        let mut weigh = |doubt: &Doubt, is_judged: bool| {
            if is_judged && !(self.allow_outdated && doubt.kind == DoubtKind::Outdated) {
                obstacles.push(format!("{CANNOT_JUDGE}: {}", Advised(&doubt.warning, doubt.warning.remedy())));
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
        for doubt in baseline.iter().flat_map(|baseline| baseline.doubts()) {
            weigh(doubt, judges_drop);
        }
        verdict.fail_for_each(obstacles);
        if !judges_all && !judges_change {
            return verdict;
        }

        let totals: CoverageSummary = coverage.files().map(|file| file.summary()).sum();
        // A report on nothing is a mistake in the filters, which must not pass for good coverage.
        if totals.lines.total == 0 && totals.functions.total == 0 {
            verdict.cannot_judge("the report has no functions");
            return verdict;
        }
        self.check_lines(coverage, totals.lines, change, &mut verdict);
        self.check_each_file(coverage, change, &mut verdict);
        for gate in total_gates {
            gate.check(coverage, &totals, &mut verdict);
        }
        if let Some((limit, before)) = self.fail_on_drop.zip(baseline.as_ref().map(|baseline| baseline.lines()))
            && totals.lines.points_above(before) < -limit
        {
            verdict
                .failures
                .push(format!("{}, which is past --fail-on-drop={limit}", describe_move(before, totals.lines)));
        }
        verdict
    }

    fn total_gates(&self) -> Vec<TotalGate> {
        let gate = |limit: Option<f64>, measure, things, flag| Some(TotalGate { measure, things, flag, limit: limit? });
        let gates = [
            gate(self.fail_under_functions, Measure::Functions, "functions ran", "functions"),
            gate(self.fail_under_regions, Measure::Regions, "regions ran", "regions"),
            gate(self.fail_under_branches, Measure::Branches, "branches ran", "branches"),
            gate(self.fail_under_mcdc, Measure::Mcdc, "conditions were shown to matter", "mcdc"),
        ];
        gates.into_iter().flatten().collect()
    }

    fn check_lines(&self, coverage: &Coverage, all_lines: Ratio, change: Option<&Change>, verdict: &mut GateVerdict) {
        let Some(limit) = self.fail_under_lines else { return };
        let (lines, unknown_lines, things) = match change {
            Some(change) => (change.added_lines(coverage), change.unknown_lines(coverage), "added lines ran"),
            None => (all_lines, coverage.files().map(|file| file.unknown_lines()).sum(), "lines ran"),
        };
        verdict.failures.extend(shortfall(lines, things, "lines", limit));
        let at_worst = Ratio { total: lines.total + unknown_lines, ..lines };
        if is_below(at_worst, limit) && !is_below(lines, limit) {
            verdict
                .cannot_judge(format_args!("it depends on {} with a count below zero", counted(unknown_lines, "line")));
        }
    }

    fn check_each_file(&self, coverage: &Coverage, change: Option<&Change>, verdict: &mut GateVerdict) {
        let Some(limit) = self.fail_under_file_lines else { return };
        let (files, things): (Vec<_>, _) = match change {
            Some(change) => (change.added_lines_by_file(coverage).collect(), "added lines ran"),
            None => (coverage.files().map(|file| (file.path(), file.summary().lines)).collect(), "lines ran"),
        };
        let failure = |(path, lines)| {
            Some(format!("{}: {}", Printable::new(path), shortfall(lines, things, "file-lines", limit)?))
        };
        verdict.fail_for_each(files.into_iter().filter_map(failure).collect());
    }
}

impl TotalGate {
    fn check(&self, coverage: &Coverage, totals: &CoverageSummary, verdict: &mut GateVerdict) {
        let ratio = totals.of(self.measure);
        verdict.failures.extend(shortfall(ratio, self.things, self.flag, self.limit));
        if self.limit == 0.0 {
            return;
        }
        if let Some(file) = coverage.files().find(|file| file.summary().is_incomplete(self.measure)) {
            let path = Printable::new(file.path());
            return verdict
                .cannot_judge(format_args!("a tracefile has the lines of {path}, but not its {}", self.flag));
        }
        match self.measure {
            Measure::Branches if ratio.total == 0 && !coverage.records_branches() => {
                verdict.cannot_judge(
                    "the objects record no branches; rustc records them only with -Zcoverage-options=branch",
                );
            }
            Measure::Mcdc if !coverage.records_decisions() => {
                verdict.cannot_judge("the objects record no MC/DC; Clang records it with -fcoverage-mcdc");
            }
            _ => {}
        }
    }
}

/// Whether the share is below `limit`. Multiplying first keeps a round share exact: 29 / 100 * 100 would be below 29.
fn is_below(Ratio { covered, total }: Ratio, limit: f64) -> bool {
    total > 0 && (100 * covered) as f64 / (total as f64) < limit
}

fn shortfall(ratio: Ratio, things: &str, flag: &str, limit: f64) -> Option<String> {
    let Ratio { covered, total } = ratio;
    is_below(ratio, limit).then(|| {
        let share = failing_percent(ratio, limit);
        format!("{covered} of {total} {things} ({share}%), which is below --fail-under-{flag}={limit}")
    })
}

/// The percentage as the tables print it, unless that is rounded up to the `limit` and so would look like a pass.
fn failing_percent(ratio: Ratio, limit: f64) -> String {
    let as_in_tables = format!("{:.2}", ratio.shown_percent());
    if as_in_tables.parse().is_ok_and(|shown: f64| shown < limit) {
        return as_in_tables;
    }
    let rounded_down = (10_000 * ratio.covered / ratio.total) as f64 / 100.0;
    format!("{rounded_down:.2}")
}
