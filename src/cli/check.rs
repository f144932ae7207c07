//! `profweld check`.

use std::io::ErrorKind::BrokenPipe;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};

use super::flags::{OutputFlag, ThreadsFlag};
use super::inputs::{self, InputFlags};
use super::report::{FormatFlags, NO_INPUTS, Remedies, ingest};
use super::{binary_flags, messages};
use crate::diagnostic::{Error, Remedy, Result};
use crate::inspect::check::{self, CheckTotals, InputVerdict, check_all};

const REMEDIES: Remedies = Remedies(&[
    Remedy::RaiseInflatedSize,
    Remedy::FilterFiles,
    Remedy::NameProgram,
    Remedy::NameProfiledBinary,
    Remedy::AddProfiledBinary,
]);

/// The printing thread gets results in batches of this size, and only a few batches may wait for it.
const INPUTS_PER_BATCH: usize = 128;
const WAITING_BATCHES: usize = 16;

const EXAMPLES: &str = "\
Examples:
  profweld check profiles/
  profweld check --json fleet.tar.zst
  profweld check --binary-file=app -f list.txt";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct CheckArgs {
    #[command(flatten)]
    inputs: InputFlags,

    #[command(flatten)]
    output: OutputFlag,

    #[command(flatten)]
    format: FormatFlags,

    #[command(flatten)]
    threads: ThreadsFlag,

    #[command(flatten)]
    binaries: binary_flags::BinaryFlags,
}

pub(super) fn run(args: CheckArgs) -> Result<ExitCode> {
    let inputs = args.inputs.inputs()?;
    let ingest = ingest(&args.inputs, &inputs, &args.output)?;
    args.threads.start_at_most(inputs::useful_threads(&inputs))?;
    let binaries = args.binaries.open()?;
    let (sender, batches) = mpsc::sync_channel(WAITING_BATCHES);
    let mut totals = CheckTotals::default();
    let mut checked = Ok(Vec::new());
    let mut printed = Ok(());
    // Inputs are checked on all threads, but only one thread can own the output, so results reach it by a channel.
    std::thread::scope(|scope| {
        scope.spawn(|| printed = print_batches(&args, batches));
        let mut batch = Vec::new();
        checked = check_all(&ingest, &inputs, &binaries, |input| {
            totals.add(&input);
            batch.push(Ok(input));
            if batch.len() == INPUTS_PER_BATCH {
                // The exit status covers every input, so checking goes on even if the reader of the output has closed
                // its pipe.
                _ = sender.send(std::mem::take(&mut batch));
            }
        });
        if checked.is_err() || totals.total == 0 {
            batch = vec![Err(Error::usage(NO_INPUTS))];
        }
        _ = sender.send(batch);
        drop(sender);
    });
    REMEDIES.warn(checked.map_err(|error| REMEDIES.of_error(error))?);
    for (count, verdict) in [(totals.bad, "are bad"), (totals.unchecked, "could not be checked")] {
        if count != 0 {
            messages::error(format_args!("{count} of {} inputs {verdict}", totals.total));
        }
    }
    let all_sound = totals.bad + totals.unchecked == 0;
    match printed {
        Err(error) if all_sound || error.io_kind() != Some(BrokenPipe) => Err(error),
        _ => Ok(if all_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

/// Prints each batch as it arrives. If a batch holds an error, an existing output file is left as it was.
fn print_batches(args: &CheckArgs, batches: Receiver<Vec<Result<InputVerdict>>>) -> Result<()> {
    let print = if args.format.is_json() { check::print_json } else { check::print_text };
    args.output.print(|out| print(batches.into_iter().flatten(), out))?;
    Ok(())
}
