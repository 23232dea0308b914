//! Findings about the system clocks.

use crate::app::base::id::{FindingId, Severity};
use crate::app::base::time_reader::TimeReader;
use crate::app::cost::evidence::Path;
use crate::app::diagnosis::evidence::system_clocks::{BackwardClock, Slew, USUAL_SLEW_PPM, WallSteps};
use crate::app::diagnosis::ledger::ClockPause;
use crate::app::diagnosis::tuning::SLACK;
use crate::app::run::measured::Measured;
use crate::app::run::measurements::{ClocksourceChange, Measurements};
use crate::app::true_time::evidence::steering::Steering;
use crate::counter::clocksource::Clocksource;
use crate::counter::system_clock::SystemClock;

#[derive(Clone, Debug, PartialEq)]
pub enum SystemClockFinding {
    /// A clock that promises order broke it.
    WentBack(BackwardClock),
    /// It went back because it is made from their counters, whose faults have findings of their own.
    FollowsCounters { backward: BackwardClock, is_accepted: bool },
    /// The monotonic clocks paused.
    StoodStill { pause: ClockPause, follows_counters: bool },
    /// Wall time was set back, or far ahead.
    WallJumped(WallSteps),
    /// The medians of `clock_gettime` as programs call it, and by a forced system call.
    Slow { usual_nanos: f64, forced_nanos: f64 },
    /// The kernel switched during the run.
    ClocksourceChanged { change: ClocksourceChange, now: Clocksource },
    /// MONOTONIC is slewed by more than a frequency correction can be.
    RatesDiffer(Slew),
    /// The same, as the kernel foretold for an offset that a time daemon is slewing out.
    DaemonSlews(Slew),
    /// MONOTONIC gained or lost at once.
    MonotonicLeapt(Slew),
}

impl SystemClockFinding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::WallJumped(_) => FindingId::WallClockJump,
            Self::WentBack(_) | Self::FollowsCounters { .. } => FindingId::ClockBackwards,
            Self::StoodStill { .. } => FindingId::ClockStuck,
            Self::Slow { .. } => FindingId::SlowClock,
            Self::ClocksourceChanged { .. } => FindingId::ClocksourceChanged,
            Self::RatesDiffer(_) | Self::DaemonSlews(_) | Self::MonotonicLeapt(_) => {
                FindingId::ClockRatesDiffer
            }
        }
    }

    pub fn severity(&self) -> Severity {
        let is_harmless =
            matches!(self, Self::FollowsCounters { is_accepted: true, .. } | Self::DaemonSlews(_));
        if is_harmless { Severity::Info } else { self.id().severity() }
    }
}

/// `counters` is the gravest severity among the findings about the counters, if there are any.
pub fn find(
    measurements: &Measurements,
    measured: &Measured,
    counters: Option<Severity>,
    pause: Option<ClockPause>,
    steering: &Steering,
) -> Vec<SystemClockFinding> {
    let first_clocksource = measurements.clocksource_change.as_ref().map(|change| &change.first);
    let was_on_counter =
        first_clocksource.into_iter().chain(&measured.host.facts.clocksource).any(Clocksource::is_counter);
    let counters = if was_on_counter { counters } else { None };
    let (slew, leap) = measurements.clocks.slew_and_leap();
    let slew = slew.filter(|slew| slew.proved_ppm() > USUAL_SLEW_PPM);
    let change = measurements.clocksource_change.clone().zip(measured.host.facts.clocksource.clone());
    let findings = [
        went_back(measurements, measured, counters),
        pause.map(|pause| SystemClockFinding::StoodStill {
            pause,
            follows_counters: counters == Some(Severity::Fail) && !pause.is_confirmed_by_wall_time,
        }),
        measurements.clocks.wall_jumps.map(SystemClockFinding::WallJumped),
        slow_clock(measured),
        change.map(|(change, now)| SystemClockFinding::ClocksourceChanged { change, now }),
        leap.map(SystemClockFinding::MonotonicLeapt),
        slew.map(|slew| match steering.is_daemons_slew(slew.ppm) {
            true => SystemClockFinding::DaemonSlews(slew),
            false => SystemClockFinding::RatesDiffer(slew),
        }),
    ];
    findings.into_iter().flatten().collect()
}

fn went_back(
    measurements: &Measurements,
    measured: &Measured,
    counters: Option<Severity>,
) -> Option<SystemClockFinding> {
    // One step of the clock shows on one CPU and between CPUs alike.
    let (on_one_cpu, between_cpus) =
        (measurements.clocks.backward_on_one_cpu, measurements.clocks.backward_between_cpus);
    let backward = on_one_cpu.or(between_cpus)?;
    let is_within_limit =
        measured.settings.limits.accept_shift.is_some_and(|limit| backward.worst <= limit.unsigned_abs());
    // The clock cannot have gone back with the counters by more than they did.
    let worst_read = measurements.order.worst.map_or(0, |worst| worst.size());
    let furthest =
        measured.nanos_at_most(worst_read.max(measured.worst_pair_ever.map_or(0, i64::saturating_abs)));
    let is_of_their_size = furthest.is_none_or(|nanos| backward.worst as f64 <= SLACK * nanos);
    let is_accepted = counters == Some(Severity::Info) && is_within_limit;
    Some(match counters.is_some() && (on_one_cpu.is_none() || is_of_their_size) {
        true => SystemClockFinding::FollowsCounters { backward, is_accepted },
        false => SystemClockFinding::WentBack(backward),
    })
}

fn slow_clock(measured: &Measured) -> Option<SystemClockFinding> {
    let usual = measured.cost_of(TimeReader::MONOTONIC)?;
    let forced = measured.cost_of(TimeReader::Syscall(SystemClock::Monotonic))?;
    (usual.path == Path::Syscall)
        .then_some(SystemClockFinding::Slow { usual_nanos: usual.median, forced_nanos: forced.median })
}
