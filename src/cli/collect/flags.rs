//! The flags of `profweld collect`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::cli::advice::advice;
use crate::cli::flags::{self, ReleaseChoice, ThreadsFlag};
use crate::cli::merge::ProfileFlags;
use crate::collect::{CollectOptions, PublishOptions, Routing};
use crate::diagnostic::{Error, Printable, Result};

const EXAMPLES: &str = "\
Collected files are deleted, unless --keep-inputs. Bad ones move to DIR/rejected.
A DURATION is written as 90s, 1.5h or 7d. The flags of merge work here too, and --help-hidden lists them.
Those that drop data apply to the output only, as does --for-program, whose path may hold {route}.

Examples:
  profweld collect spool/ --state state/ -o app.profdata --settle 0
  profweld collect spool/ --state state/ -o 'out/{route}.profdata' --watch --route=directory --period=1d --window=7d
  profweld collect --state state/ --status";

const OWN_HEADINGS: [&str; 2] = ["Routes and periods", "Upkeep"];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_args = shorten_help)]
pub(in crate::cli) struct CollectArgs {
    /// The directory that profiles appear in
    #[arg(required_unless_present_any = ["status", "start_over"])]
    pub(super) spool: Option<PathBuf>,

    /// The directory that holds what has been collected
    #[arg(long, value_name = "DIR")]
    pub(super) state: PathBuf,

    /// Output file, in which {route} stands for the name of a route
    #[arg(short, long, value_name = "FILE", required_unless_present_any = ["status", "retry_rejected", "start_over"])]
    pub(super) output: Option<PathBuf>,

    /// Keep collecting until SIGINT or SIGTERM
    #[arg(long, requires = "output")]
    pub(super) watch: bool,

    /// Leave a file until it has been unchanged this long
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    settle: Duration,

    /// With --watch, the pause between two looks at the spool
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    pub(super) interval: Duration,

    /// Change nothing in the spool, which may be a read-only mirror; each file still counts once
    #[arg(long, conflicts_with_all = ["max_wait", "keep_folders"])]
    keep_inputs: bool,

    /// No program writes here in continuous mode (%c), so take raw profiles where the system cannot confirm that
    #[arg(long)]
    assume_closed: bool,

    /// Take a merge-pool (%m) file that has not settled in this time
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_wait: Option<Duration>,

    /// Count a file once if it comes again, with the same path and bytes, within this time
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    dedupe: Option<Duration>,

    /// Write an output at most this often, and at exit [default: after each batch]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    publish_every: Option<Duration>,

    /// Run this shell command after each output is written, with PROFWELD_OUTPUT and PROFWELD_ROUTE set
    #[arg(long, value_name = "COMMAND", requires = "output")]
    pub(super) on_publish: Option<OsString>,

    /// Write metrics for Prometheus after each look
    #[arg(long, value_name = "FILE")]
    metrics: Option<PathBuf>,

    /// Remove an empty folder of the spool once it has been unused this long [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = duration, hide_short_help = true)]
    keep_folders: Option<Duration>,

    /// The largest profile to take from a packed file [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = flags::size, hide_short_help = true)]
    max_inflated_size: Option<u64>,

    #[command(flatten)]
    pub(super) threads: ThreadsFlag,

    #[command(flatten, next_help_heading = OWN_HEADINGS[0])]
    results: ResultFlags,

    #[command(flatten, next_help_heading = OWN_HEADINGS[1])]
    pub(super) upkeep: UpkeepFlags,

    #[command(flatten)]
    pub(super) profile: ProfileFlags,
}

#[derive(clap::Args)]
struct ResultFlags {
    /// Keep a result for each folder in the spool, or for each program
    #[arg(long, value_name = "BY")]
    route: Option<RouteBy>,

    /// With --route=directory, how many folders deep a route is [default: 1]
    #[arg(long, value_name = "N", value_parser = flags::number::<usize>, requires = "route")]
    route_depth: Option<usize>,

    /// Reject the files of new routes beyond this many [default: 10000]
    #[arg(long, value_name = "N", value_parser = flags::number::<usize>, requires = "route", hide_short_help = true)]
    max_routes: Option<usize>,

    /// Keep a result for each period, by the modification times of the files
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    period: Option<Duration>,

    /// Write only the current period and those before it that fit
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    window: Option<Duration>,

    /// Halve the weight of a period each time this much passes
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    half_life: Option<Duration>,

    /// Delete older periods
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    retain: Option<Duration>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RouteBy {
    Directory,
    BuildId,
}

#[derive(clap::Args)]
pub(super) struct UpkeepFlags {
    /// Print what the state holds, and change nothing
    #[arg(long, conflicts_with_all = ["retry_rejected", "start_over", "forget"])]
    pub status: bool,

    /// With --status, print JSON
    #[arg(long, requires = "status")]
    pub json: bool,

    /// Put rejected files back into the spool; with -o, go on to collect them
    #[arg(long, requires = "spool")]
    pub retry_rejected: bool,

    /// Set aside all that the state, or one route, holds, so that the next file decides its kind
    #[arg(long, value_name = "ROUTE", num_args = 0..=1, require_equals = true, conflicts_with = "watch")]
    pub start_over: Option<Option<String>>,

    /// Set aside the periods of a UTC day, such as 2026-03-01 or web:2026-03-01, and write the outputs again
    #[arg(long, value_name = "[ROUTE:]DATE", value_parser = day_to_forget)]
    #[arg(conflicts_with = "watch", requires_all = ["spool", "output"])]
    pub forget: Vec<DayToForget>,
}

#[derive(Clone)]
pub(super) struct DayToForget {
    /// The route that it applies to, or `None` for all routes.
    pub route: Option<String>,
    pub start: SystemTime,
}

/// Hides a flag of `merge` from the short help, because those would crowd out the collector's own flags.
fn shorten_help(flag: clap::Arg) -> clap::Arg {
    let is_own = flag.get_help_heading().is_none_or(|heading| OWN_HEADINGS.contains(&heading));
    let is_common = ["instr", "sample", "text", "sparse", "deny", "max_memory"].contains(&flag.get_id().as_str());
    if is_own || is_common { flag } else { flag.hide_short_help(true) }
}

impl CollectArgs {
    pub(super) fn collect_options(&self, release: ReleaseChoice, output: &Path) -> Result<CollectOptions> {
        let ResultFlags { route, route_depth, max_routes, period, window, half_life, retain } = self.results;
        // The folder of a route's output may not exist yet.
        let beside = if route.is_some() { &self.state.join("any") } else { output };
        let mut merge = self.profile.options(release, Some(beside))?;
        let defaults = CollectOptions::default();
        merge.max_inflated_size = self.max_inflated_size.unwrap_or(merge.max_inflated_size);
        Ok(CollectOptions {
            merge,
            settle: self.settle,
            max_wait: self.max_wait,
            assume_closed: self.assume_closed,
            keep_inputs: self.keep_inputs,
            keep_folders: self.keep_folders.unwrap_or(defaults.keep_folders),
            dedupe: self.dedupe,
            routing: route.map(|route| match route {
                RouteBy::Directory => Routing::Directory,
                RouteBy::BuildId => Routing::BuildId,
            }),
            route_depth: route_depth.unwrap_or(defaults.route_depth),
            max_routes: max_routes.unwrap_or(defaults.max_routes),
            period,
            window,
            half_life,
            retain,
            advice: Some(advice),
        })
    }

    pub(super) fn publish_options(&self, output: &Path) -> PublishOptions {
        let every = self.publish_every.unwrap_or_default();
        let metrics = self.metrics.clone();
        PublishOptions { every, metrics, ..PublishOptions::new(output) }
    }
}

/// A number of seconds, or a duration with its unit.
fn seconds(word: &str) -> Result<Duration> {
    let duration = duration(word).or_else(|_| duration(&format!("0{word}s")));
    duration.map_err(|_| Error::usage("expected a number of seconds, such as 5 or 0.5"))
}

fn duration(word: &str) -> Result<Duration> {
    humantime::parse_duration(word).map_err(|_| {
        let word = Printable::name(word);
        Error::usage(format_args!("'{word}' is not a duration; write a number with s, m, h or d, such as 90s or 7d"))
    })
}

fn day_to_forget(word: &str) -> Result<DayToForget> {
    let (route, date) = match word.rsplit_once(':') {
        Some((route, date)) => (Some(route.to_owned()), date),
        None => (None, word),
    };
    let start = humantime::parse_rfc3339(&format!("{date}T00:00:00Z"))
        .map_err(|_| Error::usage("expected a day as YEAR-MONTH-DAY, such as 2026-03-01 or web:2026-03-01"))?;
    Ok(DayToForget { route, start })
}
