//! What is kept of the events that found no room in a queue.
//!
//! tests/library/loom.rs compiles this file against a model of the atomics.

use crate::counter::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::counter::sys::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};
use crate::counter::units::Nanos;

/// Any thread adds to it; the processor alone takes from it. It has cache lines of its own.
#[derive(Debug)]
#[repr(align(64))]
pub struct Overflow {
    events: AtomicU64,
    latest: AtomicI64,
    /// A counter's deltas added up.
    total: AtomicI64,
    floor: AtomicI64,
    has_fallen: AtomicBool,
    lost_starts: AtomicU32,
    /// The samples of a timer or a histogram. The last count is of those above all bounds.
    counts: Box<[AtomicU64]>,
    sum: AtomicFloat,
    min: AtomicFloat,
    max: AtomicFloat,
    last_sample: AtomicFloat,
}

#[derive(Debug)]
pub struct Overflowed {
    pub events: u64,
    pub latest: Nanos,
    /// Never reset: a counter's share is the difference from the last take.
    pub total: i64,
    /// The highest total that a counter was raised to, or zero.
    pub floor: i64,
    pub has_fallen: bool,
    /// The samples since the last take, by bucket, and their sum.
    pub counts: Vec<u64>,
    pub sum: f64,
    /// Of all samples that ever overflowed.
    pub min: f64,
    pub max: f64,
    pub last_sample: f64,
}

#[derive(Debug)]
struct AtomicFloat(AtomicU64);

impl AtomicFloat {
    fn new(value: f64) -> Self {
        Self(AtomicU64::new(value.to_bits()))
    }

    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    /// Gives the former value. It writes only if that changes.
    fn update(&self, change: impl Fn(f64) -> f64) -> f64 {
        let changed = |bits| Some(change(f64::from_bits(bits)).to_bits()).filter(|&new| new != bits);
        f64::from_bits(self.0.fetch_update(Relaxed, Relaxed, changed).unwrap_or_else(|bits| bits))
    }
}

impl Overflow {
    pub fn with_buckets(count: usize) -> Self {
        Self {
            events: AtomicU64::new(0),
            latest: AtomicI64::new(0),
            total: AtomicI64::new(0),
            floor: AtomicI64::new(0),
            has_fallen: AtomicBool::new(false),
            lost_starts: AtomicU32::new(0),
            counts: (0..=count).map(|_| AtomicU64::new(0)).collect(),
            sum: AtomicFloat::new(0.0),
            min: AtomicFloat::new(f64::INFINITY),
            max: AtomicFloat::new(f64::NEG_INFINITY),
            last_sample: AtomicFloat::new(0.0),
        }
    }

    pub fn add(&self, delta: i64, at: Nanos) {
        if delta < 0 {
            self.has_fallen.store(true, Relaxed);
        }
        self.total.fetch_add(delta, Relaxed);
        self.count(at);
    }

    pub fn raise_to(&self, total: i64, at: Nanos) {
        self.floor.fetch_max(total, Relaxed);
        self.count(at);
    }

    /// `sample` must be finite.
    pub fn record(&self, sample: f64, bucket: usize, at: Nanos) {
        self.sum.update(|sum| sum + sample);
        self.min.update(|min| min.min(sample));
        self.max.update(|max| max.max(sample));
        self.last_sample.0.store(sample.to_bits(), Relaxed);
        self.counts[bucket].fetch_add(1, Release);
        self.count(at);
    }

    pub fn lose_start(&self, at: Nanos) {
        self.lost_starts.fetch_add(1, Relaxed);
        self.count(at);
    }

    pub fn count(&self, at: Nanos) {
        self.latest.fetch_max(at, Release);
        self.events.fetch_add(1, Release);
    }

    /// A start and a stop that saw different figures may belong to different runs of one id.
    #[inline(always)]
    pub fn lost_starts(&self) -> u32 {
        self.lost_starts.load(Relaxed)
    }

    /// The events since the last call, if there were any. No figure is older than any of them.
    pub fn take(&self) -> Option<Overflowed> {
        let events = self.events.swap(0, AcqRel);
        // Read in the opposite order to that of the writes.
        (events > 0).then(|| Overflowed {
            events,
            latest: self.latest.load(Acquire),
            total: self.total.load(Relaxed),
            floor: self.floor.swap(0, Relaxed),
            has_fallen: self.has_fallen.load(Relaxed),
            counts: self.counts.iter().map(|count| count.swap(0, Acquire)).collect(),
            sum: self.sum.update(|_| 0.0),
            min: self.min.get(),
            max: self.max.get(),
            last_sample: self.last_sample.get(),
        })
    }
}
