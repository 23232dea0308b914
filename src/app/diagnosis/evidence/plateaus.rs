//! Cuts a CPU's shift samples into plateaus, over which the shift was constant, and finds the changes between them.

use std::ops::Range;

use super::shift_sample::{self, ShiftSample};
use crate::counter::interval::Interval;
use crate::counter::units::Nanos;

/// A step makes one boundary between plateaus, or two if it falls within a burst. More are a slope.
const MOST_BOUNDARIES_OF_A_STEP: usize = 2;
/// A sample at the edge of a plateau may be a wide one, so a change is judged by this many on each side.
const SAMPLES_AT_AN_EDGE: usize = 3;

/// Samples in a row that one constant shift explains.
#[derive(Clone, Debug, PartialEq)]
pub struct Plateau {
    pub samples: Range<usize>,
    /// The shifts that suit all of them. A sample whose bounds are crossed is a plateau of its own, and keeps them so.
    pub common: Interval,
}

impl Plateau {
    /// The bounds of its best sample. They hold even if a sample from beyond a step has joined the plateau.
    pub fn level(&self, samples: &[ShiftSample]) -> Interval {
        shift_sample::tightest(&samples[self.samples.clone()]).map_or(self.common, ShiftSample::ordered_shift)
    }
}

/// In time order. They are made from the end, so that the present one is as long as it can be.
pub fn plateaus(samples: &[ShiftSample]) -> Vec<Plateau> {
    let mut plateaus: Vec<Plateau> = Vec::new();
    for (index, sample) in samples.iter().enumerate().rev() {
        if let Some(plateau) = plateaus.last_mut()
            && let Some(common) = plateau.common.intersect(sample.shift)
        {
            (plateau.samples.start, plateau.common) = (index, common);
        } else {
            plateaus.push(Plateau { samples: index..index + 1, common: sample.shift });
        }
    }
    plateaus.reverse();
    plateaus
}

/// A move in one direction, from one plateau to a later one.
#[derive(Clone, Debug, PartialEq)]
pub struct LevelChange {
    pub from: Plateau,
    pub to: Plateau,
    /// The shift last had its old level at this time.
    pub after: Nanos,
    /// It had its new one by this time.
    pub by: Nanos,
    pub size: Interval,
    pub is_gradual: bool,
}

pub fn level_changes(samples: &[ShiftSample], plateaus: &[Plateau]) -> Vec<LevelChange> {
    let boundaries: Vec<&[Plateau]> = plateaus.windows(2).collect();
    let rises = |sides: &[Plateau]| sides[1].level(samples).middle() > sides[0].level(samples).middle();
    let change = |run: &[&[Plateau]]| {
        let (from, to) = (run[0][0].clone(), run[run.len() - 1][1].clone());
        let first_new = samples[to.samples.start];
        LevelChange {
            after: samples[from.samples.end - 1].at,
            by: first_new.at + first_new.took,
            size: to.level(samples).plus(from.level(samples).reversed()),
            is_gradual: run.len() > MOST_BOUNDARIES_OF_A_STEP,
            from,
            to,
        }
    };
    boundaries.chunk_by(|a, b| rises(a) == rises(b)).map(change).collect()
}

impl LevelChange {
    /// The indices of the last sample at the old level and of the first at the new one.
    pub fn edges(&self) -> [usize; 2] {
        [self.from.samples.end - 1, self.to.samples.start]
    }

    /// The one of its two plateaus that is further from zero. Only that one shows who is out of line.
    pub fn away(&self) -> &Plateau {
        std::cmp::max_by_key(&self.from, &self.to, |plateau| plateau.common.middle().unsigned_abs())
    }

    /// Whether the move has ended: it was larger than any drift that the plateau after it leaves possible.
    pub fn is_over(&self, samples: &[ShiftSample]) -> bool {
        let (before, after) = (&samples[self.from.samples.clone()], &samples[self.to.samples.clone()]);
        let Some(limit) = shift_sample::drift_limit(after) else { return false };
        let is_beyond_drift = |old: &ShiftSample, new: &ShiftSample| {
            old.ordered_shift().distance(new.shift) as f64 > limit * (new.at + new.took - old.at) as f64
        };
        let mut last_old = before.iter().rev().take(SAMPLES_AT_AN_EDGE);
        last_old.any(|old| after.iter().take(SAMPLES_AT_AN_EDGE).any(|new| is_beyond_drift(old, new)))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::counter::units::MILLISECOND;

    /// Forty samples a millisecond apart, each 200 ticks wide.
    pub fn sampled(shift_at: impl Fn(i64) -> i64) -> Vec<ShiftSample> {
        let sample = |index: i64| ShiftSample {
            at: index * MILLISECOND,
            took: 1_000,
            shift: Interval { low: shift_at(index) - 100, high: shift_at(index) + 100 },
        };
        (0..40).map(sample).collect()
    }

    /// Each change's time in milliseconds, size and whether it is gradual; and whether the last is over.
    fn changes(shift_at: impl Fn(i64) -> i64) -> (Vec<(Nanos, i64, bool)>, bool) {
        let samples = sampled(shift_at);
        let found = level_changes(&samples, &plateaus(&samples));
        let summary =
            |change: &LevelChange| (change.by / MILLISECOND, change.size.middle(), change.is_gradual);
        (found.iter().map(summary).collect(), found.last().is_some_and(|last| last.is_over(&samples)))
    }

    #[test]
    fn a_blip_of_one_sample_is_two_changes() {
        assert_eq!(
            changes(|index| if index == 9 { 5_000 } else { 0 }),
            (vec![(9, 5_000, false), (10, -5_000, false)], true)
        );
    }

    #[test]
    fn a_drift_is_not_over_until_it_stops() {
        for rate in [7, 60, 190, 5_000] {
            assert!(!changes(|index| (index - 10).max(0) * rate).1, "{rate}");
        }
        assert_eq!(changes(|index| (index.clamp(10, 15) - 10) * 1_000), (vec![(15, 5_000, true)], true));
    }
}
