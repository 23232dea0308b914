//! How one CPU's shift moves with time: not at all, steadily, or in a step.

use crate::units::{Interval, MILLISECOND, Nanos};

/// In this time a drift of a few parts per million moves a shift out of its interval.
const SETTLING_TIME: Nanos = 100 * MILLISECOND;

/// The shift lay in `shift` at some moments between `at` and `at + took`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub at: Nanos,
    pub took: Nanos,
    pub shift: Interval,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    /// One constant shift explains every sighting.
    Steady,
    /// Ticks gained per nanosecond lie in this range.
    Drift { slowest: f64, fastest: f64 },
    /// The shift changed by `size` shortly before `at`.
    Step { at: Nanos, size: Interval },
}

/// The motion that explains sightings in time order, and the shift at their end.
pub fn classify(sightings: &[Sighting]) -> Option<(Motion, Interval)> {
    let plateaus = plateaus_from_the_end(sightings);
    let &(start, now) = plateaus.first()?;
    let Some(&(second_start, before)) = plateaus.get(1) else { return Some((Motion::Steady, now)) };
    let (line_start, (slowest, fastest)) = line_from_the_end(sightings);
    // A line through two plateaus may be chance, unless it explains everything.
    let spans_three_plateaus = line_start < second_start;
    if (line_start == 0 || spans_three_plateaus) && slowest.is_finite() && fastest.is_finite() {
        let last = sightings[sightings.len() - 1].shift;
        return Some((Motion::Drift { slowest, fastest }, ordered(last)));
    }
    Some((Motion::Step { at: sightings[start].at, size: now.plus(before.reversed()) }, now))
}

/// Whether there are sightings enough to tell the motions apart. One fits any motion, and two fit a line and a step.
pub fn is_settled(sightings: &[Sighting]) -> bool {
    matches!(sightings, [first, _, .., last] if last.at - first.at >= SETTLING_TIME)
}

/// The fastest drift, in ticks per nanosecond either way, that steady sightings leave possible.
pub fn drift_limit(sightings: &[Sighting]) -> Option<f64> {
    let third = sightings.len().div_ceil(3);
    let tightest = |part: &[Sighting]| part.iter().min_by_key(|sighting| sighting.shift.width()).copied();
    let (early, late) = (tightest(&sightings[..third])?, tightest(&sightings[sightings.len() - third..])?);
    let (slowest, fastest) = slopes_between(&early, &late);
    Some(slowest.abs().max(fastest.abs())).filter(|limit| limit.is_finite())
}

/// A shift that moves during a burst leaves the bounds crossed.
fn ordered(shift: Interval) -> Interval {
    Interval { low: shift.low.min(shift.high), high: shift.low.max(shift.high) }
}

/// Runs of sightings that share a constant shift, latest first: where each starts, and that shift.
fn plateaus_from_the_end(sightings: &[Sighting]) -> Vec<(usize, Interval)> {
    let mut plateaus: Vec<(usize, Interval)> = Vec::new();
    for (index, sighting) in sightings.iter().enumerate().rev() {
        match plateaus.last().and_then(|plateau| plateau.1.intersect(sighting.shift)) {
            Some(common) => *plateaus.last_mut().expect("it was just read") = (index, common),
            None => plateaus.push((index, ordered(sighting.shift))),
        }
    }
    plateaus
}

/// Where the longest straight ending starts, and its possible slopes. A line that suits each two sightings suits all.
fn line_from_the_end(sightings: &[Sighting]) -> (usize, (f64, f64)) {
    let mut slopes = (f64::NEG_INFINITY, f64::INFINITY);
    for (index, early) in sightings.iter().enumerate().rev() {
        let narrowed = (sightings[index + 1..].iter())
            .map(|late| slopes_between(early, late))
            .fold(slopes, |all, one| (all.0.max(one.0), all.1.min(one.1)));
        if narrowed.0 > narrowed.1 {
            return (index + 1, slopes);
        }
        slopes = narrowed;
    }
    (0, slopes)
}

fn slopes_between(early: &Sighting, late: &Sighting) -> (f64, f64) {
    let gain = late.shift.plus(early.shift.reversed());
    let (shortest, longest) = (late.at - early.at - early.took, late.at + late.took - early.at);
    if shortest <= 0 {
        return (f64::NEG_INFINITY, f64::INFINITY);
    }
    let per_nano = |ticks: i64| (ticks as f64 / shortest as f64, ticks as f64 / longest as f64);
    let (low, high) = (per_nano(gain.low), per_nano(gain.high));
    (low.0.min(low.1), high.0.max(high.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn motion(shift_at: impl Fn(i64) -> i64) -> Motion {
        let sighting = |index: i64| Sighting {
            at: index * 1_000_000,
            took: 1_000,
            shift: Interval { low: shift_at(index) - 100, high: shift_at(index) + 100 },
        };
        classify(&(0..40).map(sighting).collect::<Vec<_>>()).unwrap().0
    }

    #[test]
    fn a_shift_a_step_and_a_drift_are_told_apart() {
        assert_eq!(motion(|_| 5_000), Motion::Steady);
        for step_at in [1, 20, 39] {
            let size = Interval { low: -1_200, high: -800 };
            assert_eq!(
                motion(|index| if index < step_at { 0 } else { -1_000 }),
                Motion::Step { at: step_at * 1_000_000, size }
            );
        }
        for start in [0, 25] {
            let Motion::Drift { slowest, fastest } = motion(|index| (index - start).max(0) * 90) else {
                panic!("no drift")
            };
            assert!(
                slowest > 50e-6 && slowest <= 90e-6 && (90e-6..130e-6).contains(&fastest),
                "{slowest} {fastest}"
            );
        }
    }
}
