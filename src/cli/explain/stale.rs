//! `profweld stale`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::ListFlags;
use super::reading::{BreakdownReader, CountFlags, REMEDIES};
use crate::binary::ProgramFunctions;
use crate::cli::messages;
use crate::cli::report::{LoadingFlag, percentage, refuse_to_overwrite};
use crate::diagnostic::Result;
use crate::inspect::explain::stale::Staleness;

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
    args.program.iter().try_for_each(|program| refuse_to_overwrite(program, &args.list.output))?;
    let mut reading = args.reading.reading()?;
    reading.with_idle_names = true;
    // The program that a heap profile came from names the functions that the new build lacks.
    reading.programs =
        ProgramFunctions::read(&Vec::from_iter(reading.binaries.profiled().iter().map(|old| &old.path)))?;
    let reader = BreakdownReader { loading: &args.loading, reading, output: &args.list.output };
    let profile = reader.one(&args.profile)?;
    let staleness = Staleness::new(&profile, &args.program)?;
    REMEDIES.warn(staleness.warnings());
    let printed = args.list.output.print(|out| staleness.print(args.list.layout(), out));
    // A closed pipe does not hide the verdict.
    if let Some(least) = args.min_usable.filter(|&least| !staleness.reaches(least)) {
        let usable = (staleness.usable() * 1e4).floor() / 1e2;
        messages::error(format_args!("the build can use {usable:.2}% of the profile, below the minimum of {least}%"));
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|_| ExitCode::SUCCESS)
}
