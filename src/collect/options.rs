//! The settings of a collector.

use std::time::Duration;

use super::route::Routing;
use crate::diagnostic::{Error, Remedy, Result};
use crate::fleet::Options;

/// How a [`Service`](super::Service) takes files, and what it keeps of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CollectOptions {
    /// How profiles are read and merged. Bad files are set aside, whatever its failure policy says.
    ///
    /// The files in its `exclude` are never collected, and need not exist yet.
    pub merge: Options,
    /// How long a file must have been unchanged. The default is 5 seconds.
    pub settle: Duration,
    /// How long a merge-pool (`%m`) file may stay unsettled before it is taken under the runtime's lock.
    pub max_wait: Option<Duration>,
    /// A promise that no program writes into the spool in continuous mode (`%c`).
    ///
    /// Without it, a raw profile stays in the spool wherever the system cannot tell that it is closed.
    pub assume_closed: bool,
    /// Change nothing in the spool, and remember which of its files have counted.
    pub keep_inputs: bool,
    /// How long an empty folder of the spool must have been unused before it is removed. The default is an hour.
    pub keep_folders: Duration,
    /// For how long a file with the same path and bytes as a counted one is treated as a retried upload, and not
    /// counted.
    pub dedupe: Option<Duration>,
    /// How files are sorted into separate results. Without it there is one result.
    pub routing: Option<Routing>,
    /// With [`Routing::Directory`], how many folders deep a route is. The default is 1.
    pub route_depth: usize,
    /// The most routes that the state may hold. The default is 10,000.
    pub max_routes: usize,
    /// Keep a result for each period of this length, counted from the Unix epoch. The next three fields need it.
    pub period: Option<Duration>,
    /// The output holds only the current period and those before it that fit in this time.
    pub window: Option<Duration>,
    /// The time after which a period weighs half as much in the output.
    pub half_life: Option<Duration>,
    /// Delete the periods that are older than this.
    pub retain: Option<Duration>,
    /// Words the advice for a remedy, which is added to the reason of a rejected file.
    pub advice: Option<fn(Remedy) -> &'static str>,
}

impl Default for CollectOptions {
    fn default() -> Self {
        Self {
            merge: Options::default(),
            settle: Duration::from_secs(5),
            max_wait: None,
            assume_closed: false,
            keep_inputs: false,
            keep_folders: Duration::from_secs(3600),
            dedupe: None,
            routing: None,
            route_depth: 1,
            max_routes: 10_000,
            period: None,
            window: None,
            half_life: None,
            retain: None,
            advice: None,
        }
    }
}

impl CollectOptions {
    /// How many folders make a route, or 0 if folders make none.
    pub(super) fn folders_in_route(&self) -> usize {
        if self.routing == Some(Routing::Directory) { self.route_depth } else { 0 }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.route_depth == 0 {
            return Err(Error::usage("a route must be at least one folder deep"));
        }
        if self.route_depth > 1 && self.routing != Some(Routing::Directory) {
            return Err(Error::usage("only routes by directory have a depth"));
        }
        if self.keep_inputs && self.max_wait.is_some() {
            return Err(Error::usage("a busy merge pool can only be taken by moving it, so it cannot be kept"));
        }
        let by_period = [("a window", self.window), ("a half-life", self.half_life), ("retention", self.retain)];
        for (what, length) in by_period.into_iter().chain([("a period", self.period)]) {
            match length {
                Some(length) if length.as_millis() == 0 => {
                    return Err(Error::usage(format_args!("{what} must last at least a millisecond")));
                }
                Some(_) if self.period.is_none() => {
                    return Err(Error::usage(format_args!("{what} needs a period")).with_remedy(Remedy::ChoosePeriod));
                }
                _ => {}
            }
        }
        if self.window.zip(self.retain).is_some_and(|(window, retain)| retain < window) {
            let cause = "the retention is shorter than the window, and would delete a part of it";
            return Err(Error::usage(cause).with_remedy(Remedy::RetainLonger));
        }
        self.merge.memory.budget().check()
    }
}
