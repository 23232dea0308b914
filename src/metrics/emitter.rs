//! What the handles of one metric share: the way to its queue, and the place for what does not fit there.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::buckets::Buckets;
use super::level::Level;
use super::message::{Message, MetricId, Operation};
use super::overflow::Overflow;
use super::queues::{self, QueueSet};
use crate::clock::{Clock, Instant};
use crate::counter::units::{Nanos, SECOND};

/// Aligned, so that the reference count, which owned spans write, is not in the cache line that every event reads.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Emitter {
    pub clock: Clock,
    /// A copy of the queue set's id, which saves the quick path a step.
    queue_set_id: u64,
    metric: MetricId,
    /// Set until a counter does anything but rise, since up to then the order of its events changes nothing.
    only_rises: AtomicBool,
    queue_set: Arc<QueueSet>,
    /// Empty ones. A counter and a gauge have none.
    pub buckets: Buckets,
    pub level: Level,
    pub overflow: Overflow,
}

impl Emitter {
    pub fn new(clock: Clock, queue_set: Arc<QueueSet>, metric: MetricId, buckets: Buckets) -> Self {
        Self {
            clock,
            queue_set_id: queue_set.id,
            metric,
            only_rises: AtomicBool::new(true),
            queue_set,
            level: Level::unset(),
            overflow: Overflow::with_buckets(buckets.0.len()),
            buckets,
        }
    }

    #[inline(always)]
    pub fn add_to_total(&self, delta: i64) {
        if delta >= 0 && self.only_rises.load(Ordering::Relaxed) {
            self.send_at(self.clock.now_relaxed().0, Operation::Add, delta as u64);
        } else {
            self.change_total_in_order(Operation::Add, delta);
        }
    }

    #[inline]
    pub fn change_total_in_order(&self, operation: Operation, value: i64) {
        if self.only_rises.load(Ordering::Relaxed) {
            self.only_rises.store(false, Ordering::Relaxed);
        }
        self.send(operation, value as u64);
    }

    #[inline(always)]
    pub fn set_level(&self, level: f64) {
        self.level.set(level);
        self.send(Operation::Set, level.to_bits());
    }

    #[inline(always)]
    pub fn move_level(&self, delta: f64) {
        self.send(Operation::Set, self.level.add(delta).to_bits());
    }

    #[inline(always)]
    pub fn send(&self, operation: Operation, value: u64) {
        self.send_at(self.clock.now().0, operation, value);
    }

    #[inline(always)]
    pub fn send_time_since(&self, start: Instant) {
        let end = self.clock.now().0;
        self.send_at(end, Operation::RecordTime, end.wrapping_sub(start.0).max(0) as u64);
    }

    #[inline(always)]
    fn send_at(&self, at: Nanos, operation: Operation, value: u64) {
        if !queues::send_quickly(self.queue_set_id, self.message(at, operation, value)) {
            self.send_slowly(at, operation, value);
        }
    }

    #[inline(always)]
    fn message(&self, at: Nanos, operation: Operation, value: u64) -> Message {
        let is_start_or_stop = matches!(operation, Operation::Start | Operation::Stop);
        let lost_starts = if is_start_or_stop { self.overflow.lost_starts() } else { 0 };
        Message { at, value, lost_starts, metric: self.metric, operation }
    }

    #[cold]
    fn send_slowly(&self, at: Nanos, operation: Operation, value: u64) {
        if self.queue_set.send(self.message(at, operation, value)) {
            return;
        }
        let float = f64::from_bits(value);
        match operation {
            Operation::Add => self.overflow.add(value as i64, at),
            Operation::RaiseTo => self.overflow.raise_to(value as i64, at),
            Operation::Record if float.is_finite() => {
                self.overflow.record(float, self.buckets.place_of(float), at)
            }
            Operation::RecordTime => {
                self.overflow.record(value as f64, self.buckets.place_of(value as f64 / SECOND as f64), at);
            }
            Operation::Start => self.overflow.lose_start(at),
            _ => self.overflow.count(at),
        }
    }
}
