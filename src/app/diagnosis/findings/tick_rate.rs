//! The frequency by which ticks become time. It is the reference CPU's, and never that of a CPU at fault.

use std::collections::BTreeMap;

use super::diagnosis::Diagnosis;
use super::fault::{CounterFinding, Trouble};
use super::fault_list::FaultList;
use crate::app::FindingId;
use crate::app::calibration::evidence::{CalibrationKey, CalibrationResult, Calibrator};
use crate::app::diagnosis::tuning::{DRIFT_VARIATION, SLACK};
use crate::counter::rate::TickRate;
use crate::counter::system_clock::SystemClock;

/// The calibrations, unless their CPU is at fault. Then it is the reference's own line.
pub fn calibrations(
    calibrators: &BTreeMap<CalibrationKey, Calibrator>,
    diagnosis: &Diagnosis,
    faults: &FaultList,
) -> Vec<CalibrationResult> {
    let reference = diagnosis.comparison.reference;
    // A constant shift does no harm to a rate.
    let is_harmless =
        |fault: &CounterFinding| matches!(fault.kind, Trouble::Shift { .. }) && fault.is_settled;
    let at_fault = faults.cpus_where(|fault| !is_harmless(fault));
    let from_line = |key: CalibrationKey| {
        let mut calibrator =
            Calibrator::new(CalibrationKey { reference: SystemClock::MonotonicRaw, ..key }, reference);
        calibrator.add(&diagnosis.own.get(reference)?.rate?.1);
        calibrator.result()
    };
    let result = |(&key, calibrator): (&CalibrationKey, &Calibrator)| {
        let is_replaced = calibrator.cpu != reference && at_fault.contains(calibrator.cpu);
        is_replaced.then(|| from_line(key)).flatten().or_else(|| calibrator.result())
    };
    calibrators.iter().filter_map(result).collect()
}

/// `None` if it is not even known to within a factor of two.
pub fn rate(
    diagnosis: &Diagnosis,
    faults: &FaultList,
    calibration: Option<&CalibrationResult>,
) -> Option<TickRate> {
    let cpus = [diagnosis.comparison.reference].into_iter().chain(diagnosis.own.cpus().iter());
    let mut lines = cpus.filter_map(|cpu| Some((cpu, diagnosis.own.get(cpu)?.rate?.0)));
    let (cpu, by_line) = lines.find(|(_, rate)| rate.value > 0.0).unzip();
    // A calibration's error bar holds in 95% of runs. Bounds that rest on it allow three times as much.
    let calibrated = calibration.map(|found| {
        let value = found.estimate.hz / 1e9;
        TickRate { value, error: value * 3.0 * found.estimate.error_ppb / 1e9 }
    });
    // A calibration that contradicts the line has a small step in it, or another reference clock.
    let rate =
        calibrated.filter(|rate| by_line.is_none_or(|line| !rate.differs_from(line, 0.0))).or(by_line)?;
    // No line confirms a rate where the system clock is unfit to give one. Then the nominal rate may be the right one.
    let nominal =
        diagnosis.run.nominal_hz.filter(|_| by_line.is_none()).map(|hz| (hz / 1e9 - rate.value).abs());
    let firm =
        cpu.and_then(|cpu| diagnosis.own[cpu].rates).map(|rates| rates.shifted(-rate.value).largest_size());
    // Ticks may have been counted at the rate before a change, or after it.
    let spread = faults.iter().map(|fault| match (fault.kind, cpu) {
        (Trouble::RateChange { from, to }, Some(cpu)) if fault.movers.contains(cpu) => {
            from.bounds().hull(to.bounds()).width()
        }
        (_, Some(cpu)) if fault.id() == FindingId::RateUnstable && fault.cpus().contains(cpu) => {
            DRIFT_VARIATION * rate.value
        }
        _ => 0.0,
    });
    let error = rate.error + firm.or(nominal).unwrap_or(0.0) + spread.fold(0.0, f64::max);
    (SLACK * error < rate.value).then_some(TickRate { error, ..rate })
}
