//! Judges the counter by `CLOCK_MONOTONIC_RAW`, which no time daemon slews, and keeps the estimate of its rate true.
//!
//! One comparison cannot tell a jump from a change of rate. After a mismatch the counter is therefore not used until a
//! later comparison bears out either the old rate, or the rate that would explain the mismatch.

use super::bracket::{CpuBracket, TickLength};
use super::calibration::{Calibration, ERROR_BARS, SLOWEST_HZ};
use super::diagnosis::{Diagnosis, Mismatch};
use super::hardware::Hardware;
use super::incident::IncidentKind;
use super::timeline::WINDOW;
use crate::counter::observation::CrossTimestamp;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, MICROSECOND, Nanos, SECOND};

/// A bracket that is wider says too little to base a window on.
pub const WIDEST_BRACKET: Nanos = 50 * MICROSECOND;
/// A mismatch is a fault only if it is this much more than the CPUs may differ by. Coarse counters err by less.
const SMALLEST_FAULT: Nanos = MICROSECOND;
/// Where the reference has a crystal of its own, temperature moves the rate between the two by up to this share.
const WANDER: f64 = 2e-6;
/// Mismatches count from one timestamp, so that small ones add up. It moves on at least this often, which bounds wander.
const LONGEST_MISMATCH_PERIOD: f64 = SECOND as f64;
/// After a fault, the counter is used again once its rate is known within this share: 1 µs in a window.
const WORST_USABLE_ERROR: f64 = 1e-3;
/// A new rate is worth testing only if it is known within this share, and is within this factor of the old one.
const WORST_CANDIDATE_ERROR: f64 = 1e-2;
const LARGEST_RATE_FACTOR: f64 = 16.0;
/// A change of rate is reported once it is this many times its error, so that the figure means something.
const CHANGE_OVER_ERROR: f64 = 5.0;

/// How exact a comparison can be on this machine.
#[derive(Clone, Copy, Debug)]
pub struct Precision {
    /// The most that the CPUs were shown to differ by.
    pub between_cpus: Nanos,
    /// The most that the user accepts.
    pub tolerance: Nanos,
    pub reference_step: Nanos,
}

impl Precision {
    /// With no check of the CPUs, and a system clock that has been seen to be fine.
    const UNAIDED: Self = Self { between_cpus: 0, tolerance: 0, reference_step: 1 };

    pub fn resolution(&self) -> Nanos {
        self.between_cpus + self.reference_step
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    /// The counter can be used for another window.
    Agrees,
    /// The bracket was too wide, or the rate is not yet known again after a fault.
    Inconclusive,
    /// The counter cannot be used until it has been compared again, a window later.
    Disagrees,
    /// The counter must never be used again.
    Unfit(IncidentKind),
}

#[derive(Clone, Copy, Debug)]
struct MeasuredRate {
    tick_length: TickLength,
    /// The most that it can be wrong by, as a share.
    error: f64,
}

/// The time from a mismatch until a rate has been borne out.
#[derive(Clone, Copy, Debug)]
struct Doubt {
    retry_at: Nanos,
    /// The rate that would explain the mismatch.
    candidate: Option<MeasuredRate>,
}

#[derive(Debug)]
pub struct Tracker {
    /// Mismatches count from its `latest` timestamp.
    pub calibration: Calibration,
    precision: Precision,
    latest_reference: Nanos,
    doubt: Option<Doubt>,
    /// The rate before the latest fault, until it is known whether that changed it.
    former_rate: Option<MeasuredRate>,
    pub diagnosis: Diagnosis,
}

impl Tracker {
    pub fn new(calibration: Calibration, precision: Precision, hardware: impl Hardware) -> Self {
        Self {
            calibration,
            precision,
            latest_reference: calibration.latest.nanos,
            doubt: None,
            former_rate: None,
            diagnosis: Diagnosis::new(hardware),
        }
    }

    /// Starts from two brackets, if they give a usable rate.
    pub fn between(first: &CpuBracket, latest: &CpuBracket, hardware: impl Hardware) -> Option<Self> {
        let cpu = (first.width().max(latest.width()) < u64::MAX).then_some(latest.cpu)??;
        let (first, latest) = (timestamp_of(first), timestamp_of(latest));
        let rate = rate_between(&first, &latest, Precision::UNAIDED)
            .filter(|rate| rate.error < WORST_USABLE_ERROR)?;
        let calibration =
            Calibration { hz: rate.tick_length.hz(), error_ppb: rate.error * 1e9, cpu, first, latest };
        Some(Self::new(calibration, Precision::UNAIDED, hardware))
    }

    pub fn tick_length(&self) -> TickLength {
        TickLength::at_hz(self.calibration.hz)
    }

    /// What a comparison cannot resolve, however narrow its bracket.
    pub fn resolution(&self) -> f64 {
        self.precision.resolution() as f64 + self.tick_length().nanos_in(1.0)
    }

    pub fn width_of(&self, bracket: &CpuBracket) -> Nanos {
        self.tick_length().nanos_in(bracket.width() as f64) as Nanos
    }

    /// With `refines_now`, the rate is measured again even if that is not yet due.
    pub fn compare(&mut self, bracket: &CpuBracket, refines_now: bool, hardware: impl Hardware) -> Agreement {
        let step_back = std::mem::replace(&mut self.latest_reference, bracket.system) - bracket.system;
        if step_back > self.smallest_fault() {
            return self
                .give_up(IncidentKind::SystemClockWentBack { by: units::duration(step_back) }, hardware);
        }
        let is_too_soon = self.doubt.is_some_and(|doubt| bracket.system < doubt.retry_at);
        let Some(cpu) = bracket.cpu else { return Agreement::Inconclusive };
        if is_too_soon || self.width_of(bracket) > WIDEST_BRACKET {
            return Agreement::Inconclusive;
        }
        let timestamp = timestamp_of(bracket);
        let mismatch = self.mismatch(&timestamp, self.rate());
        let fits = |mismatch: Mismatch| mismatch.size.abs() <= mismatch.noise;
        let candidate = self.doubt.and_then(|doubt| doubt.candidate);
        if !fits(mismatch) && !candidate.is_some_and(|rate| fits(self.mismatch(&timestamp, rate))) {
            return match self.diagnosis.note_mismatch(mismatch, cpu, hardware) {
                Some(cause) => self.give_up(cause, hardware),
                None => self.start_afresh(timestamp),
            };
        }
        self.diagnosis.note_agreement(cpu);
        let Calibration { first, latest, .. } = &self.calibration;
        let is_due = mismatch.period >= latest.nanos_since(first).min(LONGEST_MISMATCH_PERIOD);
        if (is_due || refines_now) && !self.refine(timestamp, hardware) {
            return Agreement::Inconclusive;
        }
        Agreement::Agrees
    }

    fn smallest_fault(&self) -> Nanos {
        self.precision.tolerance.saturating_add(SMALLEST_FAULT + self.precision.reference_step)
    }

    fn rate(&self) -> MeasuredRate {
        MeasuredRate {
            tick_length: self.tick_length(),
            error: ERROR_BARS * 1e-9 * self.calibration.error_ppb,
        }
    }

    /// How far the counter is from where `rate` would have taken it since the calibration's latest timestamp.
    fn mismatch(&self, timestamp: &CrossTimestamp, rate: MeasuredRate) -> Mismatch {
        let (origin, tick_length) = (&self.calibration.latest, rate.tick_length);
        let period = timestamp.nanos_since(origin);
        let blur = tick_length.nanos_in(f64::from(origin.width + timestamp.width) / 2.0);
        Mismatch {
            size: tick_length.nanos_in(timestamp.ticks_since(origin)) - period,
            period,
            noise: self.smallest_fault() as f64 + blur + (rate.error + WANDER) * period,
            counter_age: tick_length.nanos_in(timestamp.ticks as f64),
        }
    }

    /// Extends the calibration, and takes the rate since the last fault if that is the better one.
    /// False if the rate is still in doubt.
    fn refine(&mut self, timestamp: CrossTimestamp, hardware: impl Hardware) -> bool {
        let to_beat =
            if self.doubt.is_some() { WORST_USABLE_ERROR } else { self.calibration.error_ppb * 1e-9 };
        match rate_between(&self.calibration.first, &timestamp, self.precision)
            .filter(|rate| rate.error < to_beat)
        {
            Some(rate) => {
                self.doubt = None;
                self.calibration.hz = rate.tick_length.hz();
                self.calibration.error_ppb = rate.error * 1e9;
                if let Some(former) = self.former_rate {
                    self.look_for_change_of_rate(former, rate, hardware);
                }
            }
            None if self.doubt.is_some() => return false,
            None => {}
        }
        self.calibration.latest = timestamp;
        true
    }

    #[cold]
    fn look_for_change_of_rate(
        &mut self,
        former: MeasuredRate,
        present: MeasuredRate,
        hardware: impl Hardware,
    ) {
        let change = present.tick_length.hz() / former.tick_length.hz() - 1.0;
        if change.abs() > (CHANGE_OVER_ERROR * present.error + former.error).max(WANDER / 2.0) {
            self.diagnosis.note_rate_change(hardware.system(SystemClock::Monotonic), change);
            self.former_rate = None;
        } else if CHANGE_OVER_ERROR * present.error < WANDER / 2.0 {
            self.diagnosis.note_same_rate();
            self.former_rate = None;
        }
    }

    #[cold]
    fn start_afresh(&mut self, timestamp: CrossTimestamp) -> Agreement {
        let plausible = 1.0 / LARGEST_RATE_FACTOR..LARGEST_RATE_FACTOR;
        let candidate = rate_between(&self.calibration.latest, &timestamp, self.precision).filter(|rate| {
            rate.error < WORST_CANDIDATE_ERROR
                && plausible.contains(&(rate.tick_length.hz() / self.calibration.hz))
        });
        self.doubt = Some(Doubt { retry_at: timestamp.nanos + WINDOW, candidate });
        self.former_rate = self.former_rate.or(Some(self.rate()));
        (self.calibration.first, self.calibration.latest) = (timestamp, timestamp);
        Agreement::Disagrees
    }

    #[cold]
    fn give_up(&mut self, cause: IncidentKind, hardware: impl Hardware) -> Agreement {
        self.diagnosis.record(hardware.system(SystemClock::Monotonic), cause);
        Agreement::Unfit(cause)
    }
}

fn timestamp_of(bracket: &CpuBracket) -> CrossTimestamp {
    CrossTimestamp::between(bracket.before, bracket.system, bracket.after)
}

fn rate_between(
    earlier: &CrossTimestamp,
    later: &CrossTimestamp,
    precision: Precision,
) -> Option<MeasuredRate> {
    let nanos = later.nanos_since(earlier);
    let tick_length = TickLength::measured(nanos, later.ticks_since(earlier))?;
    let blur = tick_length.nanos_in(f64::from(earlier.width + later.width) / 2.0 + 1.0)
        + precision.resolution() as f64;
    (tick_length.hz() >= SLOWEST_HZ).then_some(MeasuredRate { tick_length, error: blur / nanos })
}
