//! The clocks of `clock_gettime`.

/// A clock of `clock_gettime`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SystemClock {
    Realtime,
    Monotonic,
    MonotonicRaw,
    Boottime,
    Tai,
    RealtimeCoarse,
    MonotonicCoarse,
    ProcessCputime,
    ThreadCputime,
}

impl SystemClock {
    pub const ALL: [Self; 9] = [
        Self::Realtime,
        Self::Monotonic,
        Self::MonotonicRaw,
        Self::Boottime,
        Self::Tai,
        Self::RealtimeCoarse,
        Self::MonotonicCoarse,
        Self::ProcessCputime,
        Self::ThreadCputime,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Realtime => "realtime",
            Self::Monotonic => "monotonic",
            Self::MonotonicRaw => "monotonic-raw",
            Self::Boottime => "boottime",
            Self::Tai => "tai",
            Self::RealtimeCoarse => "realtime-coarse",
            Self::MonotonicCoarse => "monotonic-coarse",
            Self::ProcessCputime => "process-cputime",
            Self::ThreadCputime => "thread-cputime",
        }
    }

    /// Whether it tells elapsed time from the clocksource, rather than from the timer tick or the scheduler.
    pub fn is_precise(self) -> bool {
        matches!(self, Self::Realtime | Self::Monotonic | Self::MonotonicRaw | Self::Boottime | Self::Tai)
    }
}
