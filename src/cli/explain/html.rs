//! `profweld html`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::reading::{BreakdownFlags, REMEDIES};
use crate::cli::flags::{OutputFlag, ThreadsFlag};
use crate::cli::report::is_terminal;
use crate::diagnostic::{Error, Result};
use crate::inspect::explain::diff::Comparison;
use crate::inspect::explain::html::write_page;
use crate::inspect::explain::{AliasRule, Attribution};

const EXAMPLES: &str = "\
Examples:
  profweld html app.profdata -o app.html
  profweld html new.afdo --base=old.afdo -o change.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct HtmlArgs {
    /// The profile, or - for standard input
    #[arg(value_name = "PROFILE")]
    profile: PathBuf,

    /// An earlier profile to compare it with
    #[arg(long, value_name = "OLD")]
    base: Option<PathBuf>,

    #[command(flatten)]
    output: OutputFlag,

    #[command(flatten)]
    threads: ThreadsFlag,

    #[command(flatten)]
    reading: BreakdownFlags,
}

pub(super) fn run(args: HtmlArgs) -> Result<ExitCode> {
    if is_terminal(&args.output) {
        return Err(Error::usage("a web page is of no use on a terminal; name a file with -o"));
    }
    args.threads.start()?;
    let mut reader = args.reading.reader(&args.output)?;
    reader.reading.with_distribution = true;
    reader.reading.aliases = if args.base.is_some() { AliasRule::UniteAll } else { AliasRule::UniteCounted };
    if let Some(base) = &args.base {
        let [base, test] = reader.two(base, &args.profile)?;
        // On the page, a function is new or gone only if the other profile lacks it as an inlinee too.
        let comparison = Comparison::new(&base, &test, Attribution::Own)?;
        REMEDIES.warn(comparison.warning().into_iter().chain(test.unnamed_warning()));
        args.output.print(|out| write_page(&test, Some(&comparison), out))?;
    } else {
        let profile = reader.one(&args.profile)?;
        REMEDIES.warn(profile.unnamed_warning());
        args.output.print(|out| write_page(&profile, None, out))?;
    }
    Ok(ExitCode::SUCCESS)
}
