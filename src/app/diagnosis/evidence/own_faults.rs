//! Sorts the CPUs by what their own counters have done, before they are compared with each other.

use super::agreement::OwnFaults;
use super::counter::{CounterEvidence, Counters};
use super::steps::StepLog;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::rate::TickRate;

/// A good crystal is within this share of its nominal frequency, and no good one is as far off as the second.
const NEAR_NOMINAL: f64 = 100e-6;
const FAR_FROM_NOMINAL: f64 = 300e-6;
/// A rate that has varied by this share, and by many times more than another CPU's, has varied on its own.
const LEAST_OWN_SPREAD: f64 = 3e-6;
const TIMES_ANOTHER_SPREAD: f64 = 4.0;

pub fn cpus_where(counters: &Counters, test: impl Fn(&CounterEvidence) -> bool) -> CpuSet {
    counters.iter().filter(|(_, counter)| test(counter)).map(|(&cpu, _)| cpu).collect()
}

/// The reads on a CPU that went back, beyond one for each of its steps back.
pub fn unexplained_backward_reads(cpu: CpuId, counter: &CounterEvidence, steps: &StepLog) -> u64 {
    counter.readings.backward.map_or(0, |reads| reads.count.saturating_sub(steps.steps_back(cpu)))
}

/// `nominal_hz` is the frequency that the machine claims. What all CPUs do together leaves them comparable.
pub fn own_faults(counters: &Counters, steps: &StepLog, nominal_hz: Option<f64>) -> OwnFaults {
    let backward =
        || counters.iter().map(|(&cpu, counter)| (cpu, unexplained_backward_reads(cpu, counter, steps)));
    let glitch_size = |cpu: CpuId| Some((cpu, counters[&cpu].readings.backward?.worst_ticks()));
    let unfit = cpus_where(counters, |counter| !counter.keeps_time())
        .union(&changed_rate_and_would_outvote(counters));
    let odd_rates = off_nominal(counters, nominal_hz)
        .union(&varying_alone(counters))
        .union(&cpus_where(counters, |counter| counter.rate_change.is_some()));
    let stepped = steps.episodes().displaced().union(&steps.with_stale_bounds.keys().copied().collect());
    OwnFaults {
        unfit,
        silent: CpuSet::default(),
        stepped_at: steps.with_stale_bounds.clone(),
        went_back: backward().filter(|&(_, count)| count > 0).map(|(cpu, _)| cpu).collect(),
        glitching: backward()
            .filter(|&(_, count)| count > 1)
            .filter_map(|(cpu, _)| glitch_size(cpu))
            .collect(),
        suspects: stepped.union(&odd_rates).union(&cpus_where(counters, CounterEvidence::is_unsettled)),
    }
}

/// If most counters change their rate, a vote would blame those that kept theirs.
fn changed_rate_and_would_outvote(counters: &Counters) -> CpuSet {
    let changed = cpus_where(counters, |counter| counter.keeps_time() && counter.rate_change.is_some());
    let holds_lowest = changed.first() == counters.keys().next().copied();
    let would_win =
        2 * changed.len() > counters.len() || (2 * changed.len() == counters.len() && holds_lowest);
    if would_win && changed.len() < counters.len() { changed } else { CpuSet::default() }
}

/// CPUs that run far from the nominal frequency, if others run at it.
fn off_nominal(counters: &Counters, nominal_hz: Option<f64>) -> CpuSet {
    let Some(nominal) = nominal_hz.map(|hz| TickRate { value: hz / 1e9, error: 0.0 }) else {
        return CpuSet::default();
    };
    let is_near =
        |rate: TickRate| (rate.value - nominal.value).abs() + rate.error < NEAR_NOMINAL * nominal.value;
    let is_any_near = counters.values().filter_map(|counter| counter.rate).any(is_near);
    cpus_where(counters, |counter| {
        is_any_near && counter.rate.is_some_and(|rate| rate.differs_from(nominal, FAR_FROM_NOMINAL))
    })
}

/// CPUs whose rate has varied while another's has not. If the reference clock had varied, all would seem to.
fn varying_alone(counters: &Counters) -> CpuSet {
    let most_bursts = counters.values().map(|counter| counter.bursts).max().unwrap_or(0);
    let well_watched = counters.values().filter(|counter| 10 * counter.bursts >= 9 * most_bursts);
    let least = well_watched.map(CounterEvidence::rate_spread).fold(f64::INFINITY, f64::min);
    cpus_where(counters, |counter| counter.rate_spread() > LEAST_OWN_SPREAD.max(TIMES_ANOTHER_SPREAD * least))
}
