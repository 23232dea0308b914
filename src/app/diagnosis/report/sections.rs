//! The sections of a report on shifts and on the order of reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pair_table::PairTable;
use crate::app::base::document::Block;
use crate::app::base::gauges::{Gauges, billionths};
use crate::app::base::section::{ends, null_because, or_dash, outward};
use crate::app::base::show;
use crate::app::diagnosis::findings::shifts::{self, CpuShift};
use crate::app::run::settings::Scope;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::ShiftMethod;
use crate::counter::units::Nanos;

/// Longer tables are cut to the worst rows; JSON has them all.
const MOST_CPU_ROWS: usize = 16;

const MOST_CPU_ROWS_IN_OVERVIEW: usize = 4;
const NO_PAIR: &str = "it takes two CPUs with enough ordered reads between them, and a known frequency";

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

null_because!(Shift {
    worst_pair_ticks, worst_pair_ns, present_worst_pair_ns, step_ticks => NO_PAIR;
} and per_cpu, pairs);

null_because!(CpuBounds {
    low_ticks, high_ticks, low_ns, high_ns => NO_PAIR;
    drift_low_ppm, drift_high_ppm => "too few bursts, or the shift moved in a step";
});

impl Shift {
    pub fn of(snapshot: &Snapshot) -> Self {
        let shifts = &snapshot.shifts;
        let nanos = |ticks: Option<i64>| snapshot.nanos_at_most(ticks?).map(outward);
        let bounds = |shift: &CpuShift| {
            let (low_ticks, high_ticks) =
                shift.interval.map(|interval| (interval.low, interval.high)).unzip();
            let (low_ns, high_ns) =
                ends(shift.interval.and_then(|interval| snapshot.nanos_between(interval)));
            let (drift_low_ppm, drift_high_ppm) = ends(snapshot.drift_ppm(shift));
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

    /// For the overview.
    pub fn line(&self) -> Option<String> {
        let (ticks, nanos) = (show::grouped(self.worst_pair_ticks?), show::bound(self.worst_pair_ns?));
        let now = self.present_worst_pair_ns.filter(|&now| Some(2.0 * now) < self.worst_pair_ns);
        let now = now.map(|now| format!("; at most {} now", show::bound(now))).unwrap_or_default();
        Some(format!("at most {nanos} ({ticks} ticks) between any two CPUs, by {}{now}", self.method.name()))
    }

    /// For the overview. Empty if all CPUs agree.
    pub fn worst_cpus(&self) -> Vec<Block> {
        if self.per_cpu.iter().all(|bounds| bounds.agrees) {
            Vec::new()
        } else {
            self.cpu_table(MOST_CPU_ROWS_IN_OVERVIEW)
        }
    }

    fn cpu_table(&self, most: usize) -> Vec<Block> {
        let mut others: Vec<&CpuBounds> =
            self.per_cpu.iter().filter(|bounds| bounds.cpu != self.reference_cpu).collect();
        let reach = |bounds: &CpuBounds| {
            bounds
                .low_ticks
                .zip(bounds.high_ticks)
                .map_or(i64::MAX, |(low, high)| high.max(low.saturating_neg()))
        };
        others.sort_by_key(|bounds| (bounds.agrees, std::cmp::Reverse(reach(bounds))));
        let row = |bounds: &&CpuBounds| {
            let state = match bounds.low_ticks {
                Some(..=0) if !bounds.agrees && bounds.high_ticks >= Some(0) => "at fault; in step now",
                _ if !bounds.agrees => "at fault",
                Some(_) => "agrees",
                None => "no evidence",
            };
            let ticks = [bounds.low_ticks, bounds.high_ticks].map(|ticks| or_dash(ticks, show::grouped));
            let times = [or_dash(bounds.low_ns, show::at_least), or_dash(bounds.high_ns, show::at_most)];
            [bounds.cpu.to_string()].into_iter().chain(ticks).chain(times).chain([state.into()]).collect()
        };
        let against = format!("Against CPU {}", self.reference_cpu);
        let table = Block::table(
            &[">CPU", ">Low, ticks", ">High, ticks", ">Low", ">High", &against],
            others.iter().take(most).map(row),
        );
        match others.len().saturating_sub(most) {
            0 => vec![table],
            rest => {
                vec![table, Block::Paragraph(format!("And {rest} more, none worse; --json lists every CPU."))]
            }
        }
    }

    pub fn blocks(&self, order: &Monotonicity) -> Vec<Block> {
        let pairs = order.worst_pairs.iter().map(|pair| {
            let counts =
                [pair.worst_ticks.into(), pair.violations.into(), i128::from(pair.reads)].map(show::grouped);
            [pair.from_cpu.to_string(), pair.to_cpu.to_string()].into_iter().chain(counts).collect()
        });
        let mut blocks = vec![Block::facts([("Shift", self.line()), ("Monotonicity", Some(order.line()))])];
        blocks.extend(self.cpu_table(MOST_CPU_ROWS));
        blocks.push(Block::table(
            &[">From CPU", ">To CPU", ">Worst step back, ticks", ">Times", ">Reads"],
            pairs,
        ));
        blocks
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        gauges.single(
            "shift_bound_seconds",
            "The most that any CPU's counter can have been ahead of another's, over the whole run.",
            self.worst_pair_ns.and_then(billionths),
        );
        gauges.single(
            "shift_tolerance_seconds",
            "The error between CPUs that the run accepted.",
            billionths(self.tolerance_ns as f64),
        );
        gauges.single(
            "disagreeing_cpus",
            "CPUs outside the largest group whose counters agree.",
            Some(self.per_cpu.iter().filter(|bounds| !bounds.agrees).count() as f64),
        );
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

null_because!(Monotonicity {
    floor_ticks, floor_ns => NO_PAIR;
});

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

    /// For the overview.
    pub fn line(&self) -> String {
        let seen = match self.violations {
            0 => "no backward step".into(),
            count => show::counted(count, "backward step"),
        };
        let floor = self.floor_ns.map(|nanos| format!("; shifts under {} may hide", show::bound(nanos)));
        format!("{seen} in {} reads{}", show::count(self.reads), floor.unwrap_or_default())
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        gauges.single("ordered_reads", "Reads in the run that followed another.", Some(self.reads as f64));
        gauges.single("backward_steps", "Ordered reads that went back.", Some(self.violations as f64));
        gauges.single(
            "monotonicity_floor_seconds",
            "A shift this small may cause no backward step.",
            self.floor_ns.and_then(billionths),
        );
    }
}
