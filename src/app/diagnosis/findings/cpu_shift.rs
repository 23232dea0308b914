//! Where one CPU is now against the reference.

use super::comparison::{Comparison, Course};
use super::pieces::{Piece, Shape};
use crate::app::diagnosis::evidence::meetings::{ShiftSample, Violations, confirmed_shift, tightest};
use crate::app::diagnosis::tuning::{CONFIRMATIONS, DRIFT_VARIATION};
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::Interval;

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
    pub fn of(cpu: CpuId, comparison: &Comparison, history: &[ShiftSample], is_named: bool) -> Self {
        let course = comparison.outsiders.get(cpu);
        let glitch = if cpu == comparison.reference { 0 } else { comparison.glitch_size };
        let place = || Some(comparison.bounds.as_ref()?.interval(cpu)?.widened(glitch));
        let (trend, interval) = match course {
            Some(course) => present(cpu, course, comparison).unzip(),
            None => (None, place()),
        };
        let is_lost = [cpu, comparison.reference].iter().any(|&end| comparison.lost.contains(end));
        // A member may have moved since it last met another, if it is named or an outsider has seen it elsewhere.
        let is_elsewhere = |met: &ShiftSample| {
            let pieces = comparison.outsiders.get(met.partner).map_or(&[][..], |course| &course.pieces);
            let level = pieces.iter().rfind(|piece| piece.samples.len() > 1).and_then(Piece::level);
            level.zip(interval).is_some_and(|(level, own)| level.plus(met.shift).distance(own) > 0)
        };
        let latest = || comparison.meetings.tracks[cpu].recent.iter().rev().take(CONFIRMATIONS);
        let is_in_doubt = course.is_none()
            && comparison.unmeasured.contains(cpu)
            && (is_named || latest().any(is_elsewhere));
        let interval = interval.filter(|_| cpu == comparison.reference || !(is_lost || is_in_doubt));
        let unmoved =
            &history[history.partition_point(|sample| sample.at < comparison.meetings.since(cpu))..];
        let drift_limit = if comparison.majority.contains(cpu) { drift_limit(unmoved) } else { None };
        let trend = trend.unwrap_or(ShiftTrend::Steady);
        Self { cpu, interval, trend, drift_limit, is_outsider: course.is_some(), is_named }
    }

    pub fn agrees(&self) -> bool {
        !self.is_named
    }

    pub fn moves(&self) -> bool {
        self.trend != ShiftTrend::Steady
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
            let at_rest = samples.iter().rev().take_while(|sample| sample.violations != Violations::Moving);
            let direct = at_rest.filter(|sample| sample.partner == comparison.reference);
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
            let slopes = slopes.widened(slopes.width() + DRIFT_VARIATION * slopes.largest_size());
            let slopes =
                if levels > 2 * CONFIRMATIONS { slopes } else { slopes.widened(slopes.least_size()) };
            let heard_at = recent.back().map_or(last.at, |latest| latest.at);
            let [low, high] =
                [slopes.low, slopes.high].map(|slope| (slope * (heard_at - last.at) as f64) as i64);
            let may_be_partners = if levels > 2 * CONFIRMATIONS { &[] } else { samples };
            let now = last.shift.hull(last.shift.plus(Interval { low, high }));
            let now = may_be_partners.iter().fold(now, |all, sample| all.hull(sample.shift));
            Some((ShiftTrend::Drift { slowest: slopes.low, fastest: slopes.high }, now))
        }
    }
}
