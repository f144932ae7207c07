//! The metrics of a service, in Prometheus's text format.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::time::SystemTime;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::publisher::Publisher;
use crate::collect::collector::Collector;
use crate::collect::route::safe_name;
use crate::collect::spool::Left;
use crate::collect::state::manifest::{InputCounts, Manifest};
use crate::diagnostic::Result;
use crate::system::Output;

const PREFIX: &str = "profweld";

type MetricLabels = Vec<(&'static str, String)>;

struct Metrics(Registry);

/// Replaces the file in one step, so that a scraper never reads half of it.
pub(super) fn write(path: &Path, collector: &Collector, publisher: &Publisher, left: &Left) -> Result<()> {
    let mut metrics = Metrics::for_file(path);
    metrics.add_spool(left);
    metrics.add_routes(collector.store.manifest(), publisher);
    metrics.add_state(collector);
    let mut text = String::new();
    prometheus_text::encode(&mut text, &metrics.0).map_err(std::io::Error::other)?;
    Output::file(path).produce(|sink| Ok(sink.write_all(text.as_bytes())?)).map(drop)
}

impl Metrics {
    /// An empty registry for the file at `path`.
    ///
    /// Prometheus's node exporter joins all files of one folder, and drops duplicate series. So the file's name becomes
    /// a label that tells two collectors apart. The default name, `profweld.prom`, gives no label.
    fn for_file(path: &Path) -> Self {
        let stem = safe_name(path.file_stem().unwrap_or_default().as_encoded_bytes());
        let label = (stem != PREFIX).then(|| ("collector".into(), stem.into()));
        Self(Registry::with_prefix_and_labels(PREFIX, label.into_iter()))
    }

    fn add_spool(&mut self, left: &Left) {
        self.gauge("last_look_timestamp_seconds", "When the spool was last looked at", timestamp(SystemTime::now()));
        let backlog = [
            ("ready", left.ready),
            ("unsettled", left.unsettled),
            ("in_use", left.in_use),
            ("maybe_in_use", left.maybe_in_use),
            ("waiting", left.waiting),
            ("changed", left.changed),
            ("left_alone", left.left_alone),
        ];
        let backlog = backlog.map(|(reason, files)| (vec![("reason", reason.into())], files as f64));
        self.gauges("backlog_files", "Files in the spool, by why they are not collected", backlog);
        let oldest = left.oldest().map_or(0.0, age);
        self.gauge("oldest_file_age_seconds", "Time since the oldest of them was written", oldest);
    }

    fn add_routes(&mut self, manifest: &Manifest, publisher: &Publisher) {
        let routes = || manifest.routes.iter().map(|(name, route)| (vec![("route", name.clone())], route));
        let inputs = routes().flat_map(|(labels, route)| {
            let InputCounts { merged, empty, rejected, duplicate, .. } = route.inputs;
            let results = [("merged", merged), ("empty", empty), ("rejected", rejected), ("duplicate", duplicate)];
            results.map(|(result, count)| ([&labels[..], &[("result", result.into())]].concat(), count))
        });
        self.counters("inputs", "Inputs, by what became of them", inputs);
        let arrivals = routes().map(|(labels, route)| (labels, timestamp(route.last_arrival.into())));
        self.gauges("last_arrival_timestamp_seconds", "When the latest input was committed", arrivals);
        let damaged = routes().map(|(labels, route)| (labels, route.damaged_files));
        self.counters("damaged_files", "Files of segments that were lost to damage", damaged);
        let unreadable = routes().map(|(labels, route)| {
            (labels, route.files().filter(|file| publisher.unreadable_files.contains(&file.name)).count() as f64)
        });
        self.gauges("unreadable_files", "Files of segments that could not be read when last needed", unreadable);

        let outputs = || publisher.outputs.iter().map(|(name, output)| (vec![("route", name.clone())], output));
        let ages = outputs().filter_map(|(labels, output)| Some((labels, age(output.written?))));
        self.gauges("output_age_seconds", "Time since the output was written", ages);
        let failures = outputs().map(|(labels, output)| (labels, output.has_failed().into()));
        self.gauges("output_failed", "1 if the last attempt to publish the output failed", failures);
    }

    fn add_state(&mut self, collector: &Collector) {
        let manifest = collector.store.manifest();
        self.gauge("state_bytes", "Size of the state", manifest.files().map(|file| file.size).sum::<u64>() as f64);
        let in_use = manifest.routes.values().filter(|route| !route.periods.is_empty()).count();
        self.gauge("routes", "Routes that hold data", in_use as f64);
        self.gauge("routes_limit", "The most routes that may hold data", collector.options.max_routes as f64);
    }

    fn counters(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (MetricLabels, u64)>) {
        let family = Family::<MetricLabels, Counter>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    fn gauges(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (MetricLabels, f64)>) {
        let family = Family::<MetricLabels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }

    fn gauge(&mut self, name: &str, help: &str, value: f64) {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        self.0.register(name, help, gauge);
    }
}

fn timestamp(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1000.0
}

fn age(time: SystemTime) -> f64 {
    time.elapsed().unwrap_or_default().as_millis() as f64 / 1000.0
}
