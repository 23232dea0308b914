//! The counter's frequency from cross-timestamps against a reference clock, with an error bar.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};
use statrs::statistics::Statistics;

use super::brackets::LEAST_STEP;
use super::regression::{Point, Regression};
use super::statistics;
use crate::observation::{CalibrationMethod, CrossTimestamp};
use crate::units::{MICROSECOND, Nanos};

/// The timestamps of a default `fit`, and the time over which each is averaged: 20 ms in all.
pub const FIT_SAMPLES: u32 = 64;
pub const FIT_SLOT: Nanos = 312 * MICROSECOND;

/// Above the 95% that the error bar promises, since noise is not quite normal.
const CONFIDENCE: f64 = 0.99;
/// Neighbouring timestamps err alike, so the error of a fit is judged from this many groups of them.
const GROUPS: usize = 6;
/// The reference is rounded to whole nanoseconds. Averaging the brackets of a slot leaves about this much of that.
const ROUNDING_LEFT_NANOS: f64 = 0.05;
/// Fewer timestamps say nothing about their own scatter.
const FEWEST_FOR_STATISTICS: usize = 5;
/// On a counter that moves in steps, timestamps from brackets of one shape are within this many ticks of a line.
const SAME_SHAPE_TICKS: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub hz: f64,
    /// The frequency against the reference is within this many parts per billion in at least 95% of runs.
    pub error_ppb: f64,
}

/// `None` unless the counter and the reference both advanced.
pub fn estimate(method: CalibrationMethod, timestamps: &[CrossTimestamp]) -> Option<Estimate> {
    let (first, last) = (timestamps.first()?, timestamps.last()?);
    let (ticks, nanos) = (last.ticks_since(first), last.nanos_since(first));
    if ticks <= 0.0 || nanos <= 0.0 {
        return None;
    }
    let end_to_end = ticks / nanos;
    let statistical = match method {
        _ if timestamps.len() < FEWEST_FOR_STATISTICS => None,
        CalibrationMethod::Fit => fit(&of_similar_width(timestamps), end_to_end),
        CalibrationMethod::Mean => mean(&window_rates(timestamps)),
        CalibrationMethod::Median => median(window_rates(timestamps)),
    };
    // Each end is known to within its bracket, a tick and a nanosecond, whatever the noise.
    let certain = (f64::from(first.width + last.width) + 2.0 + 2.0 * end_to_end) / nanos;
    let RateWithError { rate, error } =
        statistical.unwrap_or(RateWithError { rate: end_to_end, error: certain });
    let estimate = Estimate { hz: rate * 1e9, error_ppb: error / rate * 1e9 };
    (estimate.hz > 0.0 && estimate.hz.is_finite() && estimate.error_ppb.is_finite()).then_some(estimate)
}

/// The longest run of timestamps in which the reference did not step against the counter.
pub fn longest_without_step(timestamps: &[CrossTimestamp]) -> &[CrossTimestamp] {
    /// Twice the most that NTP's correction can change the reference's rate.
    const MOST_SLEW: f64 = 2e-3;
    let Some(usual_rate) = statistics::median(window_rates(timestamps)) else {
        return timestamps;
    };
    let follows = |from: &CrossTimestamp, to: &CrossTimestamp| {
        let (ticks, reading_error) =
            (to.ticks_since(from), f64::from(from.width + to.width) + 2.0 + 2.0 * usual_rate);
        (ticks - usual_rate * to.nanos_since(from)).abs() <= reading_error + MOST_SLEW * ticks
    };
    timestamps.chunk_by(follows).max_by_key(|run| run.len()).unwrap_or(timestamps)
}

/// A rate and its error bar, in ticks per nanosecond.
struct RateWithError {
    rate: f64,
    error: f64,
}

/// The reference read sits at another place in a wide bracket than in a narrow one, so mixing widths biases the
/// slope. Where the counter moves in steps the widths fall into classes, and a fit takes the largest class. Of
/// timestamps whose widths vary smoothly, as when the core changes its speed, it takes the narrower half.
fn of_similar_width(timestamps: &[CrossTimestamp]) -> Vec<CrossTimestamp> {
    let mut widths: Vec<f32> = timestamps.iter().map(|timestamp| timestamp.width).collect();
    widths.sort_unstable_by(f32::total_cmp);
    let classes = widths.chunk_by(|a, b| b - a < LEAST_STEP as f32);
    let largest = classes.rev().max_by_key(|class| class.len()).filter(|class| class.len() >= 2 * GROUPS);
    let class = largest.unwrap_or(&widths);
    let is_one_width = class[class.len() - 1] - class[0] < 1.0;
    let last_kept = if is_one_width { class.len() } else { (class.len() / 2).max(2 * GROUPS) };
    let kept = class[0]..=class[last_kept.min(class.len() - 1)];
    let similar: Vec<_> =
        timestamps.iter().copied().filter(|timestamp| kept.contains(&timestamp.width)).collect();
    is_one_width.then(|| of_one_shape(&similar)).flatten().unwrap_or(similar)
}

/// In brackets of one width, the reference read can still fall a whole step of the counter earlier or later. The
/// timestamps then lie on parallel lines, and this gives those of the middle line. `None` if they scatter in any other
/// way, or if that line has too few of them or covers less than half of the time.
fn of_one_shape(timestamps: &[CrossTimestamp]) -> Option<Vec<CrossTimestamp>> {
    let (first, last, least_step) = (timestamps.first()?, timestamps.last()?, LEAST_STEP as f64);
    let usual_rate = statistics::median(window_rates(timestamps))?;
    let windows_along_a_line = timestamps
        .windows(2)
        .map(|ends| Point { x: ends[1].nanos_since(&ends[0]), y: ends[1].ticks_since(&ends[0]) })
        .filter(|window| (window.y - usual_rate * window.x).abs() < least_step / 2.0);
    let mean_window = Point::mean(&windows_along_a_line.collect::<Vec<_>>());
    let rate = mean_window.y / mean_window.x;
    let height =
        |timestamp: &CrossTimestamp| timestamp.ticks_since(first) - rate * timestamp.nanos_since(first);
    let mut heights: Vec<f64> = timestamps.iter().map(height).collect();
    let middle = *heights.select_nth_unstable_by(timestamps.len() / 2, f64::total_cmp).1;
    let distance = |timestamp: &CrossTimestamp| (height(timestamp) - middle).abs();
    let (on_line, off_line): (Vec<_>, Vec<_>) =
        timestamps.iter().copied().partition(|timestamp| distance(timestamp) < SAME_SHAPE_TICKS);
    let covered = on_line.last()?.nanos_since(on_line.first()?);
    let is_enough = on_line.len() >= 2 * GROUPS && 2.0 * covered >= last.nanos_since(first);
    // The reference read stays within its bracket. A timestamp further off shows a jump or a change of rate.
    let is_another_shape =
        |timestamp: &CrossTimestamp| (least_step..f64::from(timestamp.width)).contains(&distance(timestamp));
    (is_enough && off_line.iter().all(is_another_shape)).then_some(on_line)
}

fn fit(timestamps: &[CrossTimestamp], rough_rate: f64) -> Option<RateWithError> {
    let first = timestamps.first()?;
    let against_time = |y: &dyn Fn(&CrossTimestamp) -> f64| -> Vec<Point> {
        timestamps
            .iter()
            .map(|timestamp| Point { x: timestamp.nanos_since(first), y: y(timestamp) })
            .collect()
    };
    // Fitting only what the rough rate leaves over keeps the sums small and exact.
    let mut points =
        against_time(&|timestamp| timestamp.ticks_since(first) - rough_rate * timestamp.nanos_since(first));
    // When the core changes its speed, the reference read moves within its bracket. That looks like a slope
    // and leaves little scatter, but it shows in the width of the brackets.
    let widths = against_time(&|timestamp| (timestamp.width - first.width).into());
    let width_trend = Regression::through(&widths)?;
    let bias = bias_per_tick_of_width(&points, &widths, &width_trend)?;
    points.iter_mut().zip(&widths).for_each(|(point, width)| point.y -= bias * width.y);

    let groups: Vec<Point> = points.chunks(points.len().div_ceil(GROUPS)).map(Point::mean).collect();
    let from_scatter = Regression::through(&groups)?.slope_error * student(groups.len().checked_sub(2)?)?;
    let from_widths = width_trend.slope.abs() / 2.0;
    let from_rounding = ROUNDING_LEFT_NANOS * rough_rate / points[points.len() - 1].x;
    let rate = rough_rate + Regression::through(&points)?.slope;
    Some(RateWithError { rate, error: from_scatter + from_widths + from_rounding })
}

/// How many ticks a timestamp moves for each further tick of its width, apart from any trend in time.
fn bias_per_tick_of_width(points: &[Point], widths: &[Point], width_trend: &Regression) -> Option<f64> {
    if points.len() < 2 * GROUPS {
        return Some(0.0);
    }
    let trend = Regression::through(points)?;
    let residuals = || {
        points.iter().zip(widths).map(|(point, width)| (trend.residual(point), width_trend.residual(width)))
    };
    let covariance: f64 = residuals().map(|(error, width)| error * width).sum();
    let variance: f64 = residuals().map(|(_, width)| width * width).sum();
    // Widths that hardly differ say nothing, and a bracket's middle moves by half of what one end does.
    Some((covariance / (variance + 1.0)).clamp(-0.5, 0.5))
}

fn window_rates(timestamps: &[CrossTimestamp]) -> Vec<f64> {
    let rates =
        timestamps.windows(2).map(|ends| ends[1].ticks_since(&ends[0]) / ends[1].nanos_since(&ends[0]));
    rates.filter(|rate| rate.is_finite()).collect()
}

fn mean(rates: &[f64]) -> Option<RateWithError> {
    let (centre, deviation) = (rates.mean(), rates.std_dev());
    let kept: Vec<f64> = rates.iter().copied().filter(|rate| (rate - centre).abs() <= deviation).collect();
    // The deviation of all windows: that of the kept ones is small by construction.
    let error = student(kept.len().checked_sub(1)?)? * deviation / (kept.len() as f64).sqrt();
    (error > 0.0).then(|| RateWithError { rate: kept.mean(), error })
}

fn median(mut rates: Vec<f64>) -> Option<RateWithError> {
    rates.sort_unstable_by(f64::total_cmp);
    let last = rates.len().checked_sub(1)?;
    let rate = statistics::median(rates.iter().copied())?;
    // The true median lies between these ranks, whatever the shape of the noise.
    let below = Binomial::new(0.5, rates.len() as u64).ok()?;
    let rank = (0..=last / 2)
        .take_while(|&rank| below.cdf(rank as u64) <= (1.0 - CONFIDENCE) / 2.0)
        .last()
        .unwrap_or(0);
    let error = (rate - rates[rank]).max(rates[last - rank] - rate);
    (error > 0.0).then_some(RateWithError { rate, error })
}

fn student(freedom: usize) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom as f64).ok()?.inverse_cdf(0.5 + CONFIDENCE / 2.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HZ: f64 = 2_599_998_971.0;

    /// Timestamps whose errors are correlated, as real ones are.
    fn noisy_timestamps(seed: u64, count: i64, spacing: Nanos) -> Vec<CrossTimestamp> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut error = 0.0;
        let timestamp = |index: i64| {
            error = 0.6 * error + (random.f64() - 0.5) * 4.0;
            let ticks = 1e6 + (index * spacing) as f64 * HZ / 1e9 + error;
            CrossTimestamp {
                ticks: ticks as u64,
                nanos: index * spacing,
                width: 80.0,
                fractions: (ticks.fract() as f32, 0.0).into(),
            }
        };
        (0..count).map(timestamp).collect()
    }

    #[test]
    fn every_error_bar_holds_the_truth_and_is_of_use() {
        for (method, count, spacing, widest_ppb) in [
            (CalibrationMethod::Fit, 64, FIT_SLOT, 1_000.0),
            (CalibrationMethod::Mean, 31, 500_000_000, 2.0),
            (CalibrationMethod::Median, 16, 1_000_000, 2_000.0),
            (CalibrationMethod::Fit, 2, 1_000_000, 70_000.0),
        ] {
            let estimates =
                (0..200).map(|seed| estimate(method, &noisy_timestamps(seed, count, spacing)).unwrap());
            let held = estimates.filter(|found| {
                (found.hz / HZ - 1.0).abs() * 1e9 <= found.error_ppb && found.error_ppb < widest_ppb
            });
            assert!(held.count() >= 190, "{method:?}");
        }
    }

    #[test]
    fn a_core_that_slows_down_does_not_tilt_the_fit() {
        let mut random = fastrand::Rng::with_seed(1);
        let timestamp = |index: i64| {
            let width = 120.0 + index as f64 / 16.0 + 4.0 * random.f64();
            let ticks = (index * FIT_SLOT) as f64 * HZ / 1e9 + 0.3 * width;
            CrossTimestamp::after(&CrossTimestamp::default(), ticks, (index * FIT_SLOT) as f64, width)
        };
        let found = estimate(CalibrationMethod::Fit, &(0..64).map(timestamp).collect::<Vec<_>>()).unwrap();
        let error_ppb = (found.hz / HZ - 1.0).abs() * 1e9;
        assert!(error_ppb < 1.0, "{error_ppb}");
    }

    /// Timestamps of one width, each moved by `offset` of its index, and by a little noise.
    fn fit_with_offsets(seed: u64, offset: impl Fn(i64, &mut fastrand::Rng) -> f64) -> Estimate {
        let mut random = fastrand::Rng::with_seed(seed);
        let timestamp = |index: i64| {
            let nanos = (index * FIT_SLOT) as f64;
            let ticks = 1e3 + nanos * HZ / 1e9 + offset(index, &mut random) + 0.2 * random.f64();
            CrossTimestamp::after(&CrossTimestamp::default(), ticks, nanos, 156.0)
        };
        estimate(CalibrationMethod::Fit, &(0..64).map(timestamp).collect::<Vec<_>>()).unwrap()
    }

    fn holds_the_truth(found: &Estimate) -> bool {
        (found.hz / HZ - 1.0).abs() * 1e9 <= found.error_ppb
    }

    #[test]
    fn timestamps_that_are_a_whole_step_off_do_not_tilt_the_fit() {
        let now_and_then = |_, random: &mut fastrand::Rng| if random.f64() < 0.2 { 26.0 } else { 0.0 };
        let at_the_start = |index, _: &mut fastrand::Rng| if index < 20 { -26.0 } else { 0.0 };
        let estimates = (0..100)
            .flat_map(|seed| [fit_with_offsets(seed, now_and_then), fit_with_offsets(seed, at_the_start)]);
        assert!(estimates.filter(|found| holds_the_truth(found) && found.error_ppb < 20.0).count() >= 190);
    }

    #[test]
    fn a_change_of_rate_is_not_taken_for_steps() {
        for ticks_per_slot in [2.0, 10.0, 26.0, 1_000.0] {
            let before_the_change = |index: i64, _: &mut _| ticks_per_slot * (index - 25).min(0) as f64;
            let found = fit_with_offsets(1, before_the_change);
            assert!(found.error_ppb > 200.0 * ticks_per_slot, "{ticks_per_slot}: {found:?}");
        }
    }

    #[test]
    fn wide_scatter_is_not_taken_for_steps() {
        for found in (0..100).map(|seed| fit_with_offsets(seed, |_, random| 26.0 * random.f64())) {
            assert!(found.error_ppb > 20.0, "{found:?}");
        }
    }

    #[test]
    fn a_counter_that_stands_still_has_no_frequency() {
        let timestamps: Vec<_> =
            (0..9).map(|nanos| CrossTimestamp { ticks: 7, nanos, ..CrossTimestamp::default() }).collect();
        assert!(CalibrationMethod::ALL.iter().all(|&method| estimate(method, &timestamps).is_none()));
    }
}
