//! The work of the processing thread: take events in, and publish on time.

use std::sync::Arc;

use arc_swap::ArcSwapOption;

use super::aggregator::Aggregator;
use super::merger::Merger;
use super::settings::Settings;
use super::snapshot::Snapshot;
use crate::clock::{Clock, Instant};
use crate::counter::units::{MILLISECOND, Nanos};

/// How stale the count of running timers, and a total that overflowed its queue, can get between snapshots.
const HOUSEKEEPING_INTERVAL: Nanos = 50 * MILLISECOND;

#[derive(Debug, Default)]
pub struct Published {
    pub snapshot: ArcSwapOption<Snapshot>,
    pub json: ArcSwapOption<String>,
}

/// Something that is due at once, and then at intervals. An interval of zero means never.
#[derive(Debug)]
struct Schedule {
    interval: Nanos,
    next: Nanos,
}

impl Schedule {
    fn every(interval: Nanos) -> Self {
        Self { interval, next: Nanos::MIN }
    }

    fn is_due(&mut self, now: Nanos) -> bool {
        let is_due = self.interval > 0 && now >= self.next;
        if is_due {
            self.next = now.saturating_add(self.interval);
        }
        is_due
    }
}

#[derive(Debug)]
pub struct Processor {
    clock: Clock,
    merger: Merger,
    aggregator: Aggregator,
    housekeeping: Schedule,
    map_dump: Schedule,
    json_dump: Schedule,
}

impl Processor {
    pub fn new(clock: Clock, merger: Merger, aggregator: Aggregator, settings: &Settings) -> Self {
        Self {
            clock,
            merger,
            aggregator,
            housekeeping: Schedule::every(HOUSEKEEPING_INTERVAL),
            map_dump: Schedule::every(settings.map_dump_interval),
            json_dump: Schedule::every(settings.json_dump_interval),
        }
    }

    /// One round of work. False if there were no events.
    pub fn step(&mut self, published: &Published) -> bool {
        let now = self.clock.now().0;
        let was_busy = self.merger.drain_into(&mut self.aggregator);
        let (map, json) = (self.map_dump.is_due(now), self.json_dump.is_due(now));
        if map || json {
            self.publish(now, map, json, published);
        } else if self.housekeeping.is_due(now) {
            self.aggregator.catch_up(now);
        }
        was_busy
    }

    /// Everything that was sent before the call.
    pub fn snapshot(&mut self) -> Snapshot {
        let now = self.clock.now().0;
        self.merger.drain_into(&mut self.aggregator);
        self.summarise(now)
    }

    fn publish(&mut self, now: Nanos, map: bool, json: bool, published: &Published) {
        let snapshot = self.summarise(now);
        if json {
            published.json.store(Some(Arc::new(snapshot.to_json())));
        }
        if map {
            published.snapshot.store(Some(Arc::new(snapshot)));
        }
    }

    fn summarise(&mut self, now: Nanos) -> Snapshot {
        self.aggregator.catch_up(now);
        self.aggregator.snapshot(now, |nanos| self.clock.system_time(Instant(nanos)))
    }
}
