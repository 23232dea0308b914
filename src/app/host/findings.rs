//! Findings that inform and leave the verdict alone.

use super::observation::TimeNamespace;
use crate::app::base::id::FindingId;
use crate::app::diagnosis::evidence::system_clocks::WallSteps;
use crate::app::run::measured::Measured;
use crate::app::run::measurements::{CounterAsleep, Measurements};
use crate::app::run::settings::Scope;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::Nanos;

/// A counter whose step is longer than a read costs often gives equal reads.
const COARSE_STEP_NS: f64 = 15.0;

#[derive(Clone, Debug, PartialEq)]
pub enum ContextFinding {
    Suspended {
        count: u64,
        total: Nanos,
        counter: Option<CounterAsleep>,
    },
    WallClockStep(WallSteps),
    /// The kernel will insert one at midnight UTC, or else delete one.
    LeapSecond {
        is_inserted: bool,
    },
    CpuSetChanged {
        left: CpuSet,
        joined: CpuSet,
    },
    PartialCoverage {
        untested: CpuSet,
    },
    CoarseCounter {
        step_ticks: u32,
        step_nanos: f64,
        hz: f64,
    },
    NotInvariant,
    VirtualMachine,
    TimeNamespace(TimeNamespace),
    KernelLogUnreadable,
    CircularReference(Clocksource),
}

impl ContextFinding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::Suspended { .. } => FindingId::Suspended,
            Self::WallClockStep(_) => FindingId::WallClockStep,
            Self::LeapSecond { .. } => FindingId::LeapSecond,
            Self::CpuSetChanged { .. } => FindingId::CpuSetChanged,
            Self::PartialCoverage { .. } => FindingId::PartialCoverage,
            Self::CoarseCounter { .. } => FindingId::CoarseCounter,
            Self::NotInvariant => FindingId::NotInvariant,
            Self::VirtualMachine => FindingId::VirtualMachine,
            Self::TimeNamespace(_) => FindingId::TimeNamespace,
            Self::KernelLogUnreadable => FindingId::KernelLogUnreadable,
            Self::CircularReference(_) => FindingId::CircularReference,
        }
    }

    pub fn cpus(&self) -> CpuSet {
        match self {
            Self::CpuSetChanged { left, joined } => left.union(joined),
            Self::PartialCoverage { untested } => untested.clone(),
            _ => CpuSet::default(),
        }
    }
}

pub fn find(measurements: &Measurements, measured: &Measured) -> Vec<ContextFinding> {
    let (suspends, facts) = (&measurements.suspends, &measured.host.facts);
    let (left, joined) = (measurements.cpus_gone.clone(), measurements.cpus_come.clone());
    let findings = [
        (suspends.count > 0).then_some(ContextFinding::Suspended {
            count: suspends.count,
            total: suspends.total,
            counter: suspends.counter,
        }),
        measurements.clocks.wall_steps.map(ContextFinding::WallClockStep),
        (!left.is_empty() || !joined.is_empty()).then_some(ContextFinding::CpuSetChanged { left, joined }),
        (facts.ntp.filter(|ntp| ntp.pending_leap_s != 0))
            .map(|ntp| ContextFinding::LeapSecond { is_inserted: ntp.pending_leap_s > 0 }),
        partial_coverage(measured),
        coarse_counter(measured),
        (facts.invariant == Some(false)).then_some(ContextFinding::NotInvariant),
        facts.virtual_machine.then_some(ContextFinding::VirtualMachine),
        facts.time_namespace.map(ContextFinding::TimeNamespace),
        unreadable_log(measured),
        circular_reference(measured),
    ];
    findings.into_iter().flatten().collect()
}

fn partial_coverage(measured: &Measured) -> Option<ContextFinding> {
    let untested: CpuSet = measured.coverage.untested.iter().map(|untested| untested.cpu).collect();
    (!untested.is_empty() && measured.settings.scope.covers(Scope::Shift))
        .then_some(ContextFinding::PartialCoverage { untested })
}

fn coarse_counter(measured: &Measured) -> Option<ContextFinding> {
    let (step_ticks, hz) = measured.counter_step.zip(measured.hz)?;
    let step_nanos = measured.nanos(step_ticks.into()).filter(|&nanos| nanos > COARSE_STEP_NS)?;
    Some(ContextFinding::CoarseCounter { step_ticks, step_nanos, hz })
}

fn unreadable_log(measured: &Measured) -> Option<ContextFinding> {
    let is_real_machine = measured.provenance.scenario.is_none();
    let is_missing = measured.host.facts.kernel_log.as_ref().is_none_or(Vec::is_empty);
    (is_real_machine && is_missing && measured.settings.scope == Scope::Everything)
        .then_some(ContextFinding::KernelLogUnreadable)
}

fn circular_reference(measured: &Measured) -> Option<ContextFinding> {
    let shows_frequency =
        measured.calibration().is_some() && !matches!(measured.settings.scope, Scope::Shift | Scope::Cost);
    let clocksource = measured.host.facts.clocksource.clone()?;
    (shows_frequency && measured.is_circular() != Some(false))
        .then_some(ContextFinding::CircularReference(clocksource))
}
