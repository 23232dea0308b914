//! What makes [`Instant`] a replacement for the standard library's.

use std::sync::LazyLock;
use std::time::{Duration, Instant as StdInstant};

use super::GLOBAL;
use super::hardware::{Order, RealHardware};
use super::instant::Instant;
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::saturating_nanos;

impl Instant {
    /// The time on the [global clock](crate::Clock::global).
    ///
    /// As the standard library's, it is ordered after earlier loads, and from the first call on it starts no thread,
    /// waits for nothing, allocates nothing, and asks the system for nothing but the time.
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
        GLOBAL.now_by(Order::AfterLoads, RealHardware)
    }

    /// The time since this instant on the [global clock](crate::Clock::global), or zero if it is still to come.
    ///
    /// It suits the instants of every clock but a mock, for which there is [`Clock::elapsed`](crate::Clock::elapsed).
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }
}

/// One moment as both types. They are the same clock, but the standard library does not show its numbers.
static ORIGIN: LazyLock<(Instant, StdInstant)> = LazyLock::new(|| {
    /// Enough for one to escape cold caches and an interrupt.
    const TRIES: usize = 8;
    let bracket = |_| {
        let system = || clocks::now(SystemClock::Monotonic);
        let (before, theirs, after) = (system(), StdInstant::now(), system());
        (after.abs_diff(before), Instant(before.midpoint(after)), theirs)
    };
    let (_, ours, theirs) = (0..TRIES).map(bracket).min().expect("there were tries");
    (ours, theirs)
});

/// The same moment, within the time that one read takes.
impl From<StdInstant> for Instant {
    fn from(instant: StdInstant) -> Self {
        let (ours, theirs) = *ORIGIN;
        Self(ours.0.saturating_add(saturating_nanos(instant - theirs) - saturating_nanos(theirs - instant)))
    }
}

/// The same moment, within the time that one read takes. It panics where the system has none, as Windows before boot.
impl From<Instant> for StdInstant {
    fn from(instant: Instant) -> Self {
        let (ours, theirs) = *ORIGIN;
        theirs + (instant - ours) - (ours - instant)
    }
}
