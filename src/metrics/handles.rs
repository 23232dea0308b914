//! The handles through which a program measures.

use std::sync::Arc;
use std::time::Duration;

use super::emitter::Emitter;
use super::message::Operation;
use crate::clock::Instant;
use crate::counter::units::saturating_nanos;

/// A total that starts at zero and moves either way. It stays exact even when samples are lost.
///
/// ```
/// let metrics = clockscope::metrics::Metrics::new();
/// let connections = metrics.counter("connections");
/// connections.add(5);
/// connections.decrement();
///
/// let snapshot = metrics.snapshot();
/// let connections = snapshot.counter("connections").unwrap();
/// assert_eq!((connections.value, connections.values.max), (4, Some(5.0)));
/// ```
#[derive(Clone, Debug)]
pub struct Counter(pub(super) Arc<Emitter>);

impl Counter {
    /// Changes the total by `delta`. The total wraps at the ends of `i64`.
    #[inline(always)]
    pub fn add(&self, delta: i64) {
        self.0.add_to_total(delta);
    }

    /// Adds one.
    #[inline(always)]
    pub fn increment(&self) {
        self.add(1);
    }

    /// Takes one away.
    #[inline(always)]
    pub fn decrement(&self) {
        self.add(-1);
    }

    /// Raises the total to `total` if it is lower: for a count that is kept somewhere else.
    #[inline(always)]
    pub fn raise_to(&self, total: i64) {
        self.0.change_total_in_order(Operation::RaiseTo, total);
    }
}

/// A level, with statistics of the values that it was set to.
#[derive(Clone, Debug)]
pub struct Gauge(pub(super) Arc<Emitter>);

impl Gauge {
    /// Sets the level. NaN and the infinities are counted as lost, and change nothing else.
    #[inline(always)]
    pub fn set(&self, value: f64) {
        self.0.set_level(value);
    }

    /// Moves the level by `delta`, from zero if it was never set.
    #[inline(always)]
    pub fn add(&self, delta: f64) {
        self.0.move_level(delta);
    }
}

/// Statistics of durations, in nanoseconds.
///
/// Time a scope with [`span`](Self::span). For work that overlaps or moves between threads, give each instance
/// an id:
///
/// ```
/// use std::time::Duration;
/// use clockscope::metrics::{Metrics, Settings};
///
/// let (clock, mock) = clockscope::Clock::mock();
/// let metrics = Metrics::with(Settings::default(), clock);
/// let timer = metrics.timer("request").clone();
///
/// timer.start(17);
/// mock.advance(Duration::from_micros(250));
/// std::thread::spawn(move || timer.stop(17)).join().unwrap();
///
/// assert_eq!(metrics.snapshot().timer("request").unwrap().value, Some(250_000));
/// ```
#[derive(Clone, Debug)]
pub struct Timer(pub(super) Arc<Emitter>);

impl Timer {
    /// Times from now until the guard is dropped. A span never times out.
    #[inline(always)]
    pub fn span(&self) -> Span<'_> {
        Span { timer: self, start: self.0.clock.now() }
    }

    /// As [`span`](Self::span), with a guard that borrows nothing.
    #[inline]
    pub fn owned_span(&self) -> OwnedSpan {
        OwnedSpan { timer: Some(self.clone()), start: self.0.clock.now() }
    }

    /// Adds a duration that was measured some other way.
    #[inline(always)]
    pub fn record(&self, duration: Duration) {
        self.0.send(Operation::RecordTime, saturating_nanos(duration) as u64);
    }

    /// Starts instance `id`, afresh if it is running.
    #[inline(always)]
    pub fn start(&self, id: u64) {
        self.0.send(Operation::Start, id);
    }

    /// Tells that instance `id` is alive. One that is idle past the timeout counts as timed out, not as running.
    #[inline(always)]
    pub fn heartbeat(&self, id: u64) {
        self.0.send(Operation::Heartbeat, id);
    }

    /// Ends instance `id`, from any thread, and adds its duration, even if it has timed out.
    #[inline(always)]
    pub fn stop(&self, id: u64) {
        self.0.send(Operation::Stop, id);
    }

    /// Ends instance `id` without a sample.
    #[inline(always)]
    pub fn discard(&self, id: u64) {
        self.0.send(Operation::Discard, id);
    }
}

/// Adds the time since [`Timer::span`] to its timer when it is dropped, on any thread.
#[derive(Debug)]
#[must_use = "a span ends when it is dropped, so bind it to a name such as `_span`"]
pub struct Span<'a> {
    timer: &'a Timer,
    start: Instant,
}

impl Span<'_> {
    /// Ends the span without a sample.
    pub fn discard(self) {
        std::mem::forget(self);
    }
}

impl Drop for Span<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.timer.0.send_time_since(self.start);
    }
}

/// A [`Span`] that borrows nothing, so it can live in a request or a task. From [`Timer::owned_span`].
#[derive(Debug)]
#[must_use = "a span ends when it is dropped, so bind it to a name such as `_span`"]
pub struct OwnedSpan {
    /// `None` once discarded.
    timer: Option<Timer>,
    start: Instant,
}

impl OwnedSpan {
    /// Ends the span without a sample.
    pub fn discard(mut self) {
        self.timer = None;
    }
}

impl Drop for OwnedSpan {
    #[inline]
    fn drop(&mut self) {
        if let Some(timer) = &self.timer {
            timer.0.send_time_since(self.start);
        }
    }
}

/// Statistics of values of any unit, such as sizes.
#[derive(Clone, Debug)]
pub struct Histogram(pub(super) Arc<Emitter>);

impl Histogram {
    /// Adds a sample. NaN and the infinities are counted as lost, and change nothing else.
    #[inline(always)]
    pub fn record(&self, value: f64) {
        self.0.send(Operation::Record, value.to_bits());
    }
}
