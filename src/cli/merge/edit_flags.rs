//! The flags that edit the merged profile.

use std::path::PathBuf;

use super::headings::{EDITING, SAMPLE};
use crate::cli::{flags, messages};
use crate::diagnostic::Result;
use crate::edit::{Change, Edits, Hottest, NameList, Programs, Step};
use crate::fleet::{self, FailureMode, ForProgram, Inputs, Profile};
use crate::profile::FunctionFilter;

#[derive(clap::Args)]
#[command(next_help_heading = EDITING)]
pub(super) struct EditFlags {
    /// Fit the result to this build: rename what the compiler has renamed, and prefer its shapes
    #[arg(long, value_name = "PROGRAM")]
    for_program: Vec<PathBuf>,
    /// Take this input's counts from the sum, each stopping at 0
    #[arg(long, value_name = "INPUT")]
    subtract: Vec<PathBuf>,
    /// Keep only the functions named in a file, one on each line
    #[arg(long, value_name = "FILE")]
    keep_functions: Vec<PathBuf>,
    /// Drop the functions named in a file
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    drop_functions: Vec<PathBuf>,
    /// Make patterns and lists reach inlinees and call targets too
    #[arg(long, hide_short_help = true)]
    filter_inlinees: bool,
    /// Keep only the functions that this program has
    #[arg(long, value_name = "PROGRAM")]
    only_in: Vec<PathBuf>,
    /// Remove each inlinee whose total is below N
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>, help_heading = SAMPLE, hide_short_help = true)]
    trim_inlinees: Option<u64>,
    /// Keep the N hottest functions, or the fewest with P% of the total
    #[arg(long, value_name = "N|P%")]
    keep_hottest: Option<Hottest>,
}

impl EditFlags {
    pub fn for_program(&self) -> Option<ForProgram> {
        (!self.for_program.is_empty()).then(|| ForProgram::new(&self.for_program))
    }

    /// The edits that the flags ask for, with their files read. The profiles to subtract are merged with `options`.
    pub fn edits(&self, options: &fleet::Options, filter: &FunctionFilter) -> Result<Edits<Profile>> {
        let has_names = filter.is_active() || !self.keep_functions.is_empty() || !self.drop_functions.is_empty();
        if self.filter_inlinees && !has_names {
            messages::warning("--filter-inlinees has no effect without a pattern or a list of functions");
        }
        Ok(Edits {
            filter_callees: (self.filter_inlinees && has_names).then(|| filter.clone()),
            keep_functions: name_list(&self.keep_functions)?,
            drop_functions: name_list(&self.drop_functions)?,
            only_in: (!self.only_in.is_empty()).then(|| Programs::read(&self.only_in)).transpose()?,
            trim_inlinees: self.trim_inlinees,
            keep_hottest: self.keep_hottest,
            subtract: (!self.subtract.is_empty()).then(|| self.sum_to_subtract(options)).transpose()?,
            ..Edits::default()
        })
    }

    fn sum_to_subtract(&self, options: &fleet::Options) -> Result<Profile> {
        let mut inputs = Inputs::default();
        self.subtract.iter().try_for_each(|path| inputs.add(path, 1))?;
        // A bad profile to subtract always fails the merge. Skipping it would keep counts that the user wants gone.
        let mut options =
            fleet::Options { normalize: None, failure_mode: FailureMode::Any, max_rejected: None, ..options.clone() };
        options.rules.is_partial = true;
        let (profile, mut report) = fleet::merge(&inputs, &options);
        messages::warnings(report.warnings.iter().chain(profile.iter().flat_map(Profile::warnings)));
        report.rejected.truncate(1);
        report.rejected.pop().map_or(profile, |first| Err(first.error)).map_err(|error| error.context("--subtract"))
    }
}

fn name_list(paths: &[PathBuf]) -> Result<Option<NameList>> {
    let mut list = NameList::default();
    paths.iter().try_for_each(|path| list.add_file(path))?;
    Ok((!paths.is_empty()).then_some(list))
}

/// One line that names the flag and says what it did.
pub(super) fn account_of(change: &Change) -> String {
    let flag = match change.step {
        Step::Normalize => "--normalize",
        Step::Subtract => "--subtract",
        Step::FilterCallees => "--filter-inlinees",
        Step::KeepFunctions => "--keep-functions",
        Step::DropFunctions => "--drop-functions",
        Step::OnlyIn => "--only-in",
        Step::TrimInlinees => "--trim-inlinees",
        Step::KeepHottest => "--keep-hottest",
        Step::LimitSize => "--output-size-limit",
    };
    format!("{flag} {change}")
}
