//! `profweld top`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::reading::{BreakdownFlags, REMEDIES, warn_of_no_match};
use super::{ChoiceFlags, ListFlags};
use crate::diagnostic::Result;
use crate::inspect::explain::AliasRule;
use crate::inspect::explain::top::Top;

const EXAMPLES: &str = "\
Examples:
  profweld top app.profdata
  profweld top --function=geo:: -n 50 app.profdata
  profweld top --without-inlinees --json app.afdo";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct TopArgs {
    /// The profile, or - for standard input
    #[arg(value_name = "PROFILE")]
    profile: PathBuf,

    #[command(flatten)]
    choice: ChoiceFlags,

    #[command(flatten)]
    list: ListFlags,

    #[command(flatten)]
    reading: BreakdownFlags,
}

pub(super) fn run(args: TopArgs) -> Result<ExitCode> {
    args.list.threads.start()?;
    let pattern = args.choice.pattern()?;
    let layout = args.list.layout();
    let mut reader = args.reading.reader(&args.list.output)?;
    reader.reading.aliases = AliasRule::UniteCounted;
    let profile = reader.one(&args.profile)?;
    REMEDIES.warn(profile.unnamed_warning());
    let top = Top::new(&profile, args.choice.attribution(), pattern.as_ref(), layout.rows);
    if let Some(pattern) = &pattern
        && top.matching == 0
    {
        warn_of_no_match(pattern, "with counts");
    }
    args.list.output.print(|out| top.print(layout, out))?;
    Ok(ExitCode::SUCCESS)
}
