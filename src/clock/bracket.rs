//! One comparison of the counter with a system clock.

use crate::counter::sys::cpu_reading::{CpuReading, UNKNOWN_CPU};
use crate::counter::units::{Nanos, Ticks, elapsed};

/// A read of a system clock between two reads of the counter.
#[derive(Clone, Copy, Debug)]
pub struct CpuBracket {
    pub before: Ticks,
    pub system: Nanos,
    pub after: Ticks,
    /// `None` if the thread moved between the two reads.
    pub cpu: Option<u32>,
}

impl CpuBracket {
    #[inline(always)]
    pub fn take(counter: impl Fn() -> CpuReading, system: impl FnOnce() -> Nanos) -> Self {
        let (before, system, after) = (counter(), system(), counter());
        let cpu = (before.cpu == after.cpu).then_some(after.cpu.min(UNKNOWN_CPU));
        Self { before: before.ticks, system, after: after.ticks, cpu }
    }

    /// In ticks. A bracket in which the thread moved or the counter went back says nothing, and is the widest of all.
    #[inline]
    pub fn width(&self) -> u64 {
        let ticks = elapsed(self.before, self.after);
        if ticks < 0 || self.cpu.is_none() { u64::MAX } else { ticks as u64 }
    }

    /// The counter's most likely value when the system clock was read.
    #[inline]
    pub fn middle(&self) -> Ticks {
        self.before.wrapping_add(self.width() / 2)
    }
}

/// The counter's rate, as the time from one tick to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TickLength(f64);

impl TickLength {
    pub fn at_hz(hz: f64) -> Self {
        Self(1e9 / hz)
    }

    /// `None` unless both clocks advanced.
    #[inline]
    pub fn measured(nanos: f64, ticks: f64) -> Option<Self> {
        (nanos > 0.0 && ticks > 0.0).then(|| Self(nanos / ticks))
    }

    pub fn hz(self) -> f64 {
        1e9 / self.0
    }

    #[inline]
    pub fn nanos_in(self, ticks: f64) -> f64 {
        ticks * self.0
    }

    #[inline]
    pub fn ticks_in(self, nanos: f64) -> f64 {
        nanos / self.0
    }
}
