//! The state of all metrics at one time.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Serialize, Serializer};

use super::buckets::Buckets;
use super::series::Series;
use super::statistics::Statistics;

/// Rises when a key of the JSON changes its meaning.
const SCHEMA: u32 = 1;

/// The state of all metrics at one time.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Snapshot {
    /// When it was taken.
    #[serde(serialize_with = "unix_seconds")]
    pub timestamp: SystemTime,
    /// Events that the statistics missed, over all metrics.
    pub lost: u64,
    /// Events for names that were refused: too many, malformed, or in use for another kind of metric.
    pub refused: u64,
    /// The first such name, and what was wrong with it.
    pub first_refusal: Option<String>,
    /// True in the child of a `fork`, which has no figures from an instance that its parent made.
    pub inherited: bool,
    /// Every metric by name. With labels, the key is as in `requests{code="200",method="GET"}`.
    pub metrics: BTreeMap<String, Metric>,
    #[serde(skip)]
    pub(super) creation_order: BTreeMap<String, usize>,
    /// By name.
    #[serde(skip)]
    pub(super) descriptions: BTreeMap<String, String>,
}

impl Snapshot {
    /// What the child of a `fork` gets in place of its parent's figures.
    pub(super) fn inherited(timestamp: SystemTime) -> Self {
        let why =
            "these metrics were made before a fork, and belong to the parent; make new ones in the child";
        Self {
            timestamp,
            lost: 0,
            refused: 0,
            first_refusal: Some(why.into()),
            inherited: true,
            metrics: BTreeMap::new(),
            creation_order: BTreeMap::new(),
            descriptions: BTreeMap::new(),
        }
    }

    /// The counter of this name, if there is one.
    pub fn counter(&self, name: &str) -> Option<&CounterSummary> {
        if let Metric::Counter(counter) = self.metrics.get(name)? { Some(counter) } else { None }
    }

    /// The counter of this name and labels, if there is one.
    pub fn counter_with(&self, name: &str, labels: &[(&str, &str)]) -> Option<&CounterSummary> {
        self.counter(&Series::new(name, labels.iter().copied()).key())
    }

    /// The gauge of this name, if there is one.
    pub fn gauge(&self, name: &str) -> Option<&GaugeSummary> {
        if let Metric::Gauge(gauge) = self.metrics.get(name)? { Some(gauge) } else { None }
    }

    /// The gauge of this name and labels, if there is one.
    pub fn gauge_with(&self, name: &str, labels: &[(&str, &str)]) -> Option<&GaugeSummary> {
        self.gauge(&Series::new(name, labels.iter().copied()).key())
    }

    /// The timer of this name, if there is one.
    pub fn timer(&self, name: &str) -> Option<&TimerSummary> {
        if let Metric::Timer(timer) = self.metrics.get(name)? { Some(timer) } else { None }
    }

    /// The timer of this name and labels, if there is one.
    pub fn timer_with(&self, name: &str, labels: &[(&str, &str)]) -> Option<&TimerSummary> {
        self.timer(&Series::new(name, labels.iter().copied()).key())
    }

    /// The histogram of this name, if there is one.
    pub fn histogram(&self, name: &str) -> Option<&HistogramSummary> {
        if let Metric::Histogram(histogram) = self.metrics.get(name)? { Some(histogram) } else { None }
    }

    /// The histogram of this name and labels, if there is one.
    pub fn histogram_with(&self, name: &str, labels: &[(&str, &str)]) -> Option<&HistogramSummary> {
        self.histogram(&Series::new(name, labels.iter().copied()).key())
    }

    /// One line of JSON. Keys are the fields' names with hyphens, and timestamps are Unix time in seconds.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Versioned<'a> {
            schema: u32,
            #[serde(flatten)]
            snapshot: &'a Snapshot,
        }
        serde_json::to_string(&Versioned { schema: SCHEMA, snapshot: self }).expect("every key is a string")
    }
}

/// One entry of a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Metric {
    /// From a [`Counter`](super::Counter).
    Counter(Box<CounterSummary>),
    /// From a [`Gauge`](super::Gauge).
    Gauge(Box<GaugeSummary>),
    /// From a [`Timer`](super::Timer).
    Timer(Box<TimerSummary>),
    /// From a [`Histogram`](super::Histogram).
    Histogram(Box<HistogramSummary>),
}

impl Metric {
    /// Its name and labels.
    pub fn series(&self) -> &Series {
        match self {
            Self::Counter(counter) => &counter.series,
            Self::Gauge(gauge) => &gauge.series,
            Self::Timer(timer) => &timer.series,
            Self::Histogram(histogram) => &histogram.series,
        }
    }
}

/// A counter in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub struct CounterSummary {
    /// Its name and labels.
    #[serde(flatten)]
    pub series: Series,
    /// When it was last changed, or else created.
    #[serde(serialize_with = "unix_seconds")]
    pub timestamp: SystemTime,
    /// The exact total, lost events included.
    pub value: i64,
    /// Events that the statistics missed.
    pub lost: u64,
    /// Of the totals that it went through, the first zero among them.
    pub values: Statistics,
    /// Of its changes.
    pub deltas: Statistics,
    /// Of its rises.
    pub incr_deltas: Statistics,
    /// Of the sizes of its falls.
    pub decr_deltas: Statistics,
    /// Lost events included.
    #[serde(skip)]
    pub(super) has_fallen: bool,
}

/// A gauge in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GaugeSummary {
    /// Its name and labels.
    #[serde(flatten)]
    pub series: Series,
    /// When it was last set, or else created.
    #[serde(serialize_with = "unix_seconds")]
    pub timestamp: SystemTime,
    /// The last value set.
    pub value: Option<f64>,
    /// Events that the statistics missed.
    pub lost: u64,
    /// Of the values set.
    pub values: Statistics,
}

/// A timer in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub struct TimerSummary {
    /// Its name and labels.
    #[serde(flatten)]
    pub series: Series,
    /// When it last gave a sample, or else was created.
    #[serde(serialize_with = "unix_seconds")]
    pub timestamp: SystemTime,
    /// The last duration, in nanoseconds.
    pub value: Option<u64>,
    /// Samples that the quantiles and the moving average missed, and starts and stops that gave none.
    pub lost: u64,
    /// Instances that have started and not ended.
    pub running: u64,
    /// How often an instance has been idle past the timeout. One that stops later still gives a sample.
    pub timed_out: u64,
    /// Stops that found no instance: never started, lost, or timed out and dropped to make room.
    pub unmatched: u64,
    /// Of the durations, in nanoseconds.
    pub values: Statistics,
    #[serde(skip)]
    pub(super) buckets: Buckets,
}

/// A histogram in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HistogramSummary {
    /// Its name and labels.
    #[serde(flatten)]
    pub series: Series,
    /// When it last got a sample, or else was created.
    #[serde(serialize_with = "unix_seconds")]
    pub timestamp: SystemTime,
    /// The last sample.
    pub value: Option<f64>,
    /// Samples that the quantiles and the moving average missed, or that were not finite.
    pub lost: u64,
    /// Of the samples.
    pub values: Statistics,
    #[serde(skip)]
    pub(super) buckets: Buckets,
}

fn unix_seconds<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(since) => since.as_secs_f64(),
        Err(before) => -before.duration().as_secs_f64(),
    })
}
