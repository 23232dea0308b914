//! The sections of a report on shifts and on the order of reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pair_table::PairTable;
use crate::app::base::document::Block;
use crate::app::base::gauges::{Gauges, billionths};
use crate::app::base::section::{ends, null_because, or_dash, outward};
use crate::app::base::show;
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::findings::cpu_shift::CpuShift;
use crate::app::diagnosis::findings::shifts::{self};
use crate::app::estimate::figures::Estimate;
use crate::app::estimate::report as estimate;
use crate::app::run::settings::Scope;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::RealInterval;
use crate::counter::methods::ShiftMethod;
use crate::counter::units::Nanos;

/// Longer tables are cut to the worst rows; JSON has them all.
const MOST_CPU_ROWS: usize = 16;

const MOST_CPU_ROWS_IN_OVERVIEW: usize = 4;
const LONGEST_CPU_LIST: usize = 20;
const IN_NANOS: TickUnit = TickUnit::time(Some(1.0));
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
    /// An estimate, not a proof: it holds only if a value takes equally long each way, and it decides no verdict.
    #[serde(default)]
    pub estimate_ns: Option<f64>,
    /// With equal paths, the shift is within this of the estimate about 95 times in 100.
    #[serde(default)]
    pub estimate_error_ns: Option<f64>,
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
    estimate_ns, estimate_error_ns => "it takes a few rounds by stream, and a shift that keeps still meanwhile";
    drift_low_ppm, drift_high_ppm => "too few bursts, or the shift moved in a step";
});

impl CpuBounds {
    fn interval(&self) -> Option<RealInterval> {
        Some(RealInterval { low: self.low_ns?, high: self.high_ns? })
    }

    /// In nanoseconds.
    fn estimate(&self) -> Option<Estimate> {
        Some(Estimate { shift: self.estimate_ns?, error: self.estimate_error_ns? })
    }

    fn state(&self) -> &'static str {
        match self.interval() {
            Some(interval) if !self.agrees && interval.contains(0.0) => "named; in step now",
            _ if !self.agrees => "named in a finding",
            Some(_) => "agrees",
            None => "no evidence",
        }
    }

    /// Whether one shift could be that of both.
    fn is_like(&self, other: &Self) -> bool {
        self.state() == other.state()
            && self.interval().zip(other.interval()).is_none_or(|(a, b)| a.overlaps(b))
    }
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
            let (drift_low_ppm, drift_high_ppm) = ends(snapshot.drift_ppm(shift));
            let estimated =
                estimate::of_cpu(snapshot, shift.cpu).and_then(|found| estimate::in_nanos(snapshot, found));
            CpuBounds {
                cpu: shift.cpu,
                estimate_ns: estimated.map(|found| found.shift),
                estimate_error_ns: estimated.map(|found| found.error),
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

    /// The CPU that is furthest from the reference, among those whose shift is too small to be proved.
    pub fn estimate_line(&self) -> Option<String> {
        let others = self.per_cpu.iter().filter(|bounds| bounds.agrees && bounds.cpu != self.reference_cpu);
        let estimated: Vec<_> = others.filter_map(|bounds| Some((bounds.cpu, bounds.estimate()?))).collect();
        let least_size = |found: &Estimate| found.shift.abs() - found.error;
        let &(cpu, furthest) =
            estimated.iter().max_by(|a, b| least_size(&a.1).total_cmp(&least_size(&b.1)))?;
        let among = if estimated.len() > 1 {
            format!(", the furthest of {} that agree", estimated.len())
        } else {
            String::new()
        };
        let (size, reference) = (estimate::phrase(furthest, IN_NANOS), self.reference_cpu);
        Some(format!("CPU {cpu} minus CPU {reference} is {size}{among}, {}; no proof", estimate::ASSUMPTION))
    }

    /// For the overview. Empty if all CPUs agree.
    pub fn worst_cpus(&self) -> Vec<Block> {
        if self.per_cpu.iter().all(|bounds| bounds.agrees) {
            Vec::new()
        } else {
            self.cpu_table(MOST_CPU_ROWS_IN_OVERVIEW)
        }
    }

    /// If there are more CPUs than rows, those that are alike share one.
    fn cpu_table(&self, most: usize) -> Vec<Block> {
        let others = self.per_cpu.iter().filter(|bounds| bounds.cpu != self.reference_cpu);
        let mut groups: Vec<Vec<&CpuBounds>> = Vec::new();
        for bounds in others {
            match groups.iter_mut().find(|group| self.per_cpu.len() > most + 1 && group[0].is_like(bounds)) {
                Some(group) => group.push(bounds),
                None => groups.push(vec![bounds]),
            }
        }
        let hull = |group: &[&CpuBounds]| {
            group.iter().filter_map(|bounds| bounds.interval()).reduce(RealInterval::hull)
        };
        let reach = |group: &[&CpuBounds]| hull(group).map_or(i64::MAX, |all| all.largest_size() as i64);
        tiny_sort::stable::sort_by_key(&mut groups, |group| {
            (group[0].agrees, std::cmp::Reverse(reach(group)))
        });
        let row = |group: &Vec<&CpuBounds>| {
            let cpus: CpuSet = group.iter().map(|bounds| bounds.cpu).collect();
            let is_long = cpus.to_string().len() > LONGEST_CPU_LIST;
            let proved = |all: RealInterval| match all.contains(0.0) {
                true => format!("±{}", show::bound(all.largest_size())),
                false => {
                    let (size, error) = IN_NANOS.size_and_error(all.low, all.high);
                    format!("{size} {error}")
                }
            };
            let estimated = estimate::of_group(group.iter().filter_map(|bounds| bounds.estimate()));
            vec![
                if is_long { show::counted(cpus.len() as u64, "CPU") } else { cpus.to_string() },
                or_dash(hull(group), proved),
                or_dash(estimated, |found| estimate::phrase(found, IN_NANOS)),
                group[0].state().into(),
            ]
        };
        let against = format!("Against CPU {}", self.reference_cpu);
        let table =
            Block::table(&["CPU", ">Proved shift", ">Estimate", &against], groups.iter().take(most).map(row));
        match groups.iter().skip(most).map(Vec::len).sum() {
            0_usize => vec![table],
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
        let mut blocks = vec![Block::facts([
            ("Shift", self.line()),
            ("Estimate", self.estimate_line()),
            ("Monotonicity", Some(order.line())),
        ])];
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
