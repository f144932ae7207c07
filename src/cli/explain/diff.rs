//! `profweld diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::reading::{BreakdownFlags, REMEDIES, warn_of_no_match};
use super::{ChoiceFlags, ListFlags};
use crate::diagnostic::Result;
use crate::inspect::explain::AliasRule;
use crate::inspect::explain::diff::{Comparison, Diff};

const EXAMPLES: &str = "\
Examples:
  profweld diff old.profdata new.profdata
  profweld diff --without-inlinees --json old.afdo new.afdo";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct DiffArgs {
    /// The earlier profile
    #[arg(value_name = "OLD")]
    base: PathBuf,

    /// The later profile
    #[arg(value_name = "NEW")]
    test: PathBuf,

    #[command(flatten)]
    choice: ChoiceFlags,

    #[command(flatten)]
    list: ListFlags,

    #[command(flatten)]
    reading: BreakdownFlags,
}

pub(super) fn run(args: DiffArgs) -> Result<ExitCode> {
    args.list.threads.start()?;
    let pattern = args.choice.pattern()?;
    let layout = args.list.layout();
    let mut reader = args.reading.reader(&args.list.output)?;
    reader.reading.with_idle_names = layout.json || pattern.is_some();
    reader.reading.aliases = AliasRule::UniteAll;
    let [base, test] = reader.two(&args.base, &args.test)?;
    let comparison = Comparison::new(&base, &test, args.choice.attribution())?;
    REMEDIES.warn(comparison.warning());
    let diff = Diff::new(&comparison, pattern.as_ref(), layout);
    if let Some(pattern) = &pattern
        && diff.is_empty()
    {
        warn_of_no_match(pattern, "that differs");
    }
    args.list.output.print(|out| diff.print(layout, out))?;
    Ok(ExitCode::SUCCESS)
}
