//! Findings about a counter on its own: it sticks, steps, misreads or changes its rate.
//!
//! One event leaves several traces. Each CPU is named for the most telling one only.

use std::cmp::Reverse;

use super::between_cpus::{BetweenCpusFinding, Disagreement};
use super::grouping::{MOST_SEPARATE, group_alike};
use super::whole_run::WholeRun;
use crate::app::base::id::FindingId;
use crate::app::diagnosis::evidence::counter::{CounterEvidence, LoadDependence, Stuck};
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::diagnosis::evidence::own_faults::{cpus_where, unexplained_backward_reads};
use crate::app::diagnosis::evidence::steps::{Episode, Episodes, Step, StepShape};
use crate::app::run::measurements::Measurements;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::rate::RateChange;
use crate::counter::readings::BackwardReads;
use crate::counter::units::{MILLISECOND, Nanos};

/// CPUs notice one event within two cycles of probes of each other.
const SAME_EVENT_WITHIN: Nanos = 500 * MILLISECOND;
/// Rates that differ by less than this share beyond their errors come from one cause.
const SAME_RATE_WITHIN: f64 = 1e-3;

#[derive(Clone, Debug, PartialEq)]
pub struct CounterFinding {
    pub cpus: CpuSet,
    pub kind: CounterTrouble,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CounterTrouble {
    Stuck(Stuck),
    FollowsLoad(LoadDependence),
    /// One episode; or, where there are too many to list, the largest of the rest, and how many those are.
    Stepped {
        episode: Episode,
        episodes: u64,
    },
    /// Reads that went back, where no lasting step was seen. They were between `first_at` and `latest_at`.
    WentBack {
        worst: Violation,
        count: u64,
        first_at: Nanos,
        latest_at: Nanos,
    },
    RateChanged(RateChange),
}

pub fn id_of_step(step: &Step) -> FindingId {
    match step.shape {
        StepShape::Gradual => FindingId::CpuDrift,
        _ if step.is_backward() => FindingId::CounterBackwards,
        _ => FindingId::CounterJump,
    }
}

impl CounterFinding {
    pub fn id(&self) -> FindingId {
        match &self.kind {
            CounterTrouble::Stuck(_) => FindingId::CounterStuck,
            CounterTrouble::FollowsLoad(_) | CounterTrouble::RateChanged(_) => FindingId::RateUnstable,
            CounterTrouble::Stepped { episode, .. } => id_of_step(&episode.start.step),
            CounterTrouble::WentBack { .. } => FindingId::CounterBackwards,
        }
    }
}

pub fn find(
    measurements: &Measurements,
    run: &WholeRun,
    between_cpus: &[BetweenCpusFinding],
) -> Vec<CounterFinding> {
    let mut findings = stuck(measurements);
    findings.extend(by_load(measurements));
    findings.extend(steps(&episodes_that_count(measurements, run)));
    findings.extend(backward_reads(measurements, run));
    findings.extend(rate_changes(measurements, between_cpus));
    if findings.is_empty() && between_cpus.iter().all(|finding| finding.is_accepted) {
        findings.extend(otherwise_unexplained(measurements, between_cpus.is_empty()));
    }
    findings
}

/// One finding for each group of CPUs on which `trouble_of` finds something alike.
fn for_like_cpus<T: Copy>(
    measurements: &Measurements,
    trouble_of: impl Fn(CpuId, &CounterEvidence) -> Option<T>,
    is_alike: impl Fn(T, T) -> bool,
    kind: fn(T) -> CounterTrouble,
) -> Vec<CounterFinding> {
    let troubled =
        measurements.counters.iter().filter_map(|(&cpu, counter)| Some((cpu, trouble_of(cpu, counter)?)));
    let finding = |group: Vec<(CpuId, T)>| CounterFinding {
        cpus: group.iter().map(|&(cpu, _)| cpu).collect(),
        kind: kind(group[0].1),
    };
    group_alike(troubled, |&(_, a), &(_, b)| is_alike(a, b)).into_iter().map(finding).collect()
}

fn stuck(measurements: &Measurements) -> Vec<CounterFinding> {
    for_like_cpus(
        measurements,
        |_, counter| counter.stuck,
        |a, b| (a.at - b.at).abs() <= SAME_EVENT_WITHIN,
        CounterTrouble::Stuck,
    )
}

fn by_load(measurements: &Measurements) -> Vec<CounterFinding> {
    let trouble_of = |_, counter: &CounterEvidence| counter.by_load.filter(|_| counter.stuck.is_none());
    // The idle rate is measured with some busy time in it, so it tells no two causes apart.
    for_like_cpus(
        measurements,
        trouble_of,
        |a, b| !a.busy.differs_from(b.busy, SAME_RATE_WITHIN),
        CounterTrouble::FollowsLoad,
    )
}

/// A counter that follows the load seems to step whenever the load changes. Those are no faults of their own.
pub fn episodes_that_count(measurements: &Measurements, run: &WholeRun) -> Episodes {
    let follow_load = cpus_where(&measurements.counters, |counter| counter.by_load.is_some());
    let mut episodes = run.episodes.clone();
    episodes.latest.iter_mut().for_each(|episode| episode.cpus = episode.cpus.without(&follow_load));
    episodes.latest.retain(|episode| !episode.cpus.is_empty());
    episodes.forgotten.take_if(|forgotten| forgotten.cpus.without(&follow_load).is_empty());
    episodes
}

/// The largest episodes get a finding each. The rest share one for each id.
fn steps(episodes: &Episodes) -> Vec<CounterFinding> {
    let finding = |cpus, episode: &Episode, episodes| CounterFinding {
        cpus,
        kind: CounterTrouble::Stepped { episode: episode.clone(), episodes },
    };
    let mut by_size: Vec<_> =
        episodes.latest.iter().map(|episode| (episode, episode.suspects(), 1)).collect();
    by_size.extend(
        episodes
            .forgotten
            .iter()
            .map(|forgotten| (&forgotten.largest, forgotten.cpus.clone(), forgotten.count)),
    );
    by_size.sort_by_key(|(episode, ..)| Reverse(episode.size()));
    let rest = by_size.split_off(by_size.len().min(MOST_SEPARATE));
    let same_id =
        group_alike(rest, |(a, ..), (b, ..)| id_of_step(&a.start.step) == id_of_step(&b.start.step));
    let folded = same_id.into_iter().map(|group| {
        let cpus = group.iter().flat_map(|(_, cpus, _)| cpus.iter()).collect();
        (group[0].0, cpus, group.iter().map(|&(.., count)| count).sum())
    });
    by_size.into_iter().chain(folded).map(|(episode, cpus, count)| finding(cpus, episode, count)).collect()
}

fn backward_reads(measurements: &Measurements, run: &WholeRun) -> Option<CounterFinding> {
    let unexplained = |cpu: CpuId| {
        let counter = measurements.counters.get(&cpu)?;
        Some((
            cpu,
            BackwardReads {
                count: unexplained_backward_reads(cpu, counter, &run.steps),
                ..counter.readings.backward?
            },
        ))
    };
    let all: Vec<_> = run.faults.went_back.iter().filter_map(unexplained).collect();
    let &(cpu, worst) = all.iter().max_by_key(|(cpu, reads)| (reads.worst_ticks(), Reverse(*cpu)))?;
    let reads = || all.iter().map(|(_, reads)| reads);
    let kind = CounterTrouble::WentBack {
        worst: Violation {
            at: worst.first_at,
            from: cpu,
            to: cpu,
            earlier: worst.worst.earlier,
            later: worst.worst.later,
        },
        count: reads().map(|reads| reads.count).sum(),
        first_at: reads().map(|reads| reads.first_at).min()?,
        latest_at: reads().map(|reads| reads.latest_at).max()?,
    };
    Some(CounterFinding { cpus: run.faults.went_back.clone(), kind })
}

/// A CPU that has a finding for drifting away from the others needs none for having begun to.
fn rate_changes(measurements: &Measurements, between_cpus: &[BetweenCpusFinding]) -> Vec<CounterFinding> {
    let drifts = between_cpus.iter().filter(|finding| matches!(finding.kind, Disagreement::Drift { .. }));
    let drifting: CpuSet = drifts.flat_map(|finding| finding.cpus.iter()).collect();
    let all_changed = measurements.counters.values().all(|counter| counter.rate_change.is_some());
    let trouble_of = |cpu, counter: &CounterEvidence| {
        counter.rate_change.filter(|_| counter.keeps_time() && (all_changed || !drifting.contains(cpu)))
    };
    let is_alike = |a: RateChange, b: RateChange| {
        (a.at - b.at).abs() <= SAME_EVENT_WITHIN && !a.to.differs_from(b.to, SAME_RATE_WITHIN)
    };
    for_like_cpus(measurements, trouble_of, is_alike, CounterTrouble::RateChanged)
}

/// A read that went back is a fail, whether or not anything explains it.
fn otherwise_unexplained(measurements: &Measurements, nothing_explains_any: bool) -> Option<CounterFinding> {
    let (order, cpus) = match measurements.order.worst {
        _ if measurements.misreads.order.violations > 0 => {
            (&measurements.misreads.order, measurements.misreads.suspects())
        }
        Some(worst) if nothing_explains_any => (&measurements.order, vec![worst.from, worst.to].into()),
        _ => return None,
    };
    let (worst, first_at, latest_at) = (order.worst?, order.latest.front()?.at, order.latest.back()?.at);
    Some(CounterFinding {
        cpus,
        kind: CounterTrouble::WentBack {
            worst,
            count: order.violations,
            first_at: first_at.min(worst.at),
            latest_at,
        },
    })
}
