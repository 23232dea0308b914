//! The figures of one metric, as the processing thread keeps them.

use std::time::SystemTime;

use super::buckets::Buckets;
use super::message::{Message, Operation};
use super::overflow::Overflowed;
use super::registry::{Definition, MetricKind};
use super::running::{RunningTimers, TimerOutcome};
use super::settings::Settings;
use super::snapshot::{CounterSummary, GaugeSummary, HistogramSummary, Metric, TimerSummary};
use super::statistics::Accumulator;
use crate::counter::units::{Nanos, SECOND};

#[derive(Debug)]
pub struct Aggregate {
    pub definition: Definition,
    pub key: String,
    pub updated_at: Nanos,
    pub lost: u64,
    values: Accumulator,
    state: KindState,
}

#[derive(Debug)]
enum KindState {
    Counter(Box<CounterState>),
    /// Its level is in the emitter.
    Gauge,
    Timer(TimerState),
    Histogram {
        value: Option<f64>,
        buckets: Buckets,
    },
}

#[derive(Debug)]
struct CounterState {
    total: i64,
    /// The part of the total that found no room in a queue.
    from_overflow: i64,
    has_fallen: bool,
    deltas: Accumulator,
    rises: Accumulator,
    falls: Accumulator,
}

#[derive(Debug)]
struct TimerState {
    value: Option<u64>,
    timed_out: u64,
    unmatched: u64,
    buckets: Buckets,
}

impl Aggregate {
    pub fn new(definition: Definition, settings: &Settings) -> Self {
        let empty = || Accumulator::new(settings.alpha, settings.moving_interval);
        let buckets = definition.emitter.buckets.clone();
        let mut values = empty();
        let state = match definition.kind {
            MetricKind::Counter => {
                values.record(0.0, definition.created_at);
                KindState::Counter(Box::new(CounterState {
                    total: 0,
                    from_overflow: 0,
                    has_fallen: false,
                    deltas: empty(),
                    rises: empty(),
                    falls: empty(),
                }))
            }
            MetricKind::Gauge => KindState::Gauge,
            MetricKind::Timer => {
                KindState::Timer(TimerState { value: None, timed_out: 0, unmatched: 0, buckets })
            }
            MetricKind::Histogram => KindState::Histogram { value: None, buckets },
        };
        Self {
            key: definition.series.key(),
            updated_at: definition.created_at,
            definition,
            lost: 0,
            values,
            state,
        }
    }

    #[inline]
    pub fn apply(&mut self, message: &Message, running: &mut RunningTimers) {
        let float = f64::from_bits(message.value);
        let sample = match &mut self.state {
            KindState::Counter(counter) => counter.apply(message),
            KindState::Gauge | KindState::Histogram { .. } if !float.is_finite() => return self.lost += 1,
            KindState::Gauge => float,
            KindState::Histogram { value, buckets } => {
                buckets.record(float);
                *value.insert(float)
            }
            KindState::Timer(timer) => {
                let outcome = match message.operation {
                    Operation::RecordTime => TimerOutcome::Sample(message.value as Nanos),
                    _ => running.apply(message, &mut timer.timed_out),
                };
                let nanos = match outcome {
                    TimerOutcome::Sample(nanos) => nanos,
                    TimerOutcome::Nothing => return,
                    TimerOutcome::Lost => return self.lost += 1,
                    TimerOutcome::Unmatched => return timer.unmatched += 1,
                };
                timer.value = Some(nanos as u64);
                timer.buckets.record(nanos as f64 / SECOND as f64);
                nanos as f64
            }
        };
        self.values.record(sample, message.at);
        self.updated_at = self.updated_at.max(message.at);
    }

    pub fn take_overflow(&mut self) {
        let Some(overflowed) = self.definition.emitter.overflow.take() else { return };
        self.lost += overflowed.events;
        let (samples, is_latest) = (overflowed.counts.iter().sum(), overflowed.latest >= self.updated_at);
        match &mut self.state {
            KindState::Counter(counter) => counter.absorb(&overflowed),
            KindState::Gauge => {}
            KindState::Timer(TimerState { value, buckets, .. }) => {
                buckets.add(&overflowed.counts);
                if samples > 0 && is_latest {
                    *value = Some(overflowed.last_sample as u64);
                }
            }
            KindState::Histogram { value, buckets } => {
                buckets.add(&overflowed.counts);
                if samples > 0 && is_latest {
                    *value = Some(overflowed.last_sample);
                }
            }
        }
        self.values.add_in_bulk(samples, overflowed.sum, overflowed.min..=overflowed.max, overflowed.latest);
        if samples > 0 || matches!(self.state, KindState::Counter(_) | KindState::Gauge) {
            self.updated_at = self.updated_at.max(overflowed.latest);
        }
    }

    pub fn count_timeout(&mut self) {
        if let KindState::Timer(timer) = &mut self.state {
            timer.timed_out += 1;
        }
    }

    pub fn summary(&self, now: Nanos, timestamp: SystemTime, running: u64) -> Metric {
        let (series, values, lost) = (self.definition.series.clone(), self.values.summary(now), self.lost);
        match &self.state {
            KindState::Counter(counter) => Metric::Counter(Box::new(CounterSummary {
                series,
                timestamp,
                value: counter.total,
                lost,
                values,
                deltas: counter.deltas.summary(now),
                incr_deltas: counter.rises.summary(now),
                decr_deltas: counter.falls.summary(now),
                has_fallen: counter.has_fallen,
            })),
            KindState::Gauge => Metric::Gauge(Box::new(GaugeSummary {
                series,
                timestamp,
                value: self.definition.emitter.level.get(),
                lost,
                values,
            })),
            KindState::Timer(timer) => Metric::Timer(Box::new(TimerSummary {
                series,
                timestamp,
                value: timer.value,
                lost,
                running,
                timed_out: timer.timed_out,
                unmatched: timer.unmatched,
                values,
                buckets: timer.buckets.clone(),
            })),
            KindState::Histogram { value, buckets } => Metric::Histogram(Box::new(HistogramSummary {
                series,
                timestamp,
                value: *value,
                lost,
                values,
                buckets: buckets.clone(),
            })),
        }
    }
}

impl CounterState {
    /// Gives the new total.
    #[inline]
    fn apply(&mut self, message: &Message) -> f64 {
        let delta = match message.operation {
            Operation::RaiseTo => (message.value as i64).saturating_sub(self.total).max(0),
            _ => message.value as i64,
        };
        self.total = self.total.wrapping_add(delta);
        self.has_fallen |= delta < 0;
        self.deltas.record(delta as f64, message.at);
        if delta != 0 {
            let side = if delta > 0 { &mut self.rises } else { &mut self.falls };
            side.record((delta as f64).abs(), message.at);
        }
        self.total as f64
    }

    fn absorb(&mut self, overflowed: &Overflowed) {
        self.total = self.total.wrapping_add(overflowed.total.wrapping_sub(self.from_overflow));
        self.from_overflow = overflowed.total;
        self.has_fallen |= overflowed.has_fallen;
        if overflowed.floor > 0 {
            self.total = self.total.max(overflowed.floor);
        }
    }
}
