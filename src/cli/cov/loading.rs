//! The flags that name objects and profiles, and loading the coverage from them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::binary::{Architecture, Binaries, Correlate, Sources};
use crate::cli::report::Remedies;
use crate::cli::{binary_flags, flags, merge, messages, progress};
use crate::coverage::{Counts, Coverage, LoadOptions, Mismatch, MismatchCause, Object, Rules};
use crate::diagnostic::{Error, Printable, Remedy, Result};
use crate::fleet::{self, FailureMode, Inputs, MaxRejected, Rejection};
use crate::ingest::FileFilter;
use crate::profile::FileFormat;
use crate::text::demangle;

const REMEDIES: Remedies = Remedies(&[Remedy::TolerateRejected, Remedy::RaiseRejectedBudget, Remedy::FilterFiles]);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct LoadFlags {
    /// A program, library, object file or archive that was built for coverage
    #[arg(value_name = "OBJECT")]
    first_object: Option<PathBuf>,

    /// A further object; repeatable
    #[arg(long, value_name = "FILE")]
    object: Vec<PathBuf>,

    /// A profile, or anything that merge takes, such as a directory of raw profiles; repeatable
    #[arg(long, value_name = "INPUT", value_hint = clap::ValueHint::AnyPath)]
    instr_profile: Vec<PathBuf>,

    /// Report as if nothing had run, in place of --instr-profile
    #[arg(long, hide_short_help = true)]
    empty_profile: bool,

    /// Give the right answer where llvm-cov has a known fault
    #[arg(long)]
    exact: bool,

    /// List each function that has mismatched data, with its object and the likely cause
    #[arg(long)]
    explain_mismatches: bool,

    /// The architecture of universal binaries; one for all objects, or one for each
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    arch: Vec<Architecture>,

    /// The folder that relative source paths start from
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    compilation_dir: Option<PathBuf>,

    /// Look for the profile's other programs in DIR/.build-id
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    debug_file_directory: Vec<PathBuf>,

    /// Ask the servers in DEBUGINFOD_URLS for them [default: if it is set]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    debuginfod: Option<bool>,

    /// Fail if one of the profile's programs cannot be found
    #[arg(long, hide_short_help = true)]
    check_binary_ids: bool,

    #[command(flatten)]
    merge: MergeFlags,
}

/// What applies if the profiles have to be merged first.
#[derive(clap::Args)]
#[group(skip)]
struct MergeFlags {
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

impl LoadFlags {
    pub fn objects(&self) -> Result<Vec<Object>> {
        if self.instr_profile.is_empty() != self.empty_profile {
            return Err(Error::usage(
                "exactly one of -instr-profile and -empty-profile must be specified; add --instr-profile=DIR",
            ));
        }
        let paths: Vec<_> = self.first_object.iter().chain(&self.object).collect();
        if paths.is_empty() && !self.uses_debuginfod() && self.debug_file_directory.is_empty() {
            return Err(Error::usage("No filenames specified! Name a program that was built for coverage"));
        }
        if self.arch.len() > 1 && self.arch.len() != paths.len() {
            return Err(Error::usage("number of architectures doesn't match the number of objects"));
        }
        let object = |(index, path): (usize, &PathBuf)| Object {
            path: if cfg!(unix) && path.as_os_str() == "-" { "/dev/stdin".into() } else { path.clone() },
            architecture: self.arch.get(index).or(self.arch.first()).cloned(),
        };
        Ok(paths.into_iter().enumerate().map(object).collect())
    }

    pub fn named_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.first_object.iter().chain(&self.object).chain(&self.instr_profile)
    }

    fn uses_debuginfod(&self) -> bool {
        let has_servers = || std::env::var("DEBUGINFOD_URLS").is_ok_and(|urls| !urls.trim().is_empty());
        self.debuginfod.unwrap_or_else(has_servers)
    }

    /// When the newest of the profiles was written.
    pub fn created(&self) -> Option<SystemTime> {
        self.instr_profile.iter().filter_map(|path| modified(path)).max()
    }

    pub fn load(&self, objects: &[Object]) -> Result<Coverage> {
        self.warn_of_newer(objects);
        let options = LoadOptions {
            rules: if self.exact { Rules::Exact } else { Rules::Llvm },
            compilation_dir: self.compilation_dir.clone(),
            debug_directories: self.debug_file_directory.clone(),
            debuginfod: self.uses_debuginfod(),
            require_all_programs: self.check_binary_ids,
        };
        let load = |counts: Counts<'_>| Coverage::load(objects, &counts, &options);
        match &self.instr_profile[..] {
            [] => load(Counts::empty()),
            [path] if is_indexed(path) => load(Counts::open(path)?),
            paths => load(self.merge.counts(paths, objects, &options)?),
        }
    }

    /// The time of a directory says nothing of the files that programs add to in place.
    fn warn_of_newer(&self, objects: &[Object]) {
        let Some(created) = self.created().filter(|_| self.instr_profile.iter().all(|path| path.is_file())) else {
            return;
        };
        for object in objects.iter().filter(|object| object.path.is_file() && modified(&object.path) > Some(created)) {
            let name = object.path.to_string_lossy();
            messages::warning(format_args!(
                "{}: profile data may be out of date - object is newer",
                Printable::new(&*name)
            ));
        }
    }

    pub fn print_mismatches(&self, mismatches: &[Mismatch]) {
        let (short, by_hash): (Vec<_>, Vec<_>) =
            mismatches.iter().partition(|it| it.cause == MismatchCause::TooFewCounters);
        let total = |mismatches: &[&Mismatch]| mismatches.iter().map(|mismatch| mismatch.copies).sum::<u64>();
        if !by_hash.is_empty() {
            messages::warning(format_args!("{} functions have mismatched data", total(&by_hash)));
        }
        if !short.is_empty() {
            messages::warning(format_args!(
                "{} functions have too few counters in the profile, and are left out",
                total(&short)
            ));
        }
        for Mismatch { function, object, copies, cause, .. } in mismatches.iter().filter(|_| self.explain_mismatches) {
            let others = if *copies > 1 { format!(" and {} more", copies - 1) } else { String::new() };
            let name = demangle(function);
            messages::note(format_args!("{}{others}: {}: {cause}", Printable::new(object), Printable::name(&*name)));
        }
    }
}

impl MergeFlags {
    fn counts(&self, paths: &[PathBuf], objects: &[Object], load: &LoadOptions) -> Result<Counts<'static>> {
        let mut inputs = Inputs::default();
        paths.iter().try_for_each(|path| inputs.add(path, 1))?;
        let implied_mode = if self.max_rejected.is_some() { FailureMode::Warn } else { FailureMode::Any };
        let mut options = fleet::Options {
            kind: Some(fleet::Kind::Instr),
            failure_mode: self.failure_mode.unwrap_or(implied_mode),
            max_rejected: self.max_rejected,
            files: FileFilter::new(&self.include, &self.exclude)?,
            ..fleet::Options::default()
        };
        if self.correlate.is_some() {
            let correlated_binaries = objects.iter().map(|object| object.path.clone()).collect();
            let debug_directories = load.debug_directories.clone();
            let debuginfod = load.debuginfod;
            let sources = Sources {
                correlate: self.correlate,
                correlated_binaries,
                debug_directories,
                debuginfod,
                ..Sources::default()
            };
            options.instr.binaries = Binaries::open(&sources)?;
        }
        let (profile, mut report) = progress::show_during(&options.progress, || fleet::merge(&inputs, &options));
        REMEDIES.warn(std::mem::take(&mut report.warnings));
        let own_advice = |rejection: Rejection| Rejection { error: with_own_advice(rejection.error), ..rejection };
        report.rejected = report.rejected.into_iter().map(own_advice).collect();
        merge::print_losses(&report, options.failure_mode, profile.is_ok());
        let fleet::Profile::Instr(profile) = profile.map_err(with_own_advice)? else {
            return Err(Error::usage("coverage needs instrumentation profiles, and these are samples"));
        };
        messages::warnings(profile.warnings());
        Counts::from_merged(&profile)
    }
}

/// The advice of a merge names flags that `cov` does not have.
fn with_own_advice(error: Error) -> Error {
    match error.remedy() {
        Some(Remedy::NameProgram) => error.without_remedy().followed_by("; add --correlate=binary or =debug-info"),
        _ => REMEDIES.of_error(error),
    }
}

/// The lines of `llvm-cov -dump`.
pub(super) fn dump_mismatches(mismatches: &[Mismatch]) {
    for Mismatch { function, hash, copies, .. } in
        mismatches.iter().filter(|it| it.cause != MismatchCause::TooFewCounters)
    {
        let line =
            format!("hash-mismatch: No profile record found for '{}' with hash = {hash:#x}", Printable::new(function));
        (0..*copies).for_each(|_| messages::plain(&line));
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// A pipe must not be read here, since it cannot be read again.
fn is_indexed(path: &Path) -> bool {
    let mut start = [0; 8];
    let read = |start: &mut [u8]| File::open(path)?.read_exact(start);
    path.is_file() && read(&mut start).is_ok() && FileFormat::of(&start) == FileFormat::IndexedInstr
}
