//! Keeping the output of each route up to date, one route at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::event::{Event, Handler, Publication};
use super::outputs::{Template, author, check_place};
use crate::collect::calendar::Calendar;
use crate::collect::collector::Collector;
use crate::collect::files;
use crate::collect::state::SET_ASIDE;
use crate::collect::sum::{Segments, Selection};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::profile::Release;
use crate::system::Output;

/// How long an output that has failed is left, unless its content changes.
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Publisher {
    template: Template,
    every: Duration,
    /// The metrics, which no route's output may replace.
    reserved: Option<PathBuf>,
    pub outputs: BTreeMap<String, Published>,
}

/// What is known of one route's output.
#[derive(Default)]
pub(super) struct Published {
    last_attempt: Option<Attempt>,
    /// When the file was last replaced, perhaps by an earlier run.
    pub written: Option<SystemTime>,
    /// The route's count of damaged files when the output was last kept aside, or the service started.
    damaged_files: u64,
}

struct Attempt {
    selection: Option<Selection>,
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

impl Published {
    pub fn has_failed(&self) -> bool {
        self.last_attempt.as_ref().is_some_and(|attempt| attempt.has_failed)
    }

    fn is_due(&self, selection: Option<&Selection>, interval: Duration) -> bool {
        let Some(last) = &self.last_attempt else { return true };
        let waited = last.ended.elapsed();
        (last.selection.as_ref() != selection && waited >= interval) || (last.has_failed && waited >= RETRY_AFTER)
    }
}

impl Publisher {
    pub fn new(template: Template, every: Duration, metrics: Option<&Path>, collector: &Collector) -> Self {
        let outputs = collector.store.manifest().routes.iter().map(|(name, route)| {
            let written = template.path_of(name).metadata().and_then(|metadata| metadata.modified()).ok();
            let written = written.filter(|_| !route.periods.is_empty());
            (name.clone(), Published { last_attempt: None, written, damaged_files: route.damaged_files })
        });
        Self { outputs: outputs.collect(), template, every, reserved: metrics.and_then(files::destination) }
    }

    /// Lets old periods go, and writes the outputs that are due. Only a failure of the state is returned.
    pub fn publish(&mut self, collector: &mut Collector, urgency: Urgency, handler: &mut dyn Handler) -> Result<()> {
        let calendar = Calendar::now(&collector.options);
        collector.store.age(&calendar)?.iter().for_each(|failure| handler.notice(Event::Failed(failure)));
        let interval = match urgency {
            Urgency::After(least) => least.max(self.every),
            Urgency::Now => Duration::ZERO,
        };
        let routes = &collector.store.manifest().routes;
        let mut due = Vec::new();
        self.outputs.retain(|name, _| routes.contains_key(name));
        for (name, route) in routes {
            let selection = Segments::selection(route, &calendar)?;
            if selection.is_some()
                && self.outputs.get(name).is_none_or(|output| output.is_due(selection.as_ref(), interval))
            {
                due.push(name.clone());
            }
        }
        for name in due {
            let outcome = self.write(collector, &name, &calendar, handler);
            // Damage that the write found has changed the selection.
            let selection = Segments::selection(&collector.store.manifest().routes[&name], &calendar)?;
            let attempt = Attempt { selection, ended: Instant::now(), has_failed: outcome.is_err() };
            if let Err(error) = outcome {
                handler.notice(Event::Failed(&not_written(&self.template.path_of(&name), error)));
            }
            self.outputs.entry(name).or_default().last_attempt = Some(attempt);
        }
        handler.notice(Event::Warnings(&std::mem::take(&mut collector.store.warnings)));
        Ok(())
    }

    fn write(
        &mut self,
        collector: &mut Collector,
        name: &str,
        calendar: &Calendar,
        handler: &mut dyn Handler,
    ) -> Result<()> {
        let path = self.template.path_of(name);
        if collector.options.routing.is_some() {
            check_place(&path, collector)?;
            if self.reserved.is_some() && self.reserved == files::destination(&path) {
                return Err(Error::usage("this is the file of the metrics"));
            }
            files::create_folder(&path.with_file_name("."))?;
        }
        let Some(profile) = collector.store.read_and_repair(name, calendar)? else { return Ok(()) };
        let manifest = collector.store.manifest();
        let output = self.outputs.entry(name.to_owned()).or_default();
        let route = &manifest.routes[name];
        if output.damaged_files != route.damaged_files && path.is_file() {
            let kept = collector
                .store
                .state
                .folder
                .join(SET_ASIDE)
                .join(format!("output-{}-{name}", manifest.generation).trim_end_matches('-'));
            files::create_folder(&kept.with_file_name("."))?;
            files::duplicate(&files::canonical(&path)?, &kept)?;
            warn(handler, &path, format_args!("the last output from before the damage is kept as {}", kept.display()));
        }
        output.damaged_files = route.damaged_files;
        if author::is_another(&path, &manifest.id) {
            let finding = "this output was written by a collector of another state, and is replaced; if that one still \
                           runs, give each an output of its own";
            warn(handler, &path, finding);
        }
        let findings = profile.warnings().to_vec();
        let oldest_release = route.release.map_or(Release::DEFAULT, Release::at_least);
        let written = handler.write(Publication {
            route: name,
            profile,
            oldest_release,
            output: Output::file(&path).sync(true),
        })?;
        author::sign(&path, &manifest.id);
        output.written = Some(SystemTime::now());
        handler.notice(Event::Published { path: &path, findings: &findings, written: &written });
        Ok(())
    }
}

fn warn(handler: &mut dyn Handler, path: &Path, finding: impl std::fmt::Display) {
    handler.notice(Event::Warnings(&[Warning::new(WarningKind::Notice, finding).in_input(&path.to_string_lossy(), 0)]));
}

/// The failure of an output, which names the output even if its cause lies in another file.
fn not_written(path: &Path, cause: Error) -> Error {
    let output = path.display().to_string();
    if cause.file().is_none_or(|file| file == output) {
        return cause.context("not written").in_file(output);
    }
    let error = Error::new(cause.kind(), format_args!("not written: {cause}")).with_fault(cause.fault());
    cause.remedy().into_iter().fold(error.in_file(output), Error::with_remedy)
}
