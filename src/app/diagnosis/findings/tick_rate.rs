//! The frequency by which ticks become time. It is the reference CPU's, and never that of a CPU at fault.

use super::whole_run::WholeRun;
use crate::app::calibration::evidence::{CalibrationKey, CalibrationResult, Calibrator};
use crate::app::diagnosis::evidence::counter::CounterEvidence;
use crate::app::diagnosis::evidence::trend::ShiftTrend;
use crate::app::run::measurements::Measurements;
use crate::counter::cpu_set::CpuId;
use crate::counter::rate::TickRate;
use crate::counter::system_clock::SystemClock;

/// A calibration's error bar holds in 95% of runs. Bounds that rest on it allow this many times as much.
const ERROR_BARS_ALLOWED: f64 = 3.0;
/// A rate that may be wrong by this share turns no ticks into time.
const LARGEST_USEFUL_ERROR: f64 = 0.9;

/// The calibrations, unless their CPU is at fault. Then it is the reference's own line.
pub fn calibrations(measurements: &Measurements, run: &WholeRun) -> Vec<CalibrationResult> {
    let reference = run.shifts.reference;
    let from_line = |key: CalibrationKey| {
        let segment = measurements.counters.get(&reference)?.segment?;
        let mut calibrator =
            Calibrator::new(CalibrationKey { reference: SystemClock::MonotonicRaw, ..key }, reference);
        calibrator.add(&[segment.first.timestamp, segment.last.timestamp]);
        calibrator.result()
    };
    let result = |(&key, calibrator): (&CalibrationKey, &Calibrator)| {
        let is_replaced = calibrator.cpu != reference && !is_sound(calibrator.cpu, measurements, run);
        is_replaced.then(|| from_line(key)).flatten().or_else(|| calibrator.result())
    };
    measurements.calibrators.iter().filter_map(result).collect()
}

/// Whether a CPU's rate can stand for the machine's. A constant shift does no harm to that.
fn is_sound(cpu: CpuId, measurements: &Measurements, run: &WholeRun) -> bool {
    let has_one_rate = |counter: &CounterEvidence| counter.keeps_time() && counter.rate_change.is_none();
    run.shifts.of_cpu(cpu).is_none_or(|shift| {
        shift.trend == ShiftTrend::Steady && shift.trend_is_settled && !shift.has_own_fault
    }) && measurements.counters.get(&cpu).is_none_or(has_one_rate)
}

pub fn rate(
    measurements: &Measurements,
    reference: CpuId,
    calibration: Option<&CalibrationResult>,
) -> Option<TickRate> {
    let busy_rate = |counter: &CounterEvidence| {
        counter.by_load.map(|rates| rates.busy).or(counter.rate).filter(|rate| rate.value > 0.0)
    };
    let mut counters =
        measurements.counters.get(&reference).into_iter().chain(measurements.counters.values());
    let counter = counters.find(|counter| busy_rate(counter).is_some());
    let by_line = counter.and_then(busy_rate);
    let calibrated = calibration.map(|found| {
        let value = found.estimate.hz / 1e9;
        TickRate { value, error: value * ERROR_BARS_ALLOWED * found.estimate.error_ppb / 1e9 }
    });
    // A calibration that contradicts the line has a small step in it, or another reference clock.
    let rate =
        calibrated.filter(|rate| by_line.is_none_or(|line| !rate.differs_from(line, 0.0))).or(by_line)?;
    // Ticks may have been counted at the rate before a change, or after it.
    let change = counter.filter(|counter| counter.keeps_time()).and_then(|counter| counter.rate_change);
    let spread = change.map_or(0.0, |change| (change.to.value - change.from.value).abs() + change.to.error);
    Some(TickRate { error: rate.error + spread, ..rate })
        .filter(|rate| rate.error < LARGEST_USEFUL_ERROR * rate.value)
}
