//! One measurement of a shift, and the slopes that measurements leave possible.

use crate::counter::interval::{Interval, RealInterval};
use crate::counter::units::Nanos;

/// The shift lay in `shift` at some moments between `at` and `at + took`.
///
/// If it moved meanwhile, the two bounds can be crossed: `low` held at one moment, and `high` at another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShiftSample {
    pub at: Nanos,
    pub took: Nanos,
    pub shift: Interval,
}

impl ShiftSample {
    /// With crossed bounds put in order.
    pub fn ordered_shift(&self) -> Interval {
        Interval { low: self.shift.low.min(self.shift.high), high: self.shift.low.max(self.shift.high) }
    }

    /// The steady rates, in ticks per nanosecond, that lead from this sample to a later one.
    pub fn slopes_to(&self, later: &Self) -> RealInterval {
        let gain = later.shift.plus(self.shift.reversed());
        let (shortest, longest) =
            ((later.at - self.at - self.took) as f64, (later.at + later.took - self.at) as f64);
        if shortest <= 0.0 {
            return ANY_SLOPE;
        }
        let (low, high) = (gain.low as f64, gain.high as f64);
        RealInterval { low: (low / shortest).min(low / longest), high: (high / shortest).max(high / longest) }
    }
}

pub const ANY_SLOPE: RealInterval = RealInterval { low: f64::NEG_INFINITY, high: f64::INFINITY };

/// The sample with the narrowest bounds, if any are not crossed.
pub fn tightest(samples: &[ShiftSample]) -> Option<&ShiftSample> {
    samples.iter().min_by_key(|sample| (sample.shift.width() < 0, sample.shift.width()))
}

/// The fastest drift, in ticks per nanosecond either way, that steady samples leave possible.
pub fn drift_limit(samples: &[ShiftSample]) -> Option<f64> {
    let third = samples.len().div_ceil(3);
    let slopes = tightest(&samples[..third])?.slopes_to(tightest(&samples[samples.len() - third..])?);
    Some(slopes.low.abs().max(slopes.high.abs())).filter(|limit| limit.is_finite())
}
