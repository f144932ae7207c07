//! The flags that fail a build whose coverage is too low.

use std::process::ExitCode;

use crate::cli::messages;
use crate::cli::report::percentage;
use crate::coverage::{Report, Tally};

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
}

impl GateFlags {
    /// Says which gates the report fails. `added_lines` takes the place of its lines.
    pub fn judge(&self, report: &Report<'_>, added_lines: Option<Tally>) -> ExitCode {
        let limits =
            [self.fail_under_lines, self.fail_under_functions, self.fail_under_regions, self.fail_under_branches];
        if limits.iter().all(Option::is_none) {
            return ExitCode::SUCCESS;
        }
        let totals = report.totals();
        // A report on nothing is a mistake in the filters, which must not pass for good coverage.
        if totals.functions.total == 0 {
            messages::error("the report has no functions, so it cannot meet --fail-under");
            return ExitCode::FAILURE;
        }
        let tallies = [added_lines.unwrap_or(totals.lines), totals.functions, totals.regions, totals.branches];
        let mut status = ExitCode::SUCCESS;
        for ((measure, tally), limit) in
            ["lines", "functions", "regions", "branches"].into_iter().zip(tallies).zip(limits)
        {
            let Some(limit) = limit else { continue };
            let Tally { covered, total } = tally;
            let is_of_patch = measure == "lines" && added_lines.is_some();
            if total == 0 && !is_of_patch {
                messages::warning(format_args!(
                    "the objects record no {measure}, so --fail-under-{measure} checks nothing"
                ));
            // One division is exact where the share is a round number, unlike a division and a multiplication.
            } else if total > 0 && (100 * covered) as f64 / (total as f64) < limit {
                let share = (10_000 * covered / total) as f64 / 100.0;
                let added = if is_of_patch { "added " } else { "" };
                messages::error(format_args!(
                    "{covered} of {total} {added}{measure} ran ({share:.2}%), which is below --fail-under-{measure}={limit}"
                ));
                status = ExitCode::FAILURE;
            }
        }
        status
    }
}
