//! The estimate beside the proof, and in words.

use super::figures::Estimate;
use crate::app::base::tick_unit::TickUnit;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::statistics;

pub const ASSUMPTION: &str = "if a value takes equally long each way";

/// `None` if the proof has moved away from it, as with a CPU that drifts or has only just stepped.
pub fn unless_refuted(estimate: Estimate, proof: Interval) -> Option<Estimate> {
    RealInterval { low: proof.low as f64, high: proof.high as f64 }
        .contains(estimate.shift)
        .then_some(estimate)
}

/// A CPU's counter minus the reference's.
pub fn of_cpu(snapshot: &Snapshot, cpu: CpuId) -> Option<Estimate> {
    let shifts = &snapshot.shifts;
    unless_refuted(snapshot.estimates.between(shifts.reference, cpu)?, shifts.of_cpu(cpu)?.interval?)
}

/// The estimate of several CPUs as one. Each one's own figure lies within its error.
pub fn of_group(estimates: impl Iterator<Item = Estimate> + Clone) -> Option<Estimate> {
    let shift = statistics::median(estimates.clone().map(|estimate| estimate.shift))?;
    let usual_error = statistics::median(estimates.clone().map(|estimate| estimate.error))?;
    Some(Estimate {
        shift,
        error: estimates.map(|estimate| (estimate.shift - shift).abs()).fold(usual_error, f64::max),
    })
}

/// The shift and its error in nanoseconds, to a tenth of one.
pub fn in_nanos(snapshot: &Snapshot, Estimate { shift, error }: Estimate) -> Option<Estimate> {
    let tenths = 10.0 * snapshot.nanos(1)?;
    // Adding zero turns -0 into 0.
    Some(Estimate { shift: (shift * tenths).round() / 10.0 + 0.0, error: (error * tenths).ceil() / 10.0 })
}

/// `+14.8 ns ±0.7 ns`. An error is left out if it is smaller than the last digit of the shift.
pub fn phrase(estimate: Estimate, unit: TickUnit) -> String {
    let [shift, error] = [estimate.shift, estimate.error].map(|ticks| 10.0 * unit.real_value(ticks));
    let (size, error_label) = (unit.signed_label(shift.round() / 10.0), unit.label(error.ceil() / 10.0));
    if shift.abs() > 1e3 * error.max(1.0) { size } else { format!("{size} ±{error_label}") }
}
