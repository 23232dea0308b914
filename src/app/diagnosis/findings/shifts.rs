//! Where each CPU is now against the reference, and the bounds of all pairs.

use std::sync::Arc;

use super::comparison::{Comparison, Course};
use super::pair_map::{AllPairs, PairEnd, PairMap};
use super::pieces::Shape;
use crate::app::diagnosis::evidence::meetings::{ShiftSample, confirmed_shift, tightest};
use crate::app::diagnosis::tuning::{CONFIRMATIONS, DRIFT_VARIATION};
use crate::counter::bounds::Bounds;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ShiftTrend {
    /// One constant shift explains every sample.
    Steady,
    /// Ticks gained per nanosecond lie in this range.
    Drift { slowest: f64, fastest: f64 },
    /// It has moved, and keeps its new shift.
    Stepped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpuShift {
    pub cpu: CpuId,
    /// Against the reference. For a CPU whose shift moves, the latest.
    pub interval: Option<Interval>,
    pub trend: ShiftTrend,
    /// For a CPU that agrees, the most ticks per nanosecond that it can be gaining or losing.
    pub drift_limit: Option<f64>,
    /// It is outside the largest group that agrees.
    pub is_outsider: bool,
    /// A finding sets it apart from other CPUs.
    pub is_named: bool,
}

impl CpuShift {
    pub fn agrees(&self) -> bool {
        !self.is_named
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
        tiny_sort::stable::sort_by_key(&mut pairs, |pair| pair.worst);
        pairs.truncate(WORST_PAIRS);
        pairs
    }
}

impl Shifts {
    /// For `tested`, and any CPU that was measured earlier.
    pub fn of(comparison: &Comparison, method: ShiftMethod, tested: &CpuSet, named: &CpuSet) -> Self {
        // Where all shifts are constant, the pairs outside the majority get bounds from their own meetings too.
        let is_steady = |course: &Course| {
            matches!(&course.pieces[..], [only] if only.level().is_some())
                && 2 * course.samples.iter().filter(|sample| sample.went_back()).count()
                    >= course.samples.len()
        };
        let steady: CpuSet = comparison
            .outsiders
            .iter()
            .filter(|(_, course)| is_steady(course))
            .map(|(&cpu, _)| cpu)
            .collect();
        let (table, with_steady) = (&comparison.meetings.table, steady.union(&comparison.majority));
        let has_nothing_moved = steady.len() == comparison.outsiders.len()
            && comparison.meetings.tracks.values().all(|track| track.since == 0);
        let joint = (!steady.is_empty() && has_nothing_moved && !comparison.has_glitches)
            .then(|| Bounds::tighten(table, &with_steady, comparison.reference, comparison.threshold).ok())
            .flatten();
        let of_cpu = |cpu| {
            let (history, course) = (comparison.history(cpu), comparison.outsiders.get(&cpu));
            let (trend, interval) = match course {
                None => {
                    (ShiftTrend::Steady, comparison.bounds.as_ref().and_then(|bounds| bounds.interval(cpu)))
                }
                Some(course) => {
                    let (trend, interval) = present(cpu, course, comparison).unzip();
                    (trend.unwrap_or(ShiftTrend::Steady), interval)
                }
            };
            let is_lost = [cpu, comparison.reference].iter().any(|&end| comparison.lost.contains(end));
            let interval = interval.filter(|_| cpu == comparison.reference || !is_lost);
            let unmoved =
                &history[history.partition_point(|sample| sample.at < comparison.meetings.since(cpu))..];
            let drift_limit = if comparison.majority.contains(cpu) { drift_limit(unmoved) } else { None };
            (
                CpuShift {
                    cpu,
                    interval,
                    trend,
                    drift_limit,
                    is_outsider: course.is_some(),
                    is_named: named.contains(cpu),
                },
                history,
            )
        };
        // A CPU that has left is still blamed for what it did, but owes no further evidence.
        let counts = |(shift, _): &(CpuShift, _)| {
            tested.contains(shift.cpu) || shift.interval.is_some() || shift.is_named
        };
        let (per_cpu, history): (Vec<_>, Vec<_>) =
            tested.union(&table.cpus()).iter().map(of_cpu).filter(counts).unzip();
        let end = |shift: &CpuShift| PairEnd {
            cpu: shift.cpu,
            interval: shift.interval,
            moves: shift.trend != ShiftTrend::Steady,
            is_outsider: shift.is_outsider,
        };
        let pairs = AllPairs::of(
            table,
            &per_cpu.iter().map(end).collect::<Vec<_>>(),
            joint.as_ref().or(comparison.bounds.as_ref()),
        );
        // The bounds of a CPU that moves are wide for that reason, and say nothing of what the method can see.
        let outsiders = per_cpu
            .iter()
            .filter(|shift| shift.is_outsider && shift.trend == ShiftTrend::Steady)
            .filter_map(|shift| shift.interval);
        let one_way =
            |(_, edge): (CpuId, &Edge)| Some(i64::from(edge.round_trip? / 2 + comparison.threshold.step));
        let in_place_of_majority =
            pairs.floor_in_majority.is_none().then(|| table.edges().filter_map(one_way).max()).flatten();
        Self {
            method,
            reference: comparison.reference,
            worst_pair: pairs.worst,
            floor: pairs
                .floor_in_majority
                .into_iter()
                .chain(outsiders.map(|interval| interval.width() / 2))
                .chain(in_place_of_majority)
                .max(),
            map: Arc::new(pairs.map),
            history: history.into(),
            per_cpu,
        }
    }
}

/// The fastest drift, in ticks per nanosecond either way, that steady samples leave possible.
fn drift_limit(samples: &[ShiftSample]) -> Option<f64> {
    let third = samples.len().div_ceil(3);
    let slopes = tightest(&samples[..third])?.slopes_to(tightest(&samples[samples.len() - third..])?);
    slopes.is_finite().then(|| slopes.largest_size())
}

/// Where a CPU outside the majority was at its latest meetings.
fn present(cpu: CpuId, course: &Course, comparison: &Comparison) -> Option<(ShiftTrend, Interval)> {
    let (piece, last) = (course.pieces.last()?, course.samples.last()?);
    let (samples, recent) = (course.samples_of(piece), &comparison.meetings.tracks[cpu].recent);
    let since = || recent.iter().rev().take_while(|met| met.at > last.at);
    let may_have_moved = samples.len() < CONFIRMATIONS || since().any(ShiftSample::went_back);
    match piece.shape {
        // It has met only other outsiders since.
        Shape::Level(_) if may_have_moved && since().count() > CONFIRMATIONS => None,
        Shape::Level(_) => {
            // Another partner than the reference may have moved a little unnoticed.
            let direct = samples.iter().rev().filter(|sample| sample.partner == comparison.reference);
            let by_reference = confirmed_shift(&direct.take(CONFIRMATIONS).copied().collect::<Vec<_>>());
            let by_others = confirmed_shift(&samples[samples.len().saturating_sub(CONFIRMATIONS)..])?;
            // A move that only one of them has seen may be its own.
            let is_confirmed = samples.iter().any(|sample| sample.partner != last.partner);
            let before = course.samples[..piece.samples.start].last().filter(|_| !is_confirmed);
            let trend = if course.pieces.len() == 1 { ShiftTrend::Steady } else { ShiftTrend::Stepped };
            let latest = before.map_or(by_others, |old| old.shift.hull(by_others));
            // Those meetings may be older, so they stand alone only if the latest bear them out.
            let with_latest =
                |direct| if latest.hull(direct) == latest { direct } else { latest.hull(direct) };
            Some((trend, by_reference.map_or(latest, with_latest)))
        }
        Shape::Line { slopes, levels } => {
            // Small steps may hide in a line, or make up all of a short one.
            let slopes = slopes.widened(slopes.width() / 2.0 + DRIFT_VARIATION * slopes.largest_size());
            let slopes =
                if levels > 2 * CONFIRMATIONS { slopes } else { slopes.widened(slopes.least_size()) };
            let heard_at = recent.back().map_or(last.at, |latest| latest.at);
            let [low, high] =
                [slopes.low, slopes.high].map(|slope| (slope * (heard_at - last.at) as f64) as i64);
            let may_be_partners = if levels > 2 * CONFIRMATIONS { &[] } else { samples };
            let now = may_be_partners
                .iter()
                .fold(last.shift, |all, sample| all.hull(sample.shift))
                .hull(last.shift.plus(Interval { low, high }));
            Some((ShiftTrend::Drift { slowest: slopes.low, fastest: slopes.high }, now))
        }
    }
}
