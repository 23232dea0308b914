//! One witness's readings, and the rate of MONOTONIC_RAW that they prove.

use super::fit::{self, CRYSTAL_TOLERANCE_PPM, SERVER_TOLERANCE_PPM};
use crate::app::true_time::observation::{Reading, Timescale};
use crate::counter::interval::RealInterval;
use crate::counter::units::{Nanos, SECOND};

/// A fit takes time in the square of this, and more readings would hardly narrow it.
const READINGS_KEPT: usize = 24;
/// Any three readings fit a line with one step in it. With this many, some of them confirm the others.
const FEWEST_ACROSS_STEP: usize = 5;
/// A witness that has left its line more than once must keep to a new one for this many readings.
const FEWEST_AFTER_BREAK: usize = 8;
/// An emulator's clocks can be off by a factor. Beyond 2,000 either way, one of the two clocks has stopped.
const POSSIBLE_PPM: RealInterval = RealInterval { low: -999_500.0, high: 1_999e6 };
/// Hyper-V samples its host's time about every 5 s. Readings this far apart give a rate to within a third of itself.
const SAMPLED_READINGS_APART: Nanos = 20 * SECOND;
const SAMPLED_RATE_ERROR: f64 = 1.0 / 3.0;

/// Whether a witness has kept to one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Steadiness {
    #[default]
    Steady,
    /// It was set, and has kept to a line since.
    Stepped,
    /// Its latest readings fit no line, or none that a clock could follow.
    Erratic,
}

#[derive(Clone, Debug, Default)]
pub struct RateEvidence {
    /// Those since the line last broke, in the order of their times.
    readings: Vec<Reading>,
    /// What `readings` prove.
    present: Option<RealInterval>,
    /// What earlier lines proved. It stands until the present line is narrower, or contradicts it.
    earlier: Option<RealInterval>,
    /// Whether `readings` have a step in them.
    has_step: bool,
    has_broken: bool,
    pub steadiness: Steadiness,
    /// The furthest that the witness has jumped, in nanoseconds.
    pub largest_jump: f64,
    /// A server has strayed further than it says that it can, and not by one step. It is taken to err by this much more.
    pub slack: Nanos,
    /// A server's readings suggest an error, and are too few to prove it.
    pub awaits_confirmation: bool,
}

impl RateEvidence {
    pub fn rate(&self) -> Option<RealInterval> {
        match (self.earlier, self.present) {
            (Some(earlier), Some(present))
                if earlier.overlaps(present) && earlier.width() < present.width() =>
            {
                Some(earlier)
            }
            _ => self.present.or(self.earlier),
        }
    }

    pub fn add(&mut self, reading: Reading) {
        let is_server = matches!(reading.timescale, Timescale::Utc { .. });
        let is_sampled = reading.timescale == Timescale::HypervisorSamples;
        let is_too_soon = |last: &Reading| {
            fit::difference(reading.before.raw, last.before.raw).abs() < SAMPLED_READINGS_APART as f64
        };
        if is_sampled && self.readings.last().is_some_and(is_too_soon) {
            return;
        }
        let tolerance_ppm = if is_server { SERVER_TOLERANCE_PPM } else { CRYSTAL_TOLERANCE_PPM };
        self.readings.push(reading);
        let fit = fit::fit_rate(&self.readings, tolerance_ppm, self.slack);
        if fit.is_none_or(|fit| fit.stepped && !self.has_step) {
            let jump = fit::largest_jump(&self.readings, self.rate().map_or(0.0, RealInterval::middle));
            self.largest_jump = self.largest_jump.max(jump);
        }
        let Some(fit) = fit else {
            if is_server {
                // Scattered readings lie further apart than any two in a row, but seldom twice as far.
                self.slack = (2.0 * self.largest_jump) as Nanos;
                let refit = fit::fit_rate(&self.readings, tolerance_ppm, self.slack);
                (self.earlier, self.present) = (None, self.present.and(refit).map(|fit| fit.rate));
                self.present.take_if(|rate| !rate.is_finite());
            }
            // A line that broke so soon may have been chance.
            if self.close_readings() <= FEWEST_AFTER_BREAK {
                self.present = None;
            }
            self.start_new_line();
            self.readings.push(reading);
            (self.has_broken, self.awaits_confirmation, self.steadiness) = (true, false, Steadiness::Erratic);
            return;
        };
        self.has_step = fit.stepped;
        let (fewest, steadiness) = match (self.has_broken, fit.stepped) {
            (true, _) => (FEWEST_AFTER_BREAK, Steadiness::Stepped),
            (false, true) => (FEWEST_ACROSS_STEP, Steadiness::Stepped),
            (false, false) => (0, Steadiness::Steady),
        };
        let is_believed = self.close_readings() >= fewest && fit.rate.overlaps(POSSIBLE_PPM);
        self.awaits_confirmation =
            is_server && fit.rate.least_size() > 0.0 && self.close_readings() < FEWEST_ACROSS_STEP;
        let doubt = if is_sampled { SAMPLED_RATE_ERROR * fit.rate.largest_size() } else { 0.0 };
        self.present = (is_believed && !self.awaits_confirmation && fit.rate.is_finite())
            .then(|| fit.rate.widened(doubt));
        // One step explains all so far, even while the readings are too few to give a rate.
        let awaits_readings = !self.has_broken && fit.rate.overlaps(POSSIBLE_PPM);
        self.steadiness = if is_believed || awaits_readings { steadiness } else { Steadiness::Erratic };
        self.thin();
    }

    /// For when MONOTONIC_RAW has paused, as it does in a suspend. Its rate is as it was.
    pub fn start_new_line(&mut self) {
        (self.earlier, self.present, self.has_step) = (self.rate(), None, false);
        self.readings.clear();
    }

    /// Leaves out the reads of an RTC between its ticks, which fit almost any line.
    fn close_readings(&self) -> usize {
        self.readings
            .iter()
            .filter(|reading| reading.at_most.saturating_sub(reading.at_least) < SECOND)
            .count()
    }

    /// Drops the reading that is widest for the gap that it would leave, so narrow ones stay, evenly spread.
    fn thin(&mut self) {
        if self.readings.len() < READINGS_KEPT {
            return;
        }
        let worth = |index: usize| {
            let gap =
                fit::difference(self.readings[index + 1].before.raw, self.readings[index - 1].before.raw);
            gap / fit::uncertainty(&self.readings[index])
        };
        if let Some(least) = (1..self.readings.len() - 1).min_by(|&a, &b| worth(a).total_cmp(&worth(b))) {
            self.readings.remove(least);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::true_time::observation::LocalTime;
    use crate::counter::units::{MICROSECOND, MILLISECOND};

    /// The evidence after each of `count` readings, a second apart, of a witness that shows `time(second)`.
    fn follow(count: i64, mut time: impl FnMut(i64) -> Nanos) -> Vec<RateEvidence> {
        let mut evidence = RateEvidence::default();
        let take = |second| {
            let local = |raw| LocalTime { raw, wall: raw };
            let [before, after] = [-50, 50].map(|delay| local(second * SECOND + delay * MICROSECOND));
            let shown = time(second);
            evidence.add(Reading {
                before,
                after,
                at_most: shown,
                at_least: shown,
                timescale: Timescale::Unknown,
            });
            evidence.clone()
        };
        (0..count).map(take).collect()
    }

    #[test]
    fn a_witness_that_is_set_again_and_again_keeps_its_rate_in_little_memory() {
        let stages = follow(600, |second| second * SECOND + second / 100 * 13 * MILLISECOND);
        for evidence in &stages[50..] {
            assert!(
                evidence.rate().unwrap().largest_size() < CRYSTAL_TOLERANCE_PPM + 10.0,
                "{:?}",
                evidence.rate()
            );
            assert!(evidence.readings.len() < READINGS_KEPT);
        }
        assert_eq!(stages[599].steadiness, Steadiness::Stepped);
        assert!((stages[599].largest_jump / 13e6 - 1.0).abs() < 0.05);
    }

    #[test]
    fn a_witness_that_makes_times_up_or_has_stopped_never_proves_a_rate() {
        let mut random = fastrand::Rng::with_seed(1);
        let made_up = follow(300, |second| second * SECOND + random.i64(0..100 * MILLISECOND));
        for stages in [made_up, follow(20, |second| second)] {
            assert!(stages.iter().all(|evidence| evidence.rate().is_none()));
            assert_eq!(stages[stages.len() - 1].steadiness, Steadiness::Erratic);
        }
    }
}
