//! Operations on the routes of a state: summing one for its output, and deleting expired periods.

use std::path::Path;

use super::calendar::{Calendar, PeriodBounds};
use super::options::CollectOptions;
use super::route::{self, UNROUTED};
use super::state::manifest::{Manifest, Period, Route};
use super::state::{Damage, StateChange, StateDirectory};
use super::sum::{self, RouteSum, SegmentReader};
use super::window::OutputWindow;
use super::{files, shape_lists};
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind, counted};
use crate::fleet::Kind;
use crate::system::{Budget, share_out};

pub(super) struct RouteStore {
    pub state: StateDirectory,
    pub segments: SegmentReader,
    /// The warnings of committed changes that have not been reported yet.
    pub warnings: Vec<Warning>,
    allow_mixed_kinds: bool,
    /// The one budget of all the collector's merges.
    pub budget: Budget,
}

impl RouteStore {
    /// Refuses a state that does not suit `options`, and leaves it as it is.
    pub fn open(folder: &Path, options: &CollectOptions) -> Result<Self> {
        let state = StateDirectory::open(folder, |manifest| check(manifest, options), sum::variant_of)?;
        let mut store = Self {
            state,
            segments: SegmentReader::new(folder, &options.merge),
            warnings: Vec::new(),
            allow_mixed_kinds: options.merge.rules.allow_mixed_kinds,
            budget: options.merge.memory.budget(),
        };
        if !has_routing(store.manifest(), options) {
            let mut change = store.state.begin();
            change.manifest.routing = options.routing;
            change.manifest.route_depth = options.folders_in_route();
            change.manifest.routes = Default::default();
            store.commit(change)?;
        }
        Ok(store)
    }

    pub fn manifest(&self) -> &Manifest {
        self.state.manifest()
    }

    pub fn commit(&mut self, mut change: StateChange) -> Result<()> {
        let warnings = std::mem::take(&mut change.warnings);
        self.state.commit(change).map(|()| self.warnings.extend(warnings))
    }

    pub fn window<'a>(&self, route: &'a Route, calendar: &'a Calendar) -> OutputWindow<'a> {
        OutputWindow::of(route, calendar, self.allow_mixed_kinds)
    }

    pub fn sum(&self, route: &Route, calendar: &Calendar) -> Result<RouteSum> {
        self.segments.sum(route, &self.window(route, calendar), None)
    }

    /// The same for the output of the route with this name, which may be fitted to a build.
    pub fn output_sum(&self, name: &str, calendar: &Calendar) -> Result<RouteSum> {
        let route = &self.manifest().routes[name];
        self.segments.sum(route, &self.window(route, calendar), self.segments.program_of(name))
    }

    /// Takes the damaged files that a sum has met out of the state, with a warning.
    pub fn drop_damaged(&mut self, name: &str, damage: Vec<Damage>) -> Result<()> {
        // A change starts as a copy of the manifest, which is too costly to make for each of many routes.
        if damage.is_empty() {
            return Ok(());
        }
        let mut change = self.state.begin();
        change.drop_damaged(name, damage)?;
        self.commit(change)
    }

    /// How many routes are merged at once. Each merge counts buffers for all threads against the one memory limit.
    pub fn routes_at_once(&self) -> usize {
        let threads = rayon::current_num_threads();
        (self.budget.affordable_threads() / threads).clamp(1, threads)
    }

    /// Whether the sum of a route can be held beside those of others. A larger one keeps all threads busy by itself.
    pub fn is_small(&self, route: &Route) -> bool {
        const MEMORY_PER_STORED_BYTE: u64 = 16;
        let stored: u64 = route.files().map(|file| file.size).sum();
        stored.saturating_mul(MEMORY_PER_STORED_BYTE) <= (self.budget.largest_buffer() / self.routes_at_once()) as u64
    }

    /// Calls `work` for each of `routes`, for several in parallel, and returns the results in their order.
    pub fn side_by_side<R: Sync, T: Send>(&self, routes: &[R], work: impl Fn(&R) -> T + Sync) -> Vec<T> {
        let work_on = |done: &mut Vec<(usize, T)>, (index, route)| {
            done.push((index, work(route)));
            Ok(())
        };
        let by_worker = share_out(routes.iter().enumerate(), self.routes_at_once(), Vec::new, work_on);
        let mut done: Vec<_> = by_worker.into_iter().flatten().flatten().collect();
        done.sort_unstable_by_key(|&(index, _)| index);
        done.into_iter().map(|(_, result)| result).collect()
    }

    /// Deletes the periods that have expired. This must work on a full disk and with unreadable files, since it may be
    /// what gets rid of both.
    pub fn expire(&mut self, calendar: &Calendar) -> Result<()> {
        let routes = &self.manifest().routes;
        let periods = routes.values().flat_map(|route| &route.periods);
        let expired = periods.filter(|period| calendar.has_expired(period.latest));
        let files = expired.flat_map(|period| period.files().chain(&period.shapes));
        let files: Vec<_> = files.map(|file| self.state.folder.join(&file.name)).collect();
        if files.is_empty() && !routes.iter().any(|(name, route)| is_forgotten(name, route, calendar)) {
            return Ok(());
        }
        match self.commit(self.without_expired(calendar)) {
            // On a full disk, the files are deleted first to make room for the manifest. After a kill in between, the
            // next start expires them again.
            Err(error) if files::is_disk_full(&error) => {
                files.iter().try_for_each(|file| files::remove(file))?;
                self.commit(self.without_expired(calendar))
            }
            committed => committed,
        }
    }

    fn without_expired(&self, calendar: &Calendar) -> StateChange {
        let mut change = self.state.begin();
        for (name, route) in &mut change.manifest.routes {
            let expired: Vec<_> = route.periods.extract_if(.., |period| calendar.has_expired(period.latest)).collect();
            let Some(latest) = expired.iter().map(|period| period.latest).max() else { continue };
            let finding = format_args!(
                "{}deleted {} up to {}, past the retention",
                route::prefix(name),
                counted(expired.iter().map(|period| period.inputs).sum::<u64>(), "input"),
                humantime::format_rfc3339_seconds(latest.into())
            );
            change.warnings.push(Warning::new(WarningKind::Notice, finding));
            // The history only breaks ties, so a failure to update it is ignored.
            let lists = expired.iter().flat_map(|period| &period.shapes);
            if let Ok(history) = shape_lists::history_with(route, lists, latest, &change.drafts) {
                route.history = history;
            }
        }
        change.manifest.routes.retain(|name, route| !is_forgotten(name, route, calendar));
        change
    }

    /// Moves the periods of a route that overlap `day` to the folder of what is set aside, and returns them.
    pub fn set_periods_aside(&self, change: &mut StateChange, name: &str, day: PeriodBounds) -> Result<Vec<Period>> {
        let Some(route) = change.manifest.routes.get_mut(name) else { return Ok(Vec::new()) };
        let overlaps = |period: &mut Period| period.start < day.end && period.end.is_some_and(|end| end > day.start);
        let periods: Vec<_> = route.periods.extract_if(.., overlaps).collect();
        for file in periods.iter().flat_map(Period::files) {
            change.set_aside(&file.name)?;
        }
        Ok(periods)
    }
}

/// Whether a route has nothing left, and has had no input within the retention.
fn is_forgotten(name: &str, route: &Route, calendar: &Calendar) -> bool {
    name != UNROUTED && route.periods.is_empty() && calendar.has_expired(route.last_arrival)
}

fn has_routing(manifest: &Manifest, options: &CollectOptions) -> bool {
    manifest.routing == options.routing && manifest.route_depth == options.folders_in_route()
}

fn check(manifest: &Manifest, options: &CollectOptions) -> Result<()> {
    if !has_routing(manifest, options) && manifest.routes.values().any(|route| !route.periods.is_empty()) {
        let old = route::describe(manifest.routing, manifest.route_depth);
        let new = route::describe(options.routing, options.route_depth);
        return Err(Error::usage(format_args!(
            "the state was collected {old}, and cannot go on {new}; keep the routing as it was, or start a new \
             state and copy this one's result-*.profdata files, with their dates, to where they belong in its spool"
        )));
    }
    let calendar = Calendar::now(options);
    let is_other_kind = |route: &Route| {
        let held = OutputWindow::of(route, &calendar, true).variant.map(Kind::of);
        options.merge.kind.zip(held).is_some_and(|(asked, held)| asked != held)
    };
    match manifest.routes.iter().find(|(_, route)| is_other_kind(route)) {
        Some((name, _)) => {
            let cause = format!("{}the state holds another kind of profile", route::prefix(name));
            Err(Error::usage(cause).with_remedy(Remedy::StartOver))
        }
        None => Ok(()),
    }
}
