//! `profweld stale`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::ListFlags;
use super::reading::{CountFlags, REMEDIES};
use crate::binary::ProgramFunctions;
use crate::cli::messages;
use crate::cli::report::{LoadingFlag, percentage, refuse_to_overwrite};
use crate::diagnostic::Result;
use crate::inspect::explain::Breakdown;
use crate::inspect::explain::stale::{JudgedBuild, Staleness};

const EXAMPLES: &str = "\
Examples:
  profweld stale app.profdata --program=build-instrumented/app
  profweld stale app.afdo --program=app --program=libapp.so --min-usable=90";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct StaleArgs {
    /// The profile, or - for standard input
    #[arg(value_name = "PROFILE")]
    profile: PathBuf,

    /// A program or library of the build; for counters, an instrumented one (repeatable)
    #[arg(long, value_name = "FILE", required = true)]
    program: Vec<PathBuf>,

    /// Exit with 1 if the build can use less than PERCENT of the profile
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_usable: Option<f64>,

    #[command(flatten)]
    list: ListFlags,

    #[command(flatten)]
    loading: LoadingFlag,

    #[command(flatten)]
    reading: CountFlags,
}

pub(super) fn run(args: StaleArgs) -> Result<ExitCode> {
    args.list.threads.start()?;
    for input in args.program.iter().chain([&args.profile]) {
        refuse_to_overwrite(input, &args.list.output)?;
    }
    let mut reading = args.reading.reading()?;
    reading.with_idle_names = true;
    // The program that a heap profile came from names the functions that the new build lacks.
    let earlier_programs = Vec::from_iter(reading.binaries.profiled_with_names());
    reading.programs = ProgramFunctions::read(&earlier_programs)?;
    let (profile, build) = args.loading.loading().with_profile(&args.profile, |input| {
        let build = JudgedBuild::read(&args.program, reading.subject_of(input.bytes))?;
        reading.prefers_context_sensitive = build.is_context_sensitive();
        Ok((Breakdown::read(input, &reading)?, build))
    })?;
    let staleness = Staleness::new(&profile, build, &args.program)?;
    REMEDIES.warn(profile.warnings.iter().cloned().chain(staleness.warnings()));
    let printed = args.list.output.print(|out| staleness.print(args.list.layout(), out));
    // The gate is judged even if the reader of the output has closed its pipe.
    if let Some(shortfall) = args.min_usable.and_then(|least| staleness.shortfall(least)) {
        messages::error(shortfall);
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|_| ExitCode::SUCCESS)
}
