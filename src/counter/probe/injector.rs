//! Planted faults: turns a healthy counter's values into a faulty one's.

use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos, Ticks, elapsed};

/// Fraction bits of a rate error: fine enough for a millionth of a part per billion.
const RATE_BITS: u32 = 50;

/// Something that happens to a counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CounterFault {
    Offset(i64),
    Drift {
        ppm: f64,
    },
    Reset,
    Stuck,
    /// The first read after each `period` ticks is off by `size`.
    Glitch {
        size: i64,
        period: i64,
    },
}

#[derive(Clone, Copy, Debug)]
struct Glitch {
    size: i64,
    period: i64,
    due: i64,
}

/// One CPU's faults. The default alters nothing.
#[derive(Clone, Debug, Default)]
pub struct FaultInjector {
    /// If not, the counter is off by `constant_offset` and no more.
    active: bool,
    constant_offset: i64,
    /// Times are healthy ticks since this value.
    origin: Ticks,
    /// The latest first.
    pending: Vec<(i64, CounterFault)>,
    glitches: Vec<Glitch>,
    next_event: i64,
    /// The counter showed `value` at `since`, and gains `excess` on a healthy one.
    since: i64,
    value: Ticks,
    excess: i64,
    stuck: bool,
    /// Present if the system clocks are to share the faults.
    pub followed_by: Option<FollowingClocks>,
}

/// How far a counter is off at each time, apart from any glitch.
#[derive(Clone, Debug, Default)]
pub struct LastingError(Vec<(i64, FaultInjector)>);

impl LastingError {
    /// The arguments are those of [`FaultInjector::new`].
    pub fn new(origin: Ticks, changes: impl IntoIterator<Item = (i64, CounterFault)>) -> Self {
        let mut changes: Vec<_> = changes.into_iter().collect();
        changes.retain(|change| !matches!(change.1, CounterFault::Glitch { .. }));
        changes.sort_by_key(|change| change.0);
        let mut state = FaultInjector::new(origin, []);
        let after_change = |change: (i64, CounterFault)| {
            state.pending.push(change);
            state.catch_up(change.0);
            (change.0, state.clone())
        };
        Self(changes.into_iter().map(after_change).collect())
    }

    /// In ticks, so many healthy ticks after the origin.
    pub fn at(&self, now: i64) -> i64 {
        let latest = self.0[..self.0.partition_point(|&(at, _)| at <= now.max(0))].last();
        latest.map_or(0, |(_, state)| elapsed(state.origin.wrapping_add_signed(now), state.value_at(now)))
    }

    /// The times at which the counter's course changes.
    pub fn changes(&self) -> impl Iterator<Item = i64> {
        self.0.iter().map(|&(at, _)| at)
    }
}

impl FaultInjector {
    /// Each change happens the given number of healthy ticks after `origin`.
    pub fn new(origin: Ticks, changes: impl IntoIterator<Item = (i64, CounterFault)>) -> Self {
        let mut pending: Vec<_> = changes.into_iter().collect();
        pending.sort_by_key(|change| change.0);
        pending.reverse();
        let mut injector =
            Self { active: !pending.is_empty(), origin, value: origin, pending, ..Self::default() };
        // At once, since another CPU's real counter may be behind the origin.
        injector.catch_up(0);
        // Work on one CPU alone lengthens the way from it, which looks like a shift of some nanoseconds. So a mere
        // offset takes the same instructions as none.
        if injector.next_event == i64::MAX && injector.excess == 0 && !injector.stuck {
            (injector.active, injector.constant_offset) = (false, elapsed(origin, injector.value));
        }
        injector
    }

    #[inline(always)]
    pub fn apply(&mut self, healthy: Ticks) -> Ticks {
        if !self.active {
            return healthy.wrapping_add_signed(self.constant_offset);
        }
        let now = elapsed(self.origin, healthy);
        let glitch = if now >= self.next_event { self.catch_up(now) } else { 0 };
        self.value_at(now).wrapping_add_signed(glitch)
    }

    /// A true reading of a system clock, as it would be with these faults.
    #[inline(always)]
    pub fn apply_to_clock(&self, clock: SystemClock, reading: Nanos) -> Nanos {
        self.followed_by
            .as_ref()
            .map_or(reading, |clocks| reading.saturating_add(clocks.error(clock, reading)))
    }

    /// `None` if the error changes during the run.
    pub fn constant_offset(&self) -> Option<i64> {
        (!self.active).then_some(self.constant_offset)
    }

    /// The healthy value at which the next change or glitch is due.
    pub fn next_event(&self) -> Option<Ticks> {
        (self.active && self.next_event < i64::MAX).then(|| self.origin.wrapping_add_signed(self.next_event))
    }

    #[inline(always)]
    fn value_at(&self, now: i64) -> Ticks {
        let run = if self.stuck { 0 } else { now.wrapping_sub(self.since) };
        let gain = ((i128::from(run) * i128::from(self.excess)) >> RATE_BITS) as i64;
        self.value.wrapping_add_signed(run).wrapping_add_signed(gain)
    }

    /// Applies all that is due, and returns the error of this one read.
    #[cold]
    fn catch_up(&mut self, now: i64) -> i64 {
        while let Some((at, change)) = self.pending.pop_if(|change| change.0 <= now) {
            (self.value, self.since) = (self.value_at(at), at);
            match change {
                CounterFault::Offset(ticks) => self.value = self.value.wrapping_add_signed(ticks),
                CounterFault::Drift { ppm } => {
                    self.excess =
                        self.excess.saturating_add((ppm / 1e6 * (1_u64 << RATE_BITS) as f64) as i64);
                }
                CounterFault::Reset => self.value = 0,
                CounterFault::Stuck => self.stuck = true,
                CounterFault::Glitch { size, period } => {
                    let period = period.max(1);
                    self.glitches.push(Glitch { size, period, due: at.saturating_add(period) });
                }
            }
        }
        let mut error = 0_i64;
        for glitch in self.glitches.iter_mut().filter(|glitch| glitch.due <= now) {
            error = error.wrapping_add(glitch.size);
            glitch.due = (now - (now - glitch.due) % glitch.period).saturating_add(glitch.period);
        }
        let dues = self.glitches.iter().map(|glitch| glitch.due);
        self.next_event = dues.chain(self.pending.last().map(|change| change.0)).min().unwrap_or(i64::MAX);
        error
    }
}

/// How often the kernel brings its time up to date, as most distributions build it.
pub const KERNEL_TICK: Nanos = 4 * MILLISECOND;

/// The system clocks on one CPU, as a kernel would make them from faulty counters.
///
/// One CPU keeps the kernel's time, and notes its counter at each tick. Every CPU adds what its own counter has gained
/// since. On x86 a counter that is behind the note adds nothing, and the kernel's time never goes back.
#[derive(Clone, Debug)]
pub struct FollowingClocks {
    pub own: LastingError,
    pub timekeeper: LastingError,
    pub ticks_per_nano: f64,
    /// MONOTONIC_RAW and MONOTONIC when the faults were planted.
    pub raw_origin: Nanos,
    pub monotonic_origin: Nanos,
}

impl FollowingClocks {
    /// What to add to a true reading of a clock. Those that do not count from boot are left alone.
    pub fn error(&self, clock: SystemClock, reading: Nanos) -> Nanos {
        let now = match clock {
            SystemClock::MonotonicRaw => reading - self.raw_origin,
            SystemClock::Monotonic => reading - self.monotonic_origin,
            _ => return 0,
        };
        let nanos = |ticks: i64| (ticks as f64 / self.ticks_per_nano) as Nanos;
        let shown = |counter: &LastingError, time: Nanos| {
            let ticks = (time as f64 * self.ticks_per_nano) as i64;
            time.saturating_add(nanos(counter.at(ticks).wrapping_sub(self.timekeeper.at(0))))
        };
        let before_changes =
            self.timekeeper.changes().map(|at| nanos(at) - 2).filter(|at| (0..now).contains(at));
        let notes = before_changes
            .chain([now - now.rem_euclid(KERNEL_TICK)])
            .filter(|_| cfg!(target_arch = "x86_64"));
        notes
            .map(|time| shown(&self.timekeeper, time))
            .fold(shown(&self.own, now), Nanos::max)
            .saturating_sub(now)
    }
}
#[cfg(test)]
mod tests {
    use super::*;

    fn values<const N: usize>(changes: &[(i64, CounterFault)], times: [u64; N]) -> [u64; N] {
        let mut injector = FaultInjector::new(1_000, changes.iter().copied());
        times.map(|time| injector.apply(1_000 + time))
    }

    #[test]
    fn faults_add_up_and_begin_on_time() {
        let changes = [
            (0, CounterFault::Offset(5)),
            (100, CounterFault::Offset(-50)),
            (200, CounterFault::Drift { ppm: 250_000.0 }),
        ];
        assert_eq!(values(&changes, [0, 99, 100, 600]), [1_005, 1_104, 1_055, 1_655]);
        assert_eq!(
            values(&[(10, CounterFault::Reset), (30, CounterFault::Stuck)], [9, 15, 500]),
            [1_009, 5, 20]
        );
    }

    #[test]
    fn only_the_first_read_of_a_period_glitches() {
        let changes = [(0, CounterFault::Glitch { size: -7, period: 100 })];
        assert_eq!(
            values(&changes, [99, 100, 101, 450, 451, 500]),
            [1_099, 1_093, 1_101, 1_443, 1_451, 1_493]
        );
    }
}
