//! `profweld collect`.

mod flags;
mod session;
mod status;

use std::io::ErrorKind::{QuotaExceeded, StaleNetworkFileHandle, StorageFull};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::flags::CollectArgs;
use self::session::Session;
use super::flags::ReleaseChoice;
use super::messages;
use crate::collect::{self, Event, GRACE, Handler, InputCounts, Left, Service, Status};
use crate::diagnostic::{Error, Result};
use crate::system::Output;

/// After a failure, the next scan of the spool merges the same batch again, so the collector waits this long first.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);

pub(super) fn run(args: CollectArgs, release: ReleaseChoice) -> Result<ExitCode> {
    if args.upkeep.status {
        let status = Status::read(&args.state)?;
        let print = if args.upkeep.json { status::print_json } else { status::print_text };
        Output::stream(std::io::stdout().lock()).produce(|out| Ok(print(&status, out)?))?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.output.is_some() && args.spool.is_none() {
        return Err(Error::usage("name the spool to collect from"));
    }
    args.threads.start_within(usize::MAX, &args.profile.budget()?)?;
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

fn serve(args: &CollectArgs, spool: &Path, output: &Path, release: ReleaseChoice) -> Result<ExitCode> {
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
    let mut session = Session::new(writer, args.on_publish.clone(), args.state.join("rejected"), stopping);

    for day in &args.upkeep.forget {
        service.forget(day.route.as_deref(), day.start, &mut session)?;
    }
    let left =
        if args.watch { watch(&mut service, &mut session, args.interval)? } else { drain(&mut service, &mut session)? };
    service.flush(&mut session)?;

    tell_what_is_left(&left);
    if !session.has_written && !session.has_failed {
        let cause = match Status::read(&args.state)?.inputs {
            InputCounts { merged: 1.., .. } => "the window holds no counts",
            InputCounts { empty: 1.., .. } => "the files so far were empty, as a program leaves them that is killed",
            _ => "nothing has been collected yet",
        };
        messages::note(format_args!("{cause}, so {} is not written", output.display()));
    }
    // With `--watch`, a signal is the normal way to end and failures were printed as they came, so the status is 0.
    Ok(if session.has_failed && !args.watch { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Goes over the spool once.
fn drain(service: &mut Service, session: &mut Session) -> Result<Left> {
    let left = service.look(session)?;
    if left.in_use == 0 {
        return Ok(left);
    }
    // A profile runtime keeps its file locked for only a moment, so a short wait lets it finish.
    session.pause(GRACE);
    service.look(session)
}

/// Goes over the spool again and again, until a signal comes.
fn watch(service: &mut Service, session: &mut Session, interval: Duration) -> Result<Left> {
    let mut left = Left::default();
    loop {
        let mut pause = interval;
        match service.look(session) {
            Ok(latest) => left = latest,
            // These failures pass by themselves, when an old period is deleted or a file server is back.
            Err(error) if matches!(error.io_kind(), Some(StorageFull | QuotaExceeded | StaleNetworkFileHandle)) => {
                session.notice(Event::Failed(&error));
                pause = interval.max(PAUSE_AFTER_FAILURE);
            }
            Err(error) => return Err(error),
        }
        if !session.pause(pause) {
            return Ok(left);
        }
    }
}

fn tell_what_is_left(left: &Left) {
    let reasons = [
        (left.unsettled, "not settled (see --settle)"),
        (left.in_use, "still being written"),
        (left.maybe_in_use, "not known to be closed"),
        (left.waiting, "to be tried again"),
    ];
    let present = reasons.iter().filter(|&&(files, _)| files > 0);
    let parts: Vec<_> = present.map(|(files, reason)| format!("{files} {reason}")).collect();
    if !parts.is_empty() {
        messages::note(format_args!("files left in the spool: {}", parts.join(", ")));
    }
}
