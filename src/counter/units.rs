//! Ticks and nanoseconds.

/// A counter value. Counters wrap, so subtract two with [`elapsed`].
pub type Ticks = u64;
/// A time or a duration in nanoseconds.
pub type Nanos = i64;

pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;
pub const MINUTE: Nanos = 60 * SECOND;
pub const HOUR: Nanos = 60 * MINUTE;
pub const DAY: Nanos = 24 * HOUR;
pub const YEAR: Nanos = 365 * DAY;

/// Ticks from `earlier` to `later`, negative if the counter went back. Right across a wrap.
#[inline(always)]
pub fn elapsed(earlier: Ticks, later: Ticks) -> i64 {
    later.wrapping_sub(earlier) as i64
}

/// For the standard library's waits. A negative duration is no wait.
pub fn duration(nanos: Nanos) -> std::time::Duration {
    std::time::Duration::from_nanos(nanos.max(0) as u64)
}

/// The longest duration stands for any that is longer.
pub fn saturating_nanos(duration: std::time::Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}
