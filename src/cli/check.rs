//! `profweld check`.

use std::io::ErrorKind::BrokenPipe;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};

use super::flags::{OutputFlag, ThreadsFlag};
use super::inputs::{self, InputFlags};
use super::report::{FormatFlags, NO_INPUTS, Remedies, ingest};
use super::{binary_flags, messages};
use crate::diagnostic::{Error, Remedy, Result};
use crate::inspect::check::{Listing, check_all};

const REMEDIES: Remedies =
    Remedies(&[Remedy::RaiseInflatedSize, Remedy::FilterFiles, Remedy::NameProgram, Remedy::NameProfiledBinary]);

/// Lines go to the thread that prints them in pieces of this size, and so many pieces may wait.
const PIECE_BYTES: usize = 16 << 10;
const WAITING_PIECES: usize = 16;

const EXAMPLES: &str = "\
Examples:
  profweld check profiles/
  profweld check --json fleet.tar.zst
  profweld check --binary-file=app -f list.txt";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    inputs: InputFlags,

    #[command(flatten)]
    output: OutputFlag,

    #[command(flatten)]
    format: FormatFlags,

    #[command(flatten)]
    threads: ThreadsFlag,

    #[command(flatten)]
    binaries: binary_flags::Args,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let inputs = args.inputs.inputs()?;
    let ingest = ingest(&args.inputs, &inputs, &args.output)?;
    args.threads.start_at_most(inputs::useful_threads(&inputs))?;
    let binaries = args.binaries.open()?;
    let mut listing = if args.format.is_json() { Listing::json() } else { Listing::text() };
    let (sender, pieces) = mpsc::sync_channel(WAITING_PIECES);
    let mut checked = Ok(Vec::new());
    let mut printed = Ok(());
    // Results arrive on any thread, and an output belongs to one.
    std::thread::scope(|scope| {
        scope.spawn(|| printed = print_pieces(&args.output, pieces));
        let mut piece = String::new();
        checked = check_all(&ingest, &inputs, &binaries, |finding| {
            piece += &listing.entry(&finding);
            if piece.len() >= PIECE_BYTES {
                // The status speaks for every input, so a reader that stops early does not stop the check.
                _ = sender.send(Ok(std::mem::take(&mut piece)));
            }
        });
        let is_whole = checked.is_ok() && listing.total != 0;
        _ = sender.send(if is_whole { Ok(piece + &listing.end()) } else { Err(Error::usage(NO_INPUTS)) });
        drop(sender);
    });
    REMEDIES.warn(checked.map_err(|error| REMEDIES.of_error(error))?);
    for (count, verdict) in [(listing.bad, "are bad"), (listing.unchecked, "could not be checked")] {
        if count != 0 {
            messages::error(format_args!("{count} of {} inputs {verdict}", listing.total));
        }
    }
    let all_sound = listing.bad + listing.unchecked == 0;
    match printed {
        Err(error) if all_sound || error.io_kind() != Some(BrokenPipe) => Err(error),
        _ => Ok(if all_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

/// An error among the pieces keeps an old output file in place.
fn print_pieces(output: &OutputFlag, pieces: Receiver<Result<String>>) -> Result<()> {
    output.print(|out| pieces.into_iter().try_for_each(|piece| Ok(out.write_all(piece?.as_bytes())?))).map(drop)
}
