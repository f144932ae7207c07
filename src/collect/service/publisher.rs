//! Keeping the output of each route up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::event::{Event, Handler, Publication};
use super::outputs::{self, OutputTemplate};
use crate::collect::calendar::Calendar;
use crate::collect::collector::Collector;
use crate::collect::files;
use crate::collect::isolate::without_panic;
use crate::collect::state::names::SET_ASIDE;
use crate::collect::sum::RouteSum;
use crate::collect::window::{OutputContent, OutputWindow};
use crate::diagnostic::{Error, Result, Warning, WarningKind, counted};
use crate::fleet::{BuildStamp, Profile};
use crate::profile::Release;
use crate::system::Output;

/// How long an output that has failed is left, unless its content changes.
const RETRY_AFTER: Duration = Duration::from_secs(60);

const NOT_WRITTEN: &str = "not written";

pub(super) struct Publisher {
    pub template: OutputTemplate,
    every: Duration,
    /// The metrics, which no route's output may replace.
    reserved: Option<PathBuf>,
    pub outputs: BTreeMap<String, RouteOutput>,
    /// The names of the state's files that could not be read when they were last needed.
    pub unreadable_files: BTreeSet<String>,
}

/// What is known of one route's output.
#[derive(Default)]
pub(super) struct RouteOutput {
    last_attempt: Option<WriteAttempt>,
    /// When the file was last replaced, perhaps by an earlier run.
    pub written: Option<SystemTime>,
    /// The route's count of damaged files when the output was last kept aside, or the service started.
    damaged_files: u64,
}

struct WriteAttempt {
    selection: Option<OutputContent>,
    /// The files of the build that it was fitted to.
    build: Option<BuildStamp>,
    ended: Instant,
    has_failed: bool,
}

/// How soon the outputs that are out of date must be written.
#[derive(Clone, Copy)]
pub(super) enum Urgency {
    /// When at least this long, and the interval of the options, has passed since the last write.
    After(Duration),
    Now,
}

impl RouteOutput {
    pub fn has_failed(&self) -> bool {
        self.last_attempt.as_ref().is_some_and(|attempt| attempt.has_failed)
    }

    fn is_due(&self, selection: Option<&OutputContent>, build: Option<BuildStamp>, interval: Duration) -> bool {
        let Some(last) = &self.last_attempt else { return true };
        let waited = last.ended.elapsed();
        let is_outdated = last.selection.as_ref() != selection || last.build != build;
        (is_outdated && waited >= interval) || (last.has_failed && waited >= RETRY_AFTER)
    }
}

impl Publisher {
    pub fn new(template: OutputTemplate, every: Duration, metrics: Option<&Path>, collector: &Collector) -> Self {
        let mut outputs = BTreeMap::new();
        for (name, route) in &collector.store.manifest().routes {
            let written = template.path_of(name).metadata().and_then(|metadata| metadata.modified()).ok();
            let written = written.filter(|_| !route.periods.is_empty());
            let output = RouteOutput { last_attempt: None, written, damaged_files: route.damaged_files };
            outputs.insert(name.clone(), output);
        }
        Self {
            outputs,
            template,
            every,
            reserved: metrics.and_then(files::destination),
            unreadable_files: BTreeSet::new(),
        }
    }

    /// Lets old periods go, and writes the outputs that are due. Only a failure of the state is returned.
    pub fn publish(&mut self, collector: &mut Collector, urgency: Urgency, handler: &mut dyn Handler) -> Result<()> {
        let calendar = Calendar::now(&collector.options);
        collector.store.expire(&calendar)?;
        let due = self.due_routes(collector, urgency, &calendar)?;
        for names in due.chunks(collector.store.routes_at_once()) {
            // A handler writes one output at a time, but the small sums can be made ahead of it.
            let store = &collector.store;
            let ahead = store.side_by_side(names, |name| {
                let route = &store.manifest().routes[name];
                // A build may be large beside its profile, and may be replaced before the output has its turn.
                let is_small = store.is_small(route) && store.segments.program_of(name).is_none();
                if is_small { without_panic(|| store.output_sum(name, &calendar)).ok() } else { None }
            });
            for (name, sum) in names.iter().zip(ahead) {
                self.attempt(collector, name, sum, &calendar, handler)?;
            }
        }
        handler.notice(Event::Warnings(&std::mem::take(&mut collector.store.warnings)));
        Ok(())
    }

    /// Writes the output of a route, whose sum may have been made ahead, and notes how that went.
    fn attempt(
        &mut self,
        collector: &mut Collector,
        name: &str,
        sum: Option<RouteSum>,
        calendar: &Calendar,
        handler: &mut dyn Handler,
    ) -> Result<()> {
        let store = &mut collector.store;
        let build = store.segments.program_of(name).map(|program| program.stamp());
        let sum = sum.map_or_else(|| without_panic(|| store.output_sum(name, calendar)), Ok);
        let repaired = sum.and_then(|sum| store.drop_damaged(name, sum.damage).map(|()| (sum.profile, sum.findings)));
        let outcome = match repaired {
            Ok((Some(profile), findings)) => self.write(collector, name, profile, findings, calendar, handler),
            Ok((None, _)) => Ok(()),
            Err(error) => {
                self.note_failure(&error, collector);
                Err(error.context(NOT_WRITTEN))
            }
        };
        // Damage that the sum found has changed the selection.
        let selection = collector.store.window(&collector.store.manifest().routes[name], calendar).selection()?;
        let attempt = WriteAttempt { selection, build, ended: Instant::now(), has_failed: outcome.is_err() };
        self.outputs.entry(name.to_owned()).or_default().last_attempt = Some(attempt);
        if let Err(error) = outcome {
            handler.notice(Event::Failed(&about_output(&self.template.path_of(name), error)));
        }
        Ok(())
    }

    /// Remembers a failure that names a file of the state, for the metrics.
    pub fn note_failure(&mut self, error: &Error, collector: &Collector) {
        let Some(path) = error.file().map(Path::new).filter(|_| error.io_kind().is_some()) else { return };
        if let Ok(name) = path.strip_prefix(&collector.store.state.folder) {
            self.unreadable_files.insert(name.to_string_lossy().into_owned());
        }
        let stored: BTreeSet<_> = collector.store.manifest().files().map(|file| &file.name).collect();
        self.unreadable_files.retain(|name| stored.contains(name));
    }

    /// Replaces the output of a route with `profile`.
    pub fn write(
        &mut self,
        collector: &Collector,
        name: &str,
        profile: Profile,
        mut findings: Vec<Warning>,
        calendar: &Calendar,
        handler: &mut dyn Handler,
    ) -> Result<()> {
        let path = self.template.path_of(name);
        let manifest = collector.store.manifest();
        let window = collector.store.window(&manifest.routes[name], calendar);
        let periods = || window.periods.iter();
        for file in periods().flat_map(|period| period.files()) {
            self.unreadable_files.remove(&file.name);
        }
        self.prepare(collector, name, &path, handler).map_err(|error| error.context(NOT_WRITTEN))?;

        findings.extend(tell_of_clashes(&window, &path));
        let release = periods().filter_map(|period| period.release).max();
        let oldest_release = release.map_or(Release::DEFAULT, Release::at_least);
        let is_decided = profile.default_release().is_some() && periods().any(|period| period.has_binary_inputs);
        let default_release = is_decided.then_some(oldest_release);
        let publication = Publication {
            route: name,
            profile,
            oldest_release,
            default_release,
            output: Output::file(&path).sync(true),
        };
        let written = without_panic(|| handler.write(publication)).map_err(|error| error.context(NOT_WRITTEN))?;
        outputs::sign(&path, &manifest.id);
        self.outputs.entry(name.to_owned()).or_default().written = Some(SystemTime::now());
        handler.notice(Event::Published { path: &path, findings: &findings, written: &written });
        handler.pass_on(name, &path)
    }

    fn due_routes(&mut self, collector: &Collector, urgency: Urgency, calendar: &Calendar) -> Result<Vec<String>> {
        let interval = match urgency {
            Urgency::After(least) => least.max(self.every),
            Urgency::Now => Duration::ZERO,
        };
        let routes = &collector.store.manifest().routes;
        self.outputs.retain(|name, _| routes.contains_key(name));
        let mut due = Vec::new();
        for (name, route) in routes {
            let selection = collector.store.window(route, calendar).selection()?;
            let build = collector.store.segments.program_of(name).map(|program| program.stamp());
            let is_due = self.outputs.get(name).is_none_or(|output| output.is_due(selection.as_ref(), build, interval));
            if selection.is_some() && is_due {
                due.push(name.clone());
            }
        }
        Ok(due)
    }

    /// Makes sure that the file at `path` may be replaced, and keeps a copy of it if the state has lost counts.
    fn prepare(&mut self, collector: &Collector, name: &str, path: &Path, handler: &mut dyn Handler) -> Result<()> {
        if collector.options.routing.is_some() {
            outputs::check_place(path, collector)?;
            if self.reserved.is_some() && self.reserved == files::destination(path) {
                return Err(Error::usage("this is the file of the metrics"));
            }
            files::create_folder(&path.with_file_name("."))?;
        }
        let manifest = collector.store.manifest();
        let output = self.outputs.entry(name.to_owned()).or_default();
        let damaged_files = manifest.routes[name].damaged_files;
        if output.damaged_files != damaged_files && path.is_file() {
            let copy_name = format!("output-{}-{name}", manifest.generation);
            let copy = collector.store.state.folder.join(SET_ASIDE).join(copy_name.trim_end_matches('-'));
            files::create_folder(&copy.with_file_name("."))?;
            files::duplicate(&files::canonical(path)?, &copy)?;
            warn(handler, path, format_args!("the last output from before the damage is kept as {}", copy.display()));
        }
        output.damaged_files = damaged_files;
        if outputs::is_signed_by_another(path, &manifest.id) {
            let finding = "this output was written by a collector of another state, and is replaced; if that one still \
                           runs, give each an output of its own";
            warn(handler, path, finding);
        }
        Ok(())
    }
}

fn tell_of_clashes(window: &OutputWindow<'_>, output: &Path) -> Option<Warning> {
    let (latest, clash) = window.clashes.first()?;
    let finding = format_args!(
        "left out {} up to {}: {}",
        counted(window.clashes.iter().map(|(period, _)| period.inputs).sum::<u64>(), "input"),
        humantime::format_rfc3339_seconds(latest.latest.into()),
        clash.message()
    );
    Some(Warning::new(WarningKind::DataDropped, finding).in_input(&output.to_string_lossy(), 0))
}

pub(super) fn warn(handler: &mut dyn Handler, path: &Path, finding: impl std::fmt::Display) {
    handler.notice(Event::Warnings(&[Warning::new(WarningKind::Notice, finding).in_input(&path.to_string_lossy(), 0)]));
}

/// The failure of an output, which names the output even if its cause lies in another file.
pub(super) fn about_output(path: &Path, cause: Error) -> Error {
    let output = path.display().to_string();
    if cause.file().is_none_or(|file| file == output) {
        return cause.in_file(output);
    }
    let error = Error::new(cause.kind(), &cause).with_fault(cause.fault()).in_file(output);
    match cause.remedy() {
        Some(remedy) => error.with_remedy(remedy),
        None => error,
    }
}
