//! A collector that keeps its outputs and its metrics up to date.

// Each module uses only those above it.
mod event;
mod outputs;

mod publisher;

mod forget;
mod metrics;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use self::event::{Event, Handler, Publication, PublishOptions};
use self::outputs::{OutputLock, OutputTemplate, check_place};
use self::publisher::{Publisher, Urgency};
use super::collector::Collector;
use super::commit::BatchOutcome;
use super::files;
use super::options::CollectOptions;
use super::spool::Left;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::system::{Output, refuse_url};

/// While more batches are ready, writing an output after each would only slow them down.
const INTERVAL_IN_BACKLOG: Duration = Duration::from_secs(60);

/// A collector with its output files and metrics. The caller decides when to look, and how a result is written.
///
/// ```
/// use profweld::collect::{CollectOptions, Handler, Publication, PublishOptions, Routing, Service};
/// use profweld::fleet::Profile;
///
/// struct Plain;
///
/// impl Handler for Plain {
///     fn write(&mut self, publication: Publication<'_>) -> profweld::Result<profweld::Written> {
///         match publication.profile {
///             Profile::Instr(profile) => profile.write(publication.output, &Default::default()),
///             Profile::Sample(profile) => profile.write(publication.output, &Default::default()),
///             _ => Ok(Default::default()),
///         }
///     }
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let [spool, state, outputs] = ["spool", "state", "outputs"].map(|name| folder.path().join(name));
/// std::fs::create_dir_all(spool.join("web"))?;
/// std::fs::write(spool.join("web/run.proftext"), "main\n1\n1\n7\n")?;
/// let mut options = CollectOptions::default();
/// options.settle = std::time::Duration::ZERO;
/// options.routing = Some(Routing::Directory);
/// let mut service = Service::open(&spool, &state, options, PublishOptions::new(outputs.join("{route}.profdata")))?;
/// service.look(&mut Plain)?;
/// assert!(outputs.join("web.profdata").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Service {
    collector: Collector,
    publisher: Publisher,
    metrics: Option<PathBuf>,
    /// What the last look left.
    left: Left,
    _output_lock: Option<OutputLock>,
}

impl Service {
    /// Opens, makes or migrates the state, and makes sure that the outputs can be written and are its own.
    ///
    /// It fails if the manifest is damaged, if the state has a collector, or if it was made with another routing.
    pub fn open(
        spool: impl AsRef<Path>,
        state: impl AsRef<Path>,
        mut options: CollectOptions,
        PublishOptions { output, every, metrics }: PublishOptions,
    ) -> Result<Self> {
        for path in metrics.iter().chain([&output]) {
            refuse_url(path).map_err(|error| Error::io(path, error))?;
        }
        let has_routes = options.routing.is_some();
        let template = OutputTemplate::new(&output, has_routes)?;
        if metrics.as_deref().is_some_and(|metrics| files::destination(metrics) == files::destination(&output)) {
            return Err(Error::usage("the metrics and the output cannot be one file").in_file(output.display()));
        }
        options.merge.exclude.extend(metrics.iter().chain((!has_routes).then_some(&output)).cloned());
        let collector = Collector::open(spool.as_ref(), state.as_ref(), options)?;
        // Only now, since these may lie in the state directory.
        check_place(&output, &collector)?;
        if let Some(metrics) = &metrics {
            Output::file(metrics).check()?;
        }
        let _output_lock = if has_routes { None } else { OutputLock::take(&output)? };
        let publisher = Publisher::new(template, every, metrics.as_deref(), &collector);
        Ok(Self { collector, publisher, metrics, left: Left::default(), _output_lock })
    }

    /// Goes over the spool once, and writes the outputs that are due and the metrics.
    ///
    /// The first look writes every output, since a crash or other options may have left it stale. An error means that
    /// the spool or the state has failed. Lesser failures go to `handler`. After an error, another look takes up
    /// where this one stopped.
    pub fn look(&mut self, handler: &mut impl Handler) -> Result<Left> {
        let Self { collector, publisher, metrics, .. } = self;
        self.left = collector.look(|collector: &mut Collector, outcome: BatchOutcome, left: &Left| {
            if let Some(report) = &outcome.report {
                handler.notice(Event::Batch(report));
            }
            handler.notice(Event::Warnings(&outcome.postponed.iter().map(waiting).collect::<Vec<_>>()));
            for failure in &outcome.failures {
                publisher.note_failure(failure, collector);
                handler.notice(Event::Failed(failure));
            }
            let has_backlog = left.ready > 0;
            let least = if has_backlog { INTERVAL_IN_BACKLOG } else { Duration::ZERO };
            publisher.publish(collector, Urgency::After(least), handler)?;
            write_metrics(metrics.as_deref().filter(|_| has_backlog), collector, publisher, left, handler);
            Ok(if handler.is_stopping() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        handler.notice(Event::Warnings(&self.left.warnings));
        self.publish(Urgency::After(Duration::ZERO), handler).map(|()| self.left.clone())
    }

    /// Writes the outputs that are out of date, however lately they were written. Call it before the end.
    pub fn flush(&mut self, handler: &mut impl Handler) -> Result<()> {
        self.publish(Urgency::Now, handler)
    }

    /// Moves the periods that overlap the UTC day of `time` to `set-aside` in the state directory, for one route or
    /// for all. The next look writes the outputs without them. It fails if there is no such period.
    pub fn forget(&mut self, route: Option<&str>, time: SystemTime, handler: &mut impl Handler) -> Result<()> {
        forget::forget(&mut self.collector, &mut self.publisher, route, time, handler)
    }

    fn publish(&mut self, urgency: Urgency, handler: &mut dyn Handler) -> Result<()> {
        self.publisher.publish(&mut self.collector, urgency, handler)?;
        write_metrics(self.metrics.as_deref(), &self.collector, &self.publisher, &self.left, handler);
        Ok(())
    }
}

/// Tells that a file has gone back to the spool because of `error`.
fn waiting(error: &Error) -> Warning {
    let mut finding = Warning::new(WarningKind::Notice, format_args!("waits in the spool: {}", error.message()));
    if let Some(remedy) = error.remedy() {
        finding = finding.with_remedy(remedy);
    }
    if let Some(file) = error.file() {
        finding = finding.in_input(file, 0);
    }
    finding
}

fn write_metrics(
    path: Option<&Path>,
    collector: &Collector,
    publisher: &Publisher,
    left: &Left,
    handler: &mut dyn Handler,
) {
    if let Some(Err(error)) = path.map(|path| metrics::write(path, collector, publisher, left)) {
        handler.notice(Event::Failed(&error));
    }
}
