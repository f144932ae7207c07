//! The routes of a state over time: reading one out, and letting old periods go.

use std::path::Path;

use super::calendar::{Bounds, Calendar};
use super::files;
use super::options::CollectOptions;
use super::route::{self, UNROUTED};
use super::state::manifest::{Manifest, Period, Route};
use super::state::shapes::ShapeHistory;
use super::state::{Change, State};
use super::sum::{self, Salvaged, Segments};
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind};
use crate::fleet::Profile;

pub(super) struct Store {
    pub state: State,
    pub segments: Segments,
    /// What committed changes have found, until the user is told.
    pub warnings: Vec<Warning>,
}

impl Store {
    /// Refuses a state that does not suit `options`, and leaves it as it is.
    pub fn open(folder: &Path, options: &CollectOptions) -> Result<Self> {
        let state = State::open(folder, |manifest| check(manifest, options), sum::variant_of)?;
        let mut store = Self { state, segments: Segments::new(folder, &options.merge), warnings: Vec::new() };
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

    pub fn commit(&mut self, mut change: Change) -> Result<()> {
        let warnings = std::mem::take(&mut change.warnings);
        self.state.commit(change).map(|()| self.warnings.extend(warnings))
    }

    /// What the output of a route holds, if anything. It fails if a file of it is damaged.
    pub fn read(&self, name: &str, calendar: &Calendar) -> Result<Option<Profile>> {
        let Some(route) = self.manifest().routes.get(name) else { return Ok(None) };
        let history = ShapeHistory::read(&self.state.folder, route.shapes.as_ref())?;
        let damage = match history.map(|history| self.segments.sum(route, &history, calendar)) {
            Ok(sum) => {
                let Salvaged { value, mut damage } = sum?;
                let Some(damage) = damage.pop() else { return Ok(value) };
                damage
            }
            Err(damage) => damage,
        };
        let cause = format_args!("the state is damaged: this file {}", damage.cause);
        Err(Error::malformed(cause).in_file(self.state.folder.join(damage.name).display()))
    }

    /// The same, but damaged files leave the state, with a warning.
    pub fn read_and_repair(&mut self, name: &str, calendar: &Calendar) -> Result<Option<Profile>> {
        // A change starts as a copy of the manifest, which is too dear to make for each of many routes.
        if let Ok(profile) = self.read(name, calendar) {
            return Ok(profile);
        }
        let mut change = self.state.begin();
        let profile = self.sum_within(&mut change, name, calendar)?;
        self.commit(change).map(|()| profile)
    }

    /// What the output of a route would hold after `change`, which damaged files leave.
    pub fn sum_within(&self, change: &mut Change, name: &str, calendar: &Calendar) -> Result<Option<Profile>> {
        let history = self.history(change, name)?;
        let Some(route) = change.manifest.routes.get(name) else { return Ok(None) };
        let Salvaged { value, damage } = self.segments.sum(route, &history, calendar)?;
        change.drop_damaged(name, damage).map(|()| value)
    }

    /// Deletes the periods that have expired. It needs no space and no readable segment, since it may be what frees a
    /// full disk or ends the life of a bad file.
    pub fn expire(&mut self, calendar: &Calendar) -> Result<()> {
        self.note_departed_shapes(calendar);
        let has_expired = |period: &&Period| calendar.has_expired(period.latest);
        let is_forgotten = |name: &str, route: &Route| {
            name != UNROUTED && route.periods.is_empty() && calendar.has_expired(route.last_arrival)
        };
        let routes = &self.manifest().routes;
        let expired = routes.values().flat_map(|route| &route.periods).filter(has_expired);
        let files: Vec<_> = expired.flat_map(Period::files).map(|file| self.state.folder.join(&file.name)).collect();
        if files.is_empty() && !routes.iter().any(|(name, route)| is_forgotten(name, route)) {
            return Ok(());
        }
        let without_expired = |store: &Self| {
            let mut change = store.state.begin();
            for (name, route) in &mut change.manifest.routes {
                change.warnings.extend(remove_expired(route, name, calendar));
            }
            change.manifest.routes.retain(|name, route| !is_forgotten(name, route));
            change
        };
        match self.commit(without_expired(self)) {
            // The new manifest needs the space that the old files take. A kill in between only repeats this.
            Err(error) if files::is_disk_full(&error) => {
                files.iter().try_for_each(|file| files::remove(file))?;
                self.commit(without_expired(self))
            }
            committed => committed,
        }
    }

    /// Remembers the order of the shapes in the periods that have left the output. That only breaks ties, so a failure
    /// holds nothing up.
    fn note_departed_shapes(&mut self, calendar: &Calendar) {
        let is_due = |route: &Route| route.periods.iter().any(|period| must_note(period, calendar));
        let due: Vec<_> = self.manifest().routes.iter().filter(|(_, route)| is_due(route)).collect();
        if due.is_empty() {
            return;
        }
        let mut change = self.state.begin();
        for (name, _) in due {
            _ = self.note_shapes(&mut change, name, calendar);
        }
        _ = self.commit(change);
    }

    /// Moves the periods of a route that overlap `day` to the folder of what is set aside, and returns them.
    pub fn set_periods_aside(&self, change: &mut Change, name: &str, day: Bounds) -> Result<Vec<Period>> {
        let Some(route) = change.manifest.routes.get_mut(name) else { return Ok(Vec::new()) };
        let overlaps = |period: &mut Period| period.start < day.end && period.end.is_some_and(|end| end > day.start);
        let periods: Vec<_> = route.periods.extract_if(.., overlaps).collect();
        for file in periods.iter().flat_map(Period::files) {
            change.set_aside(&file.name)?;
        }
        Ok(periods)
    }

    fn note_shapes(&self, change: &mut Change, name: &str, calendar: &Calendar) -> Result<()> {
        let is_due = |route: &Route| route.periods.iter().any(|period| must_note(period, calendar));
        if !change.manifest.routes.get(name).is_some_and(is_due) {
            return Ok(());
        }
        let mut history = self.history(change, name)?;
        let mut damage = Vec::new();
        for period in change.manifest.routes[name].periods.iter().filter(|period| must_note(period, calendar)) {
            damage.extend(self.segments.note_shapes(period, &mut history)?);
        }
        history.store(change, name)?;
        let periods = change.manifest.routes.get_mut(name).into_iter().flat_map(|route| &mut route.periods);
        periods.filter(|period| !calendar.includes(period.latest)).for_each(|period| period.shapes_noted = true);
        change.drop_damaged(name, damage)
    }

    fn history(&self, change: &mut Change, name: &str) -> Result<ShapeHistory> {
        let file = change.manifest.routes.get(name).and_then(|route| route.shapes.as_ref());
        Ok(ShapeHistory::read(&self.state.folder, file)?.unwrap_or_else(|damage| {
            ShapeHistory::drop_damaged(change, name, &damage);
            ShapeHistory::default()
        }))
    }
}

fn must_note(period: &Period, calendar: &Calendar) -> bool {
    !period.shapes_noted && !calendar.includes(period.latest)
}

/// Takes the expired periods out of a route, and says how much they were.
fn remove_expired(route: &mut Route, name: &str, calendar: &Calendar) -> Option<Warning> {
    let expired: Vec<_> = route.periods.extract_if(.., |period| calendar.has_expired(period.latest)).collect();
    let latest = expired.iter().map(|period| period.latest).max()?;
    let finding = format_args!(
        "{}deleted {} up to {}, past the retention",
        route::prefix(name),
        crate::diagnostic::counted(expired.iter().map(|period| period.inputs).sum::<u64>(), "input"),
        humantime::format_rfc3339_seconds(latest.into())
    );
    Some(Warning::new(WarningKind::Notice, finding))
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
    let is_other_kind = |route: &Route| options.merge.kind.zip(route.kind()).is_some_and(|(asked, held)| asked != held);
    match manifest.routes.iter().find(|(_, route)| is_other_kind(route)) {
        Some((name, _)) => {
            let cause = format!("{}the state holds another kind of profile", route::prefix(name));
            Err(Error::usage(cause).with_remedy(Remedy::StartOver))
        }
        None => Ok(()),
    }
}
