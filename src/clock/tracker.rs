//! Keeps the estimate of the counter's phase and rate true, from one comparison with the reference to the next.
//!
//! One comparison cannot tell a jump from a change of rate. After a mismatch the counter is therefore not used until a
//! later comparison bears out either the old rate, or the rate that would explain the mismatch.

use super::calibration::{Calibration, ERROR_BARS, SLOWEST_HZ};
use super::diagnosis::{Diagnosis, Mismatch};
use super::hardware::Hardware;
use super::incident::IncidentKind;
use super::timeline::WINDOW_NANOS;
use crate::counter::observation::CrossTimestamp;
use crate::counter::units::{self, MICROSECOND, Nanos, SECOND, Ticks, elapsed};

/// A bracket that is wider met cold caches or an interrupt, and a second one is likely to be narrower.
const WIDE_BRACKET: f64 = 500.0;
/// A bracket that is wider says too little to base a window on.
const WIDEST_BRACKET: f64 = 50.0 * MICROSECOND as f64;
/// A mismatch is a fault only if it is this much more than the CPUs may differ by. Coarse counters err by less.
const SMALLEST_FAULT: Nanos = MICROSECOND;
/// Where the reference has a crystal of its own, temperature moves the rate between the two by up to this share.
const WANDER: f64 = 2e-6;
/// Mismatches count from an anchor, so that small ones add up. It moves on at least this often, which bounds wander.
const LONGEST_ANCHOR_AGE: f64 = SECOND as f64;
/// After a fault, the counter is used again once its rate is known within this share: 1 µs in a window.
const WORST_USABLE_ERROR: f64 = 1e-3;
/// A new rate is worth testing only if it is known within this share, and is within this factor of the old one.
const WORST_CANDIDATE_ERROR: f64 = 1e-2;
const LARGEST_RATE_FACTOR: f64 = 16.0;
/// A change of rate is reported once it is this many times its error, so that the figure means something.
const CHANGE_OVER_ERROR: f64 = 5.0;

/// Time as a straight line in the counter. It holds across the counter's wrap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub ticks: Ticks,
    pub nanos: Nanos,
    pub nanos_per_tick: f64,
}

impl Line {
    #[inline]
    pub fn at(&self, ticks: Ticks) -> Nanos {
        self.nanos.wrapping_add((elapsed(self.ticks, ticks) as f64 * self.nanos_per_tick) as Nanos)
    }

    pub fn ticks_at(&self, nanos: Nanos) -> Ticks {
        self.ticks.wrapping_add_signed((nanos.wrapping_sub(self.nanos) as f64 / self.nanos_per_tick) as i64)
    }
}

/// A read of the reference between two reads of the counter.
#[derive(Clone, Copy, Debug)]
pub struct Bracket {
    before: Ticks,
    pub reference: Nanos,
    pub after: Ticks,
}

impl Bracket {
    /// The reference's own read waits for the first read of the counter.
    #[inline(always)]
    fn take(hardware: impl Hardware) -> Self {
        let before = hardware.counter();
        let reference = hardware.reference();
        Self { before, reference, after: hardware.counter_after_loads() }
    }
}

/// How exact a comparison can be on this machine.
#[derive(Clone, Copy, Debug)]
pub struct Precision {
    /// The most that the CPUs were shown to differ by.
    pub between_cpus: Nanos,
    /// The most that the user accepts.
    pub tolerance: Nanos,
    pub reference_step: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    /// The counter can be used for another window.
    Agrees,
    /// The bracket was too wide, or the rate is not yet known again after a fault.
    Inconclusive,
    /// The counter cannot be used until it has been compared again, at this time or later.
    Disagrees { retry_at: Nanos },
    /// The counter must never be used again.
    Unfit(IncidentKind),
}

#[derive(Clone, Copy, Debug)]
struct TickLength {
    nanos_per_tick: f64,
    /// The most that it can be wrong by, as a share.
    error: f64,
}

/// The time from a mismatch until a rate has been borne out.
#[derive(Clone, Copy, Debug)]
struct Doubt {
    retry_at: Nanos,
    /// The rate that would explain the mismatch.
    candidate: Option<TickLength>,
}

#[derive(Debug)]
pub struct Tracker {
    /// The best estimate of the time. It follows the rate, and moves only as far as a bracket requires.
    pub line: Line,
    /// Its `latest` timestamp is the anchor.
    pub calibration: Calibration,
    precision: Precision,
    latest_reference: Nanos,
    doubt: Option<Doubt>,
    /// The rate before the latest fault, until it is known whether that changed it.
    former_rate: Option<TickLength>,
    pub diagnosis: Diagnosis,
}

impl Tracker {
    pub fn new(calibration: Calibration, precision: Precision, hardware: impl Hardware) -> Self {
        let CrossTimestamp { ticks, nanos, .. } = calibration.latest;
        Self {
            line: Line { ticks, nanos, nanos_per_tick: 1e9 / calibration.hz },
            calibration,
            precision,
            latest_reference: nanos,
            doubt: None,
            former_rate: None,
            diagnosis: Diagnosis::new(hardware),
        }
    }

    /// When to compare again, while a fault is still to be explained.
    pub fn retry_at(&self) -> Option<Nanos> {
        self.doubt.map(|doubt| doubt.retry_at)
    }

    /// What a comparison cannot resolve, however narrow its bracket.
    #[inline]
    pub fn resolution(&self) -> f64 {
        (self.precision.between_cpus + self.precision.reference_step) as f64 + self.line.nanos_per_tick
    }

    /// A counter that went back within the bracket gives it a huge width.
    #[inline]
    pub fn width_of(&self, bracket: &Bracket) -> f64 {
        let ticks = elapsed(bracket.before, bracket.after);
        if ticks < 0 { f64::MAX } else { ticks as f64 * self.line.nanos_per_tick }
    }

    #[inline]
    pub fn take_bracket(&self, hardware: impl Hardware) -> Bracket {
        let first = Bracket::take(hardware);
        if self.width_of(&first) <= WIDE_BRACKET { first } else { Bracket::take(hardware) }
    }

    /// With `refines_now`, the rate is measured again even if that is not yet due.
    #[inline]
    pub fn compare(&mut self, bracket: &Bracket, refines_now: bool, hardware: impl Hardware) -> Agreement {
        let step_back = std::mem::replace(&mut self.latest_reference, bracket.reference) - bracket.reference;
        if step_back > self.smallest_fault() {
            return self.give_up(IncidentKind::SystemClockWentBack { by: units::duration(step_back) });
        }
        let width = self.width_of(bracket);
        if width > WIDEST_BRACKET || self.doubt.is_some_and(|doubt| bracket.reference < doubt.retry_at) {
            return Agreement::Inconclusive;
        }
        let timestamp = CrossTimestamp::between(bracket.before, bracket.reference, bracket.after);
        let mismatch = self.mismatch(&timestamp, self.rate());
        let fits = |mismatch: Mismatch| mismatch.size.abs() <= mismatch.noise;
        let candidate = self.doubt.and_then(|doubt| doubt.candidate);
        if !fits(mismatch) && !candidate.is_some_and(|rate| fits(self.mismatch(&timestamp, rate))) {
            return self.start_afresh(timestamp, mismatch, hardware);
        }
        self.diagnosis.note_agreement(hardware);
        let Calibration { first, latest, .. } = &self.calibration;
        let is_due = mismatch.period >= latest.nanos_since(first).min(LONGEST_ANCHOR_AGE);
        if (is_due || refines_now) && !self.refine(timestamp) {
            return Agreement::Inconclusive;
        }
        let predicted = self.line.at(bracket.after);
        let latest_possible = bracket.reference + width as Nanos + self.precision.reference_step;
        if !(bracket.reference..=latest_possible).contains(&predicted) {
            let nanos = predicted.max(bracket.reference).min(latest_possible);
            self.line = Line { ticks: bracket.after, nanos, ..self.line };
        }
        Agreement::Agrees
    }

    #[inline]
    fn smallest_fault(&self) -> Nanos {
        self.precision.tolerance.saturating_add(SMALLEST_FAULT + self.precision.reference_step)
    }

    #[inline]
    fn rate(&self) -> TickLength {
        TickLength {
            nanos_per_tick: self.line.nanos_per_tick,
            error: ERROR_BARS * 1e-9 * self.calibration.error_ppb,
        }
    }

    /// How far the counter is from where `rate` would have taken it since the anchor.
    #[inline]
    fn mismatch(&self, timestamp: &CrossTimestamp, rate: TickLength) -> Mismatch {
        let anchor = &self.calibration.latest;
        let period = timestamp.nanos_since(anchor);
        let blur = f64::from(anchor.width + timestamp.width) / 2.0 * rate.nanos_per_tick;
        Mismatch {
            at: timestamp.nanos,
            size: timestamp.ticks_since(anchor) * rate.nanos_per_tick - period,
            period,
            noise: self.smallest_fault() as f64 + blur + (rate.error + WANDER) * period,
            counter_age: timestamp.ticks as f64 * rate.nanos_per_tick,
        }
    }

    #[inline]
    fn rate_between(&self, earlier: &CrossTimestamp, later: &CrossTimestamp) -> Option<TickLength> {
        let nanos = later.nanos_since(earlier);
        let nanos_per_tick = nanos / later.ticks_since(earlier);
        let blur = f64::from(earlier.width + later.width) / 2.0 * nanos_per_tick + self.resolution();
        let is_usable = nanos > 0.0 && nanos_per_tick > 0.0 && nanos_per_tick * SLOWEST_HZ <= 1e9;
        is_usable.then_some(TickLength { nanos_per_tick, error: blur / nanos })
    }

    /// Moves the anchor, and takes the rate since the last fault if that is the better one.
    /// False if the rate is still in doubt.
    #[inline]
    fn refine(&mut self, timestamp: CrossTimestamp) -> bool {
        let to_beat =
            if self.doubt.is_some() { WORST_USABLE_ERROR } else { self.calibration.error_ppb * 1e-9 };
        match self.rate_between(&self.calibration.first, &timestamp).filter(|rate| rate.error < to_beat) {
            Some(rate) => {
                let (ticks, nanos_per_tick) = (timestamp.ticks, rate.nanos_per_tick);
                let nanos = if self.doubt.take().is_some() { timestamp.nanos } else { self.line.at(ticks) };
                self.line = Line { ticks, nanos, nanos_per_tick };
                self.calibration.hz = 1e9 / nanos_per_tick;
                self.calibration.error_ppb = rate.error * 1e9;
                if let Some(former) = self.former_rate {
                    self.look_for_change_of_rate(former, rate, timestamp.nanos);
                }
            }
            None if self.doubt.is_some() => return false,
            None => {}
        }
        self.calibration.latest = timestamp;
        true
    }

    #[cold]
    fn look_for_change_of_rate(&mut self, former: TickLength, present: TickLength, at: Nanos) {
        let change = former.nanos_per_tick / present.nanos_per_tick - 1.0;
        if change.abs() > (CHANGE_OVER_ERROR * present.error + former.error).max(WANDER / 2.0) {
            self.diagnosis.note_rate_change(at, change);
            self.former_rate = None;
        } else if CHANGE_OVER_ERROR * present.error < WANDER / 2.0 {
            self.diagnosis.note_same_rate();
            self.former_rate = None;
        }
    }

    #[cold]
    fn start_afresh(
        &mut self,
        timestamp: CrossTimestamp,
        mismatch: Mismatch,
        hardware: impl Hardware,
    ) -> Agreement {
        if let Some(cause) = self.diagnosis.note_mismatch(mismatch, hardware) {
            return self.give_up(cause);
        }
        let plausible = 1.0 / LARGEST_RATE_FACTOR..LARGEST_RATE_FACTOR;
        let candidate = self.rate_between(&self.calibration.latest, &timestamp).filter(|rate| {
            rate.error < WORST_CANDIDATE_ERROR
                && plausible.contains(&(rate.nanos_per_tick / self.line.nanos_per_tick))
        });
        let retry_at = timestamp.nanos + WINDOW_NANOS;
        self.doubt = Some(Doubt { retry_at, candidate });
        self.former_rate = self.former_rate.or(Some(self.rate()));
        (self.calibration.first, self.calibration.latest) = (timestamp, timestamp);
        Agreement::Disagrees { retry_at }
    }

    #[cold]
    fn give_up(&mut self, cause: IncidentKind) -> Agreement {
        self.diagnosis.record(self.latest_reference, cause);
        Agreement::Unfit(cause)
    }
}
