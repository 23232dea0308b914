//! What each witness has said of the rate of the system clocks, and of wall time.

pub mod fit;
pub mod rate;

use std::collections::BTreeMap;

use self::fit::{CRYSTAL_TOLERANCE_PPM, SERVER_TOLERANCE_PPM, difference};
use self::rate::RateEvidence;
use super::observation::{Failure, Reading, Response, Timescale, Tracking, WitnessId, WitnessReport};
use crate::app::diagnosis::observation::ClockSample;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::counter::interval::RealInterval;
use crate::counter::units::{Nanos, SECOND};

/// So that no recording can make the evidence grow without end.
const MOST_WITNESSES: usize = 256;
/// The history gains a point each time the run has grown by this factor, so it stays short.
const HISTORY_GROWTH: f64 = 1.15;
/// An offset gives way to a wider one that agrees with it once it is this old.
const OFFSET_LIFETIME: Nanos = SECOND;

#[derive(Clone, Debug, Default)]
pub struct Witnesses {
    pub by_id: BTreeMap<WitnessId, WitnessEvidence>,
    last_sample: Option<ClockSample>,
    last_sampled_at: Nanos,
    since: Nanos,
}

/// A witness's interval for the rate, at some time after the evidence began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RatePoint {
    pub after: Nanos,
    pub rate: RealInterval,
}

#[derive(Clone, Debug, Default)]
pub struct WitnessEvidence {
    pub replies: u64,
    pub failures: u64,
    pub last_failure: Option<Failure>,
    /// Whether the latest request failed.
    pub is_failing: bool,
    pub last_reading: Option<Reading>,
    /// The least uncertainty of any reading, in nanoseconds.
    pub least_uncertainty: Option<f64>,
    pub line: RateEvidence,
    pub history: Vec<RatePoint>,
    tracking: Option<Tracking>,
    offset: Option<MeasuredOffset>,
    worst_offset: Option<RealInterval>,
}

#[derive(Clone, Copy, Debug)]
struct MeasuredOffset {
    bounds: RealInterval,
    /// When it arrived, in the time of the run.
    at: Nanos,
    /// REALTIME less MONOTONIC_RAW at the reading, which tells on which side of a step of wall time it lies.
    wall_less_raw: Option<f64>,
}

impl Witnesses {
    pub fn observe(&mut self, observation: &Observation) {
        let all = self.by_id.values_mut();
        match &observation.seen {
            ObservationKind::Witness(report) => self.add(observation.at, report),
            ObservationKind::Clocks(sample) => {
                let last_at = std::mem::replace(&mut self.last_sampled_at, observation.at);
                if let Some(last) = self.last_sample.replace(*sample) {
                    all.for_each(|evidence| evidence.follow_wall_step(last_at, &last, sample));
                }
            }
            ObservationKind::Resumed { .. } => {
                self.last_sample = None;
                all.for_each(|evidence| evidence.line.start_new_line());
            }
            // Another clocksource has another rate.
            ObservationKind::Clocksource(_) => {
                all.for_each(|evidence| evidence.line = RateEvidence::default())
            }
            ObservationKind::Reset | ObservationKind::Faults(_) => {
                (self.last_sample, self.since) = (None, observation.at);
                all.for_each(WitnessEvidence::start_afresh);
            }
            _ => {}
        }
    }

    fn add(&mut self, at: Nanos, report: &WitnessReport) {
        if self.by_id.len() >= MOST_WITNESSES && !self.by_id.contains_key(&report.witness) {
            return;
        }
        let evidence = self.by_id.entry(report.witness.clone()).or_default();
        match report.response {
            Response::Pending => {}
            Response::Failed(failure) => evidence.add_failure(failure),
            Response::Reading(reading) => evidence.add_reading(at, reading),
            Response::Tracking(tracking) => evidence.add_tracking(at, tracking),
        }
        let after = at - self.since;
        if evidence.history.last().is_none_or(|last| after as f64 > last.after as f64 * HISTORY_GROWTH) {
            evidence.history.extend(evidence.rate().map(|rate| RatePoint { after, rate }));
        }
    }
}

impl WitnessEvidence {
    /// How much faster than true time MONOTONIC_RAW runs, in ppm. It includes the witness's own error.
    pub fn rate(&self) -> Option<RealInterval> {
        self.tracking.as_ref().map(fit::tracked_rate).filter(|rate| rate.is_finite()).or(self.line.rate())
    }

    /// How far wall time was ahead at the latest reply, in nanoseconds. A witness that has jumped was wrong on
    /// one side of the jump, and nothing tells which, so the jump counts as error.
    pub fn offset(&self) -> Option<RealInterval> {
        Some(self.offset?.bounds.widened(self.line.largest_jump))
    }

    /// The offset, at any time, that proves the largest error.
    pub fn worst_offset(&self) -> Option<RealInterval> {
        let worst = self.worst_offset.map(|worst| worst.widened(self.line.largest_jump));
        // Of two that agree, the later is the better guide.
        let is_over = |worst: &RealInterval| {
            self.offset().is_none_or(|now| !now.overlaps(*worst) && now.least_size() < worst.least_size())
        };
        worst.filter(is_over).or(self.offset())
    }

    /// A witness that has failed for good says so only once, so that is remembered.
    fn start_afresh(&mut self) {
        let last_failure = if self.is_failing { self.last_failure } else { None };
        *self = Self {
            last_failure,
            is_failing: self.is_failing,
            failures: self.is_failing.into(),
            ..Self::default()
        };
    }

    fn add_failure(&mut self, failure: Failure) {
        (self.last_failure, self.is_failing) = (Some(failure), true);
        self.failures += 1;
        if matches!(failure, Failure::Unsynchronised | Failure::OwnClock) {
            // It has taken back what it said.
            (self.tracking, self.offset, self.worst_offset) = (None, None, None);
        }
    }

    fn add_reading(&mut self, at: Nanos, reading: Reading) {
        (self.last_reading, self.is_failing) = (Some(reading), false);
        self.replies += 1;
        let uncertainty = fit::uncertainty(&reading);
        self.least_uncertainty =
            Some(self.least_uncertainty.map_or(uncertainty, |least| least.min(uncertainty)));
        let is_server = matches!(reading.timescale, Timescale::Utc { .. });
        self.line.add(reading, if is_server { SERVER_TOLERANCE_PPM } else { CRYSTAL_TOLERANCE_PPM });
        if let Some(bounds) = fit::offset(&reading) {
            let wall_less_raw = Some(difference(reading.before.wall, reading.before.raw));
            self.add_offset(MeasuredOffset { bounds, at, wall_less_raw });
        }
    }

    fn add_tracking(&mut self, at: Nanos, tracking: Tracking) {
        (self.tracking, self.is_failing) = (Some(tracking), false);
        self.replies += 1;
        self.add_offset(MeasuredOffset { bounds: fit::tracked_offset(&tracking), at, wall_less_raw: None });
    }

    fn add_offset(&mut self, new: MeasuredOffset) {
        let is_better = |old: &MeasuredOffset| {
            new.at - old.at < OFFSET_LIFETIME
                && old.bounds.overlaps(new.bounds)
                && old.bounds.width() < new.bounds.width()
        };
        self.offset = self.offset.filter(is_better).or(Some(new));
        if self.worst_offset.is_none_or(|worst| new.bounds.least_size() > worst.least_size()) {
            self.worst_offset = Some(new.bounds);
        }
    }

    /// A server may not be asked again for a minute, so a step of wall time is added to its last offset.
    fn follow_wall_step(&mut self, last_at: Nanos, last: &ClockSample, sample: &ClockSample) {
        let Some(offset) = &mut self.offset else { return };
        let step = difference(sample.realtime, sample.monotonic) - difference(last.realtime, last.monotonic);
        let doubt: f64 =
            [last, sample].iter().map(|sample| difference(sample.raw.after, sample.raw.before).abs()).sum();
        let came_before = offset.wall_less_raw.is_none_or(|at_reading| {
            let distance =
                |sample: &ClockSample| (difference(sample.realtime, sample.raw.before) - at_reading).abs();
            distance(last) < distance(sample)
        });
        if step.abs() > doubt && came_before {
            // chronyd's reply has no reading of the clocks. If it came between the samples, it may hold the step already.
            let may_hold_it = offset.wall_less_raw.is_none() && offset.at > last_at;
            offset.bounds = if may_hold_it {
                offset.bounds.shifted(step / 2.0).widened(step.abs() / 2.0 + doubt)
            } else {
                offset.bounds.shifted(step).widened(doubt)
            };
            offset.wall_less_raw = offset.wall_less_raw.map(|at_reading| at_reading + step);
        }
    }
}
