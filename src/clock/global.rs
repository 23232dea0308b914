//! The process's own clock, and what makes [`Instant`] a replacement for the standard library's.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant as StdInstant};

use super::Clock;
use super::builder::Builder;
use super::hardware::system_clock_reader;
use super::instant::Instant;
use crate::counter::sys::atomic::AtomicI64;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, saturating_nanos};

/// Enough tries for one to escape an interrupt.
const OFFSET_TRIES: usize = 3;

static GLOBAL: OnceLock<Clock> = OnceLock::new();
static IS_STARTING: AtomicBool = AtomicBool::new(false);

impl Clock {
    /// The clock behind [`Instant::now`].
    ///
    /// Its first use does not wait for the check. It starts on the system clock, with [`Reason::Checking`], while
    /// threads that end with the check test the counter. It then moves to the counter without a step back.
    ///
    /// [`Reason::Checking`]: crate::Reason::Checking
    pub fn global() -> &'static Self {
        GLOBAL.get_or_init(|| {
            IS_STARTING.store(true, Relaxed);
            Builder::default().build_in_background()
        })
    }
}

impl Instant {
    /// The time on the [global clock](Clock::global).
    ///
    /// ```
    /// use clockscope::Instant; // in place of std::time::Instant or quanta::Instant
    ///
    /// let start = Instant::now();
    /// // The work to time.
    /// println!("{:?}", start.elapsed());
    /// ```
    #[inline(always)]
    pub fn now() -> Self {
        GLOBAL.get().map_or_else(first_now, Clock::now)
    }

    /// The time since this instant on the [global clock](Clock::global), or zero if it is still to come.
    ///
    /// It suits the instants of every clock but a mock, for which there is [`Clock::elapsed`].
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }
}

/// Only one caller starts the clock. Others do not wait for it, and may be an allocator that the start has called.
#[cold]
fn first_now() -> Instant {
    if !IS_STARTING.swap(true, Relaxed) {
        return Clock::global().now();
    }
    let now = Instant(system_clock_reader()(SystemClock::MonotonicRaw));
    GLOBAL.get().map_or(now, Clock::now)
}

/// Any fixed instant, from which the standard library's can be counted in nanoseconds.
static STD_ORIGIN: LazyLock<StdInstant> = LazyLock::new(StdInstant::now);

fn since_origin(instant: StdInstant) -> Nanos {
    let origin = *STD_ORIGIN;
    saturating_nanos(instant.duration_since(origin)) - saturating_nanos(origin.duration_since(instant))
}

/// Our time at [`STD_ORIGIN`], as the two clocks stand now. NTP slews the standard library's clock and not ours, so
/// this moves. The last figure is kept while a measurement allows it, so that conversions agree with each other.
fn time_at_origin() -> Nanos {
    static LATEST: AtomicI64 = AtomicI64::new(0);
    let (clock, latest) = (Clock::global(), LATEST.load(Relaxed));
    let mut narrowest = Nanos::MIN..=Nanos::MAX;
    for _ in 0..OFFSET_TRIES {
        let (before, theirs, after) = (clock.now_ordered().0, StdInstant::now(), clock.now_ordered().0);
        let theirs = since_origin(theirs);
        let possible = before - theirs..=after - theirs;
        if possible.contains(&latest) {
            return latest;
        }
        if after.abs_diff(before) < narrowest.end().abs_diff(*narrowest.start()) {
            narrowest = possible;
        }
    }
    let measured = narrowest.start().midpoint(*narrowest.end());
    LATEST.store(measured, Relaxed);
    measured
}

/// The instant that is as far from now as `instant` is.
impl From<StdInstant> for Instant {
    fn from(instant: StdInstant) -> Self {
        Self(since_origin(instant).saturating_add(time_at_origin()))
    }
}

/// The instant that is as far from now as `instant` is. It panics where the system has none, as Windows before boot.
impl From<Instant> for StdInstant {
    fn from(instant: Instant) -> Self {
        let origin = Instant(time_at_origin());
        *STD_ORIGIN + (instant - origin) - (origin - instant)
    }
}
