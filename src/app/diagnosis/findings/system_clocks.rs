//! Findings about the system clocks.

use crate::app::base::id::{FindingId, Severity};
use crate::app::base::time_reader::TimeReader;
use crate::app::cost::evidence::Path;
use crate::app::diagnosis::evidence::system_clocks::{BackwardClock, Slew, WallSteps};
use crate::app::run::measured::Measured;
use crate::app::run::measurements::{ClocksourceChange, Measurements};
use crate::counter::clocksource::Clocksource;
use crate::counter::system_clock::SystemClock;

/// The most that NTP's frequency correction may be.
const USUAL_SLEW_PPM: f64 = 500.0;
/// Five times what any time daemon can ask of the kernel. A larger difference of rates is a step.
const LEAP_PPM: f64 = 510_000.0;

#[derive(Clone, Debug, PartialEq)]
pub enum SystemClockFinding {
    WentBack(BackwardClock),
    /// It went back between CPUs because it is made from their counters, whose faults have findings of their own.
    FollowsCounters {
        backward: BackwardClock,
        is_accepted: bool,
    },
    WallJumped(WallSteps),
    /// The medians of `clock_gettime` as programs call it, and by a forced system call.
    Slow {
        usual_nanos: f64,
        forced_nanos: f64,
    },
    ClocksourceChanged {
        change: ClocksourceChange,
        now: Clocksource,
    },
    RatesDiffer(Slew),
    MonotonicLeapt(Slew),
}

impl SystemClockFinding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::WallJumped(_) => FindingId::WallClockJump,
            Self::WentBack(_) | Self::FollowsCounters { .. } => FindingId::ClockBackwards,
            Self::Slow { .. } => FindingId::SlowClock,
            Self::ClocksourceChanged { .. } => FindingId::ClocksourceChanged,
            Self::RatesDiffer(_) | Self::MonotonicLeapt(_) => FindingId::ClockRatesDiffer,
        }
    }

    pub fn severity(&self) -> Severity {
        if let Self::FollowsCounters { is_accepted: true, .. } = self {
            Severity::Info
        } else {
            self.id().severity()
        }
    }
}

/// `counters` is the gravest severity among the findings about the counters, if there are any.
pub fn find(
    measurements: &Measurements,
    measured: &Measured,
    counters: Option<Severity>,
) -> Vec<SystemClockFinding> {
    let change = measurements.clocksource_change.clone().zip(measured.host.facts.clocksource.clone());
    let findings = [
        measurements.clocks.backward_on_one_cpu.map(SystemClockFinding::WentBack),
        went_back_between_cpus(measurements, measured, counters),
        measurements.clocks.wall_jumps.map(SystemClockFinding::WallJumped),
        slow_clock(measured),
        change.map(|(change, now)| SystemClockFinding::ClocksourceChanged { change, now }),
        measurements.clocks.worst_slew.and_then(rates_differ),
    ];
    findings.into_iter().flatten().collect()
}

fn went_back_between_cpus(
    measurements: &Measurements,
    measured: &Measured,
    counters: Option<Severity>,
) -> Option<SystemClockFinding> {
    let backward = measurements.clocks.backward_between_cpus?;
    let first_clocksource = measurements.clocksource_change.as_ref().map(|change| &change.first);
    let was_on_counter =
        first_clocksource.into_iter().chain(&measured.host.facts.clocksource).any(Clocksource::is_counter);
    let is_within_limit =
        measured.settings.limits.accept_shift.is_some_and(|limit| backward.worst <= limit.unsigned_abs());
    match counters.filter(|_| was_on_counter) {
        // One step of the clock shows on one CPU and between CPUs alike.
        _ if measurements.clocks.backward_on_one_cpu.is_some() => None,
        Some(severity) => Some(SystemClockFinding::FollowsCounters {
            backward,
            is_accepted: severity == Severity::Info && is_within_limit,
        }),
        None => Some(SystemClockFinding::WentBack(backward)),
    }
}

fn slow_clock(measured: &Measured) -> Option<SystemClockFinding> {
    let usual = measured.cost_of(TimeReader::MONOTONIC)?;
    let forced = measured.cost_of(TimeReader::Syscall(SystemClock::Monotonic))?;
    (usual.path == Path::Syscall)
        .then_some(SystemClockFinding::Slow { usual_nanos: usual.median, forced_nanos: forced.median })
}

fn rates_differ(slew: Slew) -> Option<SystemClockFinding> {
    let finding = if slew.ppm > LEAP_PPM {
        SystemClockFinding::MonotonicLeapt
    } else {
        SystemClockFinding::RatesDiffer
    };
    (slew.proved_ppm() > USUAL_SLEW_PPM).then_some(finding(slew))
}
