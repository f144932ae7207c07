//! Sorting the files of a batch by route and period, so that only one result is in memory at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::calendar::{Bounds, Calendar};
use super::fold::{Source, ingest, inputs_of};
use super::ledger::Ledger;
use super::route::{self, Routing, UNROUTED, safe_name};
use super::spool::Batch;
use super::state::Drafts;
use super::state::manifest::StoredFile;
use crate::diagnostic::{Error, Fault, Result};
use crate::fleet::{Merge, Options};
use crate::ingest::{Distrusted, Outcome, Verdict};
use crate::profile::{CheckedInput, Input};

/// A merge keeps what it has learned of each program, so one that only checks is replaced after so many files.
const FILES_PER_CHECKER: usize = 256;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Destination {
    pub route: String,
    pub period: Option<Bounds>,
}

pub(super) struct Plan {
    /// The sources of each, in the order of their places.
    pub destinations: BTreeMap<Destination, Vec<Source>>,
    /// What became of the inputs that have no route.
    pub unrouted: Ledger,
}

pub(super) struct Planner<'a> {
    pub options: &'a Options,
    pub routing: Option<Routing>,
    pub route_depth: usize,
    pub calendar: &'a Calendar,
    pub drafts: &'a Drafts,
}

/// What checking a file has shown.
#[derive(Clone, Default)]
struct Survey {
    routes: BTreeSet<String>,
    has_stray: bool,
}

impl Planner<'_> {
    /// Sorts the files with these indices in `batch`.
    pub fn plan(&self, batch: &Batch, files: impl Iterator<Item = usize>) -> Result<Plan> {
        let sources = files.map(|file| {
            let claimed = &batch.files[file];
            Source {
                file,
                path: claimed.path.clone(),
                member: None,
                modified: claimed.status.modified.unwrap_or(self.calendar.now.into()),
            }
        });
        let mut plan = Plan { destinations: BTreeMap::new(), unrouted: Ledger::default() };
        match self.routing {
            None => sources.for_each(|source| self.assign(&mut plan, UNROUTED.to_owned(), source)),
            Some(Routing::Directory) => {
                for source in sources {
                    match route::of_file(&batch.files[source.file].place, self.route_depth) {
                        Some(route) => self.assign(&mut plan, route, source),
                        None => plan.unrouted.note_failure(source.file, source.name(), self.too_shallow()),
                    }
                }
            }
            Some(Routing::BuildId) => {
                let sources: Vec<_> = sources.collect();
                sources.chunks(FILES_PER_CHECKER).try_for_each(|sources| self.by_build_id(&mut plan, sources))?;
                plan.destinations.values_mut().for_each(|sources| sources.sort_by_key(|source| source.file));
            }
        }
        Ok(plan)
    }

    fn too_shallow(&self) -> Error {
        let folders = crate::diagnostic::counted(self.route_depth as u64, "folder");
        Error::unsupported(format_args!("it fits no route; put it at least {folders} deep into the spool"))
    }

    fn assign(&self, plan: &mut Plan, route: String, source: Source) {
        let destination =
            Destination { route, period: self.calendar.period_of(self.calendar.time_of(source.modified)) };
        plan.destinations.entry(destination).or_default().push(source);
    }

    /// A file of one program is merged as it is. An archive of several is unpacked, so that it is read once more and
    /// not once for each.
    fn by_build_id(&self, plan: &mut Plan, sources: &[Source]) -> Result<()> {
        let checker = Merge::start(self.options, &self.options.resources());
        let mut suspects = Distrusted::new();
        let mut surveys = vec![Survey::default(); sources.len()];
        let note = |Outcome { operand, name, verdict, .. }: Outcome<Routed>| {
            match verdict {
                Verdict::Done(Routed::To(route)) => _ = surveys[operand].routes.insert(route),
                Verdict::Done(Routed::Stray) => surveys[operand].has_stray = true,
                Verdict::Suspect(error) => {
                    surveys[operand].has_stray = true;
                    suspects.insert(name, error.message().to_owned());
                }
                // It may be sound when it is merged, and belong to another program than the rest of its archive.
                Verdict::Failed(error) if error.fault() != crate::Fault::BadInput => surveys[operand].has_stray = true,
                Verdict::Done(Routed::Empty) | Verdict::Skipped(_) | Verdict::Failed(_) => {}
            }
            Ok(())
        };
        ingest(self.options, &Distrusted::new()).run(&inputs_of(sources)?, |input| route_of(&checker, input), note)?;
        let mut mixed = Vec::new();
        for (source, Survey { mut routes, has_stray }) in sources.iter().cloned().zip(surveys) {
            match routes.pop_first().filter(|_| routes.is_empty() && !has_stray) {
                Some(route) => self.assign(plan, route, source),
                None => mixed.push(source),
            }
        }
        self.unpack(plan, &mixed, &checker, &suspects)
    }

    fn unpack(&self, plan: &mut Plan, sources: &[Source], checker: &Merge, suspects: &Distrusted) -> Result<()> {
        let unpack = |input: &Input<'_>| match route_of(checker, input)? {
            Routed::To(route) => Ok(Some((route, self.drafts.bytes(input.bytes)?))),
            Routed::Empty => Ok(None),
            Routed::Stray => Err(Error::unsupported(
                "it has no build id, so it fits no route; link its program with --build-id, or route by directory",
            )),
        };
        let note = |Outcome { operand, name, verdict, .. }: Outcome<Option<(String, StoredFile)>>| {
            let Source { file, modified, .. } = sources[operand];
            match verdict {
                Verdict::Done(Some((route, draft))) => {
                    let path = self.drafts.state.join(draft.name);
                    self.assign(plan, route, Source { file, path, member: Some(name), modified });
                }
                Verdict::Done(None) => plan.unrouted.note_empty(file),
                Verdict::Skipped(warning) => plan.unrouted.report.warnings.push(warning),
                Verdict::Failed(error) => plan.unrouted.note_failure(file, name, error),
                // It was sound a moment ago, so it is being written.
                Verdict::Suspect(error) => plan.unrouted.note_failure(file, name, error.with_fault(Fault::Unavailable)),
            }
            Ok(())
        };
        if sources.is_empty() {
            Ok(())
        } else {
            ingest(self.options, suspects).run(&inputs_of(sources)?, unpack, note).map(drop)
        }
    }
}

enum Routed {
    To(String),
    /// It has neither a build id nor data, like the file that a program makes when it starts.
    Empty,
    Stray,
}

fn route_of(checker: &Merge, input: &Input<'_>) -> Result<Routed> {
    let checked = checker.check(input)?;
    Ok(match checked.build_ids().first() {
        Some(id) => Routed::To(safe_name(hex::encode(id).as_bytes())),
        None if checked.variant().is_none() => Routed::Empty,
        None => Routed::Stray,
    })
}
