//! What has been seen since the last reset.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::attendance::Attendance;
use crate::app::base::time_reader::TimeReader;
use crate::app::calibration::evidence::{CalibrationKey, Calibrator};
use crate::app::cost::evidence::{Costs, ReadCost};
use crate::app::diagnosis::evidence::order::Order;
use crate::app::diagnosis::evidence::own_counter::OwnCounter;
use crate::app::diagnosis::evidence::system_clocks::SystemClocks;
use crate::app::diagnosis::ledger::Ledger;
use crate::app::diagnosis::observation::PairGaps;
use crate::app::watch::evidence::DriftTracker;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_map::CpuMap;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::observation::CrossTimestamp;
use crate::counter::observation::OrderStats;
use crate::counter::readings::BurstReadings;
use crate::counter::units::Nanos;

/// All that a reset forgets.
#[derive(Clone, Debug, Default)]
pub struct Measurements {
    pub since: Nanos,
    pub ledger: Ledger,
    pub attendance: CpuMap<Attendance>,
    /// The latest distributions that each CPU had a part in.
    pub distributions: BTreeMap<CpuId, Arc<PairGaps>>,
    pub order: Order,
    pub reader_orders: BTreeMap<TimeReader, Order>,
    pub calibrators: BTreeMap<CalibrationKey, Calibrator>,
    /// When the oldest of them began.
    pub calibrated_since: Nanos,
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

impl Measurements {
    /// The system clock has changed or paused, so no line through earlier timestamps holds.
    pub fn end_lines(&mut self) {
        self.ledger.counters.values_mut().for_each(OwnCounter::end_line);
        self.calibrators.clear();
    }

    /// Takes in the reads that went back within one of a CPU's bursts.
    pub fn add_own_reads(&mut self, at: Nanos, cpu: CpuId, reads: &OrderStats) {
        self.order.add(at, cpu, cpu, reads);
        self.ledger.add_backward_reads(at, cpu, reads);
    }

    /// Orders a CPU's readings in one burst after those in its last.
    pub fn follow_readings(&mut self, at: Nanos, cpu: CpuId, readings: BurstReadings) {
        if let Some(violation) = self.ledger.counters.get_or_default(cpu).readings.follow(at, readings) {
            self.add_own_reads(at, cpu, &violation);
        }
    }
}
