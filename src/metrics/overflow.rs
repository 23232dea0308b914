//! What is kept of the events that found no room in a queue.
//!
//! tests/loom.rs compiles this file too, so it imports nothing but its atomics.

use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};

/// Any thread adds to it; the processor alone takes from it. It has a cache line of its own.
#[derive(Debug, Default)]
#[repr(align(64))]
pub struct Overflow {
    events: AtomicU64,
    latest: AtomicI64,
    /// A counter's deltas added up, or the bits of a gauge's last value.
    value: AtomicI64,
    floor: AtomicI64,
    has_fallen: AtomicBool,
    sets: AtomicU64,
    set_at: AtomicI64,
    /// The bits of a float.
    adjustment: AtomicU64,
    lost_starts: AtomicU32,
}

#[derive(Debug)]
pub struct Overflowed {
    pub events: u64,
    pub latest: i64,
    /// Never reset: a counter's share is the difference from the last take.
    pub value: i64,
    /// The highest total that a counter was raised to, or zero.
    pub floor: i64,
    pub has_fallen: bool,
    /// How often a gauge was set, in all. `value` is news if this differs from the last take.
    pub sets: u64,
    pub set_at: i64,
    /// What was added to a gauge since the last take or set.
    pub adjustment: f64,
}

impl Overflow {
    pub fn add(&self, delta: i64, at: i64) {
        if delta < 0 {
            self.has_fallen.store(true, Relaxed);
        }
        self.value.fetch_add(delta, Relaxed);
        self.count(at);
    }

    pub fn raise_to(&self, total: i64, at: i64) {
        self.floor.fetch_max(total, Relaxed);
        self.count(at);
    }

    pub fn set(&self, value: f64, at: i64) {
        self.adjustment.swap(0, Relaxed);
        self.value.swap(value.to_bits() as i64, Relaxed);
        self.set_at.fetch_max(at, Release);
        self.sets.fetch_add(1, Release);
        self.count(at);
    }

    pub fn adjust(&self, delta: f64, at: i64) {
        _ = self
            .adjustment
            .fetch_update(Relaxed, Relaxed, |sum| Some((f64::from_bits(sum) + delta).to_bits()));
        self.count(at);
    }

    pub fn lose_start(&self, at: i64) {
        self.lost_starts.fetch_add(1, Relaxed);
        self.count(at);
    }

    pub fn count(&self, at: i64) {
        self.latest.fetch_max(at, Release);
        self.events.fetch_add(1, Release);
    }

    /// A start and a stop that saw different figures may belong to different runs of one id.
    #[inline(always)]
    pub fn lost_starts(&self) -> u32 {
        self.lost_starts.load(Relaxed)
    }

    /// The events since the last call, if there were any. The value is no older than any of them.
    pub fn take(&self) -> Option<Overflowed> {
        let events = Some(self.events.swap(0, AcqRel)).filter(|&events| events > 0)?;
        // Read in the opposite order to that of the writes.
        Some(Overflowed {
            events,
            latest: self.latest.load(Acquire),
            sets: self.sets.load(Acquire),
            set_at: self.set_at.load(Acquire),
            value: self.value.load(Relaxed),
            floor: self.floor.swap(0, Relaxed),
            has_fallen: self.has_fallen.load(Relaxed),
            adjustment: f64::from_bits(self.adjustment.swap(0, Relaxed)),
        })
    }
}
