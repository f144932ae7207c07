//! The flags that say what an output holds and how it looks.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::SystemTime;

use anstream::{AutoStream, ColorChoice};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::flags;
use crate::coverage::{BranchStyle, DisplayOptions, ExportOptions, Watermarks};
use crate::diagnostic::{Error, Result};
use crate::profile::Release;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Output")]
pub(super) struct StyleFlags {
    /// Export only the totals of each file
    #[arg(long)]
    pub summary_only: bool,

    /// Colour text [default: on a terminal]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    use_color: Option<bool>,

    /// Give tables columns for regions [default: true]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    show_region_summary: Option<bool>,

    /// Give tables columns for functions [default: true]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    show_function_summary: Option<bool>,

    /// Give tables columns for branches [default: true]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    show_branch_summary: Option<bool>,

    /// Give tables columns for instantiations
    #[arg(long)]
    show_instantiation_summary: bool,

    /// Give tables columns for MC/DC
    #[arg(long)]
    show_mcdc_summary: bool,

    /// Wherever MC/DC test vectors are listed, also list those that never ran
    #[arg(long, hide_short_help = true)]
    show_mcdc_non_executed_vectors: bool,
}

impl StyleFlags {
    pub fn options(&self, is_for_standard_output: bool) -> DisplayOptions {
        let is_for_terminal = is_for_standard_output && std::io::stdout().is_terminal();
        let wants_color = is_for_standard_output && AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
        DisplayOptions {
            color: self.use_color.unwrap_or(wants_color),
            escape_names: is_for_terminal,
            region_summary: self.show_region_summary.unwrap_or(true),
            function_summary: self.show_function_summary.unwrap_or(true),
            unexecuted_vectors: self.show_mcdc_non_executed_vectors,
            branch_summary: self.show_branch_summary.unwrap_or(true),
            instantiation_summary: self.show_instantiation_summary,
            mcdc_summary: self.show_mcdc_summary,
            ..DisplayOptions::default()
        }
    }
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Export")]
pub(super) struct ExportFlags {
    /// Leave out the list of functions
    #[arg(long)]
    skip_functions: bool,

    /// Leave the expansions of macros out of JSON
    #[arg(long)]
    skip_expansions: bool,

    /// Leave branches out of lcov and XML
    #[arg(long)]
    skip_branches: bool,

    /// In lcov, add up the branches of a function's instantiations [default: true]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    unify_instantiations: Option<bool>,
}

impl ExportFlags {
    pub fn options(&self, style: &StyleFlags, created: Option<SystemTime>, release: Option<Release>) -> ExportOptions {
        ExportOptions {
            summary_only: style.summary_only,
            skip_functions: self.skip_functions,
            skip_expansions: self.skip_expansions,
            skip_branches: self.skip_branches,
            separate_instantiations: self.unify_instantiations == Some(false),
            source_root: std::env::current_dir().ok(),
            unexecuted_vectors: style.show_mcdc_non_executed_vectors,
            release,
            created,
            ..ExportOptions::default()
        }
    }
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Show")]
pub(super) struct ShowFlags {
    /// Write an index and a file for each source in this folder
    #[arg(short, long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,

    /// Show the count of each line, even with --show-regions
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    show_line_counts: Option<bool>,

    /// Show the counts of regions in place of those of lines
    #[arg(long, hide_short_help = true)]
    show_regions: bool,

    /// Show the counts of lines, and of the regions that differ from them
    #[arg(long)]
    show_line_counts_or_regions: bool,

    /// Show which way branches went, by count or percent
    #[arg(long, value_name = "STYLE", value_parser = branch_style(), hide_possible_values = true)]
    show_branches: Option<BranchStyle>,

    /// Show the MC/DC table of each decision
    #[arg(long)]
    show_mcdc: bool,

    /// Show the body of each macro under its use
    #[arg(long)]
    show_expansions: bool,

    /// Show each instantiation of a template or generic function [default: true]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    show_instantiations: Option<bool>,

    /// With --output-dir, write a table for each directory; HTML always has them
    #[arg(long, hide_short_help = true)]
    show_directory_coverage: bool,

    /// Show the counts of lines and branches as 0 or 1
    #[arg(long, hide_short_help = true)]
    binary_counters: bool,

    /// The title of each page
    #[arg(long, value_name = "TEXT")]
    project_title: Option<String>,

    /// Say on each page when the profile was written [default: true]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    show_created_time: Option<bool>,

    /// In HTML, the percentages from which coverage is green and yellow [default: 100,80]
    #[arg(long, value_name = "HIGH,LOW", value_parser = watermarks)]
    coverage_watermark: Option<Watermarks>,

    /// In HTML, the width of a tab
    #[arg(long, value_name = "N", value_parser = flags::number::<u32>, hide_short_help = true)]
    #[arg(default_value_t = DisplayOptions::default().tab_size)]
    tab_size: u32,
}

fn branch_style() -> impl TypedValueParser<Value = BranchStyle> {
    PossibleValuesParser::new(["count", "percent"])
        .map(|style| if style == "count" { BranchStyle::Count } else { BranchStyle::Percent })
}

fn watermarks(word: &str) -> Result<Watermarks> {
    let pair = word
        .split_once(',')
        .and_then(|(high, low)| Some(Watermarks { high: high.trim().parse().ok()?, low: low.trim().parse().ok()? }));
    let in_order = pair.filter(|&Watermarks { high, low }| 0.0 <= low && low < high && high <= 100.0);
    in_order.ok_or_else(|| Error::usage("expected two numbers from 0 to 100, the higher one first, such as 90,60"))
}

impl ShowFlags {
    /// Returns the `common` options with these flags applied.
    pub fn options(&self, common: DisplayOptions, created: Option<SystemTime>) -> DisplayOptions {
        DisplayOptions {
            // LLVM looks only at whether the flag is there.
            line_counts: self.show_line_counts.is_some() || !self.show_regions || self.show_line_counts_or_regions,
            region_counts: self.show_regions || self.show_line_counts_or_regions,
            binary_counts: self.binary_counters,
            branches: self.show_branches,
            mcdc: self.show_mcdc,
            expansions: self.show_expansions,
            instantiations: self.show_instantiations.unwrap_or(true),
            folder_summaries: self.show_directory_coverage,
            title: self.project_title.clone(),
            created: created.filter(|_| self.show_created_time.unwrap_or(true)),
            tab_size: self.tab_size,
            watermarks: self.coverage_watermark.unwrap_or_default(),
            ..common
        }
    }
}
