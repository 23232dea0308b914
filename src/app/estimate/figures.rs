//! The estimated shift of each CPU and of each pair, with its error.

use std::sync::Arc;

use super::evidence::{EstimateEvidence, SAMPLES_KEPT, Sample, Track};
use crate::app::base::chart::Point;
use crate::app::timeline::trace::Trace;
use crate::app::timeline::window::Window;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::RealInterval;
use crate::counter::statistics;

/// Fewer samples say little about their scatter.
const FEWEST_SAMPLES: usize = 8;
/// More samples are taken for a change only beyond this many errors, since a few can lie close together by chance.
const SIGNIFICANT: f64 = 2.0;
/// Each bound of a burst is rounded to the counter's step. That gives their middle this variance, in steps squared.
const ROUNDING_VARIANCE: f64 = 1.0 / 24.0;

/// In ticks. If the paths are equal, the shift lies within the error about 95 times in 100.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub shift: f64,
    pub error: f64,
}

impl Estimate {
    /// The weighted mean. A burst that was disturbed is wide, and counts for next to nothing.
    fn of(samples: &[Sample], step: f64) -> Self {
        let narrowest = samples.iter().map(|sample| sample.width).fold(f64::INFINITY, f64::min);
        let usual = statistics::median(samples.iter().map(|sample| sample.width)).unwrap_or(narrowest);
        let weight = |sample: &Sample| (usual / sample.width).min(1.0).powi(4);
        let sum = |term: &dyn Fn(&Sample) -> f64| {
            samples.iter().map(|sample| weight(sample) * term(sample)).sum::<f64>()
        };
        let total = sum(&|_| 1.0);
        let shift = sum(&|sample| sample.shift) / total;
        let freedom = total * total / sum(&weight) - 1.0;
        let variance =
            sum(&|sample| (sample.shift - shift).powi(2)) / total + ROUNDING_VARIANCE * step * step;
        // Close to Student's t for 95%, from two degrees of freedom on.
        let by_scatter = (2.0 + 4.5 / freedom) * (variance / freedom).sqrt();
        Self { shift, error: if freedom < 2.0 { narrowest / 2.0 } else { by_scatter.min(narrowest / 2.0) } }
    }

    /// Goes back through ever more of the latest samples for as long as they agree, so that it follows a change.
    fn of_latest(track: &Track, step: f64) -> Option<Self> {
        let latest_first: Vec<Sample> = track.samples.iter().rev().copied().collect();
        let (mut allowed, mut best) = (RealInterval::UNBOUNDED, None::<Self>);
        let counts = (FEWEST_SAMPLES.ilog2()..=SAMPLES_KEPT.ilog2()).map(|doublings| 1 << doublings);
        for count in counts.filter(|&count| count == FEWEST_SAMPLES || count / 2 < latest_first.len()) {
            let samples = &latest_first[..count.min(latest_first.len())];
            let estimate = Self::of(samples.first().and(Some(samples))?, step);
            let Some(common) =
                allowed.intersect(RealInterval::around(estimate.shift, SIGNIFICANT * estimate.error))
            else {
                break;
            };
            allowed = common;
            if best.is_none_or(|best| estimate.error <= SIGNIFICANT * best.error) {
                best = Some(estimate);
            }
        }
        best
    }
}

#[derive(Clone, Debug, PartialEq)]
struct CpuEstimate {
    cpu: CpuId,
    /// Against an origin that all CPUs share.
    present: Option<Estimate>,
    trace: Arc<Trace>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Estimates {
    /// In the order of the CPUs.
    per_cpu: Vec<CpuEstimate>,
    anchor: Option<CpuId>,
    /// Rounding can err the same way in every burst, so no number of samples takes this away.
    rounding_error: f64,
}

impl Estimates {
    pub fn of(evidence: &EstimateEvidence) -> Self {
        let step = f64::from(evidence.counter_step.max(1));
        let anchor = evidence.tracks.get(evidence.anchor).map(|track| track.cpu);
        let of_track = |track: &Track| CpuEstimate {
            cpu: track.cpu,
            present: match Some(track.cpu) == anchor {
                true => (!track.trace.is_empty()).then_some(Estimate { shift: track.level, error: 0.0 }),
                false => Estimate::of_latest(track, step),
            },
            trace: track.trace.clone(),
        };
        let rounding_error = 2.0 * step * ROUNDING_VARIANCE.sqrt();
        Self { per_cpu: evidence.tracks.iter().map(of_track).collect(), anchor, rounding_error }
    }

    fn find(&self, cpu: CpuId) -> Option<&CpuEstimate> {
        Some(&self.per_cpu[self.per_cpu.binary_search_by_key(&cpu, |found| found.cpu).ok()?])
    }

    /// Against an origin that all CPUs share. Only [`Estimates::difference`] gives it a meaning.
    pub fn position(&self, cpu: CpuId) -> Option<Estimate> {
        self.find(cpu)?.present
    }

    #[inline]
    pub fn difference(&self, from: Estimate, to: Estimate) -> Estimate {
        let squares =
            from.error * from.error + to.error * to.error + self.rounding_error * self.rounding_error;
        Estimate { shift: to.shift - from.shift, error: squares.sqrt() }
    }

    /// The counter of `to` minus that of `from`, at present.
    pub fn between(&self, from: CpuId, to: CpuId) -> Option<Estimate> {
        let both = self.difference(self.position(from)?, self.position(to)?);
        Some(if from == to { Estimate { shift: 0.0, error: 0.0 } } else { both })
    }

    /// The same over time, as [`Trace::lines`] gives it.
    pub fn over_time(&self, from: CpuId, to: CpuId, window: Window, noise: f64) -> Vec<Vec<Point>> {
        // The anchor's own trace is level, and so has no detail.
        let (base, followed, sign) = if Some(to) == self.anchor { (to, from, -1.0) } else { (from, to, 1.0) };
        let Some((base, followed)) = self.find(base).zip(self.find(followed)) else { return Vec::new() };
        let against_base =
            |Point { x, y }| Some(Point { x, y: sign * (y - base.trace.value_at(x as i64, f64::INFINITY)?) });
        let lines = followed.trace.lines(window, noise).into_iter();
        lines.map(|line| line.into_iter().filter_map(against_base).collect()).collect()
    }
}
