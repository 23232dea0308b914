//! What bursts prove, with no attempt to say which counter is at fault or what it did.
//!
//! Sound counters never go back, keep one rate against the reference clock, and differ by constant shifts. Each
//! reading narrows the rates and the shifts that are still possible. When none is left, a fault is proved.

use std::collections::VecDeque;

use super::bounds::{Bounds, EvidenceThreshold, UNBOUNDED};
use super::cpu_set::{CpuId, CpuSet};
use super::interval::RealInterval;
use super::observation::{CrossTimestamp, LocalBurst, OrderStats, PairBurst};
use super::pair_table::PairTable;
use super::rate::{ReadingError, ReferenceTolerance};
use super::readings::{BurstReadings, Readings};
use super::units::Ticks;

/// A timestamp is compared with the first, and with this many before it. A jump within an average shows in two.
const NEIGHBOURS: usize = 3;

/// Why no constant shifts and no one rate explain the readings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inconsistency {
    Stuck(CpuSet),
    WentBack(CpuSet),
    /// These counters jumped against the reference clock, or changed their rates.
    Unsteady(CpuSet),
    /// Each counter is steady by itself, but the shifts between them moved.
    ShiftsMoved,
}

/// One CPU's counter against itself and against the reference clock.
#[derive(Clone, Debug)]
struct OwnCounter {
    readings: Readings,
    is_stuck: bool,
    step: Option<u32>,
    first: Option<CrossTimestamp>,
    latest: VecDeque<CrossTimestamp>,
    /// The ticks per nanosecond that suit all its timestamps. `None` once no rate does.
    rates: Option<RealInterval>,
}

#[derive(Clone, Debug)]
pub struct Proof {
    cpus: CpuSet,
    reference: Option<ReferenceTolerance>,
    /// In the order of `cpus`.
    counters: Vec<OwnCounter>,
    table: PairTable,
    /// Pairs of reads on two CPUs whose order is known.
    pub reads: u64,
    pub violations: u64,
    pub worst_violation_ticks: u64,
}

impl Proof {
    pub fn new(cpus: CpuSet, reference: Option<ReferenceTolerance>) -> Self {
        let (readings, latest, table) = Default::default();
        let rates = Some(RealInterval::UNBOUNDED);
        let counter = OwnCounter { readings, is_stuck: false, step: None, first: None, latest, rates };
        let counters = vec![counter; cpus.len()];
        Self { cpus, reference, counters, table, reads: 0, violations: 0, worst_violation_ticks: 0 }
    }

    fn counter(&mut self, cpu: CpuId) -> &mut OwnCounter {
        &mut self.counters[self.cpus.position(cpu).expect("only these CPUs are probed")]
    }

    pub fn add_local(&mut self, burst: &LocalBurst) {
        let counter = self.counter(burst.cpu);
        counter.step = counter.step.into_iter().chain(burst.step).min();
        counter.is_stuck |=
            counter.latest.back().into_iter().chain([&burst.start]).any(|since| burst.end.stood_still(since));
        self.add_own_reads(burst.cpu, &burst.reads);
        if !burst.reference_stood_still {
            self.add_timestamps(burst.cpu, &[burst.start, burst.end]);
        }
    }

    /// Successive reads on one CPU.
    pub fn add_own_reads(&mut self, cpu: CpuId, reads: &OrderStats) {
        self.counter(cpu).readings.note_violations(0, reads);
    }

    pub fn add_timestamps(&mut self, cpu: CpuId, timestamps: &[CrossTimestamp]) {
        let (Some(first), Some(last)) = (timestamps.first(), timestamps.last()) else { return };
        let (reference, counter) = (self.reference, self.counter(cpu));
        counter.readings.follow(0, BurstReadings::from_timestamps(first, last));
        let counter_step = counter.step.unwrap_or(1).into();
        for timestamp in timestamps {
            if let Some(error) = reference.map(|reference| ReadingError { reference, counter_step }) {
                for earlier in counter.first.iter().chain(&counter.latest) {
                    counter.rates = counter
                        .rates
                        .and_then(|rates| rates.intersect(error.steady_rates(earlier, timestamp)));
                }
            }
            counter.first.get_or_insert(*timestamp);
            if counter.latest.len() == NEIGHBOURS {
                counter.latest.pop_front();
            }
            counter.latest.push_back(*timestamp);
        }
    }

    pub fn add_pair(&mut self, burst: &PairBurst) {
        self.table.add(burst);
        for way in [burst.there, burst.back] {
            self.reads += u64::from(way.reads);
            self.violations += u64::from(way.violations);
            let step_back = way.least().unwrap_or(0).min(0).unsigned_abs();
            self.worst_violation_ticks = self.worst_violation_ticks.max(step_back);
        }
    }

    /// What is proved against counters by themselves.
    pub fn own_inconsistency(&self) -> Option<Inconsistency> {
        let cpus_where = |test: fn(&OwnCounter) -> bool| {
            let cpus: CpuSet = self
                .cpus
                .iter()
                .zip(&self.counters)
                .filter(|(_, counter)| test(counter))
                .map(|(cpu, _)| cpu)
                .collect();
            (!cpus.is_empty()).then_some(cpus)
        };
        let common_rates = self
            .counters
            .iter()
            .try_fold(RealInterval::UNBOUNDED, |all, counter| all.intersect(counter.rates?));
        (cpus_where(|counter| counter.is_stuck).map(Inconsistency::Stuck))
            .or_else(|| {
                cpus_where(|counter| counter.readings.backward.is_some()).map(Inconsistency::WentBack)
            })
            .or_else(|| cpus_where(|counter| counter.rates.is_none()).map(Inconsistency::Unsteady))
            .or(common_rates.is_none().then_some(Inconsistency::ShiftsMoved))
    }

    /// The most ticks that any CPU can be ahead of any other. `None` unless every pair has a bound.
    pub fn widest_shift(&self, min_loops: u64) -> Result<Option<i64>, Inconsistency> {
        self.own_inconsistency().map_or(Ok(()), Err)?;
        let step = self.counters.iter().filter_map(|counter| counter.step).max().unwrap_or(1);
        let bounds = Bounds::tighten(&self.table, &self.cpus, 0, EvidenceThreshold { step, min_loops })
            .map_err(|_| Inconsistency::ShiftsMoved)?;
        let widest = (0..self.cpus.len()).flat_map(|from| bounds.row(from)).max();
        Ok(widest.filter(|&widest| widest != UNBOUNDED && self.cpus.len() > 1))
    }

    /// The most nanoseconds that so many ticks can be. `None` until a counter's rate is known.
    pub fn nanos_at_most(&self, ticks: i64) -> Option<f64> {
        let reference = self.reference?;
        let slowest_rate = |counter: &OwnCounter| {
            let error = ReadingError { reference, counter_step: counter.step.unwrap_or(1).into() };
            let rate = error.rate(counter.first.as_ref()?, counter.latest.back()?)?;
            (rate.value > rate.error).then_some(rate.value - rate.error)
        };
        Some(ticks as f64 / self.counters.iter().find_map(slowest_rate)?)
    }

    /// The highest value that a counter was last seen with.
    pub fn highest_counter(&self) -> Option<Ticks> {
        self.counters.iter().filter_map(|counter| Some(counter.latest.back()?.ticks)).max()
    }
}
