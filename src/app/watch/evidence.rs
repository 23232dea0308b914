//! The counter, calibrated once, against three system clocks over a long time.

use super::allan::Allan;
use crate::app::diagnosis::observation::ClockSample;
use crate::counter::calibration::Estimate;
use crate::counter::interval::RealInterval;
use crate::counter::observation::CrossTimestamp;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{DAY, MILLISECOND, Nanos};

const CLOCKS: [SystemClock; 3] = [SystemClock::MonotonicRaw, SystemClock::Monotonic, SystemClock::Realtime];
/// Allan deviation wants even spacing, so the quick cycles at the start are mostly passed over.
const LEAST_SPACING: Nanos = 200 * MILLISECOND;

/// How far the counter, calibrated once at the start, has run ahead of a system clock. In nanoseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct ClockDrift {
    pub clock: SystemClock,
    pub now: f64,
    /// What a day at the present slope would add. It allows for the error of the readings and of the calibration.
    pub per_day: Option<RealInterval>,
    /// Averaging times and their Allan deviations.
    pub allan: Vec<(f64, f64)>,
}

impl ClockDrift {
    pub fn telling_per_day(&self) -> Option<RealInterval> {
        self.per_day.filter(|&nanos| is_telling(nanos))
    }
}

/// Whether the error of a day is worth giving. A bound around zero is only that of the first calibration.
pub fn is_telling(per_day: RealInterval) -> bool {
    !per_day.contains(0.0)
}

#[derive(Clone, Debug, Default)]
struct Series {
    allan: Allan,
    /// The latest error, without the steps of wall time, which say nothing about tomorrow.
    smooth: f64,
    now: f64,
}

/// The state at one moment, from which a slope is taken.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    span: f64,
    smooth: [f64; 3],
    reading_error: f64,
}

#[derive(Clone, Debug)]
pub struct DriftTracker {
    calibration: Estimate,
    /// The most nanoseconds by which the latest errors can be off.
    reading_error: f64,
    origin: (CrossTimestamp, ClockSample),
    span: f64,
    /// Projections start at the first. It gives way to the second each time their age doubles, so they follow a new slope.
    marks: [Mark; 2],
    projected_since: f64,
    last_spaced: Option<Nanos>,
    series: [Series; 3],
}

impl DriftTracker {
    pub fn new(calibration: Estimate, timestamp: CrossTimestamp, clocks: ClockSample) -> Self {
        Self {
            calibration,
            reading_error: 0.0,
            origin: (timestamp, clocks),
            span: 0.0,
            marks: Default::default(),
            projected_since: 0.0,
            last_spaced: None,
            series: Default::default(),
        }
    }

    /// Takes a timestamp and a sample of the system clocks from about the same moment.
    pub fn add(&mut self, at: Nanos, timestamp: &CrossTimestamp, clocks: &ClockSample) {
        let (first_timestamp, first) = &self.origin;
        self.span = timestamp.nanos_since(first_timestamp);
        let since = |read: fn(&ClockSample) -> Nanos| read(clocks).wrapping_sub(read(first)) as f64;
        let against_raw = timestamp.ticks_since(first_timestamp) / self.calibration.hz * 1e9 - self.span;
        let against =
            |read| against_raw - (since(read) - since(|sample| sample.raw.before.midpoint(sample.raw.after)));
        let (against_monotonic, against_wall) =
            (against(|sample| sample.monotonic), against(|sample| sample.realtime));
        let errors = [
            (against_raw, against_raw),
            (against_monotonic, against_monotonic),
            (against_wall, against_monotonic),
        ];

        // Two ticks and two nanoseconds stand for the rounding of each reading.
        let bracket = (f64::from(timestamp.width) + 2.0) / self.calibration.hz * 1e9;
        self.reading_error = bracket + clocks.raw.after.abs_diff(clocks.raw.before) as f64 + 2.0;
        if self.last_spaced.is_none() {
            self.project_afresh();
        }

        let spaced = self.last_spaced.is_none_or(|last| at - last >= LEAST_SPACING);
        for (series, (error, smooth)) in self.series.iter_mut().zip(errors) {
            (series.now, series.smooth) = (error, smooth);
            if spaced {
                series.allan.add(self.span, error);
            }
        }
        if spaced {
            self.last_spaced = Some(at);
        }
        let age = self.marks[1].span - self.projected_since;
        if self.span - self.marks[1].span >= age.max(LEAST_SPACING as f64) {
            self.marks = [self.marks[1], self.mark()];
        }
    }

    /// After a step or a change of rate, only what follows says anything about tomorrow.
    pub fn project_afresh(&mut self) {
        (self.marks, self.projected_since) = ([self.mark(); 2], self.span);
    }

    fn mark(&self) -> Mark {
        Mark {
            span: self.span,
            smooth: self.series.each_ref().map(|series| series.smooth),
            reading_error: self.reading_error,
        }
    }

    pub fn view(&self) -> Vec<ClockDrift> {
        let span = self.span - self.marks[0].span;
        let error =
            (self.reading_error + self.marks[0].reading_error) / span + self.calibration.error_ppb / 1e9;
        let drift = |((clock, series), before): ((SystemClock, &Series), f64)| ClockDrift {
            clock,
            now: series.now,
            per_day: (span >= LEAST_SPACING as f64).then(|| {
                RealInterval::around((series.smooth - before) / span * DAY as f64, error * DAY as f64)
            }),
            allan: series.allan.deviations(),
        };
        CLOCKS.into_iter().zip(&self.series).zip(self.marks[0].smooth).map(drift).collect()
    }
}
