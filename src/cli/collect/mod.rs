//! `profweld collect`.

mod flags;
mod session;
mod status;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

pub(super) use self::flags::Args;
use self::session::Session;
use super::flags::ReleaseChoice;
use super::messages;
use crate::collect::{self, GRACE, Left, Service, Status};
use crate::diagnostic::{Error, Result};
use crate::system::Output;

pub(super) fn run(args: Args, release: ReleaseChoice) -> Result<ExitCode> {
    if args.upkeep.status {
        let status = Status::read(&args.state)?;
        let print = if args.upkeep.json { status::print_json } else { status::print_text };
        Output::stream(std::io::stdout().lock()).produce(|out| Ok(print(&status, out)?))?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.output.is_some() && args.spool.is_none() {
        return Err(Error::usage("name the spool to collect from"));
    }
    args.threads.start()?;
    if let Some(route) = &args.upkeep.start_over {
        let folder = collect::start_over(&args.state, route.as_deref())?;
        messages::note(format_args!("starting over; what had been collected is kept in {}", folder.display()));
    }
    // A service that is always started with the flag has no state on its first start.
    if let Some(spool) = args.spool.as_ref().filter(|_| args.upkeep.retry_rejected)
        && (args.output.is_none() || args.state.join("rejected").exists())
    {
        let retried = collect::retry_rejected(spool, &args.state)?;
        messages::warnings(&retried.warnings);
        messages::note(format_args!("rejected files put back into the spool: {}", retried.files));
    }
    match args.spool.as_deref().zip(args.output.as_deref()) {
        Some((spool, output)) => serve(&args, spool, output, release),
        None => Ok(ExitCode::SUCCESS),
    }
}

fn serve(args: &Args, spool: &Path, output: &Path, release: ReleaseChoice) -> Result<ExitCode> {
    if output.as_os_str() == "-" {
        return Err(Error::usage("the output is written again after each batch, so -o must name a file"));
    }
    let stopping = Arc::default();
    if args.watch {
        Session::catch_signals(&stopping)?;
    }
    let options = args.collect_options(release, output)?;
    let writer = args.profile.writer_for_spool(&options.merge, release)?;
    let mut service = Service::open(spool, &args.state, options, args.publish_options(output))?;
    let mut session = Session::new(writer, args.state.join("rejected"), stopping);

    let mut left = service.look(&mut session)?;
    if args.watch {
        while session.pause(args.interval) {
            left = service.look(&mut session)?;
        }
    } else if left.in_use > 0 {
        // A profile runtime holds its file for only a moment.
        session.pause(GRACE);
        left = service.look(&mut session)?;
    }
    service.flush(&mut session)?;

    tell_what_is_left(&left);
    if !session.has_written && !session.has_failed {
        let has_collected = Status::read(&args.state)?.inputs.merged > 0;
        let cause = if has_collected { "the window holds no counts" } else { "nothing has been collected yet" };
        messages::note(format_args!("{cause}, so {} is not written", output.display()));
    }
    // A service that was told to stop has done as it was told, and has printed its failures as they came.
    Ok(if session.has_failed && !args.watch { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn tell_what_is_left(&Left { unsettled, in_use, waiting, .. }: &Left) {
    if unsettled + in_use + waiting > 0 {
        let waiting = if waiting > 0 { format!(", {waiting} to be tried again") } else { String::new() };
        messages::note(format_args!(
            "files left in the spool: {unsettled} not settled (see --settle), {in_use} still being written{waiting}"
        ));
    }
}
