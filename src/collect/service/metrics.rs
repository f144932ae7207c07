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
use crate::collect::spool::Left;
use crate::collect::state::manifest::InputCounts;
use crate::diagnostic::Result;
use crate::system::Output;

type Labels = Vec<(&'static str, String)>;

struct Metrics(Registry);

/// Replaces the file in one step, so that a scraper never reads half of it.
pub(super) fn write(path: &Path, collector: &Collector, publisher: &Publisher, left: &Left) -> Result<()> {
    let manifest = collector.store.manifest();
    let mut metrics = Metrics(Registry::with_prefix("profweld"));
    let routes = || manifest.routes.iter().map(|(name, route)| (vec![("route", name.clone())], route));
    let outputs = || publisher.outputs.iter().map(|(name, output)| (vec![("route", name.clone())], output));

    let inputs = routes().flat_map(|(labels, route)| {
        let InputCounts { merged, empty, rejected, duplicate, .. } = route.inputs;
        let results = [("merged", merged), ("empty", empty), ("rejected", rejected), ("duplicate", duplicate)];
        results.map(|(result, count)| ([&labels[..], &[("result", result.into())]].concat(), count))
    });
    metrics.counters("inputs", "Inputs, by what became of them", inputs);
    let damaged = routes().map(|(labels, route)| (labels, route.damaged_files));
    metrics.counters("damaged_files", "Files of segments that were lost to damage", damaged);

    metrics.gauge("last_look_timestamp_seconds", "When the spool was last looked at", timestamp(SystemTime::now()));
    let Left { ready, unsettled, in_use, waiting, left_alone, .. } = *left;
    let backlog = [
        ("ready", ready),
        ("unsettled", unsettled),
        ("in_use", in_use),
        ("waiting", waiting),
        ("left_alone", left_alone),
    ];
    let backlog = backlog.map(|(reason, files)| (vec![("reason", reason.into())], files as f64));
    metrics.gauges("backlog_files", "Files in the spool, by why they are still there", backlog);
    metrics.gauge(
        "oldest_file_age_seconds",
        "Time since the oldest of them was written",
        left.oldest().map_or(0.0, age),
    );

    let arrivals = routes().map(|(labels, route)| (labels, timestamp(route.last_arrival.into())));
    metrics.gauges("last_arrival_timestamp_seconds", "When the latest input was committed", arrivals);
    let ages = outputs().filter_map(|(labels, output)| Some((labels, age(output.written?))));
    metrics.gauges("output_age_seconds", "Time since the output was written", ages);
    let failures = outputs().map(|(labels, output)| (labels, output.has_failed().into()));
    metrics.gauges("output_failed", "1 if the last attempt to write the output failed", failures);

    metrics.gauge("state_bytes", "Size of the state", manifest.files().map(|file| file.size).sum::<u64>() as f64);
    let in_use = manifest.routes.values().filter(|route| !route.periods.is_empty()).count();
    metrics.gauge("routes", "Routes that hold data", in_use as f64);
    metrics.gauge("routes_limit", "The most routes that may hold data", collector.options.max_routes as f64);

    let mut text = String::new();
    prometheus_text::encode(&mut text, &metrics.0).map_err(std::io::Error::other)?;
    Output::file(path).produce(|sink| Ok(sink.write_all(text.as_bytes())?)).map(drop)
}

impl Metrics {
    fn counters(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Counter>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    fn gauges(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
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
