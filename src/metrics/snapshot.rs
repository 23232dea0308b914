//! The state of all metrics at one time.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Serialize, Serializer};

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
    /// Every metric by name.
    pub metrics: BTreeMap<String, Metric>,
}

impl Snapshot {
    /// The counter of this name, if there is one.
    pub fn counter(&self, name: &str) -> Option<&CounterSummary> {
        if let Metric::Counter(counter) = self.metrics.get(name)? { Some(counter) } else { None }
    }

    /// The gauge of this name, if there is one.
    pub fn gauge(&self, name: &str) -> Option<&GaugeSummary> {
        if let Metric::Gauge(gauge) = self.metrics.get(name)? { Some(gauge) } else { None }
    }

    /// The timer of this name, if there is one.
    pub fn timer(&self, name: &str) -> Option<&TimerSummary> {
        if let Metric::Timer(timer) = self.metrics.get(name)? { Some(timer) } else { None }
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
}

/// A counter in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub struct CounterSummary {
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
}

/// A gauge in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GaugeSummary {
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
    /// When it last gave a sample, or else was created.
    #[serde(serialize_with = "unix_seconds")]
    pub timestamp: SystemTime,
    /// The last duration, in nanoseconds.
    pub value: Option<u64>,
    /// Events that the statistics missed.
    pub lost: u64,
    /// Instances that have started and not ended.
    pub running: u64,
    /// Instances that were dropped for being idle.
    pub timed_out: u64,
    /// Stops that found no instance: never started, lost, or dropped earlier.
    pub unmatched: u64,
    /// Of the durations, in nanoseconds.
    pub values: Statistics,
}

fn unix_seconds<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(since) => since.as_secs_f64(),
        Err(before) => -before.duration().as_secs_f64(),
    })
}
