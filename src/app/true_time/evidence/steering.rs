//! What was done to the clocks that programs read: how fast MONOTONIC ran against MONOTONIC_RAW, and steps of wall time.

use super::fit::difference;
use crate::app::diagnosis::observation::ClockSample;
use crate::counter::interval::RealInterval;
use crate::counter::units::{MILLISECOND, Nanos};

/// A default check has several windows of this length.
const SHORTEST_WINDOW: Nanos = 50 * MILLISECOND;
/// A window stays open until it gives the rate this closely.
const WINDOW_ERROR_PPM: f64 = 10.0;
/// A first sample that is this many times as wide as a later one was interrupted.
const INTERRUPTED: f64 = 10.0;
/// The most that the kernel's own correction of the frequency adds to a slew.
const LARGEST_CORRECTION_PPM: f64 = 500.0;

#[derive(Clone, Debug, Default)]
pub struct Steering {
    window_start: Option<ClockSample>,
    /// The ppm by which MONOTONIC ran faster in the last two windows, the latest first.
    latest: [Option<RealInterval>; 2],
    all: Option<RealInterval>,
    /// The hull of zero and of what the kernel's phase-locked loop said that it was slewing by.
    by_pll: Option<RealInterval>,
    /// The sum of the steps of wall time, in nanoseconds.
    pub wall_steps: f64,
}

pub fn width(sample: &ClockSample) -> f64 {
    difference(sample.raw.after, sample.raw.before).abs()
}

impl Steering {
    pub fn add(&mut self, sample: ClockSample) {
        let start = *self.window_start.get_or_insert(sample);
        let span = difference(sample.raw.before, start.raw.before);
        let gain = difference(sample.monotonic, start.monotonic) - span;
        let error_ppm = (width(&start) + width(&sample)) / span * 1e6;
        if span >= SHORTEST_WINDOW as f64 && error_ppm <= WINDOW_ERROR_PPM {
            let ppm = RealInterval::around(gain / span * 1e6, error_ppm);
            (self.latest, self.window_start) = ([Some(ppm), self.latest[0]], Some(sample));
            self.all = Some(self.all.map_or(ppm, |all| all.hull(ppm)));
        } else if span < 0.0 || (self.all.is_none() && width(&start) > INTERRUPTED * width(&sample)) {
            self.window_start = Some(sample);
        }
    }

    /// For when the clocks are not continuous.
    pub fn start_new_window(&mut self) {
        self.window_start = None;
    }

    pub fn add_pll_slew(&mut self, ppm: f64) {
        let so_far = self.by_pll.unwrap_or(RealInterval::around(0.0, 0.0));
        self.by_pll = Some(so_far.hull(RealInterval::around(ppm, 0.0)));
    }

    /// Whether a daemon's ordinary slewing of an offset explains that MONOTONIC ran `ppm` faster than MONOTONIC_RAW.
    pub fn is_daemons_slew(&self, ppm: f64) -> bool {
        self.by_pll.is_some_and(|slews| slews.widened(LARGEST_CORRECTION_PPM).contains(ppm))
    }

    /// The ppm by which MONOTONIC runs faster now. A step tilts only one window, so it proves no rate here.
    /// What the kernel `claims` stands in for windows that were not measured.
    pub fn present(&self, claims: f64) -> RealInterval {
        let [last, before] = self.latest.map(|window| window.unwrap_or(RealInterval::around(claims, 0.0)));
        last.hull(before)
    }

    /// As [`Self::present`], but it holds the rate at every time of the run.
    pub fn throughout(&self, claims: f64) -> RealInterval {
        self.all.unwrap_or(RealInterval::around(claims, 0.0))
    }
}
