//! Events in, snapshots out.

use std::sync::Arc;
use std::time::SystemTime;

use super::aggregate::Aggregate;
use super::message::{Message, REFUSED};
use super::registry::Registry;
use super::running::RunningTimers;
use super::settings::Settings;
use super::snapshot::Snapshot;
use crate::counter::units::Nanos;

#[derive(Debug)]
pub struct Aggregator {
    registry: Arc<Registry>,
    settings: Settings,
    aggregates: Vec<Aggregate>,
    running: RunningTimers,
    refused: u64,
}

impl Aggregator {
    pub fn new(registry: Arc<Registry>, settings: Settings) -> Self {
        let running = RunningTimers::new(settings.max_timer_instances, settings.idle_timeout);
        Self { registry, settings, aggregates: Vec::new(), running, refused: 0 }
    }

    #[inline]
    pub fn expects(&self, message: &Message) -> bool {
        self.running.expects(message)
    }

    #[inline]
    pub fn apply(&mut self, message: &Message) {
        if message.metric == REFUSED {
            self.refused += 1;
            return;
        }
        if usize::from(message.metric) >= self.aggregates.len() {
            self.add_new_metrics();
        }
        self.aggregates[usize::from(message.metric)].apply(message, &mut self.running);
    }

    #[cold]
    fn add_new_metrics(&mut self) {
        let new = self.registry.definitions_from(self.aggregates.len());
        self.aggregates.extend(new.into_iter().map(|definition| Aggregate::new(definition, &self.settings)));
    }

    /// Catches up with what no event tells of: overflows and timeouts. All events before `now` must be in.
    pub fn catch_up(&mut self, now: Nanos) {
        self.add_new_metrics();
        self.aggregates.iter_mut().for_each(Aggregate::take_overflow);
        self.refused +=
            self.registry.refused_emitter.overflow.take().map_or(0, |overflowed| overflowed.events);
        for timer in self.running.expire(now) {
            self.aggregates[usize::from(timer)].count_timeout();
        }
    }

    pub fn snapshot(&self, now: Nanos, wall_time: impl Fn(Nanos) -> SystemTime) -> Snapshot {
        let mut running = vec![0; self.aggregates.len()];
        self.running.timers().for_each(|timer| running[usize::from(timer)] += 1);
        let keys = || self.aggregates.iter().map(|aggregate| aggregate.key.clone());
        let summaries = (self.aggregates.iter().zip(running))
            .map(|(aggregate, running)| aggregate.summary(now, wall_time(aggregate.updated_at), running));
        Snapshot {
            timestamp: wall_time(now),
            lost: self.aggregates.iter().map(|aggregate| aggregate.lost).sum(),
            refused: self.refused,
            first_refusal: self.registry.first_refusal.get().cloned(),
            inherited: false,
            metrics: keys().zip(summaries).collect(),
            creation_order: keys().zip(0..).collect(),
            descriptions: self.registry.descriptions(),
        }
    }
}
