//! The flags that choose functions.

use std::ffi::OsString;
use std::path::PathBuf;

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::allowlist::{Allowlist, AllowlistBuilder};
use crate::cli::messages;
use crate::coverage::{CoverageSummary, Ratio};
use crate::diagnostic::{Printable, Result};
use crate::text::{Dialect, compile_pattern};

#[derive(clap::Args)]
#[command(next_help_heading = "Functions (any of the names, and any of the thresholds)")]
pub(super) struct FunctionFilterFlags {
    /// Those whose mangled names contain this; repeatable
    #[arg(long, value_name = "TEXT")]
    name: Vec<OsString>,
    /// Those whose mangled names match this; repeatable
    #[arg(long, value_name = "REGEX")]
    name_regex: Vec<OsString>,
    /// Those in a file of allowlist_fun:GLOB lines; repeatable
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    name_allowlist: Vec<PathBuf>,
    /// Those with a smaller share of lines covered
    #[arg(long, value_name = "PERCENT")]
    line_coverage_lt: Option<f64>,
    /// Those with a greater share of lines covered
    #[arg(long, value_name = "PERCENT", hide_short_help = true)]
    line_coverage_gt: Option<f64>,
    /// Those with a smaller share of regions covered
    #[arg(long, value_name = "PERCENT", hide_short_help = true)]
    region_coverage_lt: Option<f64>,
    /// Those with a greater share of regions covered
    #[arg(long, value_name = "PERCENT", hide_short_help = true)]
    region_coverage_gt: Option<f64>,
}

pub(super) struct CoverageFilter<'a> {
    flags: &'a FunctionFilterFlags,
    patterns: Vec<Regex>,
    allowlist: Allowlist,
}

impl FunctionFilterFlags {
    /// The filter that the flags describe, or `None` if all functions count and are shown as whole files.
    pub fn filter(&self) -> Result<Option<CoverageFilter<'_>>> {
        if !self.has_names() && !self.has_thresholds() {
            return Ok(None);
        }
        let mut allowlist = AllowlistBuilder::default();
        for path in &self.name_allowlist {
            allowlist.add_file(path)?;
        }
        // As in LLVM, a pattern that is empty or not valid matches nothing.
        let mut patterns = Vec::new();
        for pattern in self.name_regex.iter().map(|it| it.as_encoded_bytes()).filter(|it| !it.is_empty()) {
            match compile_pattern(pattern, Dialect::Posix) {
                Ok(regex) => patterns.push(regex),
                Err(flaw) => {
                    messages::warning(format_args!("--name-regex={} matches nothing: {flaw}", Printable::new(pattern)))
                }
            }
        }
        Ok(Some(CoverageFilter { flags: self, patterns, allowlist: allowlist.finish()? }))
    }

    fn has_names(&self) -> bool {
        !(self.name.is_empty() && self.name_regex.is_empty() && self.name_allowlist.is_empty())
    }

    fn has_thresholds(&self) -> bool {
        let thresholds =
            [self.line_coverage_lt, self.line_coverage_gt, self.region_coverage_lt, self.region_coverage_gt];
        thresholds.iter().any(Option::is_some)
    }
}

impl CoverageFilter<'_> {
    pub fn keeps(&self, name: &[u8], summary: &CoverageSummary) -> bool {
        (!self.flags.has_names() || self.has_name(name)) && (!self.flags.has_thresholds() || self.passes(summary))
    }

    fn has_name(&self, name: &[u8]) -> bool {
        self.flags.name.iter().any(|part| name.contains_str(part.as_encoded_bytes()))
            || self.patterns.iter().any(|pattern| pattern.is_match(name))
            || self.allowlist.allows(name)
    }

    fn passes(&self, summary: &CoverageSummary) -> bool {
        let passes = |ratio: Ratio, below: Option<f64>, above: Option<f64>| {
            below.is_some_and(|limit| ratio.percent() < limit) || above.is_some_and(|limit| ratio.percent() > limit)
        };
        let flags = self.flags;
        passes(summary.lines, flags.line_coverage_lt, flags.line_coverage_gt)
            || passes(summary.regions, flags.region_coverage_lt, flags.region_coverage_gt)
    }
}
