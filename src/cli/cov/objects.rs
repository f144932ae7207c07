//! The flags that name objects, and what is said of the functions that the profile does not fit.

use std::path::PathBuf;

use crate::binary::{Architecture, container};
use crate::cli::{flags, messages};
use crate::coverage::{LoadOptions, Mismatch, MismatchCause, Object, Rules};
use crate::diagnostic::{Error, Printable, Result};
use crate::text::demangle;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ObjectFlags {
    /// A build folder, or a program, library, object file or archive that was built for coverage
    #[arg(value_name = "OBJECT")]
    first_object: Option<PathBuf>,

    /// A further object; repeatable
    #[arg(long, value_name = "FILE")]
    object: Vec<PathBuf>,

    /// With false, give llvm-cov's numbers, faults included [default: true]
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, env = "PROFWELD_EXACT", hide_env_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_short_help = true)]
    exact: Option<bool>,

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
}

impl ObjectFlags {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.first_object.iter().chain(&self.object)
    }

    /// The objects that the flags name. There may be none if the report `has_tracefiles`.
    pub fn objects(&self, has_tracefiles: bool) -> Result<Vec<Object>> {
        let paths: Vec<_> = self.paths().collect();
        if paths.is_empty() && !has_tracefiles && !self.uses_debuginfod() && self.debug_file_directory.is_empty() {
            return Err(Error::usage(
                "No filenames specified! Name a build folder or a program that was built for coverage",
            ));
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

    /// The first operand is an object even if it comes after `--object`, which is easy to miss.
    pub fn explain(&self, error: Error) -> Error {
        let Some(first) = self.first_object.as_ref().filter(|_| !self.object.is_empty()) else { return error };
        if error.file() == Some(&first.to_string_lossy()) && first.exists() && !container::starts_as_object(first) {
            return error.followed_by("; the first operand is always an object, so put --sources before a source");
        }
        error
    }

    fn uses_debuginfod(&self) -> bool {
        let has_servers = || std::env::var("DEBUGINFOD_URLS").is_ok_and(|urls| !urls.trim().is_empty());
        self.debuginfod.unwrap_or_else(has_servers)
    }

    pub fn options(&self) -> LoadOptions {
        LoadOptions {
            rules: if self.exact == Some(false) { Rules::Llvm } else { Rules::Exact },
            compilation_dir: self.compilation_dir.clone(),
            debug_directories: self.debug_file_directory.clone(),
            debuginfod: self.uses_debuginfod(),
            require_all_programs: self.check_binary_ids,
            ..LoadOptions::default()
        }
    }

    pub fn print_mismatches(&self, mismatches: &[Mismatch]) {
        // Scripts look for these words, which are those of llvm-cov.
        let total = mismatches.iter().map(|mismatch| mismatch.copies).sum::<u64>();
        match (total, self.explain_mismatches) {
            (0, _) => {}
            (_, false) => messages::warning(format_args!(
                "{total} functions have mismatched data; --explain-mismatches lists them"
            )),
            (_, true) => messages::warning(format_args!("{total} functions have mismatched data")),
        }
        for Mismatch { function, object, copies, cause, .. } in mismatches.iter().filter(|_| self.explain_mismatches) {
            let others = if *copies > 1 { format!(" and {} more", copies - 1) } else { String::new() };
            let name = demangle(function);
            messages::note(format_args!("{}{others}: {}: {cause}", Printable::new(object), Printable::name(&*name)));
        }
    }
}

/// The paths of `objects`, with the programs of each folder in its place.
pub(super) fn program_paths(objects: &[Object]) -> Result<Vec<PathBuf>> {
    Ok(objects.iter().map(Object::program_paths).collect::<Result<Vec<_>>>()?.concat())
}

/// Prints the lines of `llvm-cov -dump`.
pub(super) fn dump_mismatches(mismatches: &[Mismatch]) {
    for mismatch in mismatches.iter().filter(|mismatch| mismatch.cause != MismatchCause::TooFewCounters) {
        let name = Printable::new(&mismatch.function);
        for _ in 0..mismatch.copies {
            messages::plain(format_args!(
                "hash-mismatch: No profile record found for '{name}' with hash = {:#x}",
                mismatch.hash
            ));
        }
    }
}
