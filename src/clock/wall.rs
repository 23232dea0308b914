//! Wall time. The kernel slews `CLOCK_REALTIME` and `CLOCK_MONOTONIC` alike, so they differ by an offset that changes
//! only when the clock is set or the machine sleeps.
//!
//! tests/library/loom.rs compiles this file against a model of the atomics.

use std::time::Duration;

use crate::counter::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::counter::sys::atomic::{AtomicI64, AtomicU32};
use crate::counter::system_clock::SystemClock::{self, Monotonic, MonotonicCoarse, Realtime, RealtimeCoarse};
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// How long the offset is used before it is looked at again.
pub const LONGEST_AGE: Nanos = 10 * MILLISECOND;
/// Some systems' wall clocks count in microseconds.
const WALL_RESOLUTION: Nanos = MICROSECOND;
/// Enough for one measurement to escape an interrupt.
const TRIES: usize = 3;

/// A second of Unix time. A time within it is split without a division, for which the next ordered read would wait.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecentSecond(u32);

impl RecentSecond {
    #[inline(always)]
    pub fn start(self) -> Nanos {
        Nanos::from(self.0) * SECOND
    }

    /// `None` unless that is still within it.
    #[inline(always)]
    pub fn unix_time_after(self, nanos: Nanos) -> Option<Duration> {
        (0..SECOND).contains(&nanos).then(|| Duration::new(self.0.into(), nanos as u32))
    }
}

/// Whoever finds the offset old looks at it again, so no thread has to keep it fresh.
#[derive(Debug)]
pub struct WallOffset {
    pub(super) offset: AtomicI64,
    /// `Nanos::MIN` at first.
    pub(super) good_until: AtomicI64,
    /// A recent second of Unix time.
    pub(super) second: AtomicU32,
}

impl WallOffset {
    /// Wall time minus monotonic time, unless that may have changed by `instant`.
    #[inline(always)]
    pub fn known_at(&self, instant: Nanos) -> Option<Nanos> {
        (instant < self.good_until.load(Acquire)).then(|| self.latest())
    }

    /// The offset as it was last found.
    #[inline(always)]
    pub fn latest(&self) -> Nanos {
        self.offset.load(Relaxed)
    }

    #[inline(always)]
    pub fn recent_second(&self) -> RecentSecond {
        RecentSecond(self.second.load(Relaxed))
    }

    /// The offset as it is now, for a caller who has `instant` to convert.
    #[inline(always)]
    pub fn renew(&self, instant: Nanos, read: impl Fn(SystemClock) -> Nanos) -> Nanos {
        // The coarse clocks are cheap on any clocksource, and within one timer tick they differ by exactly the offset.
        let (mut offset, tick) = (self.offset.load(Relaxed), read(MonotonicCoarse));
        if read(RealtimeCoarse).wrapping_sub(tick) != offset {
            let measured = measure(offset, &read);
            offset =
                self.offset.compare_exchange(offset, measured, Relaxed, Relaxed).err().unwrap_or(measured);
        }
        let now = instant.clamp(tick, tick + LONGEST_AGE);
        self.second.store((now.wrapping_add(offset) / SECOND) as u32, Relaxed);
        self.good_until.store(now + LONGEST_AGE, Release);
        offset
    }
}

/// The exact offset, where the coarse clocks give it. Elsewhere it is a lower bound, which falls only with the clock.
#[cold]
fn measure(former: Nanos, read: &impl Fn(SystemClock) -> Nanos) -> Nanos {
    let mut narrowest = Nanos::MIN..=Nanos::MAX;
    for _ in 0..TRIES {
        let [tick, wall_tick, before, wall, after, same_tick] =
            [MonotonicCoarse, RealtimeCoarse, Monotonic, Realtime, Monotonic, MonotonicCoarse].map(read);
        let (exact, possible) =
            (wall_tick.wrapping_sub(tick), wall.wrapping_sub(after)..=wall.wrapping_sub(before));
        if tick == same_tick && possible.contains(&exact) {
            return exact;
        }
        if after.abs_diff(before) < narrowest.end().abs_diff(*narrowest.start()) {
            narrowest = possible;
        }
    }
    let (least, most) = narrowest.into_inner();
    if (least..=most.saturating_add(WALL_RESOLUTION)).contains(&former) { former } else { least }
}
