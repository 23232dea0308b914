//! What has been seen since the last reset.

use std::collections::BTreeMap;

use super::attendance::Attendance;
use crate::app::base::time_reader::TimeReader;
use crate::app::calibration::evidence::{CalibrationKey, Calibrator};
use crate::app::cost::evidence::{Costs, ReadCost};
use crate::app::diagnosis::evidence::counter::Counters;
use crate::app::diagnosis::evidence::cross_cpu::CrossCpuEvidence;
use crate::app::diagnosis::evidence::order::Order;
use crate::app::diagnosis::evidence::relative_steps::{PastShift, SearchTrigger};
use crate::app::diagnosis::evidence::steps::{Sighting, StepLog};
use crate::app::diagnosis::evidence::system_clocks::SystemClocks;
use crate::app::diagnosis::observation::PairGaps;
use crate::app::watch::evidence::DriftTracker;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CrossTimestamp, PairBurst};
use crate::counter::readings::BurstReadings;
use crate::counter::units::Nanos;

#[derive(Clone, Debug, PartialEq)]
pub struct Distributions {
    pub measured_at: Nanos,
    pub gaps: PairGaps,
}

/// All that a reset forgets.
#[derive(Clone, Debug, Default)]
pub struct Measurements {
    pub since: Nanos,
    pub counters: Counters,
    pub steps: StepLog,
    /// Shifts that CPUs had from the start, until they stepped.
    pub past_shifts: BTreeMap<CpuId, PastShift>,
    /// The most that two CPUs can have differed around steps that no longer show in `pairs`.
    pub widest_past_shift: i64,
    /// Bounds on the shift in the burst in which time went back furthest between two CPUs.
    pub largest_violation: Option<Interval>,
    pub search_trigger: SearchTrigger,
    pub pairs: BTreeMap<ShiftMethod, CrossCpuEvidence>,
    /// The last that showed a fault before a suspend.
    pub pairs_before_suspend: BTreeMap<ShiftMethod, CrossCpuEvidence>,
    pub attendance: BTreeMap<CpuId, Attendance>,
    /// The latest distributions that each CPU had a part in.
    pub distributions: BTreeMap<CpuId, Distributions>,
    pub order: Order,
    pub misreads: Misreads,
    pub reader_orders: BTreeMap<TimeReader, Order>,
    pub calibrators: BTreeMap<CalibrationKey, Calibrator>,
    pub costs: Costs,
    /// The highest cost of reading MONOTONIC under the clocksources that the kernel has since left.
    pub earlier_read_cost: Option<ReadCost>,
    pub clocks: SystemClocks,
    pub drift_tracker: Option<DriftTracker>,
    pub suspends: Suspends,
    pub clocksource_change: Option<ClocksourceChange>,
    pub cpus_gone: CpuSet,
    pub cpus_come: CpuSet,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClocksourceChange {
    /// The clocksource before any change.
    pub first: Clocksource,
    /// When the latest change was seen.
    pub at: Nanos,
}

#[derive(Clone, Debug, Default)]
pub struct Suspends {
    pub count: u64,
    pub total: Nanos,
    pub pending: Option<BeforeSleep>,
    pub counter: Option<CounterAsleep>,
}

/// One CPU's last cross-timestamp before the latest sleep. It is kept until that CPU is heard again.
#[derive(Clone, Copy, Debug)]
pub struct BeforeSleep {
    pub slept: Nanos,
    pub cpu: CpuId,
    pub timestamp: CrossTimestamp,
}

impl BeforeSleep {
    /// `rate` is in ticks per nanosecond.
    pub fn what_the_counter_did(&self, after: &CrossTimestamp, rate: Option<f64>) -> Option<CounterAsleep> {
        let ticks = after.ticks_since(&self.timestamp);
        if ticks < 0.0 {
            return Some(CounterAsleep::Restarted);
        }
        let with_half_the_sleep = rate? * (after.nanos_since(&self.timestamp) + self.slept as f64 / 2.0);
        Some(if ticks > with_half_the_sleep { CounterAsleep::KeptCounting } else { CounterAsleep::Stopped })
    }
}

/// What the counter did during a suspend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterAsleep {
    Restarted,
    Stopped,
    KeptCounting,
}

/// Violations that the rest of their burst contradicts.
#[derive(Clone, Debug, Default)]
pub struct Misreads {
    pub order: Order,
    bursts: u64,
    bursts_by_cpu: BTreeMap<CpuId, u64>,
}

impl Misreads {
    pub fn add(&mut self, at: Nanos, burst: &PairBurst) {
        self.order.add_burst(at, burst);
        self.bursts += 1;
        for cpu in burst.cpus.both() {
            *self.bursts_by_cpu.entry(cpu).or_default() += 1;
        }
    }

    /// Those that took part every time, or else all that ever did.
    pub fn suspects(&self) -> CpuSet {
        let all: CpuSet = self.bursts_by_cpu.keys().copied().collect();
        Some(all.filter(|cpu| self.bursts_by_cpu[&cpu] == self.bursts))
            .filter(|cpus| !cpus.is_empty())
            .unwrap_or(all)
    }
}

impl Measurements {
    /// The reference clock has changed or paused, so no line through earlier timestamps holds.
    pub fn restart_lines(&mut self) {
        self.restart_lines_of(&self.counters.keys().copied().collect());
        self.calibrators.clear();
    }

    pub fn restart_lines_of(&mut self, cpus: &CpuSet) {
        self.end_lines_of(cpus);
        let counters = self.counters.iter_mut().filter(|(cpu, _)| cpus.contains(**cpu));
        counters.for_each(|(_, counter)| counter.forget_line());
    }

    /// A step just before the end of a line gets no confirmation, and must not be lost for that.
    pub fn end_lines_of(&mut self, cpus: &CpuSet) {
        for (&cpu, counter) in self.counters.iter_mut().filter(|(cpu, _)| cpus.contains(**cpu)) {
            counter
                .end_line()
                .into_iter()
                .for_each(|step| self.steps.add(cpu, step, Sighting::AgainstReferenceClock));
        }
    }

    /// Firmware may leave other shifts after a resume, so old bounds vouch for nothing, and a new shift is no step.
    pub fn set_pairs_aside(&mut self) {
        let faulty = std::mem::take(&mut self.pairs)
            .into_iter()
            .filter(|(_, evidence)| evidence.table.has_violations());
        self.pairs_before_suspend.extend(faulty);
        self.search_trigger = SearchTrigger::default();
    }

    /// The present evidence of a method, unless only that from before a suspend shows a fault.
    pub fn pairs_by(&self, method: ShiftMethod) -> Option<&CrossCpuEvidence> {
        let present = self.pairs.get(&method);
        let earlier = self.pairs_before_suspend.get(&method);
        earlier.filter(|_| !present.is_some_and(|present| present.table.has_violations())).or(present)
    }

    /// The largest step in which any counter advances.
    pub fn counter_step(&self) -> Option<u32> {
        self.counters.values().filter_map(|counter| counter.counter_step).max()
    }

    /// Orders a CPU's readings in one burst after those in its last.
    pub fn follow_readings(&mut self, at: Nanos, cpu: CpuId, readings: BurstReadings) {
        if let Some(violation) = self.counters.entry(cpu).or_default().readings.follow(at, readings) {
            self.order.add(at, cpu, cpu, &violation);
        }
    }
}
