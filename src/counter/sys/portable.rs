//! Takes the place of the Linux modules elsewhere: there is no counter, and the clocks are the standard library's.

pub mod affinity {
    use crate::counter::cpu_set::CpuId;

    pub fn current() -> Option<CpuId> {
        None
    }
}

pub mod clocks {
    use std::sync::LazyLock;
    use std::time::{Instant, SystemTime};

    use crate::counter::system_clock::SystemClock;
    use crate::counter::units::{Nanos, saturating_nanos};

    /// Wall time, or for any other clock the time since the first call.
    pub fn now(clock: SystemClock) -> Nanos {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        if clock != SystemClock::Realtime {
            return saturating_nanos(START.elapsed());
        }
        let unix = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
        unix.map_or_else(|before| -saturating_nanos(before.duration()), saturating_nanos)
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

    pub fn read() -> u64 {
        unreachable!("no clock starts on a counter that is not readable")
    }

    pub use self::{read as read_after_loads, read as read_ordered};
}
