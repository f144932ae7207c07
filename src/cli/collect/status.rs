//! `profweld collect --status`.

use std::io::{self, Write};

use humantime::format_rfc3339_seconds as date;

use crate::collect::{InputCounts, RouteStatus, Routing, Status};
use crate::diagnostic::{Printable, counted};
use crate::fleet::Kind;

/// The table shows at most this many build ids. The JSON form has all of them.
const SHOWN_BUILD_IDS: usize = 10;

pub(super) fn print_json(status: &Status, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, status)?;
    writeln!(out)
}

pub(super) fn print_text(status: &Status, out: &mut dyn Write) -> io::Result<()> {
    let routing = match status.routing {
        None => "none".to_owned(),
        Some(Routing::Directory) if status.route_depth == 1 => "by directory".to_owned(),
        Some(Routing::Directory) => format!("by directory, {} deep", status.route_depth),
        Some(Routing::BuildId) => "by build id".to_owned(),
    };
    writeln!(out, "Routes: {routing}\nBatches: {}", status.batches)?;
    writeln!(out, "Inputs: {}\nSize: {} bytes", describe(status.inputs), status.bytes)?;
    for route in &status.routes {
        let heading = match &*route.name {
            "" if status.routing.is_none() => "All files".to_owned(),
            "" => "Files without a route".to_owned(),
            name => format!("Route {name}"),
        };
        let kind = route.kind.map_or("no data", |kind| if kind == Kind::Instr { "instrumentation" } else { "samples" });
        writeln!(out, "\n{heading} ({kind})")?;
        print_route(route, out)?;
    }
    Ok(())
}

fn print_route(route: &RouteStatus, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "  Inputs: {}\n  Last arrival: {}", describe(route.inputs), date(route.last_arrival))?;
    if route.damaged_files > 0 {
        writeln!(out, "  Files lost to damage: {}", route.damaged_files)?;
    }
    for build in route.build_ids.iter().take(SHOWN_BUILD_IDS) {
        writeln!(
            out,
            "  Build id {}: {}, the last at {}",
            build.id,
            counted(build.inputs, "input"),
            date(build.last_arrival)
        )?;
    }
    if let Some(more @ 1..) = route.build_ids.len().checked_sub(SHOWN_BUILD_IDS) {
        writeln!(out, "  and {more} earlier build ids, which --json lists")?;
    }
    for period in &route.periods {
        match period.start.zip(period.end) {
            Some((start, end)) => write!(out, "  Period {} to {}", date(start), date(end))?,
            None => write!(out, "  Without periods, up to {}", date(period.latest))?,
        }
        writeln!(out, ": {}, {} bytes", counted(period.inputs, "input"), period.bytes)?;
        for input in &period.largest_inputs {
            let share = input.share.map(|share| format!(" ({:.2}%)", 100.0 * share)).unwrap_or_default();
            writeln!(out, "    {}{share} from {}", counted(input.total, "count"), Printable::new(&input.path))?;
        }
    }
    Ok(())
}

fn describe(InputCounts { merged, empty, rejected, duplicate, .. }: InputCounts) -> String {
    format!("{merged} merged, {empty} empty, {rejected} rejected, {duplicate} duplicate")
}
