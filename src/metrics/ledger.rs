//! Events in, snapshots out.

use std::sync::Arc;
use std::time::SystemTime;

use super::lanes::{Action, Event};
use super::registry::{Definition, Kind, REFUSED, Registry};
use super::running::{Outcome, Running};
use super::settings::Settings;
use super::snapshot::{CounterSummary, GaugeSummary, Metric, Snapshot, TimerSummary};
use super::spill::Spilled;
use super::statistics::Accumulator;
use crate::units::Nanos;

#[derive(Debug)]
struct Account {
    definition: Definition,
    updated_at: Nanos,
    lost: u64,
    values: Accumulator,
    state: State,
}

#[derive(Debug)]
enum State {
    Counter(Box<CounterState>),
    Gauge { value: Option<f64> },
    Timer { value: Option<u64>, timed_out: u64, unmatched: u64 },
}

#[derive(Debug)]
struct CounterState {
    total: i64,
    /// The part of the total that came by the spill.
    spilled: i64,
    deltas: Accumulator,
    rises: Accumulator,
    falls: Accumulator,
}

#[derive(Debug)]
pub struct Ledger {
    registry: Arc<Registry>,
    settings: Settings,
    accounts: Vec<Account>,
    running: Running,
    refused: u64,
}

impl Ledger {
    pub fn new(registry: Arc<Registry>, settings: Settings) -> Self {
        let running = Running::new(settings.most_timer_instances, settings.idle_timeout);
        Self { registry, settings, accounts: Vec::new(), running, refused: 0 }
    }

    #[inline]
    pub fn expects(&self, event: &Event) -> bool {
        self.running.expects(event)
    }

    #[inline]
    pub fn apply(&mut self, event: &Event) {
        if event.metric == REFUSED {
            self.refused += 1;
            return;
        }
        if usize::from(event.metric) >= self.accounts.len() {
            self.open_new_accounts();
        }
        self.accounts[usize::from(event.metric)].apply(event, &mut self.running);
    }

    #[cold]
    fn open_new_accounts(&mut self) {
        let new = self.registry.definitions_from(self.accounts.len());
        self.accounts.extend(new.into_iter().map(|definition| Account::new(definition, &self.settings)));
    }

    /// Catches up with what no event tells of: spills and timeouts. All events before `now` must be in.
    pub fn settle(&mut self, now: Nanos) {
        self.open_new_accounts();
        for account in &mut self.accounts {
            if let Some(spilled) = account.definition.spill.take() {
                account.absorb(spilled);
            }
        }
        self.refused += self.registry.refused_spill.take().map_or(0, |spilled| spilled.events);
        for timer in self.running.expire(now) {
            if let State::Timer { timed_out, .. } = &mut self.accounts[usize::from(timer)].state {
                *timed_out += 1;
            }
        }
    }

    pub fn snapshot(&self, now: Nanos, wall_time: impl Fn(Nanos) -> SystemTime) -> Snapshot {
        let mut running = vec![0; self.accounts.len()];
        self.running.timers().for_each(|timer| running[usize::from(timer)] += 1);
        let metrics = self.accounts.iter().zip(running).map(|(account, running)| {
            (account.definition.name.clone(), account.summary(now, wall_time(account.updated_at), running))
        });
        Snapshot {
            timestamp: wall_time(now),
            lost: self.accounts.iter().map(|account| account.lost).sum(),
            refused: self.refused,
            first_refusal: self.registry.first_refusal.get().cloned(),
            metrics: metrics.collect(),
        }
    }
}

impl Account {
    fn new(definition: Definition, settings: &Settings) -> Self {
        let empty = || Accumulator::new(settings.alpha, settings.moving_interval);
        let mut values = empty();
        let state = match definition.kind {
            Kind::Counter => {
                values.record(0.0, definition.created_at);
                let (deltas, rises, falls) = (empty(), empty(), empty());
                State::Counter(Box::new(CounterState { total: 0, spilled: 0, deltas, rises, falls }))
            }
            Kind::Gauge => State::Gauge { value: None },
            Kind::Timer => State::Timer { value: None, timed_out: 0, unmatched: 0 },
        };
        Self { updated_at: definition.created_at, definition, lost: 0, values, state }
    }

    #[inline]
    fn apply(&mut self, event: &Event, running: &mut Running) {
        let at = event.at;
        let sample = match &mut self.state {
            State::Counter(counter) => counter.add(event.value as i64, at),
            State::Gauge { value } => {
                let sample = f64::from_bits(event.value);
                if !sample.is_finite() {
                    self.lost += 1;
                    return;
                }
                // A spilled value may have overtaken this one.
                if at >= self.updated_at || value.is_none() || self.lost == 0 {
                    *value = Some(sample);
                }
                sample
            }
            State::Timer { value, timed_out, unmatched } => {
                let outcome = match event.action {
                    Action::Record => Outcome::Sample(event.value as Nanos),
                    _ => running.apply(event),
                };
                let nanos = match outcome {
                    Outcome::Sample(nanos) => nanos,
                    Outcome::Nothing => return,
                    Outcome::Lost => return self.lost += 1,
                    Outcome::Unmatched => return *unmatched += 1,
                    Outcome::TimedOut => return *timed_out += 1,
                };
                *value = Some(nanos as u64);
                nanos as f64
            }
        };
        self.values.record(sample, at);
        self.updated_at = self.updated_at.max(at);
    }

    fn absorb(&mut self, spilled: Spilled) {
        self.lost += spilled.events;
        match &mut self.state {
            State::Counter(counter) => {
                counter.total = counter.total.wrapping_add(spilled.value.wrapping_sub(counter.spilled));
                counter.spilled = spilled.value;
            }
            State::Gauge { value } => match f64::from_bits(spilled.value as u64) {
                last if last.is_finite() && spilled.latest >= self.updated_at => *value = Some(last),
                _ => return,
            },
            State::Timer { .. } => return,
        }
        self.updated_at = self.updated_at.max(spilled.latest);
    }

    fn summary(&self, now: Nanos, timestamp: SystemTime, running: u64) -> Metric {
        let (values, lost) = (self.values.summary(now), self.lost);
        match self.state {
            State::Counter(ref counter) => Metric::Counter(Box::new(CounterSummary {
                timestamp,
                value: counter.total,
                lost,
                values,
                deltas: counter.deltas.summary(now),
                incr_deltas: counter.rises.summary(now),
                decr_deltas: counter.falls.summary(now),
            })),
            State::Gauge { value } => {
                Metric::Gauge(Box::new(GaugeSummary { timestamp, value, lost, values }))
            }
            State::Timer { value, timed_out, unmatched } => {
                let timer = TimerSummary { timestamp, value, lost, running, timed_out, unmatched, values };
                Metric::Timer(Box::new(timer))
            }
        }
    }
}

impl CounterState {
    /// Gives the new total.
    #[inline]
    fn add(&mut self, delta: i64, at: Nanos) -> f64 {
        self.total = self.total.wrapping_add(delta);
        self.deltas.record(delta as f64, at);
        if delta != 0 {
            let side = if delta > 0 { &mut self.rises } else { &mut self.falls };
            side.record((delta as f64).abs(), at);
        }
        self.total as f64
    }
}
