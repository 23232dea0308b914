//! The present shifts of all CPUs, and the bounds of all pairs.

use std::sync::Arc;

use super::comparison::{Comparison, Course};
use super::cpu_shift::CpuShift;
use super::pair_map::{AllPairs, PairMap};
use crate::app::diagnosis::evidence::meetings::ShiftSample;
use crate::counter::bounds::Bounds;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::ShiftMethod;
use crate::counter::pair_table::{Edge, PairTable};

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

    /// For `tested`, and any CPU that was measured earlier.
    pub fn of(comparison: &Comparison, method: ShiftMethod, tested: &CpuSet, named: &CpuSet) -> Self {
        // Where all shifts are constant, the pairs outside the majority get bounds from their own meetings too.
        let is_steady = |course: &Course| {
            matches!(&course.pieces[..], [only] if only.level().is_some())
                && 2 * course.samples.iter().filter(|sample| sample.went_back()).count()
                    >= course.samples.len()
        };
        let (table, outsiders) = (&comparison.meetings.table, &comparison.outsiders);
        let has_nothing_moved = outsiders.values().all(is_steady)
            && comparison.meetings.tracks.values().all(|track| track.since == 0);
        let all = outsiders.cpus().union(&comparison.majority);
        let joint = (!outsiders.cpus().is_empty() && has_nothing_moved && comparison.glitch_size == 0)
            .then(|| Bounds::tighten(table, &all, comparison.reference, comparison.threshold).ok())
            .flatten();
        let of_cpu = |cpu| {
            let history = comparison.history(cpu);
            (CpuShift::of(cpu, comparison, &history, named.contains(cpu)), history)
        };
        // A CPU that has left is still blamed for what it did, but owes no further evidence.
        let counts = |(shift, _): &(CpuShift, _)| {
            tested.contains(shift.cpu) || shift.interval.is_some() || shift.is_named
        };
        let (per_cpu, history): (Vec<_>, Vec<_>) =
            tested.union(&table.cpus()).iter().map(of_cpu).filter(counts).unzip();
        let pairs = AllPairs::of(table, &per_cpu, joint.as_ref().or(comparison.bounds.as_ref()));
        // The bounds of a CPU that moves are wide for that reason, and say nothing of what the method can see.
        let steady = per_cpu.iter().filter(|shift| shift.is_outsider && !shift.moves());
        let half_widths = steady.filter_map(|shift| Some(shift.interval?.width() / 2));
        let one_way =
            |(_, edge): (CpuId, &Edge)| Some(i64::from(edge.round_trip? / 2 + comparison.threshold.step));
        let of_majority = pairs.floor_in_majority.or_else(|| table.edges().filter_map(one_way).max());
        let (floor, reference) = (half_widths.max().max(of_majority), comparison.reference);
        let (map, history) = (Arc::new(pairs.map), history.into());
        Self { method, reference, per_cpu, worst_pair: pairs.worst, floor, map, history }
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
        let pair = |(from, &Edge { to, least_ever, violations, reads, .. })| Self {
            from,
            to,
            worst: least_ever,
            violations,
            reads,
        };
        let mut pairs: Vec<_> = table.edges().map(pair).filter(|pair| pair.violations > 0).collect();
        tiny_sort::stable::sort_by_key(&mut pairs, |pair| (pair.worst, pair.from, pair.to));
        pairs.truncate(WORST_PAIRS);
        pairs
    }
}
