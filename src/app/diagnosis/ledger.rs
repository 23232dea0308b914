//! All that the diagnosis rests on: the recent readings in full, and the faults that were filed from older ones.

use std::collections::BTreeMap;

use super::evidence::meetings::Meetings;
use super::evidence::order::Violation;
use super::evidence::own_counter::{OwnCounter, StoppedClock};
use super::evidence::window::Window;
use super::findings::fault_list::FaultList;
use super::tuning::{LEDGER_READINGS, LEDGER_TIME};
use crate::counter::cpu_map::CpuMap;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{LocalBurst, OrderStats, PairBurst};
use crate::counter::rate::ReferenceTolerance;
use crate::counter::units::Nanos;

/// A time for which the monotonic clocks stood still.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClockPause {
    pub began: Window,
    /// When they were seen to run again.
    pub ended_by: Option<Nanos>,
    pub least_nanos: f64,
    /// Wall time gained as much on them as the counters did.
    pub is_confirmed_by_wall_time: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub counters: CpuMap<OwnCounter>,
    pub meetings: BTreeMap<ShiftMethod, Meetings>,
    /// Recent violations between two CPUs that no shift explains.
    pub misreads: Vec<Violation>,
    /// The latest violation of each ordered pair of CPUs. Filing keeps them, so that some finding names one of the two.
    pub violations: BTreeMap<(CpuId, CpuId), Violation>,
    /// The recent gains of wall time on MONOTONIC, in nanoseconds.
    pub wall_steps: Vec<(Window, f64)>,
    /// The longest that bursts have proved by themselves.
    pub stopped_clock: Option<StoppedClock>,
    /// The largest shift, in ticks, in any burst in which time went back.
    pub widest_violation: i64,
    pub filed: Filed,
    /// When older readings were last filed, and whether a CPU has had too many since.
    filed_at: Nanos,
    is_full: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Filed {
    pub faults: FaultList,
    /// Whatever a counter did by itself before this time is among them.
    pub until: Nanos,
    /// The most that two CPUs can have differed.
    pub widest_shift: i64,
    pub longest_pause: Option<ClockPause>,
}

impl Ledger {
    /// The largest step in which any counter advances.
    pub fn counter_step(&self) -> Option<u32> {
        self.counters.values().filter_map(|counter| counter.counter_step).max()
    }

    pub fn lately_gone_back(&self) -> CpuSet {
        self.counters.cpus().filter(|cpu| !self.counters[cpu].backward.is_empty())
    }

    pub fn add_local(&mut self, at: Nanos, burst: &LocalBurst, reference: Option<ReferenceTolerance>) {
        let counter = self.counters.get_or_default(burst.cpu);
        counter.add(at, burst, reference);
        self.is_full |= counter.timed.len() >= LEDGER_READINGS;
        let proved = counter.stopped_clock.filter(StoppedClock::is_proved);
        self.stopped_clock =
            self.stopped_clock.into_iter().chain(proved).max_by_key(|stopped| stopped.seen.length());
    }

    pub fn add_backward_reads(&mut self, at: Nanos, cpu: CpuId, reads: &OrderStats) {
        if reads.violations > 0 {
            let counter = self.counters.get_or_default(cpu);
            counter.backward.push((Violation::worst_of(at, cpu, cpu, reads), reads.violations.into()));
            self.is_full |= counter.backward.len() >= LEDGER_READINGS;
        }
    }

    /// A violation is a proof, so it counts for the verdict's method whichever method found it.
    pub fn add_pair(
        &mut self,
        at: Nanos,
        burst: &PairBurst,
        method: ShiftMethod,
        verdicts_method: ShiftMethod,
    ) {
        let [first, second] = burst.cpus.both();
        let step = self.counters.get(first).and_then(|counter| counter.counter_step).unwrap_or(1);
        let meetings = self.meetings.entry(method).or_default();
        let is_explained = meetings.add(at, burst, step);
        self.is_full |= meetings.tracks.get(first).is_some_and(|track| track.recent.len() >= LEDGER_READINGS);
        if !burst.has_violations() {
            return;
        }
        let [there, back] = [burst.there, burst.back].map(|way| way.least().unwrap_or(0));
        let worst = match there < back {
            true => Violation::worst_of(at, first, second, &burst.there),
            false => Violation::worst_of(at, second, first, &burst.back),
        };
        self.violations.insert((worst.from, worst.to), worst);
        // A disturbed burst has a wide bound. But a shift is at most the violation plus one latency.
        let round_trip = meetings.table.row(first).filter_map(|edge| edge.round_trip).min().unwrap_or(0);
        let most = worst.size().saturating_add(worst.size().max(round_trip.into()));
        let bound = most.min(there.saturating_abs().max(back.saturating_abs()));
        self.widest_violation = self.widest_violation.max(bound.saturating_add(step.into()));
        if !is_explained {
            self.misreads.push(worst);
            self.is_full |= self.misreads.len() >= LEDGER_READINGS * self.counters.cpus().len().max(1);
        } else if method != verdicts_method {
            self.meetings.entry(verdicts_method).or_default().add(at, burst, step);
        }
    }

    /// If it is time to file the older readings: the time before which to do so.
    pub fn due_cut(&mut self, now: Nanos) -> Option<Nanos> {
        let age = now - self.filed_at;
        (std::mem::take(&mut self.is_full) || age >= 2 * LEDGER_TIME).then(|| {
            self.filed_at = now - (age / 2).min(LEDGER_TIME);
            self.filed_at
        })
    }
}
