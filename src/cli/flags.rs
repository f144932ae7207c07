//! Flags and kinds of value that several subcommands share.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Error, Result};
use crate::profile::Release;
use crate::sample::{self, DiscriminatorPass};
use crate::system::{Budget, Output, Written};
use crate::text;

/// A few threads for each core hide the waits of slow storage; more would only cost memory.
const MAX_THREADS_PER_CORE: usize = 4;

const EXACT_VARIABLE: &str = "PROFWELD_EXACT";
const RELEASE_VARIABLE: &str = "PROFWELD_LLVM_VERSION";

/// An unsigned number in any base: `value_parser = flags::number::<u32>`.
pub(super) fn number<T: TryFrom<u64>>(word: &str) -> Result<T> {
    let value = text::any_base(word.as_bytes()).ok_or_else(|| Error::usage("expected an unsigned integer"))?;
    T::try_from(value).map_err(|_| Error::usage("the number is too large"))
}

/// A number of bytes, with K, M, G or T for powers of 1024.
pub(super) fn size(word: &str) -> Result<u64> {
    let size = parse_size::Config::new().with_binary().parse_size(word);
    size.map_err(|_| Error::usage("expected a number of bytes, such as 65536, 512M or 1.5G"))
}

/// The file at `path`, or standard output for `-`.
pub(super) fn output(path: &Path) -> Output<'static> {
    if path.as_os_str() == "-" { Output::stream(std::io::stdout().lock()) } else { Output::file(path) }
}

/// The value after a boolean flag's `=`.
pub(super) fn boolean(word: &str) -> Result<bool> {
    match word {
        "" | "1" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(Error::usage(format_args!("'{word}' is not a boolean value; try true or false"))),
    }
}

#[derive(clap::Args)]
pub(super) struct OutputFlag {
    /// Output file, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

impl OutputFlag {
    /// The file, unless the output is standard output.
    pub fn path(&self) -> Option<&Path> {
        Some(self.output.as_path()).filter(|path| path.as_os_str() != "-")
    }

    pub fn open(&self) -> Output<'static> {
        output(&self.output)
    }

    /// Writes what `print` writes, through a buffer. A file is replaced only if that succeeds.
    pub fn print(&self, print: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Written> {
        self.open().produce(print)
    }
}

#[derive(clap::Args)]
pub(super) struct ThreadsFlag {
    /// The most threads to use [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = number::<usize>)]
    num_threads: Option<usize>,
}

impl ThreadsFlag {
    /// Starts the thread pool, of which the calling thread is one.
    pub fn start(&self) -> Result<()> {
        self.start_at_most(usize::MAX)
    }

    /// Starts at most `useful` threads, unless the user has asked for a number.
    pub fn start_at_most(&self, useful: usize) -> Result<()> {
        self.start_within(useful, &Budget::unlimited())
    }

    /// Starts the pool for a job with a memory limit. The limit caps the threads even if the user has asked for more.
    pub fn start_within(&self, useful: usize, budget: &Budget) -> Result<()> {
        // A process has one pool, however many commands it runs.
        if rayon::current_thread_index().is_some() {
            return Ok(());
        }
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = match self.num_threads {
            None | Some(0) => cores().min(useful.max(1)),
            Some(asked) => asked.min(cores() * MAX_THREADS_PER_CORE),
        };
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads.min(budget.affordable_threads())).use_current_thread();
        pool.build_global()
            .map_err(|error| Error::from(std::io::Error::other(error)).context("cannot start threads"))?;
        budget.fit_allocator();
        Ok(())
    }
}

#[derive(clap::Args)]
pub(super) struct ExactFlag {
    /// With =false, give LLVM 22's result where that is wrong, to compare bytes [env: PROFWELD_EXACT]
    #[arg(long, value_name = "BOOL", value_parser = boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    exact: Option<bool>,
}

impl ExactFlag {
    pub fn is_on(&self) -> Result<bool> {
        match (self.exact, std::env::var_os(EXACT_VARIABLE)) {
            (Some(typed), _) => Ok(typed),
            (None, Some(value)) => boolean(&value.to_string_lossy()).map_err(|error| error.context(EXACT_VARIABLE)),
            (None, None) => Ok(true),
        }
    }
}

#[derive(clap::Args)]
pub(super) struct ReleaseFlag {
    /// Write for LLVM release N (12 to 24), or with auto for the oldest that could have made the inputs
    /// [env: PROFWELD_LLVM_VERSION]
    #[arg(long, global = true, value_name = "N")]
    llvm_version: Option<OsString>,
}

impl From<Option<OsString>> for ReleaseFlag {
    fn from(llvm_version: Option<OsString>) -> Self {
        Self { llvm_version }
    }
}

/// The release that an output is for, as far as the command line says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReleaseChoice {
    Default,
    Named(Release),
    /// The oldest release that could have made the inputs.
    Auto,
}

impl ReleaseChoice {
    /// The release, if it is known before the inputs are read.
    pub fn named(self) -> Option<Release> {
        if let Self::Named(release) = self { Some(release) } else { None }
    }
}

impl ReleaseFlag {
    /// What the flag says, or else the variable, or else the name of the program.
    pub fn choice(&self) -> Result<ReleaseChoice> {
        let from_flag = self.llvm_version.clone().map(|value| ("--llvm-version", value));
        let from_variable = || Some((RELEASE_VARIABLE, std::env::var_os(RELEASE_VARIABLE).filter(|v| !v.is_empty())?));
        let from_name = || Some(("the name of the program", release_in_program_name()?));
        let Some((source, value)) = from_flag.or_else(from_variable).or_else(from_name) else {
            return Ok(ReleaseChoice::Default);
        };
        match value.to_string_lossy().trim() {
            "auto" => Ok(ReleaseChoice::Auto),
            number => number.parse().map(ReleaseChoice::Named).map_err(|error: Error| error.context(source)),
        }
    }

    pub fn in_force(&self) -> Result<Option<Release>> {
        self.choice().map(ReleaseChoice::named)
    }
}

/// The `19` of `llvm-profdata-19` or `llvm-cov-19`, also after a target prefix or before `.exe`.
fn release_in_program_name() -> Option<OsString> {
    let program = PathBuf::from(std::env::args_os().next()?);
    let name = program.file_name()?.to_str()?;
    let (_, suffix) = name.rsplit_once("llvm-profdata-").or_else(|| name.rsplit_once("llvm-cov-"))?;
    let major = suffix.split(['.', '-']).next()?;
    text::decimal(major.as_bytes()).map(|_| major.into())
}

#[derive(clap::Args)]
pub(super) struct DiscriminatorFlags {
    /// Take text and plain binary samples for flow-sensitive
    #[arg(long, hide_short_help = true)]
    profile_isfs: bool,
    /// Keep flow-sensitive discriminators up to Base, Pass1, Pass2, Pass3 or PassLast
    #[arg(long, value_name = "PASS", value_parser = discriminator_pass, hide_short_help = true)]
    fs_discriminator_pass: Option<DiscriminatorPass>,
    /// Has no effect: names are always read at once, with the same result
    #[arg(long, hide = true, value_name = "BOOL", value_parser = boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    sample_profile_lazy_load_name_table: Option<bool>,
}

fn discriminator_pass(word: &str) -> Result<DiscriminatorPass> {
    match word {
        "Base" => Ok(DiscriminatorPass::Base),
        "Pass1" => Ok(DiscriminatorPass::Pass1),
        "Pass2" => Ok(DiscriminatorPass::Pass2),
        "Pass3" => Ok(DiscriminatorPass::Pass3),
        "PassLast" => Ok(DiscriminatorPass::Last),
        _ => Err(Error::usage("expected Base, Pass1, Pass2, Pass3 or PassLast")),
    }
}

impl DiscriminatorFlags {
    pub fn options(&self) -> sample::MergeOptions {
        sample::MergeOptions {
            assume_flow_sensitive: self.profile_isfs,
            discriminator_pass: self.fs_discriminator_pass.unwrap_or_default(),
            ..sample::MergeOptions::default()
        }
    }
}
