//! The flags that name profiles, and reading the counts from them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::objects::program_paths;
use crate::binary::{Binaries, Correlate, Sources};
use crate::cli::report::Remedies;
use crate::cli::{binary_flags, merge, messages, progress};
use crate::coverage::{Counts, LoadOptions, Object};
use crate::diagnostic::{Error, Printable, Remedy, Result};
use crate::fleet::{self, FailureMode, MaxRejected, Rejection};
use crate::ingest::FileFilter;
use crate::profile::FileFormat;

const REMEDIES: Remedies = Remedies(&[Remedy::TolerateRejected, Remedy::RaiseRejectedBudget, Remedy::FilterFiles]);

/// A file with one of these extensions may have members that a glob chooses among.
const ARCHIVE_EXTENSIONS: [&str; 5] = ["tar", "gz", "tgz", "zst", "tzst"];

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Profiles")]
pub(super) struct ProfileFlags {
    /// A profile, or anything that merge takes, such as a directory of raw profiles; repeatable
    #[arg(long, value_name = "INPUT", value_hint = clap::ValueHint::AnyPath)]
    pub instr_profile: Vec<PathBuf>,

    /// Add the counts of an lcov tracefile from another machine, compiler or language; repeatable
    #[arg(long, value_name = "FILE", conflicts_with = "FunctionFilterFlags")]
    pub add: Vec<PathBuf>,

    /// Report as if nothing had run, in place of --instr-profile
    #[arg(long, hide_short_help = true)]
    empty_profile: bool,

    /// Fail if any [default] or all profiles are bad, or just warn
    #[arg(long, value_name = "MODE", value_parser = merge::failure_mode(), hide_possible_values = true)]
    failure_mode: Option<FailureMode>,

    /// Leave out this many bad profiles, or this share; fail past it
    #[arg(long, value_name = "N|P%", hide_short_help = true)]
    max_rejected: Option<MaxRejected>,

    /// Take only the matching profiles from directories and archives
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,

    /// Leave the matching profiles out of directories and archives
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    exclude: Vec<String>,

    /// Correlate lightweight profiles with the objects, by debug-info or binary
    #[arg(long, value_name = "KIND", value_parser = binary_flags::correlation_kind())]
    #[arg(hide_possible_values = true, hide_short_help = true)]
    correlate: Option<Correlate>,
}

impl ProfileFlags {
    pub fn check(&self, has_objects: bool) -> Result<()> {
        let is_of_tracefiles_alone = !has_objects && !self.add.is_empty() && self.instr_profile.is_empty();
        if self.instr_profile.is_empty() != self.empty_profile && !is_of_tracefiles_alone {
            return Err(Error::usage(
                "exactly one of -instr-profile and -empty-profile must be specified; add --instr-profile=DIR",
            ));
        }
        Ok(())
    }

    /// When the newest of the profiles was written.
    pub fn created(&self) -> Option<SystemTime> {
        self.instr_profile.iter().chain(&self.add).filter_map(|path| path.metadata().ok()?.modified().ok()).max()
    }

    pub fn counts(&self, objects: &[Object], load: &LoadOptions) -> Result<Counts<'static>> {
        self.warn_of_unmatched_globs()?;
        match &self.instr_profile[..] {
            [] => Ok(Counts::empty()),
            [path] if is_indexed(path) => Counts::open(path),
            paths => self.merge(paths, objects, load),
        }
    }

    fn merge(&self, paths: &[PathBuf], objects: &[Object], load: &LoadOptions) -> Result<Counts<'static>> {
        let implied_mode = if self.max_rejected.is_some() { FailureMode::Warn } else { FailureMode::Any };
        let mut options = fleet::Options {
            kind: Some(fleet::Kind::Instr),
            failure_mode: self.failure_mode.unwrap_or(implied_mode),
            max_rejected: self.max_rejected,
            files: FileFilter::new(&self.include, &self.exclude)?,
            ..fleet::Options::default()
        };
        if self.correlate.is_some() {
            options.instr.binaries = Binaries::open(&Sources {
                correlate: self.correlate,
                correlated_binaries: program_paths(objects)?,
                debug_directories: load.debug_directories.clone(),
                debuginfod: load.debuginfod,
                ..Sources::default()
            })?;
        }
        let (counts, mut report) = progress::show_during(&options.progress, || Counts::merge(paths, &options));
        REMEDIES.warn(std::mem::take(&mut report.warnings));
        let own_advice = |rejection: Rejection| Rejection { error: with_own_advice(rejection.error), ..rejection };
        report.rejected = report.rejected.into_iter().map(own_advice).collect();
        merge::print_losses(&report, options.failure_mode, counts.is_ok());
        counts.map_err(with_own_advice)
    }

    /// Warns of file globs that have nothing to choose among, since gcovr and lcov use the same flags to choose
    /// sources.
    fn warn_of_unmatched_globs(&self) -> Result<()> {
        let includes = self.include.iter().map(|glob| ("--include", glob));
        for (flag, glob) in includes.chain(self.exclude.iter().map(|glob| ("--exclude", glob))) {
            let filter = FileFilter::new(&[glob], &[""; 0])?;
            let may_match = |input: &PathBuf| {
                walkdir::WalkDir::new(input).follow_links(true).into_iter().flatten().any(|entry| {
                    let is_archive =
                        entry.path().extension().is_some_and(|it| ARCHIVE_EXTENSIONS.iter().any(|known| it == *known));
                    let below = entry.path().strip_prefix(input).unwrap_or(entry.path());
                    !entry.file_type().is_dir() && (is_archive || !entry.file_type().is_file() || filter.takes(below))
                })
            };
            if !self.instr_profile.iter().any(|input| input.as_os_str() == "-" || may_match(input)) {
                messages::warning(format_args!(
                    "{flag}={} matches no profile; to choose among sources, use {flag}-source",
                    Printable::new(glob)
                ));
            }
        }
        Ok(())
    }
}

/// Replaces the remedy of a merge's error, which would name flags that `cov` does not have.
fn with_own_advice(error: Error) -> Error {
    match error.remedy() {
        Some(Remedy::NameProgram) => error.without_remedy().followed_by("; add --correlate=binary or =debug-info"),
        _ => REMEDIES.of_error(error),
    }
}

/// Whether `path` is an indexed profile. A pipe is not looked at, since what is read from it would be lost.
fn is_indexed(path: &Path) -> bool {
    let mut start = [0; 8];
    let read = |start: &mut [u8]| File::open(path)?.read_exact(start);
    path.is_file() && read(&mut start).is_ok() && FileFormat::of(&start) == FileFormat::IndexedInstr
}
