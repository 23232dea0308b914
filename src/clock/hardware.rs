//! What a running clock reads. Tests put simulated and faulty machines in its place.

use crate::counter::cpu_set::CpuId;
pub use crate::counter::sys::suspend::Suspended;
use crate::counter::sys::{affinity, clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, Nanos, Ticks};

pub trait Hardware: Copy {
    /// Unordered: the processor may take the reading early or late.
    fn counter(self) -> Ticks;
    fn counter_after_loads(self) -> Ticks;
    /// `CLOCK_MONOTONIC_RAW`.
    fn reference(self) -> Nanos;
    /// The caller's CPU.
    fn cpu(self) -> Option<CpuId>;
    /// Bounds on the time that the machine has spent suspended since boot.
    fn time_suspended(self) -> Suspended;
    fn sleep(self, time: Nanos);
}

/// This machine, whose counter must be readable.
#[derive(Clone, Copy, Debug)]
pub struct RealHardware;

impl Hardware for RealHardware {
    #[inline(always)]
    fn counter(self) -> Ticks {
        counter::read()
    }

    #[inline(always)]
    fn counter_after_loads(self) -> Ticks {
        counter::read_after_loads()
    }

    #[inline(always)]
    fn reference(self) -> Nanos {
        clocks::now(SystemClock::MonotonicRaw)
    }

    fn cpu(self) -> Option<CpuId> {
        affinity::current()
    }

    fn time_suspended(self) -> Suspended {
        Suspended::now()
    }

    fn sleep(self, time: Nanos) {
        std::thread::sleep(units::duration(time));
    }
}

/// How to read the system's clocks on this thread. Where the counter is forbidden, the vDSO faults too.
pub fn system_clock_reader() -> fn(SystemClock) -> Nanos {
    if counter::is_forbidden() { clocks::now_by_syscall } else { clocks::now }
}
