//! What a handle sends to the processing thread for each event.

use crate::counter::units::Nanos;

/// A metric's place in the order of creation.
pub type MetricId = u16;

/// Stands for every name that was refused, so that their events are counted.
pub const REFUSED: MetricId = MetricId::MAX;

/// The handle's method that was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    RaiseTo,
    /// A gauge's `set` or `add`, with the level that came of it.
    Set,
    /// A histogram's `record`.
    Record,
    /// A timer's `record`, or the end of a span.
    RecordTime,
    Start,
    Heartbeat,
    Stop,
    Discard,
}

#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub at: Nanos,
    /// A counter's delta or total, the bits of a float, nanoseconds, or the id of a timer's instance.
    pub value: u64,
    /// For a start or a stop: how many of the timer's starts had been lost by then.
    pub lost_starts: u32,
    pub metric: MetricId,
    pub operation: Operation,
}
