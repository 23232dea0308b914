//! Cuts a CPU's shift samples into the fewest pieces, each of which a level or a straight line runs through.

use std::ops::Range;

use crate::app::diagnosis::evidence::meetings::{ShiftSample, tightest};
use crate::app::diagnosis::tuning::{CONFIRMATIONS, DRIFT_VARIATION};
use crate::counter::interval::{Interval, RealInterval};

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub samples: Range<usize>,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// The shifts that suit all the samples.
    Level(Interval),
    /// Bounds on the mean slope, and the number of levels that it would take in its place.
    Line { slopes: RealInterval, levels: usize },
}

impl Piece {
    pub fn level(&self) -> Option<Interval> {
        if let Shape::Level(level) = self.shape { Some(level) } else { None }
    }

    pub fn slopes(&self) -> Option<RealInterval> {
        if let Shape::Line { slopes, .. } = self.shape { Some(slopes) } else { None }
    }
}

/// The longest level that ends with the last sample: its first sample, and its shifts.
fn level_at_end(samples: &[ShiftSample]) -> (usize, Interval) {
    let mut level = Interval { low: i64::MIN, high: i64::MAX };
    let agreeing =
        samples.iter().rev().map_while(|sample| level.intersect(sample.shift).map(|both| level = both));
    (samples.len() - agreeing.count().max(1), level)
}

/// The first sample of the longest line that ends with the last. A line that suits each two samples suits them all;
/// each is held against its next neighbours and against an even choice of the rest, which is nearly as strict.
fn start_of_line_at_end(samples: &[ShiftSample]) -> usize {
    const PARTNERS: usize = CONFIRMATIONS * CONFIRMATIONS;
    let mut slopes = RealInterval::UNBOUNDED;
    for (index, early) in samples.iter().enumerate().rev() {
        let (near, far) = samples[index + 1..].split_at(PARTNERS.min(samples.len() - index - 1));
        for late in near.iter().chain(far.iter().rev().step_by(far.len() / PARTNERS + 1)) {
            let allowed = early.slopes_to(late);
            let Some(narrowed) = slopes.intersect(allowed.widened(DRIFT_VARIATION * allowed.least_size()))
            else {
                return index + 1;
            };
            slopes = narrowed;
        }
    }
    0
}

/// The two samples near the ends that bound the mean slope best, if they prove that there is one.
pub fn mean_slope(samples: &[ShiftSample]) -> Option<(RealInterval, [&ShiftSample; 2])> {
    let few = samples.len().div_ceil(CONFIRMATIONS).min(CONFIRMATIONS * CONFIRMATIONS);
    // Those at the very ends may all be wide.
    let (first_half, second_half) = samples.split_at(samples.len() / 2);
    let early = samples[..few].iter().chain(tightest(first_half));
    let late = samples[samples.len() - few..].iter().chain(tightest(second_half));
    let pairs = early.flat_map(|early| late.clone().map(move |late| (early.slopes_to(late), [early, late])));
    pairs
        .filter(|(slopes, _)| slopes.is_finite() && !slopes.contains(0.0))
        .min_by(|a, b| a.0.width().total_cmp(&b.0.width()))
}

fn count_levels(mut samples: &[ShiftSample]) -> usize {
    std::iter::from_fn(|| (!samples.is_empty()).then(|| samples = &samples[..level_at_end(samples).0]))
        .count()
}

/// In time order. They are made from the end, so that the present one is as long as it can be.
pub fn pieces(samples: &[ShiftSample]) -> Vec<Piece> {
    let (mut pieces, mut rest) = (Vec::new(), samples);
    while !rest.is_empty() {
        let (level_start, level) = level_at_end(rest);
        let line = (level_start > 0).then(|| start_of_line_at_end(rest)).and_then(|start| {
            let levels = count_levels(&rest[start..]);
            // Two levels far apart are a step. Two that nearly touch may be a slow drift, if time goes back at its end.
            let is_near = level.distance(rest[start].shift)
                <= CONFIRMATIONS as i64 * rest[start].shift.width()
                && rest.iter().rev().take(CONFIRMATIONS).any(ShiftSample::went_back);
            let is_telling = levels >= CONFIRMATIONS || (start == 0 && pieces.is_empty() && is_near);
            let (slopes, _) = mean_slope(&rest[start..]).filter(|_| is_telling)?;
            Some(Piece { samples: start..rest.len(), shape: Shape::Line { slopes, levels } })
        });
        let piece = line.unwrap_or(Piece { samples: level_start..rest.len(), shape: Shape::Level(level) });
        rest = &rest[..piece.samples.start];
        pieces.push(piece);
    }
    pieces.reverse();
    pieces
}
