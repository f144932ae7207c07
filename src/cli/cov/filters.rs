//! The flags that choose which functions `show` shows.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use globset::GlobBuilder;
use hashbrown::HashSet;
use regex::bytes::{Regex, RegexBuilder};

use super::pattern::{self, Patterns};
use crate::coverage::{Function, Tally};
use crate::diagnostic::{Error, Result};
use crate::system::FileBytes;
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Functions to show (any of the names, and any of the thresholds)")]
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

pub(super) struct FunctionFilter<'a> {
    flags: &'a FunctionFilterFlags,
    patterns: Patterns,
    allowlist: Allowlist,
}

impl FunctionFilterFlags {
    /// `None` if all functions are to be shown, as whole files.
    pub fn filter(&self) -> Result<Option<FunctionFilter<'_>>> {
        let mut allowlist = Allowlist::default();
        self.name_allowlist.iter().try_for_each(|path| allowlist.add_file(path))?;
        let filter =
            FunctionFilter { flags: self, patterns: Patterns::new(&self.name_regex, "--name-regex"), allowlist };
        Ok((self.has_names() || self.has_thresholds()).then_some(filter))
    }

    fn has_names(&self) -> bool {
        !(self.name.is_empty() && self.name_regex.is_empty() && self.name_allowlist.is_empty())
    }

    fn has_thresholds(&self) -> bool {
        self.line_coverage_lt
            .or(self.line_coverage_gt)
            .or(self.region_coverage_lt)
            .or(self.region_coverage_gt)
            .is_some()
    }
}

impl FunctionFilter<'_> {
    pub fn keeps(&self, function: Function<'_>) -> bool {
        (!self.flags.has_names() || self.has_name(function.name()))
            && (!self.flags.has_thresholds() || self.passes(function))
    }

    fn has_name(&self, name: &[u8]) -> bool {
        self.flags.name.iter().any(|part| name.contains_str(part.as_encoded_bytes()))
            || self.patterns.matches(name)
            || self.allowlist.names.contains(name)
            || self.allowlist.patterns.iter().any(|pattern| pattern.is_match(name))
    }

    fn passes(&self, function: Function<'_>) -> bool {
        let passes = |tally: Tally, below: Option<f64>, above: Option<f64>| {
            below.is_some_and(|limit| tally.percent() < limit) || above.is_some_and(|limit| tally.percent() > limit)
        };
        let summary = function.summary();
        let flags = self.flags;
        passes(summary.lines, flags.line_coverage_lt, flags.line_coverage_gt)
            || passes(summary.regions, flags.region_coverage_lt, flags.region_coverage_gt)
    }
}

/// The `allowlist_fun` entries of files in the format of the sanitizers' special case lists.
#[derive(Default)]
struct Allowlist {
    names: HashSet<Vec<u8>>,
    patterns: Vec<Regex>,
}

impl Allowlist {
    fn add_file(&mut self, path: &Path) -> Result<()> {
        let bytes = FileBytes::open(path)?;
        let content = text::decode(&bytes)?;
        let compile = if content.starts_with(b"#!special-case-list-v1") { compile_old_syntax } else { compile_glob };
        let mut is_our_section = true;
        let mut add_line = |line: &[u8]| -> Result<()> {
            match (line, line.split_once_str(":")) {
                ([b'#', ..], _) => {}
                ([b'[', section @ .., b']'], _) => is_our_section = compile(section)?.is_match(b"llvmcov"),
                (_, None | Some((_, []))) => {
                    return Err(Error::malformed("expected a line such as allowlist_fun:main"));
                }
                // An entry with `=` belongs to a category, of which coverage has none.
                (_, Some((b"allowlist_fun", entry))) if is_our_section && !entry.contains(&b'=') => {
                    if entry.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                        self.names.insert(entry.to_vec());
                    } else {
                        self.patterns.push(compile(entry)?)
                    }
                }
                _ => {}
            }
            Ok(())
        };
        text::lines(&content).try_for_each(|(number, line)| {
            add_line(line.trim_ascii_start()).map_err(|error| error.at_line(number).in_file(path.display()))
        })
    }
}

fn compile_glob(glob: &[u8]) -> Result<Regex> {
    let glob = GlobBuilder::new(&glob.to_str_lossy()).backslash_escape(true).build().map_err(Error::malformed)?;
    RegexBuilder::new(glob.regex()).unicode(false).build().map_err(Error::malformed)
}

/// A regular expression in which a star stands for any text.
fn compile_old_syntax(entry: &[u8]) -> Result<Regex> {
    pattern::compile(&[b"^(", &entry.replace("*", ".*")[..], b")$"].concat()).map_err(Error::malformed)
}
