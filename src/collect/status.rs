//! What a state holds, for people and for scripts.

use std::path::Path;
use std::time::SystemTime;

use serde::{Serialize, Serializer};

use super::route::Routing;
use super::state::StateDirectory;
use super::state::manifest::{InputCounts, Manifest, Period, Route, StoredSegment};
use crate::diagnostic::Result;
use crate::fleet::Kind;

/// What a state directory holds. Its JSON form has the same fields, with times as in RFC 3339.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Status {
    /// How files are sorted into routes.
    pub routing: Option<Routing>,
    /// How many folders make a route, or 0 if folders make none.
    pub route_depth: usize,
    /// How many batches have been committed.
    pub batches: u64,
    /// The inputs of the state's whole life.
    pub inputs: InputCounts,
    /// The size of all that the manifest names.
    pub bytes: u64,
    /// The routes, sorted by name.
    pub routes: Vec<RouteStatus>,
}

/// One result of a state.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RouteStatus {
    /// Empty without routing, and for the files that fit no route.
    pub name: String,
    /// The kind of its profiles, or `None` while it holds no data.
    #[serde(serialize_with = "kind_name")]
    pub kind: Option<Kind>,
    /// The inputs of its whole life.
    pub inputs: InputCounts,
    /// When its latest input was committed.
    #[serde(serialize_with = "date")]
    pub last_arrival: SystemTime,
    /// The size of its segments.
    pub bytes: u64,
    /// How many files of its segments have been lost to damage.
    pub damaged_files: u64,
    /// Up to 100 programs, the latest first.
    pub build_ids: Vec<BuildStatus>,
    /// Its periods, oldest first.
    pub periods: Vec<PeriodStatus>,
}

/// A program that inputs came from.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct BuildStatus {
    /// The build id, in hexadecimal.
    pub id: String,
    /// How many inputs carried it.
    pub inputs: u64,
    /// When the latest was committed.
    #[serde(serialize_with = "date")]
    pub last_arrival: SystemTime,
}

/// What a route holds for one period.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct PeriodStatus {
    /// The start, or `None` for what was collected without periods.
    #[serde(serialize_with = "optional_date")]
    pub start: Option<SystemTime>,
    /// The start of the next period.
    #[serde(serialize_with = "optional_date")]
    pub end: Option<SystemTime>,
    /// The modification time of its latest file.
    #[serde(serialize_with = "date")]
    pub latest: SystemTime,
    /// How many inputs gave data.
    pub inputs: u64,
    /// The sum of their counts, unless an earlier release collected some of them.
    pub total: Option<u128>,
    /// Up to five inputs that gave the most, the largest first.
    pub largest_inputs: Vec<InputStatus>,
    /// The size of its segments.
    pub bytes: u64,
    /// The profiles in the state directory that hold it.
    pub files: Vec<String>,
}

/// One input of a period.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct InputStatus {
    /// Where it was in the spool. A member of an archive is `archive:member`.
    pub path: String,
    /// The sum of its counts.
    pub total: u128,
    /// Its part of the period's total, from 0 to 1, if that is known.
    pub share: Option<f64>,
}

impl Status {
    /// Reads what has been committed. It changes nothing, and a collector may be running.
    pub fn read(state: impl AsRef<Path>) -> Result<Self> {
        StateDirectory::peek(state.as_ref()).map(|manifest| Self::of(&manifest))
    }

    pub(super) fn of(manifest: &Manifest) -> Self {
        Self {
            routing: manifest.routing,
            route_depth: manifest.route_depth,
            batches: manifest.generation,
            inputs: manifest.inputs,
            bytes: manifest.files().map(|file| file.size).sum(),
            routes: manifest.routes.iter().map(|(name, route)| RouteStatus::of(name, route)).collect(),
        }
    }
}

impl RouteStatus {
    fn of(name: &str, route: &Route) -> Self {
        let builds = route.build_ids.iter().map(|(id, build)| BuildStatus {
            id: id.clone(),
            inputs: build.inputs,
            last_arrival: build.last_arrival.into(),
        });
        let mut build_ids: Vec<_> = builds.collect();
        build_ids.sort_by_key(|build| std::cmp::Reverse(build.last_arrival));
        Self {
            name: name.to_owned(),
            kind: route.kind(),
            inputs: route.inputs,
            last_arrival: route.last_arrival.into(),
            bytes: route.segments().map(StoredSegment::size).sum(),
            damaged_files: route.damaged_files,
            build_ids,
            periods: route.periods.iter().map(PeriodStatus::of).collect(),
        }
    }
}

impl PeriodStatus {
    fn of(period: &Period) -> Self {
        let largest_inputs = period.largest_inputs.iter().map(|input| InputStatus {
            path: input.name.clone(),
            total: input.total,
            share: period.total.map(|total| input.total as f64 / total.max(1) as f64),
        });
        Self {
            start: period.end.map(|_| period.start.into()),
            end: period.end.map(Into::into),
            latest: period.latest.into(),
            inputs: period.inputs,
            total: period.total,
            largest_inputs: largest_inputs.collect(),
            bytes: period.segments.iter().map(StoredSegment::size).sum(),
            files: period.files().map(|file| file.name.clone()).collect(),
        }
    }
}

fn date<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_millis(*time))
}

fn optional_date<S: Serializer>(time: &Option<SystemTime>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| humantime::format_rfc3339_millis(time).to_string()).serialize(serializer)
}

fn kind_name<S: Serializer>(kind: &Option<Kind>, serializer: S) -> Result<S::Ok, S::Error> {
    kind.map(|kind| if kind == Kind::Instr { "instr" } else { "sample" }).serialize(serializer)
}
