//! A gauge's level. It is kept apart from the queues, so that it depends on neither their room nor the events' stamps.

use crate::counter::sys::atomic::AtomicU64;
use crate::counter::sys::atomic::Ordering::Relaxed;

/// The bits of a float, which is NaN until the gauge is first set. It has a cache line of its own.
#[derive(Debug)]
#[repr(align(64))]
pub struct Level(AtomicU64);

impl Level {
    pub fn unset() -> Self {
        Self(AtomicU64::new(f64::NAN.to_bits()))
    }

    pub fn get(&self) -> Option<f64> {
        Some(f64::from_bits(self.0.load(Relaxed))).filter(|level| level.is_finite())
    }

    /// A level that is not finite changes nothing.
    #[inline(always)]
    pub fn set(&self, level: f64) {
        if level.is_finite() {
            self.0.store(level.to_bits(), Relaxed);
        }
    }

    /// Gives the new level, or NaN if that would not be finite.
    #[inline(always)]
    pub fn add(&self, delta: f64) -> f64 {
        let moved = |bits| if f64::from_bits(bits).is_nan() { delta } else { f64::from_bits(bits) + delta };
        let update = |bits| moved(bits).is_finite().then(|| moved(bits).to_bits());
        self.0.fetch_update(Relaxed, Relaxed, update).map_or(f64::NAN, moved)
    }
}
