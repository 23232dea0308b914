//! Statistics of a stream of samples, in constant space.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::quantiles::{Distribution, Distributions, Quantiles};
use crate::counter::units::Nanos;

/// What is known of a stream of samples. Figures that need a sample are `None` until there is one.
///
/// Quantiles are within 0.8% of the sample at that rank. `p50` to `p999` cover all samples so far. Those named
/// `interval_` cover the last moving interval, and up to an eighth of one before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Statistics {
    /// How many samples there were.
    pub count: u64,
    /// Their sum.
    pub sum: f64,
    /// The least.
    pub min: Option<f64>,
    /// The greatest.
    pub max: Option<f64>,
    /// `sum / count`.
    pub mean: Option<f64>,
    /// `E = αx + (1 − α)E` for each sample `x`, starting from the first.
    pub moving_avg: Option<f64>,
    /// About how many samples came in the last moving interval: `interval_sum` with `x = 1`.
    pub interval_count: f64,
    /// `S = x + max(0, 1 − Δt/T) × S` for each sample, faded likewise up to the time of the snapshot.
    pub interval_sum: f64,
    /// `interval_sum / interval_count`, or `None` after a whole interval with no sample.
    pub interval_mean: Option<f64>,
    /// The median.
    pub p50: Option<f64>,
    /// The 90th percentile.
    pub p90: Option<f64>,
    /// The 95th percentile.
    pub p95: Option<f64>,
    /// The 99th percentile.
    pub p99: Option<f64>,
    /// The 99.9th percentile.
    pub p999: Option<f64>,
    /// The median of the moving interval.
    pub interval_p50: Option<f64>,
    /// The 90th percentile of the moving interval.
    pub interval_p90: Option<f64>,
    /// The 95th percentile of the moving interval.
    pub interval_p95: Option<f64>,
    /// The 99th percentile of the moving interval.
    pub interval_p99: Option<f64>,
    /// The 99.9th percentile of the moving interval.
    pub interval_p999: Option<f64>,
}

/// A moving average that decays further would turn subnormal, which is slow to compute with.
const NEGLIGIBLE: f64 = 1e-290;

#[derive(Debug)]
pub struct Accumulator {
    alpha: f64,
    per_interval: f64,
    count: u64,
    sum: f64,
    min: f64,
    max: f64,
    moving_average: Option<f64>,
    interval_count: f64,
    interval_sum: f64,
    latest: Nanos,
    quantiles: Quantiles,
}

impl Accumulator {
    pub fn new(alpha: f64, interval: Nanos) -> Self {
        Self {
            alpha,
            per_interval: 1.0 / interval as f64,
            count: 0,
            sum: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            moving_average: None,
            interval_count: 0.0,
            interval_sum: 0.0,
            latest: 0,
            quantiles: Quantiles::new(interval),
        }
    }

    /// `sample` must be finite.
    #[inline]
    pub fn record(&mut self, sample: f64, at: Nanos) {
        let former = self.moving_average.filter(|average| sample != 0.0 || average.abs() >= NEGLIGIBLE);
        self.moving_average =
            Some(former.map_or(sample, |former| self.alpha * sample + (1.0 - self.alpha) * former));
        self.add_in_bulk(1, sample, sample..=sample, at);
        self.quantiles.record(sample, at);
    }

    /// Takes in samples that are not known one by one. The quantiles and the moving average miss them.
    #[inline]
    pub fn add_in_bulk(&mut self, count: u64, sum: f64, range: RangeInclusive<f64>, at: Nanos) {
        self.count += count;
        self.sum += sum;
        if *range.start() < self.min {
            self.min = *range.start();
        }
        if *range.end() > self.max {
            self.max = *range.end();
        }
        let at = if count > 0 { at } else { self.latest };
        let kept = self.share_kept(at);
        self.interval_count = count as f64 + kept * self.interval_count;
        self.interval_sum = sum + kept * self.interval_sum;
        self.latest = self.latest.max(at);
    }

    /// A sample that arrives late counts as simultaneous with the latest.
    #[inline]
    fn share_kept(&self, at: Nanos) -> f64 {
        let kept = 1.0 - at.saturating_sub(self.latest).max(0) as f64 * self.per_interval;
        if kept > f64::EPSILON { kept } else { 0.0 }
    }

    pub fn summary(&self, now: Nanos) -> Statistics {
        if self.count == 0 {
            return Statistics::default();
        }
        let kept = self.share_kept(now);
        let Distributions { lifetime, interval } = self.quantiles.distributions(now);
        let quantile = |of: &Distribution, per_mille| {
            of.quantile(per_mille).map(|value| value.clamp(self.min, self.max))
        };
        Statistics {
            count: self.count,
            sum: self.sum,
            min: Some(self.min),
            max: Some(self.max),
            mean: Some(self.sum / self.count as f64),
            moving_avg: self.moving_average,
            interval_count: kept * self.interval_count,
            interval_sum: kept * self.interval_sum,
            interval_mean: (kept > 0.0).then(|| self.interval_sum / self.interval_count),
            p50: quantile(&lifetime, 500),
            p90: quantile(&lifetime, 900),
            p95: quantile(&lifetime, 950),
            p99: quantile(&lifetime, 990),
            p999: quantile(&lifetime, 999),
            interval_p50: quantile(&interval, 500),
            interval_p90: quantile(&interval, 900),
            interval_p95: quantile(&interval, 950),
            interval_p99: quantile(&interval, 990),
            interval_p999: quantile(&interval, 999),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Nanos = 1024;

    fn of(samples: impl IntoIterator<Item = (f64, Nanos)>) -> Accumulator {
        let mut accumulator = Accumulator::new(0.125, INTERVAL);
        samples.into_iter().for_each(|(sample, at)| accumulator.record(sample, at));
        accumulator
    }

    #[test]
    fn the_formulas_give_the_figures_worked_on_paper() {
        let found = of([(8.0, 0), (16.0, 256), (-6.0, 768)]).summary(768);
        assert_eq!((found.count, found.sum), (3, 18.0));
        assert_eq!([found.min, found.max, found.mean], [-6.0, 16.0, 6.0].map(Some));
        // 8, then 16/8 + 7 = 9, then -6/8 + 63/8.
        assert_eq!(found.moving_avg, Some(7.125));
        // 8, then 16 + 3/4 × 8 = 22, then -6 + 1/2 × 22.
        assert_eq!((found.interval_sum, found.interval_count), (5.0, 1.875));
        assert_eq!(found.interval_mean, Some(5.0 / 1.875));
    }

    #[test]
    fn interval_figures_fade_while_nothing_happens() {
        let accumulator = of([(100.0, 0), (10.0, 5 * INTERVAL)]);
        let later = accumulator.summary(5 * INTERVAL + INTERVAL / 2);
        assert_eq!((later.interval_sum, later.interval_count, later.interval_mean), (5.0, 0.5, Some(10.0)));
        let idle = accumulator.summary(6 * INTERVAL);
        assert_eq!((idle.interval_sum, idle.interval_count, idle.interval_mean), (0.0, 0.0, None));
    }

    #[test]
    fn a_late_sample_inflates_nothing() {
        assert_eq!(of([(1.0, 900), (1.0, 100), (1.0, 900)]).summary(900).interval_count, 3.0);
    }

    #[test]
    fn quantiles_are_nearest_ranks_within_the_range_seen() {
        let found = of((1..=100).map(|sample| (f64::from(sample), 0))).summary(0);
        let quantiles = [found.p50, found.p90, found.p95, found.p99, found.p999];
        assert_eq!(quantiles, [50.0, 90.0, 95.0, 99.0, 100.0].map(Some));
        assert_eq!(of([(1001.0, 0)]).summary(0).p50, Some(1001.0));
        assert_eq!(of([]).summary(0).p50, None);
    }
}
