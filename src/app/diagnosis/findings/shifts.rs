//! Which CPUs agree, by how much the others are off, and how that moves.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pair_map::{AllPairs, PairEnd, PairMap};
use crate::app::diagnosis::evidence::agreement::Agreement;
use crate::app::diagnosis::evidence::cross_cpu::Meeting;
use crate::app::diagnosis::evidence::shift_sample;
use crate::app::diagnosis::evidence::trend::{self, ShiftSample, ShiftTrend};
use crate::counter::bounds::Bounds;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
use crate::counter::methods::ShiftMethod;
use crate::counter::pair_table::{Edge, PairTable};
use crate::counter::units::Nanos;

/// More than any screen or report lists.
const WORST_PAIRS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Shifts {
    pub method: ShiftMethod,
    pub reference: CpuId,
    /// In the order of the CPUs.
    pub per_cpu: Vec<CpuShift>,
    /// The most that any CPU can be ahead of any other at present, if all are bounded.
    pub worst_pair: Option<i64>,
    /// A shift this small may go unseen.
    pub floor: Option<i64>,
    /// This and `history` are megabytes on a large machine, so copies share them.
    pub map: Arc<PairMap>,
    /// For each of `per_cpu`, its shift against the reference over the run, in time order.
    pub history: Arc<[Vec<ShiftSample>]>,
}

impl Shifts {
    pub fn cpus(&self, keep: impl Fn(&CpuShift) -> bool) -> CpuSet {
        self.per_cpu.iter().filter(|shift| keep(shift)).map(|shift| shift.cpu).collect()
    }

    pub fn position_of(&self, cpu: CpuId) -> Option<usize> {
        self.per_cpu.binary_search_by_key(&cpu, |shift| shift.cpu).ok()
    }

    pub fn of_cpu(&self, cpu: CpuId) -> Option<&CpuShift> {
        self.per_cpu.get(self.position_of(cpu)?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpuShift {
    pub cpu: CpuId,
    /// Against the reference. For a CPU whose shift moves, the latest.
    pub interval: Option<Interval>,
    pub trend: ShiftTrend,
    /// For a CPU that agrees, the most ticks per nanosecond that it can be gaining or losing.
    pub drift_limit: Option<f64>,
    /// For a CPU that does not agree, whether it was seen often and long enough to tell a shift from a drift.
    pub trend_is_settled: bool,
    /// It is outside the largest group that agrees.
    pub blamed: bool,
    /// Its own counter misbehaves, or has at some time in the run.
    pub has_own_fault: bool,
    /// A CPU that it disagrees with, if nothing shows which of the two is shifted.
    pub in_doubt_with: Option<CpuId>,
    /// When time first went back between it and another CPU.
    pub first_violation_at: Option<Nanos>,
}

impl CpuShift {
    pub fn agrees(&self) -> bool {
        !self.blamed && !self.has_own_fault && self.in_doubt_with.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PairViolations {
    pub from: CpuId,
    pub to: CpuId,
    /// Below zero.
    pub worst: i64,
    pub violations: u64,
    pub reads: u64,
}

impl PairViolations {
    /// The pairs in which time ever went backwards, by the furthest first.
    pub fn worst_in(table: &PairTable) -> Vec<Self> {
        let pair = |(from, edge): (CpuId, &Edge)| Self {
            from,
            to: edge.to,
            worst: edge.least_ever,
            violations: edge.violations,
            reads: edge.reads,
        };
        let mut pairs: Vec<_> = table.edges().filter(|(_, edge)| edge.violations > 0).map(pair).collect();
        pairs.sort_by_key(|pair| pair.worst);
        pairs.truncate(WORST_PAIRS);
        pairs
    }
}

impl Shifts {
    /// Judges `tested`, and any CPU that was measured earlier. `stepped` are those that a step puts under suspicion.
    pub fn of(agreement: &Agreement, method: ShiftMethod, tested: &CpuSet, stepped: &CpuSet) -> Self {
        let mut per_cpu: Vec<_> = tested
            .union(&agreement.measured)
            .iter()
            .map(|cpu| CpuShift::of(cpu, agreement, stepped))
            .collect();
        let joint = tighten_steady_outsiders(&mut per_cpu, agreement);
        // A CPU that has left is still blamed for what it did, but owes no further evidence.
        per_cpu.retain(|shift| tested.contains(shift.cpu) || shift.interval.is_some() || shift.blamed);
        mark_doubtful_blame(&mut per_cpu, agreement);
        per_cpu.iter_mut().for_each(|shift| shift.allow_for_only_partner(agreement));

        let pairs = AllPairs::of(
            &agreement.evidence.table,
            &per_cpu.iter().map(CpuShift::as_pair_end).collect::<Vec<_>>(),
            joint.as_ref().or(agreement.bounds.as_ref()),
        );
        let outsiders = per_cpu.iter().filter(|shift| shift.blamed).filter_map(|shift| shift.interval);
        Self {
            method,
            reference: agreement.reference,
            worst_pair: pairs.worst,
            floor: pairs
                .floor_in_majority
                .into_iter()
                .chain(outsiders.map(|interval| interval.width() / 2))
                .max(),
            map: Arc::new(pairs.map),
            history: per_cpu.iter().map(|shift| history(shift.cpu, agreement)).collect(),
            per_cpu,
        }
    }
}

impl CpuShift {
    fn of(cpu: CpuId, agreement: &Agreement, stepped: &CpuSet) -> Self {
        let (faults, samples, is_member) =
            (agreement.faults, agreement.samples(cpu), agreement.majority.contains(cpu));
        let (trend, interval) = match if is_member { None } else { trend::classify(&samples) } {
            None => (ShiftTrend::Steady, agreement.agreed_shift(cpu)),
            Some((ShiftTrend::Step { .. }, now)) if faults.glitching.contains_key(&cpu) => {
                (ShiftTrend::Steady, Some(now))
            }
            Some((trend, now)) => {
                let (trend, now) = allowing_for_unconfirmed_partners(cpu, trend, now, agreement);
                (trend, Some(now))
            }
        };
        Self {
            cpu,
            interval,
            trend,
            drift_limit: shift_sample::drift_limit(&samples).filter(|_| is_member),
            trend_is_settled: is_member || trend::is_settled(&samples),
            blamed: !is_member && agreement.comparable.contains(cpu),
            has_own_fault: faults.unfit.contains(cpu)
                || faults.went_back.contains(cpu)
                || stepped.contains(cpu),
            in_doubt_with: None,
            first_violation_at: agreement
                .evidence
                .tracks
                .get(&cpu)
                .and_then(|track| track.first_violation_at),
        }
    }

    /// If its only meeting leaves in doubt which of the two was off, it may be where its partner usually is.
    fn allow_for_only_partner(&mut self, agreement: &Agreement) {
        if self.blamed
            && self.in_doubt_with.is_some()
            && let [only] = agreement.evidence.meetings_of(self.cpu).collect::<Vec<_>>()[..]
            && only.partner != agreement.reference
            && let Some(usual) = agreement.agreed_shift(only.partner)
        {
            self.interval = self.interval.map(|own| own.hull(usual));
        }
    }

    fn as_pair_end(&self) -> PairEnd {
        PairEnd {
            cpu: self.cpu,
            interval: self.interval,
            moves: self.trend != ShiftTrend::Steady,
            is_outsider: self.blamed,
        }
    }
}

/// A move that only the latest meetings show may be that of their partners. The bounds then allow for both.
fn allowing_for_unconfirmed_partners(
    cpu: CpuId,
    trend: ShiftTrend,
    now: Interval,
    agreement: &Agreement,
) -> (ShiftTrend, Interval) {
    if trend == ShiftTrend::Steady {
        return (trend, now);
    }
    let is_sure =
        |meeting: &Meeting| meeting.partner == agreement.reference || agreement.is_confirmed(meeting);
    let sure: Vec<_> = agreement.meetings(cpu).filter(is_sure).map(|meeting| meeting.sample).collect();
    let Some((sure_trend, sure_now)) = trend::classify(&sure) else { return (trend, now) };
    let both = if sure_now.distance(now) == 0 { now } else { now.hull(sure_now) };
    match (trend, sure_trend) {
        (ShiftTrend::Drift { .. }, ShiftTrend::Drift { .. }) => (trend, both),
        (ShiftTrend::Drift { slowest, fastest }, _) => {
            (ShiftTrend::Drift { slowest: slowest.min(0.0), fastest: fastest.max(0.0) }, both)
        }
        _ => (trend, both),
    }
}

/// A CPU with a constant shift gains from all its pairs at once. One that moves has only its latest sample.
/// Gives the bounds among all CPUs that keep their shifts, if any of them is outside the majority.
fn tighten_steady_outsiders(per_cpu: &mut [CpuShift], agreement: &Agreement) -> Option<Bounds> {
    let is_steady_outsider = |shift: &CpuShift| shift.blamed && shift.trend == ShiftTrend::Steady;
    let steady: CpuSet =
        per_cpu.iter().filter(|shift| is_steady_outsider(shift)).map(|shift| shift.cpu).collect();
    let joint = agreement
        .bounds_among(&Some(steady).filter(|steady| !steady.is_empty())?.union(&agreement.majority))?;
    for shift in per_cpu.iter_mut().filter(|shift| is_steady_outsider(shift)) {
        shift.interval = joint.interval(shift.cpu).or(shift.interval);
    }
    Some(joint)
}

/// Near the floor, or in a single meeting, only some pairs show a shift. If few members of the majority are proved apart
/// from a blamed CPU, or no more than blamed CPUs from one of those members, it may be the members that are shifted.
fn mark_doubtful_blame(per_cpu: &mut [CpuShift], agreement: &Agreement) {
    /// This many CPUs do not all happen to be shifted by just enough to show against the same other one.
    const MANY_RIVALS: usize = 16;
    let is_clear_of =
        |own: Interval, theirs: Interval| own.distance(theirs) > own.width().min(theirs.width());
    let agreed = agreement
        .majority
        .iter()
        .filter_map(|member| agreement.agreed_shift(member))
        .fold(Interval::default(), Interval::hull);
    // One meeting may have caught the partner at a bad moment, and then says nothing about the other members.
    let was_seen_apart_once =
        |cpu| agreement.samples(cpu).iter().filter(|sample| !sample.shift.contains(0)).count() <= 1;
    let is_near = |shift: &&CpuShift| {
        shift.blamed
            && !shift.has_own_fault
            && (shift.interval.is_none_or(|own| !is_clear_of(own, agreed)) || was_seen_apart_once(shift.cpu))
    };
    let rivals_of = |shift: &CpuShift| {
        let interval = shift.interval.filter(|_| !was_seen_apart_once(shift.cpu));
        let rivals = agreement.majority.filter(|member| {
            let intervals = interval.zip(agreement.agreed_shift(member));
            intervals.is_some_and(|(own, theirs)| is_clear_of(own, theirs))
                || agreement.evidence.table.disagree(shift.cpu, member)
        });
        (shift.cpu, rivals)
    };
    let rivalries: Vec<(CpuId, CpuSet)> = per_cpu.iter().filter(is_near).map(rivals_of).collect();
    let mut accusers = BTreeMap::<CpuId, usize>::new();
    rivalries
        .iter()
        .flat_map(|(_, rivals)| rivals.iter())
        .for_each(|member| *accusers.entry(member).or_default() += 1);
    // Members that no longer answer cannot side with the one that is left.
    if let &[last] = agreement.majority.without(&agreement.faults.silent).as_slice()
        && agreement.majority.len() > 1
    {
        let unexplained = per_cpu.iter_mut().filter(|shift| shift.blamed && !shift.has_own_fault);
        unexplained.for_each(|shift| shift.in_doubt_with = Some(last));
    }
    for (blamed, rivals) in rivalries.iter().filter(|(_, rivals)| rivals.len() < agreement.majority.len()) {
        let are_few = 2 * rivals.len() <= agreement.majority.len() && rivals.len() < MANY_RIVALS;
        let Some(rival) = rivals.iter().find(|member| are_few || accusers[member] >= rivals.len()) else {
            continue;
        };
        for shift in per_cpu.iter_mut().filter(|shift| [*blamed, rival].contains(&shift.cpu)) {
            shift.in_doubt_with = Some(if shift.cpu == *blamed { rival } else { *blamed });
        }
    }
}

fn history(cpu: CpuId, agreement: &Agreement) -> Vec<ShiftSample> {
    let edges_of_steps = agreement
        .evidence
        .tracks
        .get(&cpu)
        .into_iter()
        .flat_map(|track| track.edges_of_steps.iter().copied());
    let mut samples: Vec<_> =
        agreement.history(cpu).map(|meeting| meeting.sample).chain(edges_of_steps).collect();
    samples.sort_by_key(|sample| sample.at);
    samples.dedup_by_key(|sample| sample.at);
    samples.shrink_to_fit();
    samples
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::diagnosis::evidence::agreement::OwnFaults;
    use crate::app::diagnosis::evidence::cross_cpu::CrossCpuEvidence;
    use crate::counter::bounds::EvidenceThreshold;
    use crate::counter::pair_table::tests::measured;

    fn shifts(planted: &[i64], delay: impl Fn(usize, usize) -> i64, faults: &OwnFaults) -> Shifts {
        let (table, cpus) = measured(planted, delay);
        let evidence = CrossCpuEvidence { table, ..CrossCpuEvidence::default() };
        let agreement = Agreement::of(&evidence, &cpus, faults, EvidenceThreshold { step: 1, min_loops: 10 });
        Shifts::of(&agreement, ShiftMethod::Stream, &cpus, &CpuSet::default())
    }

    #[test]
    fn a_steady_outsider_is_bounded_against_a_reference_in_the_majority() {
        let found = shifts(&[900, 0, 0], |_, _| 100, &OwnFaults::default());
        assert_eq!((found.reference, found.cpus(|shift| !shift.agrees()).to_string()), (1, "0".into()));
        assert_eq!(found.per_cpu[0].interval, Some(Interval { low: 799, high: 1_001 }));
        assert_eq!((found.worst_pair, found.floor), (Some(1_001), Some(101)));
    }

    #[test]
    fn one_pair_that_went_back_leaves_both_its_cpus_in_doubt() {
        let found = shifts(&[0, 120, 0, 0], |a, b| if a * b == 3 { 100 } else { 300 }, &OwnFaults::default());
        assert_eq!(found.cpus(|shift| !shift.agrees()).to_string(), "1,3");
    }

    #[test]
    fn no_cpu_is_blamed_for_disagreeing_with_one_that_is_unfit() {
        let faults = OwnFaults { unfit: (0..2).collect(), ..OwnFaults::default() };
        let found = shifts(&[900, 900, 0], |_, _| 100, &faults);
        assert_eq!((found.reference, found.cpus(CpuShift::agrees).to_string()), (2, "2".into()));
    }
}
