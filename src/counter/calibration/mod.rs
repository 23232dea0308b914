//! The counter's frequency from cross-timestamps against a reference clock, with an error bar.

pub mod brackets;
pub mod regression;

use self::brackets::LEAST_STEP;
use self::regression::{Point, Regression};
use super::observation::CrossTimestamp;
use super::statistics;
use super::units::{MICROSECOND, Nanos};

/// The timestamps of a default `fit`, and the time over which each is averaged: 20 ms in all.
pub const FIT_SAMPLES: u32 = 64;
pub const FIT_SLOT: Nanos = 312 * MICROSECOND;

/// Neighbouring timestamps err alike, so the error of a fit is judged from this many groups of them.
const GROUPS: usize = 6;
/// Student's t for 1 to 4 degrees of freedom, at 99%: above the 95% that is promised, since noise is not quite normal.
const STUDENT: [f64; GROUPS - 2] = [63.656_741_163, 9.924_843_201, 5.840_909_310, 4.604_094_871];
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

/// By a line through the timestamps. `None` unless the counter and the reference both advanced.
pub fn by_fit(timestamps: &[CrossTimestamp]) -> Option<Estimate> {
    by_statistic(timestamps, |rough_rate| fit(&of_similar_width(timestamps), rough_rate))
}

/// `statistic` is given the rate from end to end, which stands in for it where it gives none.
pub fn by_statistic(
    timestamps: &[CrossTimestamp],
    statistic: impl FnOnce(f64) -> Option<RateWithError>,
) -> Option<Estimate> {
    let (first, last) = (timestamps.first()?, timestamps.last()?);
    let (ticks, nanos) = (last.ticks_since(first), last.nanos_since(first));
    if ticks <= 0.0 || nanos <= 0.0 {
        return None;
    }
    let end_to_end = ticks / nanos;
    let statistical = if timestamps.len() < FEWEST_FOR_STATISTICS { None } else { statistic(end_to_end) };
    // Each end is known to within its bracket, a tick and a nanosecond, whatever the noise.
    let by_brackets = f64::from(first.width + last.width) + 2.0 + 2.0 * end_to_end;
    // A reference that moves in larger steps, as on a CPU whose counter is behind, leaves the others off the line.
    let residuals =
        timestamps.iter().map(|other| other.ticks_since(first) - end_to_end * other.nanos_since(first));
    let certain = residuals.map(f64::abs).fold(by_brackets, f64::max) / nanos;
    let RateWithError { rate, error } =
        statistical.unwrap_or(RateWithError { rate: end_to_end, error: certain });
    let estimate = Estimate { hz: rate * 1e9, error_ppb: error / rate * 1e9 };
    (estimate.hz > 0.0 && estimate.hz.is_finite() && estimate.error_ppb.is_finite()).then_some(estimate)
}

/// A rate and its error bar, in ticks per nanosecond.
pub struct RateWithError {
    pub rate: f64,
    pub error: f64,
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
    let from_scatter =
        Regression::through(&groups)?.slope_error * STUDENT.get(groups.len().checked_sub(3)?)?;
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

pub fn window_rates(timestamps: &[CrossTimestamp]) -> Vec<f64> {
    let rates =
        timestamps.windows(2).map(|ends| ends[1].ticks_since(&ends[0]) / ends[1].nanos_since(&ends[0]));
    rates.filter(|rate| rate.is_finite()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_timestamps_from_a_clock_that_moves_in_steps_give_no_narrow_error_bar() {
        let timestamp =
            |(ticks, nanos)| CrossTimestamp { ticks, nanos, width: 130.0, fractions: (0.0, 0.0).into() };
        // The counter runs at 3 GHz, and the clock moves every 4 ms.
        let estimate =
            by_fit(&[(9_000_000, 0), (13_000_000, 4_000_000), (17_000_000, 4_000_000)].map(timestamp))
                .unwrap();
        assert!((estimate.hz - 3e9).abs() <= estimate.hz * estimate.error_ppb / 1e9, "{estimate:?}");
    }
}
