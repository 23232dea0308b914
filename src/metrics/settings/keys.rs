//! The settings by key, and the values that each accepts. The builder and the JSON reader both set them here.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::error::SettingsError;
use super::values::Settings;
use crate::clock::show;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND, YEAR};
use crate::input::{parse, text};
use crate::metrics::message::REFUSED;

/// Upper limits, far above any use, that keep a typing error from taking all memory.
const MAX_QUEUE_CAPACITY: usize = 1 << 24;
const MAX_THREADS: usize = 1 << 20;
const MAX_TIMER_INSTANCES: usize = 1 << 26;
const MAX_BUCKETS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Alpha,
    MovingInterval,
    IdleTimeout,
    MapDumpInterval,
    JsonDumpInterval,
    Sleeps,
    QueueCapacity,
    MaxMetrics,
    MaxThreads,
    MaxTimerInstances,
    Buckets,
}

impl Key {
    pub const ALL: [Self; 11] = [
        Self::Alpha,
        Self::MovingInterval,
        Self::IdleTimeout,
        Self::MapDumpInterval,
        Self::JsonDumpInterval,
        Self::Sleeps,
        Self::QueueCapacity,
        Self::MaxMetrics,
        Self::MaxThreads,
        Self::MaxTimerInstances,
        Self::Buckets,
    ];

    /// The section and the name in JSON.
    pub fn path(self) -> &'static str {
        match self {
            Self::Alpha => "incremental-statistics.moving-average-alpha",
            Self::MovingInterval => "incremental-statistics.moving-interval",
            Self::IdleTimeout => "timer.idle-timeout",
            Self::MapDumpInterval => "metrics-dump.interval",
            Self::JsonDumpInterval => "json-dump.interval",
            Self::Sleeps => "message-queue.sleep-on-empty",
            Self::QueueCapacity => "message-queue.capacity",
            Self::MaxMetrics => "limits.metrics",
            Self::MaxThreads => "limits.threads",
            Self::MaxTimerInstances => "limits.timer-instances",
            Self::Buckets => "prometheus.buckets",
        }
    }

    /// An error calls the key `written`, as the user did.
    pub fn set(self, settings: &mut Settings, written: &str, value: &Value) -> Result<(), SettingsError> {
        self.parse_into(settings, value).map_err(|wanted| {
            invalid(written, format!("must be {wanted}, not {}", text::excerpt(&value.to_string())))
        })
    }

    /// The error says what kind of value is wanted.
    fn parse_into(self, settings: &mut Settings, value: &Value) -> Result<(), String> {
        match self {
            Self::Alpha => settings.alpha = alpha(value)?,
            Self::MovingInterval => settings.moving_interval = period(value)?,
            Self::IdleTimeout => settings.idle_timeout = period(value)?,
            Self::MapDumpInterval => settings.map_dump_interval = dump_interval(value)?,
            Self::JsonDumpInterval => settings.json_dump_interval = dump_interval(value)?,
            Self::Sleeps => settings.sleeps = sleeps(value)?,
            Self::QueueCapacity => settings.queue_capacity = count(value, MAX_QUEUE_CAPACITY)?,
            Self::MaxMetrics => settings.max_metrics = count(value, REFUSED.into())?,
            Self::MaxThreads => settings.max_threads = count(value, MAX_THREADS)?,
            Self::MaxTimerInstances => settings.max_timer_instances = count(value, MAX_TIMER_INSTANCES)?,
            Self::Buckets => settings.buckets.extend(buckets(value)?),
        }
        Ok(())
    }
}

pub fn invalid(key: &str, why: String) -> SettingsError {
    SettingsError::Invalid { key: text::excerpt(key), why }
}

/// A number, in quotes or not.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

fn alpha(value: &Value) -> Result<f64, String> {
    number(value).filter(|&alpha| alpha > 0.0 && alpha <= 1.0).ok_or("above 0 and at most 1".into())
}

fn count(value: &Value, most: usize) -> Result<usize, String> {
    let count = number(value).filter(|count| count.fract() == 0.0 && (1.0..=most as f64).contains(count));
    let wanted = || format!("a whole number from 1 to {}", show::grouped(most as u64));
    count.map(|count| count as usize).ok_or_else(wanted)
}

/// A number of `unit`s, or text that has a unit of its own.
fn time(value: &Value, unit: Nanos, range: RangeInclusive<Nanos>) -> Option<Nanos> {
    let nanos = match number(value) {
        // Away from zero, so that a tiny time does not become "off".
        Some(units) => (units.abs() * unit as f64).ceil().copysign(units) as Nanos,
        None => parse::signed_duration(value.as_str()?).ok()?,
    };
    range.contains(&nanos).then_some(nanos)
}

fn period(value: &Value) -> Result<Nanos, String> {
    time(value, MILLISECOND, 1..=YEAR)
        .ok_or("milliseconds or a time such as \"2s\", above 0 and at most a year".into())
}

fn dump_interval(value: &Value) -> Result<Nanos, String> {
    time(value, MILLISECOND, 0..=0)
        .map_or_else(|| period(value).map_err(|wanted| format!("0 for off, or {wanted}")), Ok)
}

fn buckets(value: &Value) -> Result<BTreeMap<String, Vec<f64>>, String> {
    let bounds = |list: &Value| {
        let bounds: Vec<f64> = list.as_array()?.iter().map(number).collect::<Option<_>>()?;
        ((1..=MAX_BUCKETS).contains(&bounds.len()) && bounds.is_sorted_by(|a, b| a < b)).then_some(bounds)
    };
    let by_name = value
        .as_object()
        .and_then(|names| names.iter().map(|(name, list)| Some((name.clone(), bounds(list)?))).collect());
    by_name.ok_or(format!("a list of 1 to {MAX_BUCKETS} rising numbers for each metric's name"))
}

fn sleeps(value: &Value) -> Result<Vec<Nanos>, String> {
    let list = value.as_array().filter(|list| !list.is_empty());
    let sleeps =
        list.and_then(|list| list.iter().map(|sleep| time(sleep, MICROSECOND, 0..=SECOND)).collect());
    sleeps.ok_or("a list of one or more times in microseconds, each at most a second".into())
}
