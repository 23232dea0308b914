//! What a clock says about itself.

use std::fmt;
use std::time::Duration;

use super::check_result::{Error, Reliability};
use super::incident::IncidentKind;
use crate::counter::units::{Nanos, saturating_nanos};

/// Where a [`Clock`](crate::Clock) takes its time from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The processor's counter (the TSC, `cntvct_el0` or the time base), whenever reads come often enough to gain by it.
    Counter,
    /// `CLOCK_MONOTONIC`, or the standard library's clock on a system whose counter the library does not read.
    System,
    /// A [`Mock`](crate::Mock).
    Mock,
}

/// Why a [`Clock`](crate::Clock) has its [`Source`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The counter passed the check.
    Passed(Reliability),
    /// The counter is trusted because the check was skipped.
    Unchecked,
    /// The counter is unfit: time went back between CPUs.
    Shifted(Reliability),
    /// The counter is unavailable or inconsistent, or could not be shown to be fit.
    Unproven(Error),
    /// The system clock or a mock was asked for.
    Requested,
    /// The [global clock](crate::Clock::global) compares each CPU's counter with the system clock before it uses it.
    Compared,
    /// The global clock cannot check the counter by itself: the system clock is too slow, as on `hpet`, or a thread
    /// cannot tell its CPU cheaply. [`Builder::install`](crate::Builder::install) can.
    NotComparable,
    /// The global clock's first comparisons were disturbed, and have given no rate yet.
    Checking,
    /// The clock was on the counter, and has left it for good after this incident.
    Abandoned(IncidentKind),
}

impl Reason {
    pub(super) fn is_for_counter(&self) -> bool {
        matches!(self, Self::Passed(_) | Self::Unchecked | Self::Compared)
    }

    /// The bound between CPUs that the check proved.
    pub(super) fn between_cpus(&self) -> Option<Nanos> {
        if let Self::Passed(found) = self { found.max_shift.map(saturating_nanos) } else { None }
    }
}

/// How wrong a [`Clock`](crate::Clock) on the counter can be.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Uncertainty {
    /// The most that readings on two checked CPUs disagree. `None` if no two were compared.
    pub between_cpus: Option<Duration>,
    /// The error of the rate, in nanoseconds a second. It holds in 95% of runs.
    pub rate_ppb: f64,
    /// How far the clock, and the readings just taken from it, may be from `CLOCK_MONOTONIC`.
    pub from_reference: Duration,
    /// The most that a later fault can move a reading, either way, before the clock notices: one window and
    /// what the CPUs may differ by. Time never goes back by more. Only a counter that stands still can make a reading older.
    pub unnoticed_fault: Duration,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Counter => "counter",
            Self::System => "system clock",
            Self::Mock => "mock",
        })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed(found) | Self::Shifted(found) => found.fmt(f),
            Self::Unchecked => f.write_str("the check was skipped"),
            Self::Unproven(error) => error.fmt(f),
            Self::Requested => f.write_str("it was asked for"),
            Self::Compared => {
                f.write_str("each CPU's counter is compared with the system clock before it is used")
            }
            Self::NotComparable => {
                f.write_str("the counter cannot be checked here without a check of all CPUs")
            }
            Self::Checking => f.write_str("the counter is still being checked"),
            Self::Abandoned(cause) => cause.fmt(f),
        }
    }
}
