//! How one CPU's shift moves with time: not at all, steadily, or in a step.

use super::plateaus::plateaus;
use super::shift_sample::ANY_SLOPE;
pub use super::shift_sample::ShiftSample;
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::units::{MILLISECOND, Nanos};

/// In this time a drift of a few parts per million moves a shift out of its interval.
const SETTLING_TIME: Nanos = 100 * MILLISECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ShiftTrend {
    /// One constant shift explains every sample.
    Steady,
    /// Ticks gained per nanosecond lie in this range.
    Drift { slowest: f64, fastest: f64 },
    /// The shift changed by `size` shortly before `at`.
    Step { at: Nanos, size: Interval },
}

/// The trend that explains samples in time order, and the shift at their end.
pub fn classify(samples: &[ShiftSample]) -> Option<(ShiftTrend, Interval)> {
    let plateaus = plateaus(samples);
    let (before, present) = match &plateaus[..] {
        [] => return None,
        [only] if only.common.width() < 0 => return Some((ShiftTrend::Steady, only.level(samples))),
        [only] => return Some((ShiftTrend::Steady, only.common)),
        [.., before, present] => (before, present),
    };
    let (line_start, slopes) = straight_ending(samples);
    // A line through two plateaus may be chance, unless it explains everything.
    // Bursts that follow each other closely allow any slope between them, so they count as one.
    let moments = samples[line_start..].chunk_by(|early, late| early.slopes_to(late) == ANY_SLOPE).count();
    let spans_three_plateaus = line_start < before.samples.start && moments >= 3;
    if (line_start == 0 || spans_three_plateaus) && slopes.low.is_finite() && slopes.high.is_finite() {
        return Some((
            ShiftTrend::Drift { slowest: slopes.low, fastest: slopes.high },
            samples.last()?.ordered_shift(),
        ));
    }
    let size = present.level(samples).plus(before.level(samples).reversed());
    Some((ShiftTrend::Step { at: samples[present.samples.start].at, size }, present.level(samples)))
}

/// Whether there are samples enough to tell the trends apart. One fits any trend, and two fit a line and a step.
pub fn is_settled(samples: &[ShiftSample]) -> bool {
    matches!(samples, [first, _, .., last] if last.at - first.at >= SETTLING_TIME)
}

/// The first of the most samples at the end that lie on one line, and the slopes that it can have.
/// A line that suits each two samples suits them all.
fn straight_ending(samples: &[ShiftSample]) -> (usize, RealInterval) {
    let mut slopes = ANY_SLOPE;
    for (index, early) in samples.iter().enumerate().rev() {
        match samples[index + 1..]
            .iter()
            .map(|late| early.slopes_to(late))
            .try_fold(slopes, RealInterval::intersect)
        {
            Some(narrowed) => slopes = narrowed,
            None => return (index + 1, slopes),
        }
    }
    (0, slopes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trend(shift_at: impl Fn(i64) -> i64) -> ShiftTrend {
        classify(&crate::app::diagnosis::evidence::plateaus::tests::sampled(shift_at)).unwrap().0
    }

    #[test]
    fn a_shift_a_step_and_a_drift_are_told_apart() {
        assert_eq!(trend(|_| 5_000), ShiftTrend::Steady);
        for step_at in [1, 20, 39] {
            let size = Interval { low: -1_200, high: -800 };
            assert_eq!(
                trend(|index| if index < step_at { 0 } else { -1_000 }),
                ShiftTrend::Step { at: step_at * 1_000_000, size }
            );
        }
        for start in [0, 25] {
            let ShiftTrend::Drift { slowest, fastest } = trend(|index| (index - start).max(0) * 90) else {
                panic!("no drift")
            };
            assert!(
                slowest > 50e-6 && slowest <= 90e-6 && (90e-6..130e-6).contains(&fastest),
                "{slowest} {fastest}"
            );
        }
    }
}
