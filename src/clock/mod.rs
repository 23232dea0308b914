//! A clock that reads the processor's counter only after checking it, and keeps checking it.

mod builder;
mod calibration;
mod check_result;
#[cfg_attr(not(has_counter), path = "no_checks.rs")]
pub(crate) mod checks;
mod choice;
pub mod conversion;
mod counter_clock;
mod diagnosis;
mod global;
mod hardware;
mod health;
mod incident;
mod instant;
mod mock;
pub(crate) mod options;
pub mod reliability;
pub(crate) mod show;
#[cfg(all(test, has_counter))]
mod tests;
mod timeline;
mod tracker;
mod upkeep;
mod wall;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

pub use self::builder::Builder;
pub use self::calibration::Calibration;
pub use self::incident::{Incident, IncidentKind};
pub use self::instant::Instant;
pub use self::mock::Mock;
pub use self::upkeep::{Upkeep, UpkeepHandle};
pub use choice::{Reason, Source, Uncertainty};
pub use health::Health;

use self::check_result::Error;
use self::counter_clock::CounterClock;
use self::hardware::{Hardware, RealHardware, system_clock_reader};
use self::wall::WallOffset;
use crate::counter::sys::atomic;
use crate::counter::sys::{clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, Ticks};

/// Enough tries for one read of the wall clock to escape an interrupt.
const WALL_TRIES: usize = 3;

/// A monotonic clock that costs little more than a read of the processor's counter, where that is safe.
///
/// It follows `CLOCK_MONOTONIC_RAW`, which NTP does not adjust, and falls back to that clock where the counter
/// is unfit. Making one takes some 25 ms, so make one and clone it: clones share one timeline.
///
/// A read that comes a millisecond or more after the last comparison compares the counter with that clock again. So
/// time goes on rightly after a jump, a restart, a suspend or a change of rate, and [`health`](Self::health) tells of it.
///
/// ```
/// let clock = clockscope::Clock::new();
/// println!("{clock}"); // counter: CPUs 0-7 agree within 61 ns
///
/// let start = clock.now();
/// // The work to time.
/// println!("{:?}, from {:?}", clock.elapsed(start), clock.system_time(start));
/// ```
#[derive(Clone)]
pub struct Clock(Arc<Shared>);

/// The counter's clock comes first, where the shortest instructions reach it. With another backend it stays unstarted.
#[repr(C)]
struct Shared {
    counter: CounterClock,
    backend: Backend,
    /// Empty until the check has passed.
    reason: OnceLock<Reason>,
    wall: WallOffset,
}

enum Backend {
    /// The counter while it is fit, and otherwise the system clock.
    Counter,
    System(fn(SystemClock) -> Nanos),
    Mock(Mock),
}

impl Clock {
    /// A clock that reads `CLOCK_MONOTONIC_RAW`, and is ready at once.
    pub fn system() -> Self {
        Self::on_system(Reason::Requested)
    }

    /// A clock for tests, and the handle that moves it. It starts at zero, and its wall time at the Unix epoch.
    pub fn mock() -> (Self, Mock) {
        let mock = Mock::new();
        (Self::on(Backend::Mock(mock.clone()), Reason::Requested.into()), mock)
    }

    fn unchecked_yet() -> Self {
        Self::on(Backend::Counter, OnceLock::new())
    }

    fn on_system(reason: Reason) -> Self {
        Self::on(Backend::System(system_clock_reader()), reason.into())
    }

    fn on(backend: Backend, reason: OnceLock<Reason>) -> Self {
        let (counter, wall) = (CounterClock::unstarted(), WallOffset::unmeasured());
        Self(Arc::new(Shared { counter, backend, reason, wall }))
    }

    /// The time. The processor may take the reading some tens of nanoseconds early or late.
    #[inline(always)]
    pub fn now(&self) -> Instant {
        self.now_on(RealHardware)
    }

    /// The time, read after all earlier loads and before anything that follows.
    ///
    /// Use it to time a few instructions, or to compare with an instant that another thread has just handed over.
    #[inline(always)]
    pub fn now_ordered(&self) -> Instant {
        self.now_by(counter::read_ordered, RealHardware)
    }

    #[inline(always)]
    fn now_on(&self, hardware: impl Hardware) -> Instant {
        self.now_by(move || hardware.counter(), hardware)
    }

    #[inline(always)]
    fn now_by(&self, read: impl FnOnce() -> Ticks, hardware: impl Hardware) -> Instant {
        let shared = &*self.0;
        Instant(shared.counter.timeline.try_now(read).unwrap_or_else(|| shared.now_slowly(hardware)))
    }

    /// The time since `earlier`.
    #[inline]
    pub fn elapsed(&self, earlier: Instant) -> Duration {
        self.now() - earlier
    }

    /// A raw reading, to convert later with [`instant_at`](Self::instant_at).
    ///
    /// A clock keeps the unit that it started with: ticks of the counter, or else nanoseconds. After a fault, a
    /// reading is the value that a healthy counter would show.
    ///
    /// ```
    /// let clock = clockscope::Clock::new();
    /// let (start, end) = (clock.ticks(), clock.ticks());
    /// println!("{:?}", clock.instant_at(end) - clock.instant_at(start));
    /// ```
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        self.0.counter.try_ticks(RealHardware).unwrap_or_else(|| self.0.ticks_slowly())
    }

    /// The time of a reading from [`ticks`](Self::ticks), by the present calibration.
    pub fn instant_at(&self, ticks: u64) -> Instant {
        Instant(match self.0.backend {
            Backend::Counter => self.0.counter.time_of_ticks(ticks, RealHardware),
            _ => ticks as Nanos,
        })
    }

    /// The wall time at `instant`, as the wall clock stands now. It follows NTP and steps within 10 ms, with no lock.
    pub fn system_time(&self, instant: Instant) -> SystemTime {
        let offset = match &self.0.backend {
            Backend::Counter => self.wall_offset(clocks::now),
            Backend::System(read) => self.wall_offset(*read),
            Backend::Mock(mock) => mock.wall_offset(),
        };
        let unix = instant.0.saturating_add(offset);
        let distance = Duration::from_nanos(unix.unsigned_abs());
        if unix < 0 { SystemTime::UNIX_EPOCH - distance } else { SystemTime::UNIX_EPOCH + distance }
    }

    fn wall_offset(&self, read: impl Fn(SystemClock) -> Nanos) -> Nanos {
        let width_and_offset = || {
            let (before, wall, after) =
                (self.now_ordered().0, read(SystemClock::Realtime), self.now_ordered().0);
            (after.abs_diff(before), wall.wrapping_sub(before.midpoint(after)))
        };
        let tightest = || (1..WALL_TRIES).fold(width_and_offset(), |best, _| best.min(width_and_offset())).1;
        self.0.wall.at(self.now().0, tightest)
    }

    /// Where the time comes from.
    #[inline]
    pub fn source(&self) -> Source {
        match self.0.backend {
            Backend::Counter if self.0.counter.is_on_counter() => Source::Counter,
            Backend::Counter | Backend::System(_) => Source::System,
            Backend::Mock(_) => Source::Mock,
        }
    }

    /// Why it comes from there.
    pub fn reason(&self) -> &Reason {
        self.0.counter.end.get().or(self.0.reason.get()).unwrap_or(&Reason::Checking)
    }

    /// The counter's frequency, which can be saved for [`Builder::reuse`]. `None` off the counter.
    pub fn calibration(&self) -> Option<Calibration> {
        self.0.counter.calibration(RealHardware)
    }

    /// How wrong the time can be, measured at the call. `None` off the counter, where the clock is its own reference.
    pub fn uncertainty(&self) -> Option<Uncertainty> {
        self.0.counter.uncertainty(self.reason().between_cpus(), RealHardware)
    }

    /// What has happened to the counter up to this call.
    ///
    /// Just after a fault it takes a few milliseconds, which is the time needed to tell a jump from a change of rate.
    ///
    /// ```
    /// let health = clockscope::Clock::new().health();
    /// println!("{health}"); // counter: 1 incident; the counter jumped ahead by 5 s
    /// ```
    pub fn health(&self) -> Health {
        self.health_on(RealHardware)
    }

    fn health_on(&self, hardware: impl Hardware) -> Health {
        let found = self.0.counter.diagnose(hardware, |found| (found.incident_count(), found.incidents()));
        let (incident_count, incidents) = found.unwrap_or_default();
        Health { source: self.source(), incident_count, incidents }
    }

    /// Measures the rate again now, over the time since the start or the last fault. The clock does so by itself
    /// every second that it is read. Readers are never held up. Off the counter it does nothing.
    ///
    /// # Errors
    ///
    /// The counter has had a fault, and gave no steady rate in the next few milliseconds.
    pub fn recalibrate(&self) -> Result<(), Error> {
        let is_settled = self.0.counter.settle(true, RealHardware);
        if is_settled { Ok(()) } else { Err(Error::lacking("the counter gave no steady rate".into())) }
    }
}

impl Shared {
    #[cold]
    #[inline(never)]
    fn now_slowly(&self, hardware: impl Hardware) -> Nanos {
        match &self.backend {
            Backend::Counter => self.counter.now_slowly(hardware),
            Backend::System(read) => read(SystemClock::MonotonicRaw),
            Backend::Mock(mock) => mock.now(),
        }
    }

    #[cold]
    #[inline(never)]
    fn ticks_slowly(&self) -> Ticks {
        match self.backend {
            Backend::Counter => self.counter.ticks_slowly(RealHardware),
            _ => self.now_slowly(RealHardware) as Ticks,
        }
    }
}

/// The source and the reason, in one line for a log.
impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.source(), self.reason())
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clock")
            .field("source", &self.source())
            .field("reason", self.reason())
            .finish_non_exhaustive()
    }
}
