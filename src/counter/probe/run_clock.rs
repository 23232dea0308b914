//! The time by which probes are paced and stamped. It rests on no single CPU's counter, and on no single clock.

use std::cell::Cell;

use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, MILLISECOND, Nanos, SECOND};

/// The most by which a sound CPU's clock is ahead of the kernel's last update: two ticks at 100 Hz, and some delay.
pub const LONGEST_LEAD: Nanos = 25 * MILLISECOND;

/// MONOTONIC_RAW, as all CPUs share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelTime {
    pub nanos: Nanos,
    /// It is the time of the kernel's last update, and so may be up to a tick early.
    pub is_coarse: bool,
}

impl KernelTime {
    pub fn now() -> Self {
        let ids = [
            SystemClock::MonotonicCoarse,
            SystemClock::Monotonic,
            SystemClock::MonotonicRaw,
            SystemClock::Monotonic,
        ];
        // A reading that spans a move to another CPU, or a pause, is taken again.
        let readings = (0..3).map(|_| ids.map(clocks::now));
        let mut latest = [0; 4];
        for reading in readings {
            latest = reading;
            if (0..MILLISECOND).contains(&(reading[3] - reading[1])) {
                break;
            }
        }
        Self::from_readings(latest[0], latest[1], latest[2])
    }

    /// A fine clock is the kernel's last update plus what this CPU's counter has gained since. The coarse clock is
    /// that update alone, so their difference shows a counter that is off.
    fn from_readings(coarse: Nanos, monotonic: Nanos, raw: Nanos) -> Self {
        let lead = monotonic.wrapping_sub(coarse);
        let is_coarse = !(1..=LONGEST_LEAD).contains(&lead);
        Self { nanos: if is_coarse { raw.wrapping_sub(lead) } else { raw }, is_coarse }
    }

    /// The most time that can have passed since.
    pub fn longest_elapsed(self) -> Nanos {
        let now = Self::now();
        let tick = || clocks::resolution(SystemClock::MonotonicCoarse).unwrap_or(0);
        (now.nanos - self.nanos).max(0) + if self.is_coarse || now.is_coarse { 2 * tick() } else { 0 }
    }
}

/// Time since the start of a run, not counting suspends. It never goes back, and goes on if the system clocks stop.
#[derive(Debug)]
pub struct RunClock(Cell<Reading>);

#[derive(Clone, Copy, Debug)]
struct Reading {
    time: Nanos,
    /// The kernel's time at which the run's is zero.
    origin: Nanos,
    kernel: Nanos,
    wall: Nanos,
}

impl Reading {
    fn take(self, kernel: Nanos, wall: Nanos) -> Self {
        // Wall time can be set, so it counts only while the monotonic clocks stand still.
        let by_wall = if kernel == self.kernel { wall.wrapping_sub(self.wall).clamp(0, SECOND) } else { 0 };
        let time = (self.time + by_wall).max(kernel - self.origin);
        let is_far_behind = time - (kernel - self.origin) > LONGEST_LEAD;
        Self { time, origin: if is_far_behind { kernel - time } else { self.origin }, kernel, wall }
    }
}

impl RunClock {
    pub fn start() -> Self {
        let (kernel, wall) = (KernelTime::now().nanos, clocks::now(SystemClock::RealtimeCoarse));
        Self(Cell::new(Reading { time: 0, origin: kernel, kernel, wall }))
    }

    pub fn now(&self) -> Nanos {
        self.0.set(self.0.get().take(KernelTime::now().nanos, clocks::now(SystemClock::RealtimeCoarse)));
        self.0.get().time
    }

    /// The [`KernelTime`] at which the run's time is zero.
    pub fn origin(&self) -> Nanos {
        self.0.get().origin
    }

    /// A sleep counts in full, whatever the clocks say of it.
    pub fn sleep_until(&self, time: Nanos) {
        std::thread::sleep(units::duration(time - self.now()));
        let time = self.now().max(time);
        self.0.set(Reading { time, ..self.0.get() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_whose_clock_is_off_gives_the_time_of_the_last_update() {
        let on_cpu_ahead_by =
            |lead| KernelTime::from_readings(90 * SECOND, 90 * SECOND + lead, 80 * SECOND + lead).nanos;
        assert_eq!(
            [MILLISECOND, 5 * SECOND, -5 * SECOND].map(on_cpu_ahead_by),
            [80_001, 80_000, 80_000].map(|ms| ms * MILLISECOND)
        );
    }

    #[test]
    fn the_time_goes_on_while_the_clock_stands_still_or_goes_back_and_ignores_a_step_of_wall_time() {
        let mut reading = Reading { time: 0, origin: 0, kernel: 0, wall: 0 };
        let kernel_and_wall =
            [(100, 100), (200, 9_000), (200, 9_100), (200, 9_200), (300, 9_300), (-700, 9_300), (-600, 0)];
        let times = kernel_and_wall.map(|(kernel, wall)| {
            reading = reading.take(kernel * MILLISECOND, wall * MILLISECOND);
            reading.time / MILLISECOND
        });
        assert_eq!(times, [100, 200, 300, 400, 500, 500, 600]);
    }
}
