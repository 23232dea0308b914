//! Findings from comparing CPUs with each other: a shift, or a drift. Each group of like CPUs gets its own.

use super::grouping::group_alike;
use super::shifts::CpuShift;
use super::whole_run::WholeRun;
use crate::app::base::id::{FindingId, Severity};
use crate::app::diagnosis::evidence::relative_steps::PastShift;
use crate::app::diagnosis::evidence::trend::ShiftTrend;
use crate::app::run::measured::Measured;
use crate::app::run::measurements::Measurements;
use crate::app::run::settings::Scope;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::units::Nanos;

#[derive(Clone, Debug, PartialEq)]
pub struct BetweenCpusFinding {
    pub cpus: CpuSet,
    pub kind: Disagreement,
    /// When time was first seen to go back for it.
    pub first_seen_at: Option<Nanos>,
    /// The CPUs met too briefly to tell a shift from a drift or a step.
    pub is_unsettled: bool,
    pub is_worth_retrying: bool,
    /// It is a constant shift, proved to be within what the user accepts.
    pub is_accepted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Disagreement {
    Shift {
        /// The CPU that is furthest off.
        worst: CpuShift,
        /// The shifts that suit all the CPUs, if any do.
        common: Option<Interval>,
    },
    /// A shift from the start of the run, which a step has since changed.
    PastShift(PastShift),
    Drift {
        /// The CPU whose drift is proved to be the fastest, and its bounds in ticks per nanosecond.
        cpu: CpuId,
        slopes: RealInterval,
        /// When its rate changed, if that was during the run.
        began_at: Option<Nanos>,
    },
}

impl BetweenCpusFinding {
    pub fn id(&self) -> FindingId {
        match self.kind {
            Disagreement::Shift { .. } | Disagreement::PastShift(_) => FindingId::CpuShift,
            Disagreement::Drift { .. } => FindingId::CpuDrift,
        }
    }

    pub fn severity(&self) -> Severity {
        if self.is_accepted { Severity::Info } else { Severity::Fail }
    }

    fn about<'a>(
        members: impl Iterator<Item = &'a CpuShift> + Clone,
        kind: Disagreement,
        measured: &Measured,
    ) -> Self {
        let is_unsettled = members.clone().all(|shift| !shift.trend_is_settled);
        let needs_trend =
            measured.settings.scope == Scope::Everything || measured.settings.limits.accept_shift.is_some();
        Self {
            cpus: members
                .clone()
                .flat_map(|shift| [shift.cpu].into_iter().chain(shift.in_doubt_with))
                .collect(),
            kind,
            first_seen_at: members.filter_map(|shift| shift.first_violation_at).min(),
            is_unsettled,
            is_worth_retrying: is_unsettled && needs_trend,
            is_accepted: false,
        }
    }
}

pub fn find(measurements: &Measurements, measured: &Measured, run: &WholeRun) -> Vec<BetweenCpusFinding> {
    let mut findings = shifts(measurements, measured, run);
    accept(&mut findings, measured);
    let shifted_now: CpuSet = findings.iter().flat_map(|finding| finding.cpus.iter()).collect();
    findings.extend(past_shifts(measurements, &shifted_now));
    findings.extend(drifts(measurements, measured));
    findings
}

/// A CPU that a step or a change of rate has put where it is has a finding for that.
fn shifts(measurements: &Measurements, measured: &Measured, run: &WholeRun) -> Vec<BetweenCpusFinding> {
    let moved = run.episodes.moved_against(measured.shifts.reference, &measured.shifts.cpus(|_| true));
    let is_shifted = |shift: &&CpuShift| {
        let changed_rate =
            measurements.counters.get(&shift.cpu).is_some_and(|counter| counter.rate_change.is_some());
        match shift.trend {
            _ if !shift.blamed || moved.contains(shift.cpu) => false,
            ShiftTrend::Steady => true,
            ShiftTrend::Step { .. } => !changed_rate,
            ShiftTrend::Drift { .. } => false,
        }
    };
    let mut shifted: Vec<_> = measured.shifts.per_cpu.iter().filter(is_shifted).collect();
    // Narrow bounds first, so that one wide interval cannot join two groups.
    shifted.sort_by_key(|shift| shift.interval.map_or(i64::MAX, Interval::width));
    let is_alike = |a: &&CpuShift, b: &&CpuShift| {
        a.interval.zip(b.interval).map_or(a.interval == b.interval, |(a, b)| a.distance(b) == 0)
    };
    let size = |shift: &CpuShift| shift.interval.map(|interval| interval.middle().unsigned_abs());
    let mut groups = group_alike(shifted, is_alike);
    groups.sort_by_key(|group| std::cmp::Reverse(size(group[0])));
    let finding = |group: Vec<&CpuShift>| {
        let worst = **group.iter().max_by_key(|shift| size(shift))?;
        let common = worst.interval.and_then(|any| {
            group.iter().filter_map(|shift| shift.interval).try_fold(any, Interval::intersect)
        });
        Some(BetweenCpusFinding::about(group.into_iter(), Disagreement::Shift { worst, common }, measured))
    };
    groups.into_iter().filter_map(finding).collect()
}

/// Accepts each constant shift that keeps all the CPUs accepted so far within the user's limit of each other.
fn accept(shifts: &mut [BetweenCpusFinding], measured: &Measured) {
    let Some(limit) = measured.settings.limits.accept_shift else { return };
    let is_within = |ticks: i64| measured.nanos_at_most(ticks).is_some_and(|nanos| nanos <= limit as f64);
    let per_cpu = &measured.shifts.per_cpu;
    let mut accepted = per_cpu
        .iter()
        .filter(|shift| !shift.blamed)
        .filter_map(|shift| shift.interval)
        .fold(Interval::default(), Interval::hull);
    for finding in shifts.iter_mut().rev() {
        let mut members = per_cpu.iter().filter(|shift| finding.cpus.contains(shift.cpu));
        let with_them = members.try_fold(accepted, |all, shift| {
            shift
                .interval
                .filter(|_| shift.trend == ShiftTrend::Steady && shift.trend_is_settled)
                .map(|own| all.hull(own))
        });
        if let Some(all) = with_them
            .filter(|all| is_within(all.width()) || measured.shifts.worst_pair.is_some_and(is_within))
        {
            (finding.is_accepted, accepted) = (true, all);
        }
    }
}

fn past_shifts(
    measurements: &Measurements,
    shifted_now: &CpuSet,
) -> impl Iterator<Item = BetweenCpusFinding> + use<> {
    let past = measurements
        .past_shifts
        .iter()
        .map(|(&cpu, &shift)| (cpu, shift))
        .filter(|&(cpu, _)| !shifted_now.contains(cpu));
    let finding = |group: Vec<(CpuId, PastShift)>| {
        let interval =
            group.iter().map(|(_, shift)| shift.interval).fold(group[0].1.interval, Interval::hull);
        BetweenCpusFinding {
            cpus: group.iter().map(|&(cpu, _)| cpu).collect(),
            kind: Disagreement::PastShift(PastShift { interval, ..group[0].1 }),
            first_seen_at: None,
            is_unsettled: false,
            is_worth_retrying: false,
            is_accepted: false,
        }
    };
    group_alike(past, |(_, a), (_, b)| a.interval.distance(b.interval) == 0).into_iter().map(finding)
}

struct Drifting<'a> {
    shift: &'a CpuShift,
    slopes: RealInterval,
}

impl Drifting<'_> {
    /// The slope that it has at least, either way.
    fn proved(&self) -> f64 {
        self.slopes.low.max(-self.slopes.high)
    }
}

fn drifts(measurements: &Measurements, measured: &Measured) -> Vec<BetweenCpusFinding> {
    let blamed = measured.shifts.per_cpu.iter().filter(|shift| shift.blamed);
    let mut drifting = Vec::from_iter(blamed.filter_map(|shift| match shift.trend {
        ShiftTrend::Drift { slowest, fastest } => {
            Some(Drifting { shift, slopes: RealInterval { low: slowest, high: fastest } })
        }
        _ => None,
    }));
    drifting.sort_by(|a, b| (a.slopes.high - a.slopes.low).total_cmp(&(b.slopes.high - b.slopes.low)));
    let mut groups = group_alike(drifting, |a, b| a.slopes.intersect(b.slopes).is_some());
    groups.sort_by(|a, b| b[0].proved().total_cmp(&a[0].proved()));
    let finding = |group: Vec<Drifting>| {
        let fastest = group.iter().max_by(|a, b| a.proved().total_cmp(&b.proved()))?;
        let (cpu, slopes) = (fastest.shift.cpu, fastest.slopes);
        let began_at = measurements.counters.get(&cpu).and_then(|counter| Some(counter.rate_change?.at));
        Some(BetweenCpusFinding::about(
            group.iter().map(|member| member.shift),
            Disagreement::Drift { cpu, slopes, began_at },
            measured,
        ))
    };
    groups.into_iter().filter_map(finding).collect()
}
