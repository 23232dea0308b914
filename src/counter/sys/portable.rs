//! Takes the place of the Linux modules elsewhere: there is no counter, and the clocks are the standard library's.

pub mod clocks {
    use std::sync::LazyLock;
    use std::time::{Instant, SystemTime};

    use crate::counter::system_clock::SystemClock;
    use crate::counter::units::{Nanos, saturating_nanos};

    /// Wall time, or for any other clock the time since the first call.
    pub fn now(clock: SystemClock) -> Nanos {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        if !matches!(clock, SystemClock::Realtime | SystemClock::RealtimeCoarse) {
            return saturating_nanos(START.elapsed());
        }
        let unix = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
        unix.map_or_else(|before| -saturating_nanos(before.duration()), saturating_nanos)
    }

    pub fn unix_time() -> Option<std::time::Duration> {
        SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).ok()
    }

    pub use self::now as now_by_syscall;

    pub fn resolution(_: SystemClock) -> Option<Nanos> {
        None
    }
}

pub mod counter {
    pub fn is_readable() -> bool {
        false
    }

    pub fn is_forbidden() -> bool {
        false
    }

    /// Stands in for a counter at 1 GHz.
    pub fn read_after_loads() -> u64 {
        super::clocks::now(crate::counter::system_clock::SystemClock::Monotonic) as u64
    }

    pub use self::read_after_loads as read;

    pub fn wait_for_earlier_instructions() {}
}

pub mod cpu_counter {
    use crate::counter::sys::cpu_reading::{CpuReading, Order};

    pub fn prepare() {}

    pub fn read() -> CpuReading {
        unreachable!("no clock compares a counter that is not readable")
    }

    pub fn read_beside<T, R>(_: Order, _: impl FnOnce(u32) -> Option<T>, _: impl FnOnce(T, u64) -> Option<R>) -> Option<R> {
        None
    }
}

pub mod thread {
    use std::thread::{Builder, JoinHandle};

    pub fn spawn(builder: Builder, work: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
        builder.spawn(work)
    }
}
