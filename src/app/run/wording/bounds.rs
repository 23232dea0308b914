//! Bounds in ticks, as figures of a finding.

use crate::app::base::words::Words;
use crate::app::run::measured::Measured;
use crate::counter::interval::{Interval, RealInterval};

impl Words {
    /// Bounds in ticks, and the same in nanoseconds.
    pub fn tick_bounds(self, measured: &Measured, ticks: Option<Interval>) -> Self {
        self.bounds(
            "ticks",
            ticks.map(|ticks| RealInterval { low: ticks.low as f64, high: ticks.high as f64 }),
        )
        .bounds("ns", ticks.and_then(|ticks| measured.nanos_between(ticks)))
    }
}
