//! What a running clock reads. Tests put simulated and faulty machines in its place.

use std::time::Duration;

use super::bracket::CpuBracket;
pub use crate::counter::sys::cpu_reading::{CpuReading, Order};
pub use crate::counter::sys::suspend::Suspended;
use crate::counter::sys::{clocks, cpu_counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, Nanos, Ticks};

/// All but `sleep` may be called from a signal handler.
pub trait Hardware: Copy {
    /// Comes before the first read of the counter.
    fn prepare(self) {}
    /// After all earlier loads.
    fn counter(self) -> CpuReading;
    fn system(self, clock: SystemClock) -> Nanos;

    /// Bounds on the time that the machine has spent suspended since boot.
    fn time_suspended(self) -> Suspended {
        Suspended::by(|clock| self.system(clock))
    }

    fn sleep(self, time: Nanos) {
        std::thread::sleep(units::duration(time));
    }

    /// `CLOCK_REALTIME`, from 1970 on.
    fn unix_time(self) -> Option<Duration> {
        self.system(SystemClock::Realtime).try_into().ok().map(Duration::from_nanos)
    }

    /// What `convert` makes of the counter, with what `look_up` found for its CPU.
    #[inline(always)]
    fn counter_beside<T>(
        self,
        _: Order,
        look_up: impl FnOnce(u32) -> Option<T>,
        convert: impl FnOnce(T, Ticks) -> Option<Nanos>,
    ) -> Option<Nanos> {
        let CpuReading { ticks, cpu } = self.counter();
        convert(look_up(cpu)?, ticks)
    }

    #[inline(always)]
    fn bracket(self, clock: SystemClock) -> CpuBracket {
        CpuBracket::take(|| self.counter(), || self.system(clock))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RealHardware;

impl Hardware for RealHardware {
    fn prepare(self) {
        cpu_counter::prepare();
    }

    #[inline(always)]
    fn counter(self) -> CpuReading {
        cpu_counter::read()
    }

    #[inline(always)]
    fn counter_beside<T>(
        self,
        order: Order,
        look_up: impl FnOnce(u32) -> Option<T>,
        convert: impl FnOnce(T, Ticks) -> Option<Nanos>,
    ) -> Option<Nanos> {
        cpu_counter::read_beside(order, look_up, convert)
    }

    #[inline(always)]
    fn system(self, clock: SystemClock) -> Nanos {
        clocks::now(clock)
    }

    #[inline(always)]
    fn unix_time(self) -> Option<Duration> {
        clocks::unix_time()
    }
}

/// This machine, for a thread that may not read the counter. The vDSO would fault as well.
#[derive(Clone, Copy, Debug)]
pub struct WithoutCounter;

impl Hardware for WithoutCounter {
    fn counter(self) -> CpuReading {
        CpuReading { ticks: 0, cpu: u32::MAX }
    }

    fn system(self, clock: SystemClock) -> Nanos {
        clocks::now_by_syscall(clock)
    }
}
