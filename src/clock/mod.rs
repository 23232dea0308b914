//! A clock that reads the processor's counter only after checking it, and keeps checking it.

mod anchor;
mod bracket;
mod builder;
mod calibration;
mod check_result;
#[cfg_attr(not(has_counter), path = "no_checks.rs")]
pub(crate) mod checks;
mod choice;
mod comparer;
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
mod slew;
#[cfg(all(test, has_counter))]
mod tests;
mod timeline;
mod tracker;
mod upkeep;
mod wall;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use self::anchor::Anchor;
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
use self::hardware::{Hardware, Order, RealHardware, WithoutCounter};
use self::timeline::BEYOND_ANY_READING;
use self::wall::RecentSecond;
use crate::counter::sys::atomic::AtomicBool;
use crate::counter::sys::atomic::Ordering::Relaxed;
use crate::counter::sys::{clocks, counter};
use crate::counter::units::{Nanos, SECOND};

/// `CLOCK_MONOTONIC`, read from the processor's counter wherever that is safe and cheaper.
///
/// The counter is used on a CPU for at most a millisecond after it has agreed with the system clock there. So time goes
/// on rightly after a jump, a restart, a suspend or a change of rate, and [`health`](Self::health) tells of it.
///
/// The [global clock](Self::global) needs no setting up. [`Clock::new`] checks all CPUs against each other first, which
/// takes some 25 ms, so make one and clone it: clones share one timeline.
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
pub struct Clock(
    /// `None` for the global clock.
    Option<Arc<Shared>>,
);

/// All that a read of the system clock needs lies in the first cache line.
#[repr(C, align(64))]
struct Shared {
    /// The time comes from the mock, or by system call because the counter is forbidden and the vDSO would fault.
    is_indirect: AtomicBool,
    counter: CounterClock,
    mock: Option<Mock>,
}

static GLOBAL: Shared = Shared::new(None);

impl Clock {
    /// The clock behind [`Instant::now`].
    ///
    /// It starts no thread, and checks each CPU's counter against the system clock as it goes.
    #[inline(always)]
    pub fn global() -> &'static Self {
        const { &Self(None) }
    }

    /// A clock that always reads `CLOCK_MONOTONIC`.
    pub fn system() -> Self {
        let clock = Self::unaided();
        clock.stay_on_system(Reason::Requested);
        clock
    }

    /// A clock for tests, and the handle that moves it. It starts at zero, and its wall time at the Unix epoch.
    pub fn mock() -> (Self, Mock) {
        let mock = Mock::new();
        let shared = Shared::new(Some(mock.clone()));
        shared.counter.refuse(Reason::Requested);
        (Self(Some(Arc::new(shared))), mock)
    }

    /// One that behaves as the global clock does.
    fn unaided() -> Self {
        Self(Some(Arc::new(Shared::new(None))))
    }

    fn stay_on_system(&self, reason: Reason) {
        self.shared().counter.refuse(reason);
        if counter::is_forbidden() {
            self.shared().counter.close(WithoutCounter);
            self.shared().is_indirect.store(true, Relaxed);
        }
    }

    #[inline(always)]
    fn shared(&self) -> &Shared {
        self.0.as_deref().unwrap_or(&GLOBAL)
    }

    /// The time, read after all earlier loads. It is never earlier than an instant that another thread has handed over.
    ///
    /// It never waits, allocates or starts a thread, and may be called from a signal handler.
    #[inline(always)]
    pub fn now(&self) -> Instant {
        self.shared().now_by(Order::AfterLoads, RealHardware)
    }

    /// As [`now`](Self::now), and nothing that follows starts before it: for timing a few instructions.
    #[inline(always)]
    pub fn now_ordered(&self) -> Instant {
        let now = self.now();
        counter::wait_for_earlier_instructions();
        now
    }

    /// The time for about half the cost, with no order: the processor may take the reading microseconds early, before
    /// earlier loads are done. It suits stamps that are not compared across threads, and long intervals.
    #[inline(always)]
    pub fn now_relaxed(&self) -> Instant {
        self.shared().now_by(Order::Relaxed, RealHardware)
    }

    /// The time since `earlier`.
    #[inline]
    pub fn elapsed(&self, earlier: Instant) -> Duration {
        self.now() - earlier
    }

    /// [`now_relaxed`](Self::now_relaxed) as a plain number. On every clock, a tick is a nanosecond.
    ///
    /// ```
    /// let clock = clockscope::Clock::new();
    /// let (start, end) = (clock.ticks(), clock.ticks());
    /// println!("{:?}", clock.instant_at(end) - clock.instant_at(start));
    /// ```
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        self.now_relaxed().as_nanos()
    }

    /// The time of a reading from the [`ticks`](Self::ticks) of any clock.
    #[inline(always)]
    pub fn instant_at(&self, ticks: u64) -> Instant {
        Instant::from_nanos(ticks)
    }

    /// The wall time at `instant`. It goes back only when the clock is set, which it follows within 10 ms.
    #[inline(always)]
    pub fn system_time(&self, instant: Instant) -> SystemTime {
        let shared = self.shared();
        let (wall, second) = (&shared.counter.wall, shared.counter.wall.recent_second());
        let into_second = |offset: Nanos| instant.0.wrapping_add(offset.wrapping_sub(second.start()));
        match wall.known_at(instant.0).and_then(|offset| second.unix_time_after(into_second(offset))) {
            Some(time) => SystemTime::UNIX_EPOCH + time,
            None => shared.anchored_system_time(instant),
        }
    }

    /// The wall time now, in place of `SystemTime::now()`. It goes back only when the clock is set.
    #[inline(always)]
    pub fn wall_time(&self) -> SystemTime {
        self.shared().wall_time(RealHardware)
    }

    /// [`wall_time`](Self::wall_time) in nanoseconds since the Unix epoch.
    #[inline(always)]
    pub fn wall_nanos(&self) -> i64 {
        self.shared().wall_nanos()
    }

    /// What turns this boot's instants into wall time, as the wall clock stands now.
    pub fn anchor(&self) -> Anchor {
        Anchor::from_offset_nanos(self.shared().renew_wall_offset(Nanos::MIN, RealHardware))
    }

    /// Where the time comes from.
    pub fn source(&self) -> Source {
        self.source_on(RealHardware)
    }

    fn source_on(&self, hardware: impl Hardware) -> Source {
        match self.shared() {
            Shared { mock: Some(_), .. } => Source::Mock,
            shared if shared.counter.reason(hardware).is_for_counter() => Source::Counter,
            _ => Source::System,
        }
    }

    /// Why it comes from there. If the global clock has yet to try the counter, that takes a millisecond.
    pub fn reason(&self) -> &Reason {
        self.shared().counter.reason(RealHardware)
    }

    /// The counter's frequency, which can be saved for [`Builder::reuse`]. `None` off the counter.
    pub fn calibration(&self) -> Option<Calibration> {
        self.shared().counter.calibration(RealHardware)
    }

    /// How wrong the time can be, measured at the call. `None` off the counter, where the clock is its own reference.
    pub fn uncertainty(&self) -> Option<Uncertainty> {
        self.shared().counter.uncertainty(RealHardware)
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
        if self.shared().is_indirect.load(Relaxed) {
            self.health_on(WithoutCounter)
        } else {
            self.health_on(RealHardware)
        }
    }

    fn health_on(&self, hardware: impl Hardware) -> Health {
        let (incident_count, incidents) = self.shared().counter.incidents(hardware);
        Health { source: self.source_on(hardware), incident_count, incidents }
    }

    /// Measures the rate again now, over the time since the start or the last fault. The clock does so by itself
    /// every second that it uses the counter. Readers are never held up. Off the counter it does nothing.
    ///
    /// # Errors
    ///
    /// The counter has had a fault, and gave no steady rate in the next few milliseconds.
    pub fn recalibrate(&self) -> Result<(), Error> {
        let is_settled = self.shared().counter.settle(true, RealHardware);
        if is_settled { Ok(()) } else { Err(Error::lacking("the counter gave no steady rate".into())) }
    }
}

impl Shared {
    const fn new(mock: Option<Mock>) -> Self {
        Self { is_indirect: AtomicBool::new(mock.is_some()), counter: CounterClock::new(), mock }
    }

    #[inline(always)]
    fn now_by(&self, order: Order, hardware: impl Hardware) -> Instant {
        Instant(self.counter.try_counter(order, hardware).unwrap_or_else(|| self.now_slowly(hardware)))
    }

    #[inline(always)]
    fn now_slowly(&self, hardware: impl Hardware) -> Nanos {
        if self.is_indirect.load(Relaxed) { self.now_indirectly() } else { self.counter.now_slowly(hardware) }
    }

    #[cold]
    #[inline(never)]
    fn now_indirectly(&self) -> Nanos {
        self.mock.as_ref().map_or_else(|| self.counter.now_slowly(WithoutCounter), Mock::now)
    }

    #[inline(always)]
    fn wall_time(&self, hardware: impl Hardware) -> SystemTime {
        let (wall, mut second) = (&self.counter.wall, RecentSecond::default());
        let into_second = |start: Nanos| {
            second = wall.recent_second();
            let nanos = start.wrapping_add(wall.latest()).wrapping_sub(second.start());
            // Decided before the counter is read, so that the next ordered read does not wait for it.
            (0..SECOND - BEYOND_ANY_READING).contains(&nanos).then_some(nanos)
        };
        // A rare read finds the timeline closed and the caches cold. That path is inline, to touch no further page of code.
        let time = if self.counter.timeline.is_open() {
            let nanos = self.counter.try_counter_on_scale(into_second, Order::AfterLoads, hardware);
            nanos.and_then(|nanos| second.unix_time_after(nanos)).map(|time| SystemTime::UNIX_EPOCH + time)
        } else {
            self.system_unix_time(hardware).map(|time| SystemTime::UNIX_EPOCH + time)
        };
        time.unwrap_or_else(|| self.by_anchor(Anchor::system_time, hardware))
    }

    #[inline(always)]
    fn wall_nanos(&self) -> i64 {
        let to_unix_time = |start: Nanos| Some(start.wrapping_add(self.counter.wall.latest()));
        let nanos = if self.counter.timeline.is_open() {
            self.counter.try_counter_on_scale(to_unix_time, Order::AfterLoads, RealHardware)
        } else {
            self.system_unix_time(RealHardware).map(|time| time.as_nanos() as i64)
        };
        nanos.unwrap_or_else(|| self.by_anchor(Anchor::unix_nanos, RealHardware))
    }

    #[inline(always)]
    fn system_unix_time(&self, hardware: impl Hardware) -> Option<Duration> {
        if self.is_indirect.load(Relaxed) { None } else { self.counter.unix_time_slowly(hardware) }
    }

    #[cold]
    #[inline(never)]
    fn by_anchor<T>(&self, convert: fn(&Anchor, Instant) -> T, hardware: impl Hardware) -> T {
        let now = self.now_by(Order::AfterLoads, hardware);
        convert(&self.anchor_at(now, hardware), now)
    }

    #[inline(never)]
    fn anchored_system_time(&self, instant: Instant) -> SystemTime {
        self.anchor_at(instant, RealHardware).system_time(instant)
    }

    #[inline(always)]
    fn anchor_at(&self, instant: Instant, hardware: impl Hardware) -> Anchor {
        let known = self.counter.wall.known_at(instant.0);
        Anchor::from_offset_nanos(known.unwrap_or_else(|| self.renew_wall_offset(instant.0, hardware)))
    }

    #[inline(always)]
    fn renew_wall_offset(&self, instant: Nanos, hardware: impl Hardware) -> Nanos {
        if !self.is_indirect.load(Relaxed) {
            return self.counter.wall.renew(instant, |clock| hardware.system(clock));
        }
        self.mock
            .as_ref()
            .map_or_else(|| self.counter.wall.renew(instant, clocks::now_by_syscall), Mock::wall_offset)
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
