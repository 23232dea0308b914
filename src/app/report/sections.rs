//! The measured sections of a report. Scripts depend on their keys: add to them, but change none.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::calibration::frequencies::FrequencyFigure;
use crate::app::cost;
use crate::app::cost::evidence::Path;
use crate::app::diagnosis::evidence::trend::ShiftTrend;
use crate::app::diagnosis::findings::shifts::{self, CpuShift};
use crate::app::diagnosis::report::pair_table::PairTable;
use crate::app::host::observation::Ntp;
use crate::app::run::settings::Scope;
use crate::app::run::snapshot::Snapshot;
use crate::counter::conversion::seconds_to_wrap;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::RealInterval;
use crate::counter::methods::{CalibrationMethod, ShiftMethod};
use crate::counter::units::Nanos;

/// Keeps noise digits out of reports. Away from zero, so that a bound stays one.
pub fn outward(value: f64) -> f64 {
    ((value.abs() * 1e3).ceil() / 1e3).copysign(value)
}

/// The ends of an interval, each rounded away from the other.
fn ends(interval: Option<RealInterval>) -> (Option<f64>, Option<f64>) {
    interval.map(|RealInterval { low, high }| ((low * 1e3).floor() / 1e3, (high * 1e3).ceil() / 1e3)).unzip()
}

/// What the processor, the kernel and the hypervisor claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    pub architecture: Option<String>,
    pub kernel: Option<String>,
    pub cpu_model: Option<String>,
    /// The machine's maker and model. In a cloud that is usually the instance type.
    pub product: Option<String>,
    /// The firmware's maker, version and date.
    pub firmware: Option<String>,
    pub microcode: Option<String>,
    pub virtual_machine: bool,
    pub hypervisor: Option<String>,
    pub invariant: Option<bool>,
    pub counter_flags: Vec<String>,
    /// The CPU list of each socket.
    pub sockets: BTreeMap<u32, String>,
    /// The same for each NUMA node.
    pub nodes: BTreeMap<u32, String>,
    /// The same for each last-level cache, numbered in the order of their lowest CPUs.
    pub caches: BTreeMap<u32, String>,
    /// The same for each core.
    pub cores: BTreeMap<u32, String>,
    pub clocksource: Option<String>,
    pub available_clocksources: Vec<String>,
    /// Only those that concern clocks.
    pub boot_parameters: Vec<String>,
    pub ntp: Option<Ntp>,
    pub frequencies: Vec<Frequency>,
    /// Only the lines that concern clocks.
    pub kernel_log: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Frequency {
    pub source: String,
    pub hz: f64,
    /// Above the measured frequency.
    pub offset_ppm: Option<f64>,
}

impl Host {
    pub fn of(snapshot: &Snapshot) -> Self {
        let facts = snapshot.host.facts.clone();
        let lists = |units: &BTreeMap<u32, CpuSet>| {
            units.iter().map(|(&number, cpus)| (number, cpus.to_string())).collect()
        };
        let frequency = |figure: FrequencyFigure| Frequency {
            source: figure.source.to_string(),
            hz: figure.hz,
            offset_ppm: figure.ppm_above_measured.map(outward),
        };
        Self {
            architecture: Some(facts.architecture).filter(|name| !name.is_empty()),
            kernel: facts.kernel,
            cpu_model: facts.cpu_model,
            product: facts.product,
            firmware: facts.firmware,
            microcode: facts.microcode,
            virtual_machine: facts.virtual_machine,
            hypervisor: facts.hypervisor,
            invariant: facts.invariant,
            counter_flags: facts.counter_flags,
            sockets: lists(&facts.topology.sockets),
            nodes: lists(&facts.topology.nodes),
            caches: lists(&facts.topology.caches),
            cores: lists(&facts.topology.cores),
            clocksource: facts.clocksource.or(snapshot.host.log.clocksource.clone()).map(String::from),
            available_clocksources: facts.available_clocksources.into_iter().map(String::from).collect(),
            boot_parameters: facts.boot_parameters,
            ntp: facts.ntp,
            frequencies: snapshot.frequencies().into_iter().map(frequency).collect(),
            kernel_log: facts.kernel_log.filter(|lines| !lines.is_empty()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shift {
    pub method: ShiftMethod,
    pub reference_cpu: CpuId,
    /// The most that any CPU can have been ahead of any other, over the whole run.
    pub worst_pair_ticks: Option<i64>,
    pub worst_pair_ns: Option<f64>,
    /// The same at the end of the run.
    #[serde(default)]
    pub present_worst_pair_ns: Option<f64>,
    pub tolerance_ns: Nanos,
    /// Every bound has been widened by this step of the counter.
    pub step_ticks: Option<u32>,
    pub per_cpu: Vec<CpuBounds>,
    /// Only the `shift` command gives it, and only if there is a pair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pairs: Option<PairTable>,
}

/// One CPU's counter minus the reference's. If that moves, the latest bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CpuBounds {
    pub cpu: CpuId,
    pub low_ticks: Option<i64>,
    pub high_ticks: Option<i64>,
    pub low_ns: Option<f64>,
    pub high_ns: Option<f64>,
    /// How much faster than the reference it runs lies between these.
    pub drift_low_ppm: Option<f64>,
    pub drift_high_ppm: Option<f64>,
    /// Nothing is known against it, at any time of the run.
    pub agrees: bool,
}

impl Shift {
    pub fn of(snapshot: &Snapshot) -> Self {
        let shifts = &snapshot.shifts;
        let nanos = |ticks: Option<i64>| snapshot.nanos_at_most(ticks?).map(outward);
        let bounds = |shift: &CpuShift| {
            let (low_ticks, high_ticks) =
                shift.interval.map(|interval| (interval.low, interval.high)).unzip();
            let (low_ns, high_ns) =
                ends(shift.interval.and_then(|interval| snapshot.nanos_between(interval)));
            let slopes = match shift.trend {
                _ if shift.cpu == shifts.reference => Some(RealInterval { low: 0.0, high: 0.0 }),
                ShiftTrend::Drift { slowest, fastest } => Some(RealInterval { low: slowest, high: fastest }),
                _ => shift.drift_limit.map(|limit| RealInterval::around(0.0, limit)),
            };
            let (drift_low_ppm, drift_high_ppm) =
                ends(slopes.and_then(|slopes| snapshot.ppm_between(slopes)));
            CpuBounds {
                cpu: shift.cpu,
                low_ticks,
                high_ticks,
                low_ns,
                high_ns,
                drift_low_ppm,
                drift_high_ppm,
                agrees: shift.agrees(),
            }
        };
        Self {
            method: shifts.method,
            reference_cpu: shifts.reference,
            worst_pair_ticks: snapshot.worst_pair_ever,
            worst_pair_ns: nanos(snapshot.worst_pair_ever),
            present_worst_pair_ns: nanos(shifts.worst_pair),
            tolerance_ns: snapshot.settings.tolerance,
            step_ticks: snapshot.counter_step,
            per_cpu: shifts.per_cpu.iter().map(bounds).collect(),
            pairs: (snapshot.settings.scope == Scope::Shift).then(|| PairTable::of(snapshot)).flatten(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Monotonicity {
    /// Reads that are known to follow another, on the same CPU or another.
    pub reads: u64,
    /// Those among them that followed a read on another CPU.
    pub cross_cpu_reads: u64,
    pub violations: u64,
    /// The longest step back that was seen.
    pub worst_ticks: i64,
    /// A shift this small may cause no violation.
    pub floor_ticks: Option<i64>,
    pub floor_ns: Option<f64>,
    pub worst_pairs: Vec<WorstPair>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorstPair {
    pub from_cpu: CpuId,
    pub to_cpu: CpuId,
    pub worst_ticks: i64,
    pub violations: u64,
    pub reads: u64,
}

impl Monotonicity {
    pub fn of(snapshot: &Snapshot) -> Self {
        let pair = |pair: &shifts::PairViolations| WorstPair {
            from_cpu: pair.from,
            to_cpu: pair.to,
            worst_ticks: pair.worst.saturating_neg(),
            violations: pair.violations,
            reads: pair.reads,
        };
        Self {
            reads: snapshot.order.reads,
            cross_cpu_reads: snapshot.order.cross_cpu_reads,
            violations: snapshot.order.violations,
            worst_ticks: snapshot.order.worst.map_or(0, |worst| worst.size()),
            floor_ticks: snapshot.shifts.floor,
            floor_ns: snapshot.shifts.floor.and_then(|ticks| snapshot.nanos(ticks)).map(outward),
            worst_pairs: snapshot.worst_pairs.iter().take(8).map(pair).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Calibration")]
pub struct CalibrationSection {
    pub method: CalibrationMethod,
    pub hz: f64,
    /// Against the reference, at 95% confidence or better.
    pub error_ppb: f64,
    pub reference: String,
    /// The reference is itself the counter, scaled, so `hz` is the kernel's figure and not the true rate.
    pub circular: Option<bool>,
    pub cpu: CpuId,
    pub samples: usize,
    /// From the first sample to the last.
    pub span_ms: f64,
    /// Until the first counter wraps.
    pub wrap_after_s: Option<f64>,
}

impl CalibrationSection {
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let calibration = snapshot.calibration()?;
        let (hz, error_ppb, reference) = match snapshot.settings.calibration_witness {
            Some(kind) => {
                snapshot.true_time.frequency.map(|found| (found.hz, found.error_ppb, kind.name()))?
            }
            None => (calibration.estimate.hz, calibration.estimate.error_ppb, calibration.reference.name()),
        };
        Some(Self {
            method: calibration.method,
            hz: (hz * 1e3).round() / 1e3,
            error_ppb: outward(error_ppb),
            reference: reference.into(),
            circular: snapshot.is_circular(),
            cpu: calibration.cpu,
            samples: calibration.samples,
            span_ms: outward(calibration.span / 1e6),
            wrap_after_s: snapshot.counter_value.map(|now| seconds_to_wrap(now, hz).floor()),
        })
    }
}

/// One way to read the time. Times are per call, averaged within a batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Cost")]
pub struct CostRow {
    pub clock: String,
    pub median_ns: f64,
    pub p99_ns: f64,
    pub calls_per_batch: u32,
    /// The median while all CPUs read at once.
    pub all_cpus_median_ns: Option<f64>,
    pub step_ns: Option<f64>,
    /// What `clock_getres` says.
    pub claimed_step_ns: Option<Nanos>,
    pub path: Path,
    /// Of this many reads, `repeats` equalled the one before and `backward_steps` were lower.
    pub reads: u64,
    pub repeats: u64,
    pub backward_steps: u64,
}

impl CostRow {
    pub fn of(cost: &cost::evidence::ReadCost) -> Self {
        Self {
            clock: cost.reader.to_string(),
            median_ns: cost.median,
            p99_ns: cost.p99,
            calls_per_batch: cost.calls_per_batch,
            all_cpus_median_ns: cost.crowded_median,
            step_ns: cost.step.map(outward),
            claimed_step_ns: cost.claimed_step,
            path: cost.path,
            reads: cost.reads,
            repeats: cost.repeats,
            backward_steps: cost.backward,
        }
    }
}
