//! Sorting the files of a batch by route and time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::calendar::{Calendar, Moment, PeriodBounds};
use super::fold::{BatchSource, ingest, inputs_of};
use super::isolate;
use super::ledger::FileLedger;
use super::route::{self, Routing, UNROUTED, safe_name};
use super::spool::SpoolBatch;
use super::state::Drafts;
use super::state::manifest::StoredFile;
use super::state::shapes::SECONDS_PER_HOUR;
use crate::diagnostic::{Error, Fault, Result, Warning, counted};
use crate::fleet::{CheckedProfile, Merge, Options};
use crate::ingest::{Distrusted, Outcome, Verdict};
use crate::perf::Recording;
use crate::profile::{CheckedInput, Input};

/// The merge that checks files caches each program that it sees, so it is replaced after this number of files.
const FILES_PER_CHECKER: usize = 256;

/// The part of an hour that lies in one period. Its files are merged together, so that the merge can tell how many
/// inputs of that hour had each shape.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimeSlot {
    pub start: Moment,
    /// The period, or `None` if the collector has no periods.
    pub period: Option<PeriodBounds>,
}

#[derive(Default)]
pub(super) struct BatchPlan {
    /// The sources of each route and slot, in the order of their places.
    pub routes: BTreeMap<String, BTreeMap<TimeSlot, Vec<BatchSource>>>,
    /// What became of the inputs that have no route.
    pub unrouted: FileLedger,
}

pub(super) struct Planner<'a> {
    pub options: &'a Options,
    pub routing: Option<Routing>,
    pub route_depth: usize,
    pub calendar: &'a Calendar,
    pub drafts: &'a Drafts,
}

/// The route that an input's build id gives it.
enum Routed {
    To(String),
    /// A recording of several programs, each of which has a route of its own.
    Several(Box<Recording>),
    /// The input has neither a build id nor data, like the file that a program makes when it starts.
    Empty,
    /// The input has data and no build id, so it fits no route.
    Unroutable,
}

/// The routes of the inputs in one file.
#[derive(Clone, Default)]
struct FileRoutes {
    routes: BTreeSet<String>,
    has_unroutable: bool,
}

impl Planner<'_> {
    /// Sorts the files with these indices in `batch`.
    pub fn plan(&self, batch: &SpoolBatch, files: &[usize]) -> Result<BatchPlan> {
        let source = |&file: &usize| {
            let modified = batch.files[file].status.modified.unwrap_or(self.calendar.now.into());
            BatchSource { file, path: batch.files[file].path.clone(), member: None, modified }
        };
        let mut plan = BatchPlan::default();
        match self.routing {
            None => {
                for source in files.iter().map(source) {
                    self.assign(&mut plan, UNROUTED.to_owned(), source);
                }
            }
            Some(Routing::Directory) => {
                for source in files.iter().map(source) {
                    match route::of_file(&batch.files[source.file].place, self.route_depth) {
                        Some(route) => self.assign(&mut plan, route, source),
                        None => plan.unrouted.note_failure(source.file, source.name(), self.too_shallow()),
                    }
                }
            }
            Some(Routing::BuildId) => self.by_build_id(&mut plan, &Vec::from_iter(files.iter().map(source)))?,
        }
        Ok(plan)
    }

    fn too_shallow(&self) -> Error {
        let folders = counted(self.route_depth as u64, "folder");
        Error::unsupported(format_args!("it fits no route; put it at least {folders} deep into the spool"))
    }

    fn assign(&self, plan: &mut BatchPlan, route: String, source: BatchSource) {
        let time = self.calendar.time_of(source.modified);
        let period = self.calendar.period_of(time);
        let hour = PeriodBounds::around(time, Duration::from_secs(SECONDS_PER_HOUR)).start;
        let slot = TimeSlot { start: period.map_or(hour, |period| period.start.max(hour)), period };
        plan.routes.entry(route).or_default().entry(slot).or_default().push(source);
    }

    fn by_build_id(&self, plan: &mut BatchPlan, sources: &[BatchSource]) -> Result<()> {
        let mut panicked = FileLedger::default();
        for some in sources.chunks(FILES_PER_CHECKER) {
            isolate::in_parts(some, &mut panicked, &mut |sources| {
                let mut unrouted = FileLedger::default();
                for (route, source) in self.read_routes(sources, &mut unrouted)? {
                    self.assign(plan, route, source);
                }
                plan.unrouted.absorb(unrouted);
                Ok(())
            })?;
        }
        plan.unrouted.absorb(panicked);
        for sources in plan.routes.values_mut().flat_map(BTreeMap::values_mut) {
            sources.sort_by_key(|source| source.file);
        }
        Ok(())
    }

    /// Finds the route of each source by its build ids.
    ///
    /// A file of one program is merged as it is. An archive of several is unpacked into drafts, so that it is not read
    /// again for each route.
    fn read_routes(&self, sources: &[BatchSource], unrouted: &mut FileLedger) -> Result<Vec<(String, BatchSource)>> {
        let checker = Merge::start(self.options, &self.options.resources());
        let mut suspects = Distrusted::new();
        let mut found = vec![FileRoutes::default(); sources.len()];
        let note = |Outcome { operand, name, verdict, .. }: Outcome<Routed>| {
            match verdict {
                Verdict::Done(Routed::To(route)) => _ = found[operand].routes.insert(route),
                Verdict::Done(Routed::Unroutable | Routed::Several(_)) => found[operand].has_unroutable = true,
                Verdict::Suspect(error) => {
                    found[operand].has_unroutable = true;
                    suspects.insert(name, error.message().to_owned());
                }
                // The input may turn out to be readable after all, and to belong to another program than the rest of
                // its archive.
                Verdict::Failed(error) if error.fault() != Fault::BadInput => found[operand].has_unroutable = true,
                Verdict::Done(Routed::Empty) | Verdict::Skipped(_) | Verdict::Failed(_) => {}
            }
            Ok(())
        };
        ingest(self.options, &Distrusted::new()).run(&inputs_of(sources)?, |input| route_of(&checker, input), note)?;

        let mut routed = Vec::new();
        let mut mixed = Vec::new();
        for (source, FileRoutes { mut routes, has_unroutable }) in sources.iter().cloned().zip(found) {
            match routes.pop_first() {
                Some(route) if routes.is_empty() && !has_unroutable => routed.push((route, source)),
                _ => mixed.push(source),
            }
        }
        if !mixed.is_empty() {
            routed.extend(self.unpack(&mixed, &checker, &suspects, unrouted)?);
        }
        Ok(routed)
    }

    fn unpack(
        &self,
        sources: &[BatchSource],
        checker: &Merge,
        suspects: &Distrusted,
        unrouted: &mut FileLedger,
    ) -> Result<Vec<(String, BatchSource)>> {
        let unpack = |input: &Input<'_>| match route_of(checker, input)? {
            Routed::To(route) => Ok((vec![(route, self.drafts.bytes(input.bytes)?)], Vec::new())),
            Routed::Several(recording) => {
                let recorded = checker.sum()?.recording_reader().profiles_of(&recording, input.name)?;
                let mut drafts = Vec::new();
                for profile in &recorded.profiles {
                    let route = route_name(profile.build_id.as_deref().unwrap_or_default());
                    drafts.push((route, self.drafts.bytes(&profile.bytes)?));
                }
                Ok((drafts, recorded.warnings))
            }
            Routed::Empty => Ok((Vec::new(), Vec::new())),
            Routed::Unroutable => Err(Error::unsupported(
                "it has no build id, so it fits no route; link its program with --build-id, or route by directory",
            )),
        };
        let mut routed = Vec::new();
        let note = |Outcome { operand, name, verdict, .. }: Outcome<RoutedDrafts>| {
            let BatchSource { file, modified, .. } = sources[operand];
            match verdict {
                Verdict::Done((drafts, warnings)) => {
                    unrouted.report.warnings.extend(warnings);
                    if drafts.is_empty() {
                        unrouted.note_empty(file);
                    }
                    for (route, draft) in drafts {
                        let path = self.drafts.state.join(draft.name);
                        routed.push((route, BatchSource { file, path, member: Some(name.clone()), modified }));
                    }
                }
                Verdict::Skipped(warning) => unrouted.report.warnings.push(warning),
                Verdict::Failed(error) => unrouted.note_failure(file, name, error),
                // The archive was intact in the first pass, so it is being written to and must wait.
                Verdict::Suspect(error) => unrouted.note_failure(file, name, error.with_fault(Fault::Unavailable)),
            }
            Ok(())
        };
        ingest(self.options, suspects).run(&inputs_of(sources)?, unpack, note)?;
        Ok(routed)
    }
}

/// The drafts that one input is unpacked into, each with its route, and the warnings from that.
type RoutedDrafts = (Vec<(String, StoredFile)>, Vec<Warning>);

fn route_of(checker: &Merge, input: &Input<'_>) -> Result<Routed> {
    let checked = checker.check(input)?;
    if let CheckedProfile::Recording(recording) = &checked
        && recording.build_ids().len() < recording.program_count()
    {
        return Ok(Routed::Unroutable);
    }
    let first_route = checked.build_ids().first().map(|id| route_name(id));
    Ok(match (first_route, checked) {
        (_, CheckedProfile::Recording(recording)) if recording.program_count() > 1 => Routed::Several(recording.into()),
        (Some(route), _) => Routed::To(route),
        (None, checked) if checked.variant().is_none() => Routed::Empty,
        (None, _) => Routed::Unroutable,
    })
}

fn route_name(build_id: &[u8]) -> String {
    safe_name(hex::encode(build_id).as_bytes())
}
