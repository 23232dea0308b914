//! Every figure that the evidence gives, before any of it is judged.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::event_log::Sleep;
use super::evidence::Evidence;
use super::observed::Observed;
use super::settings::{Incompleteness, Provenance, Settings};
use super::subject::RunSoFar;
use super::subjects::SubjectFigures;
use crate::app::base::time_reader::TimeReader;
use crate::app::calibration::evidence::CalibrationResult;
use crate::app::cost::evidence::ReadCost;
use crate::app::diagnosis::evidence::order::Order;
use crate::app::diagnosis::findings::shifts::{PairViolations, Shifts};
use crate::app::diagnosis::findings::tick_rate;
use crate::app::diagnosis::findings::whole_run::WholeRun;
use crate::app::diagnosis::observation::PairGaps;
use crate::app::host::evidence::Host;
use crate::app::host::observation::Coverage;
use crate::app::watch::evidence::{ClockDrift, DriftTracker};
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::methods::CalibrationMethod;
use crate::counter::units::{Nanos, Ticks};

#[derive(Clone, Debug, PartialEq)]
pub struct Measured {
    pub settings: Settings,
    pub provenance: Provenance,
    /// The time of the latest observation.
    pub now: Nanos,
    /// When the present evidence began.
    pub since: Nanos,
    /// Each reason why the run saw less than was asked for.
    pub incomplete: Vec<Incompleteness>,
    pub coverage: Coverage,
    pub observed: Observed,
    subjects: SubjectFigures,
    pub host: Host,
    /// The best figure for the frequency, with which ticks are shown as time.
    pub hz: Option<f64>,
    /// The share by which that can be wrong.
    hz_error: f64,
    pub counter_step: Option<u32>,
    /// The highest counter value last seen on any CPU: the one that wraps first.
    pub counter_value: Option<Ticks>,
    /// By the method that the verdict rests on.
    pub shifts: Shifts,
    pub other_shifts: Vec<Shifts>,
    /// As [`Shifts::worst_pair`], over the whole run.
    pub worst_pair_ever: Option<i64>,
    /// The latest distributions of ordered reads that each CPU had a part in.
    pub distributions: BTreeMap<CpuId, Arc<PairGaps>>,
    pub order: Order,
    pub worst_pairs: Vec<PairViolations>,
    /// The order of values across CPUs for other ways to read the time.
    pub reader_orders: Vec<(TimeReader, Order)>,
    pub calibrations: Vec<CalibrationResult>,
    pub costs: Vec<ReadCost>,
    /// The highest cost of reading MONOTONIC under an earlier clocksource.
    pub earlier_read_cost: Option<ReadCost>,
    /// The ways to read the time that fail here, each with its error.
    pub unavailable_readers: BTreeMap<TimeReader, String>,
    pub clock_drifts: Vec<ClockDrift>,
    sleeps: Vec<Sleep>,
}

impl Measured {
    pub fn of(evidence: &Evidence, run: &WholeRun) -> Self {
        let (measurements, settings) = (&evidence.measurements, evidence.settings);
        let counters = || measurements.ledger.counters.values();
        let calibrations = tick_rate::calibrations(&measurements.calibrators, &run.diagnosis, &run.faults);
        let chosen = chosen_calibration(&calibrations, settings, settings.calibration_method);
        let rate = tick_rate::rate(&run.diagnosis, &run.faults, chosen);
        let hz = rate.map(|rate| rate.value * 1e9);
        Self {
            settings,
            provenance: evidence.provenance.clone(),
            now: evidence.now,
            since: measurements.since,
            incomplete: evidence.incomplete.clone(),
            coverage: evidence.coverage.clone(),
            observed: Observed::of(evidence),
            subjects: evidence.subjects.figures(RunSoFar {
                since: measurements.since,
                now: evidence.now,
                tested: &evidence.coverage.tested,
            }),
            distributions: measurements.distributions.clone(),
            unavailable_readers: measurements.costs.unavailable.clone(),
            host: evidence.host.clone(),
            hz,
            hz_error: rate.map_or(0.0, |rate| rate.error / rate.value),
            counter_step: measurements.ledger.counter_step(),
            counter_value: counters().filter_map(|counter| Some(counter.last_timestamp?.ticks)).max(),
            shifts: run.shifts.clone(),
            other_shifts: run.other_shifts.clone(),
            worst_pair_ever: run.worst_pair_ever,
            order: measurements.order.clone(),
            worst_pairs: PairViolations::worst_in(&run.diagnosis.comparison.meetings.table),
            reader_orders: measurements.reader_orders.clone().into_iter().collect(),
            calibrations,
            costs: measurements.costs.view(hz),
            earlier_read_cost: measurements.earlier_read_cost.clone(),
            clock_drifts: measurements.drift_tracker.as_ref().map(DriftTracker::view).unwrap_or_default(),
            sleeps: evidence.sleeps.iter().copied().collect(),
        }
    }

    /// The wall time at a moment of the run, in nanoseconds since 1970. Steps of the wall clock do not move it.
    pub fn date_at(&self, at: Nanos) -> Option<Nanos> {
        let slept = self.sleeps.iter().rfind(|sleep| sleep.at < at).map_or(0, |sleep| sleep.total);
        Some(self.provenance.started_at?.saturating_add(at).saturating_add(slept))
    }

    /// Whether the kernel's clocksource is the counter, or an unknown one that may be, so that the system clocks share its faults.
    pub fn is_clock_made_from_counter(&self) -> bool {
        self.host
            .facts
            .clocksource
            .as_ref()
            .is_some_and(|name| name.is_counter() || matches!(name, Clocksource::Other(_)))
    }

    pub fn nanos(&self, ticks: i64) -> Option<f64> {
        self.hz.map(|hz| ticks as f64 * 1e9 / hz)
    }

    /// Bounds in ticks as bounds in nanoseconds, with the error of the frequency allowed for.
    pub fn nanos_between(&self, ticks: Interval) -> Option<RealInterval> {
        Some(
            self.allowing_for_hz(RealInterval { low: self.nanos(ticks.low)?, high: self.nanos(ticks.high)? }),
        )
    }

    /// As [`Measured::nanos_between`], for an upper bound alone.
    pub fn nanos_at_most(&self, ticks: i64) -> Option<f64> {
        Some(self.nanos_between(Interval { low: ticks, high: ticks })?.high)
    }

    /// Bounds on a drift in ticks per nanosecond, as parts per million.
    pub fn ppm_between(&self, slopes: RealInterval) -> Option<RealInterval> {
        let per_slope = 1e15 / self.hz?;
        Some(
            self.allowing_for_hz(RealInterval { low: slopes.low * per_slope, high: slopes.high * per_slope }),
        )
    }

    fn allowing_for_hz(&self, RealInterval { low, high }: RealInterval) -> RealInterval {
        let (shrunk, grown) = (1.0 / (1.0 + self.hz_error), 1.0 / (1.0 - self.hz_error));
        RealInterval { low: (low * shrunk).min(low * grown), high: (high * shrunk).max(high * grown) }
    }

    pub fn calibration_by(&self, method: CalibrationMethod) -> Option<&CalibrationResult> {
        chosen_calibration(&self.calibrations, self.settings, method)
    }

    /// The calibration that was asked for.
    pub fn calibration(&self) -> Option<&CalibrationResult> {
        self.calibration_by(self.settings.calibration_method)
    }

    pub fn cost_of(&self, reader: TimeReader) -> Option<&ReadCost> {
        self.costs.iter().find(|cost| cost.reader == reader)
    }
}

/// A method's calibration against the reference that was asked for, or against any if none was.
fn chosen_calibration(
    all: &[CalibrationResult],
    settings: Settings,
    method: CalibrationMethod,
) -> Option<&CalibrationResult> {
    let is_wanted = |reference| settings.calibration_reference.is_none_or(|wanted| wanted == reference);
    all.iter().find(|found| found.method == method && is_wanted(found.reference))
}

impl std::ops::Deref for Measured {
    type Target = SubjectFigures;

    fn deref(&self) -> &SubjectFigures {
        &self.subjects
    }
}
