//! How far the wall clock is from ours.
//!
//! tests/loom.rs compiles this file too, so it imports nothing but its atomics.

use super::atomic::AtomicI64;
use super::atomic::Ordering::{Acquire, Relaxed, Release};

/// NTP slews by at most 500 ppm, so an offset of this age is wrong by at most 5 µs.
pub const LONGEST_AGE_NS: u64 = 10_000_000;

/// Whoever finds the offset stale measures it again, so no thread has to keep it fresh.
#[derive(Debug)]
#[repr(align(64))]
pub struct WallOffset {
    offset: AtomicI64,
    measured_at: AtomicI64,
}

impl WallOffset {
    pub fn unmeasured() -> Self {
        Self { offset: AtomicI64::new(0), measured_at: AtomicI64::new(i64::MIN) }
    }

    /// Wall time minus our time. Of two racing measurements either may stay: both are recent.
    pub fn at(&self, now: i64, measure: impl FnOnce() -> i64) -> i64 {
        if now.abs_diff(self.measured_at.load(Acquire)) < LONGEST_AGE_NS {
            return self.offset.load(Relaxed);
        }
        let offset = measure();
        self.offset.store(offset, Relaxed);
        self.measured_at.store(now, Release);
        offset
    }
}
