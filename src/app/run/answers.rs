//! Answers to what users came to ask.

use super::finding::Finding;
use super::gaps::Gap;
use super::measured::Measured;
use super::measurements::Measurements;
use super::settings::Scope;
use crate::app::base::id::{FindingId, Severity};
use crate::app::base::time_reader::TimeReader;
use crate::app::cost::evidence::Path;
use crate::app::diagnosis::findings::fault::Trouble;
use crate::app::diagnosis::findings::system_clocks::SystemClockFinding;
use crate::app::true_time::findings::TrueTime;
use crate::counter::cpu_set::CpuSet;

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub question: Question,
    pub reply: Reply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// May the raw counter be used on one CPU?
    OneCpu,
    /// May it be compared across CPUs?
    AcrossCpus,
    /// Is `clock_gettime` in order across CPUs?
    OrderedClock,
    /// Is `clock_gettime` fast?
    FastClock,
    /// Do the clocks keep true time?
    TrueTime,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    TooLittleEvidence,
    Steady {
        hz: f64,
        proviso: Option<Proviso>,
    },
    UnfitOn {
        cpus: CpuSet,
        because: FindingId,
    },
    AgreeWithin {
        ticks: i64,
    },
    OnlyOneCpu,
    /// Bounds in ticks.
    DifferBy {
        at_worst: Option<i64>,
        now: Option<i64>,
    },
    DriftApart,
    SomeCounterUnfit {
        because: FindingId,
    },
    InOrder {
        reads: u64,
    },
    WentBack {
        nanos: u64,
        follows_counters: bool,
    },
    /// It is made from counters that are at fault, and was not caught going back.
    RestsOnFaultyCounters,
    /// It stood still or stepped back between two looks.
    LostTime {
        nanos: f64,
    },
    Costs {
        nanos: f64,
        path: Path,
    },
    /// The snapshot's `true_time` has the figures.
    ByWitnesses {
        yes: Option<bool>,
    },
}

/// What a user of one CPU's counter must do, since the CPUs disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proviso {
    PinTheThread,
    CalibrateEachCpu,
}

impl Reply {
    /// `None` if the evidence does not say.
    pub fn yes(&self) -> Option<bool> {
        match self {
            Self::TooLittleEvidence | Self::RestsOnFaultyCounters | Self::LostTime { .. } => None,
            Self::Steady { .. } | Self::AgreeWithin { .. } | Self::OnlyOneCpu | Self::InOrder { .. } => {
                Some(true)
            }
            Self::UnfitOn { .. }
            | Self::DifferBy { .. }
            | Self::DriftApart
            | Self::WentBack { .. }
            | Self::SomeCounterUnfit { .. } => Some(false),
            Self::Costs { path, .. } => Some(*path == Path::Vdso),
            Self::ByWitnesses { yes } => *yes,
        }
    }
}

/// The answers to those questions that the run set out to settle.
pub fn all(
    measurements: &Measurements,
    measured: &Measured,
    findings: &[Finding],
    true_time: &TrueTime,
) -> Vec<Answer> {
    let replies = [
        (Scope::Everything, Question::OneCpu, one_cpu(measured, findings)),
        (Scope::Shift, Question::AcrossCpus, across_cpus(measured, findings)),
        (Scope::Cost, Question::FastClock, fast_clock(measured)),
        (Scope::Everything, Question::OrderedClock, ordered_clock(measurements, measured, findings)),
        (Scope::Everything, Question::TrueTime, Some(Reply::ByWitnesses { yes: true_time.yes() })),
    ];
    let asked = replies.into_iter().filter(|(scope, ..)| measured.settings.scope.covers(*scope));
    asked
        .map(|(_, question, reply)| Answer { question, reply: reply.unwrap_or(Reply::TooLittleEvidence) })
        .collect()
}

fn one_cpu(measured: &Measured, findings: &[Finding]) -> Option<Reply> {
    let spoils_one_cpu =
        |finding: &&Finding| matches!(finding, Finding::Counter(found) if !found.is_only_between_cpus());
    if let Some(gravest) = findings.iter().find(spoils_one_cpu) {
        let cpus = findings
            .iter()
            .filter(spoils_one_cpu)
            .fold(CpuSet::default(), |all, finding| all.union(&finding.cpus()));
        return Some(Reply::UnfitOn { cpus, because: gravest.id() });
    }
    let is_unseen =
        findings.iter().any(|finding| matches!(finding, Finding::Gap(_)) && !finding.cpus().is_empty());
    let fails =
        |id| findings.iter().any(|finding| finding.id() == id && finding.severity() == Severity::Fail);
    let proviso = if fails(FindingId::CpuDrift) {
        Some(Proviso::CalibrateEachCpu)
    } else {
        fails(FindingId::CpuShift).then_some(Proviso::PinTheThread)
    };
    Some(Reply::Steady { hz: measured.hz.filter(|_| !is_unseen)?, proviso })
}

fn across_cpus(measured: &Measured, findings: &[Finding]) -> Option<Reply> {
    let reply_to = |finding: &Finding| match finding {
        Finding::Counter(found) if matches!(found.kind, Trouble::Drift(_)) && found.ended.is_none() => {
            Reply::DriftApart
        }
        Finding::Counter(found)
            if !matches!(found.kind, Trouble::Step { .. } | Trouble::Shift { .. } | Trouble::Drift(_))
                || (found.id() != FindingId::CpuShift
                    && measured.worst_pair_ever == measured.shifts.floor) =>
        {
            Reply::SomeCounterUnfit { because: found.id() }
        }
        _ => Reply::DifferBy { at_worst: measured.worst_pair_ever, now: measured.shifts.worst_pair },
    };
    let faults =
        findings.iter().filter(|finding| finding.is_about_counters() && finding.severity() == Severity::Fail);
    // A bound is the reply only if no fault leaves the difference without one.
    match faults.map(reply_to).min_by_key(|reply| matches!(reply, Reply::DifferBy { .. })) {
        Some(reply) => Some(reply),
        None if findings.iter().any(|finding| matches!(finding, Finding::Gap(_))) => None,
        None => match measured.worst_pair_ever {
            Some(ticks) => Some(Reply::AgreeWithin { ticks }),
            None => (measured.shifts.per_cpu.len() == 1).then_some(Reply::OnlyOneCpu),
        },
    }
}

fn ordered_clock(measurements: &Measurements, measured: &Measured, findings: &[Finding]) -> Option<Reply> {
    let went_back = findings.iter().find_map(|finding| match finding {
        Finding::SystemClock(SystemClockFinding::WentBack(backward)) => Some((backward, false)),
        Finding::SystemClock(SystemClockFinding::FollowsCounters { backward, .. }) => Some((backward, true)),
        _ => None,
    });
    if let Some((backward, follows_counters)) = went_back {
        return Some(Reply::WentBack { nanos: backward.worst, follows_counters });
    }
    let lost = findings.iter().find_map(|finding| match finding {
        Finding::SystemClock(SystemClockFinding::MonotonicLeapt(slew)) if slew.ppm < 0.0 => {
            Some(-slew.gain())
        }
        Finding::SystemClock(SystemClockFinding::StoodStill { pause, .. }) => Some(pause.least_nanos),
        _ => None,
    });
    if let Some(nanos) = lost {
        return Some(Reply::LostTime { nanos });
    }
    if measured.is_clock_made_from_counter() && findings.iter().any(Finding::is_about_counters) {
        return Some(Reply::RestsOnFaultyCounters);
    }
    let is_unseen = findings
        .iter()
        .any(|finding| matches!(finding, Finding::Gap(Gap::Silent(_) | Gap::SingleCpu { .. } | Gap::NoCpu)));
    let tested = &measured.coverage.tested;
    let order = measurements.reader_orders.get(&TimeReader::MONOTONIC);
    match order.filter(|_| tested.iter().all(|cpu| measurements.clocks.compared.contains(&cpu))) {
        _ if is_unseen => None,
        Some(order) => Some(Reply::InOrder { reads: order.cross_cpu_reads }),
        None => (tested.len() == 1).then_some(Reply::OnlyOneCpu),
    }
}

fn fast_clock(measured: &Measured) -> Option<Reply> {
    let cost = measured.cost_of(TimeReader::MONOTONIC)?;
    Some(Reply::Costs { nanos: cost.median, path: cost.path })
}
