//! `profweld blame`.

use std::process::ExitCode;

use super::reading::{CountFlags, NamesFlag, REMEDIES, warn_of_no_match};
use super::{ChoiceFlags, ListFlags};
use crate::cli::inputs::{self, InputFlags};
use crate::cli::report::{NO_INPUTS, ingest};
use crate::cli::{advice, messages, progress};
use crate::diagnostic::{Error, Result};
use crate::inspect::explain::blame::{Blame, BlameQuestion};

const EXAMPLES: &str = "\
Examples:
  profweld blame profiles/
  profweld blame --function='^parse_header$' fleet.tar.zst";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct BlameArgs {
    #[command(flatten)]
    inputs: InputFlags,

    #[command(flatten)]
    choice: ChoiceFlags,

    #[command(flatten)]
    list: ListFlags,

    #[command(flatten)]
    names: NamesFlag,

    #[command(flatten)]
    reading: CountFlags,
}

pub(super) fn run(args: BlameArgs) -> Result<ExitCode> {
    let inputs = args.inputs.inputs()?;
    let ingest = ingest(&args.inputs, &inputs, &args.list.output)?;
    args.list.threads.start_at_most(inputs::useful_threads(&inputs))?;
    let pattern = args.choice.pattern()?;
    let layout = args.list.layout();
    let reading = &args.names.add_to(args.reading.reading()?)?;
    let question = BlameQuestion { pattern: pattern.as_ref(), by: args.choice.attribution(), reading };
    let mut blame =
        progress::show_during(&ingest.resources.progress, || Blame::new(&ingest, &inputs, question, layout.rows))?;
    REMEDIES.warn(std::mem::take(&mut blame.warnings));
    for error in std::mem::take(&mut blame.rejections) {
        messages::warning(advice::of_error(&REMEDIES.of_error(error)));
    }
    match (blame.inputs, blame.rejected) {
        (0, 0) => return Err(Error::usage(NO_INPUTS)),
        (0, _) => return Err(Error::usage("none of the inputs could be read")),
        (_, 0) => {}
        (counted, rejected) => {
            messages::warning(format_args!("{rejected} of {} inputs are left out", counted + rejected))
        }
    }
    if let Some(pattern) = &pattern
        && blame.contributors == 0
    {
        warn_of_no_match(pattern, "with counts");
    }
    args.list.output.print(|out| blame.print(layout, out))?;
    Ok(ExitCode::SUCCESS)
}
