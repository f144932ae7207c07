//! Adding the files of a batch to their routes and periods, within a change that does not count yet.

use std::collections::HashSet;

use super::calendar::Calendar;
use super::fold::{Folded, Source, fold, union};
use super::ledger::Ledger;
use super::options::CollectOptions;
use super::plan::Destination;
use super::route::{self, UNROUTED};
use super::state::Change;
use super::state::manifest::Segment;
use super::store::Store;
use super::{programs, screen, sum};
use crate::diagnostic::{Error, ErrorKind, Remedy, Result};
use crate::fleet::Profile;
use crate::profile::Release;

pub(super) struct Deposit<'a> {
    pub change: Change,
    pub ledger: Ledger,
    /// Failures of the system that held up only one route, or only its compaction.
    pub failures: Vec<Error>,
    /// The files whose period is past the retention, so that they reach no output.
    pub expired: HashSet<usize>,
    store: &'a Store,
    options: &'a CollectOptions,
    calendar: &'a Calendar,
}

/// The sources of one destination, merged.
struct Merged {
    ledger: Ledger,
    /// Nothing if every input was left out.
    segment: Option<Segment>,
    release: Option<Release>,
    has_binary_inputs: bool,
}

impl<'a> Deposit<'a> {
    pub fn new(store: &'a Store, options: &'a CollectOptions, calendar: &'a Calendar) -> Self {
        Self {
            change: store.state.begin(),
            ledger: Ledger::default(),
            failures: Vec::new(),
            expired: HashSet::new(),
            store,
            options,
            calendar,
        }
    }

    /// If the system fails on one of many routes, that route's files wait and the others go on.
    pub fn add(&mut self, destination: &Destination, sources: Vec<Source>) -> Result<()> {
        let name = &*destination.route;
        if !self.has_space_for(name) {
            let limit = self.options.max_routes;
            let cause = format!("the state has reached its limit of routes: it holds {limit}, and {name} is new");
            self.fail(name, &sources, || Error::limit(&cause).with_remedy(Remedy::RaiseRouteLimit));
            return Ok(());
        }
        let Merged { ledger, segment, release, has_binary_inputs } = match self.merge(name, sources.clone()) {
            Ok(merged) => merged,
            // Each half makes a smaller segment.
            Err(error) if error.kind() == ErrorKind::OutOfMemory && sources.len() > 1 => {
                let (earlier, later) = sources.split_at(sources.len() / 2);
                return self.add(destination, earlier.to_vec()).and_then(|()| self.add(destination, later.to_vec()));
            }
            Err(error) if self.options.routing.is_none() => return Err(error),
            Err(error) => {
                let cause = format!("{}{}", route::prefix(name), error.message());
                self.fail(name, &sources, || Error::unavailable(&cause));
                self.failures.push(error);
                return Ok(());
            }
        };
        if let Some(segment) = segment {
            let route = self.change.manifest.routes.entry(name.to_owned()).or_default();
            route.count_builds(&ledger.report.build_ids, self.calendar.now);
            let is_counted =
                |source: &&Source| ledger.fates.get(&source.file).is_some_and(|fate| fate.has_merged || fate.has_empty);
            let period = route.period_mut(destination.period);
            let times = sources.iter().filter(is_counted).map(|source| self.calendar.time_of(source.modified));
            period.latest = times.fold(period.latest, Ord::max);
            period.inputs = period.inputs.saturating_add(ledger.report.merged);
            period.has_binary_inputs |= has_binary_inputs;
            period.release = period.release.max(release.map(Release::major));
            period.shapes_noted = false;
            if self.calendar.has_expired(period.latest) {
                self.expired.extend(sources.iter().map(|source| source.file));
            }
            period.segments.push(segment);
            match self.store.segments.compact(period, &self.change.drafts, &mut self.change.warnings) {
                Ok(damage) => self.change.drop_damaged(name, damage)?,
                Err(error) => self.failures.push(error.context("cannot join segments")),
            }
        }
        self.tally(name, ledger);
        Ok(())
    }

    /// Counts inputs for a route. Past the limit, a name that has brought no data is not remembered.
    pub fn tally(&mut self, name: &str, ledger: Ledger) {
        let counts = ledger.counts();
        let manifest = &mut self.change.manifest;
        if counts.total > 0 {
            let is_kept = manifest.routes.contains_key(name) || manifest.routes.len() < self.options.max_routes;
            let route = manifest.routes.entry(if is_kept { name } else { UNROUTED }.to_owned()).or_default();
            route.inputs.add(counts);
            route.last_arrival = self.calendar.now;
            manifest.inputs.add(counts);
        }
        self.ledger.absorb(ledger);
    }

    fn has_space_for(&self, name: &str) -> bool {
        let routes = &self.change.manifest.routes;
        let limit = self.options.max_routes;
        name == UNROUTED
            || routes.len() < limit
            || routes.get(name).is_some_and(|route| !route.periods.is_empty())
            || routes.values().filter(|route| !route.periods.is_empty()).count() < limit
    }

    fn fail(&mut self, name: &str, sources: &[Source], error: impl Fn() -> Error) {
        let mut ledger = Ledger::default();
        sources.iter().for_each(|source| ledger.note_failure(source.file, source.name(), error()));
        self.tally(name, ledger);
    }

    /// Changes no count of the state, so a failure can be left behind.
    fn merge(&mut self, name: &str, mut sources: Vec<Source>) -> Result<Merged> {
        let options = screen::without_denial(&self.options.merge);
        let mut refused = Ledger::default();
        let known = self.change.manifest.routes.get(name).and_then(sum::variant_in);
        if screen::is_needed(&self.options.merge) {
            let result = self.store.sum_within(&mut self.change, name, self.calendar)?;
            sources = screen::screen(&self.options.merge, result, known, sources, &self.change.drafts, &mut refused)?;
        }
        if sources.is_empty() {
            return Ok(Merged { ledger: refused, segment: None, release: None, has_binary_inputs: false });
        }
        let Folded { sum, mut ledger, mut variant, examples } = fold(&options, None, known, &sources)?;
        let mut by_shape = sum.finish_by_shape()?;
        if self.options.routing.is_none() {
            let route = self.store.manifest().routes.get(name);
            programs::compare(&options, &examples, &sources, &by_shape[0], route, &mut self.change)?;
        }
        // Files go by name, as in a merge, unless their order decides which release is the newer.
        if by_shape.len() > 1 && !sources.is_sorted_by_key(|source| source.modified) {
            sources.sort_by_key(|source| source.modified);
            by_shape.clear();
            let again = fold(&options, None, union(known, variant), &sources)?;
            by_shape = again.sum.finish_by_shape()?;
            ledger = again.ledger;
            variant = again.variant;
        }
        let segment = (ledger.report.merged + ledger.report.empty > 0)
            .then(|| sum::store(&by_shape, variant, &self.change.drafts, &mut ledger.report.warnings))
            .transpose()?;
        let release = by_shape.iter().filter(|_| variant.is_some()).map(Profile::oldest_release).max();
        ledger.absorb(refused);
        let has_binary_inputs = release.is_some() && by_shape[0].default_release().is_some();
        Ok(Merged { ledger, segment, release, has_binary_inputs })
    }
}
