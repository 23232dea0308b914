//! The cross-timestamps of one calibration, and how its estimate has converged.

use super::methods;
use crate::app::base::history::Thinned;
use crate::counter::calibration::Estimate;
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::CalibrationMethod;
use crate::counter::observation::CrossTimestamp;
use crate::counter::system_clock::SystemClock;

/// The history gains a point each time the baseline has grown by this factor, so it stays short.
const HISTORY_GROWTH: f64 = 1.15;
/// More timestamps than this would slow a snapshot, and hardly narrow the error bar.
const TIMESTAMPS_KEPT: usize = 1024;

/// Timestamps against different references lie on different lines, so each reference has a calibration of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CalibrationKey {
    pub method: CalibrationMethod,
    pub reference: SystemClock,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CalibrationResult {
    pub method: CalibrationMethod,
    pub cpu: CpuId,
    pub reference: SystemClock,
    pub estimate: Estimate,
    /// The ends of the baseline.
    pub first: CrossTimestamp,
    pub latest: CrossTimestamp,
    /// Nanoseconds from the first timestamp in the estimate to the last.
    pub span: f64,
    pub samples: usize,
    /// The estimate at shorter spans, ending with the present one.
    pub history: Vec<(f64, Estimate)>,
}

#[derive(Clone, Debug)]
pub struct Calibrator {
    key: CalibrationKey,
    pub cpu: CpuId,
    timestamps: Thinned<CrossTimestamp, TIMESTAMPS_KEPT>,
    latest: Option<CrossTimestamp>,
    history: Vec<(f64, Estimate)>,
}

impl Calibrator {
    pub fn new(key: CalibrationKey, cpu: CpuId) -> Self {
        Self { key, cpu, timestamps: Thinned::default(), latest: None, history: Vec::new() }
    }

    pub fn add(&mut self, timestamps: &[CrossTimestamp]) {
        for &timestamp in timestamps {
            self.timestamps.push(timestamp);
            self.latest = Some(timestamp);
            let span = self.span();
            if span > self.history.last().map_or(0.0, |(last_span, _)| last_span * HISTORY_GROWTH) {
                self.history.extend(self.estimate().map(|estimate| (span, estimate)));
            }
        }
    }

    /// Any clock but MONOTONIC_RAW can be set, or leap with one that was. No line holds across that.
    fn usable(&self) -> &[CrossTimestamp] {
        let all = self.timestamps.items();
        if self.key.reference == SystemClock::MonotonicRaw { all } else { methods::longest_without_step(all) }
    }

    fn span(&self) -> f64 {
        let timestamps = self.usable();
        timestamps.first().zip(timestamps.last()).map_or(0.0, |(first, last)| last.nanos_since(first))
    }

    pub fn estimate(&self) -> Option<Estimate> {
        methods::estimate(self.key.method, self.usable())
    }

    pub fn result(&self) -> Option<CalibrationResult> {
        let (estimate, span) = (self.estimate()?, self.span());
        let earlier = self.history.iter().copied().filter(|&(earlier_span, _)| earlier_span < span);
        Some(CalibrationResult {
            method: self.key.method,
            cpu: self.cpu,
            reference: self.key.reference,
            estimate,
            first: *self.usable().first()?,
            latest: self.latest?,
            span,
            samples: self.usable().len(),
            history: earlier.chain([(span, estimate)]).collect(),
        })
    }
}
