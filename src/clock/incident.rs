//! What can happen to the counter while a clock runs.

use std::fmt;
use std::time::Duration;

use super::instant::Instant;
use super::show;

/// Something that a [`Clock`](crate::Clock) noticed when it compared the counter with the system clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incident {
    /// When it was noticed, which is before the counter was used again.
    pub at: Instant,
    /// What it was.
    pub kind: IncidentKind,
}

/// The kinds of [`Incident`]. The clock corrects for the first four, and leaves the counter after the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IncidentKind {
    /// The counter moved against the system clock.
    #[non_exhaustive]
    Jump {
        /// How far ahead, or below zero how far back.
        nanos: i64,
    },
    /// The counter started again from zero.
    Restart,
    /// The machine was suspended. Like `CLOCK_MONOTONIC`, the clock leaves that time out.
    #[non_exhaustive]
    Suspend {
        /// For how long.
        duration: Duration,
    },
    /// The counter runs at another rate against the system clock.
    #[non_exhaustive]
    RateChange {
        /// How much faster, or below zero slower, in parts per billion.
        ppb: i64,
    },
    /// A jump that one CPU showed was not there on another. Either of them may be the one at fault.
    #[non_exhaustive]
    CpusOutOfStep {
        /// The two CPUs.
        cpus: [u32; 2],
        /// How far apart their counters are.
        by: Duration,
    },
    /// The system clock itself went back, as it does when the kernel reads counters that are out of step.
    #[non_exhaustive]
    SystemClockWentBack {
        /// How far.
        by: Duration,
    },
    /// The counter had too many faults within a minute.
    RepeatedFaults,
}

impl fmt::Display for IncidentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |duration: Duration| show::time(duration.as_nanos() as f64);
        match *self {
            Self::Jump { nanos } => {
                let direction = if nanos > 0 { "ahead" } else { "back" };
                write!(f, "the counter jumped {direction} by {}", show::time(nanos.unsigned_abs() as f64))
            }
            Self::Restart => f.write_str("the counter restarted"),
            Self::Suspend { duration } => write!(f, "the machine was suspended for {}", time(duration)),
            Self::RateChange { ppb } => {
                let direction = if ppb > 0 { "rose" } else { "fell" };
                write!(f, "the counter's rate {direction} by {}", show::rate(ppb.unsigned_abs() as f64 / 1e3))
            }
            Self::CpusOutOfStep { cpus: [one, other], by } => {
                write!(f, "CPUs {one} and {other} fell out of step by {}", time(by))
            }
            Self::SystemClockWentBack { by } => write!(f, "the system clock went back by {}", time(by)),
            Self::RepeatedFaults => f.write_str("the counter had too many faults within a minute"),
        }
    }
}
