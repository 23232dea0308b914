//! What the handles of one metric share: the way to its queue, and the place for what does not fit there.

use std::sync::Arc;

use super::message::{Message, MetricId, Operation};
use super::overflow::Overflow;
use super::queues::{self, QueueSet};
use crate::clock::{Clock, Instant};
use crate::counter::units::Nanos;

/// Aligned, so that the reference count, which owned spans write, is not in the cache line that every event reads.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Emitter {
    pub clock: Clock,
    /// A copy of the queue set's id, which saves the quick path a step.
    queue_set_id: u64,
    metric: MetricId,
    queue_set: Arc<QueueSet>,
    pub overflow: Overflow,
}

impl Emitter {
    pub fn new(clock: Clock, queue_set: Arc<QueueSet>, metric: MetricId) -> Self {
        Self { clock, queue_set_id: queue_set.id, metric, queue_set, overflow: Overflow::default() }
    }

    #[inline(always)]
    pub fn send(&self, operation: Operation, value: u64) {
        self.send_at(self.clock.now().0, operation, value);
    }

    #[inline(always)]
    pub fn send_time_since(&self, start: Instant) {
        let end = self.clock.now().0;
        self.send_at(end, Operation::Record, end.wrapping_sub(start.0).max(0) as u64);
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
            Operation::Set if float.is_finite() => self.overflow.set(float, at),
            Operation::Adjust if float.is_finite() => self.overflow.adjust(float, at),
            Operation::Start => self.overflow.lose_start(at),
            _ => self.overflow.count(at),
        }
    }
}
