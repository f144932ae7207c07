//! `profweld order`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::flags::{self, OutputFlag, ThreadsFlag};
use super::report::{LoadingFlag, Remedies, report_on};
use crate::diagnostic::Result;
use crate::inspect::order::order;

const EXAMPLES: &str = "\
Examples:
  profweld order app.profdata -o app.order
  profweld order --num-test-traces=10 app.profdata";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct OrderArgs {
    /// A profile with temporal traces, or - for standard input
    #[arg(value_name = "PROFILE")]
    profile: PathBuf,

    #[command(flatten)]
    output: OutputFlag,

    /// Keep the last N traces aside, and score the order on them
    #[arg(long, value_name = "N", default_value = "0", value_parser = flags::number::<usize>)]
    num_test_traces: usize,

    #[command(flatten)]
    threads: ThreadsFlag,

    #[command(flatten)]
    loading: LoadingFlag,
}

pub(super) fn run(args: OrderArgs) -> Result<ExitCode> {
    args.threads.start()?;
    report_on(&args.profile, &args.loading, &args.output, Remedies::OF_LOADING, |input, out, warn| {
        order(input.bytes, args.num_test_traces, out, warn)
    })?;
    Ok(ExitCode::SUCCESS)
}
