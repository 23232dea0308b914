//! Names for every way to read the time.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::counter::system_clock::SystemClock;
use crate::input::parse::ValueError;

/// One way to read the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum TimeReader {
    Counter,
    CounterAfterLoads,
    CounterOrdered,
    CounterAfterStores,
    Rdtscp,
    CounterBehindCpuid,
    System(SystemClock),
    /// The same clock through a forced system call.
    Syscall(SystemClock),
    Gettimeofday,
    Time,
    /// Rust's `std::time::Instant`.
    Instant,
}

impl TimeReader {
    /// `clock_gettime(CLOCK_MONOTONIC)`, as programs call it.
    pub(crate) const MONOTONIC: Self = Self::System(SystemClock::Monotonic);

    pub const COUNTER_READS: [Self; 6] = [
        Self::Counter,
        Self::CounterAfterLoads,
        Self::CounterOrdered,
        Self::CounterAfterStores,
        Self::Rdtscp,
        Self::CounterBehindCpuid,
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::COUNTER_READS
            .into_iter()
            .chain(SystemClock::ALL.map(Self::System))
            .chain([Self::Gettimeofday, Self::Time, Self::Instant])
            .chain(SystemClock::ALL.map(Self::Syscall))
    }

    pub fn reads_counter(self) -> bool {
        Self::COUNTER_READS.contains(&self)
    }

    /// Whether it is a system clock of elapsed time that must never go back.
    pub fn promises_order(self) -> bool {
        use SystemClock::{Boottime, Monotonic, MonotonicCoarse, MonotonicRaw};
        matches!(self.clock(), Some(Monotonic | MonotonicRaw | MonotonicCoarse | Boottime))
    }

    /// The system clock whose time it gives.
    pub fn clock(self) -> Option<SystemClock> {
        match self {
            Self::System(clock) | Self::Syscall(clock) => Some(clock),
            Self::Gettimeofday => Some(SystemClock::Realtime),
            Self::Time => Some(SystemClock::RealtimeCoarse),
            Self::Instant => Some(SystemClock::Monotonic),
            _ => None,
        }
    }
}

/// Counter reads have their x86 names on every architecture, so that a fleet's reports share keys.
impl fmt::Display for TimeReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Counter => f.pad("rdtsc"),
            Self::CounterAfterLoads => f.pad("lfence-rdtsc"),
            Self::CounterOrdered => f.pad("lfence-rdtsc-lfence"),
            Self::CounterAfterStores => f.pad("mfence-rdtsc"),
            Self::Rdtscp => f.pad("rdtscp"),
            Self::CounterBehindCpuid => f.pad("cpuid-rdtsc"),
            Self::System(clock) => f.pad(clock.name()),
            Self::Syscall(clock) => f.pad(&format!("syscall-{}", clock.name())),
            Self::Gettimeofday => f.pad("gettimeofday"),
            Self::Time => f.pad("time"),
            Self::Instant => f.pad("instant"),
        }
    }
}

impl FromStr for TimeReader {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let name = text.trim().to_lowercase().replace('_', "-");
        let name = match name.strip_prefix("clock-").unwrap_or(&name) {
            "counter" | "tsc" => "rdtsc",
            other => other,
        };
        Self::all().find(|reader| reader.to_string() == name).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(|reader| reader.to_string()).collect();
            ValueError::new(text, format!("is not a clock; choose from {}", names.join(", ")))
        })
    }
}

impl From<TimeReader> for String {
    fn from(reader: TimeReader) -> Self {
        reader.to_string()
    }
}

impl TryFrom<String> for TimeReader {
    type Error = ValueError;

    fn try_from(name: String) -> Result<Self, ValueError> {
        name.parse()
    }
}
