//! What has been seen since the last reset.

use std::collections::BTreeMap;

use super::calibration::Calibrator;
use super::costs::Costs;
use super::crossing::{Crossing, Faulty, Order};
use super::long_watch::LongWatch;
use super::system_clocks::SystemClocks;
use super::timeline::Timeline;
use crate::observation::{CalibrationMethod, PairBurst, ShiftMethod, Tie};
use crate::units::{CpuId, CpuSet, Nanos, TimeReader};

/// All that a reset forgets.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub since: Nanos,
    pub timelines: BTreeMap<CpuId, Timeline>,
    pub crossings: BTreeMap<ShiftMethod, Crossing>,
    /// The last that showed a fault before a suspend.
    pub crossings_before_suspend: BTreeMap<ShiftMethod, Crossing>,
    pub order: Order,
    pub misreads: Misreads,
    pub reader_orders: BTreeMap<TimeReader, Order>,
    pub calibrators: BTreeMap<CalibrationMethod, Calibrator>,
    pub costs: Costs,
    pub clocks: SystemClocks,
    pub long_watch: Option<LongWatch>,
    pub suspends: Suspends,
    /// The first clocksource, and the time of the latest change.
    pub clocksource_change: Option<(String, Nanos)>,
    pub cpus_gone: CpuSet,
    pub cpus_come: CpuSet,
}

#[derive(Clone, Debug, Default)]
pub struct Suspends {
    pub count: u64,
    pub total: Nanos,
    /// The latest sleep, and a CPU's last tie before it, until that CPU is heard again.
    pub pending: Option<(Nanos, CpuId, Tie)>,
    pub counter: Option<CounterAsleep>,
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
        for cpu in [burst.cpus.0, burst.cpus.1] {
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

impl Evidence {
    /// The reference clock has changed or paused, so no line through earlier ties holds.
    pub fn restart_lines(&mut self) {
        self.timelines.values_mut().for_each(Timeline::restart);
        self.calibrators.clear();
    }

    pub fn cpus_where(&self, test: impl Fn(&Timeline) -> bool) -> CpuSet {
        self.timelines.iter().filter(|entry| test(entry.1)).map(|entry| *entry.0).collect()
    }

    /// Firmware may leave other shifts after a resume, so old bounds vouch for nothing, and a new shift is no step.
    pub fn set_crossings_aside(&mut self) {
        let crossings = std::mem::take(&mut self.crossings).into_iter();
        self.crossings_before_suspend.extend(crossings.filter(|entry| entry.1.has_violations()));
    }

    /// The present evidence of a method, unless only that from before a suspend shows a fault.
    pub fn crossing(&self, method: ShiftMethod) -> Option<&Crossing> {
        let present = self.crossings.get(&method);
        let earlier = self.crossings_before_suspend.get(&method);
        earlier.filter(|_| !present.is_some_and(Crossing::has_violations)).or(present)
    }

    /// CPUs whose own counter misbehaves. What all CPUs do together leaves them comparable.
    pub fn cpus_at_fault_alone(&self) -> Faulty {
        let (count, lowest) = (self.timelines.len(), self.timelines.keys().next().copied());
        let all_stepped = self.timelines.values().all(|timeline| timeline.step.is_some());
        // If most counters change their rate, a vote would blame those that kept theirs.
        let changed = self.cpus_where(|timeline| timeline.rate_change.is_some());
        let outvote =
            changed.len() < count && (2 * changed.len(), changed.first() == lowest) > (count, false);
        let unfit = self.cpus_where(|timeline| {
            timeline.stuck.is_some()
                || timeline.by_load.is_some()
                || (timeline.step.is_some() && !all_stepped)
                || (timeline.rate_change.is_some() && outvote)
        });
        let went_back = self.cpus_where(|timeline| timeline.step.is_none() && timeline.backward.is_some());
        let glitching = went_back.iter().filter_map(|cpu| Some((cpu, self.timelines[&cpu].glitch_size()?)));
        Faulty { unfit, glitching: glitching.collect(), went_back }
    }

    /// The calibrated frequency, unless the calibrating CPU is out of line with the usual rate.
    pub fn frequency(&self, method: CalibrationMethod, faulty: &Faulty) -> Option<f64> {
        let busy_rate = |timeline: &Timeline| timeline.by_load.map(|rates| rates.1).or(timeline.rate);
        let mut rates: Vec<f64> = self
            .timelines
            .values()
            .filter_map(busy_rate)
            .map(|rate| rate.value * 1e9)
            .filter(|&hz| hz > 0.0)
            .collect();
        rates.sort_unstable_by(f64::total_cmp);
        let usual = rates.get(rates.len() / 2).copied();
        let calibrator = self
            .calibrators
            .get(&method)
            .filter(|calibrator| !faulty.contains(calibrator.cpu) || usual.is_none());
        let calibrated = calibrator.and_then(Calibrator::estimate).map(|estimate| estimate.hz);
        calibrated.filter(|hz| usual.is_none_or(|usual| (hz / usual - 1.0).abs() < 0.01)).or(usual)
    }
}
