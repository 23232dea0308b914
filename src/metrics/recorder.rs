//! [`Metrics`] as a recorder for the `metrics` crate, whose macros then report to it.

use std::sync::Arc;

use metrics::{CounterFn, GaugeFn, HistogramFn, Key, KeyName, Metadata, Recorder, SetRecorderError};
use metrics::{SharedString, Unit};

use super::emitter::Emitter;
use super::global::global;
use super::instance::Metrics;
use super::message::Operation;
use super::registry::MetricKind;

/// Makes the [`global`] instance the `metrics` crate's recorder, and gives it back. It needs the feature `recorder`.
///
/// ```standalone_crate
/// let exporter = clockscope::metrics::install_recorder()?;
/// metrics::counter!("jobs", "queue" => "mail").increment(2);
/// assert!(exporter.render().contains("jobs_total{queue=\"mail\"} 2\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// The `metrics` crate has a recorder already.
pub fn install_recorder() -> Result<&'static Metrics, SetRecorderError<&'static Metrics>> {
    metrics::set_global_recorder(global()).map(|()| global())
}

impl Metrics {
    fn emitter(&self, kind: MetricKind, key: &Key) -> Arc<Emitter> {
        let labels = key.labels().map(|label| (label.key(), label.value()));
        self.registry.handles(kind, key.name(), labels).counter.0.clone()
    }
}

impl Recorder for Metrics {
    fn describe_counter(&self, name: KeyName, _: Option<Unit>, description: SharedString) {
        self.describe(name.as_str(), &description);
    }

    fn describe_gauge(&self, name: KeyName, _: Option<Unit>, description: SharedString) {
        self.describe(name.as_str(), &description);
    }

    fn describe_histogram(&self, name: KeyName, _: Option<Unit>, description: SharedString) {
        self.describe(name.as_str(), &description);
    }

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> metrics::Counter {
        metrics::Counter::from_arc(self.emitter(MetricKind::Counter, key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> metrics::Gauge {
        metrics::Gauge::from_arc(self.emitter(MetricKind::Gauge, key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> metrics::Histogram {
        metrics::Histogram::from_arc(self.emitter(MetricKind::Histogram, key))
    }
}

/// Our totals are signed, so a larger value would count as a fall.
const MAX_COUNT: u64 = i64::MAX as u64;

impl CounterFn for Emitter {
    fn increment(&self, value: u64) {
        self.add_to_total(value.min(MAX_COUNT) as i64);
    }

    fn absolute(&self, value: u64) {
        self.change_total_in_order(Operation::RaiseTo, value.min(MAX_COUNT) as i64);
    }
}

impl GaugeFn for Emitter {
    fn increment(&self, value: f64) {
        self.move_level(value);
    }

    fn decrement(&self, value: f64) {
        self.move_level(-value);
    }

    fn set(&self, value: f64) {
        self.set_level(value);
    }
}

impl HistogramFn for Emitter {
    fn record(&self, value: f64) {
        self.send(Operation::Record, value.to_bits());
    }
}
