//! Adding the files of a batch to their routes, several routes in parallel, within a change that is not committed yet.

use std::collections::{BTreeMap, HashSet};

use super::calendar::Calendar;
use super::fold::BatchSource;
use super::ledger::FileLedger;
use super::options::CollectOptions;
use super::plan::TimeSlot;
use super::programs::ProgramWatch;
use super::route::{self, UNROUTED};
use super::route_deposit::{DepositContext, RouteDeposit};
use super::state::StateChange;
use super::store::RouteStore;
use crate::diagnostic::{Error, ErrorKind, Remedy, Result};

/// The sources of one route, by their time.
type Slots = BTreeMap<TimeSlot, Vec<BatchSource>>;

/// The files of one batch on their way into the routes of a state.
pub(super) struct Deposit<'a> {
    pub change: StateChange,
    pub ledger: FileLedger,
    /// Failures of the system that held up only one route, or only its compaction.
    pub failures: Vec<Error>,
    /// The files whose period is past the retention, so that they reach no output.
    pub expired: HashSet<usize>,
    store: &'a RouteStore,
    options: &'a CollectOptions,
    calendar: &'a Calendar,
}

impl<'a> Deposit<'a> {
    pub fn new(store: &'a RouteStore, options: &'a CollectOptions, calendar: &'a Calendar) -> Self {
        Self {
            change: store.state.begin(),
            ledger: FileLedger::default(),
            failures: Vec::new(),
            expired: HashSet::new(),
            store,
            options,
            calendar,
        }
    }

    /// Merges the routes in parallel, and takes their results in the order of their names.
    ///
    /// If the system fails on one of many routes, that route's files wait and the others go on.
    pub fn add(&mut self, routes: BTreeMap<String, Slots>) -> Result<()> {
        let routes = Vec::from_iter(routes);
        let merge_if_admitted =
            |(name, slots): &(String, Slots)| self.has_space_for(name).then(|| self.merge_route(name, slots));
        let deposits = self.store.side_by_side(&routes, merge_if_admitted);
        for ((name, slots), deposit) in routes.iter().zip(deposits) {
            // The routes before this one may have reached the limit on the number of routes.
            let Some(mut deposit) = deposit.filter(|_| self.has_space_for(name)) else {
                let limit = self.options.max_routes;
                let cause = format!("the state has reached its limit of routes: it holds {limit}, and {name} is new");
                self.fail(name, slots, || Error::limit(&cause).with_remedy(Remedy::RaiseRouteLimit));
                continue;
            };
            // The other routes may have held the memory that this one needs, so it is tried again alone.
            if routes.len() > 1 && lacked_memory(&deposit) {
                deposit = self.merge_route(name, slots);
            }
            match deposit {
                Ok(deposit) => self.take(name, deposit)?,
                Err(error) if self.options.routing.is_none() => return Err(error),
                Err(error) => {
                    let cause = format!("{}{}", route::prefix(name), error.message());
                    self.fail(name, slots, || Error::unavailable(&cause));
                    self.failures.push(error);
                }
            }
        }
        Ok(())
    }

    /// Adds the inputs in `ledger` to a route's statistics. Once the limit of routes is reached, a new name is counted
    /// under [`UNROUTED`].
    pub fn tally(&mut self, name: &str, ledger: FileLedger) {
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

    fn merge_route(&self, name: &str, slots: &Slots) -> Result<RouteDeposit> {
        let manifest = &self.change.manifest;
        let mut deposit = RouteDeposit {
            route: manifest.routes.get(name).cloned().unwrap_or_default(),
            programs: self.options.routing.is_none().then(|| ProgramWatch::of(manifest)),
            ..RouteDeposit::default()
        };
        let Self { store, calendar, .. } = *self;
        deposit.add_all(
            slots,
            DepositContext { store, options: &self.options.merge, calendar, drafts: &self.change.drafts },
        )?;
        Ok(deposit)
    }

    fn take(&mut self, name: &str, deposit: RouteDeposit) -> Result<()> {
        let RouteDeposit { route, ledger, expired, damage, warnings, failures, programs } = deposit;
        if !route.periods.is_empty() {
            self.change.manifest.routes.insert(name.to_owned(), route);
        }
        if let Some(programs) = programs {
            programs.store(&mut self.change);
        }
        self.change.warnings.extend(warnings);
        self.change.drop_damaged(name, damage)?;
        self.expired.extend(expired);
        self.failures.extend(failures);
        self.tally(name, ledger);
        Ok(())
    }

    fn has_space_for(&self, name: &str) -> bool {
        let routes = &self.change.manifest.routes;
        let limit = self.options.max_routes;
        name == UNROUTED
            || routes.len() < limit
            || routes.get(name).is_some_and(|route| !route.periods.is_empty())
            || routes.values().filter(|route| !route.periods.is_empty()).count() < limit
    }

    fn fail(&mut self, name: &str, slots: &Slots, error: impl Fn() -> Error) {
        let mut ledger = FileLedger::default();
        for source in slots.values().flatten() {
            ledger.note_failure(source.file, source.name(), error());
        }
        self.tally(name, ledger);
    }
}

fn lacked_memory(deposit: &Result<RouteDeposit>) -> bool {
    match deposit {
        Ok(deposit) => deposit.lacked_memory(),
        Err(error) => error.kind() == ErrorKind::OutOfMemory,
    }
}
