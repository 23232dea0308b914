//! What is missing for a pass. A pass needs evidence; the absence of a fault is not enough.

use super::evidence::Evidence;
use super::measured::Measured;
use super::settings::Scope;
use crate::app::base::id::{FindingId, Verdict};
use crate::app::base::time_reader::TimeReader;
use crate::app::host::observation::Omission;
use crate::counter::cpu_set::CpuSet;
use crate::counter::methods::ShiftMethod;
use crate::counter::units::{Nanos, SECOND};

/// Bursts that each CPU needs on its own, so that its rate and its order have been seen.
pub const FEWEST_BURSTS: u64 = 3;
/// A CPU that has not answered for this long is no longer vouched for.
const STALE_AFTER: Nanos = 3 * SECOND;
/// One percent. Even a counter that moves in microseconds is calibrated a hundred times better.
const WIDEST_USEFUL_ERROR_PPB: f64 = 1e7;

#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    CounterUnavailable {
        reason: String,
    },
    NoCpu,
    /// The workers on these CPUs finished too few bursts, none for most of the run, or none lately.
    Silent(CpuSet),
    /// No chain of measured pairs joins these CPUs to the rest.
    Unjoined(CpuSet),
    /// Only one CPU was probed, of this many that are online.
    SingleCpu {
        online: usize,
    },
    NoBound,
    /// The bound between CPUs is wider than the tolerance.
    TooWide {
        ticks: i64,
        nanos: f64,
        method: ShiftMethod,
    },
    NoFrequency,
    /// The error bar of the frequency is so wide that the figure says nothing.
    VagueFrequency {
        error_ppb: f64,
    },
    NoCost,
    /// The recorded run had this verdict, which what its recording has kept does not bear out.
    Unrecorded(Verdict),
}

impl Gap {
    pub fn id(&self) -> FindingId {
        match self {
            Self::CounterUnavailable { .. } => FindingId::CounterUnavailable,
            _ => FindingId::TooLittleEvidence,
        }
    }

    pub fn cpus(&self) -> CpuSet {
        match self {
            Self::Silent(cpus) | Self::Unjoined(cpus) => cpus.clone(),
            _ => CpuSet::default(),
        }
    }

    pub fn is_worth_retrying(&self) -> bool {
        // A thread takes as long to move between CPUs however often it is tried.
        !matches!(
            self,
            Self::CounterUnavailable { .. }
                | Self::SingleCpu { .. }
                | Self::TooWide { method: ShiftMethod::Switch, .. }
        )
    }
}

/// A replay must not be milder than its run for want of what was dropped. `replayed` is its verdict otherwise.
pub fn unrecorded(evidence: &Evidence, replayed: Verdict) -> Option<Gap> {
    (evidence.recorded_verdict > replayed).then_some(Gap::Unrecorded(evidence.recorded_verdict))
}

/// The first thing that is missing. After a fail, only CPUs that nothing is known about are worth naming.
pub fn find(evidence: &Evidence, measured: &Measured, has_failed: bool) -> Option<Gap> {
    if let Some(reason) = &evidence.unavailable {
        return Some(Gap::CounterUnavailable { reason: reason.clone() });
    }
    let compares_cpus = measured.settings.scope.covers(Scope::Shift);
    let unseen_cpus = || {
        silent(evidence, measured, has_failed)
            .or_else(|| unjoined(measured).filter(|_| !has_failed))
            .or_else(|| single_cpu(measured))
    };
    let missing_figure = || too_wide(measured).filter(|_| compares_cpus).or_else(|| unmeasured(measured));
    // A CPU that was watched for stalls at first, and then fell silent, has not passed either.
    let fell_silent = || {
        let cpus = measured.observed.per_cpu.iter().filter(|seen| seen.is_silent && seen.share > 0.0);
        let cpus: CpuSet = cpus.map(|seen| seen.cpu).collect();
        (measured.settings.scope == Scope::Stalls && !cpus.is_empty()).then_some(Gap::Silent(cpus))
    };
    unseen_cpus()
        .filter(|_| compares_cpus)
        .or_else(fell_silent)
        .or_else(|| missing_figure().filter(|_| !has_failed))
}

fn silent(evidence: &Evidence, measured: &Measured, has_failed: bool) -> Option<Gap> {
    let tested = &evidence.coverage.tested;
    let absent: CpuSet =
        measured.observed.per_cpu.iter().filter(|seen| seen.is_silent).map(|seen| seen.cpu).collect();
    // If all were absent, the run itself was held up, as by a counter that halts. After a fail, that sets no CPU apart.
    let absent = if has_failed && tested.without(&absent).is_empty() { CpuSet::default() } else { absent };
    let silent = tested.filter(|cpu| {
        let counter = evidence.measurements.ledger.counters.get(cpu);
        absent.contains(cpu)
            || counter.is_none_or(|counter| {
                counter.bursts < FEWEST_BURSTS || evidence.now - counter.heard_at > STALE_AFTER
            })
    });
    if tested.is_empty() { Some(Gap::NoCpu) } else { (!silent.is_empty()).then_some(Gap::Silent(silent)) }
}

fn unjoined(measured: &Measured) -> Option<Gap> {
    let (tested, unbounded) =
        (&measured.coverage.tested, measured.shifts.cpus(|shift| shift.interval.is_none()));
    match unbounded.len() {
        count if count == 0 || tested.len() < 2 => None,
        // The reference has met nobody, so it is no better known than the rest.
        count if count + 1 == tested.len() => Some(Gap::Unjoined(tested.clone())),
        _ => Some(Gap::Unjoined(unbounded)),
    }
}

fn single_cpu(measured: &Measured) -> Option<Gap> {
    let others =
        measured.coverage.untested.iter().filter(|untested| untested.reason != Omission::Offline).count();
    (measured.shifts.per_cpu.len() == 1 && others > 0).then_some(Gap::SingleCpu { online: others + 1 })
}

fn too_wide(measured: &Measured) -> Option<Gap> {
    let shifts = Some(&measured.shifts).filter(|shifts| shifts.per_cpu.len() > 1)?;
    let Some((ticks, nanos)) =
        shifts.worst_pair.and_then(|ticks| Some((ticks, measured.nanos_at_most(ticks)?)))
    else {
        return Some(Gap::NoBound);
    };
    // With CPUs outside the majority and no fail, the user has accepted their shifts.
    let is_accepted = shifts.per_cpu.iter().any(|shift| shift.is_outsider);
    (nanos > measured.settings.tolerance as f64 && !is_accepted).then_some(Gap::TooWide {
        ticks,
        nanos,
        method: shifts.method,
    })
}

fn unmeasured(measured: &Measured) -> Option<Gap> {
    let scope = measured.settings.scope;
    if scope.covers(Scope::Calibration) {
        let Some(calibration) = measured.calibration() else { return Some(Gap::NoFrequency) };
        let error_ppb = calibration.estimate.error_ppb;
        if error_ppb > WIDEST_USEFUL_ERROR_PPB {
            return Some(Gap::VagueFrequency { error_ppb });
        }
    }
    let has_cost = measured.cost_of(TimeReader::MONOTONIC).is_some();
    (scope.covers(Scope::Cost) && !has_cost).then_some(Gap::NoCost)
}
