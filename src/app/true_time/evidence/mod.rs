//! What each witness has said of the rate of the system clocks, and of wall time.

pub mod fit;
pub mod rate;
pub mod steering;

use std::collections::BTreeMap;

use self::fit::{CRYSTAL_TOLERANCE_PPM, difference};
use self::rate::RateEvidence;
use self::steering::Steering;
use super::observation::{Failure, Reading, Response, Tracking, WitnessId, WitnessKind, WitnessReport};
use crate::app::diagnosis::observation::ClockSample;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::counter::interval::RealInterval;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// So that no recording can make the evidence grow without end.
const MOST_WITNESSES: usize = 256;
/// The history gains a point each time the run has grown by this factor, so it stays short.
const HISTORY_GROWTH: f64 = 1.15;
/// An offset gives way to a wider one that agrees with it once it is this old.
const OFFSET_LIFETIME: Nanos = SECOND;
/// A reply is collected within about this time of being given.
const COLLECTED_WITHIN: Nanos = 300 * MILLISECOND;
/// The kernel takes only whole seconds from the RTC at boot, and may lose one more in a suspend.
pub const RTC_SETTING_ERROR: Nanos = 2 * SECOND;

#[derive(Clone, Debug, Default)]
pub struct Witnesses {
    pub by_id: BTreeMap<WitnessId, WitnessEvidence>,
    pub steering: Steering,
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
    pub is_named: bool,
    /// Whether it has replied at any time, even before a reset.
    pub has_replied: bool,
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
    /// The latest replies in a row whose offset agreed with the one before.
    pub repeated_offsets: u64,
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

/// REALTIME moved against MONOTONIC between two samples.
struct WallStep {
    nanos: f64,
    error: f64,
    /// When the earlier sample was taken, in the time of the run.
    after: Nanos,
    /// REALTIME less MONOTONIC_RAW before the step and after it.
    wall_less_raw: [f64; 2],
    /// MONOTONIC fell behind the time of the run, so it may be that which moved.
    may_be_stuck_clock: bool,
}

fn wall_less_raw(sample: &ClockSample) -> f64 {
    difference(sample.realtime, sample.raw.before)
}

impl WallStep {
    fn between((after, last): (Nanos, ClockSample), (at, sample): (Nanos, ClockSample)) -> Option<Self> {
        let counted = difference(sample.monotonic, last.monotonic);
        let nanos = difference(sample.realtime, last.realtime) - counted;
        let error = steering::width(&last) + steering::width(&sample);
        (nanos.abs() > error).then(|| Self {
            nanos,
            error,
            after,
            wall_less_raw: [&last, &sample].map(wall_less_raw),
            may_be_stuck_clock: nanos > 0.0 && difference(at, after) - counted > nanos / 2.0,
        })
    }
}

impl Witnesses {
    pub fn observe(&mut self, observation: &Observation) {
        let all = self.by_id.values_mut();
        match &observation.seen {
            ObservationKind::Witness(report) => self.add(observation.at, report),
            ObservationKind::Clocks(sample) => {
                let last_at = std::mem::replace(&mut self.last_sampled_at, observation.at);
                self.steering.add(*sample);
                let last = self.last_sample.replace(*sample);
                if let Some(step) =
                    last.and_then(|last| WallStep::between((last_at, last), (observation.at, *sample)))
                {
                    self.steering.wall_steps += if step.may_be_stuck_clock { 0.0 } else { step.nanos };
                    all.for_each(|evidence| evidence.follow_wall_step(&step));
                }
            }
            ObservationKind::Resumed { .. } | ObservationKind::Dropped(_) => {
                self.last_sample = None;
                self.steering.start_new_window();
                all.for_each(|evidence| evidence.line.start_new_line());
            }
            // Another clocksource has another rate.
            ObservationKind::Clocksource(_) => {
                self.steering.start_new_window();
                all.for_each(|evidence| evidence.line = RateEvidence::default())
            }
            ObservationKind::Reset | ObservationKind::Faults(_) => {
                (self.last_sample, self.since, self.steering) = (None, observation.at, Steering::default());
                all.for_each(WitnessEvidence::start_afresh);
            }
            _ => {}
        }
    }

    /// How far wall time can have moved against true time since a witness gave its offset, if MONOTONIC_RAW is
    /// within `largest_ppm` of the true rate.
    pub fn drift_since_offset(&self, witness: &WitnessEvidence, now: Nanos, largest_ppm: f64) -> f64 {
        let Some(offset) = witness.offset else { return 0.0 };
        let age = (now - offset.at + COLLECTED_WITHIN) as f64;
        let steered = match offset.wall_less_raw.zip(self.last_sample) {
            Some((then, sample)) => (wall_less_raw(&sample) - then).abs(),
            None => age * self.steering.throughout(0.0).largest_size() / 1e6,
        };
        steered + age * largest_ppm / 1e6
    }

    fn add(&mut self, at: Nanos, report: &WitnessReport) {
        if let Response::Slewing(ppm) = report.response {
            return self.steering.add_pll_slew(ppm);
        }
        if self.by_id.len() >= MOST_WITNESSES && !self.by_id.contains_key(&report.witness) {
            return;
        }
        let evidence = self.by_id.entry(report.witness.clone()).or_default();
        evidence.is_named = report.is_named;
        evidence.has_replied |= matches!(report.response, Response::Reading(_) | Response::Tracking(_));
        match report.response {
            Response::Pending | Response::Slewing(_) => {}
            Response::Replaced => evidence.line = RateEvidence::default(),
            Response::Failed(failure) => evidence.add_failure(failure),
            Response::Reading(reading) => evidence.add_reading(at, reading, report.witness.kind),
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

    /// How far wall time was ahead of the witness's time at the latest reply, in nanoseconds.
    pub fn offset(&self) -> Option<RealInterval> {
        Some(self.offset?.bounds)
    }

    /// The offset, at any time, that proves the largest error.
    pub fn worst_offset(&self) -> Option<RealInterval> {
        // Of two that agree, the later is the better guide.
        let is_over = |worst: &RealInterval| {
            self.offset().is_none_or(|now| !now.overlaps(*worst) && now.least_size() < worst.least_size())
        };
        self.worst_offset.filter(is_over).or(self.offset())
    }

    /// A witness that has failed for good says so only once, so that is remembered.
    fn start_afresh(&mut self) {
        let last_failure = if self.is_failing { self.last_failure } else { None };
        *self = Self {
            is_named: self.is_named,
            has_replied: self.has_replied,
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

    fn add_reading(&mut self, at: Nanos, reading: Reading, kind: WitnessKind) {
        (self.last_reading, self.is_failing) = (Some(reading), false);
        self.replies += 1;
        let uncertainty = fit::uncertainty(&reading);
        self.least_uncertainty =
            Some(self.least_uncertainty.map_or(uncertainty, |least| least.min(uncertainty)));
        self.line.add(reading);
        let by_rtc =
            (kind == WitnessKind::Rtc).then(|| fit::lead_over(&reading).widened(RTC_SETTING_ERROR as f64));
        if let Some(bounds) = by_rtc.or(fit::offset(&reading)) {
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
        let is_repeat = |old: MeasuredOffset| {
            old.bounds.widened((new.at - old.at) as f64 * CRYSTAL_TOLERANCE_PPM / 1e6).overlaps(new.bounds)
        };
        self.repeated_offsets =
            if self.offset.is_some_and(is_repeat) { self.repeated_offsets + 1 } else { 0 };
        self.offset = self.offset.filter(is_better).or(Some(new));
        if self.worst_offset.is_none_or(|worst| new.bounds.least_size() > worst.least_size()) {
            self.worst_offset = Some(new.bounds);
        }
    }

    /// A server may not be asked again for a minute, so a step of wall time is added to its last offset.
    fn follow_wall_step(&mut self, step: &WallStep) {
        let Some(offset) = &mut self.offset else { return };
        let [before, after] = step.wall_less_raw;
        if offset.wall_less_raw.is_some_and(|then| (then - before).abs() >= (then - after).abs()) {
            return;
        }
        // chronyd's reply has no reading of the clocks. If it came between the samples, it may hold the step already.
        let may_hold_it = offset.wall_less_raw.is_none() && offset.at > step.after;
        let shifted = offset.bounds.shifted(step.nanos).widened(step.error);
        offset.bounds =
            if may_hold_it || step.may_be_stuck_clock { shifted.hull(offset.bounds) } else { shifted };
        offset.wall_less_raw = offset.wall_less_raw.map(|then| then + step.nanos);
    }
}
